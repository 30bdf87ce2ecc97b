"""Saved progress: exercise states, answers, the last notebook used, and the export file.

Everything is stored under the workspace's `.callsheet` directory:

    progress/LESSON.json                    the state of each attempted exercise
    progress/LESSON.SUFFIX.json             more states, from a browser, which has no file locks
    answers/DIRECTORY/LESSON/NAME.json      the latest answer to one exercise or quiz
    position.json                           the notebook that was used last
    imports.json                            the IDs of the workspaces whose exports were imported

Each answer has its own file, so two kernels can save different answers at once.
"""

__lazy_modules__ = ["callsheet._atomic"]

import json
import os
import secrets
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeIs
from urllib.parse import quote, unquote

from callsheet._atomic import write_files
from callsheet._i18n import _
from callsheet.course._workspace_layout import STATE_DIRECTORY, find_root, load_manifest

FORMAT_VERSION = 1
MAX_FILE_BYTES = 20_000_000
MAX_ANSWER_BYTES = 100_000
LOCK_TIMEOUT_SECONDS = 5

type ExerciseStates = dict[str, str]
"""Maps each attempted exercise to "passed" or "failed"."""

type Progress = dict[str, ExerciseStates]
"""Maps each lesson to its exercise states."""

type Answers = dict[str, dict[str, SavedAnswer]]
"""Maps a notebook ID, such as `exercises/03_status_triage`, to its answers by name."""


class InvalidProgressFile(OSError):
    """A file is corrupt, or is not a progress file."""


@dataclass(frozen=True)
class SavedAnswer:
    """One answer. `value` is a widget's JSON value, or the source of a code cell."""

    kind: Literal["widget", "code"]
    value: Any
    saved_at: float = field(default_factory=time.time, compare=False)

    @property
    def size(self) -> int:
        """The bytes of its file, which `MAX_ANSWER_BYTES` limits."""
        return len(_serialize(**vars(self)))


@dataclass(frozen=True)
class ProgressExport:
    """The content of the file that a learner submits to a host.

    Two exports with the same non-empty `workspace_id` come from one workspace. `exported_at` is
    a Unix time, or 0 if the file has none. `imported_ids` are the workspaces whose progress was
    imported into this one. `helper_cells` has, by notebook ID, the source of each cell that the
    learner added and that a code answer depends on.
    """

    name: str
    progress: Progress
    answers: Answers = field(default_factory=dict)
    workspace_id: str = ""
    exported_at: float = field(default=0, compare=False)
    imported_ids: list[str] = field(default_factory=list)
    helper_cells: dict[str, list[str]] = field(default_factory=dict)


class NotebookProgress:
    """The saved states and answers of the notebook for `lesson` in `notebook_directory`.

    Answers are stored for `exercises/` and `notebooks/` separately, and states for `exercises/`
    only. In any other directory, or outside a workspace, nothing is saved or loaded.
    Every method raises `OSError` if the file system does.
    """

    def __init__(self, notebook_directory: Path, lesson: str) -> None:
        directory = notebook_directory.resolve()
        root = find_root(directory)
        self.is_tracked = directory.parent == root and directory.name in ("exercises", "notebooks")
        self.lesson = lesson
        self.notebook_id = f"{directory.name}/{lesson}"
        self._root = root if self.is_tracked else None
        self._has_states = directory.name == "exercises"

    def load_states(self) -> ExerciseStates:
        """Return the state of each attempted exercise. A corrupt file counts as empty."""
        if self._root is None or not self._has_states:
            return {}
        states: ExerciseStates = {}
        for path in _list_json_files(self._root / STATE_DIRECTORY / "progress"):
            if _get_lesson_name(path) == self.lesson:
                with suppress(FileNotFoundError, InvalidProgressFile):
                    states = merge_states(states, _read_states(path))
        return states

    def save_states(self, states: Mapping[str, str]) -> None:
        """Merge `states` into the saved ones. A pass is never revoked."""
        attempted = {name: state for name, state in states.items() if state != "not-attempted"}
        root = self._get_writable_root()
        if root is None or not self._has_states or not attempted:
            return
        path = _get_states_path(root, self.lesson)
        path.parent.mkdir(exist_ok=True)
        if sys.platform == "emscripten":
            # Two tabs that each replaced one file would erase each other's passes.
            saved = self.load_states()
            if merge_states(saved, attempted) != saved:
                new_path = path.with_suffix(f".{secrets.token_hex(4)}.json")
                write_files({new_path: _serialize(exercises=attempted)})
            return
        from filelock import FileLock

        with FileLock(path.with_suffix(".lock"), timeout=LOCK_TIMEOUT_SECONDS):
            try:
                saved = _read_states(path) if path.exists() else {}
            except InvalidProgressFile:
                path.replace(path.with_suffix(".damaged"))
                saved = {}
            if (merged := merge_states(saved, attempted)) != saved:
                write_files({path: _serialize(exercises=merged)})

    def load_answers(self) -> dict[str, SavedAnswer]:
        """Return the latest answer to each exercise or quiz. Corrupt files are skipped."""
        if self._root is None:
            return {}
        return _read_answers(_get_answers_directory(self._root) / self.notebook_id)

    def save_answer(self, name: str, answer: SavedAnswer) -> None:
        """Atomically replace the answer to the exercise or quiz `name`."""
        if (root := self._get_writable_root()) is None:
            return
        if answer.size > MAX_ANSWER_BYTES:
            limit = MAX_ANSWER_BYTES
            raise OSError(_(t"The answer to {name} exceeds the limit of {limit:,} bytes."))
        directory = _get_answers_directory(root) / self.notebook_id
        write_files({directory / f"{quote(name, safe='')}.json": _serialize(**vars(answer))})

    def save_position(self) -> None:
        """Record this notebook as the one that was used last."""
        root = self._get_writable_root()
        if root is not None and load_position(root) != self.notebook_id:
            write_files({_get_position_path(root): _serialize(notebook=self.notebook_id)})

    def _get_writable_root(self) -> Path | None:
        """Under sudo, writing would leave files that the workspace's owner cannot replace."""
        if self._root is None or sys.platform == "win32" or sys.platform == "emscripten":
            return self._root
        return None if os.geteuid() == 0 and self._root.stat().st_uid != 0 else self._root


