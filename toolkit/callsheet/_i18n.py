"""Select the language, and translate marked messages. See docs/translating.md.

A message is looked up only in the catalog of the file that marks it, so two catalogs may
translate one English text differently. In English, no catalog is read.
"""

__lazy_modules__ = ["gettext", "json", "pathlib", "re"]

import gettext
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from string.templatelib import Interpolation, Template

type Language = Literal["en", "zh"]

LANGUAGE_VARIABLE = "CALLSHEET_LANG"
LANGUAGE_NAMES: dict[Language, str] = {"en": "English", "zh": "简体中文"}
LANGUAGE_TAGS: dict[Language, str] = {"en": "en", "zh": "zh-CN"}
LOCALES: dict[Language, str] = {"en": "en", "zh": "zh_CN"}
PLACEHOLDER_PATTERN = r"\{([A-Za-z_][\w.]*)\}"
SCRIPT_MESSAGES_ID = "<JavaScript messages>"
"""In a compiled catalog, the entry that holds the messages of its scripts, as a JSON object."""
LABEL_MESSAGES_ID = "<Code cell labels>"
"""Likewise, the entry that holds the labels of a lesson's code cells."""
STORED_MESSAGES_ID = "<Stored messages>"
"""Likewise, the entry that holds the messages that `S_` marks."""

_LANGUAGE_PATTERNS: dict[Language, str] = {
    "en": r"english|en(-[a-z]{2})?",
    "zh": r"chinese|(简体)?中文|cn|zh(-hans)?(-cn|-sg)?",
}
# The first pattern that matches the end of a file's path names its catalog.
_CATALOG_PATTERNS = (
    (r"course/lessons/_l(\d\d_\w+?)(_demos)?\.py", r"\1"),
    (r"course/lessons/_(fault_simulation|pictures|requests|reviewing|shop_tools)\.py", "part1"),
    (r"course/show/_glosses\.py", "part1"),
    (r"course/(lessons|harness)/\w+\.py", "part2"),
    (r"callsheet/(course/drill/.+|_drill_report\.py|cli/_drill\w*\.py)", "drill"),
    (r"callsheet/(checklist/.+|contract/.+|cli/_review\.py)", "review"),
    (r"callsheet/(_numbers|_stored_text|_yaml/reader)\.py", "review"),
    (r"tools/(browser_site/review.*|checklist_page\.py)", "review"),
    (r"tools/browser_site/.+", "browser"),
    (r"tools/(static_site\.py|usb_kit\.py|site_\w+(\.py|/.+))", "site"),
)
_DEFAULT_CATALOG = "course"
_CONVERSIONS: dict[str, Callable[[object], str]] = {"r": repr, "s": str, "a": ascii}
_LIST_SEPARATORS: dict[Language, str] = {"en": ", ", "zh": "、"}
_SENTENCE_SEPARATORS: dict[Language, str] = {"en": " ", "zh": ""}
_CONJUNCTIONS: dict[Language, dict[str, str]] = {
    "en": {"and": " and ", "or": " or "},
    "zh": {"and": " 和 ", "or": " 或 "},
}
_language_override: ContextVar[Language | None] = ContextVar("language", default=None)


class UnknownLanguageError(ValueError):
    """A language name that the course has no edition for."""


class DeferredMessage(str):
    """English text from `N_`, which `_` translates with the catalog of the file `source_path`."""

    source_path: str


@cache
def parse_language(name: str, origin: str = "The language") -> Language:
    """Return the language for `name`, such as `zh`, `zh-CN` or `zh_CN.UTF-8`.

    Raises `UnknownLanguageError`, whose message starts with `origin`, for any other language.
    """
    if name == "en":
        return "en"
    tag = name.strip().partition(".")[0].lower().replace("_", "-")
    for language, pattern in _LANGUAGE_PATTERNS.items():
        if re.fullmatch(pattern, tag):
            return language
    raise UnknownLanguageError(f"{origin} must be en (English) or zh (简体中文), not {name!r}.")


