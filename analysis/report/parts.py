"""What a report is made of, and a result as its sections read it."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeGuard

from typing_extensions import TypeVar

from analysis.design import AnalysisPlan
from analysis.labels import OTHERS, in_words, setting_label
from analysis.measures.results import Curve, Estimate
from analysis.options import Options
from analysis.part_paths import split
from analysis.results import Kind, SessionResult, StudyResult, games_of, order_of

if TYPE_CHECKING:
    from analysis.figures.canvas import Draw

KINDS: dict[Kind, str] = {"human": "Humans", "agent": "Agents"}
# With more sessions than this, a dot plot has one row for each condition.
SESSIONS_IN_ROWS = 16
# Word clouds and networks are drawn for this many sessions; their tables and CSV files cover all.
SESSIONS_IN_PANELS = 12

Row = dict[str, Any]
"""A line of a table or a figure, by column."""
S_co = TypeVar("S_co", bound=SessionResult, default=SessionResult, covariant=True)
R_co = TypeVar("R_co", bound=StudyResult, default=StudyResult, covariant=True)


@dataclass
class Exhibit:
    """A figure if it has a way to be drawn, else a table. `rows` are what it shows, and its CSV."""

    slug: str
    title: str
    reading: str
    n: str
    rows: list[Row]
    draw: "Draw | None" = None
    reasons: list[str] = field(default_factory=list)
    caution: str = ""
    # A figure with nothing in this column is not drawn.
    needs: str = "value"
    # A table is split into collapsible parts by this column.
    fold_by: str | None = None


@dataclass
class ReportSection:
    slug: str
    title: str
    exhibits: list[Exhibit]
    # The heading and the opening sentence of the chapter that begins with this section.
    chapter: str = ""
    opening: str = ""


def natural(name: str) -> list[tuple[str, float]]:
    """A sorting key under which 9% comes before 12.5%."""
    return [(text, float(number or -1)) for text, number in re.findall(r"(\D*)(\d+(?:\.\d+)?)?", name)]


def count(number: float, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def weighed(names: Sequence[str], weights: Sequence[float]) -> str:
    return "; ".join(f"{weight:+.4g} for {name}" for name, weight in zip(names, weights, strict=True) if weight)


def spelled(path: str) -> str:
    """A dotted path as a title."""
    return path.replace(".", ", ").replace("_", " ").capitalize()


def slug(*parts: str) -> str:
    return re.sub(r"[\W_]+", "-", " ".join(parts).casefold()).strip("-")


def some(names: Sequence[str], most: int = 6) -> str:
    between = "; " if any(", " in name for name in names[:most]) else ", "  # A grid's conditions have commas.
    return between.join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{round(value, 3) + 0.0:,.3f}".replace("-", "\u2212")


def interval(estimate: Estimate) -> Row:
    """A mean over sessions as the columns that figures read."""
    return {"value": estimate["mean"], "low": estimate["low"], "high": estimate["high"], "n": estimate["n"]}


def curve(rounds: Sequence[int], means: Curve) -> list[Row]:
    """A mean curve as one row a round."""
    points = zip(rounds, means["mean"], means["low"], means["high"], means["n"], strict=True)
    return [dict(zip(("round", "value", "low", "high", "n"), point, strict=True)) for point in points]


class Findings(Generic[S_co, R_co]):
    """The result of `analyse`, with its sessions, or those of one game, in the order of their conditions."""

    def __init__(self, result: R_co, game: str = "") -> None:
        self.result, self.game = result, game
        self.options = Options().model_copy(update=result["provenance"]["options"])
        self.design, self.planned = result["findings"]["design"], result["findings"]["planned"]
        self.plan = AnalysisPlan.model_validate(self.design["plan"]) if self.design["plan"] else None
        self.sessions: Sequence[S_co] = sorted(
            (one for one in result["sessions"].values() if self._is_of_game(one)),
            key=lambda one: (natural(one["condition"]), natural(one["name"])),
        )
        self.conditions = list(dict.fromkeys(session["condition"] for session in self.sessions))
        self.pooled = len(self.sessions) > SESSIONS_IN_ROWS
        self._undefined = sorted(result["undefined"])

    def _is_of_game(self, session: SessionResult) -> TypeGuard[S_co]:
        return self.game in ("", session["game"])

    @cached_property
    def games(self) -> dict[str, list[str]]:
        """The games that were played, by part."""
        played = dict.fromkeys((part, own["game"]) for one in self.sessions for part, own in games_of(one).items())
        return {part: [game for name, game in played if name == part] for part, _ in played}

    def label(self, key: str) -> str:
        """A setting or a factor in words."""
        result: StudyResult = self.result
        return setting_label(
            key, self.games, {part: str(own["title"]) for part, own in result.get("parts", {}).items()}
        )

    @cached_property
    def _factor_labels(self) -> dict[str, str]:
        keys = [*(each["name"] for each in self.design["factors"]), *self.design["settings"], *OTHERS]
        # A planned factor may go without its part, and is not among the factors until two of its levels are played.
        return {key: self.label(key) for key in (*keys, *(split(key)[1] for key in keys))}

    def test_name(self, name: str) -> str:
        """A test's name with labels for its factors. A contrast that the plan lists keeps its name."""
        return name if self.plan and name in self.plan.contrasts else in_words(name, self._factor_labels)

    def is_order(self, factor: str) -> bool:
        """Whether the factor is the order of the parts."""
        orders = {order_of(one) for one in self.sessions}
        return any(each["name"] == factor and orders.issuperset(each["levels"]) for each in self.design["factors"])

    def name(self, session: SessionResult) -> str:
        alone = len(self.conditions) < 2 or session["condition"] in session["name"]
        return session["name"] if alone else f"{session['name']} ({session['condition']})"

    def place(self, session: SessionResult) -> Row:
        """The columns that say where a value belongs; `row` is its line in a dot plot."""
        row = session["condition"] if self.pooled else self.name(session)
        return {"row": row, "session": session["name"], "condition": session["condition"]}

    def players(self) -> str:
        """The n of a figure that is about the kinds of player."""
        seats = {kind: sum(one["seats"][kind] for one in self.sessions) for kind in ("total", "human", "agent")}
        kinds = ", ".join(count(seats[kind], kind) for kind in KINDS)
        known = f" ({kinds})" if any(seats[kind] for kind in KINDS) else ""
        return f"{self.counted()}, {count(seats['total'], 'player')}{known}"

    @cached_property
    def unit(self) -> str:
        """The word for one of `sessions`, which in a game with fixed groups are the groups."""
        return "group" if any("group_of" in one for one in self.sessions) else "session"

    def counted(self, names: Container[str] | None = None) -> str:
        """The n of a figure about all of `sessions` or those named, such as "8 sessions, 16 groups"."""
        own = [one for one in self.sessions if names is None or one["name"] in names]
        sessions = count(len({one.get("group_of", one["name"]) for one in own}), "session")
        return sessions + f", {count(len(own), 'group')}" * (self.unit == "group")

    def reasons(self, *paths: str) -> list[str]:
        """Why anything at, above or below these paths is null."""
        keys = []
        for path in paths:
            # "/" is the character after ".", so the slice holds the keys that continue the path.
            keys += self._undefined[bisect_left(self._undefined, f"{path}.") : bisect_left(self._undefined, f"{path}/")]
            keys += [path[: step.start()] for step in re.finditer(r"\.|$", path)]
        return list(dict.fromkeys(self.result["undefined"][key] for key in keys if key in self.result["undefined"]))

    def session_reasons(self, *paths: str) -> list[str]:
        """The `reasons` for paths within each session, with the sessions that each reason is about."""
        affected = defaultdict(list)
        for session in self.sessions:
            for reason in self.reasons(*(f"sessions.{session['name']}.{path}" for path in paths)):
                affected[reason].append(session["name"])
        return [
            reason if len(names) == len(self.sessions) else f"{some(names)}: {reason}"
            for reason, names in affected.items()
        ]
