"""Rank each field by its usefulness. A field with a lower rank is shown first."""

import math
import re
from collections.abc import Callable
from typing import Any

from callsheet.shrinker._fields import PayloadField, get_key_words
from callsheet.shrinker._markers import sanitize_scalar

ENVELOPE_RANK, IDENTIFIER_RANK, DEFAULT_RANK, NOISE_RANK = -2.0, 1.0, 3.0, 10.0
LABEL_RANK, DATE_RANK, SECONDARY_RANK = 1.0, 2.0, 4.5
REFERENCE_DELAY = 0.7  # The detail between a nested object's label and its other fields.
DUPLICATE_DELAY = 1.5
NESTED_LIST_PENALTY = 4  # A list in every record is expensive.

# The rank that a word in a key gives its value, in any API.
WORDS_BY_RANK = {
    0.0: "name title subject headline currency",  # An amount misleads without its currency.
    0.5: "id key number",
    1.0: "status state amount price total error message code type date time timestamp created "
    "value text summary label email username login symbol",
    2.0: "count description content body updated modified published start end due size "
    "score result reason version quantity balance cost rate category kind level priority rating "
    "duration author user owner role phone address location city country "
    "assignee assigned customer sender recipient from to artist place region ip host "
    "active enabled closed completed finished expires expiry released severity stage phase "
    "distance temperature speed weight length volume percent percentage progress rank fee year "
    "views likes followers comments downloads votes language",
    SECONDARY_RANK: "allow can permission setting config option feature capability internal raw "
    "template format schema encoding color colour style layout locale offset gmt",
    NOISE_RANK: "url uri href link self etag hash checksum avatar icon thumbnail thumb html",
}
WORD_RANKS = {word: rank for rank, words in WORDS_BY_RANK.items() for word in words.split()}
WORD_RANKS |= {f"{word}s": rank for word, rank in WORD_RANKS.items() if word != "id"}  # Plurals.
ID_WORDS = {"id", "ids", "uuid", "guid", "identifier", "key", "no", "num", "ref", "sku"}
CURSOR_WORDS = {
    "cursor", "next", "token", "after", "marker", "continue", "continuation", "scroll", "bookmark",
}  # fmt: skip
LABEL_WORDS = {"name", "title", "subject", "headline", "summary", "label", "login", "username"}
DATE_WORDS = {"at", "on", "date", "time", "timestamp", "created", "updated", "modified"}
ENVELOPE_WORDS = {"more", "page", "pages", "offset", "error", "ok", "success"}

_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")

# The rank of a value whose key has no known word. The first matching pattern is used.
VALUE_PATTERN_RANKS = [
    (re.compile(r"True|False"), 3.7),  # A flag.
    (re.compile(r"-?\d+\.\d{1,4}"), 2.0),  # A measurement or a sum of money.
    (_DATE, 2.1),
    (re.compile(r"\S+ .{1,80}"), 1.0),  # A short phrase.
    (re.compile(r"[A-Za-z_]{2,20}"), 2.2),  # One word, often a state or a category.
]
URL_PREFIXES = ("http://", "https://")
_DIGEST = re.compile(r"[0-9a-f]{64,}")  # A hash under a key that does not say so.


def is_opaque_key(name: str) -> bool:
    """Return whether the key `name` holds an id or a cursor, which must not be truncated."""
    words = get_key_words(name)
    return not CURSOR_WORDS.isdisjoint(words) or not ID_WORDS.isdisjoint(words[-1:])


def rank_fields(field: PayloadField) -> float:
    """Sort the descendants of `field` by rank, and return the lowest rank among them."""
    field.texts = _format_samples(field.values)
    ranks = [_rank_children(field)] if field.children else []
    if field.item:
        list_penalty = NESTED_LIST_PENALTY if field.is_repeated else 0
        ranks.append(rank_fields(field.item) + list_penalty)
        field.size = max(1, field.item.size * (1 if field.is_repeated else field.mean_length))
    if field.children and field.size <= 2 and _is_envelope(field):
        return ENVELOPE_RANK  # A wrapped cursor, such as {"next": {"href": ...}}.
    return min(ranks) if ranks else _rank_scalar(field)