def get_requested_language() -> Language | None:
    """Return the language set by `use_language`, or else by `CALLSHEET_LANG`, or else `None`."""
    if language := _language_override.get():
        return language
    name = os.environ.get(LANGUAGE_VARIABLE)
    return parse_language(name, LANGUAGE_VARIABLE) if name else None


def get_language() -> Language:
    return get_requested_language() or "en"


def get_language_tag() -> str:
    """Return the current language as the value of HTML's `lang` attribute."""
    return LANGUAGE_TAGS[get_language()]


def set_process_language(name: str) -> None:
    """Make `name` the language of every thread of this process, and of its child processes."""
    os.environ[LANGUAGE_VARIABLE] = parse_language(name)


@contextmanager
def use_language(name: str) -> Iterator[None]:
    """Make `name` the language of the current thread or task, inside the `with` block."""
    token = _language_override.set(parse_language(name))
    try:
        yield
    finally:
        _language_override.reset(token)


def _(message: str | Template, /, **fields: object) -> str:
    """Translate `message`: a string, a template string, or a constant from `N_`.

    `fields` fill the `{name}` placeholders of a string. Values are never parsed as a format.
    """
    language = get_language()
    if language == "en":
        return _render_english(message, fields)
    source_path = getattr(message, "source_path", None) or _get_caller_path()
    catalog = _load_catalog(get_catalog_name(source_path), language)
    message_id = _get_message_id(message)
    translation = message_id and catalog.gettext(message_id)  # The empty id is the header.
    return fill_placeholders(translation, _format_fields(message) | fields)


def ngettext(
    singular: str | Template, plural: str | Template, count: float, /, **fields: object
) -> str:
    """Translate `singular` if `count` is 1, and `plural` otherwise."""
    language = get_language()
    if language == "en":
        return _render_english(singular if count == 1 else plural, fields)
    catalog = _load_catalog(get_catalog_name(_get_caller_path()), language)
    message_ids = _get_message_id(singular), _get_message_id(plural)
    translation = catalog.ngettext(*message_ids, 1 if count == 1 else 2)
    values = _format_fields(singular) | _format_fields(plural) | fields
    return fill_placeholders(translation, values)


def pgettext(context: str, message: str | Template, /, **fields: object) -> str:
    """Translate `message` in the sense that `context` names, for a text with several senses."""
    language = get_language()
    if language == "en":
        return _render_english(message, fields)
    catalog = _load_catalog(get_catalog_name(_get_caller_path()), language)
    translation = catalog.pgettext(context, _get_message_id(message))
    return fill_placeholders(translation, _format_fields(message) | fields)


def N_(text: str, /) -> str:
    """Mark the constant `text` for extraction. It stays English until it is passed to `_`."""
    message = DeferredMessage(text)
    message.source_path = _get_caller_path()
    return message


def S_(message: str | Template, /) -> str:
    """Return `message` in English, for text that is stored or that a model may read.

    `callsheet._stored_text.translate_stored` translates it where a person reads it.
    """
    return message if isinstance(message, str) else _render_english(message, {})


def translate(catalog_name: str, text: str, /, **fields: object) -> str:
    """Translate `text`, which comes from a data file or a template, with `catalog_name`."""
    language = get_language()
    if language != "en" and text:
        text = _load_catalog(catalog_name, language).gettext(text)
    return fill_placeholders(text, fields)


def join_list(items: Iterable[object], conjunction: Literal["and", "or"] | None = None) -> str:
    """Join `items` with the language's list separator, and the last two with `conjunction`."""
    language, texts = get_language(), [str(item) for item in items]
    if conjunction and len(texts) > 1:
        word = _CONJUNCTIONS[language][conjunction]
        if not word.isascii():  # Chinese has a space only beside Latin text.
            word = word if texts[-2][-1:].isascii() else word.lstrip()
            word = word if texts[-1][:1].isascii() else word.rstrip()
        texts[-2:] = [word.join(texts[-2:])]
    return _LIST_SEPARATORS[language].join(texts)


