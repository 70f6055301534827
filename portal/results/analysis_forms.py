"""The forms of the analysis pages. They import the readers only when a file arrives, as those bring pandas."""

from typing import Any, Literal, get_args, get_origin

import pydantic
from django import forms
from django.core.files.uploadedfile import UploadedFile

from analysis.models import Analysis, TranscriptUpload
from analysis.options import Options
from language.errors import InputError
from language.validation_messages import validation_message
from portal.admin.labelled_fields import LabelledFields
from portal.admin.merging import MergingForm
from portal.admin.short_names import TAKEN, ShortNameField
from portal.admin.uploads import KeptFileField
from studies.design.creating import slug_from
from studies.models import Endpoint, Study

MAX_UPLOAD_BYTES = 200_000_000
MAX_JUDGES = 5
TABLES = forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx,.json,.jsonl,.ndjson"})
FIELD_TYPES: dict[Any, type[forms.Field]] = {
    int: forms.IntegerField,
    float: forms.FloatField,
    str: forms.CharField,
    bool: forms.BooleanField,
}


def _small_enough(file: UploadedFile) -> None:
    if (file.size or 0) > MAX_UPLOAD_BYTES:
        raise forms.ValidationError(
            f"The limit is {MAX_UPLOAD_BYTES // 10**6} MB. The analyse command takes larger files."
        )


def _table_field(help_text: str, required: bool = False, **more: Any) -> forms.FileField:
    return KeptFileField(required=required, help_text=help_text, widget=TABLES, validators=[_small_enough], **more)


class OptionsForm(MergingForm, forms.Form):
    include_rehearsals = forms.BooleanField(required=False, help_text="Their scripted seats count as humans.")
    include_excluded = forms.BooleanField(required=False, label="Include excluded sessions and players")
    judge_scores = _table_field("Columns text, analogical, holistic and event. With a judge too, the two are compared.")
    drop_judge_scores = forms.BooleanField(required=False, label="Remove the uploaded scores")
    norms = _table_field("The publisher's file, with the columns Word and Conc.M.", label="Concreteness norms")
    drop_norms = forms.BooleanField(required=False, label="Remove the uploaded norms")

    def __init__(self, analysis: Analysis, may_choose_judges: bool, data: Any = None, files: Any = None) -> None:
        initial = Options(**analysis.options).model_dump() | {
            "include_rehearsals": analysis.include_rehearsals,
            "include_excluded": analysis.include_excluded,
            **{f"judge_{place}": list(judge) for place, judge in enumerate(analysis.judges)},
        }
        super().__init__(data, files, initial=initial)
        if may_choose_judges:
            self._add_judges(analysis.judges)
        for name, stored in (("drop_judge_scores", analysis.judge_scores), ("drop_norms", analysis.norms)):
            self.fields[name].help_text = f"{len(stored):,} rows are in use."
            if not stored:
                del self.fields[name]
        for name, option in Options.model_fields.items():
            about: dict[str, Any] = {"label": option.title, "help_text": option.description}
            if get_origin(option.annotation) is Literal:
                self.fields[name] = forms.ChoiceField(
                    choices=[(one, one) for one in get_args(option.annotation)], **about
                )
            elif name != "clustering_range":  # a report always shows it
                is_required = option.default != "" and option.annotation is not bool
                self.fields[name] = FIELD_TYPES[option.annotation](required=is_required, **about)

    def _add_judges(self, stored: list[list[str]]) -> None:
        """There is a row for each judge, and an empty one."""
        names = dict.fromkeys([*Endpoint.objects.values_list("name", flat=True), *(name for name, _ in stored)])
        for place in range(min(len(stored) + 1, MAX_JUDGES)):
            self.fields[f"judge_{place}"] = LabelledFields(
                "Judge" if place < len(stored) else "Add a judge",
                forms.ChoiceField(label="Endpoint", choices=[("", "None"), *zip(names, names, strict=True)]),
                forms.CharField(label="Model, if not the endpoint's own", required=False, max_length=200),
                help_text="Each judge gets the final texts, and the first gives the scores." * (place == 0),
            )
        self.order_fields(["include_rehearsals", "include_excluded", *(f"judge_{at}" for at in range(MAX_JUDGES))])

    def clean(self) -> dict[str, Any]:
        """The keyword arguments of `analysis.site.runs.set_options`."""
        given = self.cleaned_data
        chosen = {name: given.get(name) for name in ("include_rehearsals", "include_excluded")}
        judges = [tuple(judge) for place in range(MAX_JUDGES) if (judge := given.get(f"judge_{place}"))]
        chosen["judges"] = judges if "judge_0" in self.fields else None
        for name, nothing in (("judge_scores", []), ("norms", {})):
            try:
                chosen[name] = (
                    _read(name, given[name]) if given.get(name) else nothing if given.get(f"drop_{name}") else None
                )
            except InputError as error:
                self.add_error(name, str(error))
        try:
            chosen["options"] = Options(**{name: given[name] for name in Options.model_fields if name in given})
        except pydantic.ValidationError as error:
            for problem in error.errors():
                self.add_error(str(problem["loc"][0]), validation_message(problem))
        return chosen


def _read(field: str, file: UploadedFile) -> Any:
    from analysis.files import read_norms
    from analysis.reading.cells import records
    from analysis.reading.judge_scores import read_judge_scores

    return (
        read_norms(file.read(), file.name) if field == "norms" else records(read_judge_scores(file.read(), file.name))
    )


class ImportForm(forms.Form):
    name = forms.CharField(max_length=200, label="Name of the study")
    slug = ShortNameField(required=False, help_text="Leave it empty to have one made from the name.")
    transcript = _table_field(
        "CSV, TSV, xlsx or JSON with round, player and text. If yours is laid out otherwise, the next page asks.",
        required=True,
    )
    ratings = _table_field("Optional: session, round, own_text, partner_text, judged and willingness.")
    reflections = _table_field("Optional: session, agreement and ai_leadership.")
    columns = forms.CharField(
        required=False,
        max_length=5000,
        widget=forms.Textarea({"rows": 3}),
        label="Other column names",
        help_text="One a line, our name and then yours, as in player=speaker.",
    )
    factors = forms.CharField(
        required=False,
        max_length=1000,
        help_text="Optional: the columns that hold your design's factors, with commas between them.",
    )

    def clean_slug(self) -> str:
        slug = self.cleaned_data["slug"] or slug_from(self.cleaned_data.get("name", ""))
        if Study.objects.filter(slug=slug).exists():
            raise forms.ValidationError(TAKEN.format(slug))
        return slug

    def upload(self, user: Any) -> TranscriptUpload:
        from analysis.files import read_mapping

        given = self.cleaned_data
        files = {name: given[name].read() for name in ("transcript", "ratings", "reflections") if given[name]}
        mapping = read_mapping(given["columns"].splitlines())
        named = {key: given[key] for key in ("name", "slug", "factors")}
        return TranscriptUpload(user=user, mapping=mapping, **named, **files)
