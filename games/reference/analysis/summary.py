"""One session's measures in the reference game. Each is a mean over rounds, in which each group's round counts once."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from analysis.measures.conversation import word_count
from analysis.measures.vectors import mean
from analysis.summaries.messages import REMOVED, Messages
from analysis.summaries.session import SessionTurns
from analysis.summaries.undefined import Undefined, explain
from games.reference.analysis.columns import DIRECTOR, MATCHER
from games.reference.analysis.results import Reference

Number = float | Undefined
FIELDS = ["round", "group", "repetition", "player", "role", "message", "text", "status", "target", "correct"]
EXCLUDED = Undefined("An excluded player may have written in these rounds.")
NO_ROLES = Undefined("The transcript does not give the role of every message's author.")


@dataclass
class Trial:
    """One group's round. `texts` holds each role's messages, with "" for one that was removed."""

    repetition: int
    group: Hashable
    target: Hashable = None
    correct: float = math.nan
    director: str = ""
    is_director_absent: bool = False
    players: set[str] = field(default_factory=set)
    texts: dict[Hashable, list[str]] = field(default_factory=lambda: defaultdict(list))


def trials_of(session: SessionTurns) -> list[Trial]:
    """A row with no repetition takes that of its round. A round with no message and no outcome was not played."""
    table = session.turns.reindex(columns=FIELDS).astype(object)
    rows = table.where(table.notna(), None).to_dict("records")
    of_round = {row["round"]: row["repetition"] for row in rows if row["repetition"]}
    trials: dict[Hashable, Trial] = {}
    for row in rows:
        if not (repetition := row["repetition"] or of_round.get(row["round"])):
            continue
        trial = trials.setdefault((repetition, row["round"], row["group"]), Trial(repetition, row["group"]))
        trial.players.add(row["player"])
        trial.target = row["target"] or trial.target
        trial.correct = trial.correct if row["correct"] is None else row["correct"]
        if row["role"] == DIRECTOR:
            trial.director, trial.is_director_absent = row["player"], row["status"] in ("missed", "failed")
        if row["message"] is not None:
            trial.texts[row["role"]].append(row["text"])
    has_outcomes = table["correct"].notna().any()
    return [trial for trial in trials.values() if trial.texts or not (has_outcomes and math.isnan(trial.correct))]


def reference_summary(session: SessionTurns) -> Reference[Undefined]:
    messages, trials = Messages(session), trials_of(session)
    repetitions = list(range(1, max((trial.repetition for trial in trials), default=1) + 1))

    def means(values: Sequence[Number], lack: str) -> tuple[list[Number], Number]:
        """Return the mean in each repetition, and over all rounds."""
        pairs = list(zip(trials, values, strict=True))
        lack = lack if trials else "The transcript gives no repetitions."
        each = [[value for trial, value in pairs if trial.repetition == number] for number in repetitions]
        return [_mean(own, lack) for own in each], _mean(values, lack)

    accuracy, overall_accuracy = means([trial.correct for trial in trials], "No round here has a value of correct.")
    words, overall_words = means([_words(trial, messages) for trial in trials], "No round here has a director.")
    spoke, overall_spoke = means([_matcher_spoke(trial, messages) for trial in trials], "No round was played here.")
    lack = "This needs the director's text for the same target in this repetition and in the one before."
    stability, _ = means(_stabilities(trials, messages), lack)
    return {
        "unit": messages.unit,
        "repetitions": repetitions,
        "rounds_by_repetition": [sum(trial.repetition == number for trial in trials) for number in repetitions],
        "accuracy_by_repetition": accuracy,
        "words_by_repetition": words,
        "matcher_spoke_by_repetition": spoke,
        "stability_by_repetition": stability,
        "accuracy": overall_accuracy,
        "final_accuracy": accuracy[-1],
        "accuracy_change": _change(accuracy),
        "words": overall_words,
        "final_words": words[-1],
        "words_change": _change(words),
        "matcher_spoke": overall_spoke,
        "final_stability": stability[-1],
    }


def _mean(values: Sequence[Number], lack: str) -> Number:
    """NaN is a round that has no such value, and is left out. An unknown value makes the mean unknown."""
    unknown = next((value for value in values if isinstance(value, Undefined)), None)
    return unknown or explain(float(mean(np.array(values, dtype=float))), lack)


def _change(by_repetition: Sequence[Number]) -> Number:
    first, last = by_repetition[0], by_repetition[-1]
    if isinstance(first, Undefined):
        return first
    if len(by_repetition) < 2:
        return Undefined("This needs two repetitions.")
    return last if isinstance(last, Undefined) else last - first


def _why_unknown(trial: Trial, messages: Messages) -> Undefined | None:
    """Say why the director's text is not known, if it is not."""
    if trial.texts[None]:
        return NO_ROLES
    if "" in trial.texts[DIRECTOR]:
        return Undefined(REMOVED)
    return EXCLUDED if messages.lost_players and not trial.director else None


def _words(trial: Trial, messages: Messages) -> Number:
    """A director who was there and wrote nothing used no words."""
    if trial.is_director_absent and not trial.texts[DIRECTOR]:
        return math.nan
    words = word_count(" ".join(trial.texts[DIRECTOR]), by_characters=messages.unit == "characters")
    return _why_unknown(trial, messages) or words


def _matcher_spoke(trial: Trial, messages: Messages) -> Number:
    if trial.texts[MATCHER]:
        return 1
    return NO_ROLES if trial.texts[None] else EXCLUDED if messages.lost_players else 0


def _stabilities(trials: Sequence[Trial], messages: Messages) -> list[Number]:
    """With several groups, the earlier round is the director's own, or else that of their group if groups stay."""
    groups, of_group, of_player = defaultdict(set), {}, {}
    for trial in trials:
        of_group[trial.repetition, trial.target, trial.group] = trial
        for player in trial.players:
            of_player[trial.repetition, trial.target, player] = trial
            groups[player].add(trial.group)
    groups_stay = all(len(own) == 1 for own in groups.values())
    joined = [" ".join(trial.texts[DIRECTOR]) for trial in trials]
    distinct = sorted(set(joined) - {""})
    vectors = dict(zip(distinct, messages.session.embed(distinct), strict=True)) if distinct else {}

    def stability(trial: Trial, text: str) -> Number:
        earlier = of_player.get((trial.repetition - 1, trial.target, trial.director))
        if not earlier and groups_stay:
            earlier = of_group.get((trial.repetition - 1, trial.target, trial.group))
        if not (earlier and trial.target):
            return math.nan
        if unknown := _why_unknown(trial, messages) or _why_unknown(earlier, messages):
            return unknown
        before = " ".join(earlier.texts[DIRECTOR])
        return float(np.clip(vectors[text] @ vectors[before], -1, 1)) if text and before else math.nan

    return list(map(stability, trials, joined))


def session_notes(session: SessionTurns, measured: Reference[Undefined]) -> Iterator[str]:
    yield from Messages(session).notes()
    if "role" in session.turns and set(session.turns["role"]) == {DIRECTOR}:
        yield "No row is a matcher's, so the matchers are taken to have written nothing."
    if measured["rounds_by_repetition"][-1] < max(measured["rounds_by_repetition"]):
        yield "The last repetition has fewer rounds than an earlier one, and the final values rest on those alone."