def join_sentences(*sentences: str) -> str:
    """Join the translated `sentences` that are not empty. Chinese has no space between them."""
    return _SENTENCE_SEPARATORS[get_language()].join(filter(None, sentences))


def build_template_globals(catalog_name: str) -> dict[str, Callable[..., object]]:
    """Return the functions with which a Jinja template translates from `catalog_name`."""

    def translate_text(text: str, /, **fields: object) -> str:
        if isinstance(text, DeferredMessage):
            return _(text, **fields)
        return translate(catalog_name, text, **fields)

    def translate_plural(singular: str, plural: str, count: int, /, **fields: object) -> str:
        text = singular if count == 1 else plural
        if (language := get_language()) != "en":
            text = _load_catalog(catalog_name, language).ngettext(singular, plural, count)
        return fill_placeholders(text, fields)

    return {
        "_": translate_text,
        "ngettext": translate_plural,
        "join_list": join_list,
        "get_language": get_language,
        "get_language_tag": get_language_tag,
    }


def get_script_messages(catalog_name: str) -> dict[str, str]:
    """Return the translation of each `_("…")` in the JavaScript files of `catalog_name`."""
    return _load_message_group(catalog_name, SCRIPT_MESSAGES_ID, get_language())


def get_stored_messages(catalog_name: str, language: Language) -> dict[str, str]:
    """Return the translation of each message that `S_` marks in the files of `catalog_name`."""
    return _load_message_group(catalog_name, STORED_MESSAGES_ID, language)


def get_label_messages(lesson_name: str) -> dict[str, str]:
    """Return the translation of each label that the code cells of `lesson_name` display."""
    return _load_message_group(lesson_name, LABEL_MESSAGES_ID, get_language())


@cache
def get_catalog_name(source_path: str) -> str:
    """Return the name of the catalog that holds the messages of the file `source_path`."""
    for pattern, name in _CATALOG_PATTERNS:
        if match := re.search(f"(?:^|/){pattern}$", source_path.replace("\\", "/")):
            return match.expand(name)
    return _DEFAULT_CATALOG


def get_compiled_catalog_path(catalog_name: str, language: Language) -> Path:
    return Path(__file__).with_name("locale") / LOCALES[language] / f"{catalog_name}.mo"


@cache
def _load_catalog(catalog_name: str, language: Language) -> gettext.NullTranslations:
    path = get_compiled_catalog_path(catalog_name, language)
    if not path.exists():  # A catalog with no run-time message is not compiled.
        return gettext.NullTranslations()
    with path.open("rb") as file:
        return gettext.GNUTranslations(file)


@cache
def _load_message_group(catalog_name: str, group_id: str, language: Language) -> dict[str, str]:
    text = group_id if language == "en" else _load_catalog(catalog_name, language).gettext(group_id)
    return {} if text == group_id else dict(json.loads(text))


def _get_caller_path() -> str:
    """Return the path of the file that called this function's caller."""
    return sys._getframe(2).f_code.co_filename


def _get_message_id(message: str | Template) -> str:
    if isinstance(message, str):
        return message
    return "".join(
        part if isinstance(part, str) else f"{{{part.expression.strip()}}}" for part in message
    )


def _render_english(message: str | Template, fields: Mapping[str, object]) -> str:
    if isinstance(message, str):
        return fill_placeholders(message, fields)
    return "".join([part if isinstance(part, str) else _format_field(part) for part in message])


def _format_fields(message: str | Template) -> dict[str, object]:
    if isinstance(message, str):
        return {}
    return {field.expression.strip(): _format_field(field) for field in message.interpolations}


def _format_field(field: Interpolation[object]) -> str:
    value = _CONVERSIONS[field.conversion](field.value) if field.conversion else field.value
    return format(value, field.format_spec)


def fill_placeholders(text: str, values: Mapping[str, object]) -> str:
    """Replace each `{name}` of `text` that is a key of `values`. Other braces are literal."""
    if not values:
        return str(text)
    return re.sub(PLACEHOLDER_PATTERN, lambda match: str(values.get(match[1], match[0])), text)
