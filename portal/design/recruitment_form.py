"""The form of a study's recruitment, on which other studies are ticked and a link's parameters are named."""

import re
from typing import Any

from django import forms

from studies.models import Recruitment, User
from studies.participants import earlier_studies


class NamesField(forms.CharField):
    """A list of names, typed with commas or spaces between them."""

    def prepare_value(self, value: object) -> object:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: object) -> list[str]:
        return re.findall(r"[^,;\s]+", super().clean(value))

    def has_changed(self, initial: object, data: object) -> bool:
        return super().has_changed(self.prepare_value(initial), data)


class RecruitmentForm(forms.ModelForm[Recruitment]):
    user: User

    excluded_studies = forms.MultipleChoiceField(
        label="Keep out people from",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="Whoever consented in a ticked study gets a polite page. People are recognised by their Prolific, "
        "SONA or Connect id, or by an invitation to the same address or name. Those who come by the open link or "
        "another platform, and those whose id has been erased or deleted, cannot be recognised.",
    )
    link_parameters = NamesField(
        label="Keep from the link",
        required=False,
        widget=forms.TextInput({"class": "vTextField", "placeholder": "For example: source, campaign"}),
        help_text="The names of up to 10 parameters of the study's link, whose values go into the data. "
        "Everyone who reads the data sees them, so name none that identifies a person.",
    )

    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        if not isinstance(field := self.fields.get("excluded_studies"), forms.MultipleChoiceField):
            return
        own = str(self.instance.study_id or self.initial.get("study") or self.data.get("study"))
        others = (each for each in earlier_studies.choices_for(self.user) if str(each.id) != own)
        seen = {each.slug: f"{each.name} ({each.slug})" for each in others}
        # A colleague's choice stays, although this researcher cannot see that study.
        field.choices = [*seen.items(), *((slug, slug) for slug in self.instance.excluded_studies if slug not in seen)]
        if not field.choices:
            field.help_text = "You can see no other study."
