"""The answer types of the `review` section: a choice, a number, a quantity, a list and a name.

Each type validates its key in a contract, and describes the control that a form shows for it.
A value is typed only if the whole of it has the type's syntax. Other text is never interpreted.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

from pydantic_core import CoreSchema, core_schema

from callsheet._i18n import N_, S_
from callsheet._numbers import (
    PERIOD_SECONDS,
    AmbiguousNumberError,
    build_unit_pattern,
    get_unit_scale,
    list_unit_spellings,
    normalize_text,
    parse_numeral,
    split_quantity,
)

UNKNOWN = "unknown"
"""Every typed key takes this value, which is the same as omitting the key."""
NONE = "none"
MAX_NUMBER = 1e12

_NO_LIMIT_KEYWORDS = (NONE, "no limit", "unlimited", "不限", "无限制")
_BOOLEANS = dict.fromkeys(("yes", "y", "true", "t", "on", "1", "1.0", "是"), True)
_BOOLEANS |= dict.fromkeys(("no", "n", "false", "f", "off", "0", "0.0", "否"), False)
_AMBIGUOUS_NUMBER = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_RATE_SEPARATOR = r", |[;、]|(?<=[^\x00-\x7f]),"


@dataclass(frozen=True)
class UnconfirmedText:
    """Text under a typed key that lacks the key's syntax. It is displayed, and closes nothing."""

    text: str


class Amount(NamedTuple):
    """A number with its unit. The unit of a rate is its period, such as `15 minutes`."""

    number: float
    unit: str


type ParsedAnswer = (
    bool | str | float | tuple[Amount, ...] | tuple[str, ...] | UnconfirmedText | None
)


class AnswerField:
    """One key of the `review` section, used as pydantic metadata.

    `label` is the question, and `hint` explains it. `is_shared` marks an answer that is about the
    whole feature, which a form asks once however many APIs the feature calls.
    """

    kind: ClassVar[str]

    def __init__(self, label: str, *, hint: str = "", is_shared: bool = False) -> None:
        self.label, self.hint, self.is_shared = label, hint, is_shared

    @property
    def syntax(self) -> str:
        """The values that the key takes, for someone who edits a contract."""
        raise NotImplementedError

    def validate(self, value: Any) -> Any:
        """Return `value` as the contract stores it, or raise `ValueError`."""
        raise NotImplementedError

    def parse(self, value: Any) -> ParsedAnswer:
        """Return the typed form of the stored `value`."""
        parsed: ParsedAnswer = value
        return parsed

    def build_json_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the values that an editor should accept."""
        return {"type": "string"}

    def __get_pydantic_core_schema__(self, *_arguments: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self._validate_or_omit)

    def __get_pydantic_json_schema__(self, *_arguments: Any) -> dict[str, Any]:
        return self.build_json_schema() | {"description": f"{self.label} {self.hint}".strip()}

    def _validate_or_omit(self, value: Any) -> Any:
        if isinstance(value, str) and normalize_text(value).strip(", ") in ("", UNKNOWN):
            return None
        return self.validate(value)


class Name(AnswerField):
    """Free text, such as a team's name. It is printed, and never closes a question."""

    kind = "name"
    syntax = N_("text")

    def validate(self, value: Any) -> str:
        return convert_to_text(value)


class Choice(AnswerField):
    """One of `options`, which maps each value to a sentence that states it."""

    kind = "choice"

    def __init__(self, label: str, options: Mapping[Any, str], **keywords: Any) -> None:
        super().__init__(label, **keywords)
        self.options = options

    @property
    def syntax(self) -> str:
        return " | ".join(self.options)

    def validate(self, value: Any) -> str | bool:
        if (identifier := _to_identifier(str(value))) not in self.options:
            choices = ", ".join(self.options)
            raise ValueError(
                S_(t"Expected one of {choices} or unknown. Put other text under notes.")
            )
        return identifier

    def build_json_schema(self) -> dict[str, Any]:
        return {"enum": [*self.options, UNKNOWN]}


class YesNo(Choice):
    """A choice between the sentences `yes` and `no`."""

    syntax = "yes | no"

    def __init__(self, label: str, *, yes: str, no: str, **keywords: Any) -> None:
        super().__init__(label, {True: yes, False: no}, **keywords)

    def validate(self, value: Any) -> bool:
        if (boolean := _BOOLEANS.get(normalize_text(str(value)))) is None:
            raise ValueError(S_("Expected yes, no or unknown. Put other text under notes."))
        return boolean

    def build_json_schema(self) -> dict[str, Any]:
        return {"enum": [True, False, "yes", "no", UNKNOWN]}


