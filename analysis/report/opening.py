"""What a reader needs before any number: the design, what was left out, and what changes the reading."""

from collections import defaultdict

from analysis.labels import level_label
from analysis.report import sequence
from analysis.report.attrition import failed_turns, unequal_losses
from analysis.report.chance import inside_chance
from analysis.report.chapters import chapters
from analysis.report.parts import Findings, count, some
from analysis.results import dig, order_of

# How the notes begin that belong under "Left out", and not among the warnings.
REHEARSALS = "Rehearsals were left out"
LEFT_OUT = (REHEARSALS, "Turns marked as excluded", "The plan's exclusion rules")


def sessions_each(found: Findings) -> str:
    sizes = sorted({each["sessions"] for each in found.design["conditions"]})
    return (f"{sizes[0]:,} to " if len(sizes) > 1 else "") + count(sizes[-1], "session")


def _mid_sentence(label: str) -> str:
    """A label that begins with a part's title keeps its capital."""
    return f"“{label}”" if ": " in label or not label[1:].islower() else label.lower()


def layout(found: Findings) -> str:
    """The conditions and factors, as a phrase."""
    design = found.design
    names = [each["name"] for each in design["conditions"]]
    factors = [each for each in design["factors"] if not found.is_order(each["name"])]
    levels = [
        f"{_mid_sentence(found.label(each['name']))} ({some(list(map(level_label, each['levels'])))})"
        for each in factors
    ]
    if design["crossed"]:
        return f"a {' × '.join(str(len(each['levels'])) for each in factors)} design of {' by '.join(levels)}"
    if factors and [each["name"] for each in factors] != ["condition"]:
        return f"{count(len(names), 'condition')} that differ in {some(levels, 4)}"
    return f"{count(len(names), 'condition')} ({some(names)})"


def design(found: Findings) -> list[str]:
    games = f"The {' and the '.join(found.games.get('', ()))} game"
    if parts := found.result.get("parts"):
        *others, last = (f"“{own['title']}” (the {found.games[name][0]} game)" for name, own in parts.items())
        games = " and ".join(filter(None, [", ".join(others), last]))
    control, frozen = found.design["control"], found.design["frozen_hash"]
    lines = [f"{games}, in {layout(found)}, with {sessions_each(found)} per condition."]
    if orders := {one["order"] for one in found.sessions if order_of(one)}:
        lines.append(f"The sessions took the parts in {len(orders)} orders.")
    lines += [f"The control is {control}."] if control else []
    if frozen:
        lines.append(f"The design is frozen ({frozen[:12]}).")
    elif found.planned:
        lines.append("No freeze is on record to show that the plan came before the data.")
    return lines


def left_out(found: Findings) -> list[str]:
    entries, lines = found.result["findings"]["left_out"], list[str]()
    sessions = [f"{each['session']} ({_reason(each['reason'])})" for each in entries if "player" not in each]
    players = [f"{e['player']} of {e['session']} ({_reason(e['reason'])})" for e in entries if "player" in e]
    for noun, gone in (("session", sessions), ("player", players)):
        lines += [f"{count(len(gone), noun)}: {some(gone, 2)}."] if gone else []
    lines += [note for note in found.result["notes"] if note.startswith(REHEARSALS)]
    lines = lines or ["No session and no player was excluded."]
    for path, title in {test["outcome"]: test["title"] for test in found.planned}.items():
        if lacking := [one["name"] for one in found.sessions if dig(one, path) is None]:
            lines.append(f"{title} is undefined in {count(len(lacking), 'session')}: {some(lacking, 2)}.")
    turns = {key: sum(one["turns"][key] for one in found.sessions) for key in ("total", "missed", "failed", "erased")}
    total = count(turns.pop("total"), "turn")
    lost = ", ".join(f"{number:,} {key}" for key, number in turns.items() if number)
    return [
        *lines,
        f"Of {total}: {lost}." if lost else f"None of the {total} is missing.",
        *sequence.wave_sentences(found),
    ]


def _reason(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:].removesuffix(".")


def warnings(found: Findings) -> list[str]:
    """The warnings about the whole study come first, and then each session's own."""
    by_size = defaultdict(list)
    for each in found.design["conditions"]:
        by_size[each["sessions"]].append(each["name"])
    said = [*failed_turns(found), *unequal_losses(found), *sequence.warnings(found)]
    if by_size[1]:
        said.append(f"One session is no evidence about its condition, and there is only one in: {some(by_size[1])}.")
    if by_size[0]:
        said.append(f"No session was analysed in: {some(by_size[0])}.")
    general = [note for note in found.result["notes"] if not note.startswith(LEFT_OUT)]
    affected = defaultdict(list)
    for session in found.sessions:
        for note in session["notes"]:
            if "A rehearsal: scripted" not in note and not any(note in one for one in general):
                affected[note].append(session["name"])
    own = [f"{some(names)}: {note}" for note, names in affected.items()]
    by_chance = [each.titled(line) for each in chapters(found.result) for line in inside_chance(each.found)]
    return [*said, *_changed_models(found), *general, *by_chance, *own]


def _changed_models(found: Findings) -> list[str]:
    """Models that differ within a condition, or between conditions that the design gave the same ones."""
    designed = {
        name: [_setting(found, key, name) for key in ("endpoint", "model", "other_models", "personas")]
        for name in found.conditions
    }
    played: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for one in found.sessions:
        if one["agent_models"]:
            own = designed[one["condition"]]
            # With several models in a group, how many of them get a seat depends on the number of agents.
            alike = own[:2] if own[2:4] == ["[]", "[]"] else one["condition"]
            played[str(alike)][" and ".join(one["agent_models"])].append(one["name"])
    return [
        "The model changed between sessions that should be alike: "
        + some([f"{models} (in {some(names, 2)})" for models, names in groups.items()], 4)
        + "."
        for groups in played.values()
        if len(groups) > 1
    ]


def _setting(found: Findings, key: str, condition: str) -> object:
    return next((one["value"] for one in found.design["settings"].get(key, ()) if condition in one["conditions"]), None)
