"""Simulate the person and the browser in an OAuth sign-in, and draw the flow."""

import re
from contextlib import nullcontext

import httpx
from markupsafe import Markup

from callsheet._i18n import N_, _, join_list
from callsheet.course import show
from callsheet.course._widgets.consent import ConsentController
from callsheet.course._widgets.widget import display_widget
from callsheet.mock import Exchange, PracticeAPI

_BROWSER, _AGENT, _SERVER, _SHOP = N_("Browser"), N_("Agent"), N_("Auth server"), N_("Shop")


def consent_page(page: httpx.Response) -> show.Picture:
    """Show the text of the consent `page`."""
    html = page.text[page.text.index("<p><b>") :].replace("<li>", "\n  • ")
    html = html.replace("<form", "\n\n<form").replace("</button>", " ]")
    html = re.sub(r"<button[^>]*>", "[ ", html)
    return show.text(re.sub(r"<[^>]*>", "", html).strip(), _("The consent page"))


def open_consent_page(api: PracticeAPI, url: str) -> None:
    """Display the consent page of `api` at `url`. Its buttons submit the decision to `api`."""
    page = httpx.Client(transport=api.transport).get(url)
    if page.status_code != 200:
        response_text = page.headers.get("Location") or page.text
        raise ValueError(_(t"The server refused this link: {response_text}"))
    request_html = Markup(page.text[page.text.index("<p><b>") : page.text.index("<form")])
    controller = ConsentController(
        request_html, consent_page(page), lambda is_allowed: api.consent(url, allow=is_allowed)
    )
    display_widget(controller, nullcontext())


def show_sign_in(api: PracticeAPI) -> show.Picture:
    """Draw the log of `api` as a sequence diagram, with parameter names and no values."""
    actors = [_(actor) for actor in (_BROWSER, _AGENT, _SERVER, _SHOP)]
    steps = [
        (_(sender), _(receiver), label)
        for exchange in api.log
        for sender, receiver, label in _build_steps(exchange)
    ]
    return show.sequence(actors, steps, _("One sign-in"))


def press_allow(api: PracticeAPI, url: str) -> None:
    """Press Allow on the consent page of `api` at `url`, then request the callback URL."""
    httpx.get(api.consent(url), trust_env=False)


def _build_steps(exchange: Exchange) -> list[tuple[str, str, str]]:
    status = exchange.status
    if exchange.path == "/oauth/authorize":
        location = exchange.response and exchange.response.header("Location")
        parameter_names = join_list(f"`{name}`" for name in httpx.URL(location or "").params)
        scope = exchange.query["scope"]
        return [
            (_AGENT, _BROWSER, _(t"opens a link with `state`, the challenge and `{scope}`")),
            (_BROWSER, _SERVER, _("the person signs in and decides")),
            (_SERVER, _BROWSER, _(t"{status}: go to the callback")),
            (_BROWSER, _AGENT, parameter_names),
        ]
    if exchange.path == "/oauth/token":
        return [
            (_AGENT, _SERVER, _("`code` and the verifier")),
            (_SERVER, _AGENT, _("200: tokens") if status == 200 else _(t"{status}: refused")),
        ]
    method, path = exchange.method, exchange.path
    return [
        (_AGENT, _SHOP, _(t"`{method} {path}` with the access token")),
        (_SHOP, _AGENT, str(status)),
    ]
