"""Which questionnaires are put to agents and when, and what each is sent with. `interviews.py` makes the calls.

A questionnaire is put to the seats of the last game before it, or to those of the first game if none has been played.
"""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from django.db.models import Max
from django.dispatch import receiver

from language import chat
from questionnaires.agent_form import AgentForm
from questionnaires.models import Interview, Questionnaire
from questionnaires.probes import is_asked_in
from sessions import signals
from sessions.agents import memory
from sessions.agents.prompts import figure_of, longest_prompt, longest_request, request_for
from sessions.game import GAMES, Prompt, game_of, quoted
from sessions.models import Seat, Session, Turn
from studies import personas
from studies.models import Condition, Part, Study
from studies.parts import AFTER, orders_of, parts_of, waves
from studies.placeholders import fill
from studies.schema import GameSettings

Stage = Questionnaire.Stage

NO_ROUND = -2  # The round of an interview that comes with no game. Other rounds begin at -1.
TAKING_PART = "You are a participant in a study."


def _for_agents(study_id: int) -> list[Questionnaire]:
    asked = Questionnaire.objects.filter(study=study_id, agents=True).exclude(questions=None)
    return list(asked.select_related("part"))


@receiver(signals.turns_settled)
def queue_during_game(session: Session, turns: Sequence[Turn], seats: Mapping[int, Seat], **_: object) -> None:
    """Without parts, and for an agent that joins late, the questions before the game follow the seat's first round."""
    asked = [turn for turn in turns if seats[turn.seat_id].endpoint_id]
    if not (asked and session.design.get("interviews")):
        return
    # A seat that was added to its group, such as a mediator, is no member and is not asked.
    asked = [turn for turn in asked if seats[turn.seat_id].role not in session.settings.added_roles]
    first, due = None if session.part else game_of(session).first_round, []
    for questionnaire in _for_agents(session.study_id):
        for turn in asked:
            if turn.round in questionnaire.rounds and is_asked_in(questionnaire, session.part):
                due.append(Interview(seat_id=turn.seat_id, questionnaire=questionnaire, round=turn.round))
            elif questionnaire.stage == Stage.BEFORE and turn.round == (seats[turn.seat_id].first_round or first):
                due.append(Interview(seat_id=turn.seat_id, questionnaire=questionnaire, round=turn.round - 1))
    Interview.objects.bulk_create(due, ignore_conflicts=True)


@receiver([signals.agents_seated, signals.session_ended])
def queue_parts(session: Session, **_: object) -> None:
    """Ask the questionnaires that stand between the last game that was played and the next that will be."""
    if not (session.part or session.started_at):
        return
    asked = {each.name: each for each in _for_agents(session.study_id) if each.stage != Stage.PROBE}
    games = list(session.games) if asked else []
    played = next((game for game in reversed(games) if game.started_at), None)
    ahead = next((game for game in games if not game.ended_at), None)
    if not (played or ahead) or (ahead and ahead.started_at):
        return
    names = list(session.design.get("parts", [session.part, AFTER]))
    if session.purpose == Session.Purpose.SIMULATION and session.part:
        names += [part.name for wave in waves(parts_of(session.study))[1:] for part in wave]
    due = names[played.part_number if played else 0 : ahead.part_number if ahead else None]
    rounds = _last_rounds(played or games[0], goes_on=ahead is not None)
    Interview.objects.bulk_create(
        (
            Interview(seat_id=seat, questionnaire=asked[name], round=number)
            for name in due
            for seat, number in rounds.items()
            if name in asked
        ),
        ignore_conflicts=True,
    )


def _last_rounds(game: Session, *, goes_on: bool) -> dict[int, int]:
    """Return each agent's last round by seat. One that has played none is asked only for the sake of a later game."""
    agents = game.seats.exclude(endpoint=None).exclude(role__in=game.settings.added_roles)
    played = game.turns.own().exclude(settled_at=None).filter(seat__in=agents)
    unplayed = dict.fromkeys(agents.filter(left_at=None).values_list("id", flat=True) if goes_on else (), NO_ROUND)
    return unplayed | dict(played.values_list("seat").annotate(Max("round")))


def comes_with_game(questionnaire: Questionnaire, settings: GameSettings) -> bool:
    """An agent that remembers nothing has forgotten the game by a later wave."""
    if settings.remember_parts or questionnaire.stage != Stage.PART:
        return True
    return questionnaire.name in [part.name for part in waves(parts_of(questionnaire.study))[0]]


