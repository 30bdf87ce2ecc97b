"""Truncate a payload to one level of detail.

A field is shown if the level reaches its `min_detail`. The remainder of the level is passed down,
and determines how many items of a list, how many of their fields and how much text are shown.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from callsheet.shrinker import _markers as markers
from callsheet.shrinker._columns import (
    MISSING,
    CellPath,
    are_all_objects,
    get_cell,
    get_column,
    is_constant,
)
from callsheet.shrinker._fields import MAX_DEPTH, PayloadField, infer_fields, sample_keys
from callsheet.shrinker._outliers import Outlier, Severity, find_outliers
from callsheet.shrinker._ranking import URL_PREFIXES, is_opaque_key, rank_fields

MIN_DETAIL_STEP = 0.01  # The smallest difference in detail that the search distinguishes.
DETAIL_PER_DOUBLING = 0.5  # The detail that the items of a list lose when their number doubles.
SHORT_LIST_LENGTH = 16  # So few scalars are probably one value, such as a point or a set of tags.
MAX_GRID_WIDTH = 50  # The longest list of scalars that is kept whole inside another list.
SHORT_TEXT_LENGTH = 100  # Truncating less than this saves little more than the marker costs.
MAX_FLATTENED_ITEMS = 4  # The items of a nested list that may become columns.
SMALL_BUDGET = 400  # Below this, a single row leaves no space for an exceptional one.
MAX_COMPLETED_LENGTH = 30  # A list this short is worth showing to its end.
LEADING_ROW_COUNT = 5  # In a longer one, columns are worth more than further rows.
MAX_EXCEPTION_CELLS = 4  # The exceptional cells that are shown for one row.


class BudgetExceededError(Exception):
    """The output is already over the budget, so this level of detail is abandoned."""


@dataclass
class ListStatistics:
    """Facts about all the items of one list. They are shared by every level of detail."""

    collection: Any  # A list, or an object that maps ids to records.
    name: str
    _constant_columns: dict[CellPath, bool] = field(default_factory=dict)

    @cached_property
    def items(self) -> Sequence[Any]:
        is_map = isinstance(self.collection, dict)
        return list(self.collection.values()) if is_map else self.collection

    @cached_property
    def labels(self) -> Sequence[Any]:
        """Each item's key or index."""
        is_map = isinstance(self.collection, dict)
        return list(self.collection) if is_map else range(len(self.collection))

    @cached_property
    def outliers(self) -> list[Outlier]:
        return find_outliers(self.items, self.name) if len(self.items) > 1 else []

    def is_constant_column(self, path: CellPath) -> bool:
        """Return whether every item has the same scalar, or a list of one length, at `path`."""
        if path not in self._constant_columns:
            cells = get_column(self.items, path)
            if isinstance(cells[0], list):
                cells = [len(cell) if isinstance(cell, list) else None for cell in cells]
            self._constant_columns[path] = is_constant(cells)
        return self._constant_columns[path]


class _Column(NamedTuple):
    path: CellPath
    cells: Sequence[Any]
    node: PayloadField
    detail: float
    flattened_count: int = 0  # For a column of lists: how many of their items have own columns.


@dataclass
class _Table:
    columns: dict[CellPath, list[Any]] = field(default_factory=dict)
    constants: dict[CellPath, Any] = field(default_factory=dict)
    omits_nested_keys: bool = False

    def get_cell(self, row_index: int, path: CellPath) -> Any:
        """Return the value that the table shows at `path` in a row, or `MISSING`."""
        if path in self.constants:
            return self.constants[path]
        for length in range(len(path), 0, -1):
            if cells := self.columns.get(path[:length]):
                return get_cell(cells[row_index], path[length:])
        return MISSING


