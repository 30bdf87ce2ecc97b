"""Read a YAML or JSON file as a JSON value, within size and depth limits."""

__lazy_modules__ = ["callsheet._yaml.reader"]

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from callsheet._i18n import S_
from callsheet._json import MAX_DEPTH, is_too_deep, parse_json
from callsheet._json_path import KeyPath
from callsheet._text import decode_text
from callsheet._yaml.reader import YamlError, parse_yaml
from callsheet.contract._errors import ContractError

MAX_DOCUMENT_MEBIBYTES = 64


def read_bytes(path: Path) -> bytes:
    """Return the content of the file at `path`. Raises `ContractError`."""
    if re.match(r"curl .*[/\\]|https?:", str(path)):  # It may contain a token, so it is not quoted.
        raise ContractError(S_("Nothing is fetched or run. Save it in a file, and give that name."))
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path))
    except FileNotFoundError:  # `strerror` has no translation.
        message = S_("No such file or directory. Check the file name.")
        raise ContractError(f"{path}: {message}") from None
    except OSError as error:
        reason = error.strerror
        raise ContractError(f"{path}: " + S_(t"{reason}. Check the file name.")) from None


def read_stream(stream: BinaryIO, name: str) -> bytes:
    """Return the content of `stream`. `name` identifies it in errors."""
    content = bytearray()
    # One read of the whole limit would allocate that much memory for the smallest file.
    while chunk := stream.read(2**16):
        content += chunk
        if len(content) > MAX_DOCUMENT_MEBIBYTES * 2**20:
            raise ContractError(
                f"{name}: "
                + S_(t"The file is larger than the limit of {MAX_DOCUMENT_MEBIBYTES} MiB.")
            )
    return bytes(content)


def decode_file(content: bytes, name: str) -> str:
    """Decode `content` as UTF-8, or by its byte order mark. `name` identifies it in errors."""
    try:
        return decode_text(content)
    except UnicodeDecodeError:
        raise ContractError(
            f"{name}: " + S_("The file is not UTF-8 text. Save it as UTF-8.")
        ) from None


def decode_document(content: bytes | str, name: str) -> str:
    """Return `content` as text, without an enclosing Markdown code fence."""
    text = content if isinstance(content, str) else decode_file(content, name)
    text = text.removeprefix("\ufeff")
    return re.sub(r"(?m)^```\w*\s*?$", "", text) if text.lstrip().startswith("```") else text


def read_document(path: Path) -> Any:
    """Return the value of the JSON or YAML file at `path`."""
    return parse_document(read_bytes(path), str(path))


def parse_document(
    content: bytes | str,
    name: str,
    *,
    strict: bool = False,
    is_verbatim: Callable[[KeyPath], bool] | None = None,
) -> Any:
    """Return the value of the JSON or YAML in `content`. Raises `ContractError`.

    `name` identifies the content in errors, and its suffix selects the parser. `strict` and
    `is_verbatim` are those of `parse_yaml`.
    """
    text = decode_document(content, name)
    if not text.strip():
        raise ContractError(f"{name}: " + S_("The input is empty."))
    try:
        if _is_json(text, name):
            value = _parse_json_document(text, name, strict)
        else:
            value = _parse_yaml_document(text, name, strict, is_verbatim)
        if not is_too_deep(value):
            return value
    except RecursionError:
        pass
    raise ContractError(
        f"{name}: " + S_(t"Values are nested deeper than the limit of {MAX_DEPTH} levels.")
    )


def _is_json(text: str, name: str) -> bool:
    """Pasted text has no suffix, and the JSON parser is many times faster than the YAML parser."""
    if name.lower().endswith((".json", ".yaml", ".yml")):
        return name.lower().endswith(".json")
    return bool(re.match(r'\s*\{\s*"', text))


def _parse_yaml_document(
    text: str, name: str, strict: bool, is_verbatim: Callable[[KeyPath], bool] | None
) -> Any:
    try:
        return parse_yaml(text, strict=strict, is_verbatim=is_verbatim)
    except YamlError as error:
        line_number = error.line_number
        raise ContractError(f"{name}, line {line_number}: {error}") from None


def _parse_json_document(text: str, name: str, strict: bool) -> Any:
    try:
        # Some generators write `"maximum": Infinity`, which must not make a document unreadable.
        return parse_json(
            text,
            object_pairs_hook=_build_unique_object if strict else None,
            parse_constant=None if strict else float,
        )
    except json.JSONDecodeError as error:
        line_number, column, problem = error.lineno, error.colno, error.msg
        message = S_(
            t"The text is not valid JSON ({problem}). JSON takes double quotes, no comments and "
            t"no comma after a last item."
        )
        raise ContractError(
            ", ".join([name, S_(t"line {line_number}"), S_(t"column {column}")]) + ": " + message
        ) from None
    except ValueError as error:
        raise ContractError(f"{name}: {error}") from None


def _build_unique_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(S_(t"The key {key!r} appears twice. Delete one."))
        mapping[key] = value
    return mapping
