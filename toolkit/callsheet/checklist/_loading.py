"""Load whatever the engineer supplied as contracts that hold no secret, and save them again."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from callsheet._drill_report import REPORT_KIND, AppReport
from callsheet._i18n import S_
from callsheet._json import dump_json
from callsheet._yaml.writer import dump_yaml
from callsheet.checklist._drill import is_drill_report, validate_drill_report
from callsheet.checklist._redaction import ContractSanitizer
from callsheet.contract import Contract, ContractError
from callsheet.contract._documents import decode_document, parse_document, read_bytes
from callsheet.contract._loading import build_contract, parse_contract_data
from callsheet.contract._loose_json import as_mapping
from callsheet.contract._openapi import Document, convert_document, is_openapi
from callsheet.contract._requests import RequestConversion, convert_requests
from callsheet.contract._schemas import attach_definitions
from callsheet.contract._source_directory import is_source_config

type Reviewable = Contract | str | os.PathLike[str] | Mapping[str, Any]
type DrillSource = str | os.PathLike[str] | Mapping[str, Any]

_CONTRACT_KEYS = {"base_url", "operations", "review", "openapi", "auth"}
_CONTENT_MARKER = re.compile(r"\n|^\s*\{|\bcurl(\.exe)?\s.*(://|\s-)", re.IGNORECASE)
_DOCUMENT_MARKER = re.compile(
    r"\A\s*\{|\b(base_url|operations|review|openapi|swagger|auth|contracts)[\"']?\s*[:：]"
)
_DRILL_MARKER = re.compile(rf'\A\s*\{{.*"{REPORT_KIND}"', re.DOTALL)
_SAVED_FILE_COMMENT = "Saved from a review. To carry on, give it to the review form."


class LoadedInput(NamedTuple):
    """One contract for each API of an input. A saved review also has a `feature_name`."""

    contracts: list[Contract]
    feature_name: str = ""
    drills: Sequence[AppReport] = ()


def load_source(source: Reviewable, include: Sequence[str] = ()) -> LoadedInput:
    """Load `source`, which is a contract, its data, a path or a file's text."""
    if isinstance(source, Contract):
        return LoadedInput([_sanitize_contract(source, ContractSanitizer())])
    if isinstance(source, Mapping):
        return load_content(dump_json(dict(source), default=str), "contract", Path(), include)
    if isinstance(source, str) and (_CONTENT_MARKER.search(source) or source.startswith("curl ")):
        return load_content(source, S_("the text"), Path(), include)
    file = Path(source) / "config.json" if Path(source).is_dir() else Path(source)
    return load_content(read_bytes(file), str(file), file.parent, include)


def load_drill(source: DrillSource) -> LoadedInput:
    """Load `source`, which is the path or the data of a drill report."""
    if isinstance(source, Mapping):
        name, text = "drill", dump_json(dict(source), default=str)
    else:
        name, text = str(source), decode_document(read_bytes(Path(source)), str(source))
    data = parse_document(text, name) if _DRILL_MARKER.match(text) else None
    return LoadedInput([], drills=[_build_drill(data, name)])


def _build_drill(data: Any, name: str) -> AppReport:
    """Return the report in `data`, without any secret that the drill did not mask."""
    report, sanitizer = validate_drill_report(data, name), ContractSanitizer()
    sanitizer.scan_text(dump_json(report), labelled=False)
    redacted: AppReport = sanitizer.redact(report)
    return redacted


def load_content(
    content: bytes | str,
    name: str,
    base_directory: Path | None = None,
    include: Sequence[str] = (),
) -> LoadedInput:
    """Load `content`, which errors call `name`.

    A file that `content` refers to is read from `base_directory`, and refused if that is `None`.
    `include` selects the operations of an OpenAPI document.
    """
    text, sanitizer = decode_document(content, name), ContractSanitizer()
    with sanitizer.redact_errors():
        # A document's examples are full of invented keys, so only vendors' formats count there.
        sanitizer.scan_text(text, labelled=False)
        if _DRILL_MARKER.match(text) and is_drill_report(data := parse_document(text, name)):
            return LoadedInput([], drills=[_build_drill(data, name)])
        if (conversion := convert_requests(text, name)) is not None:
            return LoadedInput(_build_request_contracts(conversion, text, name, sanitizer))
        # A syntax error in a message that was never meant as YAML would only confuse its reader.
        is_prose = text.strip() and not _DOCUMENT_MARKER.search(text)
        data = None if is_prose else parse_document(text, name)
        if is_openapi(data):
            return LoadedInput([_convert_openapi(Document(data, name), include, sanitizer)])
        if is_source_config(data):
            return LoadedInput([_convert_source_directory(text, name, base_directory, sanitizer)])
        if isinstance(data, dict) and isinstance(data.get("contracts"), list) and data["contracts"]:
            return _load_saved_review(text, name, base_directory, sanitizer)
        if not isinstance(data, dict) or _CONTRACT_KEYS.isdisjoint(data):
            raise ContractError(
                f"{name}: "
                + S_(
                    "This is not a contract, an OpenAPI document, a Postman collection or a "
                    "curl command. Ask the engineer for one of those, or answer without one."
                )
            )
        is_openapi_draft = as_mapping(data.get("review")).get("drafted_from") == "openapi"
        sanitizer.scan_text(_extract_comments(text) if is_openapi_draft else text)
        data = sanitizer.sanitize(parse_contract_data(text, name))
        contract = build_contract(data, name=name, content=text, base_directory=base_directory)
        return LoadedInput([contract])


