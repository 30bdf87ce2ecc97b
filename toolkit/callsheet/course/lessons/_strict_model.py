"""A scripted stand-in that validates the conversation it is given, as a model's API would."""

import json
from copy import deepcopy
from typing import Any, NamedTuple

from callsheet._i18n import _
from callsheet.course.exercise import WrongAnswer

type ChatMessage = dict[str, Any]


class ScriptedCall(NamedTuple):
    """A tool call, and the `data` fields that its result must have; `None` means an error."""

    name: str
    arguments: dict[str, Any]
    expected_data: dict[str, Any] | None


class StrictModel:
    """Requests the calls of each of `turns`, then answers `question`.

    Raises `WrongAnswer` if the loop drops, repeats, reorders or mismatches a message.
    """

    def __init__(self, question: str, turns: list[list[ScriptedCall]]) -> None:
        self.question, self.answer = question, f"I needed {len(turns)} turns."
        self._turns = turns
        self._replies: list[ChatMessage] = []

    @property
    def request_count(self) -> int:
        return len(self._replies)

    def __call__(self, messages: list[ChatMessage], tools: Any = None) -> ChatMessage:
        if not tools:
            raise WrongAnswer(_("The model was not told its tools. Pass `tools=` on every turn."))
        if self.request_count > len(self._turns):
            raise WrongAnswer(_("You asked the model again after its final answer."))
        remaining = [message for message in messages if message.get("role") != "system"]
        if remaining[:1] != [{"role": "user", "content": self.question}]:
            raise WrongAnswer(
                _("The messages do not start with this question. A model has no memory.")
            )
        del remaining[0]
        for reply, calls in zip(self._replies, self._turns, strict=False):
            if not remaining or remaining.pop(0).get("tool_calls") != reply["tool_calls"]:
                raise WrongAnswer(
                    _("The model's earlier reply must come once, before its results.")
                )
            results, remaining = remaining[: len(calls)], remaining[len(calls) :]
            for tool_call, call in zip(reply["tool_calls"], calls, strict=True):
                _check_result(tool_call["id"], call, results)
        if remaining:
            raise WrongAnswer(_("There are extra messages. Add each reply and each result once."))
        self._replies.append(self._build_reply())
        return deepcopy(self._replies[-1])

    def _build_reply(self) -> ChatMessage:
        turn_index = self.request_count
        if turn_index == len(self._turns):
            return {"role": "assistant", "content": self.answer}
        tool_calls = [
            {
                "id": f"call_{turn_index + 1}_{number}",
                "type": "function",
                "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
            }
            for number, call in enumerate(self._turns[turn_index], 1)
        ]
        content = "Let me try again." if turn_index == 1 else None
        return {"role": "assistant", "content": content, "tool_calls": tool_calls}


def _check_result(call_id: str, call: ScriptedCall, messages: list[ChatMessage]) -> None:
    for message in messages:
        if (message.get("role"), message.get("tool_call_id")) == ("tool", call_id):
            break
    else:
        raise WrongAnswer(
            _(t"No `tool` message follows the call `{call_id}`. Each call needs one.")
        )
    try:
        result = json.loads(message.get("content", ""))
    except TypeError, ValueError:
        result = None
    if not isinstance(result, dict) or "ok" not in result:
        raise WrongAnswer(
            _(t"The `content` for `{call_id}` must be the whole result, as JSON text.")
        )
    if call.expected_data is None:
        matches_call = not result["ok"]
    else:
        matches_call = call.expected_data.items() <= (result.get("data") or {}).items()
    if not matches_call:
        raise WrongAnswer(
            _(t"The result for `{call_id}` is not from that call's tool and arguments.")
        )
