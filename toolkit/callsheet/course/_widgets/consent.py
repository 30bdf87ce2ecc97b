"""An authorization server's consent page, with buttons that work without a server."""

from collections.abc import Callable

import httpx
from markupsafe import Markup

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._widgets import controls
from callsheet.course._widgets.controllers import Controller
from callsheet.course.forms import Form
from callsheet.course.show._html import render_tag


class ConsentController(Controller):
    """Shows `request_html`, the part of the page that says who asks for what, above its buttons.

    `submit` takes whether Allow was pressed, and returns the URL that the server redirects to.
    """

    def __init__(
        self, request_html: Markup, preview: show.Picture, submit: Callable[[bool], str]
    ) -> None:
        super().__init__(Form({}), {})
        self._request_html, self._preview, self._submit = request_html, preview, submit

    def render(self) -> Markup:
        # The page is the server's own, so it is in English in every edition.
        buttons = (
            controls.render_button("Allow", "allow", primary=True),
            controls.render_button("Deny", "deny"),
        )
        panel = render_tag(
            "div",
            render_tag("div", _("The consent page"), class_="cs-tag"),
            self._request_html,
            render_tag("div", *buttons, class_="cs-actions"),
            class_="cs-panel",
        )
        return render_tag("form", panel, controls.render_slot("result"))

    def draw_preview(self) -> show.Picture:
        return self._preview

    def handle_action(self, action: str, value: object) -> None:
        callback_url = self._submit(action == "allow")
        marks = [f"{name}=" for name in ("code", "error") if name in httpx.URL(callback_url).params]
        picture = show.text(callback_url, _("Where the browser is sent next"), mark=marks)
        self.slots["result"] = picture.html
