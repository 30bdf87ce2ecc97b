"""Move a learner's passes and answers between workspaces, through the export file.

An import only adds. Where both sides answered one exercise differently, the answer of the side
that passed it is used, or else the later one. An answer that is replaced is backed up.
"""

import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from callsheet._atomic import write_files
from callsheet._i18n import _, join_sentences, ngettext
from callsheet.course._catalog import list_lesson_names
from callsheet.course._notebook_cells import (
    CHECK_PATTERN,
    Cell,
    Notebook,
    compute_cell_digest,
    get_exercise_name,
    parse_notebook,
    serialize_notebook,
)
from callsheet.course._notebook_merge import NotebookMerger, select_dependencies
from callsheet.course._progress import (
    MAX_ANSWER_BYTES,
    ExerciseStates,
    NotebookProgress,
    ProgressExport,
    SavedAnswer,
    add_imported_ids,
    build_export,
    serialize_export,
)
from callsheet.course._workspace_layout import FileVersion, load_manifest
from callsheet.course.workspace import WorkspaceError, back_up, read_with_unsaved_answers

_ANSWER_NAME_PATTERN = re.compile(r"(quiz:)?\w{1,80}", re.ASCII)
_BACKUP_NAME = "progress.json"


@dataclass
class ImportReport:
    """What an import did. `changed_paths` are the rewritten notebooks, as relative paths."""

    pass_count: int = 0
    answer_count: int = 0
    replaced_count: int = 0
    kept_count: int = 0
    skipped_count: int = 0
    changed_paths: list[str] = field(default_factory=list)

    def format_summary(self) -> str:
        pass_count, answer_count = self.pass_count, self.answer_count
        sentences = [_(t"Imported. New passes: {pass_count}. New answers: {answer_count}.")]
        if count := self.replaced_count:
            sentences += [
                ngettext(
                    t"{count} earlier answer was replaced, and is kept in the backups folder.",
                    t"{count} earlier answers were replaced, and are kept in the backups folder.",
                    count,
                )
            ]
        if count := self.kept_count:
            sentences += [
                ngettext(
                    t"{count} answer in the file was not used: the one here passed or is newer.",
                    t"{count} answers in the file were not used: those here passed or are newer.",
                    count,
                )
            ]
        if count := self.skipped_count:
            sentences += [
                ngettext(
                    t"{count} entry is not in this version of the course, so keep the file.",
                    t"{count} entries are not in this version of the course, so keep the file.",
                    count,
                )
            ]
        return join_sentences(*sentences)


def export_progress(root: Path, name: str) -> ProgressExport:
    """Return the export of the workspace `root` for the learner `name`.

    Unlike `build_export`, it reads the notebooks: for code that was typed and never run, and for
    the added cells that answers depend on.
    """
    export = build_export(root, name)
    for lesson in list_lesson_names():
        notebook_id = f"exercises/{lesson}"
        if (notebook := _read_notebook(root, notebook_id)) is None:
            continue
        saved_answers = export.answers.get(notebook_id, {})
        code_answers = _read_code_answers(root, notebook_id, notebook, saved_answers)
        if code_answers:
            export.answers[notebook_id] = saved_answers | code_answers
        added_code = [
            cell
            for cell in notebook["cells"]
            if cell["cell_type"] == "code" and get_exercise_name(cell) is None
        ]
        sources = [answer.value for answer in code_answers.values()]
        if helper_cells := select_dependencies(added_code, [sources]):
            export.helper_cells[notebook_id] = [cell["source"] for cell in helper_cells]
    return export


def import_progress(root: Path, export: ProgressExport) -> ImportReport:
    """Merge `export` into the workspace `root`. Repeating an import changes nothing.

    Raises `WorkspaceError`, with nothing changed, if a notebook that it must change is unreadable.
    """
    report, local = ImportReport(), export_progress(root, Path(_BACKUP_NAME).stem)
    updates = {
        notebook_id: answers
        for notebook_id in export.answers
        if (answers := _select_answers(root, notebook_id, export, local, report))
    }
    notebooks = {
        notebook_id: _merge_code(root, notebook_id, answers, export.helper_cells.get(notebook_id))
        for notebook_id, answers in updates.items()
        if any(answer.kind == "code" for answer in answers.values())
    }
    if report.replaced_count:
        back_up(root, _BACKUP_NAME, serialize_export(local).encode())
    for notebook_id, answers in updates.items():
        progress = _open_progress(root, notebook_id)
        for name, answer in answers.items():
            progress.save_answer(name, answer)
    for notebook_id, (content, widget_answers) in notebooks.items():
        for name, answer in widget_answers.items():
            _open_progress(root, notebook_id).save_answer(name, answer)
        write_files({root / f"{notebook_id}.ipynb": content})
        report.changed_paths.append(f"{notebook_id}.ipynb")
    for lesson, states in export.progress.items():
        _import_states(root, lesson, states, report)
    add_imported_ids(root, [export.workspace_id, *export.imported_ids])
    return report


