"""Demos for lesson 04: tool calling. A scripted stand-in plays the model, except in one."""

import json
from collections.abc import Generator
from typing import Any

from callsheet._i18n import _, join_list
from callsheet._json import dump_json
from callsheet.agent import Call, StandIn, Toolbox, Transcript, run_agent
from callsheet.contract import Contract
from callsheet.course import show
from callsheet.course._lesson import Lesson
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._requests import TICKET_BODY
from callsheet.course.lessons._shop_tools import (
    build_joined_toolbox,
    load_shop_contract,
    run_full_diagnosis,
)
from callsheet.course.lessons.real_models import draw_run, load_recorded_model
from callsheet.course.show._glosses import format_with_gloss
from callsheet.mock import faults

_BUDGET = 700
_MAX_EXCERPT_LENGTH = 150

type Script = Generator[Call, Any, str]


def run_menu(lesson: Lesson) -> show.Picture:
    rows = (
        {
            _("Tool"): f"`{tool['name']}`",
            _("What the model reads about it"): format_with_gloss(tool["description"]),
        }
        for tool in _get_definitions(_build_shop_toolbox(lesson))
    )
    return show.table(rows, _("The tools on offer"))


def run_tool_call(lesson: Lesson) -> show.Picture:
    step = _ask_order_status(_build_shop_toolbox(lesson)).steps[0]
    return show.json(
        {"tool": step.tool, "arguments": step.args},
        _("Written by the scripted stand-in (not a language model)"),
    )


def run_request(lesson: Lesson) -> show.Picture:
    _ask_order_status(_build_shop_toolbox(lesson))
    headers = ["Host", "Authorization"]
    return show.exchange(lesson.api, lines=3, headers=headers, mark=[lesson.api.token])


def run_trimming(lesson: Lesson) -> show.Picture:
    trimmed = _ask_order_status(_build_shop_toolbox(lesson)).steps[0].result["data"]
    order = lesson.http.get("/v1/orders/A1234").json()
    order_size, trimmed_size = f"{len(dump_json(order)):,}", f"{len(dump_json(trimmed)):,}"
    return show.side_by_side(
        show.json(order, _(t"The API sent {order_size} characters"), lines=18),
        show.json(trimmed, _(t"The model got {trimmed_size}"), lines=28, mark=["…"]),
    )


def run_sequence(lesson: Lesson) -> show.Picture:
    transcript = _ask_order_status(_build_shop_toolbox(lesson))
    step, entry = transcript.steps[0], lesson.api.log[0]
    request_line, status = f"{entry.method} {entry.path}", entry.status
    order_size = f"{len(entry.response.text if entry.response else ''):,}"
    trimmed_size = f"{len(dump_json(step.result['data'])):,}"
    actors = person, model, harness, api = (
        _("Person"),
        _("Model (stand-in)"),
        _("Harness"),
        _("Shop's API"),
    )
    steps = [
        (person, model, transcript.question),
        (model, harness, f"`{step.tool}`"),
        (harness, api, _(t"`{request_line}`, with the token")),
        (api, harness, _(t"{status}, and {order_size} characters")),
        (harness, model, _(t"{trimmed_size} characters")),
        (model, person, str(transcript.answer)),
    ]
    return show.sequence(actors, steps)


def run_visibility(lesson: Lesson, values: FormAnswer) -> show.Picture:
    transcript = _ask_order_status(_build_shop_toolbox(lesson, budget=int(values["budget"])))
    entry, customer = lesson.api.log[0], lesson.api.shop.orders["A1234"]["customer"]
    channels = {
        _("Between harness and API"): entry.request.raw
        + (entry.response.raw if entry.response else ""),
        _("In the model's messages"): dump_json(transcript.messages),
    }
    needles = {
        _("token"): lesson.api.token,
        _("name"): customer["name"],
        _("email"): customer["email"],
    }
    rows = []
    for label, needle in needles.items():
        row = {_("Looked for"): label}
        for channel, text in channels.items():
            row[channel] = _("● found") if needle in text else _("○ not there")
        rows.append(row)
    return show.table(rows, _("Who saw what"))


def run_schema(lesson: Lesson) -> show.Picture:
    tools = {tool["name"]: tool for tool in _get_definitions(_build_shop_toolbox(lesson))}
    schema = tools["open_ticket"]["input_schema"]["properties"]["body"]
    return show.json(schema, _("What the body of open_ticket may hold"), mark=["required", "enum"])


def run_approval(lesson: Lesson, values: FormAnswer) -> show.Picture:
    transcript = _ask_for_ticket(lesson, values["ticket_type"], values["decision"] == "approve")
    return show.stack(_draw_conversation(transcript), show.timeline(lesson.api))


def run_undo(lesson: Lesson) -> show.Picture:
    ticket = _ask_for_ticket(lesson, "payment", is_approved=True).steps[-1].result["data"]
    lesson.http.delete(f"/v1/tickets/{ticket['id']}")
    return show.timeline(lesson.api)


def run_generated_tools(lesson: Lesson) -> show.Picture:
    document = lesson.http.get("/openapi.json").json()
    methods = ["GET", "POST", "PUT", "PATCH", "DELETE"]
    contract = Contract.from_openapi(document, include=["*"], methods=methods)
    toolbox = Toolbox(
        lesson.client(contract.model_copy(update={"auth": load_shop_contract().auth}))
    )
    transcript = _ask_order_status(toolbox, tool_name="getOrder")
    return show.stack(_draw_menu_size(toolbox), _draw_conversation(transcript))


