"""A model behind any OpenAI-compatible server, and the environment variables that select it."""

__lazy_modules__ = ["callsheet.client._client"]  # It imports httpx.

import os
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from callsheet._json import parse_json
from callsheet._secrets import looks_random
from callsheet.agent._transcript import EndReason, Message
from callsheet.client._client import Client
from callsheet.contract import Contract

MODEL_VARIABLE = "CALLSHEET_MODEL"
KEY_VARIABLE = "CALLSHEET_MODEL_KEY"
FIELDS_VARIABLE = "CALLSHEET_MODEL_FIELDS"
TIMEOUT_SECONDS = 300  # A model on a laptop is slow.

_CHAT_PATH = "/chat/completions"

type Model = Callable[..., Message]
"""`model(messages, **request_fields)` returns the assistant's next message."""


class ModelError(Exception):
    """The model gave no usable message.

    `ended` says why, and `partial_message` is what the server returned instead, if anything.
    """

    def __init__(
        self,
        problem: str,
        ended: EndReason = "model-error",
        partial_message: Message | None = None,
    ) -> None:
        super().__init__(problem)
        self.ended = ended
        self.partial_message = partial_message


class ChatModel:
    """The model `name` on the Chat Completions server at `base_url`.

    The key, if the server needs one, is read only from CALLSHEET_MODEL_KEY in `env`. `fields`,
    such as `temperature` or `reasoning_effort`, are added to every request.
    """

    def __init__(
        self, name: str, base_url: str, *, env: Mapping[str, str] = os.environ, **fields: Any
    ) -> None:
        self.label = f"{name} (a real model)"
        self.fields = {"model": name} | fields
        key = env.get(KEY_VARIABLE, "")
        # For `Recorder`. A gateway may take its key in the URL, which an error may echo.
        self._secrets = [key, *filter(looks_random, re.split(r"[/?&=]", base_url))]
        self._base_url = base_url
        contract = {
            "name": "model",
            "base_url": base_url.rstrip("/").removesuffix(_CHAT_PATH),
            "auth": {"type": "bearer", "env": KEY_VARIABLE} if key else "none",
            "methods": ["POST"],
            "timeout": TIMEOUT_SECONDS,
            "operations": {"chat": {"method": "POST", "path": _CHAT_PATH, "effect": "read"}},
        }
        self._client = Client(Contract.parse(contract), env=env)

    def __call__(self, messages: list[Message], **options: Any) -> Message:
        """Return the message that follows `messages`. `options` are fields of this request.

        Raises `ModelError` if the request fails or the message is incomplete.
        """
        body = self.fields | options | {"messages": messages}
        result = self._client.call("chat", {"body": body})
        if result.error:
            cause = result.error.message
            raise ModelError(f"{cause} Check the server, {MODEL_VARIABLE} and {KEY_VARIABLE}.")
        match result.data:
            case {"choices": [dict(choice), *_]}:
                message = choice.get("message")
                _check_finish_reason(choice.get("finish_reason"), message)
                if isinstance(message, dict):
                    return message  # Whole, since some servers require their own fields back.
        raise ModelError(
            f"The response has no message. Check that the URL in {MODEL_VARIABLE} ends in /v1."
        )

    def close(self) -> None:
        """Close the connections to the server."""
        self._client.close()

    def __repr__(self) -> str:
        return f"<{self.label}>"


def choose_model(
    stand_in: Model,
    setting: str | None = None,
    *,
    env: Mapping[str, str] = os.environ,
    **fields: Any,
) -> Model:
    """Return `stand_in`, unless `setting` or CALLSHEET_MODEL in `env` names a model as NAME@URL.

    Each request to that model gets the JSON object in CALLSHEET_MODEL_FIELDS, and then `fields`.
    """
    return load_configured_model(setting, env, fields) or stand_in


def load_configured_model(
    setting: str | None, env: Mapping[str, str], fields: dict[str, Any]
) -> ChatModel | None:
    """Return the model that `setting` or `env` names, with `fields`, or `None` if there is none."""
    setting = (setting or env.get(MODEL_VARIABLE, "")).strip()
    if not setting:
        return None
    if not (match := re.fullmatch(r"(\S+?)\s*@\s*(https?://\S+)", setting)):
        raise ValueError(
            f"Write {MODEL_VARIABLE} as NAME@URL, such as qwen3:8b@http://localhost:11434/v1"
        )
    return ChatModel(match[1], match[2], env=env, **_parse_request_fields(env) | fields)


def get_label(model: Model) -> str:
    """Return the text that names `model` in a transcript or a recording."""
    if isinstance(model, partial):
        return get_label(model.func)
    return getattr(model, "label", "your own model")


def _parse_request_fields(env: Mapping[str, str]) -> dict[str, Any]:
    try:
        fields = parse_json(env.get(FIELDS_VARIABLE, "").strip() or "{}")
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise ValueError(
            f'Write {FIELDS_VARIABLE} as a JSON object, such as {{"reasoning_effort": "low"}}.'
        )
    return fields


def _check_finish_reason(finish_reason: object, message: Any) -> None:
    """Raise `ModelError` if `finish_reason` says that `message` is incomplete."""
    partial_message = message if isinstance(message, dict) else None
    if finish_reason in ("length", "max_tokens", "model_length"):
        problem = (
            f"The model reached its token limit (finish_reason is {finish_reason}). "
            f"Raise the limit on the server, or in {FIELDS_VARIABLE}."
        )
        raise ModelError(problem, "token-limit", partial_message)
    if finish_reason == "content_filter":
        problem = "The server's content filter stopped the model (finish_reason is content_filter)."
        raise ModelError(problem, "content-filter", partial_message)
    if finish_reason in ("error", "abort", "insufficient_system_resource"):
        problem = f"The server stopped the model (finish_reason is {finish_reason})."
        raise ModelError(problem, "model-error", partial_message)
