"""Format numbers, durations, lists of names and punctuation for a report."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

from callsheet._i18n import N_, _, join_list
from callsheet._text import to_single_line
from callsheet.contract._review_fields import Amount, Quantity

MAX_NAME_LENGTH = 120
RATE_UNIT_TEMPLATES = {
    "seconds": N_("calls every {count} seconds"),
    "minutes": N_("calls every {count} minutes"),
    "hours": N_("calls every {count} hours"),
    "days": N_("calls every {count} days"),
    "weeks": N_("calls every {count} weeks"),
    "months": N_("calls every {count} months"),
}
"""The labels of the periods that a contract may state, besides those that a form lists."""

_DURATION_TEMPLATES = {
    86_400: N_("{count} days"),
    3600: N_("{count} hours"),
    60: N_("{count} minutes"),
}


def format_name(name: str, max_length: int = MAX_NAME_LENGTH) -> str:
    """Return `name` as one line of at most `max_length` characters, plus an ellipsis if cut."""
    line = to_single_line(name)
    return line if len(line) <= max_length else f"{line[:max_length]}…"


def format_names(names: Iterable[str], max_count: int = 6) -> str:
    """Return the distinct `names` as `a, b and c`. Those past `max_count` are only counted."""
    distinct = list(dict.fromkeys(names))
    shown = [format_name(name) for name in distinct[:max_count]]
    if len(distinct) > max_count:
        leading, omitted_count = join_list(shown), len(distinct) - max_count
        return _(t"{leading} and {omitted_count:,} more")
    return join_list(shown, "and") if len(shown) > 1 else "".join(shown)


def format_request(method: str, path: str) -> str:
    """Return `method` and `path`, with percent-encoded non-ASCII words, such as Chinese, decoded.

    Other escapes stay, so the result contains no control character and no additional delimiter.
    """

    def decode_word(match: re.Match[str]) -> str:
        word = unquote(match[0])
        return word if word.isalnum() else match[0]

    return f"{method} {re.sub('(?:%[89A-Fa-f][0-9A-Fa-f])+', decode_word, path)}"


def format_labelled(label: str, text: str) -> str:
    return _(t"{label}: {text}")


def format_label(label: str) -> str:
    return _(t"{label}:")


def format_detail(text: str, detail: str) -> str:
    """Return `text`, with `detail` in parentheses unless it is empty."""
    return _(t"{text} ({detail})") if detail else text


def format_sentence(phrase: str) -> str:
    """Return `phrase` with a full stop, unless it is a question."""
    return phrase if phrase.endswith(("?", "？")) else _(t"{phrase}.")


def join_clauses(clauses: Iterable[str]) -> str:
    return _("; ").join(clauses)


def format_rounded(number: float) -> str:
    """Return `number` with grouped thousands and at most two decimal places that matter."""
    return f"{number:,.2f}".rstrip("0").rstrip(".") if number >= 0.1 else f"{number:.2g}"


def format_count(number: float, singular: str, plural: str) -> str:
    """Translate the template `singular` or `plural`, as `number` requires, and fill `{count}`."""
    count = format_rounded(number)
    return _(singular if count == "1" else plural).format(count=count)


def format_calls(number: float) -> str:
    return format_count(number, N_("{count} call"), N_("{count} calls"))


def format_attempts(number: int) -> str:
    return format_count(number, N_("{count} attempt"), N_("{count} attempts"))


def format_duration(seconds: float) -> str:
    """Return `seconds` in the largest unit of which it holds at least two."""
    for unit_seconds, template in _DURATION_TEMPLATES.items():
        if seconds >= 2 * unit_seconds:
            return _(template, count=format_rounded(round(seconds / unit_seconds, 1)))
    return format_count(seconds, N_("{count} second"), N_("{count} seconds"))


def get_unit_label(field: Quantity, unit: str) -> str:
    """Return the label of `unit`. A rate may have a period that `field` does not list."""
    if unit in field.units:
        return _(field.units[unit])
    period_count, period = unit.split()
    return _(RATE_UNIT_TEMPLATES[period], count=period_count)


def format_amount(field: Quantity, amount: Amount) -> str:
    """Return `amount`, an answer to `field`, such as `60 calls a minute` or `1 record`."""
    count, label = format_rounded(amount.number), get_unit_label(field, amount.unit)
    if count == "1":
        noun, separator, remainder = label.partition(" ")
        label = noun.removesuffix("s") + separator + remainder
    return f"{count} {label}"
