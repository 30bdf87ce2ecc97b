"""A drill's results, as text and as JSON."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypedDict

from callsheet._i18n import _
from callsheet.course.drill._rules import ViolationKind
from callsheet.mock import Exchange

STDERR_EDGE_LINES = 4  # Kept at each end: Node.js prints the error first, and Python last.
MAX_STDERR_LINE_LENGTH = 200
MAX_TIMELINE_REQUESTS = 15


class ScenarioJson(TypedDict):
    scenario: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class ScenarioResult:
    """The result of one scenario.

    Attributes:
        detail: The violation's message or, after a pass, the requirement.
        log: The exchanges of the case that failed, or of the last case.
        kind: The kind of violation, or `None` after a pass.
        raised_exception: Whether the failing run of a function ended with an exception.
    """

    scenario: str
    passed: bool
    detail: str
    lesson: str = field(repr=False)
    log: list[Exchange] = field(repr=False)
    stderr: str = field(default="", repr=False)
    kind: ViolationKind | None = field(default=None, repr=False)
    raised_exception: bool = field(default=False, repr=False)

    def format_diagnostics(self) -> list[str]:
        """Return the request timeline, the client's standard error and the lesson, as lines."""
        lesson = self.lesson
        return [
            *_format_timeline(self.log),
            *_format_stderr(self.stderr),
            _(t"See lesson {lesson}."),
        ]


class Scorecard:
    """Every scenario's result. Its `repr` is the report, and `card["blip"]` selects one result."""

    def __init__(self, results: Iterable[ScenarioResult]) -> None:
        self._results = {result.scenario: result for result in results}

    def __iter__(self) -> Iterator[ScenarioResult]:
        return iter(self._results.values())

    def __getitem__(self, scenario: str) -> ScenarioResult:
        return self._results[scenario]

    def __repr__(self) -> str:
        width = max(map(len, self._results))
        statuses = {True: _("pass"), False: _("FAIL")}  # Equally wide in every language.
        lines = []
        for result in self:
            status = statuses[result.passed]
            lines.append(f"{status}  {result.scenario:{width}}  {result.detail}")
        total = len(self._results)
        passed_count = total - len(self.failed)
        summary = _(t"{passed_count} of {total} scenarios passed.")
        return "\n".join([*lines, *self._format_failures(), "", summary])

    @property
    def failed(self) -> list[str]:
        """The names of the scenarios that failed."""
        return [result.scenario for result in self if not result.passed]

    @property
    def passed(self) -> bool:
        """Whether every scenario passed."""
        return not self.failed

    def to_list(self) -> list[ScenarioJson]:
        """Return the value that `--json` prints."""
        return [
            {"scenario": result.scenario, "passed": result.passed, "detail": result.detail}
            for result in self
        ]

    def _format_failures(self) -> list[str]:
        if len(self.failed) == len(self._results) > 1 and not any(result.log for result in self):
            advice = _("No request reached the API. Does the client start, and use the given URL?")
            return ["", advice, *_indent(_format_stderr(self[self.failed[0]].stderr))]
        lines = []
        for name in self.failed:
            lines += ["", f"{name}: {self[name].detail}", *_indent(self[name].format_diagnostics())]
        return lines


def _indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _format_stderr(stderr: str) -> list[str]:
    lines = [line.strip() for line in stderr.splitlines() if line.strip()]
    if not lines:
        return []
    if len(lines) > 2 * STDERR_EDGE_LINES + 1:
        lines[STDERR_EDGE_LINES:-STDERR_EDGE_LINES] = ["..."]
    printable = ("".join(filter(str.isprintable, line[:MAX_STDERR_LINE_LENGTH])) for line in lines)
    return [_("Standard error:"), *_indent(printable)]


def _format_timeline(log: list[Exchange]) -> list[str]:
    lines = [
        f"{exchange.at - log[0].at:4.1f} s  {exchange.summary}"
        for exchange in log[:MAX_TIMELINE_REQUESTS]
    ]
    if (omitted_count := len(log) - MAX_TIMELINE_REQUESTS) > 0:
        lines.append(_(t"{omitted_count} more requests are not shown."))
    return lines
