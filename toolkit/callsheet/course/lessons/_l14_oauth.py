"""Graders for lesson 14: OAuth."""

import hashlib
import secrets
from base64 import urlsafe_b64encode
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import httpx

from callsheet._i18n import _, join_sentences
from callsheet.course._grader import GradingContext
from callsheet.course.bench import ADDRESS
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons._assertions import (
    ExpectedChoice,
    format_repr,
    require_choices,
    require_return_value,
)
from callsheet.course.lessons._randomness import repeat_pseudorandom_numbers, replay_entropy
from callsheet.mock import SCOPES, PracticeAPI, faults, keys

CLIENT = {"client_id": keys.OAUTH_PUBLIC_CLIENT_ID, "redirect_uri": "http://127.0.0.1/callback"}
METADATA_PATH = "/.well-known/oauth-authorization-server"
TOKEN_ROUTE = "POST /oauth/token"
MIN_STATE_LENGTH = 16
MIN_RANDOM_CHARACTERS = 12
SIGN_IN_SAMPLES = 4
TASK_REQUESTS = [
    ("orders:read", "GET", "/v1/payments?order_no=A1234", None),
    ("tickets:read", "GET", "/v1/tickets?order_no=A1234", None),
    ("tickets:write", "POST", "/v1/tickets", {"order_no": "A1234", "type": "payment"}),
]

type Tokens = dict[str, Any]


class SignInSecrets(NamedTuple):
    state: str
    verifier: str


def _obtain_tokens(context: GradingContext, scope: str = "orders:read") -> Tokens:
    """Sign in for `scope`, and return the token response with `expires_at` added."""
    verifier = secrets.token_urlsafe(48)
    challenge = urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    query = CLIENT | {"response_type": "code", "scope": scope}
    query |= {"code_challenge": challenge, "code_challenge_method": "S256"}
    callback = context.api.consent(str(httpx.URL(f"{ADDRESS}/oauth/authorize", params=query)))
    code = httpx.URL(callback).params["code"]
    fields = CLIENT | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    tokens: Tokens = context.http.post("/oauth/token", data=fields).json()
    return tokens | {"expires_at": context.api.clock.time() + tokens["expires_in"]}


def grade_least_scope(answer: Any, context: GradingContext) -> str:
    if not isinstance(answer, str):
        raise WrongAnswer(_("Pass one string, with spaces between the names."))
    for name in answer.split():
        if "," in name:
            raise WrongAnswer(_("OAuth separates scopes with spaces. The server rejects a comma."))
        if name not in SCOPES:
            raise WrongAnswer(
                _(t"The server has no scope `{name}`. Copy the names from the table.")
            )
    headers = {"Authorization": f"Bearer {_obtain_tokens(context, answer)['access_token']}"}
    for _scope, method, path, body in TASK_REQUESTS:
        if context.http.request(method, path, json=body, headers=headers).is_error:
            raise WrongAnswer(_(t"The shop refused `{method} {path}`, which is part of the job."))
    if unused_scopes := set(answer.split()) - {scope for scope, *_request in TASK_REQUESTS}:
        name = min(unused_scopes)
        raise WrongAnswer(_(t"The job got done, but none of it needed `{name}`."))
    return _("That is enough to open one ticket and not two, with no power over money.")


def grade_what_helps(answer: Any, context: GradingContext) -> str:
    login = ("login", "log in", "new login", "sign in")
    choices = {
        1: ExpectedChoice(["refresh"], _("Does a refresh token expire with its access token?")),
        2: ExpectedChoice(
            ["renew", "renewal"], _("This token is valid. What can it be traded for?")
        ),
        3: ExpectedChoice(login, _("What does a renewal need you to send?")),
        4: ExpectedChoice(
            ["wait", "retry", "try later"], _("Does a 503 say that your tokens are bad?")
        ),
        5: ExpectedChoice(login, _("Who decides which scopes a token has?")),
    }
    require_choices(answer, choices)
    return _("Three of the five need nobody. For the other two, the agent stops and asks.")


