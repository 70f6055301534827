"""The form field of a setting. Lists and tables travel as JSON in a hidden box, which the page's editors fill."""

import json
from decimal import Decimal
from typing import Any

from django import forms
from pydantic import JsonValue
from pydantic.fields import FieldInfo

from portal.admin.merging import MergingField
from portal.design.condition_editors import Editor, in_words

NUMBERS: dict[object, type[forms.Field]] = {int: forms.IntegerField, Decimal: forms.DecimalField}


class TextField(forms.CharField):
    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace("\r\n", "\n")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(initial), data)


class OptionalNumberField(forms.FloatField):
    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(None if initial == "" else initial, data)


class BoundTable(MergingField):
    field: "TableField"

    def stored_in_words(self) -> str:
        return in_words(self.field.editor, self.initial)


class TableField(forms.Field):
    bound_field_class = BoundTable

    def __init__(self, editor: Editor, **kwargs: Any) -> None:
        super().__init__(widget=forms.Textarea({"hidden": True, "data-editor": json.dumps(editor)}), **kwargs)
        self.editor = editor

    def prepare_value(self, value: JsonValue) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def to_python(self, value: str | None) -> JsonValue:
        """The value is checked by the schema. Only the shapes that code reads before that are checked here."""
        kind = self.editor["kind"]
        try:
            read: JsonValue = json.loads(value) if value else {} if kind == "pairs" else []
        except (ValueError, RecursionError):
            raise forms.ValidationError("This table could not be read. Reload the page.") from None
        is_named = kind == "personas" or any(each["kind"] == "model" for each in self.editor.get("items", ()))
        row = dict if kind == "personas" else str
        if is_named and not (isinstance(read, list) and all(isinstance(each, row) for each in read)):
            raise forms.ValidationError("This table could not be read. Reload the page.")
        return read


def field_for(setting: FieldInfo, editor: Editor, stored: JsonValue) -> forms.Field:
    """Limits are left to the schema, which the study file meets too."""
    common: dict[str, Any] = {"label": editor["label"], "help_text": setting.description or "", "required": False}
    if setting.annotation is bool:
        return forms.BooleanField(**common)
    match editor["kind"]:
        case "choice":
            choices = list(editor["choices"])
            if stored not in dict(choices):  # or a browser would send the first choice
                choices.append((stored, "Not set" if stored is None else f"{stored} (not in the list)"))
            values = {"" if value is None else str(value): value for value, _ in choices}
            common |= {"required": "" not in values, "empty_value": values.get("")}
            return forms.TypedChoiceField(choices=choices, coerce=lambda sent: values.get(str(sent)), **common)
        case "number" if editor.get("is_optional"):
            return OptionalNumberField(**common)
        case "number":
            common["required"] = True
            return NUMBERS.get(setting.annotation, forms.FloatField)(**common)
        case "text":
            return TextField(**common)
        case "any" if isinstance(stored, str):  # such as a date
            return TextField(**common)
        case "long":
            names = editor.get("placeholders")
            attributes = {"rows": 6, "data-placeholders": " ".join(names)} if names else {"rows": 2}
            return TextField(widget=forms.Textarea(attributes), **common)
    return TableField(editor, **common)