def _rank_children(field: PayloadField) -> float:
    """Sort the children of `field`, set the `min_detail` of each, and return the lowest rank."""
    ranks = {key: rank_fields(child) for key, child in field.children.items()}
    field.size = sum(child.size for child in field.children.values())
    _promote_identifier(field, ranks)
    _adjust_sibling_ranks(field, ranks)
    _promote_first_match(field, ranks, _is_label, LABEL_RANK)
    _promote_first_match(field, ranks, _is_date, DATE_RANK)
    _promote_list_metadata(field, ranks)
    best = min(ranks.values())
    field.children = {key: field.children[key] for key in sorted(ranks, key=ranks.__getitem__)}
    for index, (key, child) in enumerate(field.children.items()):
        # Each earlier sibling adds a penalty, so a wide object cannot use the whole budget.
        child.min_detail = 0.6 * (ranks[key] - best + math.log2(1 + index / 6))
        if child.children and 2 * child.size < field.size:
            _reduce_to_label(child)
    _demote_nested_duplicates(field)
    return best


def _promote_first_match(
    field: PayloadField,
    ranks: dict[Any, float],
    matches: Callable[[PayloadField], bool],
    rank: float,
) -> None:
    """Lower to `rank` the best child that `matches`: a record needs one, whatever its length."""
    keys = [
        key for key, child in field.children.items() if matches(child) and _is_filled(child, field)
    ]
    if keys and ranks[best := min(keys, key=ranks.__getitem__)] < NOISE_RANK:
        ranks[best] = min(ranks[best], rank)


def _is_filled(child: PayloadField, parent: PayloadField) -> bool:
    """Return whether `child` is a scalar that most of the sampled records of `parent` have."""
    return 2 * (len(child.texts) - child.texts.count("")) > len(parent.values)


def _is_label(field: PayloadField) -> bool:
    """Return whether `field` is named like the text by which a person knows a record."""
    words = get_key_words(field.name)
    is_own = len(words) == 1 or words[:-1] in (("display",), ("full",))
    return is_own and words[-1] in LABEL_WORDS


def _is_date(field: PayloadField) -> bool:
    text = max(field.texts, default="")
    if _DATE.fullmatch(text):
        return True
    return (
        text.isdigit()
        and len(text) in (10, 13)
        and not DATE_WORDS.isdisjoint(get_key_words(field.name))
    )


def _reduce_to_label(reference: PayloadField) -> None:
    """Show a nested object, such as an author, by its label well before its other fields."""
    labels = [
        child for child in reference.children.values() if _is_label(child) and any(child.texts)
    ]
    if labels:
        for child in reference.children.values():
            child.min_detail += REFERENCE_DELAY
        labels[0].min_detail = 0


def _demote_nested_duplicates(field: PayloadField) -> None:
    """Delay each field of a nested object that repeats a column of `field` itself."""
    columns = {child.texts for child in field.children.values()}
    for child in field.children.values():
        for nested in child.children.values():
            if nested.texts in columns and len(set(nested.texts)) > 1:
                nested.min_detail += DUPLICATE_DELAY


def _promote_identifier(field: PayloadField, ranks: dict[Any, float]) -> None:
    """Lower the rank of one identifier per record, such as `id`, `order_no` or `sku`."""
    keys = [
        key
        for key, child in field.children.items()
        if ranks[key] < NOISE_RANK and _is_identifier(child)
    ]
    if keys:
        best = min(keys, key=ranks.__getitem__)
        ranks[best] = min(ranks[best], IDENTIFIER_RANK)
        field.identifier_key = best


def _is_identifier(field: PayloadField) -> bool:
    """Return whether `field` is named like an identifier and differs in every sampled record."""
    if (ID_WORDS | {"number", "code", "symbol"}).isdisjoint(get_key_words(field.name)[-1:]):
        return False
    return len(set(field.texts) - {""}) == len(field.values)


def _adjust_sibling_ranks(field: PayloadField, ranks: dict[Any, float]) -> None:
    """Adjust each child's rank for its index, its sparsity, its nesting and duplication."""
    seen_samples = set()
    for index, (key, child) in enumerate(field.children.items()):
        ranks[key] += 0.2 * math.log2(1 + index)  # APIs tend to put important fields first.
        ranks[key] += 3 * (1 - len(child.values) / len(field.values))  # Some records lack it.
        ranks[key] += _get_nesting_penalty(child, field)
        texts = child.texts
        if texts in seen_samples and (len(set(texts)) > 1 or len(texts[0]) > 5):
            ranks[key] += 2  # It repeats a sibling.
        seen_samples.add(texts)


