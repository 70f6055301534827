"""Importing a file of labels into a study. Its labels answer the codes as they are worded at that time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import isclose

from django.db import transaction

from analysis.coding.codebook import MODEL
from analysis.models import DrawnText, Label
from analysis.site import runs
from analysis.site.coded_texts import place_of, turn_ids
from analysis.site.codes import codes_of, wordings
from analysis.site.labels import PLACE, current_labels, new_pseudonym, unerased
from language.errors import InputError
from studies import audit
from studies.access import Right, require
from studies.locks import in_batches, lock
from studies.models import Study, User

Samples = Mapping[tuple[str, str], Mapping[int, float]]  # by session and code, each drawn turn's chance
LONGEST_NAME = 200


def import_labels(actor: User | None, study: Study, content: bytes, file_name: str) -> dict[str, int]:
    """Returns how many `labels` and `drawn` texts the file has, and how many labels `replaced` a coder's other one.

    The whole file is checked first. If the writing is cut short, importing it again does the rest.
    """
    from analysis.reading.cells import Cells, read_frame
    from analysis.reading.labels import OPTIONAL, REQUIRED, clean_labels
    from analysis.site.study_tables import clean_turns

    require(actor, Right.DESIGN, study)
    if not (codes := codes_of(study)):
        raise InputError("The study has no codes. Add the questions that these labels answer first.")
    if (turns := clean_turns(list(runs.ended_sessions(study)))) is None:
        raise InputError("The study has no texts to label yet, as no session has ended.")
    frame = read_frame(content, file_name, REQUIRED, OPTIONAL, None)
    cells, renumbered = Cells(frame, file_name, REQUIRED, OPTIONAL), study.sessions.filter(design__renumbered=True)
    if cells.has("message") and not cells.has("player") and (session := renumbered.first()):
        raise InputError(
            f"The import numbered the messages of session {session.name} anew, from 1. Use the numbers of the study's "
            "export, and add the column player, by which each number is checked."
        )
    table = clean_labels(frame, turns, codes)
    ids, wording, pseudonyms = turn_ids(study, set(table["session"])), wordings(study), _pseudonyms(study)
    samples: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    labels = []
    for row in table.to_dict("records"):
        turn = ids[place_of(*(row[name] for name in PLACE))]
        name = row["coder"]
        if len(name) > LONGEST_NAME:
            raise InputError(f"{file_name}: a coder's name may have {LONGEST_NAME} characters at most.")
        person = "" if name.startswith(MODEL) else name
        if row["chance"]:
            samples[row["session"], row["code"]][turn] = row["chance"]
        if row["label"]:
            coder = pseudonyms.setdefault(person, new_pseudonym()) if person else name
            named = {"code": row["code"], "wording": wording[row["code"]], "coder": coder}
            labels.append(Label(turn_id=turn, name_in_file=person, label=row["label"], **named))
    before = {row[:3]: row[3] for row in current_labels(study).values_list("turn", "code", "coder", "label")}
    replaced = sum(before.get((each.turn_id, each.code, each.coder), "") not in ("", each.label) for each in labels)
    counts = {"labels": len(labels), "drawn": sum(map(len, samples.values())), "replaced": replaced}
    with transaction.atomic():
        lock(study)
        _store_samples(study, samples)
        audit.record(actor, "labels imported", study, **counts)
    in_batches(labels, _store)
    runs.request(study.id, hinted_at=None)
    return counts


def _pseudonyms(study: Study) -> dict[str, str]:
    """A file may name a person as an earlier file did, or by their pseudonym, as an export does."""
    known = list(Label.objects.filter(turn__session__study=study).values_list("name_in_file", "coder").distinct())
    return dict(known) | {coder: coder for _, coder in known}


def _store_samples(study: Study, samples: Samples) -> None:
    """Two samples of one session cannot be joined, as each text's chance would then be wrong."""
    stored: dict[tuple[str, str], dict[int, float]] = defaultdict(dict)
    draws = DrawnText.objects.filter(turn__session__study=study)
    for session, code, turn, chance in draws.values_list("turn__session__name", "code", "turn", "chance"):
        stored[session, code][turn] = chance
    for (session, code), sample in samples.items():
        if (own := stored[session, code]) and not all(
            isclose(own.get(pk, 0), sample[pk], rel_tol=1e-3) for pk in sample
        ):
            raise InputError(
                f"The session {session} already has another sample for the code {code!r}. Leave the column chance "
                "empty to import these labels without theirs."
            )
    kept = unerased({turn for sample in samples.values() for turn in sample})
    new = [(code, *draw) for (_, code), sample in samples.items() for draw in sample.items() if draw[0] in kept]
    DrawnText.objects.bulk_create(
        [DrawnText(code=code, turn_id=turn, chance=chance) for code, turn, chance in new], ignore_conflicts=True
    )


def _store(labels: Sequence[Label]) -> None:
    kept = unerased([label.turn_id for label in labels])
    Label.objects.bulk_create(
        [label for label in labels if label.turn_id in kept],
        update_conflicts=True,
        unique_fields=["turn", "code", "wording", "coder"],
        update_fields=["label"],
    )
