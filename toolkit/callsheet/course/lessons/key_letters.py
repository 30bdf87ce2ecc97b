"""A timeline for lesson 09 that abbreviates idempotency keys to letters."""

from string import ascii_uppercase

from callsheet.course import show
from callsheet.mock import PracticeAPI


def lettered(api: PracticeAPI, title: str | None = None) -> show.Picture:
    """Draw the timeline of `api` under `title`, with its distinct keys shown as A, B and so on."""
    keys = dict.fromkeys(exchange.key for exchange in api.log if exchange.key)
    return show.timeline(api, title, key_labels=dict(zip(keys, ascii_uppercase, strict=False)))
