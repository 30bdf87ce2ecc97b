"""Assemble the six pieces into a harness."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx

from callsheet._i18n import N_, _
from callsheet.course.harness import (
    _idempotency_keys,
    _shrinking,
    _tools,
    deciding,
    pages,
    sending,
)

type Piece = Callable[..., Any]


class PieceVersions(NamedTuple):
    lesson_number: int
    question: str
    naive: Piece
    working: Piece


PIECES = {
    "decide": PieceVersions(
        7, N_("Continue, fix, stop or retry?"), deciding.naive_decide, deciding.decide
    ),
    "send": PieceVersions(
        8, N_("When do we retry, and how often?"), sending.naive_send, sending.send
    ),
    "key_for": PieceVersions(
        9,
        N_("How does a write happen only once?"),
        _idempotency_keys.naive_key_for,
        _idempotency_keys.key_for,
    ),
    "read_pages": PieceVersions(
        10,
        N_("Is this the whole list, in the right shape?"),
        pages.naive_read_pages,
        pages.read_pages,
    ),
    "fit": PieceVersions(
        11, N_("How much of a result does the model read?"), _shrinking.naive_fit, _shrinking.fit
    ),
    "run_tool": PieceVersions(
        12, N_("May the model's call be sent?"), _tools.naive_run_tool, _tools.run_tool
    ),
}


class Failed(Exception):
    """A call whose last `outcome` was routed to `action`, which is not `continue`."""

    def __init__(self, action: str, outcome: deciding.Outcome) -> None:
        status = outcome.status_code if isinstance(outcome, httpx.Response) else "no response"
        super().__init__(f"{outcome.request.method} {outcome.request.url.path}: {status}, {action}")
        self.action, self.outcome = action, outcome


@dataclass(repr=False)
class Harness:
    http: httpx.Client
    sleep: sending.Sleep
    decide: Piece
    send: Piece
    key_for: Piece
    read_pages: Piece
    fit: Piece
    run_tool: Piece

    def get(self, url: str, params: Any = None) -> httpx.Response:
        """GET `url` with the query `params`. Raises `ValueError` if it is on another host."""
        # httpx replaces the URL's own query even with empty `params`.
        request = self.http.build_request("GET", url, params=params or None)
        if request.url.netloc != self.http.base_url.netloc:
            host = request.url.host
            raise ValueError(f"The host {host} is not the API, and must not receive its token.")
        return self._execute_request(request)

    def post(self, path: str, body: Any, *, intent: str | None = None) -> httpx.Response:
        """POST `body` to `path`, with an idempotency key only if `intent` is given."""
        request = self.http.build_request("POST", path, json=body)
        if intent and (key := self.key_for(intent, path, body)):
            request.headers["Idempotency-Key"] = key
        return self._execute_request(request)

    def tool(self, name: str, arguments: Any, budget: int = 2000) -> Any:
        """Run the tool `name` with `arguments`. Return at most `budget` characters for a model."""
        try:
            result = self.run_tool(self.get, name, arguments)
        except Failed as failure:
            result = {"ok": False, "error": str(failure)}
        return self.fit(result, budget)

    def _execute_request(self, request: httpx.Request) -> httpx.Response:
        outcome = self.send(request, self.http, self.decide, self.sleep)
        action = self.decide(outcome)
        if action != "continue" or not isinstance(outcome, httpx.Response):
            raise Failed(action, outcome)
        return outcome


def assemble_harness(
    http: httpx.Client, sleep: sending.Sleep, lesson_number: int, **overrides: Piece
) -> Harness:
    """Combine `overrides` with the working pieces from before `lesson_number`, or naive ones."""
    if unknown_names := overrides.keys() - PIECES.keys():
        name, known_names = min(unknown_names), ", ".join(PIECES)
        raise TypeError(_(t"There is no piece {name!r}. The pieces are {known_names}."))
    defaults = {
        name: versions.working if versions.lesson_number < lesson_number else versions.naive
        for name, versions in PIECES.items()
    }
    return Harness(http, sleep, **defaults | overrides)
