"""The two ways in which a model can request a tool: native tool calls, and JSON actions."""

from contextlib import suppress
from typing import Any

from callsheet._json import parse_json
from callsheet.agent._models import ModelError
from callsheet.agent._results import ToolResult
from callsheet.agent._transcript import Call, Message
from callsheet.shrinker import compact

RESULT_PREFIX = "Tool result: "

_ACTION_INSTRUCTIONS = (
    "Reply with one JSON object and nothing else.\n"
    'To use a tool: {"action": "tool", "tool": NAME, "args": {...}}\n'
    'To answer: {"action": "final", "answer": TEXT}'
)


class MalformedMessageError(Exception):
    """A model's message is neither a call nor an answer. The text tells the model what to send."""


class NativeProtocol:
    """The server supports tools: `definitions` and calls have their own fields."""

    def __init__(self, definitions: list[dict[str, Any]]) -> None:
        self.instructions = ""
        self.request_fields: dict[str, Any] = {"tools": definitions}

    def parse_message(self, message: Message) -> list[Call] | str:
        """Return the calls that `message` requests, or else its answer."""
        text, calls = _extract_text(message), []
        tool_calls = message.get("tool_calls") or []
        if not (isinstance(tool_calls, list) and all(map(_is_tool_call, tool_calls))):
            raise ModelError("The message's tool_calls is not a list of function calls.")
        for tool_call in tool_calls:
            function = tool_call.get("function") or {}
            arguments = _parse_object(function.get("arguments") or {})
            calls.append(Call(function.get("name", ""), arguments, tool_call.get("id", "")))
        if not calls and not text.strip():
            raise MalformedMessageError(
                "Your reply was empty. Call a tool, or answer the question."
            )
        return calls or text

    def format_result(self, call: Call, result: ToolResult) -> Message:
        """Return the message that gives the model the `result` of `call`."""
        return {"role": "tool", "tool_call_id": call.id, "content": compact(result)}


class JsonActionProtocol:
    """Works with any model: `definitions` are in the prompt, and each message is a JSON object."""

    def __init__(self, definitions: list[dict[str, Any]]) -> None:
        tools = [definition["function"] for definition in definitions]
        self.instructions = "\n".join(
            ["The tools:", *map(compact, tools), "", _ACTION_INSTRUCTIONS]
        )
        properties = {
            "action": {"type": "string", "enum": ["tool", "final"]},
            "tool": {"type": "string", "enum": [tool["name"] for tool in tools]},
            "args": {"type": "object"},
            "answer": {"type": "string"},
        }
        # Some servers enforce a schema, but ignore the plain "json_object" format.
        schema = {"type": "object", "properties": properties, "required": ["action"]}
        json_schema = {"name": "action", "schema": schema}
        self.request_fields: dict[str, Any] = {
            "response_format": {"type": "json_schema", "json_schema": json_schema}
        }

    def parse_message(self, message: Message) -> list[Call] | str:
        """Return the call that `message` requests, or else its answer."""
        text = _extract_text(message)
        # Models often wrap the object in a code fence or a sentence.
        match _parse_object(text[text.find("{") : text.rfind("}") + 1]):
            case {"action": "tool", "tool": str(tool), **other_fields}:
                return [Call(tool, other_fields.get("args", {}))]
            case {"action": "final", "answer": answer} if answer not in ("", None):
                return answer if isinstance(answer, str) else compact(answer)
        raise MalformedMessageError(f"That was not an action. {_ACTION_INSTRUCTIONS}")

    def format_result(self, call: Call, result: ToolResult) -> Message:
        """Return the message that gives the model the `result` of `call`."""
        return {"role": "user", "content": RESULT_PREFIX + compact(result)}


PROTOCOLS: dict[str, type[NativeProtocol | JsonActionProtocol]] = {
    "native": NativeProtocol,
    "json": JsonActionProtocol,
}


def _is_tool_call(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("function") or {}, dict)


def _extract_text(message: Message) -> str:
    """Return the text of `message`, without reasoning parts. Raise `ModelError` for a refusal."""
    content = message.get("content") or ""
    texts, refusal = [], message.get("refusal")
    for part in content if isinstance(content, list) else [content]:
        match part:
            case {"type": "refusal", **other_fields}:
                refusal = other_fields.get("refusal") or "No reason was given."
            case {"type": "text" | "output_text", "text": str(text)} | str(text):
                texts.append(text)
    if refusal:
        raise ModelError(f"The model refused: {refusal}", "refused")
    return "".join(texts)


def _parse_object(text: Any) -> Any:
    """Parse `text` as a JSON object. Return anything else as it is, for the toolbox to report."""
    with suppress(ValueError, RecursionError):
        if isinstance(text, str) and isinstance(value := parse_json(text), dict):
            return value
    return text
