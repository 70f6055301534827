"""A result as each game's own report reads it: one part's game alone, with each fixed group as a session."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from analysis.game import GameAnalysis
from analysis.installed import by_part
from analysis.part_paths import joined, split
from analysis.report.parts import Findings, count
from analysis.results import SessionResult, StudyResult, fixed_groups
from analysis.summaries.groups import group_name
from analysis.summaries.undefined import Tree, merged, under


class Chapter(NamedTuple):
    """`part` and `title` are empty in a study without parts."""

    part: str
    title: str
    game: GameAnalysis
    found: Findings

    def titled(self, text: str) -> str:
        return f"{self.title}: {text}" if self.title else text

    @property
    def about_groups(self) -> str:
        if not (groups := sum("group_of" in one for one in self.found.sessions)):
            return ""
        return (
            f"This game was played in {count(groups, 'group')}, and each is shown here as a session of its own. In "
            "every test and interval, the groups of one session count as one."
        )


def chapters(result: StudyResult) -> Iterator[Chapter]:
    for part, game, sessions in by_part(result["sessions"].values()):
        is_plain = not part and not any(fixed_groups(one) for one in sessions)
        own = result if is_plain else _of_part(result, part, sessions)
        yield Chapter(part, sessions[0]["title"] if part else "", game, Findings(own, game.name))


def _of_part(result: StudyResult, part: str, played: Sequence[SessionResult]) -> StudyResult:
    prefix, keys = joined(part, ""), sorted(result["undefined"])
    sessions: dict[str, SessionResult] = {}
    conditions: Tree = {}
    undefined = {key: why for key, why in under(result["undefined"], prefix).items() if not key.startswith("sessions.")}

    def move_reasons(old: str, new: str) -> None:
        # "/" is the character after ".", so the slice holds the keys that begin with `old`.
        for key in keys[bisect_left(keys, old) : bisect_left(keys, f"{old[:-1]}/")]:
            undefined[new + key.removeprefix(old)] = result["undefined"][key]

    for one in played:
        groups = {group_name(one, name): (own, f"groups.{name}.") for name, own in fixed_groups(one).items()}
        for name, (own, branch) in (groups or {one["name"]: (one, "")}).items():
            sessions[name] = own
            move_reasons(f"sessions.{one['name']}.{prefix}{branch}", f"sessions.{name}.")
    for name, summary in result["conditions"].items():
        conditions[name] = {**summary, "measures": under(summary["measures"], prefix)}
        conditions[name]["curves"] = under(summary["curves"], prefix)
        for branch in ("measures", "curves"):
            move_reasons(f"conditions.{name}.{branch}.{prefix}", f"conditions.{name}.{branch}.")
    design = result["findings"]["design"]
    settings = {split(key)[1]: own for key, own in design["settings"].items() if split(key)[0] in ("", part)}
    own_result: Tree = {**result, "sessions": sessions, "conditions": conditions, "undefined": undefined}
    own_result["findings"] = result["findings"] | {"design": design | {"settings": settings}}
    view: StudyResult = merged(own_result, result["parts"][part] if part else {})  # type: ignore[assignment]
    return view
