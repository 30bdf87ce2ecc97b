"""Build the reading pages with Sphinx, one edition for each language, and cache them."""

import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from callsheet._atomic import write_files
from callsheet._i18n import (
    LANGUAGE_NAMES,
    LANGUAGE_VARIABLE,
    N_,
    Language,
    _,
    get_compiled_catalog_path,
    use_language,
)
from callsheet.course.workspace import MATERIAL_DIRECTORIES, get_material_directory
from site_links import get_edition_prefix, render_front_page_links
from starter.environment import LOCK_FILE

SETTINGS_DIRECTORY = Path(__file__).with_name("site_settings")
CACHE_DIRECTORY = Path(sys.prefix, "site-cache")
CAPTIONS = {"notebooks": N_("Lessons"), "exercises": N_("Exercises"), "solutions": N_("Solutions")}
_IGNORED_PREFIXES = (".", "__pycache__", "reports")  # Lesson 06 writes reviews to reports/.


class PageBuildError(Exception):
    """Sphinx reported an error or a warning."""


def build_pages(site_directory: Path) -> None:
    """Write every edition into `site_directory`. Raises `PageBuildError`."""
    with FileLock(CACHE_DIRECTORY / "lock"), ThreadPoolExecutor() as pool:
        editions = pool.map(_build_edition, LANGUAGE_NAMES)
        for language, html in zip(LANGUAGE_NAMES, editions, strict=True):
            shutil.copytree(html, site_directory / get_edition_prefix(language), dirs_exist_ok=True)


def read_sources(language: Language) -> dict[Path, bytes]:
    """Return the files of one edition by relative path. The English files decide which exist."""
    material = get_material_directory()
    sources, sections = {}, [_render_introduction(language)]
    for name in MATERIAL_DIRECTORIES:
        if not any((material / name).glob("*.ipynb")):
            continue
        paths = sorted(path.relative_to(material) for path in (material / name).rglob("*"))
        for path in paths:
            is_ignored = any(part.startswith(_IGNORED_PREFIXES) for part in path.parts)
            if (material / path).is_file() and not is_ignored:
                translation = material / language / path
                sources[path] = (
                    translation if translation.exists() else material / path
                ).read_bytes()
        pages = [path for path in sources if path.parent == Path(name)]
        entries = [f"{name}/{page.stem}" for page in pages if page.suffix in (".ipynb", ".md")]
        with use_language(language):
            options = f":caption: {_(CAPTIONS[name])}\n:maxdepth: 1"
        sections.append(f"```{{toctree}}\n{options}\n\n{'\n'.join(entries)}\n```")
    return sources | {Path("index.md"): "\n\n".join(sections).encode()}


def _render_introduction(language: Language) -> str:
    with use_language(language):
        summary = _("A course on how AI agents call HTTP APIs. You need no account and no API key.")
        reading_note = _("Or read the lessons here, as they look after they have run.")
    links = f"```{{raw}} html\n{render_front_page_links(language)}\n```"
    return f"# Callsheet\n\n{summary}\n\n{links}\n\n{reading_note}"


def _build_edition(language: Language) -> Path:
    """Return the directory of the edition's pages. Sphinx reads only the sources that changed."""
    directory = CACHE_DIRECTORY / language
    source, html, stamp = directory / "source", directory / "html", directory / "settings.sha256"
    settings_digest = _compute_settings_digest(language)
    if not stamp.exists() or stamp.read_text() != settings_digest:
        shutil.rmtree(directory, ignore_errors=True)
    stamp.unlink(missing_ok=True)  # Only a build that ends without a warning is reused.
    if _update_directory(source, read_sources(language)):
        shutil.rmtree(html, ignore_errors=True)
        command = [sys.executable, "-m", "sphinx", "-q", "--fail-on-warning", "--keep-going"]
        command += ["-c", str(SETTINGS_DIRECTORY), "-d", str(directory / "doctrees")]
        env = os.environ | {LANGUAGE_VARIABLE: language}
        if subprocess.call([*command, str(source), str(html)], env=env):
            raise PageBuildError(_("The site was not written: fix the errors above."))
    stamp.write_text(settings_digest)
    return html


def _compute_settings_digest(language: Language) -> str:
    """Return a digest of all that the pages depend on, apart from their sources."""
    tools_directory = SETTINGS_DIRECTORY.parent
    paths = [LOCK_FILE, get_compiled_catalog_path("site", language)]
    paths += [*SETTINGS_DIRECTORY.iterdir(), tools_directory / "site_links.py"]
    paths += [tools_directory / "browser_site/lite.py"]  # It defines the lessons' URLs.
    content = b"".join(path.read_bytes() for path in sorted(paths) if path.is_file())
    return hashlib.sha256(content).hexdigest()


def _update_directory(directory: Path, files: dict[Path, bytes]) -> bool:
    """Make `directory` hold exactly `files`, and return whether that changed it."""
    contents = {directory / path: content for path, content in files.items()}
    existing = {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}
    for path in existing.keys() - contents.keys():
        path.unlink()
    write_files({path: data for path, data in contents.items() if existing.get(path) != data})
    return existing != contents
