"""Remove misplaced secrets from a contract's data, so that the rest can be reviewed and shown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_args
from urllib.parse import parse_qsl

from callsheet._i18n import S_
from callsheet._json import dump_json
from callsheet._json_path import KeyPath
from callsheet._secrets import (
    Redactor,
    contains_secret,
    find_secrets,
    is_credential_name,
    looks_random,
    strip_auth_scheme,
)
from callsheet.contract import Contract, ContractError
from callsheet.contract._auth import Auth

REPLACEMENT = "SECRET_REMOVED"  # Valid as a variable's name, a header's value and part of a URL.
MAX_SECRET_COUNT = 200

_MIN_DETECTED_LENGTH = 8
_MIN_REPLACED_LENGTH = 6  # A shorter secret is removed only from its own key.
_SCHEMA_KEYS = [("schemas",), ("params",), ("body",)]
_VARIABLE_REFERENCE = r"[${]\{|\$[A-Z_]+$"
_SECRET_AUTH_KEYS = ("key", "value", "pass", "bearer", "user", "username")
_AUTH_FIELDS_BY_TYPE = {
    get_args(model.model_fields["type"].annotation)[0]: model.model_fields
    for model in get_args(get_args(Auth)[0])
}


class ContractSanitizer:
    """Finds secrets in one input, and records the location of each in `locations`."""

    def __init__(self) -> None:
        self.locations: dict[str, str] = {}
        self._redactor = Redactor(replacement=REPLACEMENT, min_length=_MIN_REPLACED_LENGTH)

    def scan_text(self, text: str, file_name: str = "", *, labelled: bool = True) -> None:
        """Register the secrets in `text`, comments included. See `find_secrets` for `labelled`."""
        for secret in find_secrets(text, labelled=labelled):
            if secret not in self.locations:
                line_number = text.count("\n", 0, text.find(secret)) + 1
                location = S_(t"line {line_number}")
                if file_name:
                    location = S_(t"{file_name} line {line_number}")
                self._register(secret, (location,))

    def redact(self, value: Any) -> Any:
        """Return the text or JSON `value` without the registered secrets."""
        return self._redactor.redact(value)

    @contextmanager
    def redact_errors(self) -> Iterator[None]:
        """Redact a `ContractError`, which may quote a secret that was typed as a key or a name."""
        try:
            yield
        except ContractError as error:
            raise ContractError(self.redact(str(error))) from None

    def sanitize(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return a contract's `data` without secrets, listed in `review.secrets_to_replace`."""
        data = dict(data)
        self._scan_values(data, ())
        for key in [key for key in data if key not in Contract.model_fields]:
            if is_credential_name(key) and _is_literal(data[key]):
                self._register(str(data.pop(key)), (key,))
        if data.get("auth"):
            data["auth"] = self._sanitize_auth(data["auth"], ("auth",))
        data = dict(self._sanitize_request(data, ()))
        if isinstance(endpoint := data.get("test_endpoint"), dict):
            data["test_endpoint"] = self._sanitize_constants(endpoint, ("test_endpoint",))
        if isinstance(operations := data.get("operations"), dict):
            data["operations"] = {
                name: self._sanitize_request(operation, ("operations", name))
                for name, operation in operations.items()
            }
        if not self.locations:
            return data
        data = dict(self.redact(data))
        if isinstance(answers := data.get("review") or {}, dict):
            earlier = answers.get("secrets_to_replace")
            locations = self.redact(list(self.locations.values()))
            locations += map(str, earlier) if isinstance(earlier, list) else []
            data["review"] = answers | {"secrets_to_replace": list(dict.fromkeys(locations))}
        return data

    def sanitize_url(self, url: str, path: KeyPath) -> str:
        """Return `url`, which is at `path`, without its password or a query with a secret."""
        if userinfo := re.match(r"\s*\w+://(([^/?#]*)@)", url):
            self._register(userinfo[2].rpartition(":")[2] or userinfo[2], path)
            url = url.replace(userinfo[1], "", 1)
        url_without_query, _, query = url.partition("?")
        values = dict(parse_qsl(query)) if query else {}
        return url if self._sanitize_constants(values, path) == values else url_without_query

    def _register(self, secret: str, path: KeyPath) -> None:
        if len(self.locations) >= MAX_SECRET_COUNT:
            raise ContractError(
                S_(t"The file has over {MAX_SECRET_COUNT} secrets. Remove them first.")
            )
        secret = strip_auth_scheme(secret.strip())
        self.locations[secret] = ".".join(map(str, path))
        self._redactor.add(secret)

    def _scan_values(self, value: Any, path: KeyPath) -> None:
        """Each value's key is its label. In a schema, a labelled value is only an example."""
        if path[-1:] in _SCHEMA_KEYS:
            secrets = find_secrets(dump_json(value, default=str), labelled=False)
        elif isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                self._scan_values(item, (*path, key))
            return
        elif isinstance(value, str) and len(value) >= _MIN_DETECTED_LENGTH:
            secrets = find_secrets(f"{path[-1]}: {value}")
        else:
            return
        for secret in secrets:
            self._register(secret, path)

    def _sanitize_auth(self, auth: Any, auth_path: KeyPath) -> Any:
        if isinstance(auth, str) and (looks_random(auth) or strip_auth_scheme(auth) != auth):
            auth = {"value": auth}
        if not isinstance(auth, dict):
            return auth
        auth_type = str(auth.get("type", "bearer")).strip().lower()
        fields, kept = _AUTH_FIELDS_BY_TYPE.get(auth_type, {}), {}
        for key, value in auth.items():
            path = (*auth_path, key)
            is_secret_key = is_credential_name(key) or key in _SECRET_AUTH_KEYS
            if key == "schemes" and isinstance(value, dict):
                kept[key] = {
                    name: self._sanitize_auth(scheme, (*path, name))
                    for name, scheme in value.items()
                }
            elif key in fields and (key.endswith("env") or auth_type == key == "headers"):
                kept[key] = self._sanitize_variable_names(value, path)
            elif key in fields:
                kept[key] = self._sanitize_constants(
                    value, path, is_template=auth_type == "exchange"
                )
            elif _is_literal(value) and (is_secret_key or looks_random(str(value))):
                self._register(str(value), path)
            else:
                kept[key] = value
        if kept == auth:
            return auth
        # Each secret that was removed leaves a variable to be named.
        missing = [key for key, field in fields.items() if field.is_required() and "env" in key]
        missing += [f"{key}_env" for key in auth if key not in kept and f"{key}_env" in fields]
        if "{{secret}}" in str(kept):
            missing.append("secret_env")
        return {"type": auth_type} | dict.fromkeys(missing, REPLACEMENT) | kept

    def _sanitize_variable_names(self, value: Any, path: KeyPath) -> Any:
        """Keep the name of a variable, and replace a secret that was typed instead of one."""
        if isinstance(value, dict):
            return {
                key: self._sanitize_variable_names(item, (*path, key))
                for key, item in value.items()
            }
        text = str(value).strip()
        is_name = not re.search(r"\d", text) or re.fullmatch(r"[${%]*[A-Za-z_]\w*[}%]?", text)
        is_secret = looks_random(text) or (not is_name and len(text) >= _MIN_DETECTED_LENGTH)
        if _is_literal(value) and is_secret:
            self._register(text, path)
            return REPLACEMENT
        return value

    def _sanitize_request(self, section: Any, path: KeyPath) -> Any:
        """Sanitize the constants and the URL of a contract, or of one operation."""
        if not isinstance(section, dict):
            return section
        section = dict(section)
        for key in ("headers", "query", "fixed_body"):
            if key in section:
                section[key] = self._sanitize_constants(section[key], (*path, key))
        for key in ("base_url", "path"):
            if isinstance(section.get(key), str):
                section[key] = self.sanitize_url(section[key], (*path, key))
        return section

    def _sanitize_constants(
        self, constants: Any, path: KeyPath, *, is_template: bool = False
    ) -> Any:
        """Drop each secret constant. If `is_template`, put a token request's placeholder there."""
        if not isinstance(constants, dict):
            return constants
        kept: dict[str, Any] = {}
        for name, value in constants.items():
            if _is_literal(value) and contains_secret(name, str(value)):
                self._register(str(value), (*path, name))
                if is_template:
                    kept[name] = "{{secret}}"
            else:
                kept[name] = self._sanitize_constants(value, (*path, name), is_template=is_template)
        return kept


def _is_literal(value: Any) -> bool:
    is_scalar = type(value) in (str, int) and value != ""
    return is_scalar and not re.search(_VARIABLE_REFERENCE, str(value))
