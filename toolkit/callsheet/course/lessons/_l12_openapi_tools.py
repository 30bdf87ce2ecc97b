"""Graders for lesson 12: from OpenAPI to tools."""

import re
import warnings
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote

from callsheet._i18n import N_, _, join_sentences
from callsheet._json_schema import SchemaValidator
from callsheet._stored_text import translate_stored
from callsheet.agent import Toolbox
from callsheet.contract import Contract, ContractError
from callsheet.course._grader import GradingContext
from callsheet.course.answers import get_form_values
from callsheet.course.exercise import NotAttempted, WrongAnswer
from callsheet.course.harness._assembly import Failed, assemble_harness
from callsheet.course.lessons._assertions import (
    format_repr,
    require_one_request,
    require_return_value,
)
from callsheet.course.lessons._strict_model import ScriptedCall, StrictModel
from callsheet.mock import Exchange, faults
from callsheet.shrinker import compact

BERLIN = {"latitude": 52.5, "longitude": 13.4}
STATUSES = ("paid", "unpaid", "refunded")
MAX_MODEL_REQUESTS = 5
REQUIRED_OPERATIONS = {
    "getOrder": N_("The agent cannot look up one order."),
    "listPayments": N_("The agent cannot see an order's payments."),
    "listRefunds": N_("The agent cannot find an order's refunds."),
    "listTickets": N_("The agent cannot find an order's tickets."),
    "openTicket": N_("The agent cannot open a ticket."),
}
LOOP_CONTRACT = """
name: shop
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
operations:
  whoAmI: {method: GET, path: /v1/me}
  getForecast:
    method: GET
    path: /v1/forecast
    params:
      type: object
      required: [latitude, longitude]
      properties:
        latitude: {type: number, minimum: -90, maximum: 90}
        longitude: {type: number, minimum: -180, maximum: 180}
"""


