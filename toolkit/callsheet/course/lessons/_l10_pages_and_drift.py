"""Graders for lesson 10: pages, drift and evidence."""

import json
from collections import Counter
from datetime import datetime, timedelta
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from callsheet._i18n import _
from callsheet.course._grader import GradingContext
from callsheet.course.bench import ADDRESS
from callsheet.course.exercise import NotAttempted, WrongAnswer
from callsheet.course.harness._assembly import Failed, assemble_harness
from callsheet.course.harness.pages import Get
from callsheet.course.lessons._assertions import format_repr, require_return_value
from callsheet.mock import PracticeAPI, faults, keys

FEED_ROUTE = "GET /releases"
PRIVATE_EMAIL = "someone@example.com"
NOTE_KEYS = {"method", "path", "arguments", "kept", "status"}


def _build_get(context: GradingContext, repeat_hint: str | None = None) -> Get:
    """Return the harness's `get`. With `repeat_hint`, reading a page twice fails the check."""
    harness = assemble_harness(context.http, context.sleep, 10)
    read_urls: set[httpx.URL] = set()

    def get(url: str, params: Any = None) -> httpx.Response:
        response = harness.get(url, params)
        if repeat_hint and response.url in read_urls:
            target = response.url.raw_path.decode("ascii")
            raise WrongAnswer(_(t"You read `{target}` twice. {repeat_hint}"))
        read_urls.add(response.url)
        return response

    return get


def _require_failure_propagated(result: Any) -> None:
    if not isinstance(result, Failed):
        actual = format_repr(result)
        raise WrongAnswer(
            _(t"You returned `{actual}`, as if it were the whole list. Let `Failed` through.")
        )


def _replace_orders(api: PracticeAPI, count: int) -> list[str]:
    """Give the shop `count` small orders with irregular numbers, and return the numbers."""
    order_numbers = [f"A{2000 + index * 7 + index % 3}" for index in range(count)]
    api.shop.orders.clear()
    for index, order_no in enumerate(order_numbers):
        api.shop.orders[order_no] = {"order_no": order_no, "status": ("paid", "unpaid")[index % 2]}
    return order_numbers


def grade_all_orders(answer: Any, context: GradingContext) -> str:
    repeat_hint = _("Does each request send the latest cursor, as the parameter `cursor`?")
    for count in (12, 3, 0, 10, 250):
        api = context.case(_(t"The shop has {count} orders."))
        expected = _replace_orders(api, count)
        actual = context.run(answer, _build_get(context, repeat_hint))
        if not isinstance(actual, list) or not all(isinstance(item, str) for item in actual):
            raise WrongAnswer(_('Return a list of order numbers, such as `["A1230", "A1231"]`.'))
        if not api.log:
            raise WrongAnswer(_("You sent no request. Use the `get` that you were given."))
        if missing := sorted(set(expected) - set(actual)):
            missing_count, first = len(missing), missing[0]
            raise WrongAnswer(
                _(t"{missing_count} are missing, from `{first}` on. Which page is that?")
            )
        if sorted(actual) != expected:
            actual_count = len(actual)
            raise WrongAnswer(_(t"You returned {actual_count} numbers. List each order once."))
    for page_number in (1, 2):
        api = context.case(_(t"Page {page_number} cannot be read."))
        _replace_orders(api, 112)
        earlier_pages = [faults.ok()] * (page_number - 1)
        api.script("GET /v1/orders", *earlier_pages, faults.status(503), always=True)
        _require_failure_propagated(context.run(answer, _build_get(context), allow=(Failed,)))
    return _("A cursor comes from the page before it, so these pages could never be fanned out.")


def _find_validation_error(model: type[BaseModel], record: dict[str, Any]) -> str | None:
    try:
        model.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return None