class Number(AnswerField):
    """A number in the fixed `unit`, optionally for each `period`, such as `minute`.

    `statement` reports it, with the field `{number}`.
    """

    kind = "number"
    syntax = N_("a number")

    def __init__(
        self,
        label: str,
        *,
        unit: str,
        statement: str,
        period: str = "",
        allows_zero: bool = False,
        is_integer: bool = False,
        **keywords: Any,
    ) -> None:
        super().__init__(label, **keywords)
        self.unit, self.period, self.statement = unit, period, statement
        self.allows_zero, self.is_integer = allows_zero, is_integer

    def validate(self, value: Any) -> float | str:
        """An ambiguous number stays text, so that a contract that holds one still loads."""
        if isinstance(value, str) and _AMBIGUOUS_NUMBER.fullmatch(normalize_text(value)):
            return normalize_text(value)
        number = self.parse_number(value)
        if self.is_integer and not isinstance(number, int):
            raise ValueError(S_("Expected a whole number."))
        return number

    def parse_number(self, value: Any) -> float:
        """Return `value` in this field's unit, or raise `ValueError`."""
        return parse_number(value, self.unit, self.period, allows_zero=self.allows_zero)

    def parse(self, value: Any) -> ParsedAnswer:
        return UnconfirmedText(value) if isinstance(value, str) else super().parse(value)

    def build_json_schema(self) -> dict[str, Any]:
        return {"anyOf": [{"type": "number", "minimum": 0}, {"const": UNKNOWN}]}


class Quantity(AnswerField):
    """A limit: a number with one of `units`, or `none`. It parses to one `Amount`, or to none.

    `units` maps each unit to its label. `statement` reports a limit, with the field `{amount}`,
    and `no_limit` is the sentence for `none`. `example` shows the syntax.
    """

    kind = "quantity"
    is_repeatable: ClassVar[bool] = False

    def __init__(
        self,
        label: str,
        *,
        units: Mapping[str, str],
        statement: str,
        no_limit: str,
        example: str,
        **keywords: Any,
    ) -> None:
        super().__init__(label, **keywords)
        self.units, self.statement = units, statement
        self.no_limit, self.example = no_limit, example

    @property
    def syntax(self) -> str:
        return f"{self.example} | {NONE}"

    def validate(self, value: Any) -> str:
        if self.is_repeatable and isinstance(value, list):
            return ", ".join(map(convert_to_text, value))
        return convert_to_text(value)

    def parse(self, value: Any) -> ParsedAnswer:
        if value is None:
            return None
        if (text := normalize_text(value)) in _NO_LIMIT_KEYWORDS:
            return ()
        try:
            parts = re.split(_RATE_SEPARATOR, text) if self.is_repeatable else [text]
            return tuple(map(self._parse_amount, parts))
        except ValueError:
            return UnconfirmedText(value)

    def serialize_amount(self, amount: Amount) -> str:
        """Return `amount` in the syntax of a contract."""
        return f"{serialize_number(amount.number)} {amount.unit}"

    def get_unit_pattern(self, unit: str) -> str:
        """Return a pattern for the words that may surround a number of `unit`."""
        return build_unit_pattern(unit)

    def parse_row(self, text: str, unit: str) -> Amount:
        """Return the amount that `text` and the chosen `unit` give, or raise `ValueError`."""
        numeral, unit_text = split_quantity(text)
        if unit_text and not re.fullmatch(self.get_unit_pattern(unit), unit_text):
            raise ValueError(S_("Type only the number here, and choose its unit from the list."))
        return Amount(parse_number(numeral or text), unit)

    def _parse_amount(self, text: str) -> Amount:
        numeral, unit_text = split_quantity(text)
        units = [
            unit
            for unit in self._list_candidate_units(unit_text)
            if re.fullmatch(self.get_unit_pattern(unit), unit_text)
        ]
        if len(units) != 1:  # A number with no unit, or with a measure word, fits several.
            raise ValueError(S_("Expected a number and a unit."))
        return Amount(parse_number(numeral), units[0])

    def _list_candidate_units(self, unit_text: str) -> list[str]:
        return [unit for unit in self.units if unit_text in list_unit_spellings(unit)]


