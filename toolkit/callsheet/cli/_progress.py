"""`callsheet progress`"""

import getpass
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from callsheet._atomic import write_files
from callsheet._i18n import Language, _
from callsheet.cli import fail
from callsheet.cli._language import LanguageOption, select_language
from callsheet.course import _progress, _progress_report
from callsheet.course._catalog import list_lesson_summaries
from callsheet.course._learners import Learner, collect_learners
from callsheet.course._transfer import export_progress, import_progress
from callsheet.course.workspace import WorkspaceError, find_root, get_default_root, sync


def command(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(help="Exports, workspaces, or directories of them. Default: your own."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print for a spreadsheet.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page to project.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the file to hand in, or to import.")
    ] = None,
    name: Annotated[
        str, typer.Option(help="Your name, for --export. Default: the file's name.")
    ] = "",
    import_path: Annotated[
        Path | None,
        typer.Option("--import", metavar="FILE", help="Merge an export into your workspace."),
    ] = None,
    language: LanguageOption = None,
) -> None:
    """Show one learner's progress, or a class's and where learners are stuck."""
    selected_language = select_language(language, None if paths else _find_own_workspace())
    if name and not export:
        fail(_("--name requires --export FILE."))
    if html and html.suffix.lower() not in (".html", ".htm"):
        fail(_(t"--html requires a file name that ends in .html, and got {html}."))
    if import_path:
        typer.echo(_import_file(import_path, paths or [], selected_language) + "\n", err=as_csv)
    roster, syllabus = (
        collect_learners(paths or [_require_own_workspace()]),
        list_lesson_summaries(),
    )
    learners = roster.learners
    if not learners:
        fail("\n".join(roster.errors))
    if export:
        if len(learners) > 1:
            fail(_("--export writes one learner's progress. For a class, use --csv or --html."))
        name = _export_learner(learners[0], export, name)
        typer.echo(_(t"Wrote {export}, for {name}. Hand this file in."), err=as_csv)
    if html:
        write_files({html: _progress_report.format_class_html(roster, syllabus)})
        typer.echo(_(t"Wrote {html}. Open it in a browser."), err=as_csv)
    if as_csv:
        sys.stdout.buffer.write(_progress_report.format_class_csv(learners, syllabus))
    elif len(learners) > 1 and not html:
        width = shutil.get_terminal_size().columns
        typer.echo(_progress_report.format_class_text(learners, syllabus, width))
    elif not (export or html):
        heading = f"{learners[0].name}\n\n" if paths else ""
        typer.echo(heading + _progress_report.format_learner_text(learners[0], syllabus))
    for notice in roster.notices:
        typer.echo(notice, err=True)
    if roster.errors:
        fail("\n".join(roster.errors))


def _export_learner(learner: Learner, path: Path, name: str) -> str:
    """Write the export of `learner` to `path`, and return the name that it carries."""
    name = name.strip() or (getpass.getuser() if path.stem.lower() == "progress" else path.stem)
    if learner.source.is_dir():
        export = export_progress(learner.source, name)
    else:
        export = replace(_progress.read_export(learner.source), name=name)
    _progress.write_export(path, export)
    return name


def _import_file(path: Path, destinations: list[Path], language: Language) -> str:
    """Import `path` into the one workspace in `destinations`, or else the user's, and report."""
    export = _progress.read_export(path)
    if len(destinations) > 1 or (destinations and not find_root(destinations[0])):
        fail(_("--import takes one file, and at most one workspace to merge it into."))
    root = find_root(destinations[0]) if destinations else _find_own_workspace()
    try:
        # A learner who began in the browser has no workspace yet.
        sync(root or get_default_root(), language=None if root else language)
        return import_progress(root or get_default_root(), export).format_summary()
    except WorkspaceError as error:
        fail(str(error))


def _find_own_workspace() -> Path | None:
    return find_root(Path.cwd()) or find_root(get_default_root())


def _require_own_workspace() -> Path:
    if (root := _find_own_workspace()) is None:
        fail(_("There is no workspace yet. Start the course with `callsheet lab`, or name one."))
    return root
