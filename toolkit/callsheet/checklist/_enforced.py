"""Compare the limits that a person stated with the contract's `limits`, `rate_limit` and `hide`."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from callsheet._i18n import N_, _
from callsheet._json import is_number, to_decimal
from callsheet._text import split_words
from callsheet.checklist._context import ReviewContext, get_answer
from callsheet.checklist._formatting import format_amount, format_calls, format_name, format_names
from callsheet.checklist._statements import Statement, offer_answer, quote_contract, require_answer
from callsheet.contract import Operation
from callsheet.contract._limits import Limit
from callsheet.contract._loose_json import as_mapping
from callsheet.contract._review_fields import Amount, Items, Quantity, get_period_seconds
from callsheet.contract._review_section import ANSWER_FIELDS

_COUNT_UNITS = ("records", "messages")
_COUNT_WORDS = {"quantity", "qty", "count"}
_MINOR_UNIT_WORDS = {"cent", "cents", "pence", "minor"}
_MONEY_WORDS = {"amount", "price", "total"} | _MINOR_UNIT_WORDS
_ZERO_DECIMAL_CURRENCIES = ("JPY", "KRW")
_CALL_LIMIT_TEMPLATES = {
    "call": N_("{calls} in one call"),
    "hour": N_("{calls} in an hour"),
    "day": N_("{calls} in a day"),
}
_FIELD_LIMIT_TEMPLATES = {
    "call": N_("{maximum} of {path} in one call"),
    "hour": N_("{maximum} of {path} in an hour"),
    "day": N_("{maximum} of {path} in a day"),
}
# Searched in the words of a field's path. A kind that is not listed matches any path.
_PERSONAL_FIELD_PATTERNS = {
    "name": r"name",
    "email": r"mail",
    "phone": r"phone|mobile|\btel\b",
    "address": r"(?<!mail )(?<!ip )\baddr|street|shipping|billing",
    "birth_date": r"birth|\bdob\b",
    "account_id": r"\bid\b|login|account|user",
    "ip_address": r"\bip\b",
    "card_last_four": r"last ?(4|four)|card",
    "payment_card": r"card|\bpan\b",
    "bank_account": r"bank|iban|account",
    "government_id": r"ssn|passport|national|government|tax|licen[cs]e",
    "password": r"pass|secret|\bpin\b",
}
_UNAMBIGUOUS_KINDS = ("email", "phone", "birth_date")


def find_broken_promises(context: ReviewContext, question_id: str) -> list[str]:
    """Return a sentence for each stated limit of `question_id` that Callsheet would not apply."""
    find_gaps = {
        "largest_write": _find_write_limit_gaps,
        "rate_limit": _find_pacing_gaps,
        "personal_fields": _find_hiding_gaps,
    }[question_id]
    return list(find_gaps(context)) if context.is_enforced else []


def describe_pacing(context: ReviewContext) -> Iterator[Statement]:
    if not (rate := context.contract.rate_limit):
        return
    limits = context.get_amounts("rate_limit") or ()
    is_sufficient = bool(limits) and all(_is_paced_within(context, limit) for limit in limits)
    statement = quote_contract(context, _(t"Each client sends at most {rate}."))
    yield statement._replace(is_decisive=is_sufficient and not context.same_api_contracts)


def _find_pacing_gaps(context: ReviewContext) -> Iterator[str]:
    """A contract has one rate, so only the limit with the shortest period must be paced."""
    if not (limits := context.get_amounts("rate_limit")):
        return
    limit = min(limits, key=lambda each: (get_period_seconds(each.unit), each.number))
    stated, rate = _format_answer("rate_limit", limit), context.contract.rate_limit
    if not rate:
        yield _(t"The API allows {stated}, but the contract has no rate_limit of its own.")
    elif not _is_paced_within(context, limit):
        yield _(t"The API allows {stated}, but the contract's rate_limit, {rate}, allows more.")


def _is_paced_within(context: ReviewContext, limit: Amount) -> bool:
    if (rate := context.contract.request_rate) is None:
        return False
    window_count = math.ceil(get_period_seconds(limit.unit) / rate.seconds)
    return rate.request_count * window_count <= limit.number


def describe_write_limits(context: ReviewContext) -> Iterator[Statement]:
    stated = context.get_amounts("largest_write")
    is_unanswered = get_answer(context.answers, "largest_write") is None
    is_decisive = context.is_enforced and _has_complete_limits(context)
    is_optional = is_unanswered and is_decisive
    yield (offer_answer if is_optional else require_answer)(context, "largest_write")
    if context.is_enforced and any(_depends_on_unit(context, each) for each in stated or ()):
        yield require_answer(context, "amounts_in_cents")
    for name, operation in context.writes.items():
        if limits := format_names(map(_format_limit, operation.limits)):
            statement = quote_contract(context, _(t"The contract limits {name} to {limits}."))
            yield statement._replace(is_decisive=is_decisive)


def _has_complete_limits(context: ReviewContext) -> bool:
    """Return whether the contract's limits answer the question about the largest write."""
    writes = context.writes.values()
    if get_answer(context.answers, "largest_write") is None:
        is_each_limited = bool(writes) and all(map(_get_maxima, writes))
        return is_each_limited and not _list_unlimited_money_writes(context)
    stated = context.get_amounts("largest_write") or ()
    # A write with no declared fields could hold any amount.
    has_unknown_arguments = any(
        not (_get_maxima(each) or [*_list_arguments(each)]) for each in writes
    )
    return (
        any(_select_maxima(context, amount) for amount in stated)
        and not has_unknown_arguments
        and not find_broken_promises(context, "largest_write")
    )


