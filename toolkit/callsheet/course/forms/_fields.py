"""The kinds of field. Each is a table in a lesson's data file, selected by its `kind`.

A field's *value* is JSON, exactly as the learner gave it. `sanitize` keeps the part of a stored
value that fits the field, and `parse` turns that into what a grader reads.
"""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callsheet._i18n import _
from callsheet._numbers import AmbiguousNumberError, parse_quantity, split_quantity
from callsheet._stored_text import translate_stored

MAX_TEXT_LENGTH = 300
MAX_WRITING_LENGTH = 4000
REQUEST_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")

_QUOTES = "\"'`“”‘’「」『』《》"
# What a Chinese input method types for these keys, and NFKC does not fold.
_INPUT_METHOD_PUNCTUATION = {"。": ".", "、": "/", "——": "_", "—": "-", "【": "[", "】": "]"}


class IncompleteAnswer(Exception):
    """The field at `field_path` is blank, or holds something that cannot be graded."""

    def __init__(self, message: str, *field_path: str) -> None:
        super().__init__(message)
        self.field_path = field_path


class RequestValue(NamedTuple):
    method: str
    target: str
    """The path and the query."""
    body: dict[str, str]
    """The body fields that are not blank."""


@dataclass(frozen=True)
class FieldOption:
    text: str
    explanation: str = ""
    """Shown when this option is chosen wrongly."""
    omission: str = ""
    """In a multiple choice, shown when this option is wrongly left out."""


@dataclass(frozen=True)
class Card:
    text: str
    detail: str = ""
    explanation: str = ""
    """Shown when the card is sorted wrongly, after the explanation of the chosen option."""
    mistakes: Mapping[str, str] = field(default_factory=dict)
    """For each option name, an explanation that replaces those two."""

    @property
    def unquoted_text(self) -> str:
        """`text` without enclosing quotation marks, for a message that adds its own."""
        return self.text[1:-1] if re.fullmatch("“[^“”]*”", self.text) else self.text


@dataclass(frozen=True, kw_only=True)
class Field(ABC):
    name: str
    label: str
    help: str = ""
    heading: str = ""
    """Starts a new section of the form."""
    optional: bool = False
    """A blank optional field is parsed as `None`."""
    default: Any = None
    explanation: str = ""
    """Shown for a wrong answer that has no explanation of its own."""

    @abstractmethod
    def sanitize(self, value: object) -> Any:
        """The part of `value` that fits this field. It is empty if nothing fits."""

    def parse(self, value: Any) -> Any:
        """What a grader reads for the sanitized, non-empty `value`."""
        return value

    def describe(self, value: Any) -> list[str]:
        """The sanitized, non-empty `value`, as lines of text with code in backticks."""
        return [value]


@dataclass(frozen=True, kw_only=True)
class OptionsField(Field, ABC):
    options: Mapping[str, FieldOption]

    def is_option(self, value: object) -> bool:
        return isinstance(value, str) and value in self.options


@dataclass(frozen=True, kw_only=True)
class ChoiceField(OptionsField):
    """The value is the name of one option."""

    def sanitize(self, value: object) -> Any:
        return value if self.is_option(value) else ""

    def describe(self, value: str) -> list[str]:
        return [self.options[value].text]


@dataclass(frozen=True, kw_only=True)
class MultipleChoiceField(OptionsField):
    """The value is a list of option names."""

    def sanitize(self, value: object) -> list[str]:
        return [name for name in self.options if isinstance(value, list) and name in value]

    def describe(self, value: list[str]) -> list[str]:
        return [self.options[name].text for name in value]


@dataclass(frozen=True, kw_only=True)
class OrderField(OptionsField):
    """The value lists every option name once. `options` gives the starting order."""

    def sanitize(self, value: object) -> list[str]:
        if isinstance(value, list) and all(map(self.is_option, value)):
            return value if sorted(value) == sorted(self.options) else []
        return []

    def describe(self, value: list[str]) -> list[str]:
        return [f"{position}. {self.options[name].text}" for position, name in enumerate(value, 1)]


@dataclass(frozen=True, kw_only=True)
class SortField(OptionsField):
    """The value maps each card's name to an option name."""

    cards: Mapping[str, Card]

    def sanitize(self, value: object) -> dict[str, str]:
        chosen = _get_mapping(value)
        return {name: chosen[name] for name in self.cards if self.is_option(chosen.get(name))}

    def parse(self, value: dict[str, str]) -> dict[str, str]:
        for name, card in self.cards.items():
            if name not in value:
                card_text = card.unquoted_text
                raise IncompleteAnswer(_(t"“{card_text}” has no answer yet."), self.name, name)
        return value

    def describe(self, value: dict[str, str]) -> list[str]:
        return [f"{self.cards[card].text} → {self.options[value[card]].text}" for card in value]


@dataclass(frozen=True, kw_only=True)
class TextField(Field):
    """One line: a name, an id or a path. Surrounding spaces and quotation marks are dropped."""

    prefix: str = ""
    mistakes: Mapping[str, str] = field(default_factory=dict)
    """The explanation of each known wrong answer."""

    def sanitize(self, value: object) -> str:
        return _sanitize_text(value, MAX_TEXT_LENGTH)

    def parse(self, value: str) -> Any:
        return _normalize_text(value)

    def describe(self, value: str) -> list[str]:
        return [f"`{self.prefix}{value}`"]


