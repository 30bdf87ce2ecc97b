"""Generate the translated Markdown documents and notebook sources from the catalogs."""

import json
import posixpath
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from callsheet._i18n import LANGUAGE_TAGS
from callsheet.course._catalog import list_lesson_names
from callsheet.course._notebook_cells import Cell
from callsheet.course._notebook_language import set_setup_language
from notebook_format import Notebook, serialize_notebook
from translations.catalogs import TranslationCatalog
from translations.markdown import (
    LINK_TARGET,
    build_github_anchor,
    build_jupyter_anchor,
    list_headings,
    translate_markdown,
)
from translations.messages import DOCUMENTS, LANGUAGE, NOTEBOOK_DIRECTORIES, ROOT

EDITION_DIRECTORY = ROOT / LANGUAGE

_CONTRACT_DIRECTORY = Path("notebooks/contracts")


def get_translated_path(path: Path) -> Path:
    """Return the translation of `path`. Both paths are relative to the project's root."""
    if path.parts[0] in NOTEBOOK_DIRECTORIES:
        return LANGUAGE / path
    return path.with_suffix(f".{LANGUAGE_TAGS[LANGUAGE]}.md")


def build_document(catalog_name: str) -> str:
    """Return the translation of the Markdown document of `catalog_name`."""
    path = DOCUMENTS[catalog_name]
    return _retarget_links(_translate_document(catalog_name), path)


def build_generated_files(catalog_name: str) -> dict[Path, bytes]:
    """Return the content of each file that is made from `catalog_name`, by its absolute path."""
    files: dict[Path, bytes] = {}
    if path := DOCUMENTS.get(catalog_name):
        files[ROOT / get_translated_path(path)] = build_document(catalog_name).encode()
    if catalog_name in list_lesson_names():
        translate = TranslationCatalog.load(catalog_name).translate
        for directory in NOTEBOOK_DIRECTORIES:
            path = Path(directory, f"{catalog_name}.ipynb")
            notebook = serialize_notebook(_translate_notebook(path, translate))
            files[ROOT / get_translated_path(path)] = notebook.encode()
        # Lessons read the example contracts by a relative path.
        for path in (ROOT / _CONTRACT_DIRECTORY).rglob("[!.]*.*"):
            if ".ipynb_checkpoints" not in path.parts:
                files[EDITION_DIRECTORY / path.relative_to(ROOT)] = path.read_bytes()
    return files


def _translate_notebook(path: Path, translate: Callable[[str], str]) -> Notebook:
    """Translate the notebook at `path`. Code cells keep the outputs saved in its translation."""
    notebook: Notebook = json.loads((ROOT / path).read_bytes())
    saved_path = ROOT / get_translated_path(path)
    saved_cells = json.loads(saved_path.read_bytes())["cells"] if saved_path.exists() else []
    saved_code_cells = (cell for cell in saved_cells if cell["cell_type"] == "code")
    for cell in notebook["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            cell["source"] = _retarget_links(translate_markdown(source, translate), path)
        else:
            cell["source"] = set_setup_language(source, LANGUAGE)
            # nbval finds outputs that are stale. Without an execution count, it compares none.
            is_executed = cell["execution_count"] is not None
            saved_cell: Cell = next(saved_code_cells, {}) if is_executed else {}
            cell["outputs"] = saved_cell.get("outputs", [])
    return notebook


@cache
def _translate_document(catalog_name: str) -> str:
    source = (ROOT / DOCUMENTS[catalog_name]).read_text(encoding="utf-8")
    return translate_markdown(source, TranslationCatalog.load(catalog_name).translate)


@cache
def _map_anchors(path: Path) -> dict[str, str]:
    """Map each English anchor of the document at `path` to that of the translated heading."""
    catalog_name = next((name for name in DOCUMENTS if DOCUMENTS[name] == path), None)
    if catalog_name is None:
        return {}
    is_material = path.parts[0] in NOTEBOOK_DIRECTORIES
    build_anchor = build_jupyter_anchor if is_material else build_github_anchor
    english = list_headings((ROOT / path).read_text(encoding="utf-8"))
    translated = list_headings(_translate_document(catalog_name))
    return dict(zip(map(build_anchor, english), map(build_anchor, translated), strict=True))


def _retarget_links(markdown: str, path: Path) -> str:
    """Point the links of `markdown`, which translates `path`, at translated files and headings."""

    def retarget_link(match: re.Match[str]) -> str:
        file_name, separator, anchor = match[0].partition("#")
        if "://" in file_name:
            return match[0]
        joined = posixpath.normpath(path.parent / file_name)
        target = Path(joined) if file_name else path
        if target == get_translated_path(path):  # The language switch leads back to English.
            return path.name
        is_material = bool(target.parts) and target.parts[0] in NOTEBOOK_DIRECTORIES
        # The translated course material has the same layout, so a link within it is unchanged.
        is_internal = is_material and path.parts[0] in NOTEBOOK_DIRECTORIES
        if file_name and not is_internal and (is_material or target in DOCUMENTS.values()):
            start = get_translated_path(path).parent
            file_name = get_translated_path(target).relative_to(start, walk_up=True).as_posix()
        return f"{file_name}{separator}{_map_anchors(target).get(anchor, anchor)}"

    return LINK_TARGET.sub(retarget_link, markdown)
