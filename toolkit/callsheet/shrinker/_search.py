"""Search for the highest level of detail at which a payload fits its budget."""

import math
import warnings
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from callsheet.shrinker._fields import PayloadField, infer_fields
from callsheet.shrinker._keep import iter_pinned_nodes, omit_unpinned_fields, pin_path
from callsheet.shrinker._markers import ELLIPSIS
from callsheet.shrinker._ranking import rank_fields
from callsheet.shrinker._size import compact
from callsheet.shrinker._truncator import (
    MIN_DETAIL_STEP,
    BudgetExceededError,
    ListStatistics,
    Truncator,
)

MAX_ROUNDS = 4
PINNED_DETAIL = -1.0  # The level that shows only the kept paths.
MAX_DETAIL = 200  # Far above the level at which the output stops changing.
MAX_ESTIMATES = 5  # Extrapolation steps before the search falls back to bisection.
TARGET_FILL = 0.97  # The search ends when the output uses this share of the budget.
LONG_TABLE_ROWS, LONG_TABLE_FILL = 40, 0.9  # A few more rows are not worth another attempt.
MIN_FILL = 0.85  # Below this share, the search is repeated without the fields that blocked it.


class _Candidate(NamedTuple):
    detail: float
    value: Any
    size: int


def truncate_to_budget(
    payload: Any, budget: int, *, keep: Sequence[str] = (), required: Sequence[str] = ()
) -> Any:
    """Shorten `payload`, which is known to exceed `budget`, to the highest detail that fits.

    Every value at a path in `keep` comes before any other. A path in `required` is weaker: it is
    shown in each record that is shown.
    """
    search = _DetailSearch(payload, budget)
    for path in (*keep, *required):
        if (problem := pin_path(search.root, payload, path, budget)) and path in keep:
            # Not an error, since a response may lack an optional field.
            warnings.warn(f"keep has {path!r}, which matches nothing: {problem}", stacklevel=3)
    best = None
    if keep and search.root.is_pinned:
        best = search.find_best_with_kept_values()
        if not best:
            omit_unpinned_fields(search.root)
    best = best or search.find_best()
    if search.root.is_pinned and not (best and best.detail >= 0) and not search.is_keep_strict:
        # Not even one record's pinned fields fit, so they are added one at a time.
        omit_unpinned_fields(search.root)
        for node in iter_pinned_nodes(search.root):
            for index, child in enumerate(node.children.values()):
                child.min_detail = 2 * MIN_DETAIL_STEP * index
        best = search.find_best()
    return best.value if best else ELLIPSIS if budget > 2 else ""


class _DetailSearch:
    def __init__(self, payload: Any, budget: int) -> None:
        self.root = infer_fields(payload, budget)
        rank_fields(self.root)
        self._payload = payload
        self._budget = budget
        self._statistics: dict[int, ListStatistics] = {}
        self.is_keep_strict = False

    def find_best_with_kept_values(self) -> _Candidate | None:
        """Return the best candidate that has every kept value whole, if those alone fit."""
        self.is_keep_strict = True
        candidate, _ = self._render(PINNED_DETAIL)
        self.is_keep_strict = candidate.size <= self._budget
        return self.find_best(candidate) if self.is_keep_strict else None

    def find_best(self, start: _Candidate | None = None) -> _Candidate | None:
        """Return the most detailed candidate that fits, which is at least `start`."""
        best = start or _Candidate(PINNED_DETAIL, None, 0)
        for _ in range(MAX_ROUNDS):
            best, blocking_fields = self._search_above(best)
            if not blocking_fields or best.size >= MIN_FILL * self._budget:
                break
            for field in blocking_fields:
                field.min_detail = math.inf
        return best if best.size else None

    def _search_above(self, best: _Candidate) -> tuple[_Candidate, list[PayloadField]]:
        """Search above `best` by extrapolation, and then by bisection.

        Returns the last candidate that fit, and the fields that a higher level would add.
        """
        upper_bound, estimate_count = math.inf, 0
        detail, target_fill = best.detail + 1, TARGET_FILL
        if not best.size and (row_count := _estimate_row_count(self.root, self._budget)):
            detail = math.log2(row_count) - 0.5
            target_fill = LONG_TABLE_FILL if row_count >= LONG_TABLE_ROWS else TARGET_FILL
        blocking_fields: list[PayloadField] = []
        while detail < MAX_DETAIL and upper_bound - best.detail > MIN_DETAIL_STEP:
            candidate, marginal_fields = self._render(detail)
            if candidate.size > self._budget:
                upper_bound, blocking_fields = detail, marginal_fields
            else:
                best = candidate
                if best.size >= target_fill * self._budget:
                    return best, []
            # A list doubles in length with each unit of detail, so the size is roughly exponential.
            detail += math.log2((1 + TARGET_FILL) / 2 * self._budget / candidate.size)
            estimate_count += 1
            if estimate_count > MAX_ESTIMATES or not best.detail < detail < upper_bound:
                step = max(2, best.detail / 2)
                detail = min(best.detail + step, (best.detail + upper_bound) / 2)
        return best, blocking_fields

    def _render(self, detail: float) -> tuple[_Candidate, list[PayloadField]]:
        """Return the candidate at `detail`, and the fields that `detail` only just reaches."""
        truncator = Truncator(self._budget, self._statistics, is_keep_strict=self.is_keep_strict)
        try:
            value = truncator.truncate(self._payload, self.root, detail)
        except BudgetExceededError:
            return _Candidate(detail, None, 2 * self._budget), truncator.marginal_fields
        return _Candidate(detail, value, len(compact(value))), truncator.marginal_fields


def _estimate_row_count(node: PayloadField, budget: int) -> float | None:
    """Return how many whole rows fit `budget`, if `node` is mostly a list of flat records."""
    while node.children:
        node = max(node.children.values(), key=attrgetter("size"))
    if not node.item or not node.item.children or node.item.size > len(node.item.children):
        return None
    columns = [child.texts for child in node.item.children.values() if len(set(child.texts)) > 1]
    row_size = len("[]") + sum(len("".join(texts)) / len(texts) + 2 for texts in columns)
    row_count = TARGET_FILL * budget / row_size
    return row_count if 2 <= row_count < node.mean_length else None
