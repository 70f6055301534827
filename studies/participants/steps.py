"""Moving a participant along. Each move is conditional, so of two tabs or two presses only the first counts."""

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from studies.bulk import update_if
from studies.models import Participant
from studies.participants.recruitment import recruitment_of
from studies.rows import lock_with

Step = Participant.Step
Outcome = Participant.Outcome
ORDER = list(Step)
BEFORE_GAME = ORDER[: ORDER.index(Step.GAME)]
BETWEEN_GAMES = [Step.AFTER, Step.BRIEFING, Step.WAITING]

# Sent with `participant`, inside the transaction of an exit before the game.
left = Signal()


def _unmoved(participant: Participant) -> dict[str, int | str]:
    return {"id": participant.id, "step": str(participant.step), "part": participant.part}


def move(participant: Participant, to: Step, **fields: object) -> bool:
    """False if they had already moved on. Either way the participant is brought up to date."""
    changes = {"step": to.value, **fields}
    if not update_if(Participant, changes, **_unmoved(participant)):
        participant.refresh_from_db()
        return False
    for name, value in changes.items():
        setattr(participant, name, value)
    return True


def move_to_next(participant: Participant, **fields: object) -> bool:
    return move(participant, ORDER[ORDER.index(Step(participant.step)) + 1], **fields)


def promise(participant: Participant, currency: str) -> None:
    """Note the currency that a page before the game names, in which an exit before the game is paid."""
    if participant.step in BEFORE_GAME and participant.currency != currency:
        update_if(Participant, {"currency": currency}, id=participant.id, outcome="")
        participant.currency = currency


@transaction.atomic
def leave(participant: Participant, outcome: Outcome) -> bool:
    """An exit before the game. Its pay is fixed now, whatever the study's settings later become."""
    recruitment = recruitment_of(participant.study)
    fields: dict[str, object] = {"outcome": outcome}
    if not participant.currency:  # no page has named one
        played = (each.settings for each in participant.study.conditions.all())
        fields["currency"] = next((settings.currency for settings in played if settings.humans), "")
    if outcome == Outcome.SCREENED_OUT:
        currency = participant.currency or str(fields["currency"])
        fields["screening_pay"] = recruitment.screening_pay_for(participant.source, currency)
    elif outcome in (Outcome.LOBBY_TIMEOUT, Outcome.SURPLUS):
        fields["waiting_pay"] = recruitment.waiting_pay
    elif outcome == Outcome.WITHDRAWN:
        fields["withdrawn_at"] = timezone.now()
    if has_left := move(participant, Step.EXIT, **fields):
        left.send(Participant, participant=participant)
    return has_left


def lock_at_step(participant: Participant) -> bool:
    """Take the row lock that keeps them at their step until the transaction ends. False if they have moved on."""
    return lock_with(Participant, **_unmoved(participant))
