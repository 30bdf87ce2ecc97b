"""Resolve the paths that must be kept, and mark them in a payload's structure."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from callsheet._text import find_closest_match
from callsheet.shrinker._fields import MAX_DEPTH, SAMPLE_SIZE, PayloadField, expand_fields
from callsheet.shrinker._markers import format_key
from callsheet.shrinker._ranking import rank_fields

WILDCARD = "*"
MAX_COMPARED_KEYS = 1000
MAX_SPARSE_SHARE = 0.1  # Up to this share, rows by index are shorter than a column of markers.

_FOREIGN_SYNTAX = re.compile(r"^\$[.\[]|^/|\[(\*|-?\d+)\]")  # JSONPath or a JSON Pointer.
_INDEX = re.compile(r"-?\d{1,18}")


def validate_paths(paths: Iterable[str]) -> list[str]:
    """Return `paths` as a list. Raises `TypeError` or `ValueError` if one is not a dotted path."""
    if isinstance(paths, str):
        raise TypeError(f"keep must be a list of paths, such as keep=[{paths!r}].")
    paths = list(paths)
    for path in paths:
        if not isinstance(path, str):
            raise TypeError(f"keep has {path!r}, but each path must be a string.")
        if "" in path.split(".") or _FOREIGN_SYNTAX.search(path):
            raise ValueError(
                f"keep has {path!r}, which is not a dotted path. Join keys with dots, and write "
                "an index or * for a list, as in 'data.*.sku'."
            )
    return paths


def pin_path(root: PayloadField, payload: Any, path: str, budget: int) -> str | None:
    """Mark the nodes on `path` under `root`, the structure of `payload`.

    Returns what is wrong if `path` names a key or an index that no value at that level has.
    """
    problems: list[str] = []
    if _pin_node(root, [payload], path, budget, problems):
        return None
    return problems[0] if problems else None  # An empty list or a null is not a mistake.


def iter_pinned_nodes(node: PayloadField) -> Iterator[PayloadField]:
    """Yield `node` and its descendants that are on a kept path."""
    if node.is_pinned:
        yield node
        for child in (*node.children.values(), *filter(None, [node.item])):
            yield from iter_pinned_nodes(child)


def omit_unpinned_fields(root: PayloadField) -> None:
    """Remove the fields that are neither on a kept path nor inside a kept value."""
    for node in iter_pinned_nodes(root):
        if not node.is_path_end:
            node.children = {key: child for key, child in node.children.items() if child.is_pinned}


def _pin_node(
    node: PayloadField, values: list[Any], path: str, budget: int, problems: list[str]
) -> bool:
    """Pin `node` if `path` matches under any of its `values`, and return whether it does."""
    if not path:
        node.is_pinned = node.is_path_end = True
        return True
    if node.depth >= MAX_DEPTH:
        return False
    objects = [value for value in values if isinstance(value, dict)]
    collections: list[Any] = [value for value in values if isinstance(value, list | tuple)]
    if node.is_record_map:
        objects, collections = [], collections + objects
    is_dotted_key = any(path in value for value in objects)  # Such as `@odata.nextLink`.
    step, _, remainder = (path, "", "") if is_dotted_key else path.partition(".")

    is_matched, has_step = False, False
    for key in _match_keys(objects, step, budget):
        cells = [value[key] for value in objects if key in value]
        child = node.children.get(key) or _infer_child(node, str(format_key(key)), cells, budget)
        has_step = True
        if _pin_node(child, cells, remainder, budget, problems):
            node.children[key], child.min_detail = child, 0
            is_matched = True
    labels, items = _match_items(collections, step)
    if items:
        is_wildcard = step == WILDCARD
        if is_wildcard and len(collections) == 1:
            labels = _find_sparse_labels(collections[0], remainder)
        item_node = node.item or _infer_child(node, node.name, items, budget)
        has_step = True
        if _pin_node(item_node, items, remainder, budget, problems):
            node.item, is_matched = item_node, True
            node.keeps_all_items |= is_wildcard and not labels
            node.kept_labels += tuple(labels)
    if not has_step and any(value not in (None, [], {}, ()) for value in values):
        problems.append(_describe_missing_step(step, objects, collections))
    node.is_pinned |= is_matched
    return is_matched


def _match_keys(objects: list[Any], step: str, budget: int) -> list[Any]:
    """Return the keys of `objects` that `step` selects. More than `budget` could never fit."""
    if step == WILDCARD:
        keys = dict.fromkeys(key for value in objects for key in islice(value, budget))
    else:
        keys = dict.fromkeys(key for value in objects for key in _match_labels(value, step))
    return [key for key in islice(keys, budget) if format_key(key) is not None]


def _match_items(collections: list[Any], step: str) -> tuple[list[Any], list[Any]]:
    """Return the labels that `step` names in `collections`, and the items that it selects."""
    if step == WILDCARD:
        groups = (each.values() if isinstance(each, dict) else each for each in collections)
        return [], [item for group in groups for item in group]
    matches = [(label, each[label]) for each in collections for label in _match_labels(each, step)]
    return list(dict.fromkeys(label for label, _ in matches)), [item for _, item in matches]


def _find_sparse_labels(collection: Any, path: str) -> list[Any]:
    """Return the labels of the items of `collection` that have `path`, if few of them do."""
    entries = collection.items() if isinstance(collection, dict) else enumerate(collection)
    max_count = int(MAX_SPARSE_SHARE * len(collection))
    matches = (label for label, item in entries if _has_path(item, path))
    labels = list(islice(matches, max_count + 1))
    return labels if len(labels) <= max_count else []


def _has_path(value: Any, path: str) -> bool:
    if not path or (isinstance(value, dict) and path in value):
        return True
    if not isinstance(value, dict | list | tuple):
        return False
    step, _, remainder = path.partition(".")
    return any(_has_path(item, remainder) for item in _match_items([value], step)[1])


def _match_labels(container: Any, step: str) -> list[Any]:
    """Return the key or the index of `container` that `step` names, if there is one."""
    if isinstance(container, dict) and step in container:
        return [step]
    if not _INDEX.fullmatch(step):
        return []
    labels = container if isinstance(container, dict) else range(-len(container), len(container))
    return [int(step)] if int(step) in labels else []


def _infer_child(parent: PayloadField, name: str, values: list[Any], budget: int) -> PayloadField:
    """Return the node for `values`, which the sample of `parent` did not include."""
    child = PayloadField(name, values[:SAMPLE_SIZE], parent.depth + 1, parent.is_repeated)
    rank_fields(expand_fields(child, budget))
    return child


def _describe_missing_step(step: str, objects: list[Any], collections: list[Any]) -> str:
    if any(objects):
        keys = islice((str(key) for value in objects for key in value), MAX_COMPARED_KEYS)
        return f"there is no key {step!r}. The nearest is {find_closest_match(step, set(keys))!r}."
    if any(collections):
        return f"{step!r} selects no item. Write * for every item."
    return f"the value before {step!r} is not an object or a list."
