"""Where a built site is, and how it is recognized."""

from pathlib import Path

from starter.environment import ROOT

DEFAULT_DIRECTORY = ROOT / "site"


def is_built_site(directory: Path) -> bool:
    """Return whether `python3 start.py site` wrote to `directory`."""
    index = directory / "index.html"
    has_files = (directory / "searchindex.js").is_file() and index.is_file()
    return has_files and b"<title>Callsheet" in index.read_bytes()
