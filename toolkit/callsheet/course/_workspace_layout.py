"""Where a workspace keeps its files, and the manifest that records what it was given."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from callsheet._i18n import Language, parse_language

MATERIAL_DIRECTORIES = ("notebooks", "exercises", "solutions")
REPORTS_DIRECTORY = "reports"  # A lesson's exports belong to the learner, and never ship.
BACKUP_DIRECTORY = "backups"
STATE_DIRECTORY = ".callsheet"
MANIFEST_PATH = f"{STATE_DIRECTORY}/workspace.json"


@dataclass(frozen=True)
class FileVersion:
    """Digests of the shipped version of a file.

    `bytes` covers the whole file, and `words` only what a learner can type. `cells` has the digest
    of each cell of a notebook, separated by spaces. Version 0.1.0 did not record `cells`.
    """

    bytes: str = ""
    words: str = ""
    cells: str = ""


@dataclass
class Manifest:
    """The version of each shipped file by relative path, and the outcome of the latest sync.

    `upgraded` maps each edited notebook that was upgraded to its backup. `outdated` lists the
    edited files that have a newer version and could not be merged. `language` is the edition that
    the files are in.
    """

    id: str
    files: dict[str, FileVersion] = field(default_factory=dict)
    upgraded: dict[str, str] = field(default_factory=dict)
    outdated: list[str] = field(default_factory=list)
    language: Language = "en"

    def serialize(self) -> str:
        return json.dumps({"version": 1, **asdict(self)}, indent=1)


def find_root(start: Path) -> Path | None:
    """Return the workspace that contains the path `start`, if any."""
    start = start.resolve()
    return next(
        (path for path in (start, *start.parents) if (path / MANIFEST_PATH).is_file()), None
    )


def load_manifest(root: Path) -> Manifest:
    """Read the manifest of the workspace `root`. A missing or corrupt one is empty, with no ID."""
    try:
        document = json.loads((root / MANIFEST_PATH).read_bytes())
        return Manifest(
            str(document.get("id", "")),
            {name: FileVersion(**version) for name, version in document["files"].items()},
            dict(document.get("upgraded", {})),
            list(document.get("outdated", [])),
            parse_language(document.get("language", "en")),
        )
    except FileNotFoundError, ValueError, LookupError, TypeError, AttributeError:
        return Manifest("")
