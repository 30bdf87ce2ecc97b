"""Sphinx settings for `python3 start.py site`."""

import sys
from pathlib import Path

from callsheet._i18n import LOCALES, get_language

sys.path += [str(Path(__file__).parent), str(Path(__file__).parent.parent)]

project = html_title = "Callsheet"
language = LOCALES[get_language()]
extensions = ["myst_nb", "site_extension"]
suppress_warnings = ["myst.header", "misc.highlighting_failure", "toc.not_included"]
if (
    language != "en"
):  # A lesson that is not translated yet links to the glossary's English headings.
    suppress_warnings.append("myst.xref_missing")
myst_heading_anchors = 4
myst_heading_slug_func = "site_extension.build_jupyter_anchor"
myst_enable_extensions = ["strikethrough"]

nb_execution_mode = "off"
nb_ipywidgets_js: dict[str, object] = {}  # The default scripts come from other origins.
nb_merge_streams = True
nb_render_markdown_format = "myst"

html_theme = "furo"
html_copy_source = False
html_show_copyright = html_show_sphinx = html_use_index = False
html_search_language = "en"  # `SiteSearch`, which also reads Chinese.
html_static_path = ["site.css"]
html_css_files = ["site.css"]
