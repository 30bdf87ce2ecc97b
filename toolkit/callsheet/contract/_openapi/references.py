"""Resolve `$ref` within one document. No URL is fetched, and no other file is opened."""

from typing import Any
from urllib.parse import unquote

from callsheet._i18n import S_
from callsheet._json_path import unescape_pointer_token
from callsheet.contract._loose_json import JsonObject
from callsheet.contract._schemas import MAX_REFERENCE_CHAIN


class UnsupportedPartError(ValueError):
    """One part of a document cannot be converted. The other parts still can."""


def get_reference_target(root: JsonObject, reference: str) -> Any:
    """Return the value in `root` that `reference`, such as `#/components/schemas/Pet`, names."""
    if not reference.startswith("#/"):
        raise UnsupportedPartError(
            S_(
                t"The reference {reference!r:.200} points outside the document, and nothing is "
                t"fetched. Bundle the document into one file."
            )
        )
    node: Any = root
    try:
        for token in reference[2:].split("/"):
            node = _get_child(node, unescape_pointer_token(unquote(token)))
    except LookupError, TypeError, ValueError:
        raise UnsupportedPartError(S_(t"The reference {reference!r:.200} has no target.")) from None
    return node


def resolve_references(root: JsonObject, node: Any) -> JsonObject:
    """Return the object at the end of the references from `node`. Sibling keys take precedence."""
    siblings: JsonObject = {}
    for _ in range(MAX_REFERENCE_CHAIN + 1):
        if not isinstance(node, dict):
            return siblings
        if not isinstance(reference := node.get("$ref"), str):
            return node | siblings if siblings else node
        siblings = {key: value for key, value in node.items() if key != "$ref"} | siblings
        node = get_reference_target(root, reference)
    raise UnsupportedPartError(
        S_(t"The references form a cycle, or a chain past the limit of {MAX_REFERENCE_CHAIN}.")
    )


def _get_child(node: Any, key: str) -> Any:
    if isinstance(node, dict) and key in node:
        return node[key]
    if not key.isdecimal() or isinstance(node, str):
        raise KeyError(key)
    return node[int(key)]  # An array index, or a status code that PyYAML parsed as an integer.
