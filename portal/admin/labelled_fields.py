"""Several small fields that stand side by side, each under its own label, and are saved as one."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.forms.renderers import BaseRenderer
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString


class LabelledWidgets(forms.MultiWidget):
    def __init__(self, fields: Sequence[forms.Field]) -> None:
        super().__init__([field.widget for field in fields])
        self.labels, self.blank = [field.label for field in fields], [field.initial for field in fields]

    def decompress(self, value: list[object] | None) -> list[object]:
        return value or self.blank

    def render(self, name: str, value: Any, attrs: object = None, renderer: BaseRenderer | None = None) -> SafeString:
        shown = []
        for at, (widget, label, own) in enumerate(zip(self.widgets, self.labels, self.decompress(value), strict=True)):
            cell = "<fieldset><legend>{}</legend>{}</fieldset>" if widget.use_fieldset else "<label>{} {}</label>"
            shown.append([format_html(cell, label, widget.render(f"{name}_{at}", own))])
        return format_html('<div class="side-by-side">{}</div>', format_html_join("", "{}", shown))


class LabelledFields(forms.MultiValueField):
    """Its value is the list of its fields' values, or None if they are all empty."""

    def __init__(self, label: str, *fields: forms.Field, help_text: str = "") -> None:
        for field in fields:
            field.error_messages["incomplete"] = f"“{field.label}” is missing."
        widget = LabelledWidgets(fields)
        super().__init__(
            fields, label=label, help_text=help_text, required=False, require_all_fields=False, widget=widget
        )

    def compress(self, data_list: list[Any]) -> list[Any] | None:
        return data_list or None
