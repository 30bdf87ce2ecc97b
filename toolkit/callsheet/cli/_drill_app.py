"""The `callsheet drill app` command."""

import re
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from callsheet._atomic import write_files
from callsheet._i18n import _
from callsheet._json import dump_json
from callsheet.cli import fail
from callsheet.contract._url_validation import is_loopback
from callsheet.course.drill._app.plan import DrillOptions
from callsheet.course.drill._app.report import format_report
from callsheet.course.drill._app.runner import (
    DEFAULT_JOB_COUNT,
    AppDrill,
    drill_app,
    parse_upstream,
)
from callsheet.course.drill._app.traffic import RequestClassifier
from callsheet.course.drill._evaluation import TIME_LIMIT_SECONDS


def command(
    program: Annotated[
        list[str], typer.Argument(metavar="command", help="Your program's command, after --.")
    ],
    upstream: Annotated[
        str, typer.Option(metavar="URL", help="The base URL that the program normally uses.")
    ],
    env: Annotated[
        str, typer.Option(metavar="NAME", help="The variable from which it reads that URL.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the report, for `review --drill`.")
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", help="Confirm an upstream that is not on loopback.")
    ] = False,
    read: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="A call that changes nothing: 'POST /search*'."),
    ] = None,
    write: Annotated[
        list[str] | None,
        typer.Option(metavar="PATTERN", help="A GET that changes something: 'GET /send'."),
    ] = None,
    key: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another header or field for the idempotency key."),
    ] = None,
    stall: Annotated[
        bool, typer.Option("--stall", help="Also test timeouts, with no response at all.")
    ] = False,
    time_limit: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=1, help="How far a run may outlast the baseline."),
    ] = TIME_LIMIT_SECONDS,
    jobs: Annotated[
        int, typer.Option(min=1, max=100, help="How many runs execute at once.")
    ] = DEFAULT_JOB_COUNT,
) -> None:
    """Run an existing program through a proxy that injects one fault at each of its calls.

    The first run is real: its writes reach the upstream. Later runs are answered from a recording.
    Exits 1 if the program duplicates a write, ignores Retry-After, retries without bound, hangs,
    or exits 0 after a failed write.
    """
    # Handle SIGTERM like Ctrl+C, which terminates the program's runs too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if not re.fullmatch(r"[^=$%\s]+", env):
        fail(_("--env takes only the name of a variable, such as SHOP_URL."))
    for pattern in [*(read or ()), *(write or ())]:
        if not re.match(r"([A-Z]+|\*) [/*]", pattern):
            fail(_(t"{pattern!r} must be a method and a path, such as 'POST /search'."))
    if out and out.is_dir():
        fail(_(t"--out must name a file, and {out} is a directory."))
    try:
        url = parse_upstream(upstream)
        if not (yes or is_loopback(url.host)):
            _confirm_upstream(url.host)
        classifier = RequestClassifier(read or (), write or (), key or (), url.path)
        drill = AppDrill(program, url, env, DrillOptions(classifier, time_limit, stall), jobs)
        report = drill_app(drill, lambda message: typer.echo(message, err=True))
    except ValueError as error:
        fail(str(error))
    document = dump_json(report, indent=2)
    typer.echo(document if as_json else f"\n{format_report(report)}")
    if out:
        write_files({out: document + "\n"})
    raise typer.Exit(0 if report["passed"] else 1)


def _confirm_upstream(host: str) -> None:
    warning = _(t"{host} is not on loopback, and the baseline run's writes will really reach it.")
    if not (sys.stdin.isatty() and typer.confirm(_(t"{warning} Continue?"), err=True)):
        fail(_(t"{warning} Nothing was run. Add --yes to confirm."))
