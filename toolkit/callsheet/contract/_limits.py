"""The contract keys that restrict calls and their results: `limits`, `rate_limit` and `hide`."""

import re
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from callsheet._i18n import S_
from callsheet._json import is_number, to_decimal
from callsheet.contract._section import AsList, Lowercase, Section

WILDCARD = "*"
MAX_AMOUNT_DIGITS = 40
"""On each side of the decimal point. It bounds the precision that an exact sum needs."""

PERIOD_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}

_PERIOD_ABBREVIATIONS = {"s": "second", "sec": "second", "min": "minute", "h": "hour", "d": "day"}
_RATE_PATTERN = re.compile(
    r"([1-9][0-9]{0,8}) *(?:requests? *|calls? *)?(?:/|per ) *([1-9][0-9]{0,4})? *([a-z]+?)s?"
)


class RequestRate(NamedTuple):
    """At most `request_count` requests in any interval of `seconds`."""

    request_count: int
    seconds: int


def parse_rate(text: str) -> RequestRate:
    """Parse `text`, such as `60/minute` or `100 per 10 seconds`. Raises `ValueError`."""
    if match := _RATE_PATTERN.fullmatch(text.strip().lower()):
        period = _PERIOD_ABBREVIATIONS.get(match[3], match[3])
        if period in PERIOD_SECONDS:
            return RequestRate(int(match[1]), int(match[2] or 1) * PERIOD_SECONDS[period])
    raise ValueError(
        S_(
            "Expected a whole number of requests per second, minute, hour or day, such as "
            "60/minute."
        )
    )


def is_valid_amount(amount: Decimal) -> bool:
    """Return whether `amount` is finite, not negative, and within `MAX_AMOUNT_DIGITS`."""
    exponent = amount.as_tuple().exponent
    if not isinstance(exponent, int):  # NaN or an infinity.
        return False
    return amount >= 0 and exponent >= -MAX_AMOUNT_DIGITS and amount.adjusted() < MAX_AMOUNT_DIGITS


def _validate_rate(value: Any) -> str:
    parse_rate(str(value))
    return str(value).strip()


def _validate_field_path(path: str) -> str:
    path = path.strip()
    has_invalid_key = any(
        not key or key != key.strip() or (WILDCARD in key and key != WILDCARD)
        for key in path.split(".")
    )
    if has_invalid_key or path.startswith(("$.", "/")) or re.search(r"[\[\],，]", path):
        raise ValueError(
            S_(
                "Expected a dotted path, such as customer.email. For every item of a list, "
                "write items.*.phone."
            )
        )
    return path


def _validate_maximum(value: Any) -> Any:
    if not (is_number(value) and is_valid_amount(to_decimal(value))):
        raise ValueError(S_("Expected a plain number that is not negative, with no unit or comma."))
    return value


FieldPath = Annotated[str, AfterValidator(_validate_field_path)]
FieldPaths = Annotated[list[FieldPath], AsList]
RateLimit = Annotated[str, BeforeValidator(_validate_rate)]
_Maximum = Annotated[
    Any, AfterValidator(_validate_maximum), WithJsonSchema({"type": "number", "minimum": 0})
]


class Limit(Section):
    """A maximum for the sum of an argument, or for the number of calls."""

    field: FieldPath | None = Field(None, description="An argument, such as body.amount_cents")
    max: _Maximum = Field(None, description="The largest sum of `field`")
    calls: int | None = Field(None, ge=0, strict=True, description="The most calls")
    per: Annotated[Literal["call", "hour", "day"], Lowercase] = Field(
        "call", description="An hour or a day is a rolling window"
    )

    @model_validator(mode="after")
    def _check_key_combination(self) -> Self:
        if self.model_fields_set - {"per"} not in ({"field", "max"}, {"calls"}):
            raise ValueError(S_("Give 'field' with 'max', or else 'calls'."))
        if self.calls is not None and self.per == "call":
            raise ValueError("'calls' needs 'per: hour' or 'per: day'.")
        return self

    @property
    def maximum(self) -> Decimal:
        """The exact value of `max` or of `calls`."""
        return to_decimal(self.max if self.calls is None else self.calls)

    @property
    def window_seconds(self) -> int:
        """The length of the rolling window, or 0 for a limit on each call."""
        return PERIOD_SECONDS.get(self.per, 0)
