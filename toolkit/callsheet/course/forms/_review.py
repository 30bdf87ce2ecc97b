"""Form fields of `kind = "review"`, which take their wording from the review's own definition.

The field's name is a key of a contract's `review` section. A quantity is two fields, `KEY` and
`KEY_unit`. With `values`, a number or a quantity is a choice between those values instead.
"""

from collections.abc import Mapping
from typing import Any

from callsheet._i18n import N_, _
from callsheet.checklist._controls import translate_labels
from callsheet.checklist._statements import describe_value
from callsheet.contract._review_fields import NONE, UNKNOWN, Choice, Items, Number, Quantity, Rates
from callsheet.contract._review_section import ANSWER_FIELDS

UNIT_SUFFIX = "_unit"
UNKNOWN_LABEL = N_("I don't know yet")

_BOOLEAN_NAMES = {True: "yes", False: "no"}


def build_review_table(name: str, table: Mapping[str, Any]) -> dict[str, Any]:
    """Return the table of an ordinary field. The other keys of `table` override the defaults."""
    field = ANSWER_FIELDS[name.removesuffix(UNIT_SUFFIX)]
    result: dict[str, Any] = {"kind": "choice", "label": _(field.label), "help": _(field.hint)}
    options: dict[str, str] = {}
    match field:
        case Number() if "values" in table:
            options = {value: f"{int(value):,} {_(field.unit)}" for value in table["values"]}
        case Quantity() if "values" in table:
            for value in table["values"]:
                options[value] = describe_value(field, field.parse(field.validate(value)))
        case Choice():
            for value, label in field.options.items():
                options[_BOOLEAN_NAMES.get(value, value)] = _(label)
        case Items():
            result["kind"] = "multiple_choice"
            options = dict(translate_labels({**field.options, NONE: field.no_items}))
        case Quantity() if name.endswith(UNIT_SUFFIX):
            units = {unit: _(field.units[unit]) for unit in table.get("units", field.units)}
            result |= {"label": _("In which unit?"), "help": ""}
            options = units | {NONE: _(field.no_limit)}
        case Quantity():
            result |= {"kind": "number", "optional": True, "maximum": 1e12}
            result["help"] = _("Type the number here, and choose its unit below.")
            if isinstance(field, Rates):  # Each of its units counts calls.
                result["unit_aliases"] = ["calls"]
        case Number():
            result |= {"kind": "number", "unit": _(field.unit), "maximum": 1e12}
            result["unit_aliases"] = [field.unit]
    if options:
        result["options"] = options | {UNKNOWN: _(UNKNOWN_LABEL)}
    overrides = {key: item for key, item in table.items() if key not in ("kind", "values", "units")}
    return result | overrides
