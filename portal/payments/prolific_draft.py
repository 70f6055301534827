"""The form that creates a study's draft on Prolific."""

import math

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import redirect

from payments.prolific import api, drafts, rewards
from payments.prolific.places import MOST_PLACES
from portal.admin.hub import admin_url
from portal.admin.own_pages import SignedIn, explained, page
from portal.admin.scoping import scoped_or_404
from sessions.seating.schedule import conditions_with_people
from studies.access import Right
from studies.models import Study
from studies.participants.recruitment import recruitment_of


class DraftForm(forms.Form):
    project = forms.ChoiceField(help_text="Those of your projects that pay in the study's currency.")
    name = forms.CharField(
        widget=forms.TextInput({"size": 50}),
        label="Title",
        max_length=255,
        help_text="Participants see it, so keep it neutral.",
    )
    description = forms.CharField(
        widget=forms.Textarea({"rows": 6, "cols": 60}),
        max_length=10_000,
        help_text="What people read before they accept. Say that they play live with others, and may have to wait.",
    )
    places = forms.IntegerField(min_value=1, max_value=MOST_PLACES, help_text="You can add more later.")
    screen_outs = forms.IntegerField(
        label="Screen-outs",
        required=False,
        min_value=1,
        max_value=MOST_PLACES,
        help_text="Prolific pauses the study once it has paid this many. Empty means as many as there are places.",
    )
    minutes = forms.IntegerField(min_value=1, max_value=600, help_text="The whole visit, with the wait in the lobby.")
    studies_seen = forms.IntegerField(widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, projects: dict[str, str], initial: dict[str, int]) -> None:
        super().__init__(data, initial=initial)
        self.fields["project"] = forms.ChoiceField(choices=projects, help_text=self.fields["project"].help_text)


def draft_view(request: SignedIn, pk: int) -> HttpResponse:
    study = scoped_or_404(request, Right.IDENTIFIERS, Study, pk=pk)
    with explained(request):
        drafts.check_ready(study)
        reward, rules = drafts.reward_of(study), recruitment_of(study)
        seats = max(each.settings.humans for each in conditions_with_people(study))
        usual = {"places": seats + rules.over_recruitment, "minutes": math.ceil(reward.minutes)}
        form = DraftForm(
            request.POST if request.method == "POST" else None,
            drafts.projects(request.user, study),
            initial=usual | {"studies_seen": study.prolific_studies.count()},
        )
        if not rules.screens:
            del form.fields["screen_outs"]
        try:
            if form.is_valid():
                seen = form.cleaned_data.pop("studies_seen")
                made = drafts.create_draft(request.user, study, drafts.Draft(**form.cleaned_data), studies_seen=seen)
                messages.success(request, f"“{made}” is a draft on Prolific. Choose its audience and publish it there.")
                return redirect(admin_url("prolific", pk))
        except api.Refused as refusal:
            form.add_error(None, str(refusal))
        context = {
            "form": form,
            "reward": reward,
            "screen_out_reward": rules.screens and drafts.screen_out_reward(study),
            "longest": rewards.longest_minutes(study),
            "rates": rewards.hourly_rates(study),
        }
        return page(request, "admin/prolific/draft.html", "Create a draft on Prolific", study, **context)
    return redirect(admin_url("prolific", pk))
