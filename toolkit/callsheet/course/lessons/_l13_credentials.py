"""Graders for lesson 13: credentials."""

import json
import tempfile
from base64 import b64encode
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

from callsheet._i18n import _
from callsheet._stored_text import translate_stored
from callsheet.client import Client
from callsheet.client.ping import ping
from callsheet.contract import Contract, ContractError
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course.answers import get_form_values
from callsheet.course.exercise import NotAttempted, WrongAnswer
from callsheet.course.lessons._assertions import (
    format_repr,
    require_one_request,
    require_return_value,
)
from callsheet.course.show._glosses import get_gloss
from callsheet.mock import Exchange, Grant, faults, keys

TICKET = {"order_no": "A1234", "type": "payment"}
DISPLAYED_HEADERS = ["Authorization", "Content-Type", "X-Api-Key", "X-App-Key", "X-App-Secret"]
ENV = {
    "A": keys.TOKEN,
    "B": keys.COURIER_KEY,
    "C": keys.RATES_KEY,
    "D": keys.WAREHOUSE_KEY,
    "E": keys.WAREHOUSE_SECRET,
    "F": keys.SMS_USERNAME,
    "G": keys.SMS_PASSWORD,
    "H": keys.SMS_KEY,
    "I": "practice+key/with&signs=",
}
FORBIDDEN_WRITES = [
    "POST /refunds",
    "POST /tickets/all/close",
    "POST /tickets-export",
    "POST /ticket",
    "POST /a/tickets",
    "DELETE /tickets",
    "DELETE /tickets/T-1000",
    "PUT /tickets",
    "PUT /tickets/T-1000",
    "PATCH /tickets",
    "PATCH /tickets/T-1000",
    "PATCH /orders/A1234",
]


class AuthCase(NamedTuple):
    """A GET of `path` under `auth`, and the only credentials that it may carry."""

    path: str
    auth: dict[str, Any]
    headers: dict[str, str]
    query: dict[str, str]


def _encode_basic(username: str, password: str) -> str:
    return "Basic " + b64encode(f"{username}:{password}".encode()).decode("ascii")


def _draw_exchange(exchange: Exchange, *header_names: str) -> show.Picture:
    return show.exchange(exchange, headers=[*DISPLAYED_HEADERS, *header_names], lines=6)


def grade_send_text(answer: Any, context: GradingContext) -> str:
    for index, (key, to, text) in enumerate(
        [
            (keys.SMS_KEY, "5550100", "On its way"),
            (keys.SMS_KEY, "+15550199", "Found & fixed: 100% paid = 49 €"),
            ("practice-other-sms-key", "5550101", "Delivered"),
        ]
    ):
        api = context.case(_(t"The message `{text}` is for `{to}`."))
        api.shop.outbox.extend([{}] * index)  # Each message gets another id.
        if key != keys.SMS_KEY:
            api.script("POST /sms/messages", faults.status(201, {"id": "SM-2000"}))
        result = context.run(answer, key, to, text, allow=(KeyError,))
        exchange = require_one_request(api)
        picture = _draw_exchange(exchange)
        if exchange.request.header("Authorization") != _encode_basic(key, ""):
            raise WrongAnswer(_("Send `key` as the username, with an empty password."), picture)
        if (status := exchange.status) != 201 or exchange.response is None:
            raise WrongAnswer(_(t"The service answered {status}. Read what it asks for."), picture)
        if key in exchange.request.raw:
            raise WrongAnswer(_("The key also went where it does not belong."), picture)
        fields = dict(parse_qsl(exchange.request.text))
        if fields != {"to": to, "text": text}:
            form = format_repr(fields)
            message = _(t"The service read `{form}`. Some characters have a meaning in a form.")
            raise WrongAnswer(message, picture)
        require_return_value(
            result, exchange.response.json()["id"], _("Return the response's `id`.")
        )
    return _("Each message arrived intact. Here the username is the secret, so never log it.")


def grade_test_endpoint(answer: Any, context: GradingContext) -> str:
    method, _separator, path = " ".join(str(answer).split()).partition(" ")
    if not (method.isascii() and method.isalpha() and path.startswith("/")):
        raise WrongAnswer(_('Pass a method and a path together, such as `"GET /v1/example"`.'))
    body = TICKET if method.upper() == "POST" else None

    def send_with_token(token: str) -> int:
        headers = {"Authorization": f"Bearer {token}"}
        return context.http.request(method, path.lower(), headers=headers, json=body).status_code

    status = send_with_token(context.api.tokens.issue(Grant(("tickets:write",))))
    exchange = context.api.log[-1]
    picture = show.exchange(exchange, headers=[], lines=7)
    if exchange.wrote:
        raise WrongAnswer(_("That test changes data, and would do so on every run."), picture)
    if status == 403:
        raise WrongAnswer(
            _("A valid token fails that test. Change the test, not the token."), picture
        )
    if status != 200:
        raise WrongAnswer(_(t"The shop answered {status}. Copy a line from the table."), picture)
    if send_with_token("wrong") == 200:
        raise WrongAnswer(_("A wrong token passes that test too, so it proves nothing."))
    return _("A valid token passes, a wrong one fails, and nothing changes.")


