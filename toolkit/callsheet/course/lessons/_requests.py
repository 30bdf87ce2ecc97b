"""Send the requests of Part 1's demos and graders, including those that a learner typed."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.bench import HOST
from callsheet.course.forms import FormAnswer, RequestValue
from callsheet.course.show._glosses import get_gloss
from callsheet.mock import PracticeAPI, faults, keys
from callsheet.router import extract_error_message

TICKET_BODY = {"order_no": "A1234", "type": "payment"}
EXCESSIVE_REFUND_BODY = {"order_no": "A1231", "amount_cents": 9000}

# What a Chinese input method types for the keys `/`, `.` and `_`. NFKC leaves these unchanged.
_INPUT_METHOD_PUNCTUATION = {"、": "/", "。": ".", "——": "_"}


def send_request(
    http: httpx.Client, method: str, target: str, body: Any = None, *, key: str | None = None
) -> None:
    """Send one request, with the idempotency key `key`, and ignore a lost response."""
    headers = {"Idempotency-Key": quote(key, safe="/ ")} if key else {}
    with suppress(httpx.TransportError):
        http.request(method, target, json=body, headers=headers)


def get_with_retries(
    http: httpx.Client, sleep: Callable[[float], None], target: str, *, attempts: int, wait: float
) -> None:
    """GET `target` until it succeeds, at most `attempts` times. `wait` doubles after each."""
    for attempt in range(1, attempts + 1):
        if http.get(target).is_success or attempt == attempts:
            return
        sleep(wait)
        wait *= 2


def provoke_four_statuses(api: PracticeAPI, http: httpx.Client) -> list[httpx.Response]:
    """Get a 201, a 202, a 403 and a 429 from `api`. Each response says what to do next."""
    refund = {"order_no": "A1239", "amount_cents": 600}
    read_only_headers = {"Authorization": f"Bearer {keys.READ_ONLY_TOKEN}"}
    api.shop.open_ticket("A1230", "other", "Asked for an invoice", "low")
    api.script("GET /v1/orders/A1239", faults.throttle(45))
    return [
        http.post("/v1/tickets", json={"order_no": "A1239", "type": "refund"}),
        http.post("/v1/refunds", json=refund),
        http.post("/v1/refunds", json=refund, headers=read_only_headers),
        http.get("/v1/orders/A1239"),
    ]


def normalize_spelling(text: str) -> str:
    """`text` as the shop spells it: no spaces or quotation marks, and lower case except in ids."""
    text = unicodedata.normalize("NFKC", text)
    for typed, intended in _INPUT_METHOD_PUNCTUATION.items():
        text = text.replace(typed, intended)
    lower_case = re.sub(r"""[\s"'\u2018\u2019\u201c\u201d]""", "", text).lower()
    return re.sub(r"\b[a-z]-?\d{4}\b", lambda match: match[0].upper(), lower_case)


def build_order_path(order_no: str) -> str:
    """The path of the order `order_no`. A slash or a dot in it stays inside the last segment."""
    return "/v1/orders/" + quote(normalize_spelling(order_no), safe="").replace(".", "%2E")


def send_answer(
    context: GradingContext, answer: FormAnswer, name: str, request: RequestValue | None = None
) -> httpx.Response:
    """Send the request in the field `name` of `answer`, or `request`, which was built from it.

    Returns the response if it is a success, and otherwise fails the field with the API's message.
    """
    method, typed_target, typed_body = request or answer[name]
    # Whatever was typed is a path on the practice API, and never names another host.
    origin = rf"^({method.lower()}(?=/))?(https?://)?({re.escape(HOST)})?/*"
    target = re.sub(origin, "/", normalize_spelling(typed_target))
    response = context.http.request(method, target, json=_parse_body(typed_body))
    status = response.status_code
    if response.has_redirect_location:
        message = _(t"`{method} {target}` got {status}. Use the path in the `Location` header.")
        answer.reject(name, message, draw_last_exchange(context.api))
    if not response.is_success:
        reason = extract_error_message(response.json()) or ""
        reason = get_gloss(reason) or reason
        message = _(t"`{method} {target}` got {status}. The shop said: {reason}")
        answer.reject(name, message, draw_last_exchange(context.api))
    return response


def draw_last_exchange(api: PracticeAPI) -> show.Picture:
    return show.exchange(api, lines=10, headers=["Location"])


def _parse_body(fields: Mapping[str, str]) -> dict[str, str | int] | None:
    """A JSON body from typed `fields`, in which digits are a number. No fields give no body."""
    body: dict[str, str | int] = {}
    for name, text in fields.items():
        value = normalize_spelling(text)
        is_integer = re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}(,[0-9]{3})+", value)
        body[name] = int(value.replace(",", "")) if is_integer else value
    return body or None
