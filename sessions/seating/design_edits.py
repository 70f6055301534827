"""A live session that has not started follows the edits of its condition, unless people were already told its rules."""

from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.utils import timezone

from language.errors import InputError
from sessions import signals
from sessions.models import Session
from sessions.seating import games
from sessions.seating.lifecycle import FROZEN_FIELDS, frozen_games, in_order, places_of, store_later_games
from sessions.seating.lobby import open_sessions
from sessions.seating.schedule import conditions_with_people
from studies import jobs
from studies.design.freeze import latest_version
from studies.design.study_file import in_full
from studies.locks import lock
from studies.models import Participant, Study
from studies.signals import design_saved

Step = Participant.Step

MAY_COME_BACK = timedelta(minutes=30)  # for someone who read the instructions and has given no sign of life since
KEPT = (
    "Its condition was edited after people had been told the rules and the fee, so this session keeps its design. "
    "It takes the edit if they all leave. "
)
UNCHECKED = "An edit gave this session other models than those that were checked when it opened. Check their endpoints."
NO_PEOPLE = "An edit left its condition with no seat for a person."


def entered(study: Study) -> QuerySet[Participant]:
    """The people who may have read the settings of the next session, and are still on their way to it."""
    lately = timezone.now() - MAY_COME_BACK
    reading = Q(step__in=[Step.BEFORE, Step.INSTRUCTIONS]) & (Q(seen_at__gte=lately) | Q(consented_at__gte=lately))
    return study.participants.filter(reading | Q(step=Step.LOBBY), is_rehearsal=False)


@receiver(design_saved)
def follow_edits(study: Study, is_first_consent: bool = False, **_: object) -> None:
    """Runs under the study's row lock. Only the first sessions, which those people could fill, keep their design."""
    sessions = list(open_sessions(study).select_related("condition__study"))
    coming = 0 if is_first_consent else entered(study).count()
    for session in sessions:
        alert = session.alert.removeprefix(KEPT)
        if _is_outdated(session):
            if coming <= 0:
                _take_edit(session)
                continue
            alert = KEPT + alert
        if alert != session.alert:
            Session.objects.filter(id=session.id, status=Session.Status.LOBBY).update(alert=alert[:1000])
        coming -= session.settings.humans
    if coming > 0 and _lowers_a_fee(study):
        raise InputError(
            f"People who were told the higher fee are on their way to a game, and {coming:,} of them have no open "
            "session. Open sessions for them first, which then keep that fee, or wait until they have left."
        )


def _lowers_a_fee(study: Study) -> bool:
    """Against the latest frozen version, which is still the one from before this edit."""
    version = latest_version(study)
    file = in_full(version.design) if version else {}
    before = {each["name"]: Decimal((file["defaults"] | each)["base_fee"]) for each in file.get("conditions", ())}
    return any(each.settings.base_fee < before.get(each.name, 0) for each in conditions_with_people(study))


def _is_outdated(session: Session) -> bool:
    condition, rows = session.condition, list(session.games)
    frozen = {game.part: (game.design["game"], game.settings.model_dump()) for game in rows}
    if frozen != {each.part: (each.game, each.settings.model_dump()) for each in condition.games}:
        return True
    named = {"condition": condition.name, "study_seed": condition.study.seed}
    places = places_of(condition.study, session.design.get("order", session.run)) if session.part else {}
    return any(game.design | named | places.get(game.part, {}) != game.design for game in rows)


def _models(rows: Iterable[Session]) -> set[tuple[int, str]]:
    return {(each["endpoint_id"], each["model"]) for game in rows for each in game.design["models"]}


def _take_edit(opened: Session) -> None:
    """The approval is checked again when the session starts, as it is for any session."""
    left = games.lock_unended(opened)
    if not left or (session := left[0]).status != Session.Status.LOBBY:
        return
    if not opened.condition.settings.humans:
        games.end_all(left, NO_PEOPLE, timezone.now())
        return
    first, *later = in_order(frozen_games(opened.condition, session.purpose), session.run, session.design.get("order"))
    session.alert = UNCHECKED if _models([first, *later]) - _models(left) else session.alert.removeprefix(KEPT)
    session.later.all().delete()
    session.seats.all().delete()
    first.design |= {key: session.design[key] for key in session.design.keys() & {"interviews"}}
    for name in FROZEN_FIELDS:
        setattr(session, name, getattr(first, name))
    session.save(update_fields=[*FROZEN_FIELDS, "alert"])
    store_later_games([[session, *later]])


@receiver(signals.clock_ticked)
def follow_once_deserted(**_: object) -> None:
    kept = Session.objects.filter(status=Session.Status.LOBBY, sweep=None, alert__startswith=KEPT)
    jobs.for_each("Giving a lobby its edited design", Study.objects.filter(id__in=kept.values("study")), _catch_up)


def _catch_up(study: Study) -> None:
    if not entered(study).exists():
        with transaction.atomic():
            follow_edits(lock(study))
