"""Graders for lesson 05: request contracts."""

from callsheet._i18n import _
from callsheet.client import Result
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.bench import ADDRESS
from callsheet.course.exercise import Verdict
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._release_feed import (
    FEED_ROUTE,
    ContractLines,
    draw_run,
    read_feed,
    run_night,
)
from callsheet.mock import faults

_DIGEST_MAX_WAIT_SECONDS = 120
_DIGEST_RETRY_COUNT = 3
_DIGEST_REQUIRED_FIELDS = {"tag_name", "name"}


def grade_next_action(answer: FormAnswer, context: GradingContext) -> str:
    actions = {
        "exit_41": "set_variable",
        "exit_42": "compare",
        "exit_43": "run_later",
        "exit_44": "investigate",
    }
    answer.expect("actions", actions)
    return _("Only 43 can pass with time. Running a 41, 42 or 44 again gets the same refusal.")


def grade_wrong_tool(answer: FormAnswer, context: GradingContext) -> str:
    needs = {
        "cancel_orders": "approval",
        "count_once": "script",
        "nightly_stock": "contract",
        "finance_data": "access",
        "prototype": "schema",
    }
    answer.expect("needs", needs)
    return _("A read-only contract suits a job that reads, repeats, and runs with nobody watching.")


def grade_diagnose(answer: FormAnswer, context: GradingContext) -> str:
    evidence = run_night(context.api, context.client, "Monday").evidence
    answer.expect("page", evidence["attempts"][-1]["page"])
    answer.expect("monday", "drift")
    answer.expect("tuesday", "wait")
    return _("You diagnosed two runs without their token, their data or their author.")


def grade_eight_lines(answer: FormAnswer, context: GradingContext) -> Verdict:
    answer.expect("credential_source", "DIGEST_TOKEN")
    answer.expect("base_url_source", "DIGEST_URL")
    answer.expect("allowed_methods", ["GET"])
    contract = ContractLines.from_answer(answer).build_contract()

    def run_digest(*script: faults.Fault) -> tuple[Result, show.Picture]:
        api = context.case()
        api.script(FEED_ROUTE, *script)
        env = {"DIGEST_TOKEN": api.token, "DIGEST_URL": ADDRESS}
        result = read_feed(context.client(contract, env=env))
        return result, draw_run(api, result)

    _result, normal_run = run_digest(faults.ok())
    answer.expect("pagination", "every_page", picture=normal_run)

    result, picture = run_digest(faults.throttle(_DIGEST_MAX_WAIT_SECONDS))
    if not result.ok and answer["attempts"] > 1:
        answer.reject("max_wait", _("Asked to wait for two minutes, your run gave up."), picture)
    result, picture = run_digest(faults.throttle(_DIGEST_MAX_WAIT_SECONDS + 1))
    if result.ok:
        answer.reject(
            "max_wait", _("Asked to wait for over two minutes, your run waited."), picture
        )

    failures = [faults.status(503) for _attempt in range(_DIGEST_RETRY_COUNT)]
    result, picture = run_digest(*failures)
    if not result.ok:
        message = _("Your run gave up before its third retry. The first attempt counts too.")
        answer.reject("attempts", message, picture)
    result, picture = run_digest(*failures, faults.status(503))
    if result.ok:
        answer.reject(
            "attempts", _("Your run made a fourth retry. The brief allows three."), picture
        )

    for name in ("id", "tag_name", "name", "published_at"):
        result, picture = run_digest(faults.drift(name, "renamed"))
        if result.ok == (name in _DIGEST_REQUIRED_FIELDS):
            answer.expect("required_fields", _DIGEST_REQUIRED_FIELDS, picture=picture)
    answer.expect("evidence", "per_page")
    message = _(
        "Your lines did what the brief asks on a good day, shown here, and on eight bad ones."
    )
    return Verdict("passed", message, normal_run)


def grade_four_refusals(answer: FormAnswer, context: GradingContext) -> str:
    for night in answer["exits"]:
        api = context.case()
        result = run_night(api, context.client, night)
        exit_code = result.error.code if result.error else 0
        answer.expect("exits", {night: str(exit_code)}, picture=show.timeline(api))
    answer.expect("retry_rule", "bounded")
    return _(
        "All five nights ended as you said. No check reads your own refusals: "
        "compare them with the sample answer."
    )