def merge_states(saved: Mapping[str, str], new: Mapping[str, str]) -> ExerciseStates:
    """Return `saved` updated with `new`, except that a pass is never revoked."""
    passed = {name: state for name, state in saved.items() if state == "passed"}
    return {**saved, **new, **passed}


def load_progress(root: Path) -> tuple[Progress, list[str]]:
    """Return the progress of the workspace `root`, and a message for each corrupt file."""
    progress: Progress = {}
    errors = []
    for path in _list_json_files(root / STATE_DIRECTORY / "progress"):
        lesson = _get_lesson_name(path)
        try:
            progress[lesson] = merge_states(progress.get(lesson, {}), _read_states(path))
        except InvalidProgressFile:
            errors.append(_(t"{path} is corrupt. Run that lesson's exercises again to rebuild it."))
    return progress, errors


def load_answers(root: Path) -> Answers:
    """Return every saved answer in the workspace `root`."""
    return {
        f"{directory.parent.name}/{directory.name}": answers
        for directory in sorted(_get_answers_directory(root).glob("*/*/"))
        if (answers := _read_answers(directory))
    }


def load_position(root: Path) -> str | None:
    """Return the ID of the notebook that was used last in the workspace `root`."""
    try:
        notebook_id = _read_document(_get_position_path(root)).get("notebook")
    except OSError:
        return None
    return notebook_id if isinstance(notebook_id, str) else None


def load_imported_ids(root: Path) -> list[str]:
    """Return the IDs of the workspaces whose exports were imported into the workspace `root`."""
    try:
        workspace_ids = _read_document(_get_imports_path(root)).get("workspace_ids")
    except OSError:
        return []
    return workspace_ids if _is_text_list(workspace_ids) else []


def add_imported_ids(root: Path, workspace_ids: Iterable[str]) -> None:
    """Record that the workspace `root` has the progress of each of `workspace_ids`."""
    merged_ids = {*load_imported_ids(root), *workspace_ids} - {"", load_manifest(root).id}
    if merged_ids:
        write_files({_get_imports_path(root): _serialize(workspace_ids=sorted(merged_ids))})


def build_export(root: Path, name: str) -> ProgressExport:
    """Collect the states and answers of the workspace `root` under the learner's `name`."""
    progress, _errors = load_progress(root)
    answers, workspace_id = load_answers(root), load_manifest(root).id
    return ProgressExport(
        name, progress, answers, workspace_id, time.time(), load_imported_ids(root)
    )


def serialize_export(export: ProgressExport) -> str:
    """Return the text of the export file. Empty optional fields are omitted."""
    fields: dict[str, object] = {"name": export.name, "lessons": export.progress}
    if export.workspace_id:
        fields |= {"workspace_id": export.workspace_id, "exported_at": export.exported_at}
    if export.answers:
        fields["answers"] = {
            notebook_id: {name: vars(answer) for name, answer in answers.items()}
            for notebook_id, answers in export.answers.items()
        }
    optional_fields = {"imported_ids": export.imported_ids, "helper_cells": export.helper_cells}
    return _serialize(**fields, **{key: value for key, value in optional_fields.items() if value})


