"""What the timeline says of each part, and where the part is edited."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from portal.admin.hub import admin_url
from portal.guide.counts import some
from questionnaires.models import Questionnaire
from studies.matching import read_match
from studies.models import Condition, Part, Study
from studies.parts import parts_of

EXCERPT = 140


@dataclass
class Summary:
    part: Part
    title: str
    kind: str
    facts: list[str] = field(default_factory=list)
    lack: str = ""  # what must still be done before the part is of use
    content: tuple[str, str] | None = None  # the label and address of the page with its settings or questions


def game_title(game: str) -> str:
    return f"{game.replace('_', ' ').capitalize()} game"


def games_in(conditions: Sequence[Condition], part: Part) -> list[Condition]:
    """Return each condition as this game has it."""
    return [game for condition in conditions for game in condition.games if game.part == part.name]


def questionnaire_in(study: Study, part: Part) -> Questionnaire | None:
    if part.id:
        return part.questionnaires.filter(stage=Questionnaire.Stage.PART).first()
    return study.questionnaires.filter(stage=part.name).first()


def summaries_of(study: Study) -> dict[str, Summary]:
    """Return a summary of each part by its name, in order. A study without conditions has no game yet."""
    conditions = list(study.conditions.all())
    games = [game for condition in conditions for game in condition.games]
    found = {}
    for part in parts_of(study):
        if not part.is_game:
            found[part.name] = _page(part) if part.kind == Part.Kind.PAGE else _questionnaire(study, part)
        elif own := [game for game in games if game.part == part.name]:
            found[part.name] = _game(study, part, own, is_first=own[0].part == games[0].part)
    return found


def _page(part: Part) -> Summary:
    words = " ".join(part.text.split())
    return Summary(part, str(part), "Page of text", [words[:EXCERPT] + "…" * (len(words) > EXCERPT)])


def _questionnaire(study: Study, part: Part) -> Summary:
    if (questionnaire := questionnaire_in(study, part)) is None:
        return Summary(part, str(part), "Questionnaire", lack="It has no questions.")
    size = questionnaire.questions.count()
    facts = [some(size, "question"), *["agents answer too"] * questionnaire.agents]
    editor = "Questions", admin_url("questionnaires_questionnaire_change", questionnaire.id)
    lack = "" if size or questionnaire.rates_rounds else "It has no questions yet."
    kind = "Quiz" if questionnaire.questions.exclude(correct="").exists() else "Questionnaire"
    return Summary(part, questionnaire.title, kind, facts if size else [], lack, editor)


def _amount(games: Sequence[Condition], setting: str) -> str:
    """Return a setting's number, or its range over the conditions."""
    values = [game.values.get(setting, 0) for game in games]
    return str(values[0]) if len(set(values)) == 1 else f"{min(values)} to {max(values)}"


def _game(study: Study, part: Part, games: Sequence[Condition], is_first: bool) -> Summary:
    kind = " or ".join(dict.fromkeys(game_title(game.game) for game in games))
    amounts = ((_amount(games, f"{noun}s"), noun) for noun in ("seat", "agent", "round"))
    facts = [f"{amount} {noun}{'s' * (amount != '1')}" for amount, noun in amounts if amount != "0"]
    if (size := _amount(games, "group_size")) != "0":
        facts.append(f"groups of {size}" if all(game.values.get("group_size") for game in games) else "groups vary")
        facts += [] if is_first or part.match else ["drawn anew" if part.regroup else "groups stay together"]
    if match := read_match(part.match):
        facts.append(f"matched: {', '.join(f'{side.seats} {side.name}' for side in match.sides)}")
    probes = study.questionnaires.filter(stage=Questionnaire.Stage.PROBE).values_list("part", flat=True)
    if asked := sum(each in (None, part.id) for each in probes):
        facts.append(some(asked, "probe"))
    settings = admin_url("studies_condition_change", games[0].id, part=part.name, all=1)
    return Summary(part, str(part) or kind, kind, facts, content=("Settings", settings))
