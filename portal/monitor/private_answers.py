"""What players answered in private before, between and after the rounds, for the page on which a session is read."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from django.db.models import F, Q

from analysis.models import ImportedAnswers
from portal.monitor.scenes import Player, in_words
from questionnaires.models import Answer, Questionnaire
from questionnaires.placeholders import as_asked
from questionnaires.results import SCALES
from sessions.game import GAMES
from sessions.models import Session
from studies.schema import GameSettings

Stage = Questionnaire.Stage
MOST_PLAYERS = 60
FEW_PLAYERS = 13  # With more, the answers are folded away.

Place = tuple[str, int]  # the stage, and for a probe its round


@dataclass
class Sheet:
    """One questionnaire's answers by question. Only those of the first `MOST_PLAYERS` are read."""

    title: str
    players: int
    answers: dict[str, list[tuple[Player, str]]] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.players <= FEW_PLAYERS

    @property
    def left_out(self) -> int:
        return max(self.players - MOST_PLAYERS, 0)


def sheets_of(session: Session, players: Sequence[Player], rounds: range) -> dict[Place, list[Sheet]]:
    """Return these players' answers to the questionnaires, and to the probes after these rounds."""
    shown = sorted(players, key=lambda player: (player.seat.position, player.seat.id))[:MOST_PLAYERS]
    sheets: dict[Place, dict[str, Sheet]] = defaultdict(dict)
    is_installed = session.design["game"] in GAMES
    for place, title, question, player, answer in (*_given(session, shown, rounds), *_imported(session, shown)):
        played = [_settings_at(session, *place)] if is_installed else []
        sheet = sheets[place].setdefault(title, Sheet(as_asked(title, played), len(players)))
        sheet.answers.setdefault(as_asked(question, played), []).append((player, answer))
    return defaultdict(list, {place: list(own.values()) for place, own in sheets.items()})


def _settings_at(session: Session, stage: str, number: int) -> GameSettings:
    return session.at(session.settings.rounds if stage == Stage.AFTER else number).settings


def _given(session: Session, players: Sequence[Player], rounds: range) -> Iterator[tuple[Place, str, str, Player, str]]:
    by_name = {player.seat.name: player for player in players}
    by_person = {player.seat.participant_id: player for player in players if player.seat.participant_id}
    whose = Q(seat__session__in=session.games, seat__name__in=by_name) | Q(participant__in=by_person)
    in_these_rounds = Q(seat__session=session, round__gte=rounds.start, round__lt=rounds.stop)
    answers = Answer.objects.filter(whose, ~Q(question__questionnaire__stage=Stage.PROBE) | in_these_rounds)
    answers = answers.annotate(name=F("seat__name")).prefetch_related("question__questionnaire__part")
    given = [(answer, by_person.get(answer.participant_id or 0) or by_name[answer.name]) for answer in answers]
    stage_of = _stages(session)
    for answer, player in sorted(given, key=_as_listed):
        question, form = answer.question, answer.question.questionnaire
        asked = " ".join([question.text, *question.row_list[answer.row - 1 : answer.row]])
        number = "" if answer.number is None else in_words(answer.number)
        said = f"{number} ({answer.text})" if number and answer.text not in ("", number) else answer.text or number
        if form.stage == Stage.PROBE:
            yield (form.stage, answer.round), form.title, asked, player, said
        elif stage := stage_of(form.part.name if form.part else form.stage):
            yield (stage, 0), form.title, asked, player, said


def _as_listed(given: tuple[Answer, Player]) -> tuple[int, ...]:
    answer, question = given[0], given[0].question
    part = question.questionnaire.part
    place = part.position if part else 0, question.questionnaire_id, question.position, question.id
    return *place, answer.row, given[1].seat.position


def _stages(session: Session) -> Callable[[str], str]:
    """Return where a part's answers stand on this game's page: before it, after it, or with another game ("")."""
    games = list(session.games.values_list("part", flat=True))
    order = [Stage.BEFORE, *(session.design.get("parts") or games)]

    def stage_of(name: str) -> str:
        later = order[order.index(name) :] if name in order else []
        if following := [each for each in later if each in games]:
            return Stage.BEFORE if following[0] == session.part else ""
        return Stage.AFTER if games[-1] == session.part else ""

    return stage_of


def _imported(session: Session, players: Sequence[Player]) -> Iterator[tuple[Place, str, str, Player, str]]:
    by_name = {player.seat.name: player for player in players}
    for imported in ImportedAnswers.objects.filter(session=session):
        for row in imported.reflections:
            for key in SCALES:
                if row["player"] in by_name and row.get(key) is not None:
                    yield (Stage.AFTER, 0), "Reflections", key, by_name[row["player"]], in_words(row[key])