def grade_payment_model(answer: Any, context: GradingContext) -> str:
    if not (isinstance(answer, type) and issubclass(answer, BaseModel)):
        raise WrongAnswer(_("Pass the class itself, made with `class Payment(BaseModel):`."))
    if not answer.model_fields:
        raise NotAttempted
    minimal = {"id": "P-1", "status": "succeeded", "amount_cents": 1200}
    valid_records = [
        *context.http.get("/v1/payments").json()["data"],
        minimal,
        minimal | {"fee_cents": 30},
        minimal | {"id": "pay_9", "amount_cents": 0, "decline_reason": "expired_card"},
        minimal | {"status": "declined"},
    ]
    for record in valid_records:
        if error := _find_validation_error(answer, record):
            payment = format_repr(record)
            raise WrongAnswer(_(t"Your class rejected the valid payment `{payment}`: `{error}`."))
    complete = minimal | {"decline_reason": None}
    for field in minimal:
        record = {name: value for name, value in complete.items() if name != field}
        if not _find_validation_error(answer, record):
            raise WrongAnswer(_(t"Your class accepted a payment with no `{field}`."))
    invalid_values: dict[str, list[Any]] = {
        "id": [None, 7],
        "status": [
            None,
            "SETTLED",
            "pending",
            "failed",
            "refunded",
            "Succeeded",
            "unsucceeded",
            "",
        ],
        "amount_cents": [None, "129 EUR", 129.5],
        "decline_reason": [[51], 51],
    }
    for field, values in invalid_values.items():
        for value in values:
            if not _find_validation_error(answer, complete | {field: value}):
                change = json.dumps({field: value})
                raise WrongAnswer(_(t"Your class accepted a payment with `{change}`."))
    return _("It is strict about what the agent relies on, and lets the API add other fields.")


def grade_whats_new(answer: Any, context: GradingContext) -> str:
    for release_count, index, offset_hours in [
        (4, 3, 0),
        (4, 1, 0),
        (4, 0, 0),
        (4, 3, -1),
        (4, 1, 1),
        (12, 10, 0),
    ]:
        expected_count = index + 1 if offset_hours < 0 else index
        api = context.case(
            _(t"Of {release_count} releases, {expected_count} are later than `since`.")
        )
        api.set_releases(release_count)
        published_at = datetime.fromisoformat(api.releases[index]["published_at"])
        since = f"{published_at + timedelta(hours=offset_hours):%Y-%m-%dT%H:%M:%SZ}"
        expected = [release["tag_name"] for release in api.releases[:expected_count]]
        actual = context.run(answer, _build_get(context), since)
        require_return_value(
            actual, expected, _("The feed is healthy. Compare the times and the order.")
        )
    for description, script in [
        (_("A field is renamed on page 2."), [faults.ok(), faults.drift()]),
        (_("The feed has no releases at all."), [faults.empty()]),
        (_("The response is a maintenance page."), [faults.html()]),
        (_("Every response is a 503."), [faults.status(503)]),
        (_("The token is rejected."), [faults.status(401)]),
        (_("Every connection closes on page 2."), [faults.ok(), faults.drop()]),
    ]:
        api = context.case(description)
        api.script(FEED_ROUTE, *script, always=True)
        actual = context.run(answer, _build_get(context), api.releases[3]["published_at"])
        if actual == []:
            raise WrongAnswer(
                _("You returned `[]`, which says that nothing is new. You cannot know.")
            )
        require_return_value(
            actual, "unknown", _('The feed was not read whole: return `"unknown"`.')
        )
    return _("There are three answers here, not two: something, nothing, and unknown.")


