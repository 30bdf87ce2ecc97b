"""Render a report as plain text, Markdown or HTML. In each, text from a file stays text."""

__lazy_modules__ = ["jinja2"]

from collections.abc import Iterator
from functools import cache

import jinja2

from callsheet._i18n import N_, _, build_template_globals, get_language, join_sentences
from callsheet._markdown import escape_markdown
from callsheet._text import get_display_width, wrap_text
from callsheet.checklist._chapter import Chapter
from callsheet.checklist._formatting import (
    format_detail,
    format_label,
    format_labelled,
    format_sentence,
)
from callsheet.checklist._questions import Answer
from callsheet.checklist._report import EngineerQuestion, Report, UnreadableInput
from callsheet.checklist._risks import Risk
from callsheet.checklist._rules import Finding
from callsheet.contract._review_section import ANSWER_FIELDS

TEXT_WIDTH = 96
MAX_LISTED_UNREADABLE = 50
LABELS = {
    "ready": N_("Ready"),
    "gaps": N_("Gaps"),
    "blocked": N_("Blocked"),
    "blocks": N_("Blocks"),
    "should_fix": N_("Should fix"),
    "unknown": N_("Unknown"),
    "observed": N_("Observed"),
    "enforced": N_("Enforced"),
    "told": N_("Told"),
    "open": N_("Open"),
    "risks": N_("Worst risks to a customer"),
    "unreadable": N_("What could not be read"),
    "findings": N_("What to fix"),
    "questions": N_("Questions to take to the engineer"),
    "answers": N_("What is answered"),
    "key_help": N_("To record an answer, add its key to the contract's review section."),
    "source_help": N_(
        "“Observed” was seen in a drill. “Enforced” is applied by Callsheet's client. "
        "“Told” is what a person or a file says, and is only as true as that."
    ),
}


def render_text(report: Report) -> str:
    lines = [f"{_(LABELS[report.verdict]).upper()}  {report.title}", _wrap(report.summary)]
    sections = {
        "risks": [
            _wrap(f"[{_(LABELS[risk.kind]).lower()}] {_format_risk(risk)}", f"{number:>4}. ")
            for number, risk in enumerate(report.risks, 1)
        ],
        "unreadable": [_wrap(format_labelled(*item), "  - ") for item in _list_unreadable(report)],
        "findings": [line for each in report.findings for line in _wrap_finding(report, each)],
        "questions": list(_wrap_questions(report)),
    }
    for name, section in sections.items():
        lines += ["", _(LABELS[name]).upper(), *section] if section else []
    for chapter in report.chapters:
        if answers := _list_closed_answers(chapter):
            lines += ["", _format_answers_heading(report, chapter, _(LABELS["answers"]).upper())]
        for answer in answers:
            label = _pad(f"  [{_(LABELS[answer.source]).lower()}]", 13)
            lines.append(_wrap(join_sentences(answer.question, answer.answer), label))
        lines += ["", _wrap(_format_footer(chapter))]
    return "\n".join(lines) + "\n"


def _wrap_finding(report: Report, finding: Finding) -> Iterator[str]:
    title = _format_finding_title(report, finding)
    yield f"  [{finding.severity.lower()}] {format_detail(title, finding.rule)}"
    for label, text in _list_finding_details(finding):
        yield _wrap(text, _pad(f"    {format_label(label)}", 11))


def _list_finding_details(finding: Finding) -> list[tuple[str, str]]:
    return [
        (finding.where_label, finding.where),
        (_("Risk"), finding.harm),
        (_("Fix"), join_sentences(finding.fix, finding.further_reading)),
    ]


def _wrap_questions(report: Report) -> Iterator[str]:
    for number, question in enumerate(report.engineer_questions, 1):
        yield _wrap(join_sentences(question.text, _format_known(question)), f"{number:>4}. ")
        for key in question.keys:
            syntax = _(ANSWER_FIELDS[key].syntax) if key in ANSWER_FIELDS else "[]"
            yield _wrap(syntax, f"        {key}: ")
    if report.open_questions:
        yield f"  {_(LABELS['key_help'])}"


def _wrap(text: str, label: str = "") -> str:
    return "\n".join(wrap_text(text, TEXT_WIDTH, label))


def _pad(text: str, width: int) -> str:
    return text + " " * (width - get_display_width(text))


