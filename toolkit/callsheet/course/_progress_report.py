"""Format one learner's progress or a class's as text, CSV or HTML."""

__lazy_modules__ = ["jinja2", "rich.cells"]

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2
from rich.cells import cell_len, set_cell_size

from callsheet._i18n import N_, _, build_template_globals, get_language, join_list
from callsheet._text import wrap_text
from callsheet.course._catalog import LessonSummary
from callsheet.course._learners import Learner, Roster

type Syllabus = Sequence[LessonSummary]

MARKS = {"passed": "✓", "failed": "✗", "not-attempted": "·"}
STATE_LABELS = {
    "passed": N_("passed"),
    "failed": N_("failed"),
    "not-attempted": N_("not-attempted"),
}
LEGEND = N_("✓ passed   ✗ tried, not yet passed   · not attempted")
NAME_COLUMN_WIDTH = 18

_DATE_PATTERN = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ ./-]?\d+"


class ExerciseResult(NamedTuple):
    """How a class did on one exercise."""

    lesson: LessonSummary
    name: str
    passed_count: int
    stuck_names: list[str]


def format_learner_text(learner: Learner, syllabus: Syllabus) -> str:
    """List each lesson's marks, the total, and the next exercise."""
    is_english = get_language() == "en"
    labels = [each.name if is_english else f"{each.name[:2]} {each.title}" for each in syllabus]
    width = max(map(cell_len, labels))
    rows = [
        f"{set_cell_size(label, width)}  {' '.join(_format_marks(learner, lesson))}"
        for label, lesson in zip(labels, syllabus, strict=True)
    ]
    states = _get_states(learner, syllabus)
    remaining = [exercise for exercise, state in states.items() if state != "passed"]
    # A learner who skipped ahead continues from the last started lesson, not the first gap.
    last_started = max((lesson.name for lesson in _list_started([learner], syllabus)), default="")
    upcoming = [exercise for exercise in remaining if exercise >= last_started] or remaining
    passed_count, exercise_count = len(states) - len(remaining), len(states)
    if upcoming:
        lesson_name, _separator, name = upcoming[0].partition("/")
        lesson = next(lesson for lesson in syllabus if lesson.name == lesson_name)
        next_exercise = _format_exercise_name(lesson, name)
        summary = _(t"Passed {passed_count} of {exercise_count} exercises. Next: {next_exercise}")
    else:
        summary = _(t"Passed all {exercise_count} exercises. That is the whole course.")
    return "\n".join([*rows, "", _(LEGEND), summary])


def format_class_text(learners: Sequence[Learner], syllabus: Syllabus, width: int) -> str:
    """Tabulate `learners` against each started lesson, in tables of at most `width` columns."""
    names = _build_column(_("Learner"), [_truncate_name(learner.name) for learner in learners])
    totals = _build_column(_("Passed"), [str(_count_passed(each, syllabus)) for each in learners])
    tables = [[names, totals]]
    for lesson in _list_started(learners, syllabus):
        marks = _build_column(lesson.name[:2], [_format_marks(each, lesson) for each in learners])
        if sum(cell_len(column[0]) + 1 for column in [*tables[-1], marks]) > width:
            tables.append([names])
        tables[-1].append(marks)
    sections = [
        "\n".join(" ".join(row).rstrip() for row in zip(*columns, strict=True))
        for columns in tables
    ]
    return "\n\n".join([*sections, _(LEGEND), _format_stuck_exercises(learners, syllabus, width)])


