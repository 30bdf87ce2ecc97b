"""Moving passes and answers between workspaces with the export file."""

import base64
import json
import os
import sys
import time
from pathlib import Path

import pytest

from callsheet.course._home import perform_action
from callsheet.course._learners import collect_learners
from callsheet.course._progress import (
    NotebookProgress,
    SavedAnswer,
    load_answers,
    load_progress,
    read_export,
    write_export,
)
from callsheet.course._transfer import export_progress, import_progress
from callsheet.course.workspace import WorkspaceError, reset, sync

LESSON = "08_retries"
NOTEBOOK = f"exercises/{LESSON}.ipynb"
ANSWER = 'lesson.check("backoff", lambda number: min(2 ** (number - 1), 30))'
OTHER_ANSWER = 'lesson.check("backoff", lambda number: 1)'
RELEASED_EXPORT = Path(__file__).parents[1] / "released/data/progress_export.json"


@pytest.fixture
def other_root(tmp_path):
    sync(tmp_path / "other")
    return tmp_path / "other"


@pytest.fixture
def run_answer(edit_notebook):
    """Return a function that stores `source` as a kernel and JupyterLab do when it is run."""

    def store_answer(root, source, state, saved_at):
        progress = NotebookProgress(root / "exercises", LESSON)
        progress.save_answer("backoff", SavedAnswer("code", source, saved_at))
        progress.save_states({"backoff": state})
        edit_notebook(root / NOTEBOOK, backoff=source)

    return store_answer


def transfer(source_root, destination_root):
    path = source_root / "progress.json"
    write_export(path, export_progress(source_root, "Learner"))
    return import_progress(destination_root, read_export(path))


def read_sources(root):
    return ["".join(cell["source"]) for cell in json.loads((root / NOTEBOOK).read_bytes())["cells"]]


