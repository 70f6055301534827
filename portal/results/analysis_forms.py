"""The forms of the analysis pages. They import the readers only when a file arrives, as those bring pandas."""

from typing import Any, Literal, get_args, get_origin

import pydantic
from django import forms
from django.core.files.uploadedfile import UploadedFile

from analysis.models import Analysis, TranscriptUpload
from analysis.options import Options
from language.errors import InputError
from language.validation_messages import validation_message
from portal.admin.merging import MergingForm
from portal.admin.short_names import TAKEN, ShortNameField
from portal.admin.uploads import KeptFileField
from studies.design.creating import slug_from
from studies.models import Study

MAX_UPLOAD_BYTES = 200_000_000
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


def table_field(help_text: str, required: bool = False, **more: Any) -> forms.FileField:
    return KeptFileField(required=required, help_text=help_text, widget=TABLES, validators=[_small_enough], **more)


class OptionsForm(MergingForm, forms.Form):
    include_rehearsals = forms.BooleanField(required=False, help_text="Their scripted seats count as humans.")
    include_excluded = forms.BooleanField(required=False, label="Include excluded sessions and players")
    norms = table_field("The publisher's file, with the columns Word and Conc.M.", label="Concreteness norms")
    drop_norms = forms.BooleanField(required=False, label="Remove the uploaded norms")

    def __init__(self, analysis: Analysis, data: Any = None, files: Any = None) -> None:
        initial = Options(**analysis.options).model_dump() | {
            "include_rehearsals": analysis.include_rehearsals,
            "include_excluded": analysis.include_excluded,
        }
        super().__init__(data, files, initial=initial)
        self.fields["drop_norms"].help_text = f"{len(analysis.norms):,} rows are in use."
        if not analysis.norms:
            del self.fields["drop_norms"]
        for name, option in Options.model_fields.items():
            about: dict[str, Any] = {"label": option.title, "help_text": option.description}
            if get_origin(option.annotation) is Literal:
                self.fields[name] = forms.ChoiceField(
                    choices=[(one, one) for one in get_args(option.annotation)], **about
                )
            elif name != "clustering_range":  # a report always shows it
                is_required = option.default != "" and option.annotation is not bool
                self.fields[name] = FIELD_TYPES[option.annotation](required=is_required, **about)

    def clean(self) -> dict[str, Any]:
        """The keyword arguments of `analysis.site.runs.set_options`."""
        from analysis.files import read_norms

        given = self.cleaned_data
        chosen = {name: given.get(name) for name in ("include_rehearsals", "include_excluded")}
        try:
            if file := given.get("norms"):
                chosen["norms"] = read_norms(file.read(), file.name)
            elif given.get("drop_norms"):
                chosen["norms"] = {}
        except InputError as error:
            self.add_error("norms", str(error))
        try:
            chosen["options"] = Options(**{name: given[name] for name in Options.model_fields if name in given})
        except pydantic.ValidationError as error:
            for problem in error.errors():
                self.add_error(str(problem["loc"][0]), validation_message(problem))
        return chosen


class ImportForm(forms.Form):
    name = forms.CharField(max_length=200, label="Name of the study")
    slug = ShortNameField(required=False, help_text="Leave it empty to have one made from the name.")
    transcript = table_field(
        "CSV, TSV, xlsx or JSON with round, player and text. If yours is laid out otherwise, the next page asks.",
        required=True,
    )
    ratings = table_field("Optional: session, round, own_text, partner_text, judged and willingness.")
    reflections = table_field("Optional: session, agreement and ai_leadership.")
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