def format_class_csv(learners: Sequence[Learner], syllabus: Syllabus) -> bytes:
    """Write one row per learner and one column per exercise, with a BOM for Excel."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    exercises = [
        _format_exercise_name(each, name) for each in syllabus for name in each.exercise_titles
    ]
    writer.writerow([_("learner"), _("passed"), *exercises])
    for learner in learners:
        states = list(_get_states(learner, syllabus).values())
        labels = [_(STATE_LABELS[state]) for state in states]
        writer.writerow([_escape_csv_cell(learner.name), states.count("passed"), *labels])
    return buffer.getvalue().encode("utf-8-sig")


def format_class_html(roster: Roster, syllabus: Syllabus) -> str:
    """Render a self-contained page for a projector. Names are hidden until the host shows them."""
    results = _summarize_exercises(roster.learners, syllabus)
    template = Path(__file__).with_name("_class_view.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template, build_template_globals("course")).render(
        roster=roster,
        lessons=_list_started(roster.learners, syllabus),
        results={(result.lesson.name, result.name): result for result in results},
        stuck_results=_rank_stuck(results),
        passed_counts=[_count_passed(learner, syllabus) for learner in roster.learners],
        marks=MARKS,
    )


def _get_states(learner: Learner, syllabus: Syllabus) -> dict[str, str]:
    return {
        f"{lesson.name}/{exercise}": learner.get_state(lesson.name, exercise)
        for lesson in syllabus
        for exercise in lesson.exercise_titles
    }


def _count_passed(learner: Learner, syllabus: Syllabus) -> int:
    return list(_get_states(learner, syllabus).values()).count("passed")


def _list_started(learners: Sequence[Learner], syllabus: Syllabus) -> list[LessonSummary]:
    return [
        lesson
        for lesson in syllabus
        if any(learner.progress.get(lesson.name) for learner in learners)
    ]


def _summarize_exercises(learners: Sequence[Learner], syllabus: Syllabus) -> list[ExerciseResult]:
    results = []
    for lesson in syllabus:
        for exercise in lesson.exercise_titles:
            states = [(each.name, each.get_state(lesson.name, exercise)) for each in learners]
            passed_count = sum(state == "passed" for _name, state in states)
            stuck_names = [name for name, state in states if state == "failed"]
            results.append(ExerciseResult(lesson, exercise, passed_count, stuck_names))
    return results


def _rank_stuck(results: Sequence[ExerciseResult]) -> list[ExerciseResult]:
    stuck_results = [result for result in results if result.stuck_names]
    return sorted(stuck_results, key=lambda result: -len(result.stuck_names))


def _format_stuck_exercises(learners: Sequence[Learner], syllabus: Syllabus, width: int) -> str:
    lines = []
    for result in _rank_stuck(_summarize_exercises(learners, syllabus)):
        stuck_count, learner_count = len(result.stuck_names), len(learners)
        exercise = _format_exercise_name(result.lesson, result.name)
        names = join_list(result.stuck_names)
        text = _(t"{stuck_count} of {learner_count} on {exercise}: {names}")
        lines.append("  " + "\n".join(wrap_text(text, width, " " * 6)).lstrip())
    return "\n".join([_("Where learners are stuck"), *lines]) if lines else _("Nobody is stuck.")


def _format_exercise_name(lesson: LessonSummary, name: str) -> str:
    """The identifiers are English words, so any other language gets the exercise's title."""
    if get_language() == "en":
        return f"{lesson.name}/{name}"
    return f"{lesson.name[:2]} · {lesson.exercise_titles[name]}"


def _format_marks(learner: Learner, lesson: LessonSummary) -> str:
    return "".join(MARKS[learner.get_state(lesson.name, name)] for name in lesson.exercise_titles)


def _escape_csv_cell(name: str) -> str:
    """Prefix an apostrophe where a spreadsheet would evaluate `=1+1` or convert `007`."""
    is_plain = name[:1].isalpha() and not re.fullmatch(f"true|false|{_DATE_PATTERN}", name.lower())
    # In locales whose list separator is a semicolon, one would start a new cell.
    return (name if is_plain else f"'{name}").replace(";", ",")


def _truncate_name(name: str) -> str:
    """Keep both ends of `name`, since either may distinguish two learners."""
    if cell_len(name) <= NAME_COLUMN_WIDTH:
        return name
    half_width = NAME_COLUMN_WIDTH // 2
    prefix = set_cell_size(name, half_width - 1).rstrip()
    suffix = set_cell_size(name[::-1], half_width)[::-1].lstrip()
    return f"{prefix}…{suffix}"


def _build_column(title: str, cells: list[str]) -> list[str]:
    width = max(map(cell_len, [title, *cells]))
    return [set_cell_size(cell, width) for cell in [title, *cells]]