def render_markdown(report: Report) -> str:
    verdict, summary = _(LABELS[report.verdict]), report.summary
    lines = [f"# {escape_markdown(report.title)}", "", _(t"**{verdict}.** {summary}")]
    sections = {
        "risks": [
            f"{number}. {_format_markdown_risk(risk)}"
            for number, risk in enumerate(report.risks, 1)
        ],
        "unreadable": [
            f"- {escape_markdown(format_labelled(*item))}" for item in _list_unreadable(report)
        ],
        "findings": [_format_markdown_finding(report, each) for each in report.findings],
        "questions": [
            f"{number}. {escape_markdown(join_sentences(each.text, _format_known(each)))}"
            for number, each in enumerate(report.engineer_questions, 1)
        ],
    }
    for name, section in sections.items():
        lines += ["", f"## {_(LABELS[name])}", "", *section] if section else []
    for chapter in report.chapters:
        if answers := _list_closed_answers(chapter):
            heading = escape_markdown(
                _format_answers_heading(report, chapter, _(LABELS["answers"]))
            )
            header = _format_markdown_row(_("Question"), _("Answer"), _("Source"))
            lines += ["", f"## {heading}", "", header, "|---|---|---|"]
        lines += [
            _format_markdown_row(
                each.question, escape_markdown(each.answer), _(LABELS[each.source])
            )
            for each in answers
        ]
        lines += ["", escape_markdown(_format_footer(chapter))]
    return "\n".join(lines) + "\n"


def _format_markdown_risk(risk: Risk) -> str:
    kind, text = _(LABELS[risk.kind]), escape_markdown(_format_risk(risk))
    return _(t"**{kind}:** {text}")


def _format_markdown_finding(report: Report, finding: Finding) -> str:
    title = format_labelled(finding.severity, _format_finding_title(report, finding))
    details = (
        f"  - {format_labelled(label, escape_markdown(text))}"
        for label, text in _list_finding_details(finding)
    )
    return "\n".join([f"- **{escape_markdown(title)}** (`{finding.rule}`)", *details])


def _format_markdown_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def render_html(report: Report, *, is_page: bool = False, heading_level: int = 1) -> str:
    """Return `report` as a whole page if `is_page`, or else as a fragment with inline styles.

    `heading_level` is that of its title.
    """
    template = get_template_environment().get_template("page.html" if is_page else "report.html")
    return template.render(
        report=report,
        labels={name: _(label) for name, label in LABELS.items()},
        space="" if get_language() == "zh" else " ",
        heading_level=heading_level,
        unreadable=_list_unreadable(report),
        list_closed_answers=_list_closed_answers,
        format_answers_heading=_format_answers_heading,
        format_finding_title=_format_finding_title,
        format_footer=_format_footer,
        format_known=_format_known,
    )


@cache
def get_template_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("callsheet.checklist"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= build_template_globals("review")
    environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "ensure_ascii": False}
    environment.filters |= {"label": format_label, "sentence": format_sentence}
    return environment


def _format_risk(risk: Risk) -> str:
    return format_detail(join_sentences(risk.headline, risk.harm), risk.where)


def _format_finding_title(report: Report, finding: Finding) -> str:
    title, name = finding.title, finding.contract
    return (
        format_detail(title, name) if len(report.contexts) > 1 and finding.is_about_api else title
    )


def _format_known(question: EngineerQuestion) -> str:
    known = question.known
    return _(t"So far: {known}") if known else ""


def _format_answers_heading(report: Report, chapter: Chapter, heading: str) -> str:
    return format_labelled(heading, chapter.name) if len(report.contexts) > 1 else heading


def _format_footer(chapter: Chapter) -> str:
    sentences = [chapter.basis]
    if chapter.context.is_read_only and not chapter.context.contract.skipped:
        sentences.append(_("The calls only read, so the questions about writes are not asked."))
    return join_sentences(*sentences)


def _list_closed_answers(chapter: Chapter) -> list[Answer]:
    """Omit a question that does not apply, unless it has an answer or a note all the same."""
    notes = chapter.context.answers.notes
    return [
        answer
        for answer in chapter.questions
        if answer.source != "open"
        and (answer.applies or len(chapter.statements[answer.id]) > 1 or getattr(notes, answer.id))
    ]


def _list_unreadable(report: Report) -> list[UnreadableInput]:
    items = report.unreadable
    if (omitted_count := len(items) - MAX_LISTED_UNREADABLE) <= 0:
        return items
    remainder = UnreadableInput(_(t"{omitted_count:,} more"), _("The JSON report lists them all."))
    return [*items[:MAX_LISTED_UNREADABLE], remainder]
