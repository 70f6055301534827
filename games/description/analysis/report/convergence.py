"""The description game: whether the group agreed, who moved, and who pulled whom."""

from dataclasses import replace
from functools import partial
from typing import Literal

from analysis.figures.curves import curves, session_curves
from analysis.figures.dots import dots
from analysis.report.chance import excess_exhibit
from analysis.report.parts import KINDS, Exhibit, ReportSection, Row, count, curve, natural, spelled
from analysis.report.standard import line_per_condition, outcome_by_condition, withheld_intervals
from analysis.results import Kind
from games.description.analysis.report.networks import STRONGEST_EDGES, networks
from games.description.analysis.results import DescriptionSession, Form, Found, Phase
from games.description.analysis.summaries.convergence import PAIRS

HabitName = Literal["adoption", "persistence"]
MOVEMENTS: dict[Form, str] = {"projection": "Projection (as published)", "cosine_gain": "Cosine gain"}
HABITS: dict[HabitName, str] = {"adoption": "Adoption", "persistence": "Persistence"}
CONTROLS: dict[Literal["adoption", "adoption_same_round", "adoption_placebo"], str] = {
    "adoption": "Text seen (adoption)",
    "adoption_same_round": "Text not yet seen",
    "adoption_placebo": "Other texts (placebo)",
}
PHASES: tuple[Phase, Phase] = ("early", "late")
CONSENSUS_AXIS = "Consensus (mean cosine)"

dots_by_kind = partial(dots, row="row", series="kind")


def consensus_rows(session: DescriptionSession) -> list[Row]:
    """A session's consensus by round, with the number of its players."""
    points = zip(session["rounds"], session["consensus"]["by_round"], session["consensus"]["n_by_round"], strict=True)
    return [{"round": number, "value": value, "n": n, "low": None, "high": None} for number, value, n in points]


def consensus(found: Found) -> ReportSection:
    over_time = []
    for condition in found.conditions:
        sessions = [session for session in found.sessions if session["condition"] == condition]
        single = len(sessions) == 1
        means = found.result["conditions"][condition]["curves"]["consensus.by_round"]
        rows = consensus_rows(sessions[0]) if single else curve(means["rounds"], means)
        over_time += [
            {"condition": condition, **row, "n_counts": "players" if single else f"{found.unit}s"} for row in rows
        ]
    exhibits = [
        Exhibit(
            "consensus-by-round",
            "Consensus by round",
            "A higher line means more similar descriptions; its band is the 95% interval over sessions, so a "
            "condition with one session has none.",
            found.players(),
            over_time,
            partial(line_per_condition(found), axis=CONSENSUS_AXIS, cosines=True),
            found.session_reasons("consensus.by_round") + withheld_intervals(found, "consensus_by_round"),
        ),
        replace(
            outcome_by_condition(found, "consensus.final", "Final consensus"),
            slug="consensus-by-condition",
            reading="The large dot is a condition's consensus in the last round; where it has several sessions, these "
            "are the small dots and the bar is the 95% t interval of their mean.",
            draw=partial(dots, row="condition", axis="Consensus in the last round (mean cosine)"),
        ),
    ]
    if len(found.sessions) > len(found.conditions):
        reading = "Each line is one session, so the spread within a panel is the variation between like groups."
        rows = [
            {"condition": one["condition"], "session": one["name"], **row}
            for one in found.sessions
            for row in consensus_rows(one)
        ]
        draw = partial(session_curves, axis=CONSENSUS_AXIS)
        title = "Consensus in each session"
        exhibits.append(Exhibit("consensus-by-session", title, reading, found.players(), rows, draw))
    return ReportSection("consensus", "Consensus", [*exhibits, _by_pair(found)])


def _by_pair(found: Found) -> Exhibit:
    rows = [
        {"condition": condition, "pair": words.capitalize(), **row}
        for condition in found.conditions
        for pair, words in PAIRS.items()
        for means in [found.result["conditions"][condition]["curves"][f"consensus.by_round_by_pair.{pair}"]]
        for row in curve(means["rounds"], means)
    ]
    return Exhibit(
        "consensus-by-pair",
        "Consensus within and between the kinds",
        "Each line is the mean over all pairs of that sort, partners or not; a mixed line below the other two means "
        "two camps. Where a condition has several sessions, the band is their 95% t interval.",
        found.players(),
        rows,
        partial(curves, axis=CONSENSUS_AXIS, cosines=True, series="pair", panel="condition"),
        found.session_reasons("consensus.by_round_by_pair"),
    )


def movement(found: Found) -> ReportSection:
    start, moves = [], []
    for session in found.sessions:
        for kind, kinds in KINDS.items():
            place = {**found.place(session), "kind": kinds}
            similarity = session["initial_similarity"]
            start.append({**place, "value": similarity[kind], "n": similarity["n"][kind]})
            for form, title in MOVEMENTS.items():
                moved = session["movement"][form]
                values: dict[str | None, float | None] = {
                    player: value for player, value in moved["by_player"].items() if session["players"][player] == kind
                }
                if found.pooled or not values:
                    values = {None: moved[kind]}
                moves += [
                    {**place, "form": title, "player": player, "value": value} for player, value in values.items()
                ]
    titles = {f"movement.{form}.{k}": f"{KINDS[k]}' {spelled(form).lower()}" for form in MOVEMENTS for k in KINDS}
    axis = "Movement from the first round to the last"
    exhibits = [
        Exhibit(
            "initial-similarity",
            "Initial similarity within each kind",
            "The further right, the more alike that kind's descriptions were before anyone had seen another's.",
            found.players(),
            start,
            partial(dots_by_kind, axis="Mean pairwise cosine in the first round"),
            found.session_reasons(*(f"initial_similarity.{kind}" for kind in KINDS)),
        ),
        Exhibit(
            "movement",
            "Movement toward the other kind",
            "The further right, the further a kind moved toward where the other began, though only a cosine gain "
            "above 0 means that it ended closer; small marks are "
            f"{'sessions' if found.pooled else 'players'} and large ones their mean.",
            found.players(),
            moves,
            partial(dots_by_kind, panel="form", reference=0, share_scale=False, axis=axis),
            found.session_reasons(*(f"movement.projection.{kind}" for kind in KINDS)),
            caution="A minority moves further than a majority even when both behave alike.",
        ),
    ]
    return ReportSection("movement", "Movement", [*exhibits, excess_exhibit(found, "movement", titles)])


