"""Build the review form for the browser: the desktop's page, with its Python under Pyodide.

To build it without the rest of the site: `PYTHONPATH=tools python -m browser_site.review DIR`.
"""

import argparse
import json
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from browser_site.runtime import REVIEW_PACKAGES, Distribution, DownloadError, write_distribution
from browser_site.runtime_downloads import RuntimeLock, compute_sha256
from callsheet._atomic import write_files
from callsheet._i18n import Language, use_language
from callsheet.checklist._form import render_browser_form_page
from callsheet.checklist._offline_page import render_offline_page

REVIEW_DIRECTORY = "review"

_SOURCE_DIRECTORY = Path(__file__).with_name("review_files")


def get_review_url(language: Language) -> str:
    """Return the URL of the review form, relative to the site's root."""
    return f"{REVIEW_DIRECTORY}/index.html?lang={language}"


def build_review(site_directory: Path, distribution: Distribution) -> None:
    """Write `site_directory/review`, which runs on `distribution`, a part of the same site."""
    output_directory = site_directory / REVIEW_DIRECTORY
    shutil.rmtree(output_directory, ignore_errors=True)
    # The second directory's backend.js replaces the first's.
    sources = [*(files("callsheet.checklist") / "static").iterdir(), *_SOURCE_DIRECTORY.iterdir()]
    texts = {source.name: source.read_text(encoding="utf-8") for source in sources}
    # A cache must not combine one build's page with another's scripts.
    static_path = f"static/{compute_sha256(json.dumps(texts, sort_keys=True).encode())[:12]}"
    python_settings = _describe_python(output_directory, distribution)
    with use_language("en"):
        pages = {
            "index.html": render_browser_form_page(static_path, python_settings),
            "checklist.html": render_offline_page(),
        }
    pages |= {f"{static_path}/{name}": text for name, text in texts.items()}
    write_files({output_directory / name: text for name, text in pages.items()})


def _describe_python(output_directory: Path, distribution: Distribution) -> dict[str, object]:
    """Return the settings of `worker.js`. Its URLs equal the lessons', so both share a cache."""
    directory = distribution.core_files[0].parent.relative_to(output_directory, walk_up=True)
    core_version = RuntimeLock.load().core.version
    file_urls = {}
    for path in distribution.core_files:
        is_unmodified = path.suffix in (".mjs", ".wasm")
        file_urls[path.name] = (
            f"{path.name}?{core_version if is_unmodified else distribution.digest}"
        )
    fetched_paths = [path for path in distribution.core_files if path.suffix != ".mjs"]
    fetched_paths += [distribution.package_files[name] for name in REVIEW_PACKAGES]
    return {
        "indexUrl": f"{directory.as_posix()}/",
        "fileUrls": file_urls,
        "packages": REVIEW_PACKAGES,
        "downloadBytes": sum(path.stat().st_size for path in fetched_paths),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Write DIRECTORY/review and DIRECTORY/pyodide.")
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory.resolve()
    try:
        build_review(directory, write_distribution(directory / "pyodide"))
    except DownloadError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
