"""Fit a JSON payload into a budget, keep its most useful values, and mark what is omitted.

`_fields` infers the payload's structure from a sample, `_ranking` ranks its fields, `_keep` pins
the caller's paths, `_outliers` finds exceptional rows, and `_truncator` renders one level of detail
with the `_markers`. `_search` finds the highest level that fits.
"""

from collections.abc import Iterable
from typing import Any

from callsheet.shrinker._keep import validate_paths
from callsheet.shrinker._search import truncate_to_budget
from callsheet.shrinker._size import compact, sanitize_if_fits

__all__ = ["compact", "shrink"]


def shrink(payload: Any, budget: int = 4000, keep: Iterable[str] = ()) -> Any:
    """Return a JSON value whose `compact` form has at most `budget` characters.

    `payload` itself is returned if it fits, and is never modified. `keep` lists dotted paths, such
    as `data.*.sku`, whose values are kept before any other field; `*` is every item of a list.
    If they alone exceed `budget`, the result has only those fields, shortened and marked as usual.
    A malformed path raises `ValueError`, and one that matches nothing causes a warning.
    """
    if budget < 2:
        raise ValueError(f"budget is {budget}, but it must be at least 2 characters.")
    paths = validate_paths(keep)
    whole = sanitize_if_fits(payload, budget)
    return whole.value if whole else truncate_to_budget(payload, budget, keep=paths)