def _build_bearer_case(path: str, variable: str) -> AuthCase:
    auth = {"type": "bearer", "env": variable}
    return AuthCase(path, auth, {"Authorization": f"Bearer {ENV[variable]}"}, {})


def _build_header_case(path: str, name: str, variable: str) -> AuthCase:
    return AuthCase(
        path, {"type": "header", "name": name, "env": variable}, {name: ENV[variable]}, {}
    )


def _build_query_case(path: str, name: str, variable: str) -> AuthCase:
    return AuthCase(
        path, {"type": "query", "name": name, "env": variable}, {}, {name: ENV[variable]}
    )


def _build_basic_case(path: str, **variables: str) -> AuthCase:
    password = ENV[variables["password_env"]] if "password_env" in variables else ""
    credential = _encode_basic(ENV[variables["username_env"]], password)
    return AuthCase(path, {"type": "basic", **variables}, {"Authorization": credential}, {})


def _build_headers_case(path: str, variables: dict[str, str]) -> AuthCase:
    headers = {name: ENV[variable] for name, variable in variables.items()}
    return AuthCase(path, {"type": "headers", "headers": variables}, headers, {})


AUTH_CASES = [
    _build_bearer_case("/v1/me", "A"),
    _build_header_case("/courier/parcels/A1234", "X-Api-Key", "B"),
    _build_query_case("/rates/latest", "api_key", "C"),
    _build_headers_case(
        "/warehouse/v2/tenants/acme/stock", {"X-App-Key": "D", "X-App-Secret": "E"}
    ),
    _build_basic_case("/sms/account", username_env="F", password_env="G"),
    _build_basic_case("/sms/account", username_env="H"),
    # The same schemes with other names, at a path that accepts any credential.
    _build_bearer_case("/other", "H"),
    _build_header_case("/other", "Access-Key", "D"),
    _build_query_case("/other", "access_key", "I"),
    _build_headers_case("/other", {"Access-Key": "B", "Account": "F", "Signature": "C"}),
    _build_headers_case("/other", {"Signature": "E"}),
    _build_basic_case("/other", username_env="B", password_env="I"),
]


def grade_five_ways(answer: Any, context: GradingContext) -> str:
    for case in AUTH_CASES:
        auth_json = json.dumps(case.auth)
        api = context.case(_(t"`auth` is `{auth_json}`."))
        api.script("/other", faults.status(200, {}))
        result = context.run(answer, case.path, json.loads(auth_json), dict(ENV))
        exchange = require_one_request(api)
        picture = _draw_exchange(exchange, *case.headers)
        if (exchange.method, exchange.path) != ("GET", case.path):
            raise WrongAnswer(_("Send a GET to the `path` that you were given."), picture)
        for name, value in case.headers.items():
            if exchange.request.header(name) != value:
                raise WrongAnswer(
                    _(t"The header `{name}` is missing or has a wrong value."), picture
                )
        for name, value in case.query.items():
            if exchange.query.get(name) != value:
                raise WrongAnswer(
                    _(t"The parameter `{name}` is missing or has a wrong value."), picture
                )
        expected_names = set(map(str.lower, case.headers))
        has_extra_header = any(
            name.lower() == "authorization" or any(secret in value for secret in ENV.values())
            for name, value in exchange.request.headers
            if name.lower() not in expected_names
        )
        if has_extra_header or exchange.query != case.query:
            raise WrongAnswer(
                _("It worked, but a secret also went where it does not belong."), picture
            )
        if getattr(result, "status_code", None) != 200:
            raise WrongAnswer(_("The request was right. Return the response itself."))
    return _(
        "Each secret went to one location. The toolkit's client does this just before it sends."
    )


def grade_source_folder(answer: Any, context: GradingContext) -> str:
    contract = _load_source(answer)
    client = context.client(contract, approve=lambda request: True)

    api = context.case(_("The model asks for `/orders/A1234`."))
    result = client.call("request", {"path": "/orders/A1234"})
    if api.log and (path := api.log[0].path) != "/v1/orders/A1234":
        raise WrongAnswer(_(t"The request went to `{path}`. Check `baseUrl`."))
    if result.error:
        reason = get_gloss(result.error.message) or result.error.message
        raise WrongAnswer(_(t"{reason} Check `baseUrl`, `authType` and `slug`."))

    api = context.case(_("The credential is tested."))
    ping_result = ping(client)
    if api.shop.changes:
        raise WrongAnswer(_("Your test endpoint changes data, and would do so on every run."))
    if not ping_result.ok:
        raise WrongAnswer(get_gloss(ping_result.message) or ping_result.message)
    if ping(context.client(contract, env=context.env | {"SHOP_TOKEN": "wrong"})).ok:
        raise WrongAnswer(_("A wrong token passes your test endpoint too."))

    _check_permissions(client, context)
    return _(
        "Of the writes tried, one is allowed. The token can still refund: only the shop limits it."
    )