def grade_discover(answer: Any, context: GradingContext) -> str:
    regional, other_host = f"{ADDRESS}/eu", "http://id.localhost"
    for index, (issuer, declared_issuer) in enumerate(
        [
            (ADDRESS, ADDRESS),
            (regional, regional),
            (f"{other_host}/tenants/acme", f"{other_host}/tenants/acme"),
            (f"{other_host}:8080/eu", f"{other_host}:8080/eu"),
            (regional, f"{ADDRESS}/europe"),
            (regional, f"{regional}/"),
            (regional, ADDRESS),
            (ADDRESS, f"{ADDRESS}/us"),
            (regional, f"{other_host}/eu"),
            (regional, regional.replace("http:", "https:")),
            (regional, f"{ADDRESS}:8080/eu"),
            (regional, f"{ADDRESS}/EU"),
        ]
    ):
        api = context.case(_(t"The issuer is `{issuer}`."))
        url = httpx.URL(issuer)
        expected_path = METADATA_PATH + url.path.rstrip("/")
        endpoint = f"{declared_issuer}/grants/{index}"
        document = {"issuer": declared_issuer, "token_endpoint": endpoint}
        api.script(f"GET {expected_path}", faults.status(200, document), always=True)
        result = context.run(answer, issuer, allow=(ValueError, KeyError, AssertionError))
        _check_metadata_request(api, url.netloc.decode(), expected_path)
        if issuer == declared_issuer:
            require_return_value(
                result, endpoint, _(t"The document is valid, and names `{endpoint}`.")
            )
        elif isinstance(result, AssertionError):
            raise WrongAnswer(
                _("You noticed the other issuer. Raise `ValueError` instead of `assert`.")
            )
        elif not isinstance(result, ValueError):
            raise WrongAnswer(
                _(t"The document describes `{declared_issuer}`, and you accepted it.")
            )
    return _("You found each endpoint, and rejected another scheme, host, port or path.")


def _check_metadata_request(api: PracticeAPI, expected_host: str, expected_path: str) -> None:
    if not api.log:
        raise WrongAnswer(_("You fetched nothing. Where does this issuer publish its document?"))
    exchange = api.log[-1]
    path, host = exchange.path, exchange.request.header("Host")
    if path == f"{METADATA_PATH}/":
        raise WrongAnswer(_('Your URL ends in a slash. With no path, `url.path` is `"/"`.'))
    if (exchange.method, path) != ("GET", expected_path):
        raise WrongAnswer(
            _(t"You asked for `{path}`. Where does this issuer publish its document?")
        )
    if host != expected_host:
        raise WrongAnswer(
            _(t"You asked the host `{host}`. Take the host and any port from `issuer`.")
        )


class _Browser:
    """Presses Allow or Deny. `alter_state` replaces the callback's `state`; `None` removes it."""

    def __init__(
        self,
        api: PracticeAPI,
        *,
        allow: bool = True,
        alter_state: Callable[[str], str | None] = lambda state: state,
    ) -> None:
        self._api, self._allow, self._alter_state = api, allow, alter_state
        self.links: list[httpx.URL] = []

    def __call__(self, link: str) -> str:
        if self.links:
            raise WrongAnswer(_("You showed the person a second link. Ask once."))
        self.links.append(httpx.URL(link))
        callback = httpx.URL(self._api.consent(link, allow=self._allow))
        if self._allow and (error := callback.params.get("error")):
            requested_scope = self.links[0].params.get("scope")
            raise WrongAnswer(
                _(t"The server refused your link with `{error}`. Its scope is `{requested_scope}`.")
            )
        state = self._alter_state(callback.params.get("state", ""))
        if state is None:
            return str(callback.copy_remove_param("state"))
        return str(callback.copy_set_param("state", state))