def request_without_game(form: AgentForm, persona: str, study: Study) -> chat.Request:
    """A persona reaches a model through its game's prompts, so here it is spelled out."""
    settings = form.settings
    words = personas.words_of(settings, persona)
    traits = [f"{column}: {quoted(text)}" for column, text in words.items() if text and column != "name"]
    system = "\n".join([TAKING_PART, *["Answer as this person would."] * bool(traits), *traits])
    clause = fill(settings.language_prompt, {})
    return form.request(Prompt(f"{system}\n\n{clause}".strip(), ""), None, study)


def planned(condition: Condition) -> Iterator[tuple[chat.Request, float]]:
    """For one of `Condition.games`: each questionnaire's longest request, and how often a session sends it there.

    A quiz counts with all its tries.
    """
    settings, first_round = condition.settings, GAMES[condition.game].first_round
    for questionnaire in _for_agents(condition.study_id):
        if questionnaire.stage == Stage.PROBE:
            count: float = is_asked_in(questionnaire, condition.part) * _probes(questionnaire, settings, first_round)
        elif condition.part:
            count = fmean(_asked_in(order, condition, questionnaire) for order in _orders(condition))
        else:
            count = _agents_ever(settings)
        if count:
            is_quiz = questionnaire.questions.exclude(correct="").exists()
            yield _longest(condition, questionnaire), count * (questionnaire.tries if is_quiz else 1)


def _orders(condition: Condition) -> list[list[Part]]:
    """Return all the parts in each order that a sweep's first runs take."""
    parts, runs = parts_of(condition.study), condition.study.sessions_per_condition
    orders, later = orders_of(parts), [part for wave in waves(parts)[1:] for part in wave]
    return [[*orders[run % len(orders)], *later] for run in range(runs)]


def _game_of(order: Sequence[Part], name: str) -> tuple[str, bool]:
    """Return the game to whose seats that part is put, and whether it has been played by then."""
    before = order[: [part.name for part in order].index(name)]
    played = [part.name for part in before if part.is_game]
    return (played[-1], True) if played else (next(part.name for part in order if part.is_game), False)


def _asked_in(order: Sequence[Part], condition: Condition, questionnaire: Questionnaire) -> int:
    (game, is_played), settings = _game_of(order, questionnaire.name), condition.settings
    newcomers = _agents_ever(settings) - settings.agents
    if questionnaire.stage == Stage.BEFORE:
        return newcomers + settings.agents * (game == condition.part)
    return (settings.agents + newcomers * is_played) * (game == condition.part)


def _probes(probe: Questionnaire, settings: GameSettings, first_round: int) -> int:
    phases, played = settings.phases(), [number for number in probe.rounds if first_round <= number <= settings.rounds]
    return sum([each for each in phases if each.start <= number][-1].settings.agents for number in played)


def _agents_ever(settings: GameSettings) -> int:
    """Count the agents of one game, with those that its events bring in."""
    phases = [phase.settings for phase in settings.phases()]
    counts = [(each.free_agents, each.agents - each.free_agents) for each in phases]
    pairs = zip([(0, 0), *counts], counts, strict=False)
    return sum(max(now - then, 0) for before, after in pairs for then, now in zip(before, after, strict=True))


def _longest(condition: Condition, questionnaire: Questionnaire) -> chat.Request:
    settings, is_probe = condition.settings, questionnaire.stage == Stage.PROBE
    form = AgentForm(questionnaire, max((each.settings for each in settings.phases()), key=lambda s: s.max_tokens))
    has_game = is_probe or not condition.part or _game_of(parts_of(condition.study), questionnaire.name)[1]
    if has_game and comes_with_game(questionnaire, settings):
        prompt, figure = longest_prompt(condition.game, settings), figure_of(condition.study, settings)
        request = form.request(prompt, figure, condition.study)
    else:
        request = request_without_game(form, next(iter(personas.by_name(settings)), ""), condition.study)
    return memory.preceded(request, memory.sample(condition, condition.part if is_probe else questionnaire.name))


def request_in(condition: Condition, part: Part) -> chat.Request | None:
    """Return what a model would be sent in that part, with made-up play. None if agents are not asked there.

    A page asks for no reply. It is shown as it stands before the prompts that follow it.
    """
    name = part.name if part.is_game else _game_of(parts_of(condition.study), part.name)[0]
    game = next(each for each in condition.games if each.part == name)
    if part.is_game:
        return memory.preceded(longest_request(game.study, game.game, game.settings), memory.sample(game, name))
    if part.kind == Part.Kind.PAGE:
        return request_for(game.settings, Prompt("", memory.of_page(part)), None)
    asked = (each for each in _for_agents(condition.study_id) if each.stage != Stage.PROBE and each.name == part.name)
    return next((_longest(game, each) for each in asked), None)