def _find_write_limit_gaps(context: ReviewContext) -> Iterator[str]:
    for amount in (context.get_amounts("largest_write") or ()) if context.writes else ():
        stated, maxima = _format_answer("largest_write", amount), _select_maxima(context, amount)
        if amount.unit in _COUNT_UNITS:
            # One call is one write, and `limits` cannot say more about a single record.
            unlimited = [] if maxima or amount.number == 1 else list(context.writes)
        else:
            unlimited = _list_unlimited_money_writes(context) or (
                [] if maxima else [*context.writes]
            )
        if names := format_names(unlimited):
            yield _(t"The answer is {stated}, but the contract sets no such limit on {names}.")
        for (name, path), maximum in maxima.items():
            if maximum > to_decimal(amount.number) * _get_scale(context, amount):
                yield _(t"The answer is {stated}, but {name} allows {maximum:,f} in {path}.")


def _select_maxima(context: ReviewContext, amount: Amount) -> dict[tuple[str, str], Decimal]:
    """Return the maxima that `amount` is compared with, by operation name and argument path."""
    selected: dict[tuple[str, str], Decimal] = {}
    for name, operation in context.writes.items():
        maxima = _get_maxima(operation)
        money = {path: each for path, each in maxima.items() if _has_word(path, _MONEY_WORDS)}
        counts = {path: each for path, each in maxima.items() if _has_word(path, _COUNT_WORDS)}
        others = {path: each for path, each in maxima.items() if path not in money | counts}
        if amount.unit in _COUNT_UNITS:
            maxima = counts or _get_max_items(operation) or (others if amount.number > 1 else {})
        else:
            maxima = money or others
        selected |= {(name, path): maximum for path, maximum in maxima.items()}
    return selected


def _get_maxima(operation: Operation) -> dict[str, Decimal]:
    """Return the lowest maximum of each limited argument. A window also bounds a single call."""
    limits = sorted(operation.limits, key=lambda limit: limit.maximum, reverse=True)
    return {limit.field: limit.maximum for limit in limits if limit.field}


def _get_max_items(operation: Operation) -> dict[str, Decimal]:
    return {
        path: to_decimal(schema["maxItems"])
        for path, schema in _list_arguments(operation)
        if is_number(schema.get("maxItems"))
    }


def _list_arguments(operation: Operation) -> Iterator[tuple[str, dict[str, Any]]]:
    for prefix, schema in (("", operation.params), ("body.", operation.body)):
        for name, argument in as_mapping(as_mapping(schema).get("properties")).items():
            yield prefix + name, dict(as_mapping(argument))


def _list_unlimited_money_writes(context: ReviewContext) -> list[str]:
    return [
        name
        for name, operation in context.writes.items()
        if any(_has_word(path, _MONEY_WORDS) for path, _ in _list_arguments(operation))
        and not any(_has_word(path, _MONEY_WORDS) for path in _get_maxima(operation))
    ]


