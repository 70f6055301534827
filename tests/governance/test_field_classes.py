import re

from django.apps import apps
from django.db import models

from governance.field_classes import FieldClass, class_of, classes, erasures, fields_of
from studies.models import Participant
from studies.ownership import study_path

FIELDS = {(m._meta.label, f.name): f for m in apps.get_models() for f in [*m._meta.fields, *m._meta.many_to_many]}


def test_every_field_is_classed():
    assert sorted(FIELDS.keys() - classes().keys()) == [], "Class these in governance/field_classes.toml."
    assert sorted(classes().keys() - FIELDS.keys()) == [], "These fields no longer exist."


def test_whatever_points_at_a_participant_is_personal():
    links = [field for field in FIELDS.values() if field.related_model is apps.get_model("studies.Participant")]
    assert links and all(class_of(field) is not FieldClass.NEITHER for field in links)


def test_erasure_reaches_every_response_and_every_note():
    reached = {field for erasure in erasures() for field in erasure.responses}
    assert set(fields_of(FieldClass.RESPONSE)) == reached, "Give its model an `erasure` in field_classes.toml."
    assert len({erasure.part for erasure in erasures()}) == len(erasures())
    assert all(study_path(field.model) for field in fields_of(FieldClass.NOTE))
    assert {field.model._meta.label for field in fields_of(FieldClass.REPLY)} == {
        "play.ModelCall",
        "play.Prediction",  # An erasure deletes the branches of its session, and these go with their turns.
    }
    assert {field.model._meta.app_label for field in fields_of(FieldClass.DERIVED)} == {"analysis"}


def test_a_participants_only_identifiers_are_the_recruitment_id_and_the_link():
    linked = {Participant, *(field.model for field in FIELDS.values() if field.related_model is Participant)}
    held = [field for field in fields_of(FieldClass.IDENTIFYING) if field.model in linked]
    assert {str(field) for field in held if field.model._meta.label != "studies.RecruitmentId"} == {
        "studies.Participant.token"
    }


def test_a_text_that_erasure_passes_over_is_known_to_hold_nobodys_words():
    """A text about a participant, or one named as people name their remarks, is a response or a note, or is here."""
    known = {
        "analysis.ImportedAnswers": "ratings reflections",  # of imported players, who are not participants
        "analysis.TranscriptUpload": "transcript ratings reflections mapping layout",
        "admin.LogEntry": "change_message",  # fields' names
        "play.Draw": "present seated",  # pseudonyms
        "play.ModelCall": "prompt_hash finish_reason parameters adjustments",
        "play.Session": "design",
        "play.Seat": "name neighbours",
        "studies.AuditEntry": "details",
        "studies.Consent": "sha256",
        "studies.Participant": "pseudonym part",
        "studies.WaveVisit": "listing_id",
        "questionnaires.Display": "option_order row_order",  # numbers
    }
    personal = {field.model for field in FIELDS.values() if class_of(field) is FieldClass.PSEUDONYMOUS}
    kept = (FieldClass.PSEUDONYMOUS, FieldClass.NEITHER)

    def may_hold_words(field):
        is_long = isinstance(field, models.TextField | models.JSONField | models.BinaryField)
        if not (is_long or (isinstance(field, models.CharField) and not field.choices and field.max_length >= 20)):
            return False
        is_remark = re.search("reason|note|comment|remark|message|detail|feedback", field.name)
        return is_remark or class_of(field) is FieldClass.PSEUDONYMOUS or (is_long and field.model in personal)

    passed_over = {key for key, field in FIELDS.items() if class_of(field) in kept and may_hold_words(field)}
    assert passed_over == {(label, name) for label, names in known.items() for name in names.split()}
