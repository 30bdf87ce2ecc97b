"""Find the credentials of a sample request, and replace each with an environment variable."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callsheet._i18n import S_
from callsheet._secrets import (
    contains_secret,
    is_credential_name,
    is_dummy_password,
    is_key_as_username,
    is_placeholder,
    looks_like_secret,
    looks_random,
    may_be_credential_name,
)
from callsheet.contract._loose_json import JsonObject
from callsheet.contract._names import build_credential_variable

MAX_TRACKED_SECRETS = 200
_MIN_TRACKED_LENGTH = 6  # A shorter secret would match inside ordinary words.
_MAX_SEARCH_DEPTH = 10

# $NAME and ${NAME} in bash, $env:NAME in PowerShell, %NAME% in cmd.
SHELL_VARIABLE_PATTERN = re.compile(
    r"\$\{(?:env:)?([A-Za-z_]\w*+)\}|\$(?i:env):(\w++)|\$([A-Za-z_]\w*+)"
    r"|%([A-Z_][A-Z0-9_]{2,}+)%(?![0-9A-Fa-f]{2})",
    re.ASCII,
)
_NAMED_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\$\{?([A-Z]\w*)")
_SHORT_CREDENTIAL_KEY = re.compile(r"(?i)app_?id|key|auth|sig|pwd|pass")
_AUTH_SCHEME = re.compile(
    r"(?i)bearer|basic|token|bot|oauth|ssws|jwt|(api-?)?key|[a-z]+-(\w+-)?(key|token)"
)


def get_shell_variable(text: str) -> str:
    """Return the variable that all of `text` is. It is upper case; a password may start with $."""
    match = SHELL_VARIABLE_PATTERN.fullmatch(text.strip())
    name = "".join(match.groups("")) if match else ""
    return name if name.isupper() and name != "VALUE" and not looks_random(name) else ""


def is_credential_header(name: str, value: str) -> bool:
    """Other header values are copied into the draft, so a doubtful one counts as a secret."""
    is_doubtful = may_be_credential_name(name) and not re.fullmatch(r"true|false|\d", value)
    return is_doubtful or contains_secret(name, value) or _has_secret_placeholder(value)


def is_credential_query_key(name: str, value: str) -> bool:
    """A page token is not a credential, even if its value looks like one."""
    if re.search(r"(?i)page|cursor|next|sync", name):
        return False
    is_key_value = is_placeholder(value) or (len(value) > 5 and not value.isalpha())
    if value and is_key_value and _SHORT_CREDENTIAL_KEY.fullmatch(name):
        return True
    return (
        is_credential_name(name) or contains_secret(name, value) or _has_secret_placeholder(value)
    )


class SecretTracker:
    """The secrets that were removed from one input, and the variables that replace them.

    Attributes:
        locations: Where a literal secret was in the current request, never its value.
        variables: A sentence about the value of each variable of the current request.
    """

    def __init__(self) -> None:
        self.locations: list[str] = []
        self.variables: dict[str, str] = {}
        self._values: set[str] = set()
        self._values_by_variable: dict[str, dict[str, int]] = {}

    def start_request(self) -> None:
        """Start new `locations` and `variables`. The secret values stay known."""
        self.locations, self.variables = [], {}

    def add_secret(self, value: str, location: str) -> None:
        """Record the secret `value` at `location`, unless it is only a placeholder."""
        if is_placeholder(value) or SHELL_VARIABLE_PATTERN.fullmatch(value):
            return
        self.locations.append(location)
        if len(value) >= _MIN_TRACKED_LENGTH and len(self._values) < MAX_TRACKED_SECRETS:
            self._values.add(value)

    def assign_variable(self, value: str, name: str, instruction: str) -> str:
        """Return the variable for `value`: its own shell variable, or else `name`.

        `name` gets a number if it already stands for another value. `instruction` is a sentence
        with the field `{variable}`.
        """
        if not (variable := get_shell_variable(value)):
            numbers = self._values_by_variable.setdefault(name, {})
            number = numbers.setdefault(value, len(numbers) + 1)
            prefix, separator, origin = name.partition("_FOR_")
            variable = name if number == 1 else f"{prefix}_{number}{separator}{origin}"
        self.variables[variable] = instruction.replace("{variable}", variable)
        return variable

    def contains_known_secret(self, text: str) -> bool:
        return any(value in text for value in self._values)

    def is_private(self, text: str) -> bool:
        """Return whether `text` may be a secret or identify a person."""
        if re.search(r"\w(@|%40)\w|\d{9}", text) or looks_random(text):
            return True
        return self.contains_known_secret(text) or (len(text) > 12 and looks_like_secret(text))

    def is_safe_name(self, name: str) -> bool:
        """Return whether `name` can go in a draft. Some objects have ids or emails as keys."""
        is_printable = 0 < len(name) <= 100 and name.isprintable() and name != "<<"
        return is_printable and not self.is_private(name)

    def scan_body(self, sample: Any, location: str = "body", depth: int = 0) -> Iterator[str]:
        """Record the secrets in `sample`. Yield the location of each, literal or placeholder."""
        if isinstance(sample, dict | list) and depth < _MAX_SEARCH_DEPTH:
            for key, item in sample.items() if isinstance(sample, dict) else enumerate(sample):
                is_named = isinstance(key, str) and self.is_safe_name(key)
                child_location = f"{location}.{key}" if is_named else location
                yield from self.scan_body(item, child_location, depth + 1)
        elif isinstance(sample, str) and contains_secret(location.rpartition(".")[2], sample):
            self.add_secret(sample, location)
            yield location


def record_credentials(
    user: str | None, headers: dict[str, str], query: dict[str, str], secrets: SecretTracker
) -> None:
    """Add the values of basic authentication, `headers` and `query` to `secrets`."""
    for name, value in headers.items():
        location = S_(t"the {name} header") if secrets.is_safe_name(name) else S_("a header")
        secrets.add_secret(re.sub(r"^[A-Za-z-]{2,20} +", "", value), location)
    for name, value in query.items():
        secrets.add_secret(
            value, S_(t"the query's {name}") if secrets.is_safe_name(name) else S_("the query")
        )
    if user is not None:
        username, password = _split_user(user)
        is_key = _is_key_username(username, password)
        if is_key or looks_random(username):
            secrets.add_secret(username, S_("the key that is sent as a user name"))
        if password and not (is_key and is_dummy_password(password)):
            secrets.add_secret(password, S_("the password"))


class AuthBuilder:
    """Builds a contract's `auth`, with variables that serve only `origin`."""

    def __init__(self, origin: str, secrets: SecretTracker) -> None:
        self._origin = origin
        self._secrets = secrets
        self.notes: list[str] = []

    def build_auth(
        self, user: str | None, headers: dict[str, str], query: dict[str, str]
    ) -> JsonObject:
        """Return the `auth` that sends `user`, `headers` and `query`. It may be empty."""
        headers = {name: headers[name] for name in filter(self._secrets.is_safe_name, headers)}
        names = {name.lower(): name for name in headers}
        if "cookie" in names and (user is not None or "authorization" in names):
            # A browser sends its cookies whether or not the API reads them.
            del headers[names["cookie"]]
            self.notes.append("Left out: a cookie, which a browser sends beside any credential.")
        schemes: dict[str, JsonObject] = {}
        if user is not None and "authorization" not in names:
            schemes["basic"] = self._build_basic(*_split_user(user))
        elif "authorization" in names and (
            scheme := self._build_authorization(headers[names["authorization"]])
        ):
            schemes[scheme["type"]] = scheme
            del headers[names["authorization"]]
        if headers:
            schemes["headers"] = self._build_headers(headers)
        for name in filter(self._secrets.is_safe_name, query):
            variable = self._assign_variable(
                query[name], name, f"Set {{variable}} to the value of {name}."
            )
            schemes[f"query {name}"] = {"type": "query", "name": name, "env": variable}
        if len(schemes) <= 1:
            return next(iter(schemes.values()), {})
        return {"type": "multiple", "schemes": schemes, "security": [list(schemes)]}

    def _build_authorization(self, value: str) -> JsonObject | None:
        scheme, _, token = value.partition(" ")
        if not token or not _AUTH_SCHEME.fullmatch(scheme):
            return None
        if scheme.lower() == "basic":
            return self._build_encoded_basic(token)
        instruction = f"Set {{variable}} to the token, without the word {scheme}."
        auth = {"type": "bearer", "env": self._assign_variable(token, "token", instruction)}
        return auth if scheme.lower() == "bearer" else auth | {"scheme": scheme}

    def _build_encoded_basic(self, token: str) -> JsonObject:
        with suppress(ValueError):
            username, password = _split_user(base64.b64decode(token, validate=True).decode())
            # Decoded text is never taken as the name of a shell variable.
            return self._build_basic(username.lstrip("$%"), password and password.lstrip("$%"))
        return self._build_basic("<username>", f"<password> {token}")

    def _build_basic(self, username: str, password: str | None) -> JsonObject:
        is_key = _is_key_username(username, password)
        if is_key:
            variable = self._assign_variable(username, "api_key", "Set {variable} to the key.")
        else:
            variable = self._assign_variable(
                username, "username", "Set {variable} to the user name."
            )
        auth: JsonObject = {"type": "basic", "username_env": variable}
        if is_key and not password:
            return auth
        instruction = "Set {variable} to the password."
        if is_key and password and is_dummy_password(password):
            instruction = f"Set {{variable}} to {password}, which the API takes beside the key."
        auth["password_env"] = self._assign_variable(password or "", "password", instruction)
        return auth | {"username_is_secret": True} if is_key else auth

    def _build_headers(self, headers: dict[str, str]) -> JsonObject:
        variables = {
            # A browser's cookies change between requests, but are one credential.
            name: self._assign_variable(
                "" if name.lower() == "cookie" and "=" in value else value,
                name,
                f"Set {{variable}} to the whole value of the {name} header.",
            )
            for name, value in headers.items()
        }
        if len(variables) > 1:
            return {"type": "headers", "headers": variables}
        [(name, variable)] = variables.items()
        return {"type": "header", "name": name, "env": variable}

    def _assign_variable(self, value: str, role: str, instruction: str) -> str:
        name = build_credential_variable(role, self._origin)
        return self._secrets.assign_variable(value, name, instruction)


def _split_user(user: str) -> tuple[str, str | None]:
    """Split `NAME:PASSWORD`. Without a colon the password is `None`, and curl prompts for it."""
    username, colon, password = re.sub(r"\$(?i:env):", "$", user).partition(":")
    return username, password if colon else None


def _is_key_username(username: str, password: str | None) -> bool:
    if password is None:
        return looks_like_secret(username)
    is_named_key = is_dummy_password(password) and is_placeholder(username)
    return is_named_key or is_key_as_username(username, password)


def _has_secret_placeholder(value: str) -> bool:
    names = (first or second for first, second in _NAMED_PLACEHOLDER.findall(value))
    return any(map(is_credential_name, names))
