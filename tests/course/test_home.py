import json

import pytest

from callsheet.course._catalog import list_lesson_names, read_lesson_data
from callsheet.course._home import (
    ExerciseStatus,
    LessonStatus,
    find_destination,
    perform_action,
    render_home,
)
from callsheet.course._progress import NotebookProgress, load_position

STATES = {"p": "passed", "f": "failed", "-": "not-attempted", "d": "needs-desktop"}


@pytest.mark.parametrize(
    ("states", "position", "expected"),
    [
        ("-- -- --", None, ("0", None)),
        ("-- -- --", "notebooks/1", ("1", None)),
        ("-- -- --", "exercises/1", ("1", "0")),
        ("-- pf --", "exercises/1", ("1", "1")),
        ("-- pf --", "notebooks/1", ("1", None)),
        ("-- pp --", "exercises/1", ("2", None)),
        ("pp pp --", "notebooks/0", ("2", None)),
        ("p- pp pp", "exercises/2", ("0", "1")),
        ("p- p- --", None, ("1", "1")),
        ("p- -- --", "exercises/removed", ("0", "1")),
        ("pp pp pp", "exercises/2", None),
        ("pp pd d-", "exercises/1", ("2", None)),
        ("pp pd pp", "exercises/1", None),
    ],
)
def test_continue_leads_to_the_next_unfinished_work(states, position, expected):
    lessons = [
        LessonStatus(
            str(number),
            "Title",
            [ExerciseStatus(str(index), "Title", STATES[code]) for index, code in enumerate(codes)],
        )
        for number, codes in enumerate(states.split())
    ]
    actual = None
    if destination := find_destination(lessons, position):
        actual = destination.lesson.name, destination.exercise and destination.exercise.name
    assert actual == expected


def test_home_shows_passes_and_reports_a_corrupt_file(course_root):
    NotebookProgress(course_root / "exercises", "00_start_here").save_states({"status": "passed"})
    (course_root / ".callsheet/progress/&.json").write_text("{", encoding="utf-8")
    html = perform_action(course_root, "render", {})["html"]
    assert "Exercises: 1 of 3" in html and "&amp;.json is corrupt" in html


def test_browser_home_does_not_wait_for_exercises_that_need_the_desktop(course_root):
    for lesson in list_lesson_names():
        tables = read_lesson_data(lesson)["exercises"]
        states = {name: "passed" for name in tables if not tables[name].get("needs_desktop")}
        NotebookProgress(course_root / "exercises", lesson).save_states(states)
    assert "every exercise that runs in a browser" in render_home(course_root, is_browser=True)
    assert "Next exercise" in render_home(course_root)


def test_visit_saves_the_position(course_root):
    perform_action(course_root, "visit", {"path": "notebooks/08_retries.ipynb"})
    perform_action(course_root, "visit", {"path": "solutions/00_start_here.ipynb"})
    assert load_position(course_root) == "notebooks/08_retries"


def test_export_has_the_name_as_typed_and_a_safe_file_name(course_root):
    result = perform_action(course_root, "export", {"name": " 学员 ../<1> "})
    assert result["file_name"] == "progress-学员-1.json"
    assert json.loads(result["content"])["name"] == "学员 ../<1>"
