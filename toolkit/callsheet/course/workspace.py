"""A learner's own copy of the course. It is upgraded at each start, and loses no edit."""

__lazy_modules__ = [
    "callsheet.course._notebook_cells",
    "callsheet.course._notebook_language",
    "callsheet.course._notebook_merge",
]

import hashlib
import json
import secrets
from dataclasses import asdict, replace
from datetime import date
from itertools import count
from pathlib import Path

from callsheet._atomic import write_files
from callsheet._i18n import LANGUAGE_NAMES, Language, _, join_list, use_language
from callsheet.course._catalog import list_lesson_names
from callsheet.course._notebook_cells import (
    Notebook,
    compute_cell_digest,
    get_exercise_name,
    parse_notebook,
    serialize_notebook,
)
from callsheet.course._notebook_language import switch_cells
from callsheet.course._notebook_merge import NotebookMerger
from callsheet.course._progress import NotebookProgress, SavedAnswer, load_answers
from callsheet.course._workspace_layout import (
    BACKUP_DIRECTORY,
    MANIFEST_PATH,
    MATERIAL_DIRECTORIES,
    REPORTS_DIRECTORY,
    FileVersion,
    Manifest,
    find_root,
    load_manifest,
)

__all__ = [
    "MANIFEST_PATH",
    "MATERIAL_DIRECTORIES",
    "REPORTS_DIRECTORY",
    "WorkspaceError",
    "find_root",
    "get_default_root",
    "get_material_directory",
    "read_with_unsaved_answers",
    "reset",
    "restore",
    "sync",
]

_PACKAGED_MATERIAL = Path(__file__).resolve().parent / "material"
_LEGACY_DIGESTS_PATH = Path(__file__).with_name("_cell_digests_0.1.0.json")


class WorkspaceError(ValueError):
    """The workspace cannot be used as requested. Nothing was changed."""


def get_material_directory() -> Path:
    """Return the directory of the shipped notebooks: inside the wheel, or the clone itself."""
    return _PACKAGED_MATERIAL if _PACKAGED_MATERIAL.is_dir() else _PACKAGED_MATERIAL.parents[3]


def get_default_root() -> Path:
    """Return `workspace/` in a clone, or `~/callsheet-workspace` for an installed wheel."""
    if _PACKAGED_MATERIAL.is_dir():
        return Path.home() / "callsheet-workspace"
    return get_material_directory() / "workspace"


def sync(root: Path, source: Path | None = None, *, language: Language | None = None) -> Manifest:
    """Bring the workspace `root` up to date with the course in `source`, and return its manifest.

    An edited notebook is backed up and merged into its new version. Any other edited file is kept.
    Every step can be repeated, so the next call completes an interrupted one.

    `language` switches the workspace to that edition. By default, it keeps the one that it has.
    """
    previous = load_manifest(root)
    language, upgraded = language or previous.language, {}
    if previous.files and language != previous.language:
        # Only the current version's cells can be matched with their translations.
        upgraded = sync(root, source).upgraded
        _switch_edited_notebooks(root, source, previous.language, language)
    with use_language(language):
        return _sync_files(root, source, Manifest("", upgraded=upgraded, language=language))


def _sync_files(root: Path, source: Path | None, manifest: Manifest) -> Manifest:
    """Install the edition that `manifest` names, and record each file in `manifest`."""
    shipped_files = _read_shipped_files(root, source, manifest.language)
    previous = load_manifest(root)
    manifest.id = previous.id or secrets.token_hex(8)
    if not (root / MANIFEST_PATH).exists():  # Answers are saved only inside a workspace.
        write_files({root / MANIFEST_PATH: manifest.serialize()})
    answered_notebooks = {f"{notebook_id}.ipynb" for notebook_id in load_answers(root)}
    replacements: dict[Path, str | bytes] = {}
    for name, content in shipped_files.items():
        path, base = root / name, previous.files.get(name, FileVersion())
        if name in answered_notebooks and path.exists():
            _recover_unsaved_answers(root, name)
        is_current = base.bytes == hashlib.sha256(content).hexdigest()
        if is_current and path.exists():
            manifest.files[name] = base
            continue
        version = manifest.files[name] = _compute_version(name, content)
        if not path.exists():
            if name in answered_notebooks:
                content = _merge_notebook(root, name, content, base, keep_edits=False)
            replacements[path] = content
        elif _compute_version(name, path.read_bytes()).words in (base.words, version.words):
            replacements[path] = content
        elif _get_base_version(root, name, base).words == version.words:
            continue  # Only outputs are new, or an interrupted sync has merged it already.
        elif _read_notebook(path) is None:
            manifest.files[name] = base
            manifest.outdated.append(name)
        else:
            manifest.upgraded[name] = back_up(root, name).relative_to(root).as_posix()
            write_files({path: _merge_notebook(root, name, content, base, keep_edits=True)})
    if replacements or manifest != previous:
        write_files({**replacements, root / MANIFEST_PATH: manifest.serialize()})
    return manifest