@dataclass(frozen=True, kw_only=True)
class NumberField(TextField):
    """The value is the text as typed. A grader reads an `int` or a `float`, in `unit`."""

    unit: str = ""
    unit_aliases: Sequence[str] = ()
    minimum: float = -1e9
    maximum: float = 1e9
    integer: bool = False

    def parse(self, value: str) -> int | float:
        label, minimum, maximum = self.label, f"{self.minimum:,.10g}", f"{self.maximum:,.10g}"
        try:
            number = parse_quantity(_normalize_text(value), [self.unit, *self.unit_aliases])
        except AmbiguousNumberError as error:
            raise IncompleteAnswer(translate_stored(str(error)), self.name) from None
        if number is None:
            raise IncompleteAnswer(self._describe_parse_error(value), self.name)
        if self.integer and not isinstance(number, int):
            raise IncompleteAnswer(_(t"“{label}” takes a whole number."), self.name)
        if not self.minimum <= number <= self.maximum:
            message = _(t"“{label}” takes a number from {minimum} to {maximum}.")
            raise IncompleteAnswer(message, self.name)
        return number

    def describe(self, value: str) -> list[str]:
        return [f"{value} {self.unit}".strip()]

    def _describe_parse_error(self, value: str) -> str:
        """The message for a `value` that has no numeral, or has text that is not `unit`."""
        label, unit = self.label, self.unit
        numeral, unit_text = split_quantity(value)
        if not (numeral and unit_text):
            return _(t"“{label}” takes one number, written in digits.")
        if unit:
            return _(t"“{label}” takes one number, in {unit}. Type only the number.")
        return _(t"“{label}” takes one number. Type only the number, with no unit.")


@dataclass(frozen=True, kw_only=True)
class WritingField(Field):
    """Prose. It is saved and never graded: the learner compares it with `model_answer`."""

    optional: bool = True
    model_answer: str = ""
    rubric: Sequence[str] = ()

    def sanitize(self, value: object) -> str:
        return _sanitize_text(value, MAX_WRITING_LENGTH)


@dataclass(frozen=True, kw_only=True)
class RequestField(Field):
    """The value has the keys `method`, `target` and `body`. A grader reads a `RequestValue`."""

    body_fields: Sequence[str] = ()

    def sanitize(self, value: object) -> dict[str, Any]:
        request = _get_mapping(value)
        body = _get_mapping(request.get("body"))
        body = {name: _sanitize_text(body.get(name), MAX_TEXT_LENGTH) for name in self.body_fields}
        parts = {
            "method": request["method"] if request.get("method") in REQUEST_METHODS else "",
            "target": _sanitize_text(request.get("target"), MAX_TEXT_LENGTH),
            "body": {name: text for name, text in body.items() if text},
        }
        return {name: part for name, part in parts.items() if part}

    def parse(self, value: dict[str, Any]) -> RequestValue:
        label = self.label
        if "method" not in value or "target" not in value:
            raise IncompleteAnswer(_(t"“{label}” needs both a method and a path."), self.name)
        body = {name: _normalize_text(text) for name, text in value.get("body", {}).items()}
        return RequestValue(value["method"], _normalize_text(value["target"]), body)

    def describe(self, value: dict[str, Any]) -> list[str]:
        request_line = f"`{value.get('method', '…')} {value.get('target', '…')}`"
        return [request_line, *(f"`{key}: {text}`" for key, text in value.get("body", {}).items())]


_FIELD_CLASSES: dict[str, type[Field]] = {
    "choice": ChoiceField,
    "multiple_choice": MultipleChoiceField,
    "order": OrderField,
    "sort": SortField,
    "text": TextField,
    "number": NumberField,
    "writing": WritingField,
    "request": RequestField,
}


def build_field(name: str, table: Mapping[str, Any]) -> Field:
    """Build the field `name` from its TOML `table`. An option or a card may be just its text."""
    if table["kind"] == "review":
        from callsheet.course.forms._review import build_review_table  # Imports pydantic.

        table = build_review_table(name, table)
    arguments = dict(table)
    field_class = _FIELD_CLASSES[arguments.pop("kind")]
    for key, item_class in (("options", FieldOption), ("cards", Card)):
        if key in arguments:
            arguments[key] = {
                item_name: item_class(item) if isinstance(item, str) else item_class(**item)
                for item_name, item in arguments[key].items()
            }
    return field_class(name=name, **arguments)


def _get_mapping(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _sanitize_text(value: object, max_length: int) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    # A browser can send half a surrogate pair, which UTF-8 cannot encode.
    text = str(value)[:max_length].encode(errors="replace").decode()
    return text if text.strip() else ""


def _normalize_text(text: str) -> str:
    """Fold full-width characters, and drop invisible ones and surrounding quotation marks."""
    text = unicodedata.normalize("NFKC", text)
    if all(character.isascii() for character in text if character.isalpha()):  # Not Chinese prose.
        text = text.rstrip().removesuffix("。")
        for typed, intended in _INPUT_METHOD_PUNCTUATION.items():
            text = text.replace(typed, intended)
    words = text.split()
    return "".join(filter(str.isprintable, " ".join(words))).strip(f"{_QUOTES} ")
