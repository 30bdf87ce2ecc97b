"""The pastes and uploads of the review form, and the APIs that their selected calls make up."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from callsheet._drill_report import AppReport
from callsheet._http_methods import MODIFYING_METHODS
from callsheet._i18n import S_
from callsheet._json import dump_json
from callsheet.checklist._context import REQUEST_FORMATS
from callsheet.checklist._formatting import format_name, format_request
from callsheet.checklist._loading import add_unreadable
from callsheet.contract import Contract, Operation

UNNAMED_FEATURE = S_("my feature")
UNDESCRIBED_API_ID = ""
"""The id of the API that a review is about while it has no source."""

_FORMAT_LABELS = {
    "curl": "curl",
    "postman": S_("Postman collection"),
    "openapi": S_("OpenAPI document"),
    "folder": S_("source folder"),
    None: S_("contract"),
}
_DRILL_FORMAT, _DRILL_TITLE = S_("drill report"), S_("What a drill observed")
_DRILL_FAILED, _DRILL_PASSED = S_("Failed a check"), S_("No failure seen")
PASTE_LABEL = S_("Paste {paste_number}")

type Entries = Mapping[str, Any]
"""Everything that a person entered in one review, by storage path."""


class CallRow(TypedDict):
    name: str
    request: str
    description: str
    effect: str
    is_effect_editable: bool


class SourceDescription(TypedDict):
    """One API of a paste or an upload. `document` is its content as JSON, with no secret."""

    id: str
    label: str
    format: str
    title: str
    has_secret: bool
    is_selectable: bool
    is_selected_by_default: bool
    calls: list[CallRow]
    unreadable: list[tuple[str, str]]
    document: str


@dataclass(frozen=True)
class FormSource:
    id: str
    label: str
    contract: Contract
    drill: AppReport | None = None
    """If this is set, `contract` is empty."""


@dataclass
class FormApi:
    """The selected calls to one API. `id` scopes its answers, whichever sources it came from."""

    id: str
    contract: Contract
    file_answers: dict[str, Any] = field(default_factory=dict)


def describe_source(source: FormSource) -> SourceDescription:
    contract = source.contract
    description: SourceDescription = {
        "id": source.id,
        "label": source.label,
        "format": _FORMAT_LABELS[contract.review.drafted_from],
        "title": format_name(contract.base_url or contract.name),
        "has_secret": bool(contract.review.secrets_to_replace),
        "is_selectable": _is_selectable(contract),
        "is_selected_by_default": not _is_whole_api(contract),
        "calls": [
            {
                "name": name,
                "request": format_request(operation.method, operation.path),
                "description": format_name(operation.description),
                "effect": "write" if operation.is_write else "read",
                "is_effect_editable": _is_effect_editable(operation),
            }
            for name, operation in contract.operations.items()
        ],
        "unreadable": list(contract.skipped.items()),
        "document": dump_json(contract.model_dump(exclude_unset=True)),
    }
    if source.drill:
        description["format"], description["title"] = _DRILL_FORMAT, _DRILL_TITLE
        description["calls"] = _describe_drilled_calls(source.drill)
        description["document"] = dump_json(source.drill)
    return description


def list_stored_texts(source: FormSource) -> list[str]:
    """Return the English texts that `describe_source` may give for `source`."""
    if source.drill:
        return [source.label, _DRILL_FORMAT, _DRILL_TITLE, _DRILL_FAILED, _DRILL_PASSED]
    skipped, format_label = (
        source.contract.skipped,
        _FORMAT_LABELS[source.contract.review.drafted_from],
    )
    return [source.label, format_label, *skipped, *skipped.values()]


def _describe_drilled_calls(drill: AppReport) -> list[CallRow]:
    failed_indexes = {run["call"] for run in drill["runs"] if run["outcome"] == "failed"}
    return [
        {
            "name": str(index),
            "request": format_name(f"{call['method']} {call['path']}"),
            "description": _DRILL_FAILED if index in failed_indexes else _DRILL_PASSED,
            "effect": "write" if call["write"] else "read",
            "is_effect_editable": False,
        }
        for index, call in enumerate(drill["calls"])
    ]


def create_source(label: str, content: Contract | AppReport, source_id: str = "") -> FormSource:
    """Return a source for `content`, with a new id unless `source_id` is given."""
    source_id = source_id or str(uuid.uuid4())
    if isinstance(content, Contract):
        return FormSource(source_id, label, content)
    empty_contract = Contract.model_validate({"name": UNNAMED_FEATURE, "review": {}})
    return FormSource(source_id, label, empty_contract, content)


def build_apis(sources: Sequence[FormSource], entries: Entries) -> list[FormApi]:
    """Return the APIs of `sources`, with the calls that `entries` select. There is at least one.

    Requests to one base URL join one API. Nothing that was left out disappears: the first API
    lists what was unreadable, what was marked as unused, and any secret of an unused source.
    """
    apis: dict[str, FormApi] = {}
    skipped: dict[str, str] = {}
    lists: dict[str, list[str]] = {"excluded_calls": [], "secrets_to_replace": []}
    for source in sources:
        contract, answers = _apply_selection(source, entries)
        for location, reason in contract.skipped.items():
            is_request = contract.review.drafted_from in REQUEST_FORMATS
            prefix = f"{source.label}, " if is_request and len(sources) > 1 else ""
            add_unreadable(skipped, prefix + location, reason)
        lists["excluded_calls"] += answers.pop("excluded_calls", [])
        api = FormApi(_get_api_id(contract), contract.model_copy(update={"skipped": {}}), answers)
        if not (contract.operations or _has_typed_answers(answers)):
            lists["secrets_to_replace"] += answers.get("secrets_to_replace", [])
        elif api.id in apis and _can_merge(apis[api.id], api):
            _merge_requests(apis[api.id], api)
        else:
            while api.id in apis:
                api.id += "+"
            apis[api.id] = api
    if not apis:
        contract = Contract.model_validate({"name": UNNAMED_FEATURE, "review": {}})
        apis[UNDESCRIBED_API_ID] = FormApi(UNDESCRIBED_API_ID, contract)
    first_api = next(iter(apis.values()))
    first_api.contract = first_api.contract.model_copy(update={"skipped": skipped})
    for key, values in lists.items():
        _extend_answer(first_api, key, values)
    return list(apis.values())


def _apply_selection(source: FormSource, entries: Entries) -> tuple[Contract, dict[str, Any]]:
    """Return the contract of `source` with its selected calls, and the answers that it implies."""
    contract = source.contract
    answers = contract.review.model_dump(exclude_unset=True, exclude_none=True)
    answers |= {f"notes.{id}": note for id, note in answers.pop("notes", {}).items()}
    if secret_locations := answers.get("secrets_to_replace"):
        is_replaced = entries.get(f"replaced/{source.id}")
        answers["secrets_to_replace"] = [] if is_replaced else secret_locations
    if not _is_selectable(contract):
        return contract, answers
    is_whole_api = _is_whole_api(contract)
    names = [*contract.operations, *contract.skipped]
    selected = {name for name in names if entries.get(f"used/{source.id}/{name}", not is_whole_api)}
    if is_whole_api and selected:
        answers["only_these_calls"] = True
    elif is_whole_api:
        selected = set(names)
    elif excluded := list(_describe_excluded_calls(contract, selected)):
        answers["excluded_calls"] = [*answers.get("excluded_calls", []), *excluded]
    operations = {
        name: _set_effect(operation, entries.get(f"effect/{source.id}/{name}"))
        for name, operation in contract.operations.items()
        if name in selected
    }
    skipped = {name: reason for name, reason in contract.skipped.items() if name in selected}
    return _replace_operations(contract, operations, skipped=skipped), answers


def _describe_excluded_calls(contract: Contract, selected: set[str]) -> Iterator[str]:
    for name, operation in contract.operations.items():
        if name not in selected:
            yield f"{operation.method} {contract.base_url}{operation.path}"
    yield from (location for location in contract.skipped if location not in selected)


def _set_effect(operation: Operation, effect: str | None) -> Operation:
    """A POST may be a search, and a GET may change something. Only a person can say so."""
    current_effect = "write" if operation.is_write else "read"
    if effect in (None, current_effect) or not _is_effect_editable(operation):
        return operation
    data = operation.model_dump(exclude_unset=True, exclude={"pagination"})
    return Operation.model_validate(data | {"effect": effect})


def _replace_operations(
    contract: Contract, operations: dict[str, Operation], **changes: Any
) -> Contract:
    changes["operations"] = operations
    if operations.keys() != contract.operations.keys():
        changes["methods"] = list(dict.fromkeys(each.method for each in operations.values()))
    if contract.ping and (contract.ping not in operations or operations[contract.ping].is_write):
        changes["ping"] = None
    return contract.model_copy(update=changes)


def _can_merge(api: FormApi, addition: FormApi) -> bool:
    """Requests merge unless that would lose an answer, or a credential."""
    contracts = (api.contract, addition.contract)
    has_one_credential = api.contract.auth == addition.contract.auth or any(
        contract.auth.type == "none" for contract in contracts
    )
    return (
        all(contract.review.drafted_from in REQUEST_FORMATS for contract in contracts)
        and not _has_typed_answers(addition.file_answers)
        and has_one_credential
    )


def _merge_requests(api: FormApi, addition: FormApi) -> None:
    operations = dict(api.contract.operations)
    for name, operation in addition.contract.operations.items():
        key, number = name, 1
        # Two writes with the same fields may be different actions, as GraphQL mutations are.
        while key in operations and (operation.is_write or operations[key] != operation):
            number += 1
            key = f"{name}_{number}"
        operations[key] = operation
    needs_auth = api.contract.auth.type == "none" != addition.contract.auth.type
    changes = {"auth": addition.contract.auth} if needs_auth else {}
    api.contract = _replace_operations(api.contract, operations, **changes)
    _extend_answer(api, "secrets_to_replace", addition.file_answers.get("secrets_to_replace", []))


def _extend_answer(api: FormApi, key: str, values: list[str]) -> None:
    api.file_answers[key] = list(dict.fromkeys([*api.file_answers.get(key, []), *values]))


def _get_api_id(contract: Contract) -> str:
    if contract.review.drafted_from in REQUEST_FORMATS:
        return contract.base_url
    return f"{contract.name} {contract.base_url}"


def _has_typed_answers(answers: dict[str, Any]) -> bool:
    return bool(answers.keys() - {"drafted_from", "secrets_to_replace"})


def _is_selectable(contract: Contract) -> bool:
    """A finished contract is reviewed whole, since all of it would be enforced."""
    return contract.review.drafted_from is not None


def _is_whole_api(contract: Contract) -> bool:
    return contract.review.drafted_from == "openapi" and contract.review.only_these_calls is None


def _is_effect_editable(operation: Operation) -> bool:
    return operation.method not in MODIFYING_METHODS and operation.allow is None
