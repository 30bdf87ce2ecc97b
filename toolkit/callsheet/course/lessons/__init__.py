"""Lesson content. For the lesson `03_status_triage`:

- `data/03_status_triage.toml` holds its titles, hints, forms and quizzes;
- `_l03_status_triage.py` has a function `grade_<name>` for each exercise;
- `_l03_status_triage_demos.py`, if it has demos, has a function `run_<name>` for each.
"""

__lazy_modules__ = ["callsheet.course.forms", "callsheet.course.forms._legacy"]

from functools import cache, cached_property
from importlib import import_module

from callsheet._i18n import Language, get_language
from callsheet.course._catalog import list_lesson_names, read_lesson_data
from callsheet.course.exercise import Exercise, Option, QuizQuestion
from callsheet.course.forms import Demo, Form, FormValue
from callsheet.course.forms._legacy import convert_legacy_answer

__all__ = ["LessonContent", "list_lesson_names", "load_content"]


class LessonContent:
    """The content of the lesson `name`. Graders and demos are imported on first use."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._data = read_lesson_data(name)

    @property
    def exercise_names(self) -> list[str]:
        return list(self._data["exercises"])

    @property
    def demo_names(self) -> list[str]:
        return list(self._data.get("demos", ()))

    @cached_property
    def forms(self) -> dict[str, Form]:
        """The form of each widget exercise."""
        tables = self._data["exercises"].items()
        return {name: Form(table["fields"]) for name, table in tables if "fields" in table}

    @cached_property
    def exercises(self) -> dict[str, Exercise]:
        """Each exercise. The grader of a widget exercise takes the value that the widget saves."""
        module = import_module(f"{__name__}._l{self.name}")
        exercises = {}
        for name, table in self._data["exercises"].items():
            grader = getattr(module, f"grade_{name}")
            if self.is_widget_exercise(name):
                grader = self.forms[name].wrap_grader(grader)
            needs_desktop = table.get("needs_desktop", False)
            exercises[name] = Exercise(name, table["hints"], grader, needs_desktop)
        return exercises

    @cached_property
    def quizzes(self) -> dict[str, list[QuizQuestion]]:
        return {
            name: [
                QuizQuestion(table["text"], [Option(**option) for option in table["options"]])
                for table in tables
            ]
            for name, tables in self._data["quizzes"].items()
        }

    def is_widget_exercise(self, name: str) -> bool:
        return "fields" in self._data["exercises"].get(name, ())

    def get_exercise_demo_name(self, name: str) -> str | None:
        """The demo that is displayed above the form of the exercise `name`, if it has one."""
        demo_name: str | None = self._data["exercises"][name].get("demo")
        return demo_name

    def load_demo(self, name: str) -> Demo:
        table = self._data["demos"][name]
        run = getattr(import_module(f"{__name__}._l{self.name}_demos"), f"run_{name}")
        return Demo(Form(table.get("fields", {})), run, table.get("button", ""))

    def convert_legacy_answer(self, name: str, old_answer: object) -> FormValue | None:
        """The widget value for `old_answer`, a Python answer to the exercise `name`.

        Returns `None` if `old_answer` is blank, or if any part of it does not fit the form.
        """
        table = self._data["exercises"][name].get("legacy", {})
        return convert_legacy_answer(self.forms[name], old_answer, table)


def load_content(name: str) -> LessonContent:
    """Load the lesson `name`, such as `03_status_triage`, in the current language.

    Raises `ValueError` if it is unknown.
    """
    return _load_content(name, get_language())


@cache
def _load_content(name: str, language: Language) -> LessonContent:
    return LessonContent(name)