def dump_contract(contract: Contract) -> dict[str, Any]:
    """Return the keys that `contract` sets. A default that was written would become an answer."""
    data = contract.model_dump(exclude_unset=True)
    data["review"] = _drop_nulls(data.get("review", {}))
    if schemas := data.pop("schemas", None):
        data["schemas"] = attach_definitions(data.get("operations", {}), schemas).get("$defs")
    return _drop_nulls(data)


def dump_review_file(
    contracts: Sequence[Contract], feature_name: str = "", drills: Sequence[AppReport] = ()
) -> str:
    """Return YAML that loads as `contracts` and `drills`. A single contract is written as it is."""
    documents = [dump_contract(contract) for contract in contracts]
    data: dict[str, Any] = {"feature": feature_name, "contracts": documents}
    if drills:
        data["drills"] = list(drills)
    elif len(documents) == 1:
        data = documents[0]
    return dump_yaml(data, {(): [_SAVED_FILE_COMMENT]})


def _build_request_contracts(
    conversion: RequestConversion, text: str, name: str, sanitizer: ContractSanitizer
) -> list[Contract]:
    """Return a contract for each base URL. The first lists the requests that were unreadable."""
    drafts = conversion.drafts
    unreadable = [item for item in conversion.unreadable if item.kind == "request"]
    if not drafts:
        reasons = [f"{name}, {item.location}: {item.reason}" for item in unreadable]
        raise ContractError("\n".join(reasons) or f"{name}: " + S_("This holds no request."))
    if drafts[0].data["review"]["drafted_from"] == "curl":
        sanitizer.scan_text(text)
    # The converter gives better locations than line numbers, but it reads only the requests.
    converted_count = sum(len(draft.secret_locations) for draft in drafts)
    line_locations = [*sanitizer.locations.values()]
    contracts = []
    for draft in drafts:
        data, locations = dict(draft.data), list(draft.secret_locations)
        if draft is drafts[0]:
            locations += line_locations if len(line_locations) > converted_count else []
            for item in unreadable:
                add_unreadable(data.setdefault("skipped", {}), item.location, item.reason)
        if locations:
            data["review"] = data["review"] | {"secrets_to_replace": [*dict.fromkeys(locations)]}
        data = ContractSanitizer().sanitize(sanitizer.redact(data))
        contracts.append(build_contract(data, name=name, converted=True))
    return contracts


def add_unreadable(skipped: dict[str, str], location: str, reason: str) -> None:
    """Add `reason` to `skipped`, under `location` or a numbered variant if that is taken."""
    key, number = location, 1
    while key in skipped:
        number += 1
        key = f"{location} ({number})"
    skipped[key] = reason


def _convert_openapi(
    document: Document, include: Sequence[str], sanitizer: ContractSanitizer
) -> Contract:
    data = convert_document(document, include=include or ["*"]).data
    data["review"] = {"drafted_from": "openapi"} | ({"only_these_calls": True} if include else {})
    return build_contract(sanitizer.sanitize(data), name=document.name, converted=True)


def _convert_source_directory(
    config_text: str, name: str, directory: Path | None, sanitizer: ContractSanitizer
) -> Contract:
    sanitizer.scan_text(config_text, "config.json")
    for file in [directory / "guide.md", directory / "permissions.json"] if directory else []:
        if file.is_file():
            sanitizer.scan_text(decode_document(read_bytes(file), str(file)), file.name)
    data = parse_contract_data(config_text, name)
    if isinstance(url := as_mapping(data.get("api")).get("baseUrl"), str):
        data["api"]["baseUrl"] = sanitizer.sanitize_url(url, ("api", "baseUrl"))
    return _sanitize_contract(build_contract(data, name=name, base_directory=directory), sanitizer)


def _load_saved_review(
    text: str, name: str, base_directory: Path | None, sanitizer: ContractSanitizer
) -> LoadedInput:
    """Load the file that `dump_review_file` writes for a feature with several APIs, or a drill."""
    sanitizer.scan_text(_extract_comments(text))
    data, contracts = parse_contract_data(text, name), []
    for number, entry in enumerate(data["contracts"], 1):
        entry_sanitizer = sanitizer if number == 1 else ContractSanitizer()
        with entry_sanitizer.redact_errors():
            entry = entry_sanitizer.sanitize(entry) if isinstance(entry, dict) else entry
            entry_name = f"{name}, " + S_(t"contract {number}")
            contracts.append(build_contract(entry, name=entry_name, base_directory=base_directory))
    entries = data.get("drills", [])
    drills = [
        _build_drill(each, name) for each in (entries if isinstance(entries, list) else [None])
    ]
    return LoadedInput(contracts, sanitizer.redact(str(data.get("feature") or "")), drills)


def _sanitize_contract(contract: Contract, sanitizer: ContractSanitizer) -> Contract:
    data = sanitizer.sanitize(contract.model_dump(exclude_unset=True))
    if not sanitizer.locations:
        return contract
    return build_contract(data, name=data["name"], converted=True)


def _drop_nulls(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}


def _extract_comments(text: str) -> str:
    return re.sub(r"(?m)^[^#\n]+", "", text)