def _select_answers(
    root: Path,
    notebook_id: str,
    export: ProgressExport,
    local: ProgressExport,
    report: ImportReport,
) -> dict[str, SavedAnswer]:
    """Return the answers of `export` for `notebook_id` that take precedence over `local`'s."""
    directory, _separator, lesson = notebook_id.partition("/")
    if directory not in ("exercises", "notebooks") or lesson not in list_lesson_names():
        report.skipped_count += len(export.answers[notebook_id])
        return {}
    local_answers = local.answers.get(notebook_id, {})
    if notebook := _read_notebook(root, notebook_id):
        # A saved answer that is no longer in its cell, as after a reset, does not block its return.
        local_answers = {
            name: answer for name, answer in local_answers.items() if answer.kind == "widget"
        } | _read_code_answers(root, notebook_id, notebook, local_answers)
    selected = {}
    for name, answer in export.answers[notebook_id].items():
        # A clock that is ahead would make the answer outrank every later edit.
        answer = replace(answer, saved_at=min(time.time(), answer.saved_at))
        local_answer = local_answers.get(name)
        if not _ANSWER_NAME_PATTERN.fullmatch(name) or answer.size > MAX_ANSWER_BYTES:
            report.skipped_count += 1
        elif local_answer is None:
            selected[name] = answer
        elif _is_same_answer(answer, local_answer):
            continue
        elif _rank_answer(export, lesson, name, answer) > _rank_answer(
            local, lesson, name, local_answer
        ):
            selected[name] = answer
            report.replaced_count += 1
        else:
            report.kept_count += 1
    report.answer_count += len(selected)
    return selected


def _rank_answer(
    export: ProgressExport, lesson: str, name: str, answer: SavedAnswer
) -> tuple[bool, float]:
    return export.progress.get(lesson, {}).get(name) == "passed", answer.saved_at


def _is_same_answer(first: SavedAnswer, second: SavedAnswer) -> bool:
    if first.kind == second.kind == "code":
        return compute_cell_digest(first.value) == compute_cell_digest(second.value)
    return first == second


def _merge_code(
    root: Path, notebook_id: str, answers: dict[str, SavedAnswer], helper_sources: list[str] | None
) -> tuple[bytes, dict[str, SavedAnswer]]:
    """Return the notebook with the code `answers`, and those that it now takes in a widget."""
    if (notebook := _read_notebook(root, notebook_id)) is None:
        name = f"{notebook_id}.ipynb"
        raise WorkspaceError(
            _(t"Nothing was imported, because {name} cannot be read. Restore that notebook first.")
        )
    sources = {name: answer.value for name, answer in answers.items() if answer.kind == "code"}
    merger = NotebookMerger(notebook["cells"], [], [], notebook_id.partition("/")[2])
    cells = merger.merge(sources, keep_edits=False)
    digests = {compute_cell_digest(cell["source"]) for cell in cells}
    helper_cells = [
        _create_code_cell(source)
        for source in helper_sources or []
        if compute_cell_digest(source) not in digests
    ]
    for cell in cells[:]:
        if (name := get_exercise_name(cell) or "") in sources:
            dependencies = select_dependencies(helper_cells, [[sources[name]]])
            index = cells.index(cell)
            cells[index:index] = [helper for helper in helper_cells if helper in dependencies]
            helper_cells = [helper for helper in helper_cells if helper not in dependencies]
    widget_answers = {
        name: SavedAnswer("widget", value) for name, value in merger.widget_answers.items()
    }
    return serialize_notebook(notebook | {"cells": cells}), widget_answers


def _create_code_cell(source: str) -> Cell:
    return {
        "cell_type": "code",
        "id": f"imported-{compute_cell_digest(source)}",
        "metadata": {},
        "source": source,
        "outputs": [],
        "execution_count": None,
    }


def _import_states(root: Path, lesson: str, states: ExerciseStates, report: ImportReport) -> None:
    if lesson not in list_lesson_names():
        report.skipped_count += len(states)
        return
    progress = _open_progress(root, f"exercises/{lesson}")
    local_states = progress.load_states()
    report.pass_count += sum(
        state == "passed" and local_states.get(name) != "passed" for name, state in states.items()
    )
    progress.save_states(states)


def _read_code_answers(
    root: Path, notebook_id: str, notebook: Notebook, saved_answers: dict[str, SavedAnswer]
) -> dict[str, SavedAnswer]:
    """Return the source of each edited code exercise, dated by its run or else by the last save."""
    name = f"{notebook_id}.ipynb"
    starter_digests = load_manifest(root).files.get(name, FileVersion()).cells.split()
    answers: dict[str, SavedAnswer] = {}
    for cell in notebook["cells"] if starter_digests else []:
        source, exercise = cell["source"], get_exercise_name(cell)
        if not exercise or exercise in answers or not CHECK_PATTERN.search(source):
            continue
        answer = SavedAnswer("code", source, (root / name).stat().st_mtime)
        saved = saved_answers.get(exercise, answer)
        if saved.kind == "code" and compute_cell_digest(source) not in starter_digests:
            answers[exercise] = saved if _is_same_answer(saved, answer) else answer
    return answers


def _read_notebook(root: Path, notebook_id: str) -> Notebook | None:
    path = root / f"{notebook_id}.ipynb"
    return parse_notebook(read_with_unsaved_answers(path)) if path.is_file() else None


def _open_progress(root: Path, notebook_id: str) -> NotebookProgress:
    path = root / notebook_id
    return NotebookProgress(path.parent, path.name)
