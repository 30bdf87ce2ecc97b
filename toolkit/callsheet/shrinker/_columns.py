"""Read one field from every record of a list, with the loop in C where possible."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import repeat
from typing import Any

type CellPath = tuple[Any, ...]
"""The keys and indexes that lead from a record to one of its values."""

MISSING: Any = object()
"""The cell of a record that lacks the field."""


def get_cell(record: Any, path: CellPath) -> Any:
    """Return the value at `path` in `record`, or `MISSING`."""
    for step in path:
        if isinstance(record, dict):
            record = record.get(step, MISSING)
        elif isinstance(record, list | tuple) and type(step) is int and 0 <= step < len(record):
            record = record[step]
        else:
            return MISSING
    return record


def get_column(records: Sequence[Any], path: CellPath) -> Sequence[Any]:
    """Return the value at `path` in each of `records`, or `MISSING` where there is none."""
    for step in path:
        try:
            records = list(map(dict.get, records, repeat(step), repeat(MISSING), strict=False))
        except TypeError:  # Some record is not an object.
            records = [get_cell(record, (step,)) for record in records]
    return records


def are_all_objects(values: Sequence[Any]) -> bool:
    """Return whether each of `values` is a `dict`."""
    return all(map(isinstance, values, repeat(dict), strict=False))


def is_constant(cells: Sequence[Any]) -> bool:
    """Return whether all `cells` are one scalar of one type: `1`, `1.0` and `True` differ."""
    first = cells[0]
    if first is None or isinstance(first, str):
        return cells[-1] == first and cells.count(first) == len(cells)
    if not isinstance(first, int | float | Decimal) or len(set(map(type, cells))) > 1:
        return False
    return cells.count(first) == len(cells)
