"""Grade exercises by running their code and saved widget answers again. Outputs are ignored.

Native: it starts a kernel.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import nbformat
from nbclient.exceptions import CellTimeoutError, DeadKernelError

from callsheet._atomic import write_files
from callsheet._i18n import _
from callsheet.course import _notebook_runner
from callsheet.course._catalog import list_lesson_names, read_lesson_data
from callsheet.course._notebook_cells import (
    CHECK_PATTERN,
    START_PATTERN,
    WIDGET_PATTERN,
    Cell,
    get_exercise_name,
    parse_notebook,
)
from callsheet.course._progress import NotebookProgress, SavedAnswer, read_export
from callsheet.course._workspace_layout import MANIFEST_PATH
from callsheet.course.workspace import get_material_directory, read_with_unsaved_answers

MAX_NOTEBOOK_BYTES = 50_000_000


class GradingError(OSError):
    """A path is not an exercise notebook, or its kernel did not reach the last cell."""


@dataclass(frozen=True)
class Submission:
    """One lesson's work from the file at `path`: its code `cells`, and its saved `answers`."""

    path: Path
    lesson: str
    cells: list[Cell]
    answers: Mapping[str, SavedAnswer]

    @property
    def is_export(self) -> bool:
        return _is_export_path(self.path)


def find_submitted_files(paths: Iterable[Path]) -> list[Path]:
    """Expand each workspace in `paths` to its exercises, and each directory to its notebooks."""
    files: list[Path] = []
    for path in paths:
        directory = path / "exercises" if (path / "exercises").is_dir() else path
        children = sorted(directory.glob("[!.]*.ipynb")) if path.is_dir() else [path]
        if not children:
            raise GradingError(_(t"There are no notebooks in {directory}."))
        files += children
    return list(dict.fromkeys(files))


def load_submissions(path: Path) -> list[Submission]:
    """Read the notebook at `path`, or each answered lesson of the progress export at `path`."""
    if _is_export_path(path):
        if not (submissions := list(_read_exported_submissions(path))):
            raise GradingError(_(t"{path} has no answers to grade."))
        return submissions
    if path.stat().st_size > MAX_NOTEBOOK_BYTES:
        raise GradingError(_(t"{path} is over {MAX_NOTEBOOK_BYTES:,} bytes. Clear its outputs."))
    cells = _parse_code_cells(path, read_with_unsaved_answers(path))
    lesson = _detect_lesson(path, cells)
    return [Submission(path, lesson, cells, NotebookProgress(path.parent, lesson).load_answers())]


def grade_submission(submission: Submission) -> dict[str, str]:
    """Return the state of each exercise in `submission`. It runs in a temporary workspace."""
    states = dict.fromkeys(read_lesson_data(submission.lesson)["exercises"], "not-attempted")
    for cell in _run_submission(submission):
        if any(output["output_type"] == "error" for output in cell["outputs"]):
            # The answer raised an exception before its check was reached.
            checked_names = CHECK_PATTERN.findall(cell["source"])
            states |= {name: "failed" for name in checked_names if name in states}
        for output in cell["outputs"]:
            report = output.get("metadata", {}).get("callsheet")
            if report and report["exercise"] in states:
                states[report["exercise"]] = report["state"]
    return states


def _is_export_path(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def _read_exported_submissions(path: Path) -> Iterator[Submission]:
    answers_by_notebook = read_export(path).answers
    for lesson in list_lesson_names():
        if answers := answers_by_notebook.get(f"exercises/{lesson}"):
            shipped_path = get_material_directory() / "exercises" / f"{lesson}.ipynb"
            cells = _parse_code_cells(shipped_path, shipped_path.read_bytes())
            for cell in cells:
                answer = answers.get(get_exercise_name(cell) or "")
                if answer and answer.kind == "code":
                    cell["source"] = answer.value
            yield Submission(path, lesson, cells, answers)


def _parse_code_cells(path: Path, content: bytes) -> list[Cell]:
    if (notebook := parse_notebook(content)) is None:
        raise GradingError(_(t"{path} is damaged, or is not a notebook."))
    return [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]


def _detect_lesson(path: Path, cells: list[Cell]) -> str:
    """Prefer the set-up cell to the file name, since a submitted notebook is often renamed."""
    for name in [*START_PATTERN.findall("\n".join(cell["source"] for cell in cells)), path.stem]:
        if name in list_lesson_names():
            return name
    raise GradingError(_(t"{path} has no set-up cell of a lesson, so there is nothing to grade."))


def _run_submission(submission: Submission) -> list[Cell]:
    path, sources = submission.path, [cell["source"] for cell in submission.cells]
    displayed_names = WIDGET_PATTERN.findall("\n".join(sources))
    exercise_names = read_lesson_data(submission.lesson)["exercises"]
    widget_answers = {
        name: answer
        for name, answer in submission.answers.items()
        if answer.kind == "widget" and name in exercise_names
    }
    sources += [
        f'lesson.exercise("{name}")' for name in widget_answers if name not in displayed_names
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    with tempfile.TemporaryDirectory(prefix="callsheet-", ignore_cleanup_errors=True) as directory:
        root = Path(directory)
        _copy_support_files(path.resolve().parent, root)
        copy_path = root / "exercises" / "graded.ipynb"
        write_files({root / MANIFEST_PATH: "{}", copy_path: nbformat.writes(notebook)})
        for name, answer in widget_answers.items():
            NotebookProgress(copy_path.parent, submission.lesson).save_answer(name, answer)
        try:
            cells: list[Cell] = _notebook_runner.run_notebook(copy_path, allow_errors=True).cells
        except CellTimeoutError:
            seconds = _notebook_runner.CELL_TIMEOUT_SECONDS
            raise GradingError(_(t"{path} has a cell that ran for over {seconds} s.")) from None
        except DeadKernelError:
            raise GradingError(_(t"{path} has a cell that terminates the kernel.")) from None
        except RuntimeError as error:
            raise GradingError(_(t"{path} could not be run: {error}")) from None
    return cells


def _copy_support_files(notebook_directory: Path, root: Path) -> None:
    """Copy the files that exercises read into `root`: the learner's own, where there are any."""
    ignore = shutil.ignore_patterns(".*", "*.ipynb")
    shutil.copytree(get_material_directory() / "notebooks", root / "notebooks", ignore=ignore)
    lessons_directory = notebook_directory.parent / "notebooks"
    if notebook_directory.name in ("exercises", "solutions") and lessons_directory.is_dir():
        shutil.copytree(lessons_directory, root / "notebooks", ignore=ignore, dirs_exist_ok=True)
        shutil.copytree(notebook_directory, root / "exercises", ignore=ignore)
