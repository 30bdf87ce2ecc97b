"""Graders for lesson 06: review a feature."""

from typing import Any

from callsheet._i18n import _
from callsheet.checklist import review
from callsheet.checklist._rendering import LABELS
from callsheet.contract import Contract
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import Verdict, WrongAnswer
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons import _reviewing as reviewing
from callsheet.course.lessons import load_content
from callsheet.mock import faults

MIN_ANSWERED_QUESTIONS = 3

_BASE_URLS = {
    "http": "http://shop.example.com",
    "http_new_token": "http://shop.example.com",
    "https": "https://shop.example.com",
}
_KEY_HEADERS = {"key": "Idempotency-Key", "other_header": "X-Request-Label"}


def grade_verdicts(answer: FormAnswer, context: GradingContext) -> str:
    answer.expect(
        "verdicts", {"A": "gaps", "B": "blocked", "C": "ready", "D": "blocked", "E": "gaps"}
    )
    return _("Blocked means that you know of a harm. Gaps means that you cannot yet rule one out.")


def grade_which_question(answer: FormAnswer, context: GradingContext) -> str:
    # Fifty calls count against the rate limit, and they are slow as well.
    question_for_d = "7" if answer["questions"]["D"] == "7" else "3"
    answer.expect("questions", {"A": "4", "B": "2", "C": "6", "D": question_for_d, "E": "5"})
    return _("Each remark sounded reasonable, and each was a poor answer to one of the questions.")


def grade_unblock(answer: FormAnswer, context: GradingContext) -> Verdict:
    data = _build_ticket_contract(answer)
    report = review(data)
    blocking_rules = {finding.rule for finding in report.findings if finding.blocks}
    for field_name, rule in (
        ("url", "plain-http"),
        ("approval", "write-without-approval"),
        ("repeats", "write-without-idempotency"),
    ):
        if rule in blocking_rules:
            answer.expect(field_name, picture=reviewing.draw_review(report))
    api = context.api
    api.script("POST /v1/tickets", faults.lose_reply())
    contract = Contract.parse(data | {"base_url": "${SHOP_BASE_URL}"})
    client = context.client(contract, approve=lambda request: True)
    reviewing.call_with_naive_retry(client, "open_ticket", {"order_no": "A1234", "type": "payment"})
    if len(api.shop.tickets_for("A1234")) != 1:
        answer.expect("repeats", picture=show.timeline(api))
    message = _("Nothing blocks it now, and a lost response really did leave one ticket, not two.")
    return Verdict("passed", message, show.timeline(api))


def _build_ticket_contract(answer: FormAnswer) -> dict[str, Any]:
    operation: dict[str, Any] = {"method": "POST", "path": "/v1/tickets", "required": ["id"]}
    operation["approval"] = "ask" if answer["approval"] == "ask" else "auto"
    if header := _KEY_HEADERS.get(answer["repeats"]):
        operation["idempotency"] = {"header": header}
    is_bounded = answer["approval"] == "bounded"
    return {
        "name": "ticket-opener",
        "base_url": _BASE_URLS[answer["url"]],
        "auth": {"type": "bearer", "env": "SHOP_TOKEN"},
        "methods": ["GET", "POST"],
        "operations": {"open_ticket": operation},
        "review": {"can_undo": True, "largest_write": "1 record"} if is_bounded else {},
    }


def grade_record_answers(answer: FormAnswer, context: GradingContext) -> str:
    answer.expect("enforced", "yes")
    answer.expect("credential_owner_type", "team")
    answer.expect("rate_limit", 3600)
    answer.expect("rate_limit_unit", "hour")
    answer.expect("calls_per_task", 3)
    answer.expect("tasks_per_minute", 12)
    answer.expect("latency_ms", 400)
    answer.expect("can_undo", "unknown")
    answer.expect("personal_fields", ["name", "email"])
    return _(
        "That is what the engineer said, and no more. 3 × 12 = 36 calls a minute is 2,160 an "
        "hour, which fits. Whether a ticket can be undone stays open, so the verdict is Gaps."
    )


def grade_my_review(answer: FormAnswer, context: GradingContext) -> Verdict:
    form = load_content("06_review_a_feature").forms["my_review"]
    report = reviewing.review_own_feature(form, answer)
    picture = reviewing.draw_review(report)
    for finding in report.findings:
        if finding.rule == "contradictory-answers":
            explanation = finding.where
            raise WrongAnswer(_(t"These answers cannot both be true: {explanation}"), picture)
    answered_count = sum(each.applies and each.source != "open" for each in report.questions)
    if answered_count < MIN_ANSWERED_QUESTIONS:
        raise WrongAnswer(
            _(
                t"Questions with a complete answer: {answered_count}. You need "
                t"{MIN_ANSWERED_QUESTIONS}, and some take several fields. Choose a heading in the "
                t"form, and answer every field under it."
            ),
            picture,
        )
    verdict = _(LABELS[report.verdict])
    return Verdict("passed", _(t"Your verdict is {verdict}. Save the report below."), picture)
