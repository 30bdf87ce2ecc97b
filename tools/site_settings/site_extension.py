"""Sphinx extension: heading anchors, each page's links, the theme's text, and the search."""

import re
import unicodedata
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any, cast, override

from bs4 import BeautifulSoup
from docutils import nodes
from jinja2.ext import Extension
from sphinx.application import Sphinx
from sphinx.builders.html import StandaloneHTMLBuilder
from sphinx.jinja2glue import BuiltinTemplateLoader
from sphinx.search.en import SearchEnglish

from callsheet._i18n import N_, _, get_language
from site_links import render_page_links

# Sphinx drops numeric terms twice: from the index, and from the query in its search script.
NUMERIC_QUERY_FILTER = rb" || queryTerm.match(/^\d+$/)"
CHINESE_RUN = re.compile("[一-鿿]+")
# Furo has no catalogs, and does not mark some of these for translation.
THEME_TEXTS = (
    N_("Auto light/dark, in dark mode"),
    N_("Auto light/dark, in light mode"),
    N_("Back to top"),
    N_("Contents"),
    N_("Dark mode"),
    N_("Expand"),
    N_("Home"),
    N_("Light mode"),
    N_("Made with"),
    N_("Menu"),
    N_("Next"),
    N_("On this page"),
    N_("Previous"),
    N_("Skip to content"),
    N_("Toggle Light / Dark / Auto color theme"),
    N_("Toggle site navigation sidebar"),
    N_("Toggle table of contents sidebar"),
)


class ThemeTranslation(Extension):
    """Translates each of `THEME_TEXTS` that is a whole string or element text in a template."""

    @override
    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        for text in THEME_TEXTS:
            source = re.sub(
                rf"""(["}}>]\s*){re.escape(text)}(?=\s*["{{<])""", rf"\g<1>{_(text)}", source
            )
        return source


class SiteSearch(SearchEnglish):
    """Indexes numbers too. Chinese has no spaces, so each character and each pair is a word."""

    js_splitter_code = Path(__file__).with_name("split_query.js").read_text(encoding="utf-8")

    @override
    def split(self, input: str) -> list[str]:
        text = unicodedata.normalize("NFKC", input)
        words = super().split(CHINESE_RUN.sub(" ", text))
        for run in CHINESE_RUN.findall(text):
            words += [*run, *map("".join, pairwise(run))]
        return words

    @override
    def word_filter(self, word: str) -> bool:
        return word not in self.stopwords


def build_jupyter_anchor(heading: str) -> str:
    """Return the anchor that JupyterLab gives `heading`, so that one link works in both."""
    return heading.replace(" ", "-")


def index_output_text(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Append the text of the HTML outputs, unrendered. Sphinx joins words when it removes tags."""
    html = "".join(node.astext() for node in doctree.findall(nodes.raw))
    text = BeautifulSoup(html, "html.parser").get_text(" ")
    doctree.append(nodes.raw("", f"<template> {escape(text)} </template>", format="html"))


def allow_numeric_queries(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        script = Path(app.outdir, "_static/searchtools.js")
        script.write_bytes(script.read_bytes().replace(NUMERIC_QUERY_FILTER, b""))


def translate_theme(app: Sphinx) -> None:
    templates = cast(BuiltinTemplateLoader, cast(StandaloneHTMLBuilder, app.builder).templates)
    templates.environment.add_extension(ThemeTranslation)


def add_page_links(
    app: Sphinx, page_name: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    is_notebook = context.get("page_source_suffix") == ".ipynb"
    links = render_page_links(page_name, get_language(), is_notebook=is_notebook)
    context["theme_announcement"] = links


def setup(app: Sphinx) -> None:
    app.add_search_language(SiteSearch)
    app.connect("builder-inited", translate_theme)
    app.connect("html-page-context", add_page_links)
    app.connect("doctree-resolved", index_output_text)
    app.connect("build-finished", allow_numeric_queries)