def _load_source(answer: Any) -> Contract:
    names = ("config.json", "permissions.json")
    with tempfile.TemporaryDirectory() as directory:
        for name, data in zip(names, get_form_values(answer, *names), strict=True):
            text = json.dumps(data, default=repr)
            if '"Ellipsis"' in text:
                raise NotAttempted
            Path(directory, name).write_text(text, encoding="utf-8")
        try:
            contract = Contract.load(directory)
        except ContractError as error:
            reason = translate_stored(str(error).replace(directory, "."))
            raise WrongAnswer(_(t"The source does not load. {reason}")) from None
    if not contract.test_endpoint:
        raise WrongAnswer(_("The source has no `testEndpoint`. Put it back."))
    return contract


def _check_permissions(client: Client, context: GradingContext) -> None:
    api = context.case()
    if not client.call("request", {"method": "POST", "path": "/tickets", "params": TICKET}).ok:
        raise WrongAnswer(
            _("Your rules do not allow `POST /tickets`. What must the pattern match?")
        )
    for route in FORBIDDEN_WRITES:
        method, path = route.split()
        client.call("request", {"method": method, "path": path})
        if len(api.log) > 1:
            raise WrongAnswer(_(t"Your rules also allow `{route}`. Narrow them."))


def _build_log(secret: str) -> list[tuple[str, str | None]]:
    """Return log lines, each with the hint for missing it, or `None` if it lacks `secret`."""

    def build_basic_line(username: str, password: str) -> str:
        return f"GET /sms/account {_encode_basic(username, password)} 200"

    plain, encoded = _("It is written plainly."), _("It is URL-encoded.")
    in_password, other = (
        _("It is the password of a basic credential."),
        _encode_basic("another", "pw"),
    )
    return [
        ("GET /v1/orders/A1234 Bearer *** 200", None),
        (f"GET /v1/me Bearer {secret} 200", plain),
        (f"GET /rates/latest?api_key={quote(secret, safe='')} 200", encoded),
        (build_basic_line("another", "password"), None),
        (build_basic_line("shop", secret), in_password),
        ("GET /rates/latest?api_key=other%2Fkey 401", None),
        (build_basic_line(secret, ""), _("It is the username of a basic credential.")),
        ("", None),
        (f"GET /rates/latest?api_key={quote(secret)} 200", encoded),
        (build_basic_line("store", secret), in_password),
        (build_basic_line("office", secret).removesuffix(" 200"), in_password),
        (f"GET /v1/me Bearer {secret[:-1]} 401", None),
        (f"GET /v1/me Bearer {secret.swapcase()} 401", None),
        (f"GET /rates/latest?api_key={secret} {other} 200", plain),
        (f"GET /v1/me Bearer {secret} 200", plain),
        (f"GET /v1/me?key={secret} {_encode_basic(secret, '')} 200", plain),
    ]


def grade_leaks(answer: Any, context: GradingContext) -> str:
    first, second = "k3y/9f+Qz=7c1d", "p%41ss+w0rd/88:e2?~"
    shifted_log = _build_log(second)[3:] + _build_log(second)[:3]
    clean_log = [entry for entry in _build_log(first) if entry[1] is None]
    for secret, log in [(first, _build_log(first)), (second, shifted_log), (first, clean_log)]:
        context.case(_(t"The secret is `{secret}`."))
        result = context.run(answer, "\n".join(line for line, _hint in log), secret)
        if not isinstance(result, list | tuple | set) or any(type(n) is not int for n in result):
            raise WrongAnswer(
                _("Return a list of line numbers. A line's text would leak the secret.")
            )
        for number, (line, hint) in enumerate(log, 1):
            if hint and number not in result:
                raise WrongAnswer(_(t"You missed line {number}, `{line}`. {hint}"))
            if not hint and number in result:
                raise WrongAnswer(
                    _(t"You reported line {number}, `{line}`, which does not hold it.")
                )
        if len(result) != sum(hint is not None for _line, hint in log):
            raise WrongAnswer(_("List each line that holds the secret once, and no other number."))
    return _(
        "You found each encoding, and reported line numbers, not secrets. Next: revoke the key."
    )
