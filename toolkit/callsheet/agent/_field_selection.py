"""Select fields from a stored result by name, for `read_more`.

A model does not see the keys that were omitted, so a name matches at any depth, in any letter case
and with any separators. If no key has that name, the keys that contain its words match.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from callsheet._core.result import CallFailed, Exit, build_call_error
from callsheet._text import find_closest_match, split_words
from callsheet.shrinker._fields import PayloadField, infer_fields
from callsheet.shrinker._ranking import rank_fields

MAX_LISTED_FIELDS = 40
MAX_COMPARED_FIELDS = 1000
SAMPLE_BUDGET = 4000  # Sets the size of the sample in which identifiers are found.

type _FieldPath = tuple[str, ...]
"""The keys that lead to a field. Lists add no step."""

_OMITTED: Any = object()


class Selection(NamedTuple):
    """A value with only the fields at `paths`, and the requested names that matched none."""

    value: Any
    unmatched_names: list[str]
    paths: set[_FieldPath]


def select_fields(value: Any, names: Sequence[str]) -> Selection:
    """Return `value` with only the fields that `names` match, and each record's identifier.

    Every list keeps its length, so offsets stay valid. Raises `CallFailed` if no name matches.
    """
    known_paths = _collect_paths(value)
    names = [name.strip() for text in names for name in text.split(",") if name.strip()]
    matches = {name: _match_name(name, known_paths) for name in names}
    paths = {path for group in matches.values() for path in group}
    if not paths:
        raise _build_unknown_field_error(names, known_paths)
    structure = infer_fields(value, SAMPLE_BUDGET)
    rank_fields(structure)
    prefixes = {path[:length] for path in paths for length in range(len(path))}
    selected = _Projection(paths, prefixes).project(value, (), structure, is_record=True)
    return Selection(selected, [name for name, group in matches.items() if not group], paths)


def list_dotted_paths(selection: Selection) -> list[str]:
    """Return the selected fields as `required` has them: relative to a record, `*` for a list."""
    records = selection.value if isinstance(selection.value, list) else [selection.value]
    paths = (path for each in records for path in _iter_dotted_paths(each, (), (), selection.paths))
    return list(islice(dict.fromkeys(paths), MAX_LISTED_FIELDS))


def _iter_dotted_paths(
    value: Any, path: _FieldPath, steps: tuple[str, ...], selected_paths: set[_FieldPath]
) -> Iterator[str]:
    """`steps` is the `path` of `value`, with a `*` for each list."""
    if path in selected_paths:
        yield ".".join(steps)
        return
    for child_path, child in _iter_children(path, value):
        step = "*" if isinstance(value, list) else child_path[-1]
        yield from _iter_dotted_paths(child, child_path, (*steps, step), selected_paths)


class _Projection(NamedTuple):
    paths: set[_FieldPath]
    prefixes: set[_FieldPath]

    def project(
        self, value: Any, path: _FieldPath, node: PayloadField | None, *, is_record: bool = False
    ) -> Any:
        """Return the selected part of `value`, which is at `path` and has the structure `node`."""
        if path in self.paths:
            return value
        if path not in self.prefixes or not isinstance(value, dict | list):
            return value if is_record else _OMITTED
        item_node = node.item if node else None
        if isinstance(value, list):
            return [self.project(item, path, item_node, is_record=True) for item in value]
        label_key = node.identifier_key if node and is_record else None
        selected = {}
        for key, child in value.items():
            child_node = node.children.get(key, item_node) if node else None
            part = child if key == label_key else self.project(child, (*path, key), child_node)
            if part is not _OMITTED:
                selected[key] = part
        return selected


def _collect_paths(value: Any) -> list[_FieldPath]:
    """Return the path of every field under `value`, shallowest first."""
    paths: dict[_FieldPath, None] = {}
    level: list[tuple[_FieldPath, Any]] = [((), value)]
    while level:
        level = [pair for path, each in level for pair in _iter_children(path, each)]
        paths |= dict.fromkeys(path for path, _ in level if path)
    return list(paths)


def _iter_children(path: _FieldPath, value: Any) -> Iterator[tuple[_FieldPath, Any]]:
    if isinstance(value, dict):
        yield from (((*path, key), child) for key, child in value.items())
    elif isinstance(value, list):
        yield from ((path, item) for item in value)


def _match_name(name: str, paths: list[_FieldPath]) -> list[_FieldPath]:
    """Return the `paths` that `name` selects, by the strictest rule that selects any."""
    if exact := [path for path in paths if path[-1] == name]:
        return exact
    steps = [step for step in name.replace("/", ".").split(".") if step.strip("*0123456789")]
    while steps:
        spelling = _normalize_name("".join(steps))
        if matches := [path for path in paths if _has_suffix(path, spelling)]:
            return matches
        if steps[0] != "data" or len(steps) == 1:  # The result's own `data` key is optional.
            break
        del steps[0]
    words = set(split_words(" ".join(steps)))
    return [path for path in paths if words and words <= set(split_words(path[-1]))]


def _has_suffix(path: _FieldPath, spelling: str) -> bool:
    """Return whether the last keys of `path` together have the normalized `spelling`."""
    for key in map(_normalize_name, reversed(path)):
        if not spelling.endswith(key):
            return False
        if not (spelling := spelling.removesuffix(key)):
            return bool(key)
    return False


def _normalize_name(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def _build_unknown_field_error(names: list[str], paths: list[_FieldPath]) -> CallFailed:
    keys = list(dict.fromkeys(path[-1] for path in islice(paths, MAX_COMPARED_FIELDS)))
    requested = ", ".join(names)[:100]
    expected = f"any of {', '.join(keys[:MAX_LISTED_FIELDS])}" if keys else "none: it has no fields"
    problem = {
        "argument": "fields",
        "expected": expected,
        "nearest": find_closest_match(requested, keys),
    }
    message = f"The result has no field {requested!r}."
    advice = "Call read_more again with other fields, or with the token alone."
    return build_call_error(Exit.INVALID, "invalid-arguments", message, advice, problems=[problem])
