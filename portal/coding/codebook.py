"""The codebook's editor, which shows one code on a page."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from analysis.coding.codebook import Code
from analysis.site.codes import codes_of, wording_of, wordings
from analysis.site.labels import current_labels
from analysis.site.plans import set_codes
from language.errors import InputError
from portal.admin.labelled_fields import LabelledFields
from portal.admin.own_pages import SignedIn, page
from portal.admin.saving import row_locks, saving
from portal.admin.scoping import scoped_or_404
from portal.design.consent import DesignForm
from questionnaires.keys import key_from
from studies.access import Right
from studies.models import Study

KINDS = {"options": "One of several options", "scale": "A number on a scale"}


class CodeForm(DesignForm):
    question = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="The model and the people are asked this about each text, and get no other instructions.",
    )
    kind = forms.ChoiceField(label="The answer is", choices=KINDS.items(), widget=forms.RadioSelect, initial="options")
    options = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}), initial="No\nYes", help_text="Write one on each line."
    )
    scale = LabelledFields("Scale", forms.FloatField(label="Lowest"), forms.FloatField(label="Highest"))
    context = forms.IntegerField(
        label="Earlier texts to show",
        min_value=0,
        initial=3,
        help_text="The latest of those that the author had seen, under neutral names.",
    )
    sample = forms.IntegerField(
        label="Texts that people label in each session",
        min_value=1,
        initial=Code.model_fields["sample"].default,
        help_text="Their labels correct the model's. Raising it adds to the sample, and lowering it takes nothing out.",
    )

    def __init__(self, request: SignedIn, study: Study, stored: Code | None) -> None:
        initial = {}
        if stored:
            initial = stored.model_dump() | {"kind": "scale" if stored.scale else "options"}
            initial["options"] = "\n".join(stored.options)
            initial["scale"] = stored.scale and [f"{end:.15g}" for end in stored.scale]
        super().__init__(request, study, **initial)
        self.label_suffix = ""
        if stored and (labels := current_labels(study).filter(code=stored.key).count()):
            self.fields["sets_aside"] = forms.BooleanField(
                required=False,
                label=f"Set this code's labels aside ({labels:,})",
                help_text="Tick this to remove the code, or to change anything but the size of the sample. The labels "
                "then no longer count, unless you change it back.",
            )

    def clean(self) -> None:
        kind = self.cleaned_data.get("kind")
        if kind and kind not in self.errors and not self.cleaned_data[kind]:
            self.add_error(kind, "Give the scale's two ends." if kind == "scale" else "Give at least two options.")

    def entry(self, key: str) -> dict[str, object]:
        """The code as a study file would have it."""
        given = self.cleaned_data
        options = [line.strip() for line in given["options"].splitlines() if line.strip()]
        answers = {"scale": given["scale"]} if given["kind"] == "scale" else {"options": options}
        question = given["question"].replace("\r\n", "\n")
        return {"key": key, "question": question, "context": given["context"], "sample": given["sample"], **answers}


def _save(request: SignedIn, study: Study, form: CodeForm, stored: Code | None) -> None:
    codes = codes_of(study)
    section = {code.key: code.model_dump(mode="json", exclude_none=True) for code in codes}
    if stored and "remove" in request.POST:
        del section[stored.key]
    else:
        key = stored.key if stored else key_from(form.cleaned_data["question"], section)
        section[key] = form.entry(key)
        if any(code.question == section[key]["question"] for code in codes if not stored):
            raise InputError("The codebook asks that question already.")
    set_codes(request.user, study, list(section.values()), form.cleaned_data.get("reason", ""))
    if (
        stored
        and form.cleaned_data.get("sets_aside") is False
        and wordings(study).get(stored.key) != wording_of(stored)
    ):
        raise InputError("This code has labels, which would no longer count. Tick the box below to go ahead.")


def edit(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.DESIGN, Study, pk=pk)
    with row_locks(request, study):
        stored = next((code for code in codes_of(study) if code.key == request.GET.get("code")), None)
        if not stored and "code" in request.GET:
            messages.error(request, "Someone has removed this code meanwhile, so nothing was saved.")
            return redirect("admin:coding", pk)
        form = CodeForm(request, study, stored)
        if form.is_valid():
            with saving(form):
                _save(request, study, form, stored)
                messages.success(request, "The codebook is saved.")
                return redirect("admin:coding", pk)
    return page(
        request, "admin/coding/code.html", "Edit a code" if stored else "Add a code", study, form=form, stored=stored
    )
