"""The labels that a study has stored: which of them count, adding to them, and their table."""

import secrets
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Count, DateTimeField, F, Q, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from analysis.coding.codebook import MODEL, Code
from analysis.models import CodingRun, DrawnText, Label
from analysis.site import runs
from analysis.site.coded_texts import place_of
from analysis.site.codes import wording_of, wordings
from language.errors import InputError
from sessions.models import Turn
from studies.locks import lock, locking
from studies.models import Study, User

if TYPE_CHECKING:
    import pandas as pd

# The labels that people give within this time share one analysis.
ANALYSIS_DELAY = timedelta(minutes=2)
BY_MODEL = Q(coder__startswith=MODEL)
PLACE = {
    "session": F("turn__session__name"),
    "part": F("turn__session__part"),
    "message": F("turn__message"),
    "round": F("turn__round"),
    "step": F("turn__step"),
    "player": F("turn__seat__name"),
}


def current_labels(study: Study) -> QuerySet[Label]:
    """The labels that answer the codes as they are worded now."""
    asked = [Q(code=key, wording=wording) for key, wording in wordings(study).items()]
    return Label.objects.filter(Q(pk__in=[]) | Q(*asked, _connector=Q.OR), turn__session__study=study)


def labels_set_aside(study: Study) -> dict[str, int]:
    """By code, how many labels people gave to a wording that it no longer has. The code may have been removed."""
    others = Label.objects.filter(turn__session__study=study).exclude(BY_MODEL).exclude(id__in=current_labels(study))
    return dict(others.order_by("code").values_list("code").annotate(Count("id")))


def new_pseudonym() -> str:
    return f"coder-{secrets.token_hex(4)}"


def unerased(turn_ids: Collection[int]) -> set[int]:
    """Lock those turns that still have their text, so that an erasure either comes first or finds the new labels."""
    return set(locking(Turn.objects.filter(id__in=turn_ids, erased="").order_by("id")).values_list("id", flat=True))


@transaction.atomic
def store_label(study: Study, turn_id: int, code: Code, user: User, label: str) -> None:
    """Store or change a person's label under their pseudonym. The caller checks their right, and reads the label."""
    if not unerased([turn_id]):
        raise InputError("That text has been erased.")
    lock(user)  # so that two first labels get one pseudonym
    own = Label.objects.filter(turn__session__study=study, user=user)
    coder = own.values_list("coder", flat=True).first() or new_pseudonym()
    Label.objects.update_or_create(
        turn_id=turn_id, code=code.key, wording=wording_of(code), coder=coder, defaults={"user": user, "label": label}
    )
    later = Value(timezone.now() + ANALYSIS_DELAY, DateTimeField())
    runs.request(study.id, hinted_at=Coalesce("hinted_at", later))


def forget_labels(games: Collection[int]) -> None:
    """Delete the labels and draws of these games' erased texts.

    The other labels are options or numbers, which cannot hold words of their context. A prompt's hash can, so it goes.
    """
    for model in (Label, DrawnText):
        model.objects.filter(turn__session__in=games, turn__erased__in=Turn.Erased.values).delete()
    Label.objects.filter(turn__session__in=games).update(prompt_hash="")


def label_rows(study: Study) -> Iterator[dict[str, Any]]:
    """The labels that count, and then the drawn texts that no person has labelled.

    The analysis takes a code's first model, so that of the latest finished run comes first.
    """
    draws = DrawnText.objects.filter(turn__session__study=study, code__in=list(wordings(study))).order_by("id")
    drawn = {(row["turn"], row["code"]): row for row in draws.values("turn", "code", "chance", **PLACE)}
    finished = {run.coder: run.id for run in study.coding_runs.filter(status=CodingRun.Status.FINISHED)}
    given = current_labels(study).exclude(label="").order_by("id").values("turn", "code", "label", "coder", **PLACE)
    waiting = dict(drawn)
    for row in sorted(given, key=lambda row: -finished.get(row["coder"], 0)):
        draw = None if row["coder"].startswith(MODEL) else drawn.get((row["turn"], row["code"]))
        if draw:
            waiting.pop((row["turn"], row["code"]), None)
        yield row | {"chance": draw["chance"] if draw else None}
    yield from (row | {"label": None, "coder": None} for row in waiting.values())


def study_labels(study: Study, turns: "pd.DataFrame") -> "pd.DataFrame | None":
    """The clean table of the labels of these turns' texts, or None if the study has no labels."""
    from analysis.coding.texts import turn_rows
    from analysis.reading.labels import labels_table

    if not (rows := list(label_rows(study))):
        return None
    places = {place_of(*turn.place): turn.place for turn in turn_rows(turns) if turn.text}
    return labels_table(
        (*place, row["code"], row["label"], row["coder"] or "", row["chance"])
        for row in rows
        if (place := places.get(place_of(*(row[name] for name in PLACE))))
    )
