"""The form that sets up a prediction or a rerun of a session."""

from dataclasses import replace

from django import forms
from django.http import QueryDict

from portal.admin.own_pages import cleaned
from sessions.models import Replay, Session
from sessions.replay import plans
from sessions.replay.plans import Plan, Variant
from studies.models import Endpoint

SEATS = {"human": "The people's seats", "agent": "The agents' seats", "all": "Every seat"}
RARELY_CHANGED = ("language_prompt", "repair_prompt")


class ReplayForm(forms.Form):
    named = forms.MultipleChoiceField(label="Seats", required=False, widget=forms.CheckboxSelectMultiple)
    from_round = forms.IntegerField(required=False, min_value=0, max_value=10**6)
    runs = forms.IntegerField(initial=3, min_value=1, max_value=plans.MAX_RUNS)
    further = forms.ModelMultipleChoiceField(
        Session.objects.none(), required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, source: Session, mode: str, data: QueryDict | None) -> None:
        """Further sessions are those that the study's results count, and that play the same game."""
        super().__init__(data, label_suffix="")
        self.source, self.mode = source, mode
        people, agents = (plans.seats_in(source, kind) for kind in ("human", "agent"))
        counts = {"human": len(people), "agent": len(agents), "all": len(people + agents) if people and agents else 0}
        kinds = [(kind, f"{SEATS[kind]} ({count})") for kind, count in counts.items() if count]
        self.fields["seats"] = forms.ChoiceField(choices=[*kinds, ("named", "Chosen seats")], widget=forms.RadioSelect)
        self.initial["seats"] = kinds[0][0] if kinds else "named"
        seats = source.seats.order_by("position", "id")
        self.fields["named"].choices = [(each.name, f"{each.name} {each.kind}") for each in seats]  # type: ignore[attr-defined]
        alike = source.study.sessions.filter(part=source.part, design__game=source.design["game"], excluded_at=None)
        ended = alike.filter(is_rehearsal=source.is_rehearsal, status=Session.Status.FINISHED).exclude(id=source.id)
        self.fields["further"].queryset = ended.select_related("condition")  # type: ignore[attr-defined]
        self.fields["further"].label_from_instance = lambda each: f"{each.name}, {each.condition}"  # type: ignore[attr-defined]
        if mode == Replay.Mode.PREDICT:
            del self.fields["runs"]
        count = data.get("variants", "") if data else ""
        shown = int(count) + (data.get("do") == "add") if data and count in map(str, range(1, 100)) else 1
        self.variants = [VariantForm(source, data, number) for number in range(min(shown, plans.MAX_VARIANTS))]

    def plan(self) -> Plan:
        """Raises an InputError with the first problem."""
        values = cleaned(self)
        seats = values["named"] if values["seats"] == "named" else values["seats"]
        variants = [form.variant() for form in self.variants if not form.is_dropped]
        plan = Plan([self.source, *values["further"]], self.mode, seats, variants, values["from_round"])
        return replace(plan, runs=values.get("runs", 1))


class VariantForm(forms.Form):
    name = forms.CharField(label="Name in the report", required=False, max_length=plans.LONGEST_NAME)
    model = forms.CharField(required=False, max_length=200)
    dropped = forms.BooleanField(label="Leave out", required=False)

    def __init__(self, source: Session, data: QueryDict | None, number: int) -> None:
        """One that has just been added is not among the data."""
        prefix, settings = f"variant{number}", source.settings
        super().__init__(data if data and f"{prefix}-model" in data else None, prefix=prefix, label_suffix="")
        former: dict[str, object] = next(iter(source.design.get("models", ())), {})
        endpoints = list(Endpoint.objects.exclude(origin=Endpoint.Origin.SIMULATION).order_by("-is_default", "name"))
        self.fields["endpoint"] = forms.ChoiceField(choices=[(each.name, each.name) for each in endpoints])
        self.initial["endpoint"] = next((each.name for each in endpoints if each.id == former.get("endpoint_id")), "")
        self.fields["name"].widget.attrs["placeholder"] = "The model's name"
        self.fields["model"].widget.attrs["placeholder"] = "As in the session" if former else "The endpoint's own"
        self.asking: dict[str, forms.Field] = {"temperature": forms.FloatField(), "max_tokens": forms.IntegerField()}
        self.asking |= {
            name: forms.CharField(required=False, strip=False, widget=forms.Textarea({"rows": 4, "dir": "auto"}))
            for name in sorted(settings.prompt_settings(), key=RARELY_CHANGED.__contains__)
        }
        for name, field in self.asking.items():
            field.label, field.initial = type(settings).model_fields[name].title, getattr(settings, name)
        self.fields.update(self.asking)

    @property
    def is_dropped(self) -> bool:
        return bool(self["dropped"].data)

    @property
    def asking_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.asking]

    @property
    def changes(self) -> dict[str, object]:
        """Only what was edited, so that each further session keeps its own prompts."""
        values = {name: getattr(self, "cleaned_data", {}).get(name) for name in self.asking}
        values = {name: cell.replace("\r\n", "\n") if isinstance(cell, str) else cell for name, cell in values.items()}
        return {name: cell for name, cell in values.items() if cell not in (None, self.asking[name].initial)}

    def variant(self) -> Variant:
        values = cleaned(self)
        return Variant(values["name"], values["endpoint"], values["model"], self.changes)
