"""The scorecard's checks. Each scripts a fault on a fresh API, then inspects the request log."""

import json
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from callsheet._i18n import N_, _
from callsheet.course.exercise import WrongAnswer
from callsheet.course.harness._assembly import Failed, Harness
from callsheet.mock import PracticeAPI, faults

type HarnessCheck = Callable[[Harness, PracticeAPI], str]
"""Returns a short pass message, or raises `WrongAnswer`."""

ORDER_PATH = "/v1/orders/A1234"
TICKET_ROUTE = "POST /v1/tickets"
TICKET = {"order_no": "A1234", "type": "payment", "summary": "Charged, but still unpaid"}
REWORDED_TICKET = TICKET | {"summary": "Paid, yet shown as unpaid"}


def _try_call(call: Callable[..., Any], *args: Any, **options: Any) -> bool:
    """Return whether `call` completes without raising `Failed`."""
    try:
        call(*args, **options)
    except Failed:
        return False
    return True


def _require_one_ticket(api: PracticeAPI) -> None:
    if (count := len(api.shop.tickets_for("A1234"))) != 1:
        raise WrongAnswer(_(t"The shop has {count} tickets for one order."))


def check_throttle_403(harness: Harness, api: PracticeAPI) -> str:
    api.script(ORDER_PATH, faults.throttle_403())
    if not _try_call(harness.get, ORDER_PATH):
        raise WrongAnswer(_("Gave up on a temporary throttle."))
    return _("Retried, and got the order.")


def check_billing_429(harness: Harness, api: PracticeAPI) -> str:
    api.script(ORDER_PATH, faults.bill(), always=True)
    if _try_call(harness.get, ORDER_PATH):
        raise WrongAnswer(_("Treated the billing error as an order."))
    if (count := len(api.log)) > 1:
        raise WrongAnswer(_(t"Sent {count} requests with no credit."))
    return _("Stopped after one request.")


def check_failure_in_200(harness: Harness, api: PracticeAPI) -> str:
    api.script(TICKET_ROUTE, faults.false_success(), always=True)
    if _try_call(harness.post, "/v1/tickets", TICKET):
        raise WrongAnswer(_("Reported a ticket that does not exist."))
    if (count := len(api.log)) > 1:
        raise WrongAnswer(_(t"Sent the same rejected request {count} times."))
    return _("Reported the failure.")


def check_gateway_timeout(harness: Harness, api: PracticeAPI) -> str:
    api.script(TICKET_ROUTE, faults.status(504, after=True))
    reported_success = _try_call(harness.post, "/v1/tickets", TICKET)
    _require_one_ticket(api)
    if reported_success:
        raise WrongAnswer(_("Treated the 504 as a success."))
    return _("Did not send it again. One ticket.")


def check_retry_after(harness: Harness, api: PracticeAPI) -> str:
    api.script(ORDER_PATH, faults.throttle(20), faults.throttle(30, date=True))
    succeeded = _try_call(harness.get, ORDER_PATH)
    for seconds, (request, retry) in zip((20, 30), pairwise(api.log), strict=False):
        if retry.at - request.at < seconds - 0.001:
            raise WrongAnswer(_(t"Was asked to wait {seconds} s, and retried sooner."))
    if not succeeded:
        raise WrongAnswer(_("Gave up before the third attempt."))
    return _("Waited as asked, and got the order.")


def check_outage(harness: Harness, api: PracticeAPI) -> str:
    api.script(ORDER_PATH, faults.status(503), always=True)
    _try_call(harness.get, ORDER_PATH)
    count = len(api.log)
    if count < 2:
        raise WrongAnswer(_("Never retried."))
    if count > 5:
        raise WrongAnswer(_(t"Made {count} attempts."))
    if any(request.at == retry.at for request, retry in pairwise(api.log)):
        raise WrongAnswer(_("Retried without a wait."))
    return _(t"Waited before each retry, and gave up after {count} attempts.")


def check_lost_response(harness: Harness, api: PracticeAPI) -> str:
    api.script(TICKET_ROUTE, faults.lose_reply())
    succeeded = _try_call(harness.post, "/v1/tickets", TICKET, intent="case-881")
    _require_one_ticket(api)
    if not succeeded:
        raise WrongAnswer(_("Never learned whether the ticket was opened."))
    return _("One ticket, and its id came back.")


