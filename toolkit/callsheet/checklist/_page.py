"""Render a page of the review that holds every language, so that switching needs no reload."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from markupsafe import Markup

from callsheet._i18n import (
    LANGUAGE_NAMES,
    LANGUAGE_TAGS,
    Language,
    UnknownLanguageError,
    get_language,
    get_script_messages,
    parse_language,
    translate,
    use_language,
)
from callsheet.checklist._controls import describe_checklist
from callsheet.checklist._rendering import get_template_environment

_CATALOG_NAME = "review"


def select_page_language(name: str | None) -> Language:
    """Return the language `name` from a URL, or the current one if `name` is absent or unknown."""
    with suppress(UnknownLanguageError):
        if name:
            return parse_language(name)
    return get_language()


def render_page(template_name: str, settings: Mapping[str, Any], **variables: object) -> str:
    """Render `template_name` with `variables`. Its scripts read `settings` from `language.js`."""
    editions = {language: _describe_edition(language) for language in LANGUAGE_NAMES}
    template = get_template_environment().get_template(template_name)
    page_data = {"editions": editions, "settings": settings}
    return template.render(variables, page_data=page_data, _=_render_switchable_text)


def translate_into_all(message: str, **fields: object) -> dict[Language, str]:
    """Return `message`, with its `fields` filled in, in each language."""
    texts = {}
    for language in LANGUAGE_NAMES:
        with use_language(language):
            texts[language] = translate(_CATALOG_NAME, message, **fields)
    return texts


def _describe_edition(language: Language) -> dict[str, Any]:
    with use_language(language):
        return {
            "name": LANGUAGE_NAMES[language],
            "tag": LANGUAGE_TAGS[language],
            "checklist": describe_checklist(),
            "messages": get_script_messages(_CATALOG_NAME),
        }


def _render_switchable_text(message: str, **fields: object) -> Markup:
    """Return `message` in the current language, with each translation in a `data-` attribute."""
    texts = translate_into_all(message, **fields)
    attributes = Markup().join(Markup(' data-{}="{}"').format(*item) for item in texts.items())
    return Markup("<span{}>{}</span>").format(attributes, texts[get_language()])