class Rates(Quantity):
    """One or more limits of the form `60/minute`, separated by commas, or `none`."""

    is_repeatable = True

    def serialize_amount(self, amount: Amount) -> str:
        return f"{serialize_number(amount.number)}/{amount.unit}"

    def build_json_schema(self) -> dict[str, Any]:
        return {"type": ["string", "array"], "items": {"type": "string"}}

    def get_unit_pattern(self, unit: str) -> str:
        return build_unit_pattern("calls", unit)

    def _list_candidate_units(self, unit_text: str) -> list[str]:
        digits = re.search(r"[1-9][0-9]{0,5}", unit_text)
        period_count = int(digits[0]) if digits else 1
        return [
            period if period_count == 1 else f"{period_count} {period}s"
            for period in PERIOD_SECONDS
            if any(spelling in unit_text for spelling in list_unit_spellings(period))
        ]


class Items(AnswerField):
    """Any of `options`, which maps each value to its label, or `none`.

    `statement` reports the items, with the field `{items}`. `no_items` is the sentence for `none`.
    """

    kind = "items"

    def __init__(
        self,
        label: str,
        options: Mapping[str, str],
        *,
        statement: str,
        no_items: str,
        **keywords: Any,
    ) -> None:
        super().__init__(label, **keywords)
        self.options, self.statement, self.no_items = options, statement, no_items

    @property
    def syntax(self) -> str:
        options = ", ".join(self.options)
        return f"[{options}] | {NONE}"

    def validate(self, value: Any) -> list[str]:
        items = value if isinstance(value, list) else re.split("[,，、]", convert_to_text(value))
        return [text for item in items if (text := convert_to_text(item))]

    def parse(self, value: Any) -> ParsedAnswer:
        if value is None:
            return None
        identifiers = tuple(dict.fromkeys(map(_to_identifier, value)))
        if identifiers == (NONE,):
            return ()
        if all(identifier in self.options for identifier in identifiers):
            return identifiers
        return UnconfirmedText(", ".join(value))

    def build_json_schema(self) -> dict[str, Any]:
        items = {"type": "array", "items": {"enum": [*self.options]}}
        return {"anyOf": [items, {"enum": [NONE, UNKNOWN]}]}


def parse_number(
    value: Any, unit: str = "", period: str = "", *, allows_zero: bool = False
) -> float:
    """Return `value` as a positive number, an `int` if it is whole, or raise `ValueError`.

    Text may name `unit` and `period`, or another unit of time. `allows_zero` also accepts 0.
    """
    if isinstance(value, str):
        value = _convert_numeral(value, unit, period)
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if math.isnan(number):
        raise ValueError(S_("Expected one number, such as 2500 or 2.5."))
    if number < 0 or (number == 0 and not allows_zero):
        raise ValueError(S_("Expected a number greater than 0."))
    if number > MAX_NUMBER:
        raise ValueError(S_("Expected a number of at most 1,000,000,000,000."))
    return int(number) if number.is_integer() else number


def _convert_numeral(text: str, unit: str, period: str) -> Decimal | str:
    """Return the value of `text` in `unit`, or `text` itself for `float`, which reads `1e3`."""
    if text.isascii() and text.isdecimal():
        return text
    numeral, unit_text = split_quantity(text)
    if _AMBIGUOUS_NUMBER.fullmatch(numeral):
        raise _build_ambiguity_error(numeral)
    is_in_unit = not unit_text or re.fullmatch(build_unit_pattern(unit, period), unit_text)
    scale = Decimal(1) if is_in_unit else get_unit_scale(unit_text, [unit])
    number = parse_numeral(numeral)
    return normalize_text(text) if number is None or scale is None else number * scale


def serialize_number(number: float) -> str:
    """Return text that `parse_number` reads as `number`."""
    text = f"{number:.12f}".rstrip("0").rstrip(".")
    return f"{text}0" if _AMBIGUOUS_NUMBER.fullmatch(text) else text


def describe_ambiguous_number(text: str) -> str:
    """Return the message for `text` such as 1.000, whose point may separate thousands."""
    return str(_build_ambiguity_error(text))


def _build_ambiguity_error(text: str) -> AmbiguousNumberError:
    return AmbiguousNumberError(text, Decimal(text), Decimal(text.replace(".", "")))


def get_period_seconds(unit: str) -> int:
    """Return the length of `unit`, the period of a rate, such as `hour` or `15 minutes`."""
    period_count, _separator, period = unit.rpartition(" ")
    return int(period_count or 1) * PERIOD_SECONDS[period.removesuffix("s")]


def convert_to_text(value: Any) -> str:
    """Return the scalar `value` as text. YAML reads `200` and `no` as other types."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict | list) or value is None:
        raise ValueError(S_("Expected text. Put it in quotes."))
    return str(value).strip()


def _to_identifier(text: str) -> str:
    return re.sub(r"[ -]", "_", normalize_text(text))
