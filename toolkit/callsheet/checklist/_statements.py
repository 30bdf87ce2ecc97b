"""The sentences that an answer consists of, each with its source."""

from typing import Literal, NamedTuple

from callsheet._i18n import _, join_sentences
from callsheet._stored_text import translate_stored
from callsheet._text import to_single_line
from callsheet.checklist._context import ReviewContext, get_answer
from callsheet.checklist._formatting import (
    format_amount,
    format_names,
    format_rounded,
    join_clauses,
)
from callsheet.contract._review_fields import (
    Amount,
    AnswerField,
    Choice,
    Items,
    Name,
    Number,
    ParsedAnswer,
    Quantity,
    UnconfirmedText,
    describe_ambiguous_number,
)
from callsheet.contract._review_section import ANSWER_FIELDS

type Source = Literal["observed", "enforced", "told", "open"]

SOURCES_BY_STRENGTH: tuple[Source, ...] = ("open", "told", "enforced", "observed")
"""An answer has the source of its weakest statement, unless one is decisive and none is open."""


class Statement(NamedTuple):
    """A fact, or an open question. `keys` are the typed answers that it reports or asks for.

    A statement whose `source` is `None`, such as a name, has no effect on its question.
    """

    text: str
    source: Source | None
    keys: tuple[str, ...] = ()
    is_decisive: bool = False
    """Whether this statement answers the question, whatever else was told."""


NOT_APPLICABLE = Statement("", None)
"""Marks a question that this feature need not answer."""


def quote_contract(context: ReviewContext, text: str) -> Statement:
    """Return `text` as a fact from the file, which is only told unless Callsheet enforces it."""
    return Statement(text, "enforced" if context.is_enforced else "told")


def require_answer(context: ReviewContext, key: str) -> Statement:
    """Return the typed answer under `key`, or the open question that asks for it."""
    field, value = ANSWER_FIELDS[key], get_answer(context.answers, key)
    if value is None:
        return Statement(_(field.label), "open", (key,))
    if isinstance(value, UnconfirmedText):
        return Statement(
            join_sentences(_(field.label), describe_answer(context, key)), "open", (key,)
        )
    source: Source | None = None if isinstance(field, Name) else "told"
    return Statement(describe_answer(context, key), source, (key,))


def offer_answer(context: ReviewContext, key: str) -> Statement:
    """Return the answer under the optional `key`, or an empty statement if there is none."""
    if get_answer(context.answers, key) is None:
        return Statement("", None, (key,))
    return require_answer(context, key)


def describe_answer(context: ReviewContext, key: str) -> str:
    """Return the sentence that reports the value under `key`."""
    return describe_value(ANSWER_FIELDS[key], get_answer(context.answers, key))


def describe_value(field: AnswerField, value: ParsedAnswer) -> str:
    """Return the sentence that reports `value`, a parsed answer to `field`."""
    match field, value:
        case Number(), UnconfirmedText(text):
            return translate_stored(describe_ambiguous_number(text))
        case _, UnconfirmedText(text):
            text = to_single_line(text)
            return _(t"The file says “{text}”. The review does not interpret text, so confirm it.")
        case Choice(), _:
            return _(field.options[value])
        case Number(), int() | float():
            return _(field.statement, number=format_rounded(value))
        case Quantity(), tuple():
            amounts = [format_amount(field, each) for each in value if isinstance(each, Amount)]
            amount = format_names(amounts, len(amounts))
            return _(field.statement, amount=amount) if amounts else _(field.no_limit)
        case Items(), tuple():
            items = join_clauses(_(field.options[str(item)]) for item in value)
            return _(field.statement, items=items) if value else _(field.no_items)
    name = to_single_line(str(value))
    return _(t"Name: “{name}”.")
