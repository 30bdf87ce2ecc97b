"""Read the lessons' data files. Imports no third-party library, so that commands start fast."""

import tomllib
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from callsheet._i18n import Language, get_language, translate
from callsheet.course._lesson_text import map_lesson_text

DATA_DIRECTORY = Path(__file__).with_name("lessons") / "data"


class LessonSummary(NamedTuple):
    name: str
    title: str
    exercise_titles: dict[str, str]
    """The title of each exercise by name, in the lesson's order."""


def list_lesson_names() -> list[str]:
    return sorted(path.stem for path in DATA_DIRECTORY.glob("*.toml"))


def read_lesson_data(name: str) -> dict[str, Any]:
    """The data file of the lesson `name`, in the current language.

    Raises `ValueError` if there is no such lesson.
    """
    return _read_lesson_data(name, get_language())


@cache
def _read_lesson_data(name: str, language: Language) -> dict[str, Any]:
    if name not in list_lesson_names():
        known_names = ", ".join(list_lesson_names())
        raise ValueError(f"There is no lesson {name!r}. The lessons are {known_names}.")
    data = tomllib.loads((DATA_DIRECTORY / f"{name}.toml").read_text(encoding="utf-8"))
    return data if language == "en" else map_lesson_text(data, partial(translate, name))


def list_lesson_summaries() -> list[LessonSummary]:
    summaries = []
    for name in list_lesson_names():
        data = read_lesson_data(name)
        titles = {exercise: table["title"] for exercise, table in data["exercises"].items()}
        summaries.append(LessonSummary(name, data["title"], titles))
    return summaries
