"""Contrasts between parts. Each is a change from one game's outcome to another's, taken within the session."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from analysis.design import AnalysisPlan
from analysis.questions import CHANGE_NAME, Changes
from analysis.results import SessionResult, number_at
from analysis.summaries.last_rounds import with_last_rounds
from analysis.summaries.undefined import Undefined, merged, reason_at, settle
from language.errors import InputError
from language.validation_messages import unknown_name


def contrast_titles(changes: Changes, offered: Mapping[str, str]) -> dict[str, str]:
    """Return the title of the outcome of each change whose two sides are among the `offered` outcomes."""
    return {
        f"changes.{name}.mean": _title(offered[before], offered[after])
        for name, (before, after) in changes.items()
        if before in offered and after in offered
    }


def _title(before: str, after: str) -> str:
    """Each side's title is that of its part, a colon, and that of its measure."""
    (first, _, measure), (second, _, other) = before.rpartition(": "), after.rpartition(": ")
    return f"{measure} (“{second}” minus “{first}”)" if first and measure == other else f"“{after}” minus “{before}”"


def check_contrast(name: str, pair: list[str], offered: Mapping[str, str]) -> None:
    if not CHANGE_NAME.fullmatch(name):
        raise InputError("A change's name has at most 40 letters, digits and _, and starts with a letter.")
    for side in pair:
        if side not in offered:
            unknown = unknown_name(f"outcome {side!r}", side, offered)
            raise InputError(f"{unknown} A contrast between parts names two outcomes as parts.NAME.OUTCOME.")
    if pair[0] == pair[1]:
        raise InputError(f"Both sides are {pair[0]!r}. Name the outcomes of two parts.")


class NamedOutcomes(NamedTuple):
    """The outcomes that exist only once they are named: the ends of curves, and the contrasts between parts."""

    paths: list[str]
    contrasts: dict[str, list[str]]
    offered: Mapping[str, str]

    @classmethod
    def of(cls, plan: AnalysisPlan | None, more: Changes, offered: Mapping[str, str]) -> Self:
        contrasts = plan.part_contrasts if plan else {}
        for name, pair in more.items():
            if (plan.changes if plan else {}).get(name, list(pair)) != list(pair):
                raise InputError(f"The study's plan defines the change {name!r} differently. Choose another name.")
            contrasts[name] = list(pair)
        for name, sides in contrasts.items():
            try:
                check_contrast(name, sides, offered)
            except InputError as error:
                raise InputError(f"The change {name!r}: {error}") from None
        paths = [*(plan.outcomes if plan else ()), *(side for pair in contrasts.values() for side in pair)]
        return cls(paths, contrasts, offered)

    def added_to(self, session: SessionResult) -> SessionResult:
        """Each contrast goes under `changes`, and its title under `part_contrasts`."""
        session = with_last_rounds(session, self.paths) if self.paths else session
        if not self.contrasts:
            return session
        changes = {name: self._contrast(session, pair) for name, pair in self.contrasts.items()}
        settled, reasons = settle({"changes": changes, "part_contrasts": contrast_titles(self.contrasts, self.offered)})
        return merged(session, settled | {"undefined": reasons})

    def _contrast(self, session: SessionResult, pair: list[str]) -> dict[str, float | Undefined]:
        def side(path: str) -> float | Undefined:
            value = number_at(session, path)
            why = reason_at(session.get("undefined", {}), path) or "The session has no such measure."
            return Undefined(f"{self.offered[path]} is undefined. {why}") if value is None else value

        before, after = map(side, pair)
        mean = before if isinstance(before, Undefined) else after if isinstance(after, Undefined) else after - before
        return {"mean": mean, "before": before, "after": after}