def reset(root: Path, pattern: str, source: Path | None = None) -> tuple[str, Path | None]:
    """Replace the one file in `root` that matches `pattern` with its version in `source`.

    Return its relative path and its backup. Passes and widget answers are kept.
    """
    return _replace_file(root, pattern, source, keep_answers=False)


def restore(root: Path, pattern: str, source: Path | None = None) -> tuple[str, Path | None]:
    """Like `reset` with the same `root`, `pattern` and `source`, but keep code answers too."""
    return _replace_file(root, pattern, source, keep_answers=True)


def read_with_unsaved_answers(path: Path) -> bytes:
    """Return the notebook at `path`, with each answer that was run after its last save."""
    content, modified_at = path.read_bytes(), path.stat().st_mtime
    unsaved_sources = {
        name: answer.value
        for name, answer in NotebookProgress(path.parent, path.stem).load_answers().items()
        if answer.kind == "code" and answer.saved_at > modified_at
    }
    if not unsaved_sources or (notebook := parse_notebook(content)) is None:
        return content
    digests = {compute_cell_digest(cell["source"]) for cell in notebook["cells"]}
    is_changed = False
    for cell in notebook["cells"]:
        answer_source = unsaved_sources.pop(get_exercise_name(cell) or "", None)
        if answer_source is not None and compute_cell_digest(answer_source) not in digests:
            cell |= {"source": answer_source, "outputs": [], "execution_count": None}
            is_changed = True
    return serialize_notebook(notebook) if is_changed else content


def _replace_file(
    root: Path, pattern: str, source: Path | None, *, keep_answers: bool
) -> tuple[str, Path | None]:
    manifest = load_manifest(root)
    shipped_files = _read_shipped_files(root, source, manifest.language)
    name = _resolve_name(pattern, list(shipped_files))
    path, content = root / name, shipped_files[name]
    base = manifest.files.get(name, FileVersion())
    manifest.files[name] = _compute_version(name, content)
    manifest.outdated = [other for other in manifest.outdated if other != name]
    backup_path = None
    if path.exists():
        _recover_unsaved_answers(root, name)
        backup_path = back_up(root, name)
    if keep_answers:
        content = _merge_notebook(root, name, content, base, keep_edits=False)
    write_files({path: content, root / MANIFEST_PATH: manifest.serialize()})
    return name, backup_path


def _switch_edited_notebooks(
    root: Path, source: Path | None, old_language: Language, language: Language
) -> None:
    """Translate the course's cells in each edited notebook, which a sync then leaves alone."""
    old_files = _read_shipped_files(root, source, old_language)
    replacements = {}
    for name, content in _read_shipped_files(root, source, language).items():
        if (current := _read_notebook(root / name)) is None:
            continue
        old, new = parse_notebook(old_files[name]), parse_notebook(content)
        if old and new and current["cells"] != old["cells"]:
            cells = switch_cells(current["cells"], old["cells"], new["cells"], language)
            metadata = current["metadata"] | {"callsheet": asdict(_compute_version(name, content))}
            notebook = current | {"cells": cells, "metadata": metadata}
            replacements[root / name] = serialize_notebook(notebook)
    write_files(replacements)


def _recover_unsaved_answers(root: Path, name: str) -> None:
    path = root / name
    if (content := read_with_unsaved_answers(path)) != path.read_bytes():
        back_up(root, name)
        write_files({path: content})