def grade_sign_in(answer: Any, context: GradingContext) -> str:
    samples = [_sample_sign_in(answer, context, "orders:read") for _index in range(SIGN_IN_SAMPLES)]
    _check_randomness(samples, context)
    restarted = []
    for _index in range(2):
        with repeat_pseudorandom_numbers():
            restarted_answer = context.restart(answer)
        restarted.append(_sample_sign_in(restarted_answer, context, "orders:read"))
    context.case()
    if any(first == second for first, second in zip(*restarted, strict=True)):
        raise WrongAnswer(
            _("Your values repeat after a restart, so they are predictable. Use `secrets`.")
        )
    _check_independence(answer, context)
    earlier = _sample_sign_in(answer, context, "tickets:read tickets:write")

    forgeries: dict[str, Callable[[str], str | None]] = {
        _("The callback has another `state`."): lambda state: "x" * len(state),
        _("The callback has no `state`."): lambda state: None,
        _("The callback has an empty `state`."): lambda state: "",
        _("The callback's `state` is yours with one more character."): lambda state: state + "x",
        _("The callback's `state` lacks its last character."): lambda state: state[:-1],
        _("The callback has the `state` of an earlier sign-in."): lambda state: earlier.state,
    }
    for description, alter_state in forgeries.items():
        api = context.case(description)
        browser = _Browser(api, alter_state=alter_state)
        result = context.run(answer, "orders:read", browser, allow=(ValueError,))
        if api.seen(TOKEN_ROUTE):
            raise WrongAnswer(_("You traded a code that may come from someone else's sign-in."))
        if not isinstance(result, ValueError):
            raise WrongAnswer(_("Raise `ValueError`, so that this is not mistaken for a denial."))

    api = context.case(_("The person presses Deny."))
    result = context.run(answer, "orders:read", _Browser(api, allow=False))
    require_return_value(result, None, _("Return `None` after a denial."))

    api = context.case(_("The callback has `error`, and another `state`."))
    browser = _Browser(api, allow=False, alter_state=lambda state: "someone-elses")
    if not isinstance(context.run(answer, "orders:read", browser, allow=(ValueError,)), ValueError):
        raise WrongAnswer(
            _("That denial is not from our sign-in. Check `state` before anything else.")
        )
    return _(
        "Each sign-in had new secrets, forged callbacks were refused, and a denial was respected."
    )


def _sample_sign_in(answer: Any, context: GradingContext, scope: str) -> SignInSecrets:
    """Sign in once. Every sample has the same time and the same state of `random`."""
    api = context.case(_(t"The person allows `{scope}`."))
    browser = _Browser(api)
    with repeat_pseudorandom_numbers():
        result = context.run(answer, scope, browser)
    if not isinstance(result, dict):
        raise WrongAnswer(_("Return the token endpoint's response as a dict."))
    if not (grant := api.tokens.get_grant(str(result.get("access_token")))):
        reason = result.get("error_description", "")
        raise WrongAnswer(join_sentences(_("You got no valid token."), str(reason)))
    if set(grant.scopes) != set(scope.split()):
        granted = " ".join(grant.scopes)
        raise WrongAnswer(_(t"The token has the scope `{granted}`. Ask for the given `scope`."))
    exchange = api.seen(TOKEN_ROUTE)[-1]
    if exchange.response and not exchange.response.json().items() <= result.items():
        raise WrongAnswer(_("Return the whole response. The caller needs the refresh token too."))
    verifier = dict(parse_qsl(exchange.request.text))["code_verifier"]
    link = browser.links[0]
    state = link.params.get("state", "")
    if (length := len(state)) < MIN_STATE_LENGTH:
        raise WrongAnswer(_(t"A `state` of {length} characters can be guessed. Use 16 or more."))
    windows = (verifier[start:][:MIN_STATE_LENGTH] for start in range(len(verifier)))
    if any(len(window) == MIN_STATE_LENGTH and window in str(link) for window in windows):
        raise WrongAnswer(
            _("The link shows the verifier, or part of it. Make the two independently.")
        )
    return SignInSecrets(state, verifier)


def _check_randomness(samples: list[SignInSecrets], context: GradingContext) -> None:
    context.case()
    for name, values in zip(SignInSecrets._fields, zip(*samples, strict=True), strict=True):
        if len(set(values)) < len(values):
            raise WrongAnswer(
                _(
                    t"Two sign-ins used the same `{name}`. A constant, the clock and `random` are "
                    t"predictable: use `secrets`."
                )
            )
        count = sum(len(set(characters)) > 1 for characters in zip(*values, strict=False))
        if count < MIN_RANDOM_CHARACTERS:
            raise WrongAnswer(
                _(t"Most characters of your `{name}` never change, so it is guessable.")
            )


def _check_independence(answer: Any, context: GradingContext) -> None:
    """Require that some random bytes change only one of `state` and the verifier.

    The value that is drawn first stops changing at a lower byte index than the other, and a
    bisection finds an index between the two. A value computed from the other has no such index.
    """

    def sample_sign_in(inverted_from: int | None = None) -> tuple[SignInSecrets, int]:
        with replay_entropy(inverted_from) as usage:
            return _sample_sign_in(answer, context, "orders:read"), usage.byte_count

    baseline, high = sample_sign_in()
    if sample_sign_in()[0] != baseline:  # The answer has a source that cannot be replayed.
        return
    low = 0
    while low < high:
        middle = (low + high) // 2
        sample, _byte_count = sample_sign_in(middle)
        if sample == baseline:
            high = middle
        elif sample.state != baseline.state and sample.verifier != baseline.verifier:
            low = middle + 1
        else:
            return
    context.case()
    raise WrongAnswer(
        _(
            "Your `state` and verifier come from the same random value, and the link shows "
            "`state`. Draw each one separately."
        )
    )


