"""Expose a contract to a model: tools, an agent loop, an MCP server and skills."""

from callsheet.agent._loop import run_agent
from callsheet.agent._models import ChatModel, Model, ModelError, choose_model
from callsheet.agent._recorder import Recorder, record_or_replay
from callsheet.agent._recording_file import RecordingError
from callsheet.agent._replay import Replay
from callsheet.agent._results import ToolError, ToolResult
from callsheet.agent._stand_in import StandIn
from callsheet.agent._toolbox import Toolbox
from callsheet.agent._transcript import Call, Message, Step, Transcript

__all__ = [
    "Call",
    "ChatModel",
    "Message",
    "Model",
    "ModelError",
    "Recorder",
    "RecordingError",
    "Replay",
    "StandIn",
    "Step",
    "ToolError",
    "ToolResult",
    "Toolbox",
    "Transcript",
    "choose_model",
    "record_or_replay",
    "run_agent",
]
