"""Each session's `answers` and `changes`. They are the people's, or the agents' in a session that had no person."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from analysis.design import AnalysisPlan
from analysis.measures.answers import Response, mean_of, numbers_of, paired, shares_of, spread_of
from analysis.questions import Change, Item, changes_of, items_of, not_offered, outcome_titles
from analysis.reading.answer_file import Answer, Answers, by_session
from analysis.report.parts import some
from analysis.results import Asked, SessionResult
from analysis.summaries.undefined import Tree, Undefined, explain, merged, settle
from language.errors import InputError

Responses = Mapping[str, Response]
NOUNS = {"human": "person", "agent": "agent", "pooled": "player"}
# A mediator is no member of its group, and a committed seat is told what to believe.
NOT_COUNTED = ("mediator", "committed")
NOT_GIVEN = "No answers were given to the analysis. Name their file with --answers."


class AnswerMeasures:
    """Adds the answers to each session's result. It refuses a change or a planned outcome that they do not offer."""

    def __init__(self, answers: Answers | None, plan: AnalysisPlan | None) -> None:
        self.answers, self.is_given = answers or Answers(), answers is not None
        self.planned = plan.answer_outcomes if plan else []
        defined = dict(plan.answer_changes if plan else {})
        for name, pair in self.answers.changes.items():
            if list(defined.setdefault(name, list(pair))) != list(pair):
                raise InputError(f"The study's plan defines the change {name!r} differently. Choose another name.")
        self.items = items_of(self.answers.questions)
        self.changes = changes_of(defined, self.items) if self.is_given else {}
        titles = outcome_titles(self.items, self.changes)
        for outcome in self.planned if self.is_given else ():
            if outcome not in titles:
                raise InputError(f"The plan does not fit the answers. {not_offered(outcome, titles)}")
        main = [own.outcome(name) for name, own in self.changes.items()]
        self.titles = {path: titles[path] for path in (*self.planned, *main) if path in titles}
        self.rows = by_session(self.answers)

    def added_to(self, session: SessionResult, turns: pd.DataFrame) -> SessionResult:
        """`turns` are the session's, without those of excluded players."""
        if not self.is_given:
            lacking = {outcome.partition(".")[0]: Undefined(NOT_GIVEN) for outcome in self.planned}
            return _with(session, lacking)
        return self.measured(session, _members(turns)) if self.items else session

    def measured(self, session: SessionResult, kinds: Mapping[str, object]) -> SessionResult:
        """`kinds` has the kind of each player whose answers count."""
        groups: dict[str, Collection[str]] = {
            kind: {player for player in kinds if kinds[player] == kind} for kind in ("human", "agent")
        }
        groups["pooled"] = kinds.keys()
        had_people = groups["human"] or session["name"] in self.answers.with_people
        whose = "human" if had_people else "agent" if groups["agent"] else "pooled"
        by_key = defaultdict(list)
        for answer in self.rows.get(session["name"], ()):
            by_key[answer.question].append(answer)
        responses = {name: _responses(item, by_key[item.question.key]) for name, item in self.items.items()}

        def by_kind(measure: Callable[..., Tree], *items: Item) -> Tree:
            own = [responses[".".join(item.path)] for item in items]
            measured = {
                kind: measure(NOUNS[kind], *({p: each[p] for p in sorted(each) if p in players} for each in own))
                for kind, players in groups.items()
                if players or kind == whose
            }
            absent = {kind: Undefined(f"No {noun} counts in this session.") for kind, noun in NOUNS.items()}
            return measured[whose] | absent | measured

        answers: Tree = {}
        for item in self.items.values():
            branch = answers
            for step in item.path:
                branch = branch.setdefault(step, {})
            branch.update(by_kind(partial(_answered, item), item))
        changes = {name: by_kind(partial(_changed, change), *change) for name, change in self.changes.items()}
        more = {"answers": answers, "changes": changes, "answers_of": whose, "answer_outcomes": self.titles}
        return _with(session, more)

    def described(self) -> Asked:
        """The labels that a report needs."""
        return {
            "items": {name: item.label for name, item in self.items.items()},
            "changes": {
                name: {"before": ".".join(own.before.path), "after": ".".join(own.after.path), "label": own.label}
                for name, own in self.changes.items()
            },
        }

    def notes(self, sessions: Sequence[SessionResult]) -> Iterator[str]:
        yield from self.answers.notes
        if self.planned and not self.is_given:
            yield NOT_GIVEN
        of_agents = [one["name"] for one in sessions if one.get("answers_of") == "agent"]
        if self.titles and 0 < len(of_agents) < len(sessions):
            yield (
                f"Answers are the agents' in sessions with no person ({some(of_agents)}), and the people's in the "
                "others. A comparison between them is also one between people and agents."
            )