def grade_evidence(answer: Any, context: GradingContext) -> str:
    cases: list[tuple[str, str, dict[str, str], list[str]]] = [
        ("GET", "/rates/latest", {"api_key": keys.RATES_KEY}, []),
        ("GET", "/releases", {"per_page": "2", "page": "2"}, ["page", "cursor"]),
        ("GET", "/releases", {"per_page": "2", "page": "1"}, ["per_page"]),
        ("GET", "/v1/orders", {"email": PRIVATE_EMAIL, "status": "lost"}, ["status"]),
        ("GET", "/v1/orders", {"cursor": "", "limit": "5", "q": "a&b c"}, ["q", "cursor", "limit"]),
        ("DELETE", "/v1/tickets/T-1000", {}, ["page"]),
    ]
    for method, path, query, keep in cases:
        api = context.case(_(t"The request is `{method} {path}`, and `keep` is `{keep}`."))
        api.script("GET /v1/orders", faults.echo_token())
        response = context.http.request(method, path, params=query)
        note = context.run(answer, response, list(keep))
        for secret, message in [
            (api.token, _("Your note holds the token.")),
            (keys.RATES_KEY, _("Your note holds the API key.")),
            (PRIVATE_EMAIL.partition("@")[0], _("Your note holds an email address.")),
        ]:
            if secret in repr(note):
                raise WrongAnswer(_(t"{message} Which part of the exchange did it come from?"))
        kept = {name: query[name] for name in keep if name in query}
        expected = {"method": method, "path": path, "status": response.status_code, "kept": kept}
        _check_note(note, expected, list(query))
    return _("You listed what may go in, so a secret that nobody thought of still stays out.")


def _check_note(note: Any, expected: dict[str, Any], parameter_names: list[str]) -> None:
    if not isinstance(note, dict) or note.keys() != NOTE_KEYS:
        raise WrongAnswer(_("Return a dictionary with the five keys in the table, and no others."))
    for key, value in expected.items():
        if note[key] != value:
            actual = format_repr(note[key])
            raise WrongAnswer(_(t"Your `{key}` is `{actual}`. See its row in the table."))
    if not isinstance(note["arguments"], list):
        raise WrongAnswer(
            _("Your `arguments` is not a list. `list(query)` lists a dictionary's keys.")
        )
    if Counter(map(str, note["arguments"])) != Counter(parameter_names):
        raise WrongAnswer(_("`arguments` must hold every name in the query, kept or not."))


def _build_page_url(page_number: int) -> str:
    return f"{ADDRESS}/releases?per_page=2&page={page_number}"


def _build_page(releases: list[dict[str, Any]], next_page_number: int) -> faults.Fault:
    link = f'<{_build_page_url(next_page_number)}>; rel="next"'
    return faults.status(200, releases, {"Link": link})


def grade_moving_feed(answer: Any, context: GradingContext) -> str:
    def read_feed(first_page_number: int = 1, *allowed: type[Exception]) -> Any:
        get = _build_get(context, _("Once is enough."))
        return context.run(answer, get, _build_page_url(first_page_number), allow=allowed)

    for new_count, release_count in [(0, 100), (1, 13), (2, 7)]:
        api = context.case(
            _(
                t"The feed has {release_count} releases, two to a page. While you read page 1, it "
                t"moves down by {new_count}."
            )
        )
        api.set_releases(release_count)
        old_releases = api.releases[new_count:]
        # A repeated release can differ from its first copy in any field but its tag.
        first_page = [release | {"body": "A draft."} for release in old_releases[:2]]
        api.script(FEED_ROUTE, _build_page(first_page, 2))
        expected = [release["tag_name"] for release in old_releases]
        require_return_value(
            read_feed(), expected, _("List every tag once, in the order of the pages.")
        )

    api = context.case(_("`url` is page 2 of 3."))
    api.set_releases(6)
    expected = [release["tag_name"] for release in api.releases[2:]]
    require_return_value(read_feed(2), expected, _("Start from `url`."))

    for last_page, linked_page in [(2, 1), (2, 2), (4, 2)]:
        api = context.case(_(t"Page {last_page} links to page {linked_page}."))
        api.set_releases(8)
        looping_page = _build_page(api.releases[2 * last_page - 2 : 2 * last_page], linked_page)
        api.script(FEED_ROUTE, *[faults.ok()] * (last_page - 1), looping_page)
        if not isinstance(read_feed(1, ValueError), ValueError):
            raise WrongAnswer(_("You returned as if the feed had ended. Raise `ValueError`."))

    api = context.case(_("Page 2 cannot be read."))
    api.script(FEED_ROUTE, faults.ok(), faults.status(503), always=True)
    _require_failure_propagated(read_feed(1, Failed))
    return _("A repeated record is normal in a busy feed. A repeated page means that it is broken.")
