"""Build the course as static files: pages to read, the browser course and the review."""

import argparse
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

from browser_site.lite import LITE_DIRECTORY, LiteBuildError, build_lite
from browser_site.review import REVIEW_DIRECTORY, build_review
from browser_site.runtime import DownloadError, write_distribution
from callsheet._i18n import _
from callsheet.course.workspace import MATERIAL_DIRECTORIES
from site_layout import DEFAULT_DIRECTORY, is_built_site
from site_pages import PageBuildError, build_pages

RUNTIME_DIRECTORY = "pyodide"
# The directories of a built site. Each can hold a copy of the solutions.
GENERATED_DIRECTORIES = (
    *MATERIAL_DIRECTORIES,
    *("_downloads", "_images", "_sources", "_static", "zh"),
    *(LITE_DIRECTORY, REVIEW_DIRECTORY, RUNTIME_DIRECTORY),
)
_LINK = re.compile(r"""<a\s(?:[^>]*\s)?href=(["'])(.*?)\1""")


def main() -> None:
    parser = argparse.ArgumentParser("start.py site", description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?", default=DEFAULT_DIRECTORY)
    output_directory = parser.parse_args().directory.resolve()
    if conflicts := find_conflicts(output_directory):
        path = conflicts[0]
        parser.error(_(t"{path} is not part of a built site. Name another directory."))
    with tempfile.TemporaryDirectory() as temporary_directory:
        site = Path(temporary_directory, "site")
        try:
            build_site(site)
        except (DownloadError, LiteBuildError, PageBuildError) as error:
            sys.exit(str(error))
        if dead_links := [f"{page}: dead link to {link}" for page, link in find_dead_links(site)]:
            sys.exit("\n".join([*dead_links, _("The site was not written: fix the errors above.")]))
        publish_site(site, output_directory)
    print(_(t"The site is in {output_directory}. To serve it, run: python3 start.py serve"), end="")
    print("" if output_directory == DEFAULT_DIRECTORY else f' "{output_directory}"')


def build_site(site: Path) -> None:
    """Write every part into `site`. Sphinx runs in other processes meanwhile."""
    with ThreadPoolExecutor() as pool:
        pages = pool.submit(build_pages, site)
        distribution = write_distribution(site / RUNTIME_DIRECTORY)
        build_lite(site, distribution)
        build_review(site, distribution)
        pages.result()


def find_dead_links(site: Path) -> Iterator[tuple[Path, str]]:
    """Yield each page and local link with no target. Sphinx does not check links in outputs."""
    for page in sorted(site.rglob("*.html")):
        matches = _LINK.finditer(page.read_text(encoding="utf-8"))
        for target in sorted({unescape(match[2]) for match in matches}):
            url = urlsplit(target)
            is_local = url.path and not url.netloc and url.scheme not in ("data", "mailto")
            if is_local and not (page.parent / unquote(url.path)).exists():
                yield page.relative_to(site), target


def find_conflicts(output_directory: Path) -> list[Path]:
    """Return the paths that `publish_site` would delete, unless an earlier build wrote them."""
    if output_directory.is_file():
        return [output_directory]
    if is_built_site(output_directory):
        patterns = (
            f"{prefix}{name}/*.ipynb" for prefix in ("", "zh/") for name in MATERIAL_DIRECTORIES
        )
        return [*output_directory.glob(pattern) for pattern in patterns]
    paths = [output_directory / name for name in ("index.html", *GENERATED_DIRECTORIES)]
    return [path for path in paths if path.exists()]


def publish_site(site: Path, output_directory: Path) -> None:
    """Replace the generated files in `output_directory`. Other files, such as CNAME, stay."""
    for name in GENERATED_DIRECTORIES:
        if (output_directory / name).exists():
            shutil.rmtree(output_directory / name)
    shutil.copytree(site, output_directory, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
