"""IPython hooks: save each code answer before it runs, and explain common mistakes."""

__lazy_modules__ = ["callsheet.course._error_hints"]

import os
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any

from callsheet.course._error_hints import explain_error
from callsheet.course._notebook_cells import CHECK_PATTERN, compute_cell_digest
from callsheet.course._progress import NotebookProgress, SavedAnswer
from callsheet.course._workspace_layout import find_root, load_manifest


class KernelHooks:
    """The hooks of the IPython `shell`. Answers are saved once `track_lesson` has been called."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._progress: NotebookProgress | None = None
        self._starter_digests: list[str] = []
        self._show_traceback = shell._showtraceback
        shell._showtraceback = self._show_error
        shell.events.register("pre_run_cell", self._save_answer)

    def track_lesson(self, lesson: str, notebook_directory: Path) -> None:
        """Save answers and the position for the notebook of `lesson` in `notebook_directory`."""
        root = find_root(notebook_directory)
        # A learner's duplicate of a notebook must not overwrite the original's answers.
        notebook_name = PurePath(os.environ.get("JPY_SESSION_NAME", "")).stem
        is_duplicate = notebook_name.startswith((f"{lesson}-", f"{lesson} ("))
        if root is None or is_duplicate or self._progress is not None:
            return
        self._progress = progress = NotebookProgress(notebook_directory, lesson)
        with suppress(OSError):  # The check reports a workspace that cannot be written.
            if version := load_manifest(root).files.get(f"{progress.notebook_id}.ipynb"):
                self._starter_digests = version.cells.split()
            progress.save_position()

    def _save_answer(self, execution: Any) -> None:
        source = execution.raw_cell
        if self._progress and compute_cell_digest(source) not in self._starter_digests:
            with suppress(OSError):
                saved_answers = self._progress.load_answers()
                for name in CHECK_PATTERN.findall(source):
                    if name not in saved_answers or saved_answers[name].kind == "code":
                        self._progress.save_answer(name, SavedAnswer("code", source))

    def _show_error(self, error_type: type, error: BaseException, traceback: list[str]) -> None:
        if hint := explain_error(error, is_set_up="lesson" in self._shell.user_ns):
            traceback = [*traceback, "", hint.sentence] if hint.is_guess else [hint.sentence]
        self._show_traceback(error_type, error, traceback)


def install_hooks(shell: Any) -> KernelHooks:
    """Install the hooks in the IPython `shell`, unless it has them, and return them."""
    hooks = getattr(shell._showtraceback, "__self__", None)
    return hooks if isinstance(hooks, KernelHooks) else KernelHooks(shell)
