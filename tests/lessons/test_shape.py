"""The structure that every lesson must have. nbval tests that each notebook runs."""

import ast
import json
import re
from collections import Counter
from pathlib import Path

import pytest

import notebooks as notebook_tool
from callsheet.course._catalog import list_lesson_names, list_lesson_summaries
from callsheet.course.lessons import load_content
from support.forms import PART_1_LESSONS

ROOT = Path(__file__).parents[2]
DIRECTORIES = ("notebooks", "exercises", "solutions")
LESSON_NAMES = list_lesson_names()

each_lesson = pytest.mark.parametrize("name", LESSON_NAMES)


def read_notebook(directory, name):
    return json.loads((ROOT / directory / f"{name}.ipynb").read_bytes())


def read_sources(directory, name, cell_type):
    cells = read_notebook(directory, name)["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == cell_type]


def list_questions(name):
    return [question for quiz in load_content(name).quizzes.values() for question in quiz]


@pytest.mark.parametrize("directory", DIRECTORIES)
def test_every_lesson_has_its_notebook(directory):
    assert sorted(path.stem for path in (ROOT / directory).glob("*.ipynb")) == LESSON_NAMES


def test_the_course_has_at_least_100_exercises_and_three_to_six_a_lesson():
    counts = [len(load_content(name).exercise_names) for name in LESSON_NAMES]
    assert sum(counts) >= 100 and min(counts) >= 3 and max(counts) <= 6


@pytest.mark.parametrize("summary", list_lesson_summaries(), ids=LESSON_NAMES)
def test_the_titles_in_the_data_file_match_the_notebooks(summary):
    name, title = summary.name, f"{summary.name[:2]} · {summary.title}\n"
    assert read_sources("notebooks", name, "markdown")[0].startswith(f"# {title}")
    text = "\n".join(read_sources("exercises", name, "markdown")) + "\n"
    assert text.startswith(f"# Exercises for {title}")
    assert all(f" {heading}\n" in text for heading in summary.exercise_titles.values())
    cells = read_notebook("exercises", name)["cells"]
    exercise_names = [cell["metadata"].get("exercise") for cell in cells]
    assert list(filter(None, exercise_names)) == list(summary.exercise_titles)


@each_lesson
def test_the_exercises_are_generated_from_the_current_solutions(name):
    expected = notebook_tool.build_exercises(read_notebook("solutions", name))
    saved = read_notebook("exercises", name)
    if notebook_tool.has_widget_exercises(saved):
        saved = notebook_tool.build_exercises(saved)  # Removes the previews, which nbval compares.
    serialize = notebook_tool.serialize_notebook
    assert serialize(saved) == serialize(expected), "Run: python tools/notebooks.py"


@each_lesson
@pytest.mark.parametrize("directory", ["notebooks", "solutions"])
def test_outputs_are_saved_compared_and_reproducible(directory, name):
    for cell in read_notebook(directory, name)["cells"]:
        if cell["cell_type"] != "code":
            continue
        source, outputs = "".join(cell["source"]), json.dumps(cell["outputs"])
        tags = cell["metadata"].get("tags", [])
        assert cell["execution_count"], source
        assert "NBVAL" not in source and "nbval-skip" not in tags
        assert ("nbval-ignore-output" in tags) == ("browser_link(" in source)
        unstable = r"127\.0\.0\.1:\d{5}|/tmp/|/root/|0x[0-9a-f]{8}|\"stderr\"|model_id"
        assert not re.search(unstable, outputs), source


@each_lesson
def test_a_lesson_has_objectives_a_recap_a_quiz_and_links(name):
    cells = read_sources("notebooks", name, "markdown")
    text, code = "\n".join(cells), "\n".join(read_sources("notebooks", name, "code"))
    assert re.search(r"\d+ minutes", cells[0])
    assert 2 <= len(re.findall(r"^- ", cells[0], re.MULTILINE)) <= 4
    assert (300 if name.startswith("00") else 1000) <= len(text.split()) <= 2200
    assert "## Recap" in text and "lesson.quiz()" in code and code.count(f'start("{name}")') == 1
    assert f"../exercises/{name}.ipynb" in text
    later_names = LESSON_NAMES[LESSON_NAMES.index(name) + 1 :]
    assert not later_names or f"{later_names[0]}.ipynb" in cells[-1]


@pytest.mark.parametrize("name", PART_1_LESSONS)
def test_part_1_has_no_code_to_edit_and_uses_every_demo(name):
    content, demo_names = load_content(name), set()
    for directory in ("notebooks", "exercises"):
        for source in read_sources(directory, name, "code")[1:]:
            assert re.fullmatch(r'lesson\.(demo|quiz|exercise|browser_link)\(("[^"]+")?\)', source)
            if source.startswith("lesson.demo"):
                demo_names.add(ast.literal_eval(source.removeprefix("lesson.demo")))
    demo_names.update(filter(None, map(content.get_exercise_demo_name, content.exercise_names)))
    assert demo_names == set(content.demo_names)


@pytest.mark.parametrize("name", PART_1_LESSONS)
def test_an_unrun_exercise_shows_its_questions_and_no_answer_or_hint(name):
    content = load_content(name)
    for cell in read_notebook("exercises", name)["cells"]:
        if exercise := cell["metadata"].get("exercise"):
            text = "".join(cell["outputs"][-1]["data"]["text/plain"])
            assert all(field.label in text for field in content.forms[exercise].fields.values())
            assert not re.search("Passed|Worked answer|Hint|sample answer", json.dumps(cell))


@each_lesson
@pytest.mark.parametrize("directory", DIRECTORIES)
def test_no_link_is_dead(directory, name):
    text = "\n".join(read_sources(directory, name, "markdown"))
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        relative_path, _, anchor = target.partition("#")
        path = (ROOT / directory / relative_path).resolve()
        assert path.is_file(), target
        assert path.relative_to(ROOT).parts[0] in DIRECTORIES, f"{target} is not in a workspace"
        if anchor:
            assert f"## {anchor.replace('-', ' ')}\n" in path.read_text(encoding="utf-8"), target


@each_lesson
def test_each_question_has_one_correct_option_and_explains_them_all(name):
    assert len(load_content(name).quizzes["end"]) >= 2
    for question in list_questions(name):
        explanations = {option.explanation for option in question.options}
        assert sum(option.correct for option in question.options) == 1, question.text
        assert len(explanations) == len(question.options) >= 3
    assert all(exercise.hints for exercise in load_content(name).exercises.values())


def test_the_correct_option_cannot_be_guessed_from_its_length_or_position():
    option_lists = [each.options for name in LESSON_NAMES for each in list_questions(name)]
    longest = [max(options, key=lambda option: len(option.text)) for options in option_lists]
    positions = Counter([each.correct for each in options].index(True) for options in option_lists)
    assert sum(option.correct for option in longest) <= 0.4 * len(option_lists)
    assert max(positions.values()) <= 0.42 * len(option_lists)