def _get_scale(context: ReviewContext, amount: Amount) -> int:
    """Return how many of the API's units make one of `amount`, or the most if that is unknown."""
    if amount.unit in (*_COUNT_UNITS, *_ZERO_DECIMAL_CURRENCIES):
        return 1
    return 1 if context.answers.amounts_in_cents is False else 100


def _depends_on_unit(context: ReviewContext, amount: Amount) -> bool:
    """Return whether a maximum is within `amount` only if the API counts in cents."""
    number = to_decimal(amount.number)
    return amount.unit not in (*_COUNT_UNITS, *_ZERO_DECIMAL_CURRENCIES) and any(
        number < maximum <= number * 100 and not _has_word(path, _MINOR_UNIT_WORDS)
        for (_, path), maximum in _select_maxima(context, amount).items()
    )


def _has_word(path: str, words: set[str]) -> bool:
    return not words.isdisjoint(split_words(path))


def _format_limit(limit: Limit) -> str:
    if limit.field is None:
        return _(_CALL_LIMIT_TEMPLATES[limit.per], calls=format_calls(float(limit.maximum)))
    return _(_FIELD_LIMIT_TEMPLATES[limit.per], maximum=f"{limit.maximum:,f}", path=limit.field)


def _format_answer(key: str, amount: Amount) -> str:
    field = ANSWER_FIELDS[key]
    assert isinstance(field, Quantity)
    return format_amount(field, amount)


def describe_hiding(context: ReviewContext) -> Iterator[Statement]:
    """`hide` does not say which personal fields remain, so it never closes the question alone."""
    hides_personal_field = any(
        _is_kind(path, kind)
        for path in _list_hidden_paths(context)
        for kind in (*_PERSONAL_FIELD_PATTERNS, *_get_items(context, "hidden_fields"))
    )
    is_decisive = hides_personal_field and not find_broken_promises(context, "personal_fields")
    scopes = {_("every response"): context.contract.hide}
    scopes |= {name: operation.hide for name, operation in context.operations.items()}
    for scope, paths in scopes.items():
        if names := format_names(paths, 12):
            statement = quote_contract(context, _(t"The contract hides {names} in {scope}."))
            yield statement._replace(is_decisive=is_decisive)
    if context.is_enforced:
        yield offer_answer(context, "hidden_fields")


def _find_hiding_gaps(context: ReviewContext) -> Iterator[str]:
    field, hidden_paths = ANSWER_FIELDS["hidden_fields"], _list_hidden_paths(context)
    assert isinstance(field, Items)
    for kind in _get_items(context, "hidden_fields"):
        if not any(_is_kind(path, kind) for path in hidden_paths):
            label = _(field.options[kind])
            yield _(t"“{label}” is said to be hidden, but no path under hide names it.")
    if not isinstance(get_answer(context.answers, "personal_fields"), tuple):
        return
    omitted_kinds = set(_UNAMBIGUOUS_KINDS).difference(_get_items(context, "personal_fields"))
    for name, operation in context.operations.items():
        hidden_keys = {
            path.rpartition(".")[2] for path in (*context.contract.hide, *operation.hide)
        }
        for path in operation.required:
            last_word = "".join(split_words(path)[-1:])
            is_omitted = any(_is_kind(last_word, kind) for kind in omitted_kinds)
            if is_omitted and hidden_keys.isdisjoint(path.split(".")):
                shown_path = format_name(path)
                yield _(t"The answer leaves out {shown_path}, but {name} returns it, unhidden.")


def _list_hidden_paths(context: ReviewContext) -> list[str]:
    operations = context.operations.values()
    return [*context.contract.hide, *(path for each in operations for path in each.hide)]


def _is_kind(path: str, kind: str) -> bool:
    words = " ".join(split_words(path))
    return re.search(_PERSONAL_FIELD_PATTERNS.get(kind, ""), words) is not None


def _get_items(context: ReviewContext, key: str) -> list[str]:
    items = get_answer(context.answers, key)
    return [item for item in items if isinstance(item, str)] if isinstance(items, tuple) else []
