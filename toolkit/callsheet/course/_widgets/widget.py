"""Connect a controller to the notebook through anywidget."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from uuid import uuid4

import anywidget
import traitlets
from IPython.display import display
from markupsafe import Markup

from callsheet._i18n import N_, _, get_language_tag
from callsheet.course._widgets.controllers import Controller, render_error
from callsheet.course._widgets.controls import render_slot
from callsheet.course.show._html import render_tag

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"

_DIRECTORY = Path(__file__).parent
# A notebook that was saved with live widgets reopens with "model not found" in their place. So the
# preview is an output of its own, and these rules display whichever of the two can be used. An
# untrusted notebook drops both the rules and the widget, which leaves the preview.
_PREVIEW_STYLE = Markup(
    "<style>"
    ".jp-OutputArea-child:has(.cs-preview):has(+ * .cs-widget),"
    ".jp-OutputArea-child:has(.cs-preview) + :has([data-mime-type*=widget]):not(:has(.cs-widget))"
    "{display:none}"
    "</style>"
)
_NO_RESPONSE_MESSAGE = N_(
    "Python has not responded, so this is not saved yet. If no cell is running, "
    "choose Run → Run All Cells."
)


class FormWidget(anywidget.AnyWidget):
    """The view of `controller`. `lock` is held during each action."""

    _esm = (_DIRECTORY / "widget.js").read_text(encoding="utf-8")
    _css = (_DIRECTORY / "widget.css").read_text(encoding="utf-8")

    comm_id = traitlets.Unicode().tag(sync=True)
    language_tag = traitlets.Unicode().tag(sync=True)
    markup = traitlets.Unicode().tag(sync=True)
    state = traitlets.Dict().tag(sync=True)

    def __init__(self, controller: Controller, lock: AbstractContextManager[object]) -> None:
        offline = render_tag("div", _(_NO_RESPONSE_MESSAGE), class_="cs-offline", role="alert")
        markup = controller.render() + render_slot("error") + offline
        comm_id, state = uuid4().hex, controller.get_state()
        super().__init__(
            model_id=comm_id,
            comm_id=comm_id,
            language_tag=get_language_tag(),
            markup=str(markup),
            state=state,
        )
        self._controller, self._action_lock = controller, lock
        self.on_msg(self._handle_message)

    def _handle_message(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        with self._action_lock:
            self._controller.slots["error"] = Markup()
            try:
                self._controller.handle_action(message["action"], message["value"])
            except Exception as error:
                self._controller.slots["error"] = render_error(error)
            self.state = dict(self._controller.get_state())
            self.send({"handled": message["action"]})


def display_widget(
    controller: Controller,
    lock: AbstractContextManager[object],
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Display the preview of `controller`, with the output `metadata`, and then its widget."""
    preview = controller.draw_preview()
    html = _PREVIEW_STYLE + render_tag("div", Markup(preview._repr_html_()), class_="cs-preview")
    display({"text/html": str(html), "text/plain": preview.text}, raw=True, metadata=metadata)
    view = {"version_major": 2, "version_minor": 0}
    model_id = FormWidget(controller, lock).model_id
    display({WIDGET_MIME_TYPE: view | {"model_id": model_id}}, raw=True)
