"""A copy of everything that is held about one person."""

import json
from collections.abc import Iterator
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.db import transaction
from django.db.models import F

from analysis.coding.codebook import MODEL
from analysis.models import Label
from analysis.site.codes import codes_of
from analysis.site.labels import PLACE, current_labels
from calls.models import ModelCall
from governance.field_classes import FieldClass, class_of
from payments.ledger import owed
from questionnaires.earlier import with_wording
from questionnaires.models import Screening
from sessions.game import COMMITTED, KEYS_OF_EVERY_TURN
from sessions.models import Replay, Seat, Turn
from studies import audit
from studies.access import Right, may, require
from studies.models import Participant, RecruitmentId, User, Withdrawal
from studies.parts import has_parts

ANSWER = ("row", "number", "text", "answered_at")
ATTEMPT = ("try_number", "number", "text", "is_right", "answered_at")
DISPLAY = ("round", "is_shown", "option_order", "row_order")
TURN = ("round", "status", "text", "draft", "told", "values", "payoff", "answered_at")
WAVE = ("opens_at", "closes_at", "pay", "began_at", "finished_at", "submission_status", "reward")
SEAT = ("total", "departure", "left_at", "excluded_at", "exclusion_reason")
SUBMISSION = ("verdict", "submission_status", "return_requested", "asked_at")


@transaction.atomic
def personal_copy(actor: User | None, participant: Participant) -> dict[str, Any]:
    """With no actor it is for the participant, so it holds nothing of other players: no text, and no kind."""
    study = participant.study
    require(actor, Right.MANAGE, study)
    shows_id = actor is None or may(actor, Right.IDENTIFIERS, study)
    personal = [field.attname for field in Participant._meta.fields if class_of(field) is FieldClass.PSEUDONYMOUS]
    pay, answers = owed(participant), participant.answers
    ids = RecruitmentId.objects.filter(participant=participant)
    seats = Seat.objects.filter(participant=participant).order_by("session__part_number")
    part = {"part": F("seat__session__part")} if has_parts(study) else {}
    copy = {
        "study": study.name,
        "participant": Participant.objects.values(*personal).get(id=participant.id),
        "booked_slot": participant.slot and participant.slot.starts_at,
        "recruitment_ids": list(ids.values("source", "value", "prolific_study", "prolific_session", *SUBMISSION))
        if shows_id
        else "Left out: your role does not see identifiers.",
        "consents": list(
            participant.consents.values("given_at", "sha256", number=F("version__number"), form=F("version__text"))
        ),
        "screening": Screening.objects.filter(participant=participant)
        .values("sentence", "descriptions", "goal", "faults", "verdict", "submitted_at")
        .first(),
        "seat": seats.values(*SEAT, started_at=F("session__started_at")).first(),
        "turns": list(_turns(participant)),
        "answers": with_wording(participant, answers.filter(seat=None), ANSWER),
        "probes": with_wording(participant, answers.exclude(seat=None).annotate(**part), ("round", *ANSWER, *part)),
        "ratings": list(participant.ratings.values("judged", "willingness", "answered_at", round=F("turn__round"))),
        "chat": list(participant.messages.values("from_researcher", "text", "sent_at")),
        "flags": list(participant.flags.values("kind", "round", "at")),
        "pay": {
            name: getattr(pay, name) for name in ("currency", "base_fee", "bonus", "waiting_pay", "total", "is_final")
        },
        "ledger": list(participant.ledger.values("kind", "reason", "amount", "currency", "at")),
        "erasure": Withdrawal.objects.filter(participant=participant).values("source", "at").first(),
    }
    if waves := list(participant.wave_visits.values(*WAVE, part=F("wave__title"))):
        copy["later_waves"] = waves
    if part:
        games = seats.values(*SEAT, "ready_at", "waited", part=F("session__part"), started_at=F("session__started_at"))
        copy["seats"] = list(games)
    if attempts := with_wording(participant, participant.attempts.all(), ATTEMPT):
        copy["quiz_attempts"] = attempts
    if displays := list(participant.displays.values(*DISPLAY, key=F("question__key"))):
        copy["displays"] = displays
    if parameters := list(participant.link_parameters.values("name", "value")):
        copy["link_parameters"] = parameters
    if labels := list(_labels(participant)):
        copy["labels"] = labels
    if replays := list(_replays(participant)):
        copy["replays"] = replays
    if actor and shows_id and ids.exists():
        audit.record(actor, audit.IDENTIFIERS_VIEWED, study, page="one person's data")
    # A participant who downloads their own copy again and again must not be able to flood the log.
    logged = study.audit_entries.filter(action=audit.EXPORTED, actor="", details__row=participant.id)
    if actor or not logged.exists():
        audit.record(actor, audit.EXPORTED, study, what="one person's data", row=participant.id)
    return dict(json.loads(json.dumps(copy, cls=DjangoJSONEncoder)))


def _labels(participant: Participant) -> Iterator[dict[str, object]]:
    """The labels of their texts. One that answered an earlier wording of its code comes without a question."""
    questions = {code.key: code.question for code in codes_of(participant.study)}
    own = Label.objects.filter(turn__seat__participant=participant).exclude(label="").order_by("id")
    current = set((own & current_labels(participant.study)).values_list("id", flat=True))
    place = {name: PLACE[name] for name in ("part", "round", "step", "message")}
    for row in own.values("id", "code", "label", "coder", **place):
        yield {name: value for name, value in row.items() if name not in ("id", "coder")} | {
            "question": questions[row["code"]] if row["id"] in current else None,
            "model_labelled": row["coder"].startswith(MODEL),
        }


def _replays(participant: Participant) -> Iterator[dict[str, object]]:
    """Each replay of their session, without what models wrote in their place, which may quote other players."""
    seats = Seat.objects.filter(source__participant=participant, session__study__discard_after=None)
    for replay in Replay.objects.filter(study__in=seats.values("session__study")):
        calls = ModelCall.objects.filter(turn__seat__in=seats.filter(session__study=replay.study_id))
        yield {
            "mode": replay.mode,
            "at": replay.created_at,
            "models": [{"endpoint": each["endpoint"], "model": each["model"]} for each in replay.variants],
            "calls_in_their_place": calls.count(),
        }


def _turns(participant: Participant) -> Iterator[dict[str, object]]:
    turns = Turn.objects.filter(seat__participant=participant).select_related("seat").annotate(part=F("session__part"))
    for turn in turns.order_by("session__part_number", "round", "step_number", "repeat"):
        row = {name: getattr(turn, name) for name in TURN} | {
            name: turn.values.get(name) for name in KEYS_OF_EVERY_TURN
        }
        if turn.part:
            row["part"] = turn.part
        if turn.step:
            row |= {"step": turn.step, "group": turn.group, "role": turn.role, "committed": turn.seat.role == COMMITTED}
        if turn.message:
            row |= {"message": turn.message, "seen": turn.seen, "seconds": turn.seconds, "hidden": turn.is_hidden}
        yield row
