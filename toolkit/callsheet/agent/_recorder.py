"""Record a model's responses in a file, and choose between recording and replaying."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from callsheet._json import copy_json
from callsheet._secrets import Redactor
from callsheet.agent._models import (
    MODEL_VARIABLE,
    ChatModel,
    Model,
    ModelError,
    get_label,
    load_configured_model,
)
from callsheet.agent._recording_file import (
    RECORD_VARIABLE,
    Recording,
    RecordingError,
    Run,
    Turn,
    check_replaceable,
    load_recording,
    save_recording,
)
from callsheet.agent._recording_secrets import SecretSet
from callsheet.agent._replay import Replay
from callsheet.agent._request_matching import Pattern, RequestMatcher
from callsheet.agent._transcript import Message


@dataclass
class _Conversation:
    """A `run` that a request continues if it starts with `history` and has the same `options`."""

    run: Run
    options: dict[str, Any]
    history: list[Message]


class Recorder:
    """Passes each request to `model`, and saves it with its response at `path`, for `Replay`.

    Args:
        model: A `ChatModel`, or any function with the same signature.
        path: The JSON file. An earlier recording is replaced when the first response arrives.
        append: Keep the runs of an earlier recording of the same model.
        secrets: Texts to keep out of the file, beyond those that are recognised.
        env: The variables whose credentials are kept out of the file.
    """

    def __init__(
        self,
        model: Model,
        path: str | os.PathLike[str],
        *,
        append: bool = False,
        secrets: Iterable[str] = (),
        env: Mapping[str, str] = os.environ,
    ) -> None:
        if not callable(model):
            raise TypeError(f"Recorder needs a model, not {model!r}. Is {MODEL_VARIABLE} set?")
        self.label = get_label(model)
        self._model, self._path = model, Path(path).absolute()
        self._secrets = SecretSet(secrets, env)
        self._url_redactor = Redactor()
        fields = {}
        if isinstance(model, ChatModel):
            fields = model.fields
            self._secrets.scan([fields, {"api_key": model._secrets}])
            url = urlsplit(model._base_url)
            self._url_redactor = Redactor([url.geturl(), url.netloc, url.hostname or ""])
        self._recording = Recording(
            callsheet_recording=1, model=self.label, fields=fields, options=[], runs=[]
        )
        self._conversations: list[_Conversation] = []
        self._lock = threading.Lock()
        self._is_appending = append
        self._own_run_indexes: set[int] = set()
        check_replaceable(self._path)
        self._load_other_runs()

    def __call__(self, messages: list[Message], **options: Any) -> Message:
        """Return the model's response to `messages` and `options`, and save both."""
        turn = Turn(sent=copy_json(messages), received=None)
        try:
            message = self._model(messages, **options)
        except ModelError as error:
            turn["received"] = copy_json(error.partial_message)
            turn["error"] = {"ended": error.ended, "problem": self._url_redactor.redact(str(error))}
            self._save_turn(turn, copy_json(options))
            raise
        turn["received"] = copy_json(message)
        self._save_turn(turn, copy_json(options))
        return message

    def close(self) -> None:
        """Close the model's connections. The file is complete after every response."""
        if isinstance(self._model, ChatModel):
            self._model.close()

    def __repr__(self) -> str:
        return f"<Recorder of {self.label}>"

    def _load_other_runs(self) -> None:
        """With `append`, take over the runs that other recorders have saved in the file so far."""
        if not (self._is_appending and self._path.exists()):
            return
        saved = load_recording(self._path)
        label, fields = self._secrets.redact([self.label, self._recording["fields"]])
        if saved["model"] != label or RequestMatcher(()).find_difference(saved["fields"], fields):
            raise RecordingError(
                f"{self._path} records {saved['model']} with the fields {saved['fields']}, "
                f"so {label} with {fields} cannot be appended."
            )
        options, runs = self._recording["options"], self._recording["runs"]
        options += saved["options"][len(options) :]
        for index, run in enumerate(saved["runs"]):
            if index not in self._own_run_indexes:
                runs[index : index + 1] = [run]

    def _save_turn(self, turn: Turn, options: dict[str, Any]) -> None:
        """Add `turn`, whose `sent` is the whole request, to its run. Only new messages are kept."""
        messages = turn["sent"]
        with self._lock:
            self._load_other_runs()
            conversation = self._find_conversation(messages, options)
            if conversation is None:
                if "error" in turn and turn["error"]["ended"] == "model-error":
                    return  # A server that is down must not replace a good recording.
                conversation = self._start_conversation(options)
            turn["sent"] = messages[len(conversation.history) :]
            conversation.run["turns"].append(turn)
            if "error" in turn or turn["received"] is None:
                self._conversations.remove(conversation)
            else:
                conversation.history = [*messages, turn["received"]]
            self._secrets.scan(turn)
            # A secret that is first recognised now may also be in an earlier turn.
            save_recording(self._path, self._secrets.redact(self._recording))

    def _find_conversation(
        self, messages: list[Message], options: dict[str, Any]
    ) -> _Conversation | None:
        for conversation in reversed(self._conversations):
            history = conversation.history
            if messages[: len(history)] == history and options == conversation.options:
                return conversation
        return None

    def _start_conversation(self, options: dict[str, Any]) -> _Conversation:
        known_options = self._recording["options"]
        if options not in known_options:
            known_options.append(options)
            self._secrets.scan(options)
        run = Run(options=known_options.index(options), turns=[])
        self._own_run_indexes.add(len(self._recording["runs"]))
        self._recording["runs"].append(run)
        self._conversations.append(_Conversation(run, options, []))
        return self._conversations[-1]


def record_or_replay(
    path: str | os.PathLike[str],
    *,
    ignore: Pattern | Sequence[Pattern] = (),
    secrets: Iterable[str] = (),
    env: Mapping[str, str] = os.environ,
    **fields: Any,
) -> Recorder | Replay:
    """Return a `Replay` of `path`, or with CALLSHEET_RECORD=1, a `Recorder` of CALLSHEET_MODEL.

    `ignore` and `secrets` are as in those classes. The variables are read from `env`.
    `fields`, such as `temperature`, go with every request, so a replay checks that they still hold.
    """
    setting = env.get(RECORD_VARIABLE, "").strip()
    if setting.lower() in ("", "0", "false"):
        return Replay(path, ignore=ignore, secrets=secrets, fields=fields, env=env)
    if setting.lower() not in ("1", "true"):
        raise ValueError(
            f"{RECORD_VARIABLE} is {setting!r}. Set it to 1 to record, or 0 to replay."
        )
    if (model := load_configured_model(None, env, fields)) is None:
        raise ValueError(f"{RECORD_VARIABLE} is set, so set {MODEL_VARIABLE} to NAME@URL.")
    return Recorder(model, path, secrets=secrets, env=env)
