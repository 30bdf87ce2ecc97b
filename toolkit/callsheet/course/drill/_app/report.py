"""The result of drilling a program, as JSON and as text. It holds no header, query or body."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from callsheet._drill_report import (
    FORMAT_VERSION,
    REPORT_KIND,
    AppReport,
    BaselineCall,
    CheckName,
    FaultName,
    FindingRecord,
    Outcome,
    RunRecord,
    TimelineRow,
)
from callsheet._i18n import N_, S_, _
from callsheet._secrets import (
    MASK,
    Redactor,
    contains_secret,
    find_secrets,
    is_credential_name,
    may_be_credential_name,
    strip_auth_scheme,
)
from callsheet._stored_text import translate_stored
from callsheet._text import to_single_line, wrap_text
from callsheet.course.drill._app.rules import CheckResult, RunEvaluator
from callsheet.course.drill._app.traffic import AppRun, ProxyExchange, Request, RequestClassifier

MAX_TIMELINE_ROWS = 12
MAX_STDERR_LINES = 3
TIMELINE_INDENT = " " * 12

CHECK_TITLES: dict[CheckName, str] = {
    "duplicate-write": N_("No write takes effect twice"),
    "retry-after": N_("Retry-After is obeyed"),
    "unbounded-retries": N_("Retries stop"),
    "hang": N_("The program always exits"),
    "false-success": N_("Exit code 0 means success"),
}
FAULT_DESCRIPTIONS: dict[FaultName, str] = {
    "lost-response": N_("executed, response lost"),
    "504": N_("executed, then 504"),
    "429": N_("429 with Retry-After"),
    "outage": N_("503, lasting outage"),
    "broken-body": N_("200 with a broken body"),
    "stall": N_("no response, connection open"),
}
_MARKS: dict[Outcome, str] = {"passed": "✓", "failed": "✗", "not-judged": "?"}


def build_redactor(runs: Iterable[AppRun], env: Mapping[str, str]) -> Redactor:
    """Register the credentials in `env` and in the traffic of `runs`."""
    secrets = {value for name, value in env.items() if contains_secret(name, value)}
    for exchange in (exchange for run in runs for exchange in run.exchanges):
        request = exchange.request
        secrets.update(find_secrets(request.path, labelled=False))
        for name, value in (*request.headers, *request.query):
            if may_be_credential_name(name):
                secrets.add(strip_auth_scheme(value))
        for message in filter(None, (request, exchange.response)):
            secrets.update(str(value) for name, value in message.fields if is_credential_name(name))
    return Redactor(secrets, replacement=MASK, min_length=6)


class ReportBuilder:
    def __init__(
        self, baseline: AppRun, control: AppRun, classifier: RequestClassifier, redactor: Redactor
    ) -> None:
        self._recording, self._classifier, self._redactor = baseline.exchanges, classifier, redactor
        self._evaluator = RunEvaluator(
            baseline.exchanges, control, classifier, self._format_request
        )

    def build(self, upstream: str, runs: Sequence[AppRun], caveats: Sequence[str]) -> AppReport:
        """Judge `runs`. `caveats` are sentences about what the drill did not try."""
        records = [self._build_run_record(run) for run in runs]
        calls = [self._build_call_record(call.request) for call in self._recording]
        outcomes: dict[CheckName, list[Outcome]] = defaultdict(list)
        not_judged = []
        for record in records:
            for finding in record["findings"]:
                outcomes[finding["check"]].append(finding["outcome"])
                if finding["outcome"] == "not-judged":
                    not_judged.append(finding["message"])
            if not record["findings"]:
                call = self._format_request(self._recording[record["call"]].request)
                not_judged.append(S_(t"The program did not repeat {call} in a later run."))
                for check in CHECK_TITLES:
                    outcomes[check].append("not-judged")
        if any(call["keyed"] for call in calls):
            not_judged.append(
                S_("The drill does not test whether the API honours idempotency keys.")
            )
        checks = {check: _combine_outcomes(outcomes[check]) for check in CHECK_TITLES}
        return AppReport(
            kind=REPORT_KIND,
            version=FORMAT_VERSION,
            upstream=self._redactor.redact(upstream),
            passed="failed" not in checks.values(),
            checks=checks,
            calls=calls,
            runs=records,
            not_judged=list(dict.fromkeys([*not_judged, *caveats])),
        )

    def _format_request(self, request: Request) -> str:
        return f"{request.method} {self._redactor.redact(request.path)}"

    def _build_call_record(self, request: Request) -> BaselineCall:
        is_write = self._classifier.is_write(request)
        is_keyed = is_write and self._classifier.find_key(request) is not None
        path = self._redactor.redact(request.path)
        return BaselineCall(method=request.method, path=path, write=is_write, keyed=is_keyed)

    def _build_run_record(self, run: AppRun) -> RunRecord:
        assert run.fault is not None
        findings: list[CheckResult] = self._evaluator.evaluate(run)
        return RunRecord(
            call=run.fault.call_index,
            fault=run.fault.name,
            outcome=_combine_outcomes([finding.outcome for finding in findings]),
            findings=[
                FindingRecord(check=finding.check, outcome=finding.outcome, message=finding.message)
                for finding in findings
            ],
            exit_code=run.exit_code,
            timeline=list(self._build_timeline(run.exchanges)),
        )

    def _build_timeline(self, exchanges: Sequence[ProxyExchange]) -> Iterator[TimelineRow]:
        key_numbers: dict[str, int] = {}
        for exchange in exchanges:
            key = self._classifier.find_key(exchange.request)
            yield TimelineRow(
                time=round(exchange.time - exchanges[0].time, 2),
                request=self._format_request(exchange.request),
                key=key_numbers.setdefault(key, len(key_numbers) + 1) if key else None,
                status=exchange.response.status if exchange.response else None,
                fault=exchange.fault,
            )


def format_report(report: AppReport) -> str:
    """Format the verdicts, a table of calls and faults, and a timeline for each failure."""
    lines = [f"{_MARKS[report['checks'][name]]} {_(title)}" for name, title in CHECK_TITLES.items()]
    lines += ["", *_format_table(report)]
    shown_failures = set()
    for run in report["runs"]:
        for finding in run["findings"]:
            failure = (finding["check"], run["call"])
            if finding["outcome"] == "failed" and failure not in shown_failures:
                shown_failures.add(failure)
                lines += ["", *_wrap("✗ ", finding["message"]), *_format_timeline(run)]
    lines += ["", _("Not judged")]
    for sentence in report["not_judged"]:
        lines += _wrap("? ", sentence)
    outcomes: list[str] = [run["outcome"] for run in report["runs"]]
    passed, failed, not_judged = map(outcomes.count, ("passed", "failed", "not-judged"))
    summary = _(t"Runs: {passed} passed, {failed} failed, {not_judged} not judged.")
    return "\n".join([*lines, "", summary])


def format_stderr(run: AppRun, redactor: Redactor) -> str:
    """Return the last lines that the program wrote to standard error, redacted."""
    lines = redactor.redact(run.stderr).strip().splitlines()[-MAX_STDERR_LINES:]
    return "".join(f"\n  {to_single_line(line)[:300]}" for line in lines)


def _combine_outcomes(outcomes: Sequence[Outcome]) -> Outcome:
    if "failed" in outcomes:
        return "failed"
    return "passed" if outcomes and "not-judged" not in outcomes else "not-judged"


def _format_table(report: AppReport) -> Iterator[str]:
    marks = {(run["call"], run["fault"]): _MARKS[run["outcome"]] for run in report["runs"]}
    faults = [name for name in FAULT_DESCRIPTIONS if any(name == fault for _index, fault in marks)]
    calls = {index: report["calls"][index] for index, _fault in marks}
    labels = {index: f"{call['method']} {call['path']}"[:50] for index, call in calls.items()}
    width = max(map(len, labels.values()))
    yield "  ".join([" " * width, *faults])
    for index, label in labels.items():
        cells = [marks.get((index, fault), "").center(len(fault)) for fault in faults]
        yield "  ".join([label.ljust(width), *cells]).rstrip()


def _format_timeline(run: RunRecord) -> Iterator[str]:
    fault_index = next(index for index, row in enumerate(run["timeline"]) if row["fault"])
    start_index = max(fault_index - 2, 0)
    rows = run["timeline"][start_index : start_index + MAX_TIMELINE_ROWS]
    for row in rows:
        request, key_number = row["request"], row["key"]
        if key_number:
            request = _(t"{request} [key {key_number}]")
        result = _(FAULT_DESCRIPTIONS[row["fault"]]) if row["fault"] else row["status"]
        yield f"  {row['time']:6.2f} s  {request} → {result}"
    if omitted_count := len(run["timeline"]) - start_index - len(rows):
        yield TIMELINE_INDENT + _(t"… and {omitted_count} more")
    exit_code = run["exit_code"]
    yield TIMELINE_INDENT + (_("terminated") if exit_code is None else _(t"exit code {exit_code}"))


def _wrap(prefix: str, sentence: str) -> list[str]:
    return wrap_text(translate_stored(sentence), 96, prefix)
