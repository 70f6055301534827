"""The outcomes that a design's games offer to a plan, with their titles."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from analysis.code_outcomes import code_titles
from analysis.design import AnalysisPlan, StudyDesign
from analysis.installed import analysis_of
from analysis.part_contrasts import contrast_titles
from analysis.part_paths import split, title_of, titled_by_part
from analysis.summaries.last_rounds import titled

Games = Mapping[str, Iterable[str]]
"""The names of the games that are played, by part."""


def outcomes_of(games: Iterable[str], named: Sequence[str] = ()) -> dict[str, str]:
    """The title of each outcome that the analysis of one of these games offers, with those `named` that end a curve."""
    titles: dict[str, str] = {}
    for game in map(analysis_of, dict.fromkeys(games)):
        titles |= {**game.outcomes, **titled(game.curves, named)}
    return titles


def outcomes_by_part(games: Games, titles: Mapping[str, str], named: Sequence[str] = ()) -> dict[str, str]:
    """The same as the whole study names them. `titles` are those of the parts."""
    offered: dict[str, str] = {}
    for part, played in games.items():
        own = outcomes_of(played, [split(path)[1] for path in named if split(path)[0] in ("", part)])
        offered |= titled_by_part(part, titles.get(part) or title_of(part), own)
    return offered


def offered_outcomes(design: StudyDesign, named: Sequence[str] = ()) -> dict[str, str]:
    return outcomes_by_part(design.games, design.titles, named)


def offered_curves(design: StudyDesign) -> dict[str, str]:
    played = ((part, analysis_of(game)) for part, own in design.games.items() for game in own)
    curves = (titled_by_part(part, design.titles.get(part) or title_of(part), game.curves) for part, game in played)
    return {path: title for own in curves for path, title in own.items()}


def planned_titles(design: StudyDesign) -> dict[str, str]:
    """The title of each outcome of the design's games and codes, and of each contrast between them that it plans."""
    offered = offered_outcomes(design, design.plan.named_paths if design.plan else ())
    contrasts = contrast_titles(design.plan.part_contrasts if design.plan else {}, offered)
    return offered | contrasts | code_titles(design.codes)


def by_part_names(plan: AnalysisPlan, offered: Collection[str]) -> AnalysisPlan:
    """Return the plan with its part before each bare name of an outcome that only one game has."""

    def full_name(outcome: str) -> str:
        own = [path for path in offered if split(path)[1] == outcome]
        return own[0] if len(own) == 1 else outcome

    return plan.renamed(full_name)