def read_tree(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def import_document(root, document):
    content = base64.b64encode(json.dumps(document).encode()).decode()
    return perform_action(root, "import", {"file_name": "a.json", "content": content})["message"]


def test_import_adds_to_what_is_there_and_can_be_repeated(course_root, other_root, run_answer):
    run_answer(other_root, ANSWER, "passed", 1)
    for root, name in ((course_root, "status"), (other_root, "missing_order")):
        progress = NotebookProgress(root / "exercises", "00_start_here")
        progress.save_answer(name, SavedAnswer("widget", {"value": name}))
        progress.save_states({"status": "failed"} | {name: "passed"})
    report = transfer(other_root, course_root)
    assert report.format_summary() == "Imported. New passes: 2. New answers: 2."
    assert load_progress(course_root)[0] == {
        "00_start_here": {"status": "passed", "missing_order": "passed"},
        LESSON: {"backoff": "passed"},
    }
    assert set(load_answers(course_root)["exercises/00_start_here"]) == {"status", "missing_order"}
    assert ANSWER in read_sources(course_root)
    files = read_tree(course_root)
    assert transfer(other_root, course_root).answer_count == 0
    assert read_tree(course_root) == files
    sync(course_root)
    assert ANSWER in read_sources(course_root)


@pytest.mark.parametrize(
    ("local", "imported", "is_replaced"),
    [
        (("failed", 1), ("failed", 2), True),
        (("failed", 2), ("failed", 1), False),
        (("failed", 2), ("passed", 1), True),
        (("passed", 1), ("failed", 2), False),
        (("passed", 1), ("passed", 2), True),
    ],
)
def test_passed_or_later_answer_is_used_and_the_replaced_one_is_backed_up(
    course_root, other_root, run_answer, local, imported, is_replaced
):
    run_answer(course_root, OTHER_ANSWER, *local)
    run_answer(other_root, ANSWER, *imported)
    report = transfer(other_root, course_root)
    assert (report.replaced_count, report.kept_count) == (is_replaced, not is_replaced)
    assert (ANSWER if is_replaced else OTHER_ANSWER) in read_sources(course_root)
    backups = [read_export(path) for path in course_root.glob("backups/progress_*.json")]
    sources = [backup.answers[f"exercises/{LESSON}"]["backoff"].value for backup in backups]
    assert sources == ([OTHER_ANSWER] if is_replaced else [])


def test_unrun_code_and_its_helper_cell_move_but_notes_do_not(
    course_root, other_root, edit_notebook
):
    answer, helper = 'lesson.check("backoff", double)', "def double(number):\n    return 2**number"
    path = edit_notebook(other_root / NOTEBOOK, backoff=answer)
    notebook = json.loads(path.read_bytes())
    for cell_type, source in (("code", helper), ("code", "unused = 1"), ("markdown", "Private")):
        notebook["cells"].append({"cell_type": cell_type, "id": source[:3], "source": source})
    path.write_text(json.dumps(notebook), encoding="utf-8")
    transfer(other_root, course_root)
    sources = read_sources(course_root)
    assert sources[sources.index(answer) - 1] == helper
    text = (other_root / "progress.json").read_text(encoding="utf-8")
    assert "Private" not in text and "unused" not in text


def test_import_brings_back_an_answer_after_a_reset(course_root, run_answer):
    run_answer(course_root, ANSWER, "passed", 1)
    export = export_progress(course_root, "Learner")
    reset(course_root, NOTEBOOK)
    import_progress(course_root, export)
    assert ANSWER in read_sources(course_root)


def test_answer_from_a_clock_that_is_ahead_does_not_undo_later_edits(
    course_root, other_root, run_answer, edit_notebook
):
    run_answer(other_root, ANSWER, "passed", time.time() + 86400)
    transfer(other_root, course_root)
    path = edit_notebook(course_root / NOTEBOOK, backoff=OTHER_ANSWER)
    os.utime(path, (time.time() + 1, time.time() + 1))
    sync(course_root)
    assert OTHER_ANSWER in read_sources(course_root)


def test_answer_to_a_removed_exercise_is_kept_as_text(course_root):
    answers = {"removed": {"kind": "code", "value": "kept = 1", "saved_at": 1}}
    document = {"version": 1, "name": "A", "lessons": {}}
    import_document(course_root, document | {"answers": {f"exercises/{LESSON}": answers}})
    assert "kept = 1" in read_sources(course_root)[-1]


def test_unknown_and_oversized_entries_are_reported_and_never_become_paths(course_root):
    answer = {"kind": "widget", "value": {}, "saved_at": 1}
    answers = {
        "../outside": {"a": answer},
        f"solutions/{LESSON}": {"a": answer},
        f"exercises/{LESSON}": {"../a": answer, "large": answer | {"value": "x" * 100_000}},
    }
    document = {"version": 1, "name": "A", "lessons": {"../99": {"a": "passed"}}}
    files = read_tree(course_root.parent)
    assert "5 entries are not in" in import_document(course_root, document | {"answers": answers})
    assert read_tree(course_root.parent) == files


def test_unreadable_notebook_stops_the_import_before_any_change(
    course_root, other_root, run_answer
):
    run_answer(other_root, ANSWER, "passed", 1)
    (course_root / NOTEBOOK).write_text("{", encoding="utf-8")
    files = read_tree(course_root)
    with pytest.raises(WorkspaceError, match="Nothing was imported, because exercises/08"):
        transfer(other_root, course_root)
    assert read_tree(course_root) == files


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "it is not valid JSON"),
        (RELEASED_EXPORT.read_bytes()[:-9], "it is not valid JSON"),
        (b'{"cells": [], "nbformat": 4}', "it has no version number"),
        (b'{"version": 2}', "a later Callsheet"),
        (b'{"version": 1, "name": "A", "lessons": {"a": {"b": 1}}}', "is corrupt"),
        (b'{"version": 1, "name": "A", "lessons": {}, "helper_cells": {"a": [1]}}', "is not a"),
    ],
)
def test_command_refuses_a_wrong_file(course_root, callsheet, tmp_path, content, expected):
    (tmp_path / "wrong.json").write_bytes(content)
    files = read_tree(course_root)
    code, _stdout, stderr = callsheet("progress", course_root, "--import", tmp_path / "wrong.json")
    assert code == 2 and "wrong.json" in stderr and expected in stderr
    assert read_tree(course_root) == files


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_command_imports_a_released_export_into_a_new_workspace(
    callsheet, tmp_path, monkeypatch, encoding
):
    root, path = tmp_path / "workspace", tmp_path / "学员 (1).json"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("callsheet.cli._progress.get_default_root", lambda: root)
    path.write_text(RELEASED_EXPORT.read_text(encoding="utf-8"), encoding, newline="\r\n")
    code, stdout, _stderr = callsheet("progress", "--import", path)
    assert code == 0 and stdout.startswith("Imported.")
    expected = {name: states for name, states in read_export(path).progress.items() if states}
    assert expected and load_progress(root)[0] == expected


def test_class_view_counts_a_learner_once_after_a_transfer(course_root, other_root, run_answer):
    run_answer(other_root, ANSWER, "passed", 1)
    transfer(other_root, course_root)
    write_export(course_root / "progress.json", export_progress(course_root, "Learner"))
    roster = collect_learners([root / "progress.json" for root in (course_root, other_root)])
    assert [learner.name for learner in roster.learners] == ["Learner"]


def test_browser_tabs_with_stale_copies_do_not_erase_passes(course_root, other_root, monkeypatch):
    monkeypatch.setattr(sys, "platform", "emscripten")
    tab_states = {course_root: {"a": "passed", "b": "failed"}, other_root: {"a": "failed"}}
    for root, states in tab_states.items():
        for _repetition in range(2):
            NotebookProgress(root / "exercises", LESSON).save_states(states)
    [path] = other_root.glob(".callsheet/progress/*")
    path.replace(course_root / path.relative_to(other_root))
    assert load_progress(course_root) == ({LESSON: {"a": "passed", "b": "failed"}}, [])
