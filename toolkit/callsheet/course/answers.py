"""Compare a typed word, number or dictionary. Letter case and extra spaces never matter."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from callsheet._i18n import _
from callsheet.course.exercise import WrongAnswer

_MAX_QUOTED_LENGTH = 80
_YES_NO_SPELLINGS = {
    **dict.fromkeys(("y", "true", "是"), "yes"),
    **dict.fromkeys(("n", "false", "否"), "no"),
}


def normalize_answer(answer: Any) -> str:
    """The canonical spelling of `answer`: `404`, `404.0` and `" 404 "` have the same one."""
    text = unicodedata.normalize("NFKC", str(answer)).casefold().replace("_", " ")
    text = " ".join(text.split()).strip("\"'`“”‘’「」 ").rstrip(".。")
    if re.fullmatch(r"-?\d{1,15}([.,]\d{1,2}|\.\d+)?", text):
        return f"{float(text.replace(',', '.')):.15g}"
    return _YES_NO_SPELLINGS.get(text, text)


def is_blank(answer: Any) -> bool:
    """Whether `answer` is `...`, or text that holds only placeholder characters."""
    return answer is ... or (isinstance(answer, str) and not answer.strip(" \n._…。"))


def matches_answer(answer: Any, *accepted: Any) -> bool:
    """Whether `answer` is a spelling of any of `accepted`."""
    return normalize_answer(answer) in map(normalize_answer, accepted)


def expect_answer(
    answer: Any,
    *accepted: Any,
    otherwise: str,
    mistakes: Mapping[Any, str] | None = None,
    label: str = "",
) -> None:
    """Raise `WrongAnswer` unless `answer` matches one of `accepted`.

    `mistakes` maps a known wrong answer, or a tuple of them, to its message. Any other wrong
    answer gets the message `otherwise`. `label` names the dictionary key that is being checked.
    """
    if matches_answer(answer, *accepted):
        return
    quoted = str(answer)[:_MAX_QUOTED_LENGTH]
    message = _(t"You answered `{quoted}`. {otherwise}")
    for wrong_answers, explanation in (mistakes or {}).items():
        spellings = wrong_answers if isinstance(wrong_answers, tuple) else (wrong_answers,)
        if matches_answer(answer, *spellings):
            message = explanation
            break
    raise WrongAnswer(_(t"`{label}`: {message}") if label else message)


def get_form_values(answer: Any, *labels: Any) -> list[Any]:
    """The values of the dictionary `answer`, in the order of `labels`.

    Raises `WrongAnswer` if `answer` is not a dictionary, or a value is missing or blank.
    """
    if not isinstance(answer, Mapping):
        raise WrongAnswer(
            _("Pass the whole dictionary, from `{` to `}`, with your answers after the colons.")
        )
    values = {normalize_answer(label): value for label, value in answer.items()}
    for label in labels:
        if normalize_answer(label) not in values:
            raise WrongAnswer(
                _(t"The dictionary has lost its line for `{label}`. Put that line back.")
            )
        if is_blank(values[normalize_answer(label)]):
            raise WrongAnswer(
                _(t"`{label}` is still blank. Fill in every line, then run the cell again.")
            )
    return [values[normalize_answer(label)] for label in labels]
