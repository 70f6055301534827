"""Values beside what chance gives, in sentences and figures."""

from collections.abc import Mapping
from functools import partial

from analysis.installed import by_game
from analysis.report.parts import Exhibit, Findings, number, slug, some
from analysis.results import SessionResult, dig, number_at


def chance_band(session: SessionResult, path: str) -> dict[str, float | None]:
    """The columns from which a dot plot draws a value's chance range."""
    return {f"chance_{end}": number_at(session, f"{path}_chance.{end}") for end in ("low", "high")}


def inside_chance(found: Findings, titles: Mapping[str, str] | None = None) -> list[str]:
    """A sentence for each measure that chance could have given in some session. By default, the `descriptive`."""
    if titles is None:
        titles = {path: title for game, _ in by_game(found.sessions) for path, title in game.descriptive.items()}
    sentences = []
    for path, title in titles.items():
        judged = [one for one in found.sessions if dig(one, f"{path}_chance.inside") is not None]
        inside = [one for one in judged if dig(one, f"{path}_chance.inside")]
        if not inside:
            continue
        if len(judged) == 1:
            where = "({} to {})".format(*map(number, chance_band(inside[0], path).values()))
        elif len(inside) == len(judged):
            where = f"in all {len(judged):,} {found.unit}s that have one"
        else:
            where = f"in {len(inside):,} of {len(judged):,} {found.unit}s ({some([one['name'] for one in inside], 3)})"
        sentences.append(f"{title} is inside its chance range {where}.")
    return sentences


def excess_exhibit(found: Findings, family: str, titles: Mapping[str, str]) -> Exhibit:
    """The excess of these measures, each in its chance range."""
    from analysis.figures.dots import dots

    rows = []
    for session in found.sessions:
        for path, title in titles.items():
            level = number_at(session, f"{path}_chance.mean")
            band = {
                key: None if level is None or end is None else end - level
                for key, end in chance_band(session, path).items()
            }
            figures = {"value": dig(session, f"{path}_excess"), "chance_level": level, **band}
            rows.append({**found.place(session), "measure": title, **figures})
    return Exhibit(
        slug(family, "excess"),
        f"{family.capitalize()} beyond chance",
        "The value minus its mean when the human and agent labels are shuffled, which is what conditions are compared "
        "on; grey is the range of 95% of one session's shuffles.",
        found.players(),
        rows,
        partial(dots, row="row", panel="measure", reference=0, axis="Excess over chance"),
        found.session_reasons(*(f"{path}_excess" for path in titles)),
        caution=" ".join(inside_chance(found, titles)),
    )
