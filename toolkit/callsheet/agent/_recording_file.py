"""The JSON file that `Recorder` writes and `Replay` reads."""

from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from pydantic import TypeAdapter, ValidationError

from callsheet._atomic import write_files
from callsheet._json import MAX_DEPTH, dump_json, is_too_deep, parse_json
from callsheet._json_path import format_dotted_path
from callsheet._text import decode_text
from callsheet.agent._models import MODEL_VARIABLE
from callsheet.agent._transcript import EndReason, Message

RECORD_VARIABLE = "CALLSHEET_RECORD"
RECORD_ADVICE = (
    f"To record it, set {MODEL_VARIABLE} and {RECORD_VARIABLE}=1 for `record_or_replay`, "
    "or use `Recorder`."
)

_VERSION_KEY = "callsheet_recording"


class RecordingError(Exception):
    """A recording is missing or damaged, or has no response to a request.

    It is not a `ModelError`, so `run_agent` raises it.
    """


class RecordedError(TypedDict):
    """The `ModelError` of a turn, such as a token limit."""

    ended: EndReason
    problem: str


class Turn(TypedDict):
    """The messages `sent` after the previous turn's, and the message `received` from the model."""

    sent: list[Message]
    received: Message | None
    error: NotRequired[RecordedError]


class Run(TypedDict):
    """One conversation. `options` is an index into the recording's `options`."""

    options: int
    turns: list[Turn]


class Recording(TypedDict):
    """A whole file. `fields` went with every request. Each of `options` holds a list of tools."""

    callsheet_recording: Literal[1]
    model: str
    fields: dict[str, Any]
    options: list[dict[str, Any]]
    runs: list[Run]


def load_recording(path: Path) -> Recording:
    """Read and validate the recording at `path`. Raises `RecordingError`."""
    try:
        content = parse_json(decode_text(path.read_bytes()))
    except FileNotFoundError:
        raise RecordingError(f"There is no recording at {path}. {RECORD_ADVICE}") from None
    except OSError as error:
        raise RecordingError(f"The recording {path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise _build_damage_error(path, f"it is not valid JSON ({error})") from None
    if not isinstance(content, dict) or _VERSION_KEY not in content:
        raise RecordingError(f"{path} is not a recording: it has no key {_VERSION_KEY!r}.")
    if (version := content[_VERSION_KEY]) != 1:
        raise RecordingError(
            f"The recording {path} has format version {version!r}, and only version 1 can be read. "
            f"Upgrade Callsheet. {RECORD_ADVICE}"
        )
    if is_too_deep(content):
        raise _build_damage_error(path, f"it is nested more than {MAX_DEPTH} levels deep")
    try:
        recording = TypeAdapter(Recording).validate_python(content, strict=True)
    except ValidationError as error:
        details = error.errors()[0]
        problem = f"{format_dotted_path(details['loc'])}: {details['msg']}"
        raise _build_damage_error(path, problem) from None
    for index, run in enumerate(recording["runs"]):
        has_responses = all(
            each["received"] is not None or "error" in each for each in run["turns"]
        )
        if not (run["turns"] and has_responses and 0 <= run["options"] < len(recording["options"])):
            raise _build_damage_error(path, f"runs.{index} lacks a response or its options")
    return recording


def save_recording(path: Path, recording: Recording) -> None:
    """Replace the file at `path` with `recording`, atomically."""
    # A lone surrogate becomes its JSON escape.
    write_files({path: f"{dump_json(recording, indent=2)}\n".encode(errors="backslashreplace")})


def check_replaceable(path: Path) -> None:
    """Raise `RecordingError` unless `path` is new, empty, or a recording, even a damaged one."""
    if path.is_dir():
        raise RecordingError(f"{path} is a directory. Give the path of a JSON file.")
    text = decode_text(path.read_bytes(), errors="replace") if path.exists() else ""
    if text.strip() and f'"{_VERSION_KEY}"' not in text:
        raise RecordingError(f"{path} is not a recording, so it is not replaced. Use another path.")


def _build_damage_error(path: Path, problem: str) -> RecordingError:
    return RecordingError(f"The recording {path} is damaged: {problem}. {RECORD_ADVICE}")
