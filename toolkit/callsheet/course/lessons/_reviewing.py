"""Shared by lesson 06's demos and graders: turn a form into a review, then draw or export it."""

import base64
import re
from itertools import count
from pathlib import Path
from typing import Any

from markupsafe import Markup

from callsheet._atomic import write_files
from callsheet._i18n import N_, _
from callsheet._stored_text import translate_stored
from callsheet.checklist import Review, review
from callsheet.checklist._controls import convert_from_control_value
from callsheet.checklist._rendering import LABELS
from callsheet.client import Client
from callsheet.contract._review_fields import NONE, UNKNOWN, Items, Quantity, serialize_number
from callsheet.contract._review_section import ANSWER_FIELDS
from callsheet.course.forms import Form, FormAnswer
from callsheet.course.forms._review import UNIT_SUFFIX
from callsheet.course.show import Picture
from callsheet.course.show._html import Tone, render_panel, render_tag
from callsheet.course.workspace import REPORTS_DIRECTORY

_VERDICT_STYLES: dict[str, tuple[str, Tone]] = {
    "ready": (N_("✓ Ready"), "good"),
    "gaps": (N_("? Gaps"), "warn"),
    "blocked": (N_("✕ Blocked"), "bad"),
}
_MEDIA_TYPES = {"html": "text/html", "md": "text/markdown"}


def read_review_section(form: Form, answer: FormAnswer) -> dict[str, Any]:
    """Return the `review` section that `answer` gives. An invalid field is rejected."""
    section = {}
    for key in filter(ANSWER_FIELDS.__contains__, form.fields):
        field, value = ANSWER_FIELDS[key], answer[key]
        if isinstance(value, int | float):
            value = serialize_number(value)
        if isinstance(field, Items):
            value = _read_items(answer, key)
        elif isinstance(field, Quantity) and key + UNIT_SUFFIX in form.fields:
            value = _read_quantity(answer, key, value)
        elif isinstance(field, Quantity):
            section[key] = value
            continue
        try:
            section[key] = convert_from_control_value(field, None if value == UNKNOWN else value)
        except ValueError as error:
            answer.reject(key, translate_stored(str(error)))
    return section


def _read_items(answer: FormAnswer, key: str) -> list[str] | None:
    items: list[str] = answer[key] or [UNKNOWN]
    if len(items) > 1 and {NONE, UNKNOWN}.intersection(items):
        answer.reject(key, _("The last two options cannot be ticked together with any other."))
    return None if items == [UNKNOWN] else [item for item in items if item != NONE]


def _read_quantity(answer: FormAnswer, key: str, amount: str | None) -> list[Any] | None:
    unit = answer[key + UNIT_SUFFIX] or UNKNOWN
    if unit not in (NONE, UNKNOWN):
        if amount is None:
            answer.reject(key, _("You chose a unit below, so type its number here."))
        return [{"amount": amount, "unit": unit}]
    if amount is not None:
        answer.reject(key, _("Choose this number's unit below, or clear the number."))
    return [] if unit == NONE else None


def review_own_feature(form: Form, answer: FormAnswer) -> Review:
    """Return the review of a feature that has no contract, from the form `my_review`."""
    section = read_review_section(form, answer) | {"notes": {"endpoints": answer["calls"]}}
    return review({"name": answer["feature"], "review": section})


def call_with_naive_retry(client: Client, operation: str, body: dict[str, Any]) -> None:
    """Call `operation` with `body`, and call it again if that fails, as many agents do."""
    if not client.call(operation, {"body": body}).ok:
        client.call(operation, {"body": body})


def draw_review(report: Review) -> Picture:
    """Draw the verdict and the worst risks of `report`. The whole report opens on a click."""
    label, tone = _VERDICT_STYLES[report.verdict]
    title = _(label)
    risks = [
        (_("{kind}: {headline}", kind=_(LABELS[risk.kind]), headline=risk.headline), risk.harm)
        for risk in report.risks
    ]
    items = (render_tag("li", render_tag("b", headline), " ", harm) for headline, harm in risks)
    summary = render_tag("summary", _("Show the whole report"), style="cursor:pointer;margin:4px 0")
    html = render_panel(
        title,
        report.summary,
        render_tag("ol", *items, style="margin:4px 0") if risks else "",
        render_tag("details", summary, Markup(report._repr_html_())),
        tone=tone,
    )
    return Picture(html, "\n".join([title, report.summary, *map(" ".join, risks)]))


def export_review(report: Review) -> Picture:
    """Save `report` beside the notebook as HTML and Markdown, under names that are not in use."""
    contents = {"html": report.render("html"), "md": report.render("md")}
    stem = "-".join(re.findall(r"[^\W_]+", report.chapters[0].name.lower()))[:50] or "feature"
    for number in count(1):
        paths = {
            suffix: Path(REPORTS_DIRECTORY, f"{stem}-review-{number}.{suffix}")
            for suffix in contents
        }
        if not any(path.exists() for path in paths.values()):
            break
    write_files({paths[suffix]: text for suffix, text in contents.items()})
    # Each link carries its content, so it works without a file server and is never stale.
    links = []
    for suffix, path in paths.items():
        encoded = base64.b64encode(contents[suffix].encode()).decode()
        url, file_name = f"data:{_MEDIA_TYPES[suffix]};base64,{encoded}", path.name
        style = "text-decoration:underline"
        link = render_tag(
            "a", _(t"Download {file_name}"), href=url, download=file_name, style=style
        )
        links.append(render_tag("div", link))
    verdict = _(LABELS[report.verdict])
    title = _(t"Saved in the folder “{REPORTS_DIRECTORY}”, with the verdict {verdict}")
    file_paths = [path.as_posix() for path in paths.values()]
    return Picture(render_panel(title, *links, tone="info"), "\n".join([title, *file_paths]))
