"""Find the secrets in a JSON value, such as a model's message or a tool call's arguments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callsheet._json import parse_json
from callsheet._secrets import (
    MASK,
    contains_secret,
    find_secrets,
    is_credential_name,
    looks_random,
    may_be_credential_name,
    strip_auth_scheme,
)

_MIN_FIELD_VALUE_LENGTH = 4
_FIELD_IN_TEXT = re.compile(r'"([\w-]{1,64})": ?(?:"([^"\\]{4,2000})"|(\d{4,100})\b)')


def iter_json_secrets(value: Any) -> Iterator[str]:
    """Yield each secret in the JSON `value` that its format, its label or its key identifies."""
    return _iter_secrets(value, "", is_in_credential=False, min_length=1)


def _iter_secrets(
    value: Any, key: str, *, is_in_credential: bool, min_length: int
) -> Iterator[str]:
    """`is_in_credential` is true below a credential's name, as in `client_secret.value`."""
    if isinstance(value, dict | list):
        is_in_credential |= is_credential_name(key) or is_credential_name(key.removesuffix("s"))
        children = value.items() if isinstance(value, dict) else ((key, item) for item in value)
        for child_key, child in children:
            yield from _iter_secrets(
                child, child_key, is_in_credential=is_in_credential, min_length=min_length
            )
    elif isinstance(value, str):
        is_secret = _is_secret_field(key, value) or (is_in_credential and looks_random(value))
        if is_secret and len(value) >= min_length:
            yield strip_auth_scheme(value)
        yield from _iter_text_secrets(value)


def _iter_text_secrets(text: str) -> Iterator[str]:
    """`text` may contain JSON, as a tool call's arguments and a tool's result do."""
    with suppress(ValueError, RecursionError):
        if "{" in text and (embedded_json := text[text.find("{") : text.rfind("}") + 1]):
            yield from _iter_secrets(
                parse_json(embedded_json),
                "",
                is_in_credential=False,
                min_length=_MIN_FIELD_VALUE_LENGTH,
            )
    text = text.replace('\\"', '"')  # The JSON may also be truncated, or have escaped quotes.
    yield from find_secrets(text)
    for name, string, number in _FIELD_IN_TEXT.findall(text):
        if _is_secret_field(name, string or number):
            yield strip_auth_scheme(string or number)


def _is_secret_field(name: str, value: str) -> bool:
    """Return whether the whole of `value` is a secret, and not only a recognisable part of it."""
    if name == "token" and not looks_random(value):  # The argument of `read_more`.
        return False
    is_free_text = not may_be_credential_name(name)
    return not (is_free_text or value == MASK) and contains_secret(name, value)
