"""Creating a study from a template or a study file. What this site cannot take as it stands is asked for."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from governance.endpoint_uses import endpoints_named
from language.errors import InputError
from portal.admin.hub import admin_url
from portal.admin.own_pages import SignedIn, page
from portal.admin.short_names import TAKEN, ShortNameField
from portal.admin.uploads import DROP, KeptFileField
from portal.guide.counts import some
from studies.design import study_file
from studies.design.endpoint_names import with_endpoints_renamed
from studies.models import Endpoint, Study

MOST_ASKED = 50


class LoadForm(forms.Form):
    template = forms.ChoiceField(required=False, widget=forms.RadioSelect)
    file = KeptFileField(
        required=False, label="Or a study file", help_text="One that was downloaded from a study's page."
    )
    name = forms.CharField(required=False, max_length=200, help_text="Leave it empty to keep the name that it has.")
    slug = ShortNameField(required=False)

    loaded: study_file.StudyFile

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        files = {key: study_file.read_study_file(path) for key, path in study_file.EXAMPLES.items()}
        choices = [
            (key, f"{file.study['name']} ({some(len(file.conditions), 'condition')})") for key, file in files.items()
        ]
        self.fields["template"].choices = choices  # type: ignore[attr-defined]
        # A new upload wins, as a chosen template cannot be unchosen. A template chosen later wins over a kept file.
        if self.data.get("template"):
            overruled = {"template": ""} if "file" in self.files else {f"file{DROP}": "on"}
            self.data = {key: self.data[key] for key in self.data} | overruled

    def clean(self) -> None:
        given = self.cleaned_data
        if self.errors.keys() & {"file", "template"}:
            return
        try:
            self.loaded = self._read()
        except InputError as error:
            self.add_error("file", str(error))
            return
        study = self.loaded.study
        study |= {key: given[key] for key in ("name", "slug") if given.get(key)}
        if "slug" not in self.errors:
            self._check_short_name(study["slug"])
        self._replace_endpoints()

    def _read(self) -> study_file.StudyFile:
        if upload := self.cleaned_data["file"]:
            return study_file.parse_study_file(upload.read(study_file.MAX_BYTES + 1))
        if template := self.cleaned_data["template"]:
            return study_file.read_study_file(study_file.EXAMPLES[template])
        raise InputError("Choose a template or a study file.")

    def _check_short_name(self, slug: str) -> None:
        try:
            self.fields["slug"].clean(slug)
        except forms.ValidationError as error:
            self.add_error("slug", error)
        if Study.objects.filter(slug=slug.replace("\0", "")).exists():
            self.add_error("slug", TAKEN.format(slug))

    def _replace_endpoints(self) -> None:
        here = list(Endpoint.objects.order_by("name").values_list("name", flat=True))
        file = self.loaded
        missing = sorted({name for each in file.conditions for name in endpoints_named(each)} - set(here))
        for name in missing[:MOST_ASKED]:
            key = f"endpoint:{name}"
            self.fields[key] = forms.ChoiceField(
                choices=[("", "Choose one"), *zip(here, here, strict=True)],
                required=False,
                label=f"In the place of the endpoint “{name}”",
                help_text="The conditions keep the models that they name.",
            )
            if (chosen := self.data.get(key)) in here:
                file.conditions = [with_endpoints_renamed(each, {name: chosen}) for each in file.conditions]
            else:
                advice = "Choose one, or have a superuser add it." if here else "A superuser must add one first."
                self.add_error(key, f"This site has no endpoint named “{name}”. {advice}")


def load_view(request: SignedIn) -> HttpResponse:
    form = LoadForm(request.POST, request.FILES) if request.method == "POST" else LoadForm()
    if form.is_valid():
        try:
            study = study_file.load_study(request.user, form.loaded)
        except InputError as error:
            form.add_error("file", str(error))
        else:
            messages.success(request, f"{study.name} was created.")
            return redirect(admin_url("studies_study_change", study.id))
    return page(request, "admin/own_form.html", "Start from a template or a file", None, form=form, verb="Create")