def _merge_notebook(
    root: Path, name: str, content: bytes, base: FileVersion, *, keep_edits: bool
) -> bytes:
    """Return the shipped `content` with the learner's work, and save the converted answers."""
    path = root / name
    if not name.endswith(".ipynb") or (shipped := parse_notebook(content)) is None:
        return content
    current = _read_notebook(path) or {"cells": []}
    progress = NotebookProgress(path.parent, path.stem)
    saved_answers = progress.load_answers()
    lesson = path.stem if progress.is_tracked and path.stem in list_lesson_names() else None
    base_digests = _get_base_version(root, name, base).cells.split()
    merger = NotebookMerger(shipped["cells"], current["cells"], base_digests, lesson)
    # In an upgrade the notebook is authoritative: the learner may have reset an answer.
    saved_sources = {
        exercise: answer.value
        for exercise, answer in saved_answers.items()
        if answer.kind == "code" and not keep_edits
    }
    cells = merger.merge(saved_sources, keep_edits=keep_edits)
    for exercise, value in merger.widget_answers.items():
        if exercise not in saved_answers or saved_answers[exercise].kind != "widget":
            progress.save_answer(exercise, SavedAnswer("widget", value))
    if cells == shipped["cells"]:
        return content
    metadata = shipped["metadata"] | {"callsheet": asdict(_compute_version(name, content))}
    return serialize_notebook(shipped | {"cells": cells, "metadata": metadata})


def _get_base_version(root: Path, name: str, recorded: FileVersion) -> FileVersion:
    """Return the shipped version that the file `name` derives from.

    A merged notebook carries it in its metadata, since the manifest is written later.
    """
    match _read_notebook(root / name):
        case {"metadata": {"callsheet": {"words": str(words), "cells": str(cells)}}}:
            return FileVersion(words=words, cells=cells)
    if recorded.cells:
        return recorded
    return replace(recorded, cells=json.loads(_LEGACY_DIGESTS_PATH.read_bytes()).get(name, ""))


def _read_notebook(path: Path) -> Notebook | None:
    return parse_notebook(path.read_bytes()) if path.suffix == ".ipynb" and path.exists() else None


def _compute_version(name: str, content: bytes) -> FileVersion:
    """Running or saving a notebook changes neither `words` nor `cells`."""
    bytes_digest = hashlib.sha256(content).hexdigest()
    notebook = parse_notebook(content) if name.endswith(".ipynb") else None
    if notebook is None:
        return FileVersion(bytes_digest, bytes_digest)
    cells = [(cell["cell_type"], cell["source"]) for cell in notebook["cells"]]
    # Running the last cell appends an empty one.
    typed_content = json.dumps([cell for cell in cells if cell[1].strip()]).encode()
    cell_digests = " ".join(compute_cell_digest(source) for _cell_type, source in cells)
    return FileVersion(bytes_digest, hashlib.sha256(typed_content).hexdigest(), cell_digests)


def _read_shipped_files(root: Path, source: Path | None, language: Language) -> dict[str, bytes]:
    """Read the course's files by relative path. `source/zh` has those of the Chinese edition."""
    root, source = root.resolve(), (source or get_material_directory()).resolve()
    directories = [source / name for name in MATERIAL_DIRECTORIES]
    editions = [source / name for name in LANGUAGE_NAMES if (source / name).is_dir()]
    if root == source or any(map(root.is_relative_to, [*directories, *editions])):
        raise WorkspaceError(_(t"{root} holds the course's own files. Name another folder."))
    paths = {
        path.relative_to(source).as_posix(): path
        for directory in directories
        for path in sorted(directory.rglob("*"))
        if path.is_file()
        and not any(
            part.startswith((".", "__pycache__")) or part == REPORTS_DIRECTORY
            for part in path.relative_to(source).parts
        )
    }
    if source / language in editions:
        translations = {name: source / language / name for name in paths}
        paths |= {name: path for name, path in translations.items() if path.exists()}
    return {name: path.read_bytes() for name, path in paths.items()}


def _resolve_name(pattern: str, names: list[str]) -> str:
    normalized = "/" + pattern.strip().replace("\\", "/").lower()
    matches = [name for name in names if normalized.endswith(f"/{name.lower()}")]
    matches = matches or [name for name in names if normalized in f"/{name.lower()}"]
    if not matches:
        raise WorkspaceError(_(t"No course file matches {pattern!r}. Name one like exercises/01."))
    if len(matches) > 1:
        candidates = join_list(matches[:6])
        raise WorkspaceError(_(t"{pattern!r} could be any of {candidates}. Name one of them."))
    return matches[0]


def back_up(root: Path, name: str, content: bytes | None = None) -> Path:
    """Write the file `name`, or `content`, to a dated backup, unless today has an equal one."""
    content, template = content or (root / name).read_bytes(), root / BACKUP_DIRECTORY / name
    paths = (template.with_stem(f"{template.stem}_{date.today()}_{number}") for number in count(1))
    path = next(path for path in paths if not path.exists() or path.read_bytes() == content)
    write_files({path: content})
    return path