def _iter_leaves(value: Any) -> Iterator[Any]:
    """Yield every key and every scalar in `value`."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _iter_leaves(item)
    else:
        yield value


def _list_invalid_queries(schema: dict[str, Any]) -> list[tuple[Any, str]]:
    """Return arguments to reject, each with a hint. Some use the strings in `schema` itself."""
    strings = [leaf for leaf in _iter_leaves(schema) if isinstance(leaf, str)]
    statuses = ["open", "PAID", "unpaid!", "", None, 1, ["paid"], *strings]
    whole_numbers = _("Which type allows only whole numbers?")
    return [
        *(
            ({"status": status}, _("Which keyword lists the choices, and what are they?"))
            for status in statuses
            if status not in STATUSES
        ),
        ({"limit": 0}, _("What is its minimum?")),
        ({"limit": -1}, _("What is its minimum?")),
        ({"limit": 101}, _("What is its maximum?")),
        *(({"limit": limit}, whole_numbers) for limit in (2.5, "ten", "5", None, True)),
        *(
            ({name: value}, _("That name is not in the table. Which keyword refuses other names?"))
            for name in ["state", *strings]
            for value in ("unpaid", 1)
            if name not in ("status", "limit")
        ),
        (["unpaid"], _("The arguments must be an `object`.")),
    ]


def grade_schema(answer: Any, context: GradingContext) -> str:
    if any(leaf is ... for leaf in _iter_leaves(answer)):
        raise NotAttempted
    if not isinstance(answer, dict):
        raise WrongAnswer(_("Pass the schema as a dictionary."))
    try:
        validator = SchemaValidator(answer)
    except ValueError as error:
        reason = str(error).splitlines()[0]
        raise WrongAnswer(_(t"That is not valid JSON Schema: `{reason}`")) from None
    valid_queries: list[dict[str, Any]] = [
        {},
        *({"limit": limit} for limit in range(1, 101)),
        *({"status": status} for status in STATUSES),
        {"status": "paid", "limit": 100},
    ]
    for query in valid_queries:
        if not validator.is_valid(query):
            arguments = compact(query)
            raise WrongAnswer(_(t"Your schema rejects `{arguments}`, which the API accepts."))
    for query, hint in _list_invalid_queries(answer):
        if validator.is_valid(query):
            arguments = compact(query)
            raise WrongAnswer(_(t"Your schema accepts `{arguments}`. {hint}"))
    description = answer.get("properties", {}).get("limit", {}).get("description", "")
    if not {"1", "100"} <= set(re.findall(r"\d+", description)):
        raise WrongAnswer(
            _("The rules are right. Now put 1 and 100 in the `description` of `limit`.")
        )
    return _("The keywords stop an invalid call. The description helps the model not to make one.")


def grade_least(answer: Any, context: GradingContext) -> str:
    include, methods = get_form_values(answer, "include", "methods")
    if not all(isinstance(names, list | tuple | set) for names in (include, methods)):
        raise WrongAnswer(_('Give `include` and `methods` a list each, such as `["whoAmI"]`.'))
    document = context.http.get("/openapi.json").json()
    auth = {"type": "bearer", "env": "SHOP_TOKEN"}
    try:
        with warnings.catch_warnings(action="ignore"):  # The verdict names what was left out.
            contract = Contract.from_openapi(
                document, include=list(include), methods=list(methods), auth=auth
            )
    except ContractError as error:
        reason = translate_stored(str(error))
        raise WrongAnswer(_(t"No contract could be made. {reason}")) from None
    tool_names = set(Toolbox(context.client(contract)).names) - {"read_more"}
    if extra_names := ", ".join(sorted(tool_names - REQUIRED_OPERATIONS.keys())):
        raise WrongAnswer(_(t"The model would also get `{extra_names}`. Which job needs that?"))
    for name, message in REQUIRED_OPERATIONS.items():
        if name not in tool_names:
            advice = _("Check both `include` and `methods`.")
            raise WrongAnswer(join_sentences(_(message), advice))
    if unused_methods := set(contract.methods) - {"GET", "POST"}:
        method = min(unused_methods)
        raise WrongAnswer(_(t"The tools are right, but none of them needs `{method}`."))
    return _("Five operations of sixteen. This agent cannot refund or delete, whatever it is told.")


def _parse_target(target: str) -> tuple[list[str], list[tuple[str, str]]]:
    """Return the decoded path segments and sorted query parameters of a request target."""
    path, _separator, query = target.partition("?")
    return list(map(unquote, path.split("/"))), sorted(parse_qsl(query, keep_blank_values=True))


def _parse_response_body(exchange: Exchange) -> Any:
    return exchange.response and exchange.response.json()


def grade_path_arguments(answer: Any, context: GradingContext) -> str:
    order, stock = "/v1/orders/{order_no}", "/warehouse/{version}/tenants/{tenant}/stock"
    cases: list[tuple[str, dict[str, Any], str]] = [
        (order, {"order_no": "A1234"}, "/v1/orders/A1234"),
        ("/v1/payments", {"order_no": "A1235"}, "/v1/payments?order_no=A1235"),
        (stock, {"tenant": 7, "version": "v2", "page": 3}, "/warehouse/v2/tenants/7/stock?page=3"),
        (order, {"order_no": "../me"}, "/v1/orders/..%2Fme"),
        (order, {"order_no": "A1?x"}, "/v1/orders/A1%3Fx"),
        (order, {"order_no": "A 1#%41"}, "/v1/orders/A%201%23%2541"),
        (order, {"order_no": "A1", "q": "a&b=c d"}, "/v1/orders/A1?q=a%26b%3Dc%20d"),
        (
            stock,
            {"stock": 0, "version": "{tenant}", "tenant": 0},
            "/warehouse/%7Btenant%7D/tenants/0/stock?stock=0",
        ),
        ("/v1/me", {}, "/v1/me"),
    ]
    get = assemble_harness(context.http, context.sleep, 12).get
    for path, arguments, expected in cases:
        arguments_json = compact(arguments)
        api = context.case(_(t"The path is `{path}`, and the arguments are `{arguments_json}`."))
        api.script("*", faults.status(200, {"data": [expected]}))
        result = context.run(answer, get, path, dict(arguments))
        exchange = require_one_request(api)
        if _parse_target(actual := exchange.target) != _parse_target(expected):
            raise WrongAnswer(_(t"The API was asked for `{actual}`, and not `{expected}`."))
        hint = _("The request was right. Return the response's JSON.")
        require_return_value(result, _parse_response_body(exchange), hint)
    context.case(_("The order does not exist."))
    result = context.run(answer, get, order, {"order_no": "A9999"}, allow=(Failed,))
    if not isinstance(result, Failed):
        raise WrongAnswer(
            _("Your function did not raise `Failed`. Use `get`, and do not catch it.")
        )
    return _(
        "No value tried could extend the path. The toolkit also refuses one that is only `..`."
    )


def grade_api_errors(answer: Any, context: GradingContext) -> str:
    get = assemble_harness(context.http, context.sleep, 12).get
    api = context.case(_("The call is valid."))
    arguments = {"latitude": 38.7, "longitude": -9.1}
    result = context.run(answer, get, dict(arguments))
    exchange = require_one_request(api)
    if (exchange.path, exchange.query) != (
        "/v1/forecast",
        {"latitude": "38.7", "longitude": "-9.1"},
    ):
        raise WrongAnswer(_("Send the given arguments, and no others, to `/v1/forecast`."))
    if result != {"ok": True, "data": _parse_response_body(exchange)}:
        raise WrongAnswer(_('Return `{"ok": True, "data": ...}`, with the JSON that the API sent.'))

    ok, token = faults.ok(), api.token
    long_error = f"Request {token} is invalid. " + "Check the units. " * 40 + f"Sent by {token}."
    cases: list[tuple[str, faults.Fault, dict[str, Any], bool]] = [
        (_("The daily variable does not exist."), ok, {"daily": "rain"}, True),
        (_("There are too many days."), ok, {"forecast_days": 40}, True),
        (_("A 400 repeats the request."), faults.echo_token(), {}, True),
        (
            _("A long 422 in plain text has the token twice."),
            faults.status(422, long_error),
            {},
            True,
        ),
        (_("A 401 repeats the request."), faults.echo_token(401), {}, False),
        (_("A 429 says that the account has no credit."), faults.bill(), {}, False),
        (_("Every response is a 429 throttle."), faults.throttle(), {}, False),
        (_("Every response is a 503."), faults.html(503), {}, False),
        (_("Every connection closes."), faults.drop(), {}, False),
        (_("The response is a 200 that is not JSON."), faults.html(), {}, False),
    ]
    for description, fault, extra_arguments, is_repairable in cases:
        api = context.case(description)
        api.script("GET /v1/forecast", fault, always=True)
        result = context.run(answer, get, BERLIN | extra_arguments)
        _check_error_result(result, is_repairable, api.log[-1], token)
    return _("The model now learns what to change, or that changing its arguments will not help.")


def _check_error_result(result: Any, is_repairable: bool, exchange: Exchange, token: str) -> None:
    error = result.get("error") if isinstance(result, dict) else None
    if not error or not isinstance(error, str) or result.get("ok") is not False:
        raise WrongAnswer(_("Return `ok` as `False`, `error` as text, and `repairable`."))
    if token.rpartition("-")[2] in repr(result):
        raise WrongAnswer(_("Your result holds the token, and the model would read it."))
    if (actual := result.get("repairable")) is not is_repairable:
        raise WrongAnswer(
            _(t"Your `repairable` is `{actual}`. Could other arguments make this work?")
        )
    if is_repairable and exchange.response:
        # A mask may also cover the word before the token.
        parts = re.split(rf"(?:Bearer )?{re.escape(token)}", exchange.response.text)
        if not all(part in error for part in parts):
            text = format_repr(error)
            raise WrongAnswer(_(t"The model gets `{text}`. Pass on the API's whole `.text`."))


def grade_loop(answer: Any, context: GradingContext) -> str:
    lisbon_location = {"latitude": 38.7, "longitude": -9.1}
    berlin = ScriptedCall("getForecast", BERLIN, BERLIN)
    lisbon = ScriptedCall("getForecast", lisbon_location, lisbon_location)
    invalid = ScriptedCall("getForecast", BERLIN | {"latitude": 525}, None)
    account = ScriptedCall("whoAmI", {}, {"account": "after-sales"})
    cases: dict[str, list[list[ScriptedCall]]] = {
        _("The stand-in answers at once."): [],
        _("The stand-in corrects an invalid call."): [[invalid], [berlin]],
        _("The stand-in asks for three calls in one reply."): [[berlin, lisbon, account]],
        _("The stand-in answers on its fifth turn."): [
            [berlin, lisbon],
            [account],
            [lisbon],
            [berlin],
        ],
        _("The stand-in never stops calling."): [[berlin]] * 9,
    }
    contract = Contract.parse(LOOP_CONTRACT)
    for number, (description, turns) in enumerate(cases.items(), 1):
        api = context.case(description)
        model = StrictModel(f"Question {number}: is it warm?", turns)
        result = context.run(answer, model.question, Toolbox(context.client(contract)), model)
        if len(turns) < MAX_MODEL_REQUESTS:
            require_return_value(result, model.answer, _("Return the model's final `content`."))
            expected = sum(call is not invalid for calls in turns for call in calls)
            if (count := len(api.log)) != expected:
                raise WrongAnswer(
                    _(t"The API got {count} requests, not {expected}. Run each call once.")
                )
        elif (count := model.request_count) != MAX_MODEL_REQUESTS:
            raise WrongAnswer(_(t"You asked the model {count} times. The step limit is five."))
        else:
            require_return_value(result, None, _("The model has not answered, so return `None`."))
    return _("That is a whole agent loop. Everything else in this course happens in `tools.call`.")