def _with(session: SessionResult, more: Mapping[str, object]) -> SessionResult:
    settled, reasons = settle(more)
    return merged(session, settled | {"undefined": reasons})


def _members(turns: pd.DataFrame) -> dict[str, object]:
    """The kind of each player whose answers count."""
    seats = turns.reindex(columns=["player", "kind", "role", "committed"])
    roles = seats["role"].astype(str).str.lower()
    apart = set(seats["player"][roles.isin(NOT_COUNTED) | seats["committed"].isin([True])])
    kinds = seats.groupby("player")["kind"].first()
    return {str(player): kind for player, kind in kinds.items() if player not in apart}


def _responses(item: Item, answers: Sequence[Answer]) -> Responses:
    """A mean over a matrix needs all its rows, since a skipped row would pass for a change of mind."""
    given = defaultdict(list)
    for answer in answers:
        if answer.occasion in item.occasions and item.row in (None, answer.row):
            given[answer.player, answer.occasion].append(answer)
    needed = len(item.question.rows) if item.row is None else 1
    responses: dict[str, Response] = defaultdict(lambda: Response([], []))
    for (player, _), own in given.items():
        numbers = [answer.number for answer in own if answer.number is not None]
        if len(own) >= needed:
            responses[player].numbers.extend(numbers if len(numbers) == len(own) else ())
            responses[player].options.extend(answer.option for answer in own if answer.option is not None)
    return dict(responses)


def _answered(item: Item, noun: str, responses: Responses) -> Tree:
    given, none = list(responses.values()), f"No {noun} answered this question."
    measured: Tree = {"n": len(given)}
    if item.question.is_numeric:
        numbers = numbers_of(given)
        measured = {"n": len(numbers), "mean": explain(mean_of(numbers), f"No {noun} gave a number here.")}
        measured["spread"] = explain(spread_of(numbers), f"A spread needs the answers of two {noun}s.")
    if options := list(item.question.options):
        measured["shares"] = shares_of(given, options) if given else Undefined(none)
    return measured


def _changed(change: Change, noun: str, first: Responses, second: Responses) -> Tree:
    pairs, none = paired(first, second), f"No {noun} answered both questions."
    measured: Tree = {"n": len(pairs)}
    if change.is_numeric:
        numeric = [pair for pair in pairs if all(each.numbers for each in pair)]
        before, after = (numbers_of([pair[side] for pair in numeric]) for side in (0, 1))
        moves = [then - now for now, then in zip(before, after, strict=True)]
        means = {"mean": mean_of(moves), "before": mean_of(before), "after": mean_of(after)}
        spreads = {"spread_before": spread_of(before), "spread_after": spread_of(after)}
        measured = {"n": len(moves), **explain(means, none)}
        measured |= explain(spreads, f"A spread needs two {noun}s who answered both questions.")
    if change.options:
        pairs = [(one, other._replace(options=list(map(change.as_before, other.options)))) for one, other in pairs]
        was, now = (shares_of([pair[side] for pair in pairs], change.options) for side in (0, 1))
        measured["shares"] = {each: now[each] - was[each] for each in was} if pairs else Undefined(none)
        measured["switched"] = explain(mean_of([one.options != other.options for one, other in pairs]), none)
    return measured