def _kinds(session: DescriptionSession) -> dict[Literal[Kind, "all"], str]:
    """The two kinds, or everyone together where the transcript does not tell them apart."""
    return dict(KINDS.items()) if set(session["players"].values()) & set(KINDS) else {"all": "All"}


def _by_phase(found: Found, measure: HabitName) -> list[Row]:
    return [
        {
            **found.place(session),
            "measure": f"{HABITS[measure]}, {phase}",
            "kind": kinds,
            "value": session[measure][kind][phase],
            "n": session[measure][kind]["n"][phase],
        }
        for phase in PHASES
        for session in found.sessions
        for kind, kinds in _kinds(session).items()
    ]


def habits(found: Found) -> ReportSection:
    readings = {
        "adoption": "Right of the dashed line, players moved toward the text that they had just been shown",
        "persistence": "The closer to 1, the more players repeated their own previous text",
    }
    axes = {"adoption": "Gain in cosine with the text seen", "persistence": "Cosine with own previous text"}
    exhibits = [
        Exhibit(
            measure,
            f"{title} by phase",
            f"{readings[measure]}; early is the first half of the rounds and late the second.",
            found.players(),
            _by_phase(found, measure),
            partial(dots_by_kind, panel="measure", reference=0 if measure == "adoption" else None, axis=axes[measure]),
            found.session_reasons(*(f"{measure}.{kind}.{phase}" for kind in ("all", *KINDS) for phase in PHASES)),
        )
        for measure, title in HABITS.items()
    ]
    controls = [
        {"Session": found.name(session), "Phase": phase}
        | {title: session[measure]["all"][phase] for measure, title in CONTROLS.items()}
        | {"Adoption minus placebo": session["adoption_minus_placebo"]["all"][phase]}
        for session in found.sessions
        for phase in PHASES
    ]
    changes = [
        {"Measure": HABITS[measure], "Kind": KINDS[kind], "Late minus early": change["mean"]}
        | {"95% from": change["low"], "95% to": change["high"], "Players": change["n"]}
        for measure, by_kind in found.result["late_minus_early"].items()
        for kind, change in by_kind.items()
    ]
    exhibits += [
        Exhibit(
            "adoption-controls",
            "Adoption beside its controls",
            "Only the part of adoption that exceeds the placebo comes from the partner's text and not "
            "from the group's drift.",
            found.players(),
            controls,
            reasons=found.session_reasons(*(f"{measure}.all.{phase}" for measure in CONTROLS for phase in PHASES)),
        ),
        Exhibit(
            "late-minus-early",
            "Change from the early to the late phase",
            "The mean change over the players of all sessions, which is descriptive because they are not independent.",
            found.players(),
            changes,
            reasons=found.reasons("late_minus_early"),
        ),
    ]
    return ReportSection("habits", "Adoption and persistence", exhibits)


def influence(found: Found) -> ReportSection:
    graph: list[Row] = []
    means: list[Row] = []
    titles = {str(kind): title for kind, title in KINDS.items()}
    for session in found.sessions:
        name, own = found.name(session), session["influence"]
        ranks = own["pagerank"] or {}
        for player in sorted(ranks, key=natural):
            node = {"session": name, "player": player, "kind": titles.get(session["players"][player], "Unknown kind")}
            graph.append({**node, "pagerank": ranks[player], "target": None, "weight": None})
        for edge in own["edges"]:
            pair = {"player": edge["source"], "target": edge["target"]}
            graph.append({"session": name, **pair, "weight": edge["weight"]})
        means += [{**found.place(session), "kind": KINDS[kind], "value": own["by_kind"][kind]} for kind in KINDS]
    exhibits = [
        Exhibit(
            "influence-network",
            "The influence network",
            f"An arrow runs from a player to one whom they pulled (the {STRONGEST_EDGES} strongest are drawn); "
            "larger marks have a higher PageRank, and the top three are numbered.",
            f"{found.players()}, {count(sum(row['weight'] is not None for row in graph), 'tie')}",
            graph,
            networks,
            found.session_reasons("influence.pagerank"),
            needs="pagerank",
        ),
        Exhibit(
            "influence-by-kind",
            "Influence of each kind",
            "The further right, the more a typical player of that kind pulled others; a session's "
            "PageRanks add up to 1.",
            found.players(),
            means,
            partial(dots_by_kind, axis="Mean PageRank"),
            found.session_reasons(*(f"influence.by_kind.{kind}" for kind in KINDS)),
        ),
        excess_exhibit(found, "influence", {f"influence.by_kind.{k}": f"{KINDS[k]}' mean PageRank" for k in KINDS}),
    ]
    return ReportSection("influence", "Influence", exhibits)
