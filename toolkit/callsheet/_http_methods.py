"""HTTP request methods and their properties (RFC 9110, section 9.2)."""

from collections.abc import Iterable
from typing import Literal, get_args

HttpMethod = Literal["GET", "HEAD", "OPTIONS", "TRACE", "QUERY", "POST", "PUT", "PATCH", "DELETE"]

HTTP_METHODS: tuple[str, ...] = get_args(HttpMethod)

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE", "QUERY"})
"""Methods that do not change the server's state."""

IDEMPOTENT_WRITE_METHODS = frozenset({"PUT", "DELETE"})
"""Methods that change state, and have the same effect when they are repeated."""

IDEMPOTENT_METHODS = SAFE_METHODS | IDEMPOTENT_WRITE_METHODS

MODIFYING_METHODS = IDEMPOTENT_WRITE_METHODS | {"PATCH"}
"""Methods that always change state. POST is absent, because APIs also use it for searches."""

BODY_METHODS = frozenset({"POST", "PUT", "PATCH"})
"""Write methods that normally have a request body."""

BODYLESS_METHODS = frozenset({"GET", "HEAD"})
"""Methods whose request body servers ignore or reject."""

_OVERRIDE_NAMES = ("x-http-method-override", "x-http-method", "x-method-override", "_method")


def find_method_overrides(fields: Iterable[tuple[str, str]]) -> set[str]:
    """Return the methods that the header or query pairs in `fields` ask the server to use."""
    return {value.strip().upper() for name, value in fields if name.lower() in _OVERRIDE_NAMES}


def has_write_override(fields: Iterable[tuple[str, str]]) -> bool:
    """Return whether a header or query pair in `fields` asks the server to use a write method."""
    return not find_method_overrides(fields) <= SAFE_METHODS
