"""The analysis of a game that has none here."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from analysis.game import GameAnalysis
from analysis.measures.conversation import inequality
from analysis.measures.vectors import Floats, count, mean
from analysis.report.parts import Exhibit, Findings, ReportSection, slug, spelled
from analysis.report.terminal import measures_table
from analysis.results import SessionResult, dig
from analysis.summaries.messages import REMOVED, Messages
from analysis.summaries.session import SessionTurns, in_conversation
from analysis.summaries.undefined import Tree, Undefined, explain

UNRECORDED = "A seat that wrote nothing in a conversation has no row there, so its value is not in the transcript."
OF_CONVERSATIONS = {
    "conversation.messages": "Messages",
    "conversation.words": "Words",
    "conversation.inequality": "Inequality of words",
}


class NeutralSession(SessionResult):
    means: dict[str, Tree]


class NeutralAnalysis(GameAnalysis):
    """The mean of each column of numbers, in all and by round. `why` ends a sentence that begins with the game."""

    def __init__(self, name: str, why: str) -> None:
        super().__init__(name)
        self.note = f"The game {name!r} {why}. Only its seats, its turns and the means of its numbers are given."

    def measure(self, session: SessionTurns) -> Tree:
        means = {}
        for column in session.own_columns:
            if session.turns[column].notna().any():
                means[column] = _means(session.numbers(column))
                by_step = {step: _means(session.numbers(column, step)) for step in session.steps}
                if len(by_step := {step: own for step, own in by_step.items() if own["n"]}) > 1:
                    means[column]["by_step"] = by_step
                if session.is_conversation:
                    _withhold_unrecorded(session, column, means[column])
        measured = {"means": explain(means, "No turn of the round has this number.")}
        return measured | {"conversation": _conversation(session)} if session.is_conversation else measured

    def turn_values(self, session: SessionTurns) -> Mapping[str, Floats]:
        return {} if session.is_conversation else super().turn_values(session)

    def notes(self, session: SessionTurns, measured: Tree) -> list[str]:
        return Messages(session).notes() if session.is_conversation else []

    def across(self, sessions: Sequence[NeutralSession], analysed: object) -> dict[str, list[str]]:
        return {"notes": [self.note + " Its messages and words are counted too." * bool(_counts(sessions))]}

    def sections(self, found: Findings[NeutralSession]) -> list[ReportSection]:
        [section] = super().sections(found)
        if titles := _counts(found.sessions):
            rows = [
                {"Session": one["name"], "Condition": one["condition"]} | {t: dig(one, at) for at, t in titles.items()}
                for one in found.sessions
            ]
            reading = "Inequality is 0 if all seats write as many words, and 1 if one writes them all."
            name, reasons = slug(found.game, "conversations"), found.session_reasons(*titles)
            section.exhibits.append(Exhibit(name, "Conversations", reading, found.players(), rows, None, reasons))
        return [section]

    def curves_in(self, sessions: Sequence[NeutralSession]) -> Mapping[str, str]:
        return {f"{path}.by_round": f"Mean {spelled(name).lower()}" for path, name in _shown(sessions)}

    def printed(self, found: Findings[NeutralSession]) -> Iterable[str]:
        means = {f"{path}.mean": f"mean {name}" for path, name in _shown(found.sessions)}
        return [
            measures_table(
                found, {"turns.answered": "answered", "turns.missed": "missed", **_counts(found.sessions), **means}
            )
        ]


def _counts(sessions: Sequence[NeutralSession]) -> dict[str, str]:
    return OF_CONVERSATIONS if any("conversation" in session for session in sessions) else {}


def _conversation(session: SessionTurns) -> Tree:
    messages = Messages(session)
    words = np.bincount(messages.authors, messages.words, len(session.players))
    is_whole = "" not in messages.texts
    return {
        "messages": len(messages.texts),
        "unit": messages.unit,
        "words": int(words.sum()) if is_whole else Undefined(REMOVED),
        "inequality": explain(inequality(words), "This needs two seats and a message." if is_whole else REMOVED),
    }


def _withhold_unrecorded(session: SessionTurns, column: str, means: Tree) -> None:
    """A mean over those who happened to write would pass for the mean of all seats."""
    talking = in_conversation(session.turns)
    holding = talking & session.turns[column].notna().to_numpy()
    lacks_a_seat = (session.present & (session.sum_by_round(talking) == 0)).any(axis=0)
    unknown = lacks_a_seat & session.sum_by_round(holding).any(axis=0)
    if unknown.any():
        steps = set(session.turns["step"][holding]) if "by_step" in means else ()
        for own in (means, *(means["by_step"][step] for step in steps)):
            by_round = [Undefined(UNRECORDED) if gap else at for gap, at in zip(unknown, own["by_round"], strict=True)]
            own.update(mean=Undefined(UNRECORDED), by_round=by_round)


def _means(values: Floats) -> Tree:
    return {
        "mean": mean(values),
        "n": count(values),
        "by_round": mean(values, axis=0),
        "n_by_round": count(values, axis=0),
    }


def _shown(sessions: Sequence[NeutralSession]) -> Iterator[tuple[str, str]]:
    """The path and name of each mean. A value may mean something else in each step, so only points are pooled."""
    for name in sorted({name for session in sessions for name in session["means"]}):
        steps = dict.fromkeys(step for one in sessions for step in one["means"].get(name, {}).get("by_step", ()))
        if steps and name not in ("payoff", "total"):
            yield from ((f"means.{name}.by_step.{step}", f"{name} in {step}") for step in steps)
        else:
            yield f"means.{name}", name
