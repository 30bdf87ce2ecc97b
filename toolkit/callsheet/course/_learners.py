"""Collect learners' progress from their workspaces and exported files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from callsheet._i18n import _
from callsheet._text import to_single_line
from callsheet.course._progress import (
    InvalidProgressFile,
    Progress,
    build_export,
    load_progress,
    read_export,
)
from callsheet.course.workspace import MANIFEST_PATH, find_root

MAX_NAME_CHARS = 80
MAX_SEARCHED_PATHS = 20_000

# Most workspaces have one of these names, so the parent directory identifies the learner.
_DEFAULT_WORKSPACE_NAMES = ("workspace", "callsheet-workspace")
_ARCHIVE_SUFFIXES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
_STATE_ORDER = ("not-attempted", "failed", "passed")


@dataclass(frozen=True)
class Learner:
    name: str
    progress: Progress
    source: Path
    workspace_id: str = ""
    imported_ids: list[str] = field(default_factory=list)

    def get_state(self, lesson: str, exercise: str) -> str:
        return self.progress.get(lesson, {}).get(exercise, "not-attempted")


@dataclass
class Roster:
    """`errors` name the sources that were not read, and `notices` those that were merged."""

    learners: list[Learner] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def collect_learners(paths: Iterable[Path]) -> Roster:
    """Read every export and workspace at or below `paths`. One bad source hides no other."""
    roster = Roster()
    sources = {
        source.resolve(): source for path in paths for source in _find_sources(path, roster.errors)
    }
    learners_by_name: dict[str, list[Learner]] = defaultdict(list)
    for source in sources.values():
        try:
            learner = _read_learner(source, roster.errors)
        except OSError as error:
            roster.errors.append(_format_error(error))
        else:
            learners_by_name[learner.name.casefold()].append(learner)
    for namesakes in learners_by_name.values():
        roster.learners += _disambiguate_names(_merge_resubmissions(namesakes, roster.notices))
    roster.learners.sort(key=_build_sort_key)
    return roster


def _find_sources(path: Path, errors: list[str]) -> list[Path]:
    """A file or a workspace is its own source. Any other directory is searched recursively."""
    if not path.is_dir() or (path / MANIFEST_PATH).is_file():
        return [path]
    error_count = len(errors)
    if sources := list(_search_directory(path, errors)):
        return sources
    if root := find_root(path):
        return [root]
    if len(errors) == error_count:
        errors.append(_(t"There is no workspace and no exported file in {path}."))
    return []


def _search_directory(top: Path, errors: list[str]) -> Iterator[Path]:
    pending, visited = [top], set()
    while pending:
        path = pending.pop()
        if (resolved := path.resolve()) in visited:
            continue
        visited.add(resolved)
        if len(visited) > (limit := MAX_SEARCHED_PATHS):
            errors.append(_(t"{top} has over {limit:,} files. Name a smaller directory."))
            return
        try:
            if (path / MANIFEST_PATH).is_file() or _is_export(path):
                yield path
            elif path.is_dir():
                children = sorted(path.iterdir(), reverse=True)
                pending += [child for child in children if not child.name.startswith(".")]
            elif path.suffix.lower() in _ARCHIVE_SUFFIXES:
                errors.append(_(t"{path} is an archive, and was not read. Unpack it first."))
        except OSError as error:
            errors.append(_format_error(error))


def _is_export(path: Path) -> bool:
    """Every .json file counts, so that a corrupt one is reported. Any other must parse."""
    if not path.is_file():
        return False
    try:
        return path.suffix.lower() == ".json" or bool(read_export(path))
    except InvalidProgressFile:
        return False


def _read_learner(source: Path, errors: list[str]) -> Learner:
    if source.is_dir():
        errors += load_progress(source)[1]
        root = source.resolve()
        owner = root.parent.name if root.name in _DEFAULT_WORKSPACE_NAMES else root.name
        export = build_export(source, owner)
    else:
        export = read_export(source)
    name = to_single_line(export.name)[:MAX_NAME_CHARS] or to_single_line(source.stem)
    return Learner(name, export.progress, source, export.workspace_id, export.imported_ids)


def _merge_resubmissions(namesakes: list[Learner], notices: list[str]) -> list[Learner]:
    """Keep only the most advanced of the sources that come from one learner."""
    kept: list[Learner] = []
    for learner in sorted(namesakes, key=_measure_progress, reverse=True):
        later = next((other for other in kept if _supersedes(other, learner)), None)
        if later is None:
            kept.append(learner)
        else:
            name, used_source, ignored_source = later.name, later.source, learner.source
            notices.append(_(t"{name} is counted once: {used_source} replaces {ignored_source}."))
    return kept


def _supersedes(later: Learner, earlier: Learner) -> bool:
    """States only advance, so a learner's later export includes all of an earlier one."""
    later_ids, earlier_ids = ({each.workspace_id, *each.imported_ids} for each in (later, earlier))
    if later.workspace_id and earlier.workspace_id and later_ids.isdisjoint(earlier_ids):
        return False
    return all(
        _STATE_ORDER.index(later.get_state(lesson, exercise)) >= _STATE_ORDER.index(state)
        for lesson, states in earlier.progress.items()
        for exercise, state in states.items()
    )


def _measure_progress(learner: Learner) -> int:
    return sum(
        sum(map(_STATE_ORDER.index, lesson.values())) for lesson in learner.progress.values()
    )


def _disambiguate_names(namesakes: list[Learner]) -> list[Learner]:
    """Append each source's file name or, where that is shared too, its path."""
    if len(namesakes) == 1:
        return namesakes
    file_name_counts = Counter(learner.source.name for learner in namesakes)
    renamed = []
    for learner in namesakes:
        is_unique = file_name_counts[learner.source.name] == 1
        label = to_single_line(learner.source.name if is_unique else str(learner.source))
        renamed.append(replace(learner, name=f"{learner.name} ({label})"))
    return renamed


def _build_sort_key(learner: Learner) -> str:
    """Sort by name, with learner2 before learner10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(8), learner.name.casefold())


def _format_error(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}." if error.filename else str(error)
