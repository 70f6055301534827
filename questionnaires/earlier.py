"""A player's earlier answers, for the questions, pages, prompts and groups that are made from them."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache

from django.db.models import Q, QuerySet
from django.dispatch import receiver

from questionnaires import placeholders
from questionnaires.dependencies import Dependency
from questionnaires.lookup import questions_of
from questionnaires.models import Answer, Attempt, Question, Questionnaire
from questionnaires.numbers import write_number
from questionnaires.references import Outline
from sessions import signals
from sessions.game import quoted
from sessions.models import Seat, Session
from studies.models import Part, Participant, Study
from studies.participants import wording
from studies.placeholders import ANSWER, PLACEHOLDER
from studies.schema import GameSettings

Player = Participant | Seat  # A seat is an agent's, and stands for its seats in all the session's games.


def _of_agents(session: Session, names: Iterable[str]) -> Q:
    return Q(participant=None, seat__name__in=names, seat__session__in=session.games)


def answers_of(player: Player, questions: Collection[Question]) -> dict[str, Answer]:
    """Return the player's answers to these questions, by key."""
    if not (questions and player.pk):
        return {}
    whose = _of_agents(player.session, [player.name]) if isinstance(player, Seat) else Q(participant=player)
    given = Answer.objects.filter(whose, question__in=questions).select_related("question")
    return {answer.question.key: answer for answer in given}


@receiver(signals.answers_wanted)
def answers_to(
    session: Session, key: str, players: Sequence[Player], **_: object
) -> list[tuple[float | None, str] | None]:
    """Return each player's latest answer to a key, as its number and its option's label, or else None."""
    people = [each.pk for each in players if isinstance(each, Participant)]
    agents = _of_agents(session, [each.name for each in players if isinstance(each, Seat)])
    given = Answer.objects.filter(Q(participant__in=people) | agents, question__key=key, row=0)
    given = given.exclude(question__questionnaire__stage=Questionnaire.Stage.PROBE).select_related("question", "seat")
    latest = {
        each.seat.name if each.seat else each.participant_id: (each.number, each.label)
        for each in given.order_by("answered_at")
    }
    return [latest.get(each.name if isinstance(each, Seat) else each.pk) for each in players]


def _in_words(player: Player, names: Collection[str], earlier: Mapping[str, Question]) -> dict[str, str]:
    """An answer is one line. A model gets free text as a quoted string, so that it reads as no instruction."""
    words = {}
    for key, answer in answers_of(player, [earlier[key] for key in earlier if ANSWER + key in names]).items():
        text = " ".join(answer.text.split()) or ("" if answer.number is None else write_number(answer.number))
        is_quoted = isinstance(player, Seat) and answer.question.kind == Question.Kind.TEXT
        words[ANSWER + key] = quoted(text) if is_quoted else text
    return words


def _games(player: Player, study: Study) -> placeholders.Games:
    """Without a seat the first condition serves, since a setting that is told so early is the same in all."""
    seat = player if isinstance(player, Seat) else player.seats.first() if player.pk else None
    if seat:
        return [(row.part, row.at(row.settings.rounds if row.ended_at else 0).settings) for row in seat.session.games]
    condition = getattr(player, "rehearsed_condition", None) or study.conditions.first()
    return [(game.part, game.settings) for game in condition.games] if condition else []


def _values(
    player: Player, study: Study, names: set[str], place: Questionnaire | Part, settings: GameSettings | None
) -> dict[str, str]:
    answers = {name for name in names if name.startswith(ANSWER)}
    values = placeholders.values_of(settings) if settings and names else {}
    if names - answers - values.keys():
        values = placeholders.shared_values(_games(player, study)) | values
    if answers:
        outline = Outline(study)
        earlier = outline.before(place.name) if isinstance(place, Part) else outline.before_questionnaire(place)
        stand_in = wording.texts_of(study, settings.language if settings else "")["page.no_answer"]
        values |= dict.fromkeys(answers, stand_in) | _in_words(player, answers, earlier)
    return values


def values_for(player: Player, questionnaire: Questionnaire, settings: GameSettings | None) -> dict[str, str]:
    """Return what fills a questionnaire's placeholders. `settings` come first, and then those of the other games."""
    names = placeholders.names_in(questionnaire, *questions_of(questionnaire))
    return _values(player, questionnaire.study, names, questionnaire, settings) if names else {}


def page_text(player: Player, part: Part, settings: GameSettings | None = None) -> str:
    """Return a page's Markdown with its placeholders filled. An unsaved participant makes it a preview."""
    values = _values(player, part.study, set(PLACEHOLDER.findall(part.text)), part, settings)
    return placeholders.fill(part.text, values, is_markdown=isinstance(player, Participant))


def with_wording(
    participant: Participant, rows: QuerySet[Answer] | QuerySet[Attempt], columns: Sequence[str]
) -> list[dict[str, object]]:
    """Return these columns of a person's answers, each with the question as it was `asked` of them."""

    @cache
    def values(questionnaire: Questionnaire, seat: Seat | None, number: int) -> dict[str, str]:
        return values_for(participant, questionnaire, seat.session.at(number).settings if seat else None)

    found = []
    for row in rows.select_related("question__questionnaire__study", "seat__session"):
        asked = placeholders.fill(
            row.question.text, values(row.question.questionnaire, row.seat, getattr(row, "round", 0))
        )
        found.append({name: getattr(row, name) for name in columns} | {"asked": asked})
    return found


@receiver(signals.answers_quoted)
def _for_prompts(session: Session, seats: Iterable[Seat], names: set[str], **_: object) -> dict[int, dict[str, str]]:
    earlier = Outline(session.study).before(session.part)
    return {seat.id: _in_words(seat, names, earlier) for seat in seats}


def ruled_out(player: Player, questionnaire: Questionnaire) -> set[str]:
    """Return the keys of the questions that answers in earlier parts keep from the player. A preview shows all."""
    above: set[str] = set()
    outside: dict[str, Dependency] = {}
    inside: dict[str, Dependency] = {}
    for question in questions_of(questionnaire):
        if question.dependency:
            (inside if question.dependency.question in above else outside)[question.key] = question.dependency
        above.add(question.key)
    if not (outside and player.pk):
        return set()
    earlier = Outline(questionnaire.study).before_questionnaire(questionnaire)
    given = answers_of(player, [earlier[each.question] for each in outside.values() if each.question in earlier])
    hidden = {
        key
        for key, dependency in outside.items()
        if not ((answer := given.get(dependency.question)) and dependency.is_met_by(answer.number, answer.label))
    }
    for key, dependency in inside.items():
        if dependency.question in hidden:
            hidden.add(key)
    return hidden


def has_questions_for(player: Player, questionnaire: Questionnaire) -> bool:
    return len(ruled_out(player, questionnaire)) < len(questions_of(questionnaire))
