"""Find the text that a learner reads in a lesson's data file, to extract or to translate it."""

from collections.abc import Callable, Mapping
from typing import Any

_TEXT_KEYS = {
    "button",
    "detail",
    "explanation",
    "heading",
    "help",
    "hints",
    "label",
    "model_answer",
    "omission",
    "rubric",
    "text",
    "title",
    "unit",
}
# The keys of these tables are names. Each value is a text, a table, or a list of tables.
_COLLECTION_KEYS = {"cards", "demos", "exercises", "fields", "mistakes", "options", "quizzes"}


def map_lesson_text(table: Mapping[str, Any], convert: Callable[[str], str]) -> dict[str, Any]:
    """Return a copy of `table`, a data file or a part of one, with `convert` applied to each text.

    Names, defaults and everything else that is stored or graded are unchanged.
    """
    converted = dict(table)
    for key, value in table.items():
        if key in _COLLECTION_KEYS and isinstance(value, Mapping):
            converted[key] = {name: _map_value(item, convert) for name, item in value.items()}
        elif key in _TEXT_KEYS or key in _COLLECTION_KEYS:
            converted[key] = _map_value(value, convert)
    if "unit" in table:  # An answer that was typed in English stays valid.
        converted["unit_aliases"] = [table["unit"], *table.get("unit_aliases", ())]
    return converted


def _map_value(value: object, convert: Callable[[str], str]) -> object:
    match value:
        case str():
            return convert(value)
        case list():
            return [_map_value(item, convert) for item in value]
        case Mapping():
            return map_lesson_text(value, convert)
    return value
