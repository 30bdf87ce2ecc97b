"""`callsheet lab`"""

from pathlib import Path
from typing import Annotated

import typer

from callsheet._i18n import Language, _
from callsheet.cli import fail
from callsheet.cli._language import LanguageOption, select_language
from callsheet.course import workspace


def command(
    directory: Annotated[
        Path | None, typer.Argument(metavar="DIR", help="The workspace: your copy of the course.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to try first.")] = 8888,
    reset: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Back up and replace one file, as in exercises/03."),
    ] = None,
    ready: Annotated[
        bool, typer.Option("--ready", help="Only test that this computer can run a lesson.")
    ] = False,
    language: LanguageOption = None,
) -> None:
    """Copy the course to a workspace and open it in JupyterLab."""
    root = (directory or workspace.get_default_root()).expanduser().resolve()
    selected_language = select_language(language, root)
    try:
        if reset is not None:
            _reset_file(root, reset)
        elif ready:
            _test_readiness()
        else:
            _serve_workspace(root, selected_language, port=port, open_browser=not no_browser)
    except workspace.WorkspaceError as error:
        fail(str(error))


def _reset_file(root: Path, pattern: str) -> None:
    name, backup_path = workspace.reset(root, pattern)
    print(_(t"{name} is as new. If it is open, close it without saving and open it again."))
    if backup_path:
        print(_(t"Your version is kept as {backup_path}"))


def _test_readiness() -> None:
    from callsheet.course._smoke_test import run_smoke_test

    if (error := run_smoke_test()) is not None:
        fail(_(t"Not ready: {error}"), 1)
    print(_("Ready: this computer ran the first lesson."))


def _serve_workspace(root: Path, language: Language, *, port: int, open_browser: bool) -> None:
    from callsheet.course import lab

    manifest = workspace.sync(root, language=language)
    for name, backup_name in manifest.upgraded.items():
        print(_(t"Updated {name}, with your work carried over. The earlier file is {backup_name}"))
    for name in manifest.outdated:
        print(_(t"Kept your edits to {name}. For its newer version, add: --reset {name}"))
    print(_(t"Your work is saved in {root}"))
    lab.serve(root, port=port, open_browser=open_browser)
