"""The `--lang` option of the commands that learners, product managers and hosts run."""

from pathlib import Path
from typing import Annotated

import typer

from callsheet._i18n import Language, get_requested_language, parse_language, set_process_language

LanguageOption = Annotated[
    str | None,
    typer.Option(
        "--lang",
        metavar="en|zh",
        help="English or 简体中文. Default: CALLSHEET_LANG, if it is set.",
    ),
]


def select_language(option: str | None, workspace_root: Path | None = None) -> Language:
    """Use the language `option`, else `CALLSHEET_LANG`, else that of `workspace_root`."""
    language = get_requested_language() if option is None else parse_language(option, "--lang")
    if language is None and workspace_root is not None:
        from callsheet.course._workspace_layout import load_manifest

        language = load_manifest(workspace_root).language
    if language is not None:
        set_process_language(language)
    return language or "en"
