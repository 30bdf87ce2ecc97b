"""Replay a recorded model, with no key and no network."""

import os
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from callsheet._json import copy_json
from callsheet.agent._models import ModelError
from callsheet.agent._recording_file import RECORD_ADVICE, RecordingError, load_recording
from callsheet.agent._recording_secrets import SecretSet
from callsheet.agent._request_matching import (
    Difference,
    Pattern,
    RequestMatcher,
    count_common_chars,
)
from callsheet.agent._transcript import Message


@dataclass(eq=False)
class _Playback:
    """The recorded run at `run_index`, after `turn_count` turns that gave `history`."""

    run_index: int
    matcher: RequestMatcher
    turn_count: int = 0
    history: list[Message] = field(default_factory=list)


class Replay:
    """A model that gives the responses that a `Recorder` saved at `path`.

    A request that was not recorded raises `RecordingError`. Runs that start with the same request
    are its trials: each is replayed once, in order.

    Args:
        path: The recording.
        trial: Replay only this trial of each request, counted from 1, as often as it is asked for.
        ignore: Regular expressions for text that differs in every run, such as a generated id.
        secrets: Texts to keep out of error messages, beyond those that are recognised.
        fields: Request fields, such as `temperature`, that the recording must have been made with.
        env: The variables whose credentials are kept out of error messages.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        trial: int | None = None,
        ignore: Pattern | Sequence[Pattern] = (),
        secrets: Iterable[str] = (),
        fields: Mapping[str, Any] | None = None,
        env: Mapping[str, str] = os.environ,
    ) -> None:
        if trial is not None and trial < 1:
            raise ValueError(f"trial is {trial}, but trials are counted from 1.")
        self._path, self._trial = Path(path), trial
        self._ignore = [ignore] if isinstance(ignore, str | re.Pattern) else list(ignore)
        self._secrets = SecretSet(secrets, {**os.environ, **env})
        self._recording = load_recording(self._path)
        self.label = f"recording of {self._recording['model']}"
        self.fields = self._recording["fields"]
        self._playbacks: list[_Playback] = []
        self._lock = threading.Lock()
        actual_fields = self.fields | copy_json(dict(fields or {}))
        matcher = RequestMatcher(self._ignore)
        if difference := matcher.find_difference(self.fields, actual_fields, ("fields",)):
            raise self._build_mismatch_error("The request fields differ from", difference)

    @property
    def questions(self) -> list[str]:
        """The first user message of each recorded run, in order. Each trial is listed."""
        first_requests = [run["turns"][0]["sent"] for run in self._recording["runs"]]
        return [
            next((each.get("content", "") for each in sent if each.get("role") == "user"), "")
            for sent in first_requests
        ]

    def __call__(self, messages: list[Message], **options: Any) -> Message:
        """Return the recorded response to `messages` and `options`, or raise its `ModelError`."""
        messages, options = copy_json(messages), copy_json(options)
        with self._lock:
            playback = self._select_playback(messages, options)
            turn = self._recording["runs"][playback.run_index]["turns"][playback.turn_count]
            message: Message = playback.matcher.substitute_values(turn["received"])
            playback.turn_count += 1
            playback.history = [*messages, copy_json(message)]
        if error := turn.get("error"):
            raise ModelError(error["problem"], error["ended"], message)
        return message

    def close(self) -> None:
        """Do nothing, so that a test can close whatever `record_or_replay` returned."""

    def __repr__(self) -> str:
        return f"<{self.label}>"

    def _select_playback(self, messages: list[Message], options: dict[str, Any]) -> _Playback:
        """Return the started run that the request continues, or else the run that it starts."""
        continued = [
            playback
            for playback in reversed(self._playbacks)
            if messages[: len(playback.history)] == playback.history
        ]
        for playback in continued:
            if self._has_next_turn(playback) and not self._compare(playback, messages, options):
                return playback
        started_indexes = {playback.run_index for playback in self._playbacks}
        for playback in continued[:1]:
            for run_index in range(len(self._recording["runs"])):
                if run_index in started_indexes and not self._trial:
                    continue
                if branch := self._switch_run(playback, run_index, messages, options):
                    self._playbacks[self._playbacks.index(playback)] = branch
                    return branch
        trial_count = 0
        for run_index in range(len(self._recording["runs"])):
            playback = _Playback(run_index, RequestMatcher(self._ignore))
            if not self._compare(playback, messages, options):
                trial_count += 1
                if trial_count == self._trial or not (self._trial or run_index in started_indexes):
                    self._playbacks.append(playback)
                    return playback
        if trial_count:
            raise RecordingError(
                f"This is trial {self._trial or trial_count + 1} of its request, and the recording "
                f"{self._path} has {trial_count}. A new `Replay` starts again at trial 1. "
                f"{RECORD_ADVICE}"
            )
        raise self._explain_mismatch(continued, messages, options)

    def _switch_run(
        self, playback: _Playback, run_index: int, messages: list[Message], options: dict[str, Any]
    ) -> _Playback | None:
        """Continue `playback` in the run at `run_index`, if that run has the whole conversation.

        Two runs begin alike when, for example, only an error message differs between them.
        """
        runs, turn_count = self._recording["runs"], playback.turn_count
        if runs[run_index]["turns"][:turn_count] != runs[playback.run_index]["turns"][:turn_count]:
            return None
        branch = replace(playback, run_index=run_index)
        is_match = self._has_next_turn(branch) and not self._compare(branch, messages, options)
        return branch if is_match else None

    def _has_next_turn(self, playback: _Playback) -> bool:
        return playback.turn_count < len(self._recording["runs"][playback.run_index]["turns"])

    def _compare(
        self, playback: _Playback, messages: list[Message], options: dict[str, Any]
    ) -> Difference | None:
        """Return the first difference between the request and the next turn of `playback`."""
        run, matcher = self._recording["runs"][playback.run_index], playback.matcher
        expected_messages = [*playback.history, *run["turns"][playback.turn_count]["sent"]]
        return matcher.find_difference(
            expected_messages, messages, ("messages",)
        ) or matcher.find_difference(self._recording["options"][run["options"]], options)

    def _explain_mismatch(
        self, continued: list[_Playback], messages: list[Message], options: dict[str, Any]
    ) -> RecordingError:
        self._secrets.scan(messages)
        run_count = len(self._recording["runs"])
        candidates = continued[:1] or [
            _Playback(run_index, RequestMatcher(self._ignore)) for run_index in range(run_count)
        ]
        differences = [
            (playback, difference)
            for playback in candidates
            if self._has_next_turn(playback)
            and (difference := self._compare(playback, messages, options))
        ]
        if not differences:
            return RecordingError(
                f"The recording {self._path} ends before this request. {RECORD_ADVICE}"
            )
        playback, difference = max(differences, key=lambda pair: _rank_difference(pair[1]))
        summary = f"Request {playback.turn_count + 1} differs from run {playback.run_index + 1} of"
        return self._build_mismatch_error(summary, difference)

    def _build_mismatch_error(self, summary: str, difference: Difference) -> RecordingError:
        self._secrets.scan({str(difference.path[-1]): difference.actual})
        redacted = difference._replace(actual=self._secrets.redact(difference.actual))
        description = RequestMatcher(self._ignore).describe_difference(redacted)
        return RecordingError(
            f"{summary} the recording {self._path}. {description}\n"
            "If this value differs in every run, pass a pattern for it as `ignore`. "
            f"Otherwise the recording is out of date. {RECORD_ADVICE}"
        )


def _rank_difference(difference: Difference) -> tuple[float, int]:
    """The later its first difference, the closer a run is. Options are compared last."""
    match difference.path:
        case ("messages", int(message_index), *_):
            recorded, actual = str(difference.recorded), str(difference.actual)
            return message_index, count_common_chars(recorded, actual)
    return float("inf"), 0
