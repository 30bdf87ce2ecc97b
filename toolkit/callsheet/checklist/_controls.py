"""Describe the typed answers to a browser, and convert between its values and a contract's.

A control's value is `None` for "I don't know yet". Otherwise it is an option of a choice, the text
of a number or a name, a list of items, or a list of `{amount, unit}` rows. An empty list is `none`.
"""

from collections.abc import Mapping
from typing import Any

from callsheet._i18n import S_, _
from callsheet._stored_text import translate_stored
from callsheet.checklist._formatting import RATE_UNIT_TEMPLATES
from callsheet.checklist._questions import GROUPS
from callsheet.contract._review_fields import (
    NONE,
    Amount,
    AnswerField,
    Choice,
    Items,
    Name,
    Number,
    Quantity,
    UnconfirmedText,
    serialize_number,
)
from callsheet.contract._review_section import ANSWER_FIELDS


def describe_checklist() -> dict[str, Any]:
    """Return the questions and their fields as JSON values, in the current language."""
    groups = [
        {
            "title": _(group.title),
            "introduction": _(group.introduction),
            "questions": [
                {"id": id, "text": _(each.text), "harm": _(each.harm), "example": _(each.example)}
                for id, each in group.questions.items()
            ],
        }
        for group in GROUPS
    ]
    fields = {key: _describe_field(field) for key, field in ANSWER_FIELDS.items()}
    return {"groups": groups, "fields": fields}


def _describe_field(field: AnswerField) -> dict[str, Any]:
    description: dict[str, Any] = {"label": _(field.label), "hint": _(field.hint)}
    match field:
        case Choice():
            description["options"] = translate_labels(field.options)
        case Items():
            description |= {"options": translate_labels(field.options), "none": _(field.no_items)}
        case Number():
            description["unit"] = _(field.unit)
        case Quantity():
            description |= {"units": translate_labels(field.units), "none": _(field.no_limit)}
            description["is_repeatable"] = field.is_repeatable
            if field.is_repeatable:
                description["unit_templates"] = translate_labels(RATE_UNIT_TEMPLATES)
    return description | {"kind": field.kind}


def translate_labels[Key](labels: Mapping[Key, str]) -> list[tuple[Key, str]]:
    """Return each key of `labels`, in order, with its label in the current language."""
    return [(key, _(label)) for key, label in labels.items()]


def convert_to_control_value(field: AnswerField, stored_value: Any) -> Any:
    """Return the control value for a contract's `stored_value`. Unconfirmed text has none."""
    value = field.parse(stored_value)
    if value is None or isinstance(value, UnconfirmedText):
        return None
    if isinstance(value, tuple):
        return [
            {"amount": serialize_number(item.number), "unit": item.unit}
            if isinstance(item, Amount)
            else item
            for item in value
        ]
    if isinstance(field, Number):
        return serialize_number(float(value))
    return value


def convert_from_control_value(field: AnswerField, value: Any) -> Any:
    """Return what a contract stores for the control's `value`, or raise `ValueError`.

    The error's message is in the current language.
    """
    try:
        return _convert_control_value(field, value)
    except ValueError as error:
        raise ValueError(translate_stored(str(error))) from None


def _convert_control_value(field: AnswerField, value: Any) -> Any:
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if value == [] and isinstance(field, Quantity | Items):
        return NONE
    if isinstance(field, Quantity):
        amounts = [field.parse_row(row["amount"], row["unit"]) for row in value]
        value = ", ".join(map(field.serialize_amount, amounts))
    elif isinstance(field, Number):
        value = field.parse_number(value)
    stored_value = field.validate(value)
    if not isinstance(field, Name) and isinstance(field.parse(stored_value), UnconfirmedText):
        raise ValueError(S_("Choose one of the listed values."))
    return stored_value
