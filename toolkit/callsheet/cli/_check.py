"""`callsheet check`"""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer
from rich.cells import set_cell_size

from callsheet._i18n import _
from callsheet.cli import fail
from callsheet.cli._language import LanguageOption, select_language
from callsheet.course._notebook_grading import (
    Submission,
    find_submitted_files,
    grade_submission,
    load_submissions,
)
from callsheet.course._progress import NotebookProgress
from callsheet.course._progress_report import MARKS, STATE_LABELS
from callsheet.course._workspace_layout import find_root

_STATE_COLUMN_WIDTH = 14


def command(
    paths: Annotated[
        list[Path],
        typer.Argument(help="Exercise notebooks, directories of them, workspaces, or exports."),
    ],
    as_json: Annotated[
        bool, typer.Option("--json", help="Print [{notebook, exercise, state}].")
    ] = False,
    language: LanguageOption = None,
) -> None:
    """Run exercise notebooks and saved answers again, and grade them. Exits 1 if one fails.

    Each notebook runs as a copy, so it does not change. In a workspace of your own, the results
    count towards `callsheet progress`. Submitted code runs with your permissions: check only
    files that you would run yourself.
    """
    select_language(language, find_root(Path.cwd()))
    rows, errors = [], []
    for path in find_submitted_files(paths):
        try:
            for submission in load_submissions(path):
                rows += _check_submission(submission, is_quiet=as_json)
        except OSError as error:
            errors.append(f"{path}: {error.strerror}." if error.strerror else str(error))
    counts = Counter(row["state"] for row in rows)
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
    elif rows:
        passed, failed, not_attempted = counts["passed"], counts["failed"], counts["not-attempted"]
        typer.echo(_(t"{passed} passed, {failed} failed, {not_attempted} not attempted"))
    if errors:
        fail("\n".join(errors))
    raise typer.Exit(1 if counts["failed"] else 0)


def _format_state(state: str) -> str:
    return f"{MARKS[state]} {set_cell_size(_(STATE_LABELS[state]), _STATE_COLUMN_WIDTH)}"


def _check_submission(submission: Submission, *, is_quiet: bool) -> list[dict[str, str]]:
    states, label = grade_submission(submission), str(submission.path)
    if submission.is_export:
        label = f"{label}#{submission.lesson}"
    else:
        try:
            NotebookProgress(submission.path.parent, submission.lesson).save_states(states)
        except OSError as error:
            reason = error.strerror or error
            typer.echo(_(t"The results were not saved: {reason}."), err=True)
    if not is_quiet:
        lines = [f"  {_format_state(state)} {name}" for name, state in states.items()]
        typer.echo("\n".join([label, *lines, ""]))
    return [{"notebook": label, "exercise": name, "state": state} for name, state in states.items()]
