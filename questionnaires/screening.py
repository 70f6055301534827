"""Marking the screening tasks, and the review queue."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from language.codes import name_of
from language.errors import InputError
from questionnaires.models import Screening
from questionnaires.screening_rules import RIGHT_GOAL, TASKS, can_mark, faults_of
from studies import audit
from studies.access import Right, require
from studies.languages import language_of
from studies.models import Participant, Recruitment, User
from studies.participants import steps
from studies.participants.recruitment import recruitment_of
from studies.participants.steps import Outcome, Step
from studies.request_cache import once_per_request
from studies.rows import rows_with

Verdict = Screening.Verdict

__all__ = ["RIGHT_GOAL", "TASKS", "faults_of", "review", "save", "screening_of"]


@once_per_request
def screening_of(participant: Participant) -> Screening:
    """What they have given so far, which is unsaved if it is nothing."""
    stored = rows_with(Screening, participant_id=participant.id)
    return stored[0] if stored else Screening(participant_id=participant.id)


@transaction.atomic
def save(
    participant: Participant,
    sentence: str,
    descriptions: list[str],
    goal: str,
    *,
    hand_in: bool,
    tasks: Sequence[str] = TASKS,
) -> None:
    """Keep the answers so far. Once handed in they are marked, and there is no second try."""
    if not steps.lock_at_step(participant):
        return
    screening = screening_of(participant)
    screening.sentence, screening.goal = sentence, goal
    screening.descriptions = "\n".join(" ".join(each.split()) for each in descriptions)
    if not hand_in:
        screening.save()
        return
    rules, modes = recruitment_of(participant.study), Recruitment.Screening
    language, screening.submitted_at = language_of(participant.study), timezone.now()
    screening.faults = faults_of(sentence, descriptions, goal, rules, tasks, language)
    needs_review = rules.screening == modes.REVIEW_ALL or (
        rules.screening == modes.REVIEW_FAILURES and bool(screening.faults)
    )
    if not can_mark(language, tasks) and not participant.is_rehearsal and (needs_review or not screening.faults):
        screening.faults.append(f"The rules cannot read {name_of(language)}, so the texts need a researcher's review.")
        needs_review = True
    if needs_review and not participant.is_rehearsal:
        screening.verdict = Verdict.PENDING
        screening.save()
        steps.move(participant, Step.REVIEW)
    else:
        _decide(screening, participant, passed=not screening.faults)


def _decide(screening: Screening, participant: Participant, *, passed: bool) -> None:
    screening.verdict = Verdict.PASSED if passed else Verdict.FAILED
    screening.save()
    if passed:
        steps.move(participant, Step.BOOKING)
    else:
        steps.leave(participant, Outcome.SCREENED_OUT)


@transaction.atomic
def review(actor: User | None, screening: Screening, *, passed: bool) -> None:
    participant = screening.participant
    require(actor, Right.RUN, participant.study)
    if participant.step != Step.REVIEW or not steps.lock_at_step(participant):
        raise InputError(f"Participant {participant} is not waiting for a review. {_why_not(screening)}")
    screening.reviewed_at = timezone.now()
    _decide(screening, participant, passed=passed)
    audit.record(actor, "screening reviewed", participant.study, participant=participant.pseudonym, passed=passed)


def _why_not(screening: Screening) -> str:
    if screening.verdict == Verdict.FAILED:
        return (
            "They were screened out and given their last page, which is final. To let them start afresh, send them a "
            "link from Invitations. To decide such cases yourself, set Screening under Recruitment to "
            f"“{Recruitment.Screening.REVIEW_FAILURES.label}”."
        )
    if screening.verdict == Verdict.PASSED:
        return "They have passed and gone on. Once they have a seat, you can remove them on the session's monitor."
    if screening.submitted_at is None:
        return "They have not handed in their answers."
    return "They have left, or someone else has just reviewed them."
