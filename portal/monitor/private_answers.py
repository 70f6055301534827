"""What players answered in private before, between and after the rounds, for the page on which a session is read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from django.db.models import Q
from django.db.models.functions import Coalesce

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
    for place, title, question, player, answer in (*_given(shown, rounds), *_imported(session, shown)):
        played = [_settings_at(session, *place)] if is_installed else []
        sheet = sheets[place].setdefault(title, Sheet(as_asked(title, played), len(players)))
        sheet.answers.setdefault(as_asked(question, played), []).append((player, answer))
    return defaultdict(list, {place: list(own.values()) for place, own in sheets.items()})


def _settings_at(session: Session, stage: str, number: int) -> GameSettings:
    return session.at(session.settings.rounds if stage == Stage.AFTER else number).settings


def _given(players: Sequence[Player], rounds: range) -> Iterator[tuple[Place, str, str, Player, str]]:
    by_seat = {player.seat.id: player for player in players}
    people = [player.seat.participant_id for player in players if player.seat.participant_id]
    is_in_reach = ~Q(question__questionnaire__stage=Stage.PROBE) | Q(round__gte=rounds.start, round__lt=rounds.stop)
    answers = Answer.objects.filter(Q(seat__in=by_seat) | Q(participant__in=people), is_in_reach)
    answers = answers.annotate(of=Coalesce("seat", "participant__seat")).prefetch_related("question__questionnaire")
    position = Coalesce("seat__position", "participant__seat__position")
    for answer in answers.order_by("question__questionnaire", "question__position", "question", "row", position):
        question, form = answer.question, answer.question.questionnaire
        asked = " ".join([question.text, *question.row_list[answer.row - 1 : answer.row]])
        number = "" if answer.number is None else in_words(answer.number)
        said = f"{number} ({answer.text})" if number and answer.text not in ("", number) else answer.text or number
        place = (form.stage, answer.round if form.stage == Stage.PROBE else 0)
        yield place, form.title, asked, by_seat[answer.of], said


def _imported(session: Session, players: Sequence[Player]) -> Iterator[tuple[Place, str, str, Player, str]]:
    by_name = {player.seat.name: player for player in players}
    for imported in ImportedAnswers.objects.filter(session=session):
        for row in imported.reflections:
            for key in SCALES:
                if row["player"] in by_name and row.get(key) is not None:
                    yield (Stage.AFTER, 0), "Reflections", key, by_name[row["player"]], in_words(row[key])
