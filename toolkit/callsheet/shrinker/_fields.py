"""Infer a payload's structure from a sample whose size depends on the budget, not the payload."""

import math
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import filterfalse, islice
from typing import Any

from callsheet._text import split_words
from callsheet.shrinker._markers import format_key

MAX_DEPTH = 40
SAMPLE_SIZE = 16

_SCALAR_TYPES = {str, int, float, bool, type(None)}


@dataclass(slots=True)
class PayloadField:
    """One node of a payload's structure. All the records of a list share the same nodes."""

    name: str
    values: list[Any]  # A sample of the values at this node.
    depth: int = 0
    is_repeated: bool = False  # Whether it is inside a list of several items.
    children: dict[Any, PayloadField] = field(default_factory=dict)  # An object's fields.
    item: PayloadField | None = None  # A list's items.
    is_record_map: bool = False  # Whether it is an object that maps ids to similar records.
    identifier_key: Any = None  # The child that identifies a record.
    texts: tuple[str, ...] = ()  # The sampled scalars as text, for ranking.
    mean_length: float = 1  # The mean number of items in a list.
    size: float = 1  # An estimate of the number of scalars under it.
    min_detail: float = 0  # The lowest level of detail at which it is shown.
    is_pinned: bool = False  # Whether it is on a kept path, and so shown whenever its parent is.
    is_path_end: bool = False  # Whether a kept path ends at it.
    keeps_all_items: bool = False  # Whether a kept path has `*` for its items.
    kept_labels: tuple[Any, ...] = ()  # The indexes or keys of the items that kept paths name.


def infer_fields(payload: Any, budget: int, max_depth: int = MAX_DEPTH) -> PayloadField:
    """Return the structure of `payload`."""
    return expand_fields(PayloadField("", [payload]), budget, max_depth)


def expand_fields(root: PayloadField, budget: int, max_depth: int = MAX_DEPTH) -> PayloadField:
    """Build the tree under `root` breadth first, until its sample is large relative to `budget`."""
    queue, sampled_count = deque([root]), 0
    while queue and sampled_count < 4000 + 2 * budget and queue[0].depth < max_depth:
        children = _expand_field(queue.popleft(), budget)
        sampled_count += sum(len(child.values) for child in children)
        queue += children
    return root


def sample_keys(value: dict[Any, Any], count: int) -> list[Any]:
    """Return the first `count` keys of `value` and its last few, which often hold a cursor."""
    if len(value) <= count + SAMPLE_SIZE:
        return list(value)
    last_keys = list(islice(reversed(value), SAMPLE_SIZE))
    return [*islice(value, count), *reversed(last_keys)]


def get_key_words(name: str) -> tuple[str, ...]:
    """Return the lower-case words of the key `name`, without any number at the end of a word."""
    return _split_key(name[:100])


@lru_cache(maxsize=4096)
def _split_key(name: str) -> tuple[str, ...]:
    return tuple(filter(None, (word.rstrip("0123456789") for word in split_words(name))))


def _expand_field(parent: PayloadField, budget: int) -> list[PayloadField]:
    """Create and return the nodes directly under `parent`."""
    if _SCALAR_TYPES.issuperset(map(type, parent.values)):
        return []
    containers = [value for value in parent.values if isinstance(value, (dict, list, tuple))]
    objects = [value for value in containers if isinstance(value, dict)]
    lists = [value for value in containers if not isinstance(value, dict)]
    if objects and _is_record_map(objects[0]):
        parent.is_record_map = True
        lists += [list(islice(record_map.values(), budget)) for record_map in objects]
        objects = []
    columns: dict[Any, list[Any]] = {}
    key_count = 100 + budget // (6 * len(objects) or 1)
    for record in objects:
        for key in sample_keys(record, key_count):
            columns.setdefault(key, []).append(record[key])
    for key, values in columns.items():
        name = None if isinstance(key, str) and len(key) > budget / 2 else format_key(key)
        if name is not None:
            parent.children[key] = PayloadField(name, values, parent.depth + 1, parent.is_repeated)
    if not lists:
        return list(parent.children.values())
    items = [item for sequence in lists for item in _sample_items(sequence, len(lists), budget)]
    is_repeated = parent.is_repeated or len(items) > len(set(map(type, items)))
    parent.item = PayloadField(parent.name, items, parent.depth + 1, is_repeated)
    parent.mean_length = sum(map(len, lists)) / len(lists)
    return [*parent.children.values(), parent.item]


def _sample_items(items: Any, list_count: int, budget: int) -> list[Any]:
    """Return evenly spaced `items`, and any early record with a key that those lack."""
    sample = list(items[:: math.ceil(len(items) / (SAMPLE_SIZE // list_count + 1)) or 1])
    known_keys = set().union(*[item for item in sample if isinstance(item, dict)])
    early_records = [item for item in items[: budget // (20 * list_count)] if type(item) is dict]
    for record in filterfalse(known_keys.issuperset, early_records):
        known_keys.update(record)
        sample.append(record)
    return sample[: 2 * SAMPLE_SIZE]


def _is_record_map(value: dict[Any, Any]) -> bool:
    """Return whether `value` maps ids or dates to records that start with the same keys."""
    if len(value) < 4:
        return False
    records = [value[key] for key in sample_keys(value, SAMPLE_SIZE)]
    if not all(isinstance(record, dict) and record for record in records):
        return False
    return len({tuple(islice(record, 3)) for record in records[:4]}) == 1
