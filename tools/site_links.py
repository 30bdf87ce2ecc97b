"""The links from the reading pages to the browser course, the review and the other edition."""

from html import escape

from browser_site.lite import get_lesson_url
from browser_site.review import get_review_url
from callsheet._i18n import LANGUAGE_NAMES, LANGUAGE_TAGS, Language, _, use_language


def get_edition_prefix(language: Language) -> str:
    """Return the path of the edition in `language`, relative to the site's root."""
    return "" if language == "en" else f"{language}/"


def render_page_links(page_name: str, language: Language, *, is_notebook: bool) -> str:
    """Return the HTML of the bar on the page `page_name`, such as `notebooks/00_start_here`."""
    root = _get_root_path(page_name, language)
    with use_language(language):
        text = _("Run this page in your browser") if is_notebook else _("Open the course")
    url = get_lesson_url(f"{page_name}.ipynb" if is_notebook else None, language)
    links = [f'<a class="run-link" href="{escape(root + url)}">{escape(text)}</a>']
    for other, name in LANGUAGE_NAMES.items():
        if other != language:
            url, tag = f"{root}{get_edition_prefix(other)}{page_name}.html", LANGUAGE_TAGS[other]
            links.append(f'<a href="{escape(url)}" hreflang="{tag}" lang="{tag}">{name}</a>')
    return f'<span class="page-links">{"".join(links)}</span>'


def render_front_page_links(language: Language) -> str:
    """Return the HTML of the two cards that open the browser course and the review."""
    with use_language(language):
        cards = [
            (
                get_lesson_url(None, language),
                _("Take the course in your browser"),
                _("Run the lessons and have your answers checked, with nothing to install."),
            ),
            (
                get_review_url(language),
                _("Review a feature"),
                _("Answer a few questions and get a verdict. Nothing leaves the page."),
            ),
        ]
    root = _get_root_path("index", language)
    links = (
        f'<a href="{escape(root + url)}"><strong>{escape(title)}</strong> {escape(text)}</a>'
        for url, title, text in cards
    )
    return f'<div class="start-cards">{"".join(links)}</div>'


def _get_root_path(page_name: str, language: Language) -> str:
    return "../" * f"{get_edition_prefix(language)}{page_name}".count("/")
