"""The course home: each track's lessons and passes, and where the learner continues.

It knows nothing of Jupyter. `_home_server` serves it, and `_lab_extension` displays it.
"""

import base64
import re
import sys
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined, Template

from callsheet._i18n import (
    LANGUAGE_NAMES,
    LANGUAGE_TAGS,
    _,
    build_template_globals,
    get_script_messages,
    parse_language,
    use_language,
)
from callsheet.course._catalog import LessonSummary, list_lesson_summaries, read_lesson_data
from callsheet.course._progress import (
    ExerciseStates,
    NotebookProgress,
    load_position,
    load_progress,
    parse_export,
    serialize_export,
)
from callsheet.course._transfer import export_progress, import_progress
from callsheet.course._workspace_layout import load_manifest
from callsheet.course.workspace import restore, sync

PART_START_NUMBERS = (0, 7, 18)


class ExerciseStatus(NamedTuple):
    name: str
    title: str
    state: str


@dataclass(frozen=True)
class LessonStatus:
    name: str
    title: str
    exercises: list[ExerciseStatus]

    @property
    def number(self) -> str:
        return self.name[:2]

    @property
    def part(self) -> int:
        return bisect_right(PART_START_NUMBERS, int(self.number))

    @property
    def passed_count(self) -> int:
        return sum(exercise.state == "passed" for exercise in self.exercises)

    @property
    def is_started(self) -> bool:
        return any(exercise.state in ("passed", "failed") for exercise in self.exercises)

    @property
    def next_exercise(self) -> ExerciseStatus | None:
        """The first exercise that is not passed, and can be."""
        open_states = ("failed", "not-attempted")
        return next((each for each in self.exercises if each.state in open_states), None)


class Destination(NamedTuple):
    """Where Continue leads: `exercise` in the exercises of `lesson`, or else the lesson itself."""

    lesson: LessonStatus
    exercise: ExerciseStatus | None = None


def perform_action(root: Path, action: str, arguments: object) -> Mapping[str, object]:
    """Perform the home's `action` with its JSON `arguments` on the workspace `root`.

    Raises `ValueError` or `OSError` with a message for the learner.
    """
    with use_language(load_manifest(root).language):
        return _dispatch_action(root, action, arguments)


def _dispatch_action(root: Path, action: str, arguments: object) -> Mapping[str, object]:
    match action, arguments:
        case "render", _:
            html = render_home(root, is_browser=sys.platform == "emscripten")
            return {"html": html, "messages": get_script_messages("course")}
        case "language", {"language": str(name)}:
            sync(root, language=parse_language(name))
            return {}
        case "visit", {"path": str(name)} if name in load_manifest(root).files:
            path = root / name
            NotebookProgress(path.parent, path.stem).save_position()
            return {}
        case "export", {"name": str(name)} if name.strip():
            return _export_progress(root, name.strip())
        case "import", {"file_name": str(file_name), "content": str(content)}:
            report = import_progress(root, parse_export(base64.b64decode(content), file_name))
            return {"message": report.format_summary(), "changed_paths": report.changed_paths}
        case "restore", {"path": str(name)}:
            return _restore_file(root, name)
    raise ValueError(f"The course home has no action {action!r} with these arguments.")


def find_destination(lessons: list[LessonStatus], position: str | None) -> Destination | None:
    """Return where to continue after the notebook `position`, or `None` if all `lessons` pass.

    With no `position`, as after an upgrade, it is the last lesson with an attempted exercise.
    """
    directory, _, name = (position or "").partition("/")
    indexes = [index for index, lesson in enumerate(lessons) if lesson.name == name]
    if indexes and directory == "notebooks" and lessons[indexes[0]].next_exercise:
        return Destination(lessons[indexes[0]])
    indexes = indexes or [index for index, lesson in enumerate(lessons) if lesson.is_started]
    start_index = indexes[-1] if indexes else 0
    for lesson in lessons[start_index:] + lessons[:start_index]:
        if lesson.next_exercise:
            is_in_exercises = lesson.is_started or lesson.name == name
            return Destination(lesson, lesson.next_exercise if is_in_exercises else None)
    return None


def render_home(root: Path, *, is_browser: bool = False) -> str:
    """Return the home of the workspace `root` as HTML. `is_browser` selects that edition's text."""
    try:
        progress, errors = load_progress(root)
    except OSError as error:
        progress, errors = {}, [str(error)]
    lessons = [
        _build_lesson_status(summary, progress.get(summary.name, {}), is_browser=is_browser)
        for summary in list_lesson_summaries()
    ]
    position = load_position(root)
    return _load_template().render(
        lessons=lessons,
        destination=find_destination(lessons, position),
        is_first_visit=position is None and not progress,
        manifest=load_manifest(root),
        errors=errors,
        is_browser=is_browser,
        language_names=LANGUAGE_NAMES,
        language_tags=LANGUAGE_TAGS,
    )


def _build_lesson_status(
    summary: LessonSummary, states: ExerciseStates, *, is_browser: bool
) -> LessonStatus:
    tables, exercises = read_lesson_data(summary.name)["exercises"], []
    for name, title in summary.exercise_titles.items():
        state = states.get(name, "not-attempted")
        if is_browser and state != "passed" and tables[name].get("needs_desktop"):
            state = "needs-desktop"
        exercises.append(ExerciseStatus(name, title, state))
    return LessonStatus(summary.name, summary.title, exercises)


def _export_progress(root: Path, learner_name: str) -> dict[str, str]:
    file_name = "-".join(["progress", *re.findall(r"\w+", learner_name)]) + ".json"
    return {
        "file_name": file_name,
        "content": serialize_export(export_progress(root, learner_name)),
        "message": _(t"Your browser is downloading {file_name}. Send it to your host, or keep it."),
    }


def _restore_file(root: Path, pattern: str) -> dict[str, str]:
    _name, backup_path = restore(root, pattern)
    if backup_path is None:
        return {"message": _("Restored.")}
    backup_name = backup_path.relative_to(root).as_posix()
    return {"message": _(t"Restored. Your earlier version is in {backup_name}.")}


@cache
def _load_template() -> Template:
    source = Path(__file__).with_name("_home.html.jinja").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, trim_blocks=True, undefined=StrictUndefined)
    return environment.from_string(source, build_template_globals("course"))
