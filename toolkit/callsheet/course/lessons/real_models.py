"""The recorded runs of a real model that lessons 04, 12, 16 and 20 replay."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from callsheet._i18n import _
from callsheet.agent import Recorder, Replay, Transcript
from callsheet.agent._models import Model, load_configured_model
from callsheet.agent._protocols import RESULT_PREFIX
from callsheet.agent._transcript import Message
from callsheet.course import show
from callsheet.course.show._html import render_code, render_tag

RECORD_VARIABLE = "CALLSHEET_RECORD_LESSON"
"""For authors: NAME@URL of the model whose runs replace a lesson's recording."""

_MAX_RESULT_LENGTH = 400


def get_recording_path(lesson_name: str) -> Path:
    return Path(__file__).with_name("recordings") / f"{lesson_name}.json"


def load_recorded_model(lesson_name: str, *, temperature: float = 0) -> Model:
    """Return the model of the recording of `lesson_name`, which was made at `temperature`."""
    path, fields = get_recording_path(lesson_name), {"temperature": temperature, "max_tokens": 120}
    setting = os.environ.get(RECORD_VARIABLE, "").strip()
    if setting and (model := load_configured_model(setting, os.environ, fields)):
        return Recorder(model, path)
    return Replay(path, trial=1, fields=fields)


def draw_run(run: Transcript) -> show.Picture:
    """The messages of `run`. The model's are whole, and a long tool result is truncated."""
    turns = [turn for message in run.messages for turn in _iter_turns(message)]
    if run.ended == "token-limit":
        turns.append((_("Harness"), _("Stopped: the model reached its limit on output.")))
    elif run.ended == "step-limit":
        turns.append((_("Harness"), _("Stopped: the run reached its limit on steps.")))
    elif run.answer is None:
        turns.append((_("Harness"), _render_verbatim(run.problem)))
    model_name = run.model.removeprefix("recording of ").removesuffix(" (a real model)")
    title = _(t"A real model, unedited: {model_name}")
    return show.table(({_("Who"): who, _("Says"): content} for who, content in turns), title)


def _iter_turns(message: Message) -> Iterator[tuple[str, show.Picture | str]]:
    text = (message.get("content") or "").strip()
    role = message["role"]
    if role == "user" and text.startswith(RESULT_PREFIX):  # The JSON protocol's tool result.
        role, text = "tool", text.removeprefix(RESULT_PREFIX)
    match role:
        case "user":
            yield _("Person"), _render_verbatim(text)
        case "tool":
            excerpt = text if len(text) <= _MAX_RESULT_LENGTH else f"{text[:_MAX_RESULT_LENGTH]}…"
            excerpt = f"✓ {excerpt}" if json.loads(text)["ok"] else f"✗ {excerpt}"
            yield _("Harness"), _render_json(excerpt)
        case "assistant":
            if text:
                yield _("Model"), _render_verbatim(text)
            for call in message.get("tool_calls") or []:
                line = f"{call['function']['name']} {call['function']['arguments']}"
                yield _("Model"), _render_json(line)


def _render_json(text: str) -> show.Picture:
    """Compact JSON has no spaces, so it may wrap anywhere."""
    return show.Picture(render_tag("div", render_code(text), style="word-break:break-all"), text)


def _render_verbatim(text: str) -> show.Picture:
    return show.Picture(render_tag("div", text, style="white-space:pre-wrap", lang="en"), text)
