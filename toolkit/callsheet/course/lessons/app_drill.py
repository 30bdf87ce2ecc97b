"""For lesson 19: drill a function, and draw the report."""

__lazy_modules__ = ["callsheet.checklist", "callsheet.course.lessons._reviewing"]

from collections.abc import Iterator
from string import ascii_uppercase

from callsheet._drill_report import AppReport, Outcome, RunRecord, TimelineRow
from callsheet._i18n import N_, _
from callsheet._stored_text import translate_stored
from callsheet.checklist import Review
from callsheet.course import show
from callsheet.course.drill._app.function import drill_function
from callsheet.course.drill._app.report import CHECK_TITLES, FAULT_DESCRIPTIONS
from callsheet.course.lessons._reviewing import draw_review
from callsheet.course.show._html import (
    BORDER_STYLE,
    Picture,
    Tone,
    render_badge,
    render_code,
    render_muted,
    render_panel,
    render_row,
    render_tag,
)

__all__ = [
    "draw_evidence",
    "draw_not_judged",
    "draw_run",
    "draw_run_record",
    "draw_verdict",
    "drill_function",
]

_MAX_TIMELINE_ROWS = 8
_OUTCOME_STYLES: dict[Outcome, tuple[str, Tone]] = {
    "passed": (N_("✓ pass"), "good"),
    "failed": (N_("✗ fail"), "bad"),
    "not-judged": (N_("? not judged"), "warn"),
}


def draw_verdict(report: AppReport, *, runs: bool = False) -> Picture:
    """Draw each check of `report`. With `runs`, add the outcome of each call and fault."""
    rows = []
    for check, outcome in report["checks"].items():
        title = _(CHECK_TITLES[check])
        rows.append({_("Result"): _draw_outcome(outcome), _("Check"): _(t"{title} (`{check}`)")})
    checks = show.table(rows, _("The drill passed") if report["passed"] else _("The drill failed"))
    if not runs:
        return checks
    rows_by_fault: dict[str, dict[str, object]] = {}
    for run in report["runs"]:
        row = rows_by_fault.setdefault(run["fault"], {_("Fault"): run["fault"]})
        number, method = run["call"] + 1, report["calls"][run["call"]]["method"]
        row[f"{number}. {method}"] = _draw_outcome(run["outcome"])
    return show.stack(
        checks, show.table(rows_by_fault.values(), _("One run for each call and fault"))
    )


def draw_run(report: AppReport, call: str, fault: str) -> Picture:
    """Draw the run of `report` that injected `fault` at `call`, such as `POST /v1/refunds`."""
    for run in report["runs"]:
        if (_format_call(report, run), run["fault"]) == (call, fault):
            return draw_run_record(report, run)
    return show.note(_(t"The drill did not inject `{fault}` at `{call}`."), "warn")


def draw_run_record(report: AppReport, run: RunRecord) -> Picture:
    """Draw the requests, the exit code and the findings of `run`, which belongs to `report`."""
    fault, call, exit_code = run["fault"], _format_call(report, run), run["exit_code"]
    title = _(t"The run with {fault} at {call}")
    rows = list(map(_draw_timeline_row, run["timeline"][:_MAX_TIMELINE_ROWS]))
    sentences = []
    if (request_count := len(run["timeline"])) > _MAX_TIMELINE_ROWS:
        sentences.append(_(t"{request_count} requests in all."))
    sentences.append(_("Terminated.") if exit_code is None else _(t"Exit code {exit_code}."))
    sentences += _format_findings(run)
    footer = render_tag(
        "div",
        *(render_tag("div", sentence) for sentence in sentences),
        style=f"border-top:{BORDER_STYLE};padding-top:4px",
    )
    _label, tone = _OUTCOME_STYLES[run["outcome"]]
    html = render_panel(title, *(row.html for row in rows), footer, tone=tone)
    return Picture(html, "\n".join([title, *(row.text for row in rows), *sentences]))


def draw_not_judged(report: AppReport) -> Picture:
    """Draw what `report` says that the drill could not judge."""
    lines = [f"? {translate_stored(sentence)}" for sentence in report["not_judged"]]
    title = _("Not judged")
    html = render_panel(title, *(render_tag("div", line) for line in lines), tone="warn")
    return Picture(html, "\n".join([title, *lines]))


def draw_evidence(review: Review) -> Picture:
    """Draw the verdict of `review`, and each answer that a drill observed."""
    rows = [
        {_("Question"): answer.question, _("Observed"): answer.answer}
        for answer in review.questions
        if answer.source == "observed"
    ]
    observed = show.table(
        rows, _("Answers from the drill"), empty=_("None. Every answer was told.")
    )
    return show.stack(draw_review(review), observed)


def _format_call(report: AppReport, run: RunRecord) -> str:
    call = report["calls"][run["call"]]
    return f"{call['method']} {call['path']}"


def _format_findings(run: RunRecord) -> Iterator[str]:
    for finding in run["findings"]:
        if finding["outcome"] != "passed":
            mark = "✗" if finding["outcome"] == "failed" else "?"
            check, message = finding["check"], translate_stored(finding["message"])
            yield _(t"{mark} {check}: {message}")


def _draw_outcome(outcome: Outcome) -> Picture:
    label, tone = _OUTCOME_STYLES[outcome]
    return Picture(render_badge(_(label), tone), _(label))


def _draw_timeline_row(row: TimelineRow) -> Picture:
    seconds, request = row["time"], row["request"]
    time = _(t"{seconds:g} s")
    if row["key"]:
        letter = ascii_uppercase[row["key"] - 1]
        request = _(t"{request}, key {letter}")
    result = f"⚡ {_(FAULT_DESCRIPTIONS[row['fault']])}" if row["fault"] else str(row["status"])
    is_success = not row["fault"] and (row["status"] or 0) < 400
    badge = render_badge(result, "good" if is_success else "warn")
    exchange = render_row(("44%", render_code(request)), ("52%", badge), min_width=150)
    label = render_tag("div", render_muted(time), style="white-space:nowrap;padding-top:2px")
    html = render_row(("56px", label), ("", exchange), style=f"border-top:{BORDER_STYLE}")
    return Picture(html, f"{time}: {request} -> {result}")
