"""Decode a request of the form's page, and encode the response, for a server or a web worker."""

__lazy_modules__ = ["callsheet.checklist._sample"]

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from callsheet._i18n import _, use_language
from callsheet._json import dump_json, parse_json
from callsheet._stored_text import translate_stored
from callsheet.checklist._form import MAX_INPUT_BYTES, MissingSourcesError, ReviewForm
from callsheet.checklist._page import select_page_language
from callsheet.checklist._sample import measure_sample
from callsheet.contract import ContractError

MAX_BODY_BYTES = 2 * MAX_INPUT_BYTES  # A source that is restored has been escaped as JSON.
MAX_ENTRIES_BYTES = 4 * 2**20


class ActionResponse(NamedTuple):
    """`body` is JSON. For an error it has a `detail` to display, or `missing_sources`."""

    status_code: int
    body: str


class _MalformedRequestError(ValueError):
    """The action is unknown, or its arguments are invalid."""


def get_max_body_bytes(action: str) -> int:
    return MAX_ENTRIES_BYTES if action in ("evaluate", "export") else MAX_BODY_BYTES


def run_action(
    form: ReviewForm, action: str, body: bytes, query: Mapping[str, str]
) -> ActionResponse:
    """Run `action` on `form`. `query` may have the response's `lang`, and an input's `label`."""
    with use_language(select_page_language(query.get("lang"))):
        if len(body) > (max_bytes := get_max_body_bytes(action)):
            max_mebibytes = max_bytes >> 20
            detail = _(t"That is larger than the limit of {max_mebibytes} MiB.")
            return _build_response(HTTPStatus.CONTENT_TOO_LARGE, {"detail": detail})
        try:
            return _build_response(HTTPStatus.OK, _dispatch_action(form, action, body, query))
        except _MalformedRequestError:
            detail = _("The form's request was not understood. Reload the page.")
            return _build_response(HTTPStatus.BAD_REQUEST, {"detail": detail})
        except MissingSourcesError as error:
            return _build_response(HTTPStatus.CONFLICT, {"missing_sources": error.source_ids})
        except ContractError as error:
            detail = translate_stored(str(error))
            return _build_response(HTTPStatus.UNPROCESSABLE_CONTENT, {"detail": detail})


def _dispatch_action(form: ReviewForm, action: str, body: bytes, query: Mapping[str, str]) -> Any:
    if action == "load":
        return form.load_input(body, query.get("label", "input"))
    try:
        arguments = parse_json(body.decode())
    except ValueError:
        arguments = None
    match action, arguments:
        case "evaluate", {"entries": dict(entries)}:
            return form.evaluate_entries(entries)
        case "export", {"entries": dict(entries), "format": "html" | "md" | "yaml" as format}:
            return form.export_review(entries, format)
        case "restore", {"id": str(source_id), "label": str(label), "document": str(document)}:
            return form.restore_source(source_id, label, document)
        case "sample", {"text": str(text)}:
            return measure_sample(text)
    raise _MalformedRequestError(action)


def _build_response(status: HTTPStatus, value: Any) -> ActionResponse:
    return ActionResponse(status.value, dump_json(value))