class Truncator:
    """One attempt to fit a payload into `budget` characters.

    `statistics` caches each list's `ListStatistics` by the list's `id`, between attempts.
    If `is_keep_strict`, every value at a kept path is shown whole, whatever the detail.
    """

    def __init__(
        self, budget: int, statistics: dict[int, ListStatistics], *, is_keep_strict: bool
    ) -> None:
        self._is_keep_strict = is_keep_strict
        self.marginal_fields: list[PayloadField] = []  # Those that the detail only just reaches.
        self._budget = budget
        self._remaining = budget
        self._statistics = statistics
        self._item_counts: dict[tuple[int, bool], int] = {}

    def truncate(self, value: Any, node: PayloadField, detail: float) -> Any:
        """Return as much of `value`, whose structure is `node`, as `detail` allows."""
        if self._is_whole(node):
            return self._copy_whole(value, node.depth)
        self._charge(2)
        if isinstance(value, str):
            text = self._truncate_text(value, node, detail)
            self._charge(len(text))
            return text
        if isinstance(value, dict) and not node.is_record_map:
            return self._truncate_object(value, node, detail)
        if isinstance(value, (dict, list, tuple)):
            return self._truncate_collection(value, node, detail)
        return _convert_scalar(value)

    def _copy_whole(self, value: Any, depth: int) -> Any:
        """Return all of `value`, escaped so that no part of it resembles a marker."""
        self._charge(len(value) + 2 if isinstance(value, str) else 1)
        if depth > MAX_DEPTH:
            raise BudgetExceededError
        if isinstance(value, str):
            return markers.truncate_text(value, len(value))
        if isinstance(value, list | tuple):
            return [self._copy_whole(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            return _convert_scalar(value)
        entries = ((markers.format_key(key), child) for key, child in value.items())
        copy = {
            name: self._copy_whole(child, depth + 1) for name, child in entries if name is not None
        }
        return copy | markers.build_count_entry(len(copy), len(value))

    def _charge(self, character_count: int) -> None:
        self._remaining -= character_count
        if self._remaining < 0:
            raise BudgetExceededError

    def _truncate_text(self, text: str, node: PayloadField, detail: float) -> str:
        """Truncate prose only. An id, a cursor or a URL is whole or omitted."""
        if node.depth == 0:
            return markers.truncate_text(text, min(self._budget, int(_exp2(4 * detail + 3))))
        if len(text) > SHORT_TEXT_LENGTH and _is_prose(text) and not is_opaque_key(node.name):
            limit = min(self._budget, int(SHORT_TEXT_LENGTH * _exp2(detail / 2)))
            return markers.truncate_text(text, len(text) if len(text) <= limit else limit - 25)
        return markers.truncate_text(text, 0 if len(text) > 0.9 * self._budget else len(text))

    def _truncate_object(
        self, value: dict[Any, Any], node: PayloadField, detail: float
    ) -> dict[str, Any]:
        """Truncate the fields in rank order, and return them in their original order."""
        truncated = {}
        for key, child, child_detail in self._select_children(node, detail):
            if key in value:
                self._charge(len(child.name))
                truncated[key] = self.truncate(value[key], child, child_detail)
        keys = [*sample_keys(value, 100 + self._budget), *truncated]  # The sample may lack a key.
        shown = {node.children[key].name: truncated[key] for key in keys if key in truncated}
        return shown | markers.build_count_entry(len(shown), len(value))

    def _select_children(
        self, node: PayloadField, detail: float
    ) -> Iterator[tuple[Any, PayloadField, float]]:
        """Yield the key, node and remaining detail of each child that `detail` reaches."""
        for key, child in node.children.items():
            child_detail = detail - child.min_detail
            if child_detail >= 0 or (child.is_pinned and not child.min_detail):
                if child.min_detail and child_detail <= MIN_DETAIL_STEP:
                    self.marginal_fields.append(child)
                yield key, child, child_detail

    def _choose_item_count(self, length: int, node: PayloadField, detail: float) -> int:
        if self._is_keep_strict and node.keeps_all_items:
            if length > self._remaining:
                raise BudgetExceededError
            return length
        if not node.item or detail < 0:
            return 0
        count = int(_exp2(detail / 2 if node.is_repeated else detail + 0.5))
        if length <= SHORT_LIST_LENGTH and all(map(_is_short_scalar, node.item.values)):
            count = length
        # Lists of equal length may be parallel columns, so they all end at the same index.
        key = (length, node.is_repeated)
        return self._item_counts.setdefault(key, min(count, length, self._budget))

    def _truncate_collection(self, value: Any, node: PayloadField, detail: float) -> Any:
        """Return the first items of a list or of a record map, and its exceptional rows."""
        count, item_node = self._choose_item_count(len(value), node, detail), node.item or node
        items = list(islice(value.values() if isinstance(value, dict) else value, count))
        item_detail = detail - DETAIL_PER_DOUBLING * math.log2(count or 1)
        if not (self._is_keep_strict and node.keeps_all_items):
            item_detail = max(0, item_detail) + _compute_column_bonus(count, len(value))
        cell_node = item_node.item
        is_grid = cell_node and not (cell_node.item or cell_node.children)
        if is_grid and item_node.mean_length <= min(MAX_GRID_WIDTH, self._budget / 20):
            # A list of lists of scalars is a spreadsheet, so its rows keep their width.
            width = int(item_node.mean_length)
            self._item_counts.setdefault((width, item_node.is_repeated), width)
        if id(value) not in self._statistics:
            self._statistics[id(value)] = ListStatistics(value, node.name)
        statistics = self._statistics[id(value)]

        kept_rows = self._list_kept_rows(value, node, count, min(item_detail, detail))
        has_records = item_node.children and not item_node.item and not self._is_whole(item_node)
        if count > 1 and has_records and are_all_objects(items):
            table = self._build_table(items, item_node, item_detail, statistics)
            rows = list(map(list, zip(*table.columns.values(), strict=True)))
            exceptions = self._list_exceptions(statistics, item_node, count, table, detail)
            header = self._build_header(table, items) | kept_rows | exceptions
            return header | {markers.ROWS_KEY: _build_container(rows, value, {})}
        rows = [self.truncate(item, item_node, item_detail) for item in items]
        exceptions = self._list_exceptions(statistics, item_node, count, rows, detail)
        return _build_container(rows, value, kept_rows | exceptions)

    def _is_whole(self, node: PayloadField) -> bool:
        return self._is_keep_strict and node.is_path_end

    def _list_kept_rows(
        self, collection: Any, node: PayloadField, shown_count: int, detail: float
    ) -> dict[str, Any]:
        """Return the entry for the items that kept paths name, after the first `shown_count`."""
        if not (node.kept_labels and node.item):
            return {}
        if isinstance(collection, dict):
            shown_keys = set(islice(collection, shown_count))
            labels = [
                key for key in node.kept_labels if key in collection and key not in shown_keys
            ]
        else:
            indexes = [label for label in node.kept_labels if isinstance(label, int)]
            indexes = [index + len(collection) if index < 0 else index for index in indexes]
            labels = [index for index in indexes if shown_count <= index < len(collection)]
        if not self._is_keep_strict:
            del labels[shown_count:]
        rows = {
            name: self.truncate(collection[label], node.item, detail)
            for label in labels
            if (name := markers.format_key(label)) is not None
        }
        return {markers.KEPT_KEY: rows} if rows else {}

    def _build_table(
        self, records: list[Any], node: PayloadField, detail: float, statistics: ListStatistics
    ) -> _Table:
        table = _Table()
        for column in self._iter_columns(_Column((), records, node, detail), table):
            path, cells = column.path, column.cells
            self._charge(len(column.node.name))
            if column.flattened_count:
                list_markers = [_mark_list(cell, column.flattened_count) for cell in cells]
                if is_constant(list_markers) and statistics.is_constant_column(path):
                    table.constants[path] = list_markers[0]
                else:
                    table.columns[path] = list_markers
            elif is_constant(cells) and statistics.is_constant_column(path):
                table.constants[path] = self.truncate(cells[0], column.node, column.detail)
            else:
                table.columns[path] = self._truncate_cells(column)
        if table.constants and not table.columns:  # A row needs at least one cell.
            path = next(iter(table.constants))
            self._charge(len(records) * len(str(table.constants[path])))
            table.columns[path] = [table.constants.pop(path)] * len(records)
        return table

    def _truncate_cells(self, column: _Column) -> list[Any]:
        cells = column.cells
        types = set(map(type, cells))
        # Fast paths for columns of short strings or of integers, which are never truncated.
        if types == {str} and max(map(len, cells)) <= min(SHORT_TEXT_LENGTH, self._budget / 2):
            if markers.is_plain_text(text := "".join(cells)):
                self._charge(len(text) + 2 * len(cells))
                return list(cells)
        elif types == {int} and max(map(int.bit_length, cells)) <= markers.MAX_INT_BITS:
            self._charge(2 * len(cells))
            return list(cells)
        return [self.truncate(cell, column.node, column.detail) for cell in cells]

    def _iter_columns(self, column: _Column, table: _Table) -> Iterator[_Column]:
        """Yield `column`, or its nested columns if its cells are all objects or all lists."""
        path, cells, node, detail, _ = column
        if self._is_whole(node) or not (node.children or node.item):
            yield column
            return
        present = (
            [cell for cell in cells if cell is not MISSING and cell is not None] if path else cells
        )
        if node.children and not node.item and are_all_objects(present):
            shown_keys = set()
            for key, child, child_detail in self._select_children(node, detail):
                shown_keys.add(key)
                child_column = _Column((*path, key), get_column(cells, (key,)), child, child_detail)
                yield from self._iter_columns(child_column, table)
            if path and not all(map(shown_keys.issuperset, present)):
                table.omits_nested_keys = True
        elif detail < 4 and not node.is_pinned and _is_record_list(node, present):
            # A few nested records are shorter as columns than as a table in every cell.
            assert node.item
            shown_count = 0
            for index in range(min(math.ceil(node.mean_length), MAX_FLATTENED_ITEMS)):
                if (item_detail := detail - 2 * math.log2(index + 1)) >= 0:
                    items = get_column(cells, (index,))
                    item_column = _Column((*path, index), items, node.item, item_detail)
                    yield from self._iter_columns(item_column, table)
                    shown_count += 1
            if any(len(cell) > shown_count for cell in present):
                yield column._replace(flattened_count=shown_count)
        else:
            yield column

    def _build_header(self, table: _Table, records: list[Any]) -> dict[str, Any]:
        name = markers.format_column_name
        header: dict[str, Any] = {markers.COLUMNS_KEY: list(map(name, table.columns))}
        if table.constants:
            header[markers.SAME_KEY] = {name(path): cell for path, cell in table.constants.items()}
        shown_keys = {path[0] for path in (*table.columns, *table.constants)}
        key_count = len(shown_keys.union(*records))
        if table.omits_nested_keys:
            header[markers.ELLIPSIS] = markers.NESTED_KEYS_MARKER
        return header | markers.build_count_entry(len(shown_keys), key_count)

    def _list_exceptions(
        self,
        statistics: ListStatistics,
        node: PayloadField,
        shown_count: int,
        shown: _Table | list[Any],
        detail: float,
    ) -> dict[str, Any]:
        """Return the entry that lists or counts the exceptional rows that `shown` hides."""
        if not statistics.outliers:
            return {}

        def is_shown(row_index: int, path: CellPath) -> bool:
            if row_index >= shown_count:
                return False
            if isinstance(shown, _Table):
                return shown.get_cell(row_index, path) is not MISSING
            return get_cell(shown[row_index], path) is not MISSING

        hidden_rows: dict[int, list[Outlier]] = {}
        for outlier in statistics.outliers:
            severity, _, row_index, path = outlier
            if severity is Severity.RARE_VALUE and len(path) > 1 and not is_shown(0, path):
                continue  # Nothing is implied about a nested field that no row shows.
            if not is_shown(row_index, path):
                hidden_rows.setdefault(row_index, []).append(outlier)
        if not hidden_rows:
            return {}
        entries: dict[str, Any] = {}
        # Rows that are shown only for a kept path leave no more space for exceptional ones.
        row_count = min(shown_count, int(_exp2(detail + 0.5))) if node.is_pinned else shown_count
        for row_index, outliers in hidden_rows.items():
            if len(entries) >= _get_exception_limit(outliers[0], row_count, self._budget):
                break
            if (label := markers.format_key(statistics.labels[row_index])) is not None:
                entries[label] = self._describe_row(statistics.items[row_index], node, outliers)
        entries |= markers.build_count_entry(len(entries), len(hidden_rows), "rows")
        return {markers.EXCEPTIONS_KEY: entries}

    def _describe_row(self, row: Any, node: PayloadField, outliers: list[Outlier]) -> Any:
        """Return the identifier and the exceptional cells of `row`, by column name."""
        paths = [outlier.path for outlier in outliers[:MAX_EXCEPTION_CELLS]]
        if () in paths:
            return self._truncate_cell(row, node.name)
        if node.identifier_key is not None and get_cell(row, (node.identifier_key,)) is not MISSING:
            paths.insert(0, (node.identifier_key,))
        cells = {markers.format_column_name(path): get_cell(row, path) for path in paths}
        return {name: self._truncate_cell(cell, name) for name, cell in cells.items()}

    def _truncate_cell(self, cell: Any, name: str) -> Any:
        """Truncate one exceptional cell. The payload's sample may lack its structure."""
        self._charge(len(name))
        node = PayloadField(name, [cell], depth=1)
        if isinstance(cell, (dict, list, tuple)):
            node = infer_fields(cell, self._budget, max_depth=3)
            rank_fields(node)
        return self.truncate(cell, node, 1.5)


def _convert_scalar(value: Any) -> Any:
    return markers.ABSENT_MARKER if value is MISSING else markers.sanitize_scalar(value)


def _exp2(exponent: float) -> float:
    return math.exp2(min(exponent, 40))


def _compute_column_bonus(row_count: int, length: int) -> float:
    """Return the extra detail for `row_count` shown items of a list that has `length`."""
    if length <= MAX_COMPLETED_LENGTH:
        return 0
    return min(1.2, 1.5 * math.log2(max(1, row_count / LEADING_ROW_COUNT)))


def _get_exception_limit(outlier: Outlier, shown_count: int, budget: int) -> int:
    """Return how many exceptional rows, up to the one with `outlier`, to list by `shown_count`."""
    is_informative = outlier.occurrence == 0 or outlier.row_index < shown_count
    if outlier.severity is Severity.FAILURE and is_informative:
        return shown_count // 2 if budget < SMALL_BUDGET else (shown_count + 1) // 2
    return (shown_count + 5) // 8


def _build_container(rows: list[Any], original: Any, exceptions: dict[str, Any]) -> Any:
    """Return `rows` in the container type of `original`, with `exceptions` and any marker."""
    if isinstance(original, dict):
        names = map(markers.format_key, original)
        named = {name: row for row, name in zip(rows, names, strict=False) if name is not None}
        return named | exceptions | markers.build_count_entry(len(named), len(original))
    items = [*rows, exceptions] if exceptions else list(rows)
    if len(rows) < len(original):
        items.append(markers.format_truncation_marker(len(rows), len(original), "items"))
    return items


def _mark_list(cell: Any, shown_count: int) -> Any:
    """Return the marker for the list `cell`, whose first `shown_count` items are columns."""
    if cell is MISSING:
        return markers.ABSENT_MARKER
    if not cell:
        return None if cell is None else []
    return markers.format_truncation_marker(min(shown_count, len(cell)), len(cell), "items")


def _is_record_list(node: PayloadField, cells: Sequence[Any]) -> bool:
    """Return whether `node` and `cells` hold only lists, and the sampled items are records."""
    if node.children or node.is_record_map or not (node.item and node.item.children):
        return False
    return all(isinstance(cell, list | tuple) for cell in cells)


def _is_short_scalar(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= 24
    return not isinstance(value, dict | list | tuple)


def _is_prose(text: str) -> bool:
    """Return whether `text` has spaces between words, or is in a script that needs none."""
    start = text[:200]
    has_words = " " in start or "\n" in start or not start.isascii()
    return has_words and not start.startswith(URL_PREFIXES)
