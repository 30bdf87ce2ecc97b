"""Read drill reports, and assign their calls and runs to the contracts of a review."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from callsheet._drill_report import (
    FORMAT_VERSION,
    REPORT_KIND,
    AppReport,
    BaselineCall,
    CheckName,
    FaultName,
    RunRecord,
)
from callsheet._i18n import S_
from callsheet._stored_text import translate_stored
from callsheet._text import to_single_line
from callsheet.checklist._formatting import format_labelled, format_name
from callsheet.contract import Contract, ContractError, Operation
from callsheet.contract._auth import get_auth_schemes
from callsheet.contract._operation import PATH_PLACEHOLDER_PATTERN
from callsheet.contract._url_validation import URL_VARIABLE_PATTERN

MAX_MESSAGE_LENGTH = 400


def is_drill_report(data: Any) -> bool:
    return isinstance(data, dict) and data.get("kind") == REPORT_KIND


def validate_drill_report(data: Any, name: str) -> AppReport:
    """Return `data` as a report, or raise a `ContractError` that calls it `name`."""
    if not is_drill_report(data):
        raise ContractError(
            f"{name}: "
            + S_("This is not a drill report. Make one with: callsheet drill app --out FILE")
        )
    if data.get("version") != FORMAT_VERSION:
        raise ContractError(
            f"{name}: "
            + S_(
                t"Only version {FORMAT_VERSION} of the drill report can be read. "
                t"Run the drill again with this release of Callsheet."
            )
        )
    try:
        report = _get_report_adapter().validate_python(data, strict=True)
        urlsplit(report["upstream"])
    except ValueError as error:
        path = error.errors()[0]["loc"] if isinstance(error, ValidationError) else ["upstream"]
        location = format_name(".".join(map(str, path)))
        raise ContractError(
            f"{name}: "
            + S_(
                t"The drill report has a missing or invalid value at {location}. "
                t"Run the drill again."
            )
        ) from None
    if not _is_consistent(report):
        raise ContractError(
            f"{name}: "
            + S_(
                "The drill report's runs are invalid, or do not match its calls or summary. "
                "Run the drill again."
            )
        )
    return report


@cache
def _get_report_adapter() -> TypeAdapter[AppReport]:
    return TypeAdapter(AppReport)


def _is_consistent(report: AppReport) -> bool:
    failed_checks = {
        finding["check"]
        for run in report["runs"]
        for finding in run["findings"]
        if finding["outcome"] == "failed"
    }
    summarised = {check for check, outcome in report["checks"].items() if outcome == "failed"}
    return (
        bool(report["runs"])
        and all(0 <= run["call"] < len(report["calls"]) for run in report["runs"])
        and all(math.isfinite(row["time"]) for run in report["runs"] for row in run["timeline"])
        and failed_checks == summarised
        and report["passed"] != bool(failed_checks)
    )


class ObservedCall(NamedTuple):
    """A call of a baseline run, and the `runs` that injected a fault at it.

    `operation` is `None` for a call that the contract does not list. If `is_ambiguous`, the call
    matches several operations, so its failures count for each, and its passes for none.
    """

    record: BaselineCall
    runs: Sequence[RunRecord]
    operation: str | None = None
    is_ambiguous: bool = False

    @property
    def label(self) -> str:
        return format_name(f"{self.record['method']} {self.record['path']}")

    def has_passed(self, check: CheckName, fault: FaultName) -> bool:
        outcomes = {
            finding["outcome"]
            for run in self.runs
            for finding in run["findings"]
            if run["fault"] == fault and finding["check"] == check
        }
        return outcomes == {"passed"} and not self.is_ambiguous


@dataclass
class Observations:
    """What drills saw of one contract. `unrelated_calls` are from drills that match no contract."""

    calls: list[ObservedCall] = field(default_factory=list)
    unrelated_calls: list[ObservedCall] = field(default_factory=list)

    @property
    def writes(self) -> list[ObservedCall]:
        return [call for call in self.calls if call.record["write"]]

    def list_failures(self, check: CheckName, fault: FaultName | None = None) -> list[str]:
        """Return a message for each call that failed `check`, under `fault` if that is given."""
        messages: dict[str, str] = {}
        for call in self.calls:
            for run in call.runs:
                for finding in run["findings"]:
                    is_selected = finding["check"] == check and fault in (None, run["fault"])
                    if is_selected and finding["outcome"] == "failed":
                        message = translate_stored(finding["message"])
                        message = format_name(message, MAX_MESSAGE_LENGTH)
                        is_named = to_single_line(call.record["path"]) in message
                        label = call.label
                        messages.setdefault(
                            label, message if is_named else format_labelled(label, message)
                        )
        return list(messages.values())

    @property
    def max_outage_attempts(self) -> int:
        """The most attempts at one call in an outage, among the runs that exited."""
        return max(
            (
                sum(row["fault"] == "outage" for row in run["timeline"])
                for call in self.calls
                for run in call.runs
                if run["exit_code"] is not None
            ),
            default=0,
        )


def assign_observations(
    contracts: Sequence[Contract], drills: Sequence[AppReport]
) -> list[Observations]:
    """Return the observations of `drills` for each of `contracts`.

    Calls are matched by method and path, since a drill usually runs against a test host.
    """
    observations = [Observations() for _ in contracts]
    unlisted_index = next((i for i, each in enumerate(contracts) if not each.operations), None)
    for drill in drills:
        runs: list[list[RunRecord]] = [[] for _ in drill["calls"]]
        for run in drill["runs"]:
            runs[run["call"]].append(run)
        matches = [_match_call(call, contracts, drill["upstream"]) for call in drill["calls"]]
        match_counts = Counter(index for each in matches for index, _ in each)
        default_index = match_counts.most_common(1)[0][0] if match_counts else unlisted_index
        for record, call_runs, call_matches in zip(drill["calls"], runs, matches, strict=True):
            call = ObservedCall(record, call_runs, is_ambiguous=len(call_matches) > 1)
            for index, name in call_matches:
                observations[index].calls.append(call._replace(operation=name))
            if default_index is None:
                observations[0].unrelated_calls.append(call)
            elif not call_matches:
                observations[default_index].calls.append(call)
    return observations


def is_token_request(call: ObservedCall, contract: Contract) -> bool:
    """Return whether `call` goes to a token URL of `contract`, which is no operation."""
    urls = (getattr(auth, "token_url", "") for auth in get_auth_schemes(contract.auth).values())
    return any(url and url.partition("?")[0].endswith(call.record["path"]) for url in urls)


def _match_call(
    call: BaselineCall, contracts: Sequence[Contract], upstream: str
) -> list[tuple[int, str]]:
    """Return the contract index and name of the most specific operations that `call` matches."""
    matches = {
        (index, name): len(PATH_PLACEHOLDER_PATTERN.sub("", operation.path))
        for index, contract in enumerate(contracts)
        for path in _list_relative_paths(call["path"], contract.base_url, upstream)
        for name, operation in contract.operations.items()
        if _is_match(operation, call["method"], path)
    }
    max_length = max(matches.values(), default=0)
    return [match for match, literal_length in matches.items() if literal_length == max_length]


def _list_relative_paths(path: str, base_url: str, upstream: str) -> Iterator[str]:
    """Yield `path` without each prefix that the program's base URL may have had."""
    base_path = urlsplit(URL_VARIABLE_PATTERN.sub("host", base_url)).path.removeprefix("host")
    for prefix in {"", base_path.rstrip("/"), urlsplit(upstream).path.rstrip("/")}:
        if f"{path}/".startswith(f"{prefix}/"):
            yield path.removeprefix(prefix)


def _is_match(operation: Operation, method: str, path: str) -> bool:
    if operation.allow is not None:
        return method == "GET" or any(
            rule.method == method and re.search(rule.path, path) for rule in operation.allow
        )
    if operation.method != method:
        return False
    literals = PATH_PLACEHOLDER_PATTERN.split(operation.path.partition("?")[0].rstrip("/"))[::2]
    if not path.startswith(literals[0]):  # Avoids compiling a pattern for every operation.
        return False
    return re.fullmatch("[^/]+".join(map(re.escape, literals)), path.rstrip("/")) is not None
