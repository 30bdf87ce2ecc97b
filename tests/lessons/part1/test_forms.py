"""Fields, saved answers, and the conversion of answers that were typed as Python."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callsheet._numbers import parse_quantity
from callsheet.course import _progress as progress
from callsheet.course._feedback import read_form_solution
from callsheet.course._lesson import Lesson
from callsheet.course.lessons import load_content
from callsheet.course.workspace import MANIFEST_PATH
from support.forms import PART_1_EXERCISES, change_worked_answer, grade_value

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text() | st.sampled_from(["GET", "/v1/", "404"]),
    lambda children: (
        st.lists(children, max_size=3)
        | st.dictionaries(st.sampled_from(["method", "target", "body", "type", "404"]), children)
    ),
    max_leaves=6,
)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    (tmp_path / MANIFEST_PATH).parent.mkdir()
    (tmp_path / MANIFEST_PATH).write_text("{}", encoding="utf-8")
    (tmp_path / "exercises").mkdir()
    monkeypatch.chdir(tmp_path / "exercises")
    return tmp_path


def open_exercise(name):
    """The controller of the exercise `name`, as in a kernel that has just started."""
    lesson = Lesson(PART_1_EXERCISES[name])
    lesson.exercise(name)
    return lesson._controllers[name]


@pytest.mark.parametrize(
    ("text", "units", "expected"),
    [
        ("400 milliseconds", ["ms"], 400),
        ("0.4 s", ["milliseconds"], 400),
        ("2 Minutes.", ["seconds"], 120),
        ("3,600", [], 3600),
        ("3 600", [], 3600),
        ("0,400", [], 0.4),
        ("13,3", [], 13.3),
        (".5", [], 0.5),
        ("−9.14", [], -9.14),
        ("４５", [], 45),
        ("€ 74", ["euros", "€"], 74),
        ("74 cents", ["euros", "€"], None),
        ("2 minutes", ["calls"], None),
        ("3 or 4", [], None),
        ("1,2,3", [], None),
        ("1e400", [], None),
        ("nan", [], None),
        ("9" * 300, [], None),
    ],
)
def test_parse_quantity(text, units, expected):
    assert parse_quantity(text, units) == expected


@settings(max_examples=300)
@given(st.sampled_from(list(PART_1_EXERCISES)), st.integers(0, 7), JSON_VALUES)
def test_no_stored_value_crashes_a_grader(exercise, field_index, entry):
    lesson = PART_1_EXERCISES[exercise]
    names = list(load_content(lesson).forms[exercise].fields)
    value = change_worked_answer(lesson, exercise, {names[field_index % len(names)]: entry})
    assert "Python raised" not in grade_value(lesson, exercise, value).message


@settings(max_examples=150)
@given(st.text(max_size=20) | st.sampled_from(["[", "%zz", "a:b@c", "#", "\\", "docs", "\ud83d"]))
def test_any_typed_path_gets_a_response_from_the_practice_api(text):
    value = {"request": {"method": "GET", "target": f"/{text}"}}
    verdict = grade_value("01_http_anatomy", "write_a_request", value)
    assert verdict.state == "failed" and verdict.picture, verdict.message


def test_an_unchecked_answer_is_saved_as_typed_and_restored(workspace):
    open_exercise("retry_plan").handle_action("change", {"first_wait": " ２ s"})
    restored = open_exercise("retry_plan")
    assert restored.value == {"first_wait": " ２ s"} and restored.verdict is None
    assert progress.load_progress(workspace) == ({}, [])


def test_a_pass_is_saved_and_survives_a_later_wrong_answer(workspace):
    open_exercise("status").handle_action("submit", {"status": "200"})
    controller = open_exercise("status")
    assert controller.verdict.state == "passed"
    controller.handle_action("change", {"status": "404"})
    assert not controller.slots["result"]
    controller.handle_action("submit", {"status": "404"})
    assert controller.verdict.state == "failed"
    assert progress.load_progress(workspace)[0] == {"00_start_here": {"status": "passed"}}


def test_hints_open_one_at_a_time_and_the_solution_only_on_request():
    controller = open_exercise("temperature")
    for number in (1, 2):
        assert f"Hint {number} of 2" not in controller.slots["hints"]
        controller.handle_action("hint", {})
        assert f"Hint {number} of 2" in controller.slots["hints"]
    assert "13.3" not in json.dumps([controller.render(), controller.get_state()])
    controller.handle_action("solution", {})
    assert "13.3 °C" in controller.slots["solution"]


def test_a_copy_without_solutions_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("callsheet.course._feedback.get_material_directory", lambda: tmp_path)
    controller = open_exercise("status")
    controller.handle_action("solution", {})
    assert "without solutions" in controller.slots["solution"]


@pytest.mark.parametrize(
    ("exercise", "old_answer", "expected"),
    [
        ("status", 200, {"status": "200"}),
        ("status", ..., None),
        ("status", 5, None),
        ("temperature", "13,3 °C", {"temperature": "13,3 °C"}),
        ("temperature", "warm", None),
        ("changes_data", {"get": False, "PUT": ...}, {"effects": {"GET": "read"}}),
        ("changes_data", {"GET": "no", "PUT": "sometimes"}, None),
        ("changes_data", {"HEAD": "no"}, None),
        ("next_action", {"exit 41": "e"}, {"actions": {"exit_41": "run_now"}}),
        ("write_a_request", {"method": "get"}, {"request": {"method": "GET"}}),
        ("write_a_request", {"method": "look"}, None),
        (
            "choose_fields",
            ["Payment.card", "order.items"],
            {"fields": ["order.items", "payment.card"]},
        ),
        ("choose_fields", "order.items, reason", None),
        ("design", {"read": {"body": None, "on 404": "Fix"}}, {"read_errors": {"404": "fix"}}),
        ("rewrite_error", {"what went wrong": "Too much."}, None),
        ("repair", {"order": "A1234", "type": "shipping", "urgent": "yes"}, None),
    ],
)
def test_an_old_answer_is_converted_whole_or_not_at_all(exercise, old_answer, expected):
    content = load_content(PART_1_EXERCISES[exercise])
    assert content.convert_legacy_answer(exercise, old_answer) == expected


@pytest.mark.parametrize(("exercise", "lesson"), PART_1_EXERCISES.items())
def test_a_worked_answer_fits_its_form(exercise, lesson):
    worked = read_form_solution(lesson, exercise)
    assert load_content(lesson).forms[exercise].sanitize(worked) == worked
