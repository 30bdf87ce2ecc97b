"""Demos for lesson 06: review a feature."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from callsheet._i18n import _
from callsheet._stored_text import translate_stored
from callsheet.checklist import Review, review
from callsheet.contract import Contract, ContractError
from callsheet.contract._documents import read_document
from callsheet.course import show
from callsheet.course._lesson import Lesson
from callsheet.course.exercise import WrongAnswer
from callsheet.course.forms import Form, FormAnswer
from callsheet.course.forms._fields import IncompleteAnswer
from callsheet.course.lessons import _reviewing as reviewing
from callsheet.mock import faults

FIRST_DRAFT_PATH = Path("../notebooks/contracts/refunds_draft.yaml")
PAIR_TASK_PATH = Path("../notebooks/contracts/pair_task.yaml")

_FIXES = {"repeats": "key", "approval": "ask", "load": "raise_limit"}
_ENGINEER_ANSWERS = {
    "enforced": True,
    "credential_owner_type": "team",
    "escalate_to_type": "person",
    "response_chars": 2900,
    "latency_ms": 300,
    "can_undo": False,
    "largest_write": "200 EUR",
    "personal_fields": ["name", "email", "phone", "address"],
}
_CURL_COMMANDS = r"""
curl https://orders.example.com/v1/orders/A1231 \
  -H "Authorization: Bearer $ORDERS_TOKEN"

curl -X POST http://payments.example.com/v1/refunds \
  -H "Authorization: Bearer practice-token-7f3a9c2e51d84b60" \
  -d order_no=A1231
"""


def run_first_draft(lesson: Lesson) -> show.Picture:
    return show.text(FIRST_DRAFT_PATH.read_text(encoding="utf-8"), _("The first draft"))


def run_lost_response(lesson: Lesson) -> show.Picture:
    return _refund_with_lost_response(lesson, read_document(FIRST_DRAFT_PATH))


def run_first_review(lesson: Lesson) -> show.Picture:
    return reviewing.draw_review(review(FIRST_DRAFT_PATH))


def run_fix_findings(lesson: Lesson, values: FormAnswer) -> show.Picture:
    draft = _build_draft({name: values[name] for name in _FIXES})
    pictures = [reviewing.draw_review(review(draft)), _refund_with_lost_response(lesson, draft)]
    if values["load"] == "edit_number":
        warning = _(
            "The rate limit's finding has gone, but 45 customers still arrive in the busiest "
            "minute, and the shop still turns 30 of their 90 calls away."
        )
        pictures.insert(1, show.note(warning, "warn"))
    return show.stack(*pictures)


def run_close_gaps(lesson: Lesson, values: FormAnswer) -> show.Picture:
    try:
        report = _review_second_draft(lesson.content.load_demo("close_gaps").form, values)
    except WrongAnswer as error:
        return show.note(str(error), "warn")
    return reviewing.draw_review(report)


def run_second_look(lesson: Lesson) -> show.Picture:
    draft = _build_second_draft()
    report = review(draft | {"review": draft["review"] | _ENGINEER_ANSWERS})
    return show.table(
        {_("Question"): answer.question, _("Answer"): answer.answer}
        for answer in report.questions
        if answer.id in ("rate_limit", "speed", "undo", "personal_fields")
    )


def run_save_report(lesson: Lesson) -> show.Picture:
    form = lesson.content.load_demo("close_gaps").form
    return _export_displayed_form(lesson, "close_gaps", form, _review_second_draft)


def run_save_own_report(lesson: Lesson) -> show.Picture:
    form = lesson.content.forms["my_review"]
    return _export_displayed_form(lesson, "my_review", form, reviewing.review_own_feature)


def run_curl_commands(lesson: Lesson) -> show.Picture:
    return show.text(_CURL_COMMANDS, _("From the engineer"))


def run_curl_review(lesson: Lesson) -> show.Picture:
    return reviewing.draw_review(review(_CURL_COMMANDS))


def run_pair_task(lesson: Lesson) -> show.Picture:
    try:
        report = review(PAIR_TASK_PATH)
    except ContractError as error:
        return show.note(translate_stored(str(error)), "warn")
    as_text = show.text(report.render("text"), _("For the engineer, with each key"), lines=300)
    return show.stack(reviewing.draw_review(report), as_text)


def _build_draft(choices: dict[str, str]) -> dict[str, Any]:
    """Return the first draft's data, with the changes that `choices` name."""
    draft: dict[str, Any] = read_document(FIRST_DRAFT_PATH)
    refund, answers = draft["operations"]["refund"], draft["review"]
    notes = answers.setdefault("notes", {})
    if choices["repeats"] == "key":
        refund["idempotency"] = {"header": "Idempotency-Key"}
    elif choices["repeats"] == "promise":
        notes["idempotency"] = _("Timeouts are rare.")
    if choices["approval"] == "ask":
        refund["approval"] = "ask"
    elif choices["approval"] == "prompt":
        notes["allowed_methods"] = _("The prompt tells the model to be careful.")
    if choices["load"] == "raise_limit":
        answers["rate_limit"] = "150/minute"
    elif choices["load"] == "edit_number":
        answers["tasks_per_minute"] = 20
    return draft


def _build_second_draft() -> dict[str, Any]:
    """Return the fixed draft, with the two limits that the engineer's message mentions."""
    draft = _build_draft(_FIXES)
    draft["rate_limit"] = draft["review"]["rate_limit"]
    draft["operations"]["refund"] |= {
        "body": {"type": "object", "properties": {"amount_cents": {"type": "integer"}}},
        "limits": [{"field": "body.amount_cents", "max": 20_000}],
    }
    return draft


def _review_second_draft(form: Form, answer: FormAnswer) -> Review:
    draft = _build_second_draft()
    return review(draft | {"review": draft["review"] | reviewing.read_review_section(form, answer)})


def _refund_with_lost_response(lesson: Lesson, draft: dict[str, Any]) -> show.Picture:
    lesson.api.script("POST /v1/refunds", faults.lose_reply())
    client = lesson.client(Contract.parse(draft), approve=lambda request: True)
    reviewing.call_with_naive_retry(client, "refund", {"order_no": "A1231", "amount_cents": 2000})
    euros = sum(refund["amount_cents"] for refund in lesson.api.shop.refunds_for("A1231")) / 100
    return show.timeline(lesson.api, _(t"Owed: 20 euros. Refunded: {euros:g} euros"))


def _export_displayed_form(
    lesson: Lesson, name: str, form: Form, build_review: Callable[[Form, FormAnswer], Review]
) -> show.Picture:
    """Export the review of what the widget `name` shows now, or explain why nothing was saved."""
    if name not in lesson.answers:
        return show.note(_("Nothing was saved. Run the cell with the form above first."), "warn")
    try:
        report = build_review(form, form.parse(lesson.answers[name]))
    except (IncompleteAnswer, WrongAnswer, ContractError) as error:
        reason = translate_stored(str(error))
        return show.note(_(t"Nothing was saved. {reason}"), "warn")
    return reviewing.export_review(report)