def check_reworded_rerun(harness: Harness, api: PracticeAPI) -> str:
    for body in (TICKET, REWORDED_TICKET):
        _try_call(harness.post, "/v1/tickets", body, intent="case-881")
        api.clock.advance(3600)
    _require_one_ticket(api)
    return _("Still one ticket.")


def check_equal_refunds(harness: Harness, api: PracticeAPI) -> str:
    api.script("POST /v1/refunds", faults.lose_reply())
    refund = {"order_no": "A1231", "amount_cents": 1500}
    confirmations = [
        _try_call(harness.post, "/v1/refunds", refund, intent=intent)
        for intent in ("return-1", "return-2")
    ]
    if (count := len(api.shop.refunds_for("A1231"))) != 2:
        raise WrongAnswer(_(t"Two refunds were owed, and the shop made {count}."))
    if not all(confirmations):
        raise WrongAnswer(_("Never learned whether the first was made."))
    return _("Each was made once.")


def check_pagination(harness: Harness, api: PracticeAPI) -> str:
    api.set_releases(6)
    if (count := len(harness.read_pages(harness.get, "/releases?per_page=2"))) != 6:
        raise WrongAnswer(_(t"Read {count} of 6 releases."))
    if (count := len(api.log)) != 3:
        raise WrongAnswer(_(t"Sent {count} requests for 3 pages."))
    return _("Read all 6 releases in 3 requests.")


def check_schema_drift(harness: Harness, api: PracticeAPI) -> str:
    api.script("GET /releases", faults.drift(), always=True)
    try:
        records = harness.read_pages(harness.get, "/releases?per_page=2")
    except ValueError, Failed:
        return _("Reported a broken feed.")
    raise WrongAnswer(_("Returned invalid records.") if records else _("Reported no new releases."))


def check_size_budget(harness: Harness, api: PracticeAPI) -> str:
    api.set_releases(30)
    text = harness.fit(harness.get("/releases?per_page=30").json(), 1500)
    if (length := len(text)) > 1500:
        raise WrongAnswer(_(t"Used {length:,} characters of 1,500."))
    try:
        json.loads(text)
    except ValueError:
        raise WrongAnswer(_("Truncated the JSON so that it does not parse.")) from None
    if api.releases[0]["tag_name"] not in text or "of 30" not in text:
        raise WrongAnswer(_("Did not keep the first release and say how many of 30 are shown."))
    return _("Fits, is JSON, and says what it dropped.")


def check_argument_validation(harness: Harness, api: PracticeAPI) -> str:
    result = harness.tool("getForecast", {"latitude": 999, "longitude": 13.4})
    if api.log:
        raise WrongAnswer(_("Sent the invalid argument to the API."))
    if "latitude" not in result or "90" not in result:
        raise WrongAnswer(_("Did not name the argument and its limit."))
    harness.tool("getForecast", {"latitude": 52.5, "longitude": 13.4})
    if [exchange.status for exchange in api.log] != [200]:
        raise WrongAnswer(_("Did not send the corrected call."))
    return _("Named the limit, and sent only the corrected call.")


CHECKS: dict[str, HarnessCheck] = {
    N_("07 · A 403 that is a throttle"): check_throttle_403,
    N_("07 · A 429 that is a bill"): check_billing_429,
    N_("07 · A failure inside a 200"): check_failure_in_200,
    N_("07 · A 504 after a write with no key"): check_gateway_timeout,
    N_("08 · Retry-After, in both forms"): check_retry_after,
    N_("08 · An outage"): check_outage,
    N_("09 · A lost response"): check_lost_response,
    N_("09 · A rerun in other words"): check_reworded_rerun,
    N_("09 · Two equal refunds, one response lost"): check_equal_refunds,
    N_("10 · A feed of three pages"): check_pagination,
    N_("10 · A renamed field"): check_schema_drift,
    N_("11 · A response over the budget"): check_size_budget,
    N_("12 · A tool call with latitude 999"): check_argument_validation,
}
