"""Render the checklist as one HTML file that needs no Python. It runs no rules."""

import re
from collections.abc import Iterator
from importlib.resources import files
from typing import Any

from callsheet._i18n import use_language
from callsheet._numbers import (
    QUANTITY_PATTERN,
    SECONDS_PER_UNIT,
    build_unit_pattern,
    find_time_unit,
)
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._page import render_page
from callsheet.checklist._questions import QUESTIONS, resolve_questions
from callsheet.checklist._rules import RULES
from callsheet.contract import Contract
from callsheet.contract._review_fields import Choice, Number, Quantity, Rates
from callsheet.contract._review_section import ANSWER_FIELDS

_SCRIPT_NAMES = ("language.js", "controls.js", "reviews.js", "offline.js")


@use_language("en")
def render_offline_page() -> str:
    """Return the page, which opens in the browser's language and has a switch."""
    static_directory = files("callsheet.checklist") / "static"
    script = "\n".join((static_directory / name).read_text("utf-8") for name in _SCRIPT_NAMES)
    settings = {
        "keys_by_question": {id: question.keys for id, question in QUESTIONS.items()},
        "asked_keys": list_asked_keys({}),
        "conditions": list(_list_conditions()),
        "quantity_pattern": QUANTITY_PATTERN,
        "unit_patterns": dict(_list_unit_patterns()),
    }
    return render_page(
        "offline.html",
        settings,
        blocking_rules=[
            rule
            for id, rule in RULES.items()
            if rule.blocks and id != "unconfirmed-rate-limit" and not id.startswith("observed-")
        ],
        styles=(static_directory / "form.css").read_text("utf-8"),
        script=re.sub(r"(?m)^import .*\n", "", script),
    )


def list_asked_keys(answers: dict[str, Any]) -> dict[str, bool]:
    """Return the keys that a review of `answers` with no file asks, and if each is required."""
    contract = Contract.model_validate({"name": "blank", "review": answers})
    return {
        key: statement.source is not None
        for statements in resolve_questions(ReviewContext(contract)).values()
        for statement in statements
        for key in statement.keys
    }


def _list_unit_patterns() -> Iterator[tuple[str, str]]:
    """Yield the words that may surround a number, by its key, or by `KEY/UNIT` for a quantity."""
    for key, field in ANSWER_FIELDS.items():
        if isinstance(field, Quantity):
            yield from ((f"{key}/{unit}", field.get_unit_pattern(unit)) for unit in field.units)
        elif isinstance(field, Number) and find_time_unit(field.unit):
            yield key, "|".join(map(build_unit_pattern, SECONDS_PER_UNIT))
        elif isinstance(field, Number):
            yield key, build_unit_pattern(field.unit, field.period)


def _list_conditions() -> Iterator[dict[str, Any]]:
    """Yield the keys that each option or unit adds and removes, as the real questions have it."""
    default_keys = list_asked_keys({})
    for key, field in ANSWER_FIELDS.items():
        stored_values: dict[Any, Any] = {}
        if isinstance(field, Choice):
            stored_values = {option: option for option in field.options}
        elif isinstance(field, Rates):
            stored_values = {unit: f"1/{unit}" for unit in field.units} | {"none": "none"}
        for value, stored_value in stored_values.items():
            keys = list_asked_keys({key: stored_value})
            added = {each: keys[each] for each in keys if each not in (key, *default_keys)}
            removed = [each for each in default_keys if each not in keys]
            if added or removed:
                yield {"key": key, "value": value, "added": added, "removed": removed}