def run_real_model(lesson: Lesson) -> show.Picture:
    model = load_recorded_model("04_tool_calling")
    transcript = run_agent("Has order A1234 been paid?", _build_shop_toolbox(lesson), model)
    return show.stack(draw_run(transcript), show.timeline(lesson.api))


def run_joined_tool(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lesson.api.script("*", faults.delay(0.3), always=True)
    toolbox = build_joined_toolbox(lesson.client(load_shop_contract()))
    conversation = _draw_conversation(_ask_payment_status(toolbox, values["order_no"]))
    return show.stack(_draw_menu_size(toolbox), conversation, show.timeline(lesson.api))


def run_busy_minute(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lesson.api.limit(60, per=60)
    toolbox = build_joined_toolbox(lesson.client(load_shop_contract()))
    customer_count, arguments = int(values["customer_count"]), {"order_no": "A1234"}
    results = [toolbox.call("payment_status", arguments) for _ in range(customer_count)]
    served_count = sum(result["ok"] for result in results)
    accepted_count = sum(entry.status == 200 for entry in lesson.api.log)
    outcomes = {_("Answered"): served_count, _("Turned away"): customer_count - served_count}
    return show.bars(outcomes, _(t"The API accepted {accepted_count} calls"), unit=_("customers"))


def run_throttled_task(lesson: Lesson) -> show.Picture:
    lesson.api.script("GET /v1/payments", faults.throttle(25), faults.throttle(25))
    _ask_payment_status(build_joined_toolbox(lesson.client(load_shop_contract())), "A1234")
    return show.timeline(lesson.api)


def run_full_task(lesson: Lesson) -> show.Picture:
    run_full_diagnosis(lesson.api, lesson.client(load_shop_contract()))
    return show.timeline(lesson.api)


def _build_shop_toolbox(lesson: Lesson, budget: int = _BUDGET) -> Toolbox:
    return Toolbox(lesson.client(load_shop_contract()), budget=budget)


def _ask_order_status(toolbox: Toolbox, tool_name: str = "get_order") -> Transcript:
    def play_model(question: str) -> Script:
        result = yield Call(tool_name, {"order_no": "A1234"})
        status = result["data"]["status"]
        return _(t"Order A1234 is {status}.")

    return run_agent(_("Has order A1234 been paid?"), toolbox, StandIn(play_model))


def _ask_payment_status(toolbox: Toolbox, order_no: str) -> Transcript:
    def play_model(question: str) -> Script:
        data = (yield Call("payment_status", {"order_no": order_no}))["data"]
        payment_status, order_status = data["payment.status"], data["order.status"]
        if payment_status != "succeeded":
            return _(t"No. The latest charge for {order_no} was {payment_status}.")
        if data["payment.callback"]["status"] == "failed":
            return _("Yes. The charge succeeded, but its callback never reached the shop.")
        return _(t"Yes. The charge succeeded, and the order shows as {order_status}.")

    return run_agent(_(t"Has order {order_no} been paid?"), toolbox, StandIn(play_model))


def _ask_for_ticket(lesson: Lesson, first_type: str, is_approved: bool) -> Transcript:
    def play_model(question: str) -> Script:
        result = yield Call("open_ticket", {"body": TICKET_BODY | {"type": first_type}})
        if not result["ok"] and '"payment"' in result["error"]["message"]:
            result = yield Call("open_ticket", {"body": TICKET_BODY})
        if not result["ok"]:
            return _("I opened no ticket.")
        ticket_id = result["data"]["id"]
        return _(t"I opened ticket {ticket_id}.")

    toolbox = Toolbox(lesson.client(load_shop_contract(), approve=lambda request: is_approved))
    question = _("Open a ticket about the charge for order A1234.")
    return run_agent(question, toolbox, StandIn(play_model))


def _draw_menu_size(toolbox: Toolbox) -> show.Picture:
    tools = _get_definitions(toolbox)
    tool_count, size = len(tools), f"{len(dump_json(tools)):,}"
    names = join_list(tool["name"] for tool in tools)
    return show.note(_(t"Tools: {tool_count}, in {size} characters. {names}."))


def _draw_conversation(transcript: Transcript) -> show.Picture:
    turns: list[tuple[str, object]] = [(_("Person"), transcript.question)]
    for step in transcript.steps:
        turns.append((_("Stand-in"), f"`{step.tool} {_format_excerpt(step.args)}`"))
        if error := step.result["error"]:
            turns.append((_("Harness"), format_with_gloss(error["message"], prefix="✗ ")))
        else:
            turns.append((_("Harness"), f"✓ `{_format_excerpt(step.result['data'])}`"))
    turns.append((_("Stand-in"), transcript.answer or transcript.problem))
    title = _("With a scripted stand-in (not a language model)")
    return show.table(({_("Who"): who, _("Says"): text} for who, text in turns), title)


def _format_excerpt(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_EXCERPT_LENGTH else f"{text[:_MAX_EXCERPT_LENGTH]}…"


def _get_definitions(toolbox: Toolbox) -> list[dict[str, Any]]:
    """The tool definitions, without `read_more`, which every toolbox has and lesson 12 explains."""
    return [tool for tool in toolbox.definitions("anthropic") if tool["name"] != "read_more"]
