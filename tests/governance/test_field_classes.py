from django.apps import apps
from django.db import models

from governance.field_classes import FieldClass, class_of, classes

FIELDS = {(m._meta.label, f.name): f for m in apps.get_models() for f in [*m._meta.fields, *m._meta.many_to_many]}


def test_every_field_is_classed():
    assert sorted(FIELDS.keys() - classes().keys()) == [], "Class these in governance/field_classes.toml."
    assert sorted(classes().keys() - FIELDS.keys()) == [], "These fields no longer exist."


def test_whatever_points_at_a_participant_is_personal():
    links = [field for field in FIELDS.values() if field.related_model is apps.get_model("studies.Participant")]
    assert links and all(class_of(field) is not FieldClass.NEITHER for field in links)


def test_each_personal_text_has_been_weighed_for_erasure():
    """A new one fails here until it is erased (and seen to be in test_erasure.py) or knowingly kept."""
    erased = {
        "analysis.Analysis": "judge_scores step error",
        "analysis.CachedValue": "value",
        "analysis.Result": "curves data report",
        "play.ModelCall": "detail reply",
        "play.Turn": "text draft embedding",
        "questionnaires.Answer": "text",
        "questionnaires.Screening": "sentence descriptions faults",
        "studies.SupportMessage": "text",
    }
    kept = {
        "analysis.ImportedAnswers": "ratings reflections",  # of imported players, who are not participants
        "analysis.TranscriptUpload": "transcript ratings reflections",
        "play.Draw": "present seated",  # pseudonyms
    }
    weighed = {(label, name) for label, names in (erased | kept).items() for name in names.split()}
    assert weighed == {
        key
        for key, field in FIELDS.items()
        if isinstance(field, models.TextField | models.JSONField | models.BinaryField)
        and class_of(field) is FieldClass.PSEUDONYMOUS
    }
