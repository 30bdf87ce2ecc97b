"""Drive JupyterLite's Python kernel under real Pyodide, in a Node.js subprocess."""

import json
import shutil
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

from browser_site.runtime import KERNEL_PACKAGES

ROOT = Path(__file__).parents[2]
RESPONSE_TIMEOUT_SECONDS = 600
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"

# A new interpreter for each notebook would take five times as long. This discards the variables,
# the lessons with their practice APIs, the language and the files, and keeps the imported modules.
_RESET_SOURCE = """
import os, shutil, callsheet.course, callsheet._i18n
callsheet.course._browser_kernel.CELL_TIMEOUT_SECONDS = 500  # The machine may be busy.
callsheet.course._lessons.clear()
callsheet._i18n.set_process_language("en")
os.chdir("/")
shutil.rmtree("/workspace", ignore_errors=True)
shutil.copytree({contracts!r}, "/workspace/notebooks/contracts")
os.makedirs({directory!r}, exist_ok=True)
os.chdir({directory!r})
get_ipython().reset(new_session=False)
"""


@dataclass
class Response:
    outputs: list[dict]
    error: str | None
    comm_messages: list[dict]
    loaded_packages: list[str]

    @property
    def text(self):
        return "\n".join(
            output.get("text") or output["data"].get("text/plain", "") for output in self.outputs
        )

    @property
    def states(self):
        """The state of each exercise that the cell graded."""
        verdicts = [output.get("metadata", {}).get("callsheet") for output in self.outputs]
        return {verdict["exercise"]: verdict["state"] for verdict in verdicts if verdict}

    @property
    def needs_desktop(self):
        return any(output.get("metadata", {}).get("needs_desktop") for output in self.outputs)

    @property
    def widget_ids(self):
        views = [output.get("data", {}).get(WIDGET_MIME_TYPE) for output in self.outputs]
        return [view["model_id"] for view in views if view]


class PyodideKernel:
    """A kernel from the distribution in `directory`. It sees the project at `/host`."""

    def __init__(self, directory, packages=KERNEL_PACKAGES):
        command = [shutil.which("node"), ROOT / ".ci/pyodide_kernel.mjs", directory, ROOT]
        self._process = subprocess.Popen(
            [*command, *packages], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        self._process.kill()
        self._process.communicate()

    def reset(self, directory=ROOT / "notebooks"):
        """Prepare for a notebook in `directory` of the project."""
        contracts = (directory.parent / "notebooks/contracts").relative_to(ROOT)
        self.run(
            _RESET_SOURCE.format(
                contracts=f"/host/{contracts.as_posix()}", directory=f"/workspace/{directory.name}"
            )
        )

    def execute(self, code):
        return self._send({"code": code})

    def run(self, code):
        """Like `execute`, but assert that `code` raises no exception."""
        response = self.execute(code)
        assert response.error is None, f"{code}\n{response.text}\n{response.error}"
        return response

    def press_button(self, widget_id, action, value=None):
        """Send `action` as the widget's front end does, and return the HTML of its slots."""
        data = {"method": "custom", "content": {"action": action, "value": value or {}}}
        response = self._send({"comm_message": {"comm_id": widget_id, "data": data}})
        updates = [message["data"].get("state") for message in response.comm_messages]
        return [update for update in updates if update][-1]["state"]["slots"]

    def _send(self, request):
        timer = threading.Timer(RESPONSE_TIMEOUT_SECONDS, self._process.kill)
        timer.start()
        try:
            print(json.dumps(request), file=self._process.stdin, flush=True)
            line = self._process.stdout.readline()
        finally:
            timer.cancel()
        assert line, f"The kernel exited or timed out on {request}."
        return Response(**json.loads(line))
