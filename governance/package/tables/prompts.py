"""The prompts that models were sent. They are in no package, as each repeats much of its session."""

from collections.abc import Iterator, Sequence

from django.db.models import Case, F, IntegerField, QuerySet, When
from django.db.models.functions import Coalesce

from analysis.models import Label
from analysis.site.coding import label_prompts
from calls.models import ModelCall, UsedFor
from governance.package.columns import Column, Row, Type
from governance.package.table import Table
from governance.package.tables.coding import LABELS
from sessions.agents.sent_prompts import SentPrompt, call_rows
from studies.access import Right
from studies.models import Study

_PROBED = Case(When(used_for=UsedFor.PROBE, then=F("interview__round")), output_field=IntegerField())


def _of_seat(path: str) -> Coalesce:
    return Coalesce(f"turn__seat__{path}", f"interview__seat__{path}")


def _rebuilt(name: str, label: str, kind: Type = Type.STRING) -> Column:
    """Even whether a prompt still matches says something of the texts in it."""
    return Column(name, label, None, kind, free_text=True)


PROMPT_COLUMNS = (
    _rebuilt("system", "The system prompt, rebuilt and checked against the hash of the one that was sent."),
    _rebuilt("prompt", "The rest of the prompt, rebuilt and checked likewise."),
    _rebuilt("pictures", "How many pictures were sent with it.", Type.INTEGER),
    _rebuilt("absent_because", "Why the prompt is not given."),
)


class _Prompts(Table):
    def _read(self, records: QuerySet[ModelCall], columns: Sequence[Column]) -> Iterator[Row]:
        if all(column.source is not None for column in columns):
            return super()._read(records, columns)
        return ({column.name: row[column.name] for column in columns} for row in call_rows(records))


PROMPTS = _Prompts(
    "prompts",
    "One row per call for a turn, a prediction, a probe or a questionnaire, with its prompt and its reply.",
    ModelCall.objects.alias(of_study=_of_seat("session__study")),
    "of_study",
    Right.DATA,
    [
        Column("call", "The call's number on this site.", "id"),
        Column("used_for", "What the model was asked for."),
        Column("session", "The session's name.", _of_seat("session__name")),
        Column("part", "The part that is the game.", _of_seat("session__part"), needs_parts=True),
        Column("round", "The turn's round, or the one before the probe.", Coalesce("turn__round", _PROBED)),
        Column("step", "The turn's step, in a game that has steps.", "turn__step"),
        Column("player", "The seat's name in its session.", _of_seat("name")),
        Column("attempt", "Which attempt this is, from 1."),
        Column("purpose", "A first attempt, a retry of the same prompt, or a repair of an unreadable reply."),
        Column("model", "The model, as the server named it."),
        Column("outcome", "What came of the attempt."),
        *PROMPT_COLUMNS,
        Column("reply", "The model's raw reply.", free_text=True),
    ],
)


def label_prompt_rows(study: Study) -> Iterator[Row]:
    for label, request in label_prompts(study):
        turn, sent = label.turn, SentPrompt.checked(request, label.prompt_hash)
        place: Row = {"session": turn.session.name, "part": turn.session.part, "player": turn.seat.name}
        place |= {"round": turn.round, "step": turn.step, "message": turn.message}
        yield place | {"code": label.code, "label": label.label, "coder": label.coder} | sent._asdict()


LABEL_PROMPTS = Table(
    "label_prompts",
    "One row per label that a model gave on this site, with its prompt. All of them are model-labelled.",
    Label.objects.none(),
    "turn__session__study",
    Right.DATA,
    [*(column for column in LABELS.columns if column.name != "chance"), *PROMPT_COLUMNS],
    listed=label_prompt_rows,
)
