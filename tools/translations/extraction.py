"""List the catalogs, and the English messages of each in reading order."""

import tomllib
from functools import cache
from pathlib import Path

from callsheet._i18n import get_catalog_name
from callsheet.course._catalog import DATA_DIRECTORY, list_lesson_names
from callsheet.course._lesson_text import map_lesson_text
from translations.markdown import iter_blocks
from translations.messages import DOCUMENTS, NOTEBOOK_DIRECTORIES, ROOT, SourceMessage, has_prose
from translations.notebook_text import extract_notebook
from translations.source_code import extract_javascript, extract_jinja, extract_python

_SOURCE_DIRECTORIES = ("toolkit/callsheet", "tools", "hub")
_EXCLUDED_NAMES = {"node_modules", "skill_template", "translations", "_i18n.py"}
_EXTRACTORS = {
    ".py": extract_python,
    ".html": extract_jinja,
    ".jinja": extract_jinja,
    ".js": extract_javascript,
    ".mjs": extract_javascript,
}


def list_catalog_names() -> list[str]:
    return sorted({*list_lesson_names(), *DOCUMENTS, *_group_source_files()})


def extract_messages(catalog_name: str) -> list[SourceMessage]:
    """Return the messages of `catalog_name`, once for each occurrence."""
    messages: list[SourceMessage] = []
    if path := DOCUMENTS.get(catalog_name):
        blocks = iter_blocks((ROOT / path).read_text(encoding="utf-8"))
        messages += [SourceMessage(block.text, "markdown", path.name) for block in blocks]
    if catalog_name in list_lesson_names():
        for directory in NOTEBOOK_DIRECTORIES:
            if (path := ROOT / directory / f"{catalog_name}.ipynb").exists():
                messages += extract_notebook(path)
        messages += _extract_lesson_data(DATA_DIRECTORY / f"{catalog_name}.toml")
    for path in _group_source_files().get(catalog_name, ()):
        messages += _EXTRACTORS[path.suffix](path)
    return [message for message in messages if message.text]


def _extract_lesson_data(path: Path) -> list[SourceMessage]:
    texts: list[str] = []

    def record_text(text: str) -> str:
        texts.append(text)
        return text

    map_lesson_text(tomllib.loads(path.read_text(encoding="utf-8")), record_text)
    return [SourceMessage(text, "runtime", path.name) for text in texts if has_prose(text)]


@cache
def _group_source_files() -> dict[str, list[Path]]:
    groups: dict[str, list[Path]] = {}
    paths = [*(ROOT / directory).rglob("*") for directory in _SOURCE_DIRECTORIES]
    for path in sorted(paths, key=Path.as_posix):
        if path.suffix in _EXTRACTORS and _EXCLUDED_NAMES.isdisjoint(path.relative_to(ROOT).parts):
            groups.setdefault(get_catalog_name(str(path)), []).append(path)
    return groups