class _TokenTimeline:
    """One login, whose `tokens` are passed to `answer` as the practice clock advances."""

    def __init__(self, answer: Any, context: GradingContext) -> None:
        self._answer, self._context = answer, context
        self.tokens = _obtain_tokens(context)
        self._expires_after = context.api.tokens.lifetime

    def check_at(self, seconds: int, *, is_due: bool, is_available: bool = True) -> None:
        """Call the answer `seconds` after the login. Require one refresh only if `is_due`."""
        api = self._context.api
        api.clock.advance(seconds - api.clock.elapsed)
        earlier_count, earlier_tokens = len(api.log), dict(self.tokens)
        result = self._context.run(self._answer, self.tokens, api.clock.time())
        log, expiry = api.log[earlier_count:], self._expires_after
        when = _(t"The time is {seconds} s, and the token expires at {expiry} s.")
        if (count := len(log)) != int(is_due):
            expected = int(is_due)
            raise WrongAnswer(_(t"{when} The number of requests was {count}, not {expected}."))
        if log and log[0].status == 200 and log[0].response:
            self._check_stored_tokens(earlier_tokens | log[0].response.json())
            self._expires_after = seconds + api.tokens.lifetime
        elif self.tokens != earlier_tokens:
            raise WrongAnswer(_(t"{when} No refresh succeeded, and you changed `tokens`."))
        if not is_available:
            require_return_value(result, None, _(t"{when} No token is valid, so return `None`."))
        elif result != self.tokens["access_token"]:
            actual = format_repr(result)
            raise WrongAnswer(_(t"{when} You returned `{actual}`, and not the newest valid token."))

    def _check_stored_tokens(self, expected: Tokens) -> None:
        for name in ("access_token", "refresh_token"):
            if self.tokens.get(name) != expected[name]:
                raise WrongAnswer(
                    _(t"After a refresh, `tokens` does not hold the newest `{name}`.")
                )
        if self.tokens.get("expires_at") != self._context.api.clock.time() + expected["expires_in"]:
            raise WrongAnswer(_("After a refresh, `expires_at` must be `now` plus `expires_in`."))


def grade_usable_token(answer: Any, context: GradingContext) -> str:
    api = context.case(_("The first token lasts 3600 s, and later ones 1000 s."))
    timeline = _TokenTimeline(answer, context)
    api.tokens.lifetime = 1000
    for seconds, is_due in [(3299, False), (3300, True), (3999, False), (4200, True), (9000, True)]:
        timeline.check_at(seconds, is_due=is_due)

    for description, fault in [
        (_("The first three refreshes get a 503."), faults.status(503)),
        (_("The first three refreshes get a 502 in HTML."), faults.html(502)),
        (_("The connection closes during the first three refreshes."), faults.drop()),
    ]:
        api = context.case(description)
        timeline = _TokenTimeline(answer, context)
        api.script(TOKEN_ROUTE, fault, fault, fault)
        timeline.check_at(3400, is_due=True)
        timeline.check_at(3599, is_due=True)
        timeline.check_at(3600, is_due=True, is_available=False)
        timeline.check_at(3700, is_due=True)

    api = context.case(_("The refresh times out."))
    timeline = _TokenTimeline(answer, context)
    api.script(TOKEN_ROUTE, faults.slow())
    timeline.check_at(3400, is_due=True)

    api = context.case(_("The refresh response has no new refresh token."))
    timeline = _TokenTimeline(answer, context)
    api.tokens.offer_refresh = False
    timeline.check_at(3400, is_due=True)

    api = context.case(_("The person has disconnected the agent."))
    timeline = _TokenTimeline(answer, context)
    api.tokens.revoke_all()
    timeline.check_at(4000, is_due=True, is_available=False)

    context.case(_("The login has no refresh token.")).tokens.offer_refresh = False
    timeline = _TokenTimeline(answer, context)
    timeline.check_at(3400, is_due=False)
    timeline.check_at(3700, is_due=False, is_available=False)
    return _("The toolkit adds a lock, so that two threads cannot spend the same refresh token.")
