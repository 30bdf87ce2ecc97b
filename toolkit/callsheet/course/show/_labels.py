"""Translate the captions and labels that a lesson's code cells pass to pictures.

The code cells are the same in every language. Their labels are in the lesson's catalog, where an
f-string is a message with placeholders.
"""

import re
from functools import cache

from callsheet._i18n import PLACEHOLDER_PATTERN, fill_placeholders, get_label_messages, get_language

_lesson_name = ""


def set_label_catalog(lesson_name: str) -> None:
    """Translate labels with the catalog of `lesson_name`, the lesson that this kernel runs."""
    global _lesson_name
    _lesson_name = lesson_name


def translate_label(label: str) -> str:
    """Return the translation of `label`, or `label` itself if it is not in the catalog."""
    if get_language() == "en" or not _lesson_name:
        return label
    messages = get_label_messages(_lesson_name)
    if label in messages:
        return messages[label]
    # The longest message is the most specific.
    for text in sorted(messages, key=len, reverse=True):
        if "{" in text and (match := compile_label_pattern(text).fullmatch(label)):
            values = [messages.get(value, value) for value in match.groups()]
            fields = dict(zip(re.findall(PLACEHOLDER_PATTERN, text), values, strict=True))
            return fill_placeholders(messages[text], fields)
    return label


@cache
def compile_label_pattern(text: str) -> re.Pattern[str]:
    """Return a pattern for the message `text`, with one group for each placeholder."""
    literals = re.split(PLACEHOLDER_PATTERN, text)[::2]
    return re.compile("(.{1,200}?)".join(map(re.escape, literals)))
