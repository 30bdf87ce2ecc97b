"""Right answers pass and wrong ones fail. benchmarks/exercise_audit.py runs every mutant."""

import socket
import subprocess
import threading

import pytest

from callsheet.course._catalog import list_lesson_names
from support.mutation import find_survivors, generate_mutants
from support.part2_answers import LESSON_NAMES, open_exercises

MUTANT_SAMPLE_INTERVAL = 12
NATIVE_EXERCISES = {("15_skills", "run_child"), ("16_mcp_and_approval", "look_up")}

each_lesson = pytest.mark.parametrize("lesson_name", LESSON_NAMES)


def test_every_lesson_after_part_1_has_answers():
    assert [name for name in list_lesson_names() if int(name[:2]) >= 7] == LESSON_NAMES


@each_lesson
def test_each_answer_gets_its_expected_verdict(lesson_name):
    with open_exercises(lesson_name) as exercises:
        for exercise in exercises:
            assert exercise.grade(exercise.solution).state == "passed", exercise.name
            labels_by_message = {}
            for answer in exercise.list_answers():
                verdict = exercise.grade(answer.source)
                description = exercise.name, answer.label, verdict.message
                assert verdict.state == answer.expected_state, description
                assert "could not use" not in verdict.message, description
                if answer.category == "mistakes":
                    assert (
                        labels_by_message.setdefault(verdict.message, answer.label) == answer.label
                    )
            assert len(labels_by_message) >= 2, exercise.name


@each_lesson
def test_a_solution_is_graded_with_no_thread_socket_or_process(lesson_name, monkeypatch):
    with open_exercises(lesson_name) as exercises:
        monkeypatch.setattr(threading.Thread, "start", None)
        monkeypatch.setattr(socket.socket, "__init__", None)
        monkeypatch.setattr(subprocess.Popen, "__init__", None)
        for exercise in exercises:
            if (lesson_name, exercise.name) not in NATIVE_EXERCISES:
                verdict = exercise.grade(exercise.solution)
                assert verdict.state == "passed", (exercise.name, verdict.message)


@each_lesson
def test_only_equivalent_mutants_survive_in_a_sample(lesson_name):
    with open_exercises(lesson_name) as exercises:
        for exercise in exercises:
            mutants = generate_mutants(exercise.solution)
            assert exercise.equivalent_mutants <= mutants.keys(), exercise.name
            sample = dict(list(mutants.items())[::MUTANT_SAMPLE_INTERVAL])
            expected = exercise.equivalent_mutants & sample.keys()
            assert find_survivors(exercise, sample) == expected, exercise.name
