"""Choosing a language: a workspace switches without losing work, and commands follow it."""

import csv
import io
import json
import os
import subprocess
import sys

import pytest
from rich.cells import cell_len

from callsheet._i18n import use_language
from callsheet.course._error_hints import explain_error
from callsheet.course._home import perform_action
from callsheet.course._notebook_cells import get_exercise_name, parse_notebook
from callsheet.course._notebook_runner import run_notebook
from callsheet.course._progress import (
    NotebookProgress,
    ProgressExport,
    SavedAnswer,
    load_answers,
    load_progress,
    write_export,
)
from callsheet.course._workspace_layout import BACKUP_DIRECTORY, load_manifest
from callsheet.course.forms import Form
from callsheet.course.lessons import list_lesson_names, load_content
from callsheet.course.workspace import get_material_directory, restore, sync

MATERIAL = get_material_directory()
NAME = "exercises/08_retries.ipynb"
ANSWER = 'lesson.check("backoff", lambda number: min(2 ** (number - 1), 30))  # 退避'
NOTE = {"cell_type": "markdown", "id": "own", "metadata": {}, "source": "我的笔记"}


def read_cells(path):
    return parse_notebook(path.read_bytes())["cells"]


def read_sources(path):
    return [cell["source"] for cell in read_cells(path)]


def edit_sources(cells):
    """Answer an exercise, extend the set-up cell, rewrite and delete a text, and add a note."""
    next(cell for cell in cells if get_exercise_name(cell) == "backoff")["source"] = ANSWER
    next(cell for cell in cells if "= start(" in cell["source"])["source"] += "\nimport math"
    cells[0]["source"] = "# My own title"
    cells.remove([cell for cell in cells if cell["cell_type"] == "markdown"][-1])
    cells.insert(2, NOTE)
    return [cell["source"] for cell in cells]


def edit_notebook(path):
    notebook = parse_notebook(path.read_bytes())
    edit_sources(notebook["cells"])
    path.write_text(json.dumps(notebook), encoding="utf-8")


def test_switching_keeps_all_work_in_both_directions(course_root):
    edit_notebook(course_root / NAME)
    progress = NotebookProgress(course_root / "exercises", "00_start_here")
    progress.save_answer("status", SavedAnswer("widget", {"status": "200"}))
    progress.save_states({"status": "passed"})
    saved_work = load_answers(course_root), load_progress(course_root)
    for language, edition in [("zh", MATERIAL / "zh"), ("en", MATERIAL), ("zh", MATERIAL / "zh")]:
        for manifest in (sync(course_root, language=language), sync(course_root)):
            assert (manifest.language, manifest.upgraded, manifest.outdated) == (language, {}, [])
            assert read_sources(course_root / NAME) == edit_sources(read_cells(edition / NAME))
        for name in ("notebooks/00_start_here.ipynb", "notebooks/glossary.md"):
            assert (course_root / name).read_bytes() == (edition / name).read_bytes()
        assert (load_answers(course_root), load_progress(course_root)) == saved_work
    assert not (course_root / BACKUP_DIRECTORY).exists()

    restore(course_root, NAME)
    sources = read_sources(course_root / NAME)
    assert sources[0] == read_sources(MATERIAL / "zh" / NAME)[0]
    assert ANSWER in sources and NOTE["source"] in sources


def test_switching_keeps_an_unsaved_answer_an_edited_glossary_and_a_damaged_notebook(course_root):
    os.utime(course_root / NAME, (1, 1))
    progress = NotebookProgress(course_root / "exercises", "08_retries")
    progress.save_answer("backoff", SavedAnswer("code", ANSWER))
    names = ["notebooks/00_start_here.ipynb", "notebooks/glossary.md"]
    for name in names:
        (course_root / name).write_text("My text")
    assert sync(course_root, language="zh").outdated == names
    assert ANSWER in read_sources(course_root / NAME)
    assert {(course_root / name).read_text() for name in names} == {"My text"}


def test_interrupted_switch_is_completed_by_the_next(course_root, monkeypatch):
    from callsheet.course import workspace

    def fail_for_chinese(root, source, manifest, sync_files=workspace._sync_files):
        if manifest.language == "zh":
            raise OSError("The disk is full.")
        return sync_files(root, source, manifest)

    edit_notebook(course_root / NAME)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(workspace, "_sync_files", fail_for_chinese)
        sync(course_root, language="zh")
    sync(course_root, language="zh")
    assert read_sources(course_root / NAME) == edit_sources(read_cells(MATERIAL / "zh" / NAME))


def test_home_uses_the_language_of_its_workspace(course_root, monkeypatch):
    monkeypatch.setenv("CALLSHEET_LANG", "zh")
    assert "Export progress" in perform_action(course_root, "render", {})["html"]
    monkeypatch.setenv("CALLSHEET_LANG", "en")
    perform_action(course_root, "language", {"language": "zh"})
    home = perform_action(course_root, "render", {})
    assert 'lang="zh-CN"' in home["html"] and "从这里开始" in home["html"]
    assert home["messages"]["Course home"] == "课程主页"
    with pytest.raises(ValueError, match="must be en"):
        perform_action(course_root, "language", {"language": "../zh"})
    assert load_manifest(course_root).language == "zh"


