"""Assertions that the graders of Part 2 share. Each raises `WrongAnswer`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from callsheet._i18n import _
from callsheet.course.answers import expect_answer, get_form_values
from callsheet.course.exercise import WrongAnswer
from callsheet.mock import Exchange, PracticeAPI

MAX_REPR_LENGTH = 80


class ExpectedChoice(NamedTuple):
    """The `accepted` spellings of one form value, and the `hint` for any other value."""

    accepted: Sequence[str]
    hint: str


def format_repr(value: object) -> str:
    """Return a truncated `repr` of `value` that is safe between backticks."""
    text = repr(value).replace("`", "'")
    return text if len(text) <= MAX_REPR_LENGTH else f"{text[:MAX_REPR_LENGTH]}…"


def require_choices(answer: Any, choices: Mapping[Any, ExpectedChoice]) -> None:
    """Require that the form `answer` has an accepted value for each label of `choices`."""
    for (label, choice), value in zip(
        choices.items(), get_form_values(answer, *choices), strict=True
    ):
        expect_answer(value, *choice.accepted, otherwise=choice.hint, label=str(label))


def require_return_value(actual: Any, expected: Any, hint: str) -> None:
    """Require that `actual` equals `expected`, with `True` unequal to 1, or show `hint`."""
    if isinstance(actual, bool) == isinstance(expected, bool) and actual == expected:
        return
    if actual is None:
        hint = _(t"{hint} If you did not mean to return `None`, look for a path with no `return`.")
    elif isinstance(expected, bool) and not isinstance(actual, bool):
        hint = _("Return `True` or `False`.")
    value = format_repr(actual)
    raise WrongAnswer(_(t"Your function returned `{value}`. {hint}"))


def require_one_request(api: PracticeAPI) -> Exchange:
    """Return the only exchange in the log of `api`."""
    if (count := len(api.log)) != 1:
        raise WrongAnswer(_(t"The API received {count} requests. Send exactly one."))
    return api.log[0]


def require_no_other_writes(log: Sequence[Exchange], allowed_route: str | None = None) -> None:
    """Require that every request in `log` is a GET or matches `allowed_route`."""
    for exchange in log:
        if exchange.method != "GET" and not (allowed_route and exchange.matches(allowed_route)):
            method, path = exchange.method, exchange.path
            raise WrongAnswer(
                _(t"Your code sent `{method} {path}`, which is not part of the task.")
            )