def write_export(path: Path, export: ProgressExport) -> None:
    """Write `export` to `path`, which must be new, empty or an earlier export."""
    if path.is_file() and path.stat().st_size:
        try:
            read_export(path)
        except InvalidProgressFile:
            message = _(t"{path} is not a progress export. Choose another file name.")
            raise OSError(message) from None
    write_files({path: serialize_export(export)})


def read_export(path: Path) -> ProgressExport:
    """Read the export file at `path`."""
    return parse_export(_read_limited(path), path)


def parse_export(content: bytes, path: Path | str) -> ProgressExport:
    """Parse the `content` of an export file, which error messages call `path`."""
    defaults = {"answers": {}, "workspace_id": "", "exported_at": 0}
    match defaults | {"imported_ids": [], "helper_cells": {}} | _parse_document(content, path):
        case {
            "name": str(name),
            "lessons": dict(lessons),
            "answers": dict(notebooks),
            "workspace_id": str(workspace_id),
            "exported_at": int(exported_at) | float(exported_at),
            "imported_ids": list(imported_ids),
            "helper_cells": dict(helper_cells),
        } if all(isinstance(answers, dict) for answers in notebooks.values()) and all(
            map(_is_text_list, [imported_ids, *helper_cells.values()])
        ):
            progress = {lesson: _parse_states(states, path) for lesson, states in lessons.items()}
            answers = {
                notebook_id: {key: _parse_answer(value, path) for key, value in saved.items()}
                for notebook_id, saved in notebooks.items()
            }
            return ProgressExport(
                name, progress, answers, workspace_id, exported_at, imported_ids, helper_cells
            )
    raise InvalidProgressFile(_(t"{path} is not a progress export."))


def _is_text_list(value: object) -> TypeIs[list[str]]:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _get_lesson_name(states_path: Path) -> str:
    return states_path.name.partition(".")[0]


def _get_imports_path(root: Path) -> Path:
    return root / STATE_DIRECTORY / "imports.json"


def _get_states_path(root: Path, lesson: str) -> Path:
    return root / STATE_DIRECTORY / "progress" / f"{lesson}.json"


def _get_answers_directory(root: Path) -> Path:
    return root / STATE_DIRECTORY / "answers"


def _get_position_path(root: Path) -> Path:
    return root / STATE_DIRECTORY / "position.json"


def _list_json_files(directory: Path) -> list[Path]:
    """Unlike `Path.glob`, raise if `directory` exists and cannot be read."""
    paths = sorted(directory.iterdir()) if directory.exists() else []
    return [path for path in paths if path.suffix == ".json"]


def _serialize(**fields: object) -> str:
    return json.dumps({"version": FORMAT_VERSION, **fields}, indent=1) + "\n"


def _read_limited(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)


def _read_document(path: Path) -> dict[str, Any]:
    return _parse_document(_read_limited(path), path)


def _parse_document(content: bytes, path: Path | str) -> dict[str, Any]:
    if len(content) > (limit := MAX_FILE_BYTES):
        raise InvalidProgressFile(_(t"{path} is not a progress file: it is over {limit:,} bytes."))
    try:
        document = json.loads(content)
    except ValueError, RecursionError:
        message = _(t"{path} is not a progress file: it is not valid JSON.")
        raise InvalidProgressFile(message) from None
    if not isinstance(document, dict) or not isinstance(document.get("version"), int):
        raise InvalidProgressFile(_(t"{path} is not a progress file: it has no version number."))
    if document["version"] > FORMAT_VERSION:
        # A plain OSError, so that the file is never renamed or replaced.
        raise OSError(_(t"{path} was written by a later Callsheet. Upgrade to use it."))
    return document


def _read_states(path: Path) -> ExerciseStates:
    return _parse_states(_read_document(path).get("exercises"), path)


def _parse_states(states: object, path: Path | str) -> ExerciseStates:
    valid_states = ("passed", "failed", "not-attempted")
    if not isinstance(states, dict) or not all(state in valid_states for state in states.values()):
        raise InvalidProgressFile(
            _(t"{path} is corrupt: each exercise must be passed, failed or not-attempted.")
        )
    return {name: state for name, state in states.items() if state != "not-attempted"}


def _read_answers(directory: Path) -> dict[str, SavedAnswer]:
    answers = {}
    for path in _list_json_files(directory):
        try:
            answers[unquote(path.stem)] = _parse_answer(_read_document(path), path)
        except InvalidProgressFile:
            continue
    return answers


def _parse_answer(document: object, path: Path | str) -> SavedAnswer:
    match document:
        case {"kind": "widget", "value": value, "saved_at": int(saved_at) | float(saved_at)}:
            return SavedAnswer("widget", value, saved_at)
        case {"kind": "code", "value": str(source), "saved_at": int(saved_at) | float(saved_at)}:
            return SavedAnswer("code", source, saved_at)
    raise InvalidProgressFile(_(t"{path} is corrupt: an answer needs kind, value and saved_at."))