@pytest.mark.parametrize(
    ("edition", "variable", "expected"), [(".", "zh", "→ Request"), ("zh", "en", "→ 请求")]
)
def test_outputs_are_in_the_language_of_the_notebook(monkeypatch, edition, variable, expected):
    monkeypatch.setenv("CALLSHEET_LANG", variable)
    notebook = run_notebook(
        MATERIAL / edition / "exercises/00_start_here.ipynb", allow_errors=False
    )
    assert expected in str(notebook.cells)


@pytest.mark.parametrize("name", list_lesson_names())
def test_saved_answers_and_units_mean_the_same_in_both_languages(name):
    def describe_forms(content):
        return [
            (
                name,
                field.name,
                field.default,
                [*getattr(field, "options", ())],
                [*getattr(field, "cards", ())],
            )
            for name, form in content.forms.items()
            for field in form.fields.values()
        ]

    english = load_content(name)
    with use_language("zh"):
        chinese = load_content(name)
        chinese_forms = describe_forms(chinese)
    assert chinese_forms == describe_forms(english)
    for exercise, form in english.forms.items():
        for field in form.fields.values():
            if getattr(field, "unit", ""):
                other = chinese.forms[exercise].fields[field.name]
                number = max(3, int(field.minimum))
                texts = [f"{number} {field.unit}", f"{number}{other.unit}"]
                assert [each.parse(text) for each in (field, other) for text in texts] == [
                    number
                ] * 4


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Ａ１２３４", "A1234"),
        ("“Ｔ－１００２”。", "T-1002"),
        (
            "、v1、forecast？latitude＝52。52＆current＝temperature——2m",
            "/v1/forecast?latitude=52.52&current=temperature_2m",
        ),
        ("已付款、未发货。", "已付款、未发货。"),
    ],
)
def test_text_from_a_chinese_input_method(typed, expected):
    form = Form({"text": {"kind": "text", "label": "Text"}})
    assert form.parse({"text": typed})["text"] == expected


def test_full_width_punctuation_in_code_is_explained_in_chinese():
    with pytest.raises(SyntaxError) as error_info:
        compile("print（1）", "<cell>", "exec")
    with use_language("zh"):
        hint = explain_error(error_info.value, is_set_up=True)
    assert hint.sentence == "第 1 行有全角字符 （：请切换到英文输入，改成 (。"


def test_host_reads_a_mixed_class_in_either_language(tmp_path, callsheet):
    directory = tmp_path / "一班"
    root = directory / "欧阳娜娜" / "workspace"
    sync(root, language="zh")
    NotebookProgress(root / "exercises", "00_start_here").save_states({"status": "failed"})
    for name in ["Ada", *(f"学员{number}" for number in range(20))]:
        export = ProgressExport(name, {"00_start_here": {"status": "failed"}})
        write_export(directory / f"{name}.json", export)
    for language, heading in [
        ("en", "22 of 22 on 00_start_here/status"),
        ("zh", "22/22 人卡在 00 · "),
    ]:
        exit_code, output, _errors = callsheet("progress", directory, "--lang", language)
        assert exit_code == 0 and heading in output and "欧阳娜娜" in output
        rows = output.partition("\n\n")[0].splitlines()[1:]
        assert len({cell_len(row.partition("✗")[0]) for row in rows}) == 1
        assert max(map(cell_len, output.splitlines())) <= 80
    output = callsheet("progress", directory, "--csv", "--lang", "zh")[1]
    header, first_row, *_rows = csv.reader(io.StringIO(output.removeprefix("\ufeff")))
    assert (header[:2], first_row[:4]) == (["学员", "已通过"], ["Ada", "0", "未通过", "未作答"])


def test_check_grades_a_chinese_workspace_and_keeps_its_json_in_english(course_root, callsheet):
    sync(course_root, language="zh")
    progress = NotebookProgress(course_root / "exercises", "00_start_here")
    progress.save_answer("missing_order", SavedAnswer("widget", {"order_no": "Ｂ１"}))
    path = course_root / "exercises/00_start_here.ipynb"
    assert "已通过 1 道，未通过 0 道，未作答 2 道" in callsheet("check", path, "--lang", "zh")[1]
    assert json.loads(callsheet("check", path, "--json", "--lang", "zh")[1])[2]["state"] == "passed"


@pytest.mark.parametrize("command", ["lab", "check", "progress"])
def test_unknown_language_changes_nothing(tmp_path, callsheet, command):
    exit_code, _output, errors = callsheet(command, tmp_path / "new", "--lang", "fr")
    assert (exit_code, errors) == (2, "--lang must be en (English) or zh (简体中文), not 'fr'.\n")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("options", [["--lang", "zh", "--help"], ["--help", "--lang=zh-CN"]])
def test_start_script_speaks_chinese_with_only_the_standard_library(options):
    command = [sys.executable, "-I", "-S", "-X", "utf8", MATERIAL / "start.py", *options]
    assert "在 JupyterLab 中打开课程" in subprocess.check_output(command, encoding="utf-8")
