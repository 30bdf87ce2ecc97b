"""`callsheet review`: print a report, or serve the review form."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from callsheet._i18n import S_, _
from callsheet._stored_text import translate_stored
from callsheet.checklist._loading import LoadedInput, load_content, load_drill, load_source
from callsheet.checklist._review import Review
from callsheet.cli import fail
from callsheet.cli._language import LanguageOption, select_language
from callsheet.contract import ContractError
from callsheet.contract._documents import read_stream


class OutputFormat(StrEnum):
    text = "text"
    md = "md"
    html = "html"
    json = "json"


def command(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE", help="Or - for standard input.")
    ] = None,
    format: Annotated[OutputFormat, typer.Option(case_sensitive=False)] = OutputFormat.text,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An operation id, tag or glob of an OpenAPI document."),
    ] = None,
    drill: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A report of `callsheet drill app --out`."),
    ] = None,
    web: Annotated[bool, typer.Option("--web", help="Open a form in the browser.")] = False,
    port: Annotated[
        int | None,
        typer.Option(
            min=0, max=65535, help="For the form; 0 picks one. Saved reviews belong to their port."
        ),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the form's URL.")
    ] = False,
    language: LanguageOption = None,
) -> None:
    """Review contracts, source folders, OpenAPI documents, Postman collections or curl commands.

    The verdict is ready, gaps or blocked. Only blocked exits with 1. Nothing is sent.
    """
    select_language(language)
    if web and (files or drill):
        fail(_("--web takes no FILE, because the form asks for the files."))
    if web:
        from callsheet.checklist._server import serve_form

        return serve_form(port=port, open_browser=not no_browser)
    if not files:
        fail(_("Name a file to review, or open the form with: callsheet review --web"))
    try:
        inputs = [_load_file(file, include or []) for file in files]
        report = Review.from_inputs([*inputs, *map(load_drill, drill or [])])
    except ContractError as error:
        fail(translate_stored(str(error)))
    print(report.render(format.value), end="")
    raise typer.Exit(1 if report.verdict == "blocked" else 0)


def _load_file(file: Path, include: list[str]) -> LoadedInput:
    if str(file) == "-":
        name = S_("input")
        return load_content(read_stream(sys.stdin.buffer, name), name, Path(), include)
    return load_source(file, include)