def _promote_list_metadata(field: PayloadField, ranks: dict[Any, float]) -> None:
    """Rank the few scalars beside a long list as high as the list: they are its metadata."""
    largest_key, largest = max(field.children.items(), key=lambda pair: pair[1].size)
    if field.is_repeated or largest.mean_length < 10 or len(ranks) > 8:
        return
    for key, child in field.children.items():
        if child.size <= 2 and ranks[key] < NOISE_RANK:
            ranks[key] = min(ranks[key], ranks[largest_key])


def _get_nesting_penalty(child: PayloadField, parent: PayloadField) -> float:
    """Return the penalty for a container that holds only a small part of `parent`."""
    if not (child.item or child).children or _is_envelope(child):
        return 0
    smallness = min(1.3, math.log2(parent.size / child.size) / 2)
    # An object with many fields is a record, not a wrapper, so a large child is secondary.
    bulk_penalty = 2 if len(parent.children) > 12 and child.size > 50 else 0
    penalty = (2 if parent.is_repeated else 3) * smallness + bulk_penalty
    name_rank = _rank_name(child.name)
    if name_rank < DEFAULT_RANK and child.children:  # Such as {"status": {"name": "Open"}}.
        return min(penalty, name_rank + 0.5)
    return penalty + (3 if name_rank > DEFAULT_RANK else 0)


def _rank_scalar(field: PayloadField) -> float:
    """Rank a scalar field by its name and its sampled values."""
    texts = list(filter(None, field.texts))
    if _is_envelope(field):
        return ENVELOPE_RANK if texts else DEFAULT_RANK
    if not texts:
        return _rank_name(field.name) + 7
    sample = texts[len(texts) // 2]
    base = NOISE_RANK if sample.startswith(URL_PREFIXES) else _rank_name(field.name)
    if base == DEFAULT_RANK and _DIGEST.fullmatch(sample) and not is_opaque_key(field.name):
        base = NOISE_RANK
    if 2 < base <= DEFAULT_RANK:
        value_rank = next(
            (value for pattern, value in VALUE_PATTERN_RANKS if pattern.fullmatch(sample)), base
        )
        base = value_rank if base == DEFAULT_RANK else min(base, value_rank)
    length_penalty = math.log2(1 + sum(map(len, texts)) / len(texts) / 24)
    empty_penalty = 3 * (1 - len(texts) / len(field.values))
    return base + length_penalty + empty_penalty


def _is_envelope(field: PayloadField) -> bool:
    """Return whether `field` is response metadata, such as a total, a cursor or an error."""
    if field.is_repeated:
        return False
    words = get_key_words(field.name)
    if words == ("count",) or "total" in words or not CURSOR_WORDS.isdisjoint(words):
        return True
    return len(words) <= 2 and not ENVELOPE_WORDS.isdisjoint(words)


def _rank_name(name: str) -> float:
    """Rank the key `name` by its best word, with a penalty for each additional word."""
    words = get_key_words(name)
    ranks = [WORD_RANKS.get(word, DEFAULT_RANK) for word in words]
    if max(ranks, default=0) > DEFAULT_RANK:
        return max(ranks)
    if len(words) == 1:
        return ranks[0]
    if not words or words[-1] in ID_WORDS or words[-1] == "code":  # It identifies something else.
        return DEFAULT_RANK
    return min(DEFAULT_RANK, max(1, min(ranks)) + 0.5 * (len(words) - 1))


def _format_samples(values: list[Any]) -> tuple[str, ...]:
    if set(map(type, values)) == {dict}:
        return ("",) * len(values)
    return tuple(map(_format_sample, values))


def _format_sample(value: Any) -> str:
    """Return the start of a scalar as text, and an empty string for any other value."""
    if isinstance(value, str):
        return value[:200]
    if value is None or isinstance(value, (dict, list, tuple)):
        return ""
    return str(sanitize_scalar(value))
