"""Part 1 can be done in Chinese only: English messages have glosses, and grading is unchanged."""

import re

import pytest

from callsheet._i18n import get_language, use_language
from callsheet.course import show, start
from callsheet.course._feedback import read_form_solution
from callsheet.course.exercise import WrongAnswer
from callsheet.course.forms import Form
from callsheet.course.forms import _fields as fields
from callsheet.course.lessons import list_lesson_names, load_content
from callsheet.course.lessons._l06_review_a_feature_demos import _build_draft
from callsheet.course.show import _glosses
from callsheet.course.workspace import get_material_directory
from support.forms import (
    PART_1_EXERCISES,
    PART_1_LESSONS,
    change_worked_answer,
    grade_value,
    list_mutations,
    mutate_field,
)

CHINESE_CHARACTER = re.compile("[一-鿿]")


@pytest.fixture(autouse=True)
def chinese():
    with use_language("zh"):
        yield


@pytest.fixture
def unglossed_texts(monkeypatch):
    """The English messages that pictures display with no gloss."""
    texts, get_gloss = set(), _glosses.get_gloss

    def record_missing_gloss(text):
        gloss = get_gloss(text)
        if get_language() == "zh" and text and not CHINESE_CHARACTER.search(gloss + text):
            texts.add(text)
        return gloss

    monkeypatch.setattr(_glosses, "get_gloss", record_missing_gloss)
    return texts


@pytest.mark.parametrize("lesson_name", PART_1_LESSONS)
def test_each_english_message_of_a_demo_has_a_gloss(lesson_name, unglossed_texts):
    lesson = start(lesson_name, language="zh")
    for demo_name in lesson.content.demo_names:
        demo = lesson.content.load_demo(demo_name)
        defaults = demo.form.default_value
        changes = [
            {name: entry}
            for name, field in demo.form.fields.items()
            if isinstance(field, fields.OptionsField)
            for _path, entry in mutate_field(field, defaults[name], {})
            if entry
        ]
        for change in [{}, *changes]:
            lesson._run_demo(demo, demo.form.parse(defaults | change))
    assert unglossed_texts == set()


@pytest.mark.parametrize(("exercise", "lesson"), PART_1_EXERCISES.items())
def test_grading_is_the_same_in_chinese_and_its_messages_are_chinese(
    exercise, lesson, unglossed_texts
):
    last_mutations = {path[0]: {path: entry} for path, entry in list_mutations(lesson, exercise)}
    for changes in [{}, *last_mutations.values()]:
        value = change_worked_answer(lesson, exercise, changes)
        verdict = grade_value(lesson, exercise, value)
        with use_language("en"):
            assert verdict.state == grade_value(lesson, exercise, value).state
        assert CHINESE_CHARACTER.search(verdict.message), verdict.message
    assert unglossed_texts == set()


def test_the_error_of_the_unrepaired_tool_call_has_a_gloss():
    value = load_content("04_tool_calling").forms["repair"].default_value
    picture_text = grade_value("04_tool_calling", "repair", value).picture.text
    assert "译文：缺少必填参数 body.order_no。body.type 只能是" in picture_text


@pytest.mark.parametrize(
    "target", ["／ｖ１／ｒｅｆｕｎｄｓ？order_no＝Ａ１２３６", "、v1、refunds？order——no=a1236"]
)
def test_a_path_typed_with_an_input_method_passes(target):
    value = read_form_solution("01_http_anatomy", "write_a_request")
    value = {"request": value["request"] | {"target": target}}
    assert grade_value("01_http_anatomy", "write_a_request", value).state == "passed"


def test_a_gloss_fills_placeholders_and_translates_a_quoted_message():
    text = "The server failed (HTTP 503). The API said: There is no order B1."
    assert _glosses.get_gloss(text) == "服务器出错（HTTP 503）。API 的答复是：订单 B1 不存在。"


def test_there_is_no_gloss_in_english_or_for_an_unknown_sentence():
    assert _glosses.get_gloss("Nothing was sent. The moon is full.") == ""
    with use_language("en"):
        assert _glosses.get_gloss("Nothing was sent.") == ""


def test_typed_text_in_a_gloss_is_escaped():
    lesson = start("00_start_here", language="zh")
    lesson.http.get("/v1/orders/<marquee>")
    picture = show.exchange(lesson.api)
    assert "译文：订单 <marquee> 不存在。" in picture.text
    assert "<marquee" not in picture.html


def test_the_correct_quiz_option_is_never_the_only_longest():
    for name in list_lesson_names()[:7]:
        for quiz in load_content(name).quizzes.values():
            for question in quiz:
                correct = next(each for each in question.options if each.correct)
                lengths = [len(each.text) for each in question.options if not each.correct]
                assert len(correct.text) <= max(lengths), question.text


@pytest.mark.parametrize(
    ("lesson", "exercise", "field_name", "text"),
    [
        ("04_tool_calling", "task_cost", "calls_per_minute", "每分钟８０次"),
        ("04_tool_calling", "task_cost", "calls_per_minute", "80 次/分钟"),
        ("06_review_a_feature", "record_answers", "rate_limit", "3600次"),
    ],
)
def test_a_call_count_may_include_its_unit(lesson, exercise, field_name, text):
    value = load_content(lesson).forms[exercise].fields[field_name].parse(text)
    assert value == int(read_form_solution(lesson, exercise)[field_name].replace(",", ""))


@pytest.mark.parametrize(
    ("unit", "text", "expected_message"),
    [
        ("欧元", "74元", "“金额”的单位是欧元，请只填一个数。"),
        ("", "500元", "“金额”只填一个数，不要带单位。"),
        ("欧元", "很多", "“金额”要填一个数，请用阿拉伯数字。"),
    ],
)
def test_an_unknown_unit_and_a_missing_numeral_have_different_errors(unit, text, expected_message):
    with pytest.raises(fields.IncompleteAnswer, match=expected_message):
        fields.NumberField(name="amount", label="金额", unit=unit).parse(text)


def test_the_error_of_a_non_integer_amount_is_translated():
    changes = {("refund", "body", "amount_cents"): "14欧元"}
    value = change_worked_answer("03_status_triage", "design", changes)
    assert "amount_cents 应当是整数" in grade_value("03_status_triage", "design", value).message


def test_a_message_does_not_double_the_quotation_marks_of_a_card():
    table = {"kind": "sort", "label": "", "options": {"a": "甲"}, "cards": {"x": "“再发一次。”"}}
    form = Form({"remarks": table})
    with pytest.raises(WrongAnswer, match="^再看看“再发一次。”"):
        form.parse({"remarks": {"x": "a"}}).expect("remarks", {"x": "b"})


def test_the_notes_that_lesson_06_adds_to_the_draft_are_chinese(monkeypatch):
    monkeypatch.chdir(get_material_directory() / "notebooks")
    draft = _build_draft({"repeats": "promise", "approval": "prompt", "load": ""})
    notes = draft["review"]["notes"].values()
    assert [bool(CHINESE_CHARACTER.search(note)) for note in notes] == [True, True]
