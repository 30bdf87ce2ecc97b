"""In Chinese, Parts 2 and 3 give the same verdicts as in English, with Chinese messages."""

import re

import pytest

from callsheet._i18n import use_language
from callsheet.course import start
from callsheet.course.drill import drill
from callsheet.course.harness import scorecard
from callsheet.course.lessons.app_drill import draw_run, drill_function
from callsheet.course.lessons.key_letters import lettered
from support.part2_answers import LESSON_NAMES, open_exercises

ANSWER_SAMPLE_INTERVAL = 5
CHINESE_CHARACTER = re.compile("[一-鿿]")
CODE_SPAN = re.compile("`.*?`", re.DOTALL)
ENGLISH_PHRASE = re.compile("[a-z]+ [a-z]+ [a-z]+")


@pytest.fixture(autouse=True)
def chinese():
    with use_language("zh"):
        yield


def assert_chinese(message):
    assert CHINESE_CHARACTER.search(message), message
    assert not ENGLISH_PHRASE.search(CODE_SPAN.sub("", message)), message


@pytest.mark.parametrize("lesson_name", LESSON_NAMES)
def test_sampled_answers_get_their_expected_verdicts(lesson_name):
    with open_exercises(lesson_name) as exercises:
        for exercise in exercises:
            verdict = exercise.grade(exercise.solution)
            assert verdict.state == "passed", (exercise.name, verdict.message)
            assert_chinese(verdict.message)
            for answer in exercise.list_answers()[::-ANSWER_SAMPLE_INTERVAL]:
                verdict = exercise.grade(answer.source)
                assert verdict.state == answer.expected_state, (exercise.name, answer.label)
                assert_chinese(verdict.message)


def test_timeline_abbreviates_idempotency_keys():
    lesson = start("09_idempotency", language="zh")
    for key in ("first-key", "second-key", "first-key"):
        lesson.http.post("/v1/tickets", json={}, headers={"Idempotency-Key": key})
    picture = lettered(lesson.api)
    assert re.findall(r"幂等键 (\S+)", picture.text) == ["A", "B", "A"]
    assert "first-key" not in picture.html


def test_harness_scorecard_is_chinese():
    lines = scorecard(start("12_openapi_tools", language="zh")).text.splitlines()
    assert len(lines) == 14
    for line in lines:
        assert_chinese(line)


def test_drill_scorecard_has_the_same_failures():
    def exit_with_success(base_url, token, sleep):
        return 0

    card = drill("feed", exit_with_success)
    with use_language("en"):
        assert card.failed == drill("feed", exit_with_success).failed != []
    for result in card:
        assert_chinese(result.detail)


def test_drill_report_is_stored_in_english_and_displayed_in_chinese():
    def ignore_status(shop):
        shop.post("/v1/tickets", json={"order_no": "A1234", "type": "payment"})

    lesson = start("19_drill_your_app", language="zh")
    report = drill_function(ignore_status, lesson.api)
    lesson.reset()
    with use_language("en"):
        assert report == drill_function(ignore_status, lesson.api)
    assert "始终没有被接受" in draw_run(report, "POST /v1/tickets", "outage").text
