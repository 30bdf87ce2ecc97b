"""Render a form's fields as HTML controls.

A control's `name` is the JSON array of its path in the form's value. An element with
`data-field-path` is outlined when a verdict names that path.
"""

import json
from collections.abc import Mapping

from markupsafe import Markup

from callsheet._i18n import _
from callsheet._text import get_display_width
from callsheet.course.forms import Form
from callsheet.course.forms._fields import (
    MAX_TEXT_LENGTH,
    MAX_WRITING_LENGTH,
    REQUEST_METHODS,
    ChoiceField,
    Field,
    FieldOption,
    MultipleChoiceField,
    NumberField,
    OrderField,
    RequestField,
    SortField,
    TextField,
    WritingField,
)
from callsheet.course.show._html import render_tag, render_text

_MAX_INLINE_OPTION_WIDTH = 32
_LITERAL_INPUT = {"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"}


def render_fields(form: Form) -> Markup:
    parts = []
    for field in form.fields.values():
        if field.heading:
            parts.append(render_tag("div", render_text(field.heading), class_="cs-heading"))
        parts.append(render_field(field))
    return Markup().join(parts)


def render_field(field: Field) -> Markup:
    match field:
        case ChoiceField():
            return _render_group(field, _render_options(field.options, "radio", field.name))
        case MultipleChoiceField():
            return _render_group(field, _render_options(field.options, "checkbox", field.name))
        case SortField():
            return _render_group(field, _render_cards(field))
        case OrderField():
            return _render_group(field, _render_steps(field))
        case RequestField():
            return _render_group(field, _render_request(field))
        case TextField():
            return _render_text_field(field)
        case WritingField():
            return _render_writing_field(field)
    raise TypeError(f"The field {field.name!r} has no renderer.")


def render_button(label: object, action: str, *, primary: bool = False) -> Markup:
    classes = "cs-button cs-primary" if primary else "cs-button"
    return render_tag("button", label, type="button", class_=classes, data_action=action)


def render_slot(name: str) -> Markup:
    """An element that the controller fills, and whose changes a screen reader announces."""
    return render_tag("div", class_="cs-slot", data_slot=name, aria_live="polite")


def encode_path(*path: str) -> str:
    return json.dumps(path)


def _render_group(field: Field, content: Markup) -> Markup:
    legend = render_tag("legend", render_text(field.label), class_="cs-label")
    parts = legend, _render_help(field.help), content
    return render_tag(
        "fieldset", *parts, class_="cs-field", data_field_path=encode_path(field.name)
    )


def _render_help(text: str) -> Markup:
    return render_tag("span", render_text(text), class_="cs-help") if text else Markup()


def _render_options(options: Mapping[str, FieldOption], input_type: str, *path: str) -> Markup:
    labels = (
        render_tag(
            "label",
            render_tag("input", type=input_type, name=encode_path(*path), value=name),
            render_tag("span", render_text(option.text)),
            class_="cs-option",
        )
        for name, option in options.items()
    )
    widths = [get_display_width(option.text) for option in options.values()]
    is_inline = all(width <= _MAX_INLINE_OPTION_WIDTH for width in widths)
    return render_tag("div", *labels, class_="cs-options" if is_inline else "cs-options cs-stacked")


def _render_cards(field: SortField) -> Markup:
    parts = []
    for name, card in field.cards.items():
        title = render_tag("span", render_text(card.text), class_="cs-card-title")
        parts.append(
            render_tag(
                "div",
                render_tag("div", title, _render_help(card.detail), class_="cs-card-text"),
                _render_options(field.options, "radio", field.name, name),
                class_="cs-card",
                role="radiogroup",
                aria_label=card.text.replace("`", ""),
                data_field_path=encode_path(field.name, name),
            )
        )
    if len(field.cards) > len(field.options):
        # A visual summary of the radio buttons above, which `widget.js` keeps up to date.
        groups = (
            render_tag("div", render_tag("b", render_text(option.text)), data_group=name)
            for name, option in field.options.items()
        )
        parts.append(render_tag("div", *groups, class_="cs-groups", aria_hidden="true"))
    return Markup().join(parts)


def _render_steps(field: OrderField) -> Markup:
    items = []
    for name, option in field.options.items():
        step = option.text.replace("`", "")
        moves = ("up", "↑", _(t"Move up: {step}")), ("down", "↓", _(t"Move down: {step}"))
        buttons = (
            render_tag(
                "button", sign, type="button", class_="cs-button", data_move=move, aria_label=label
            )
            for move, sign, label in moves
        )
        value = render_tag("input", type="hidden", name=encode_path(field.name), value=name)
        text = render_tag("span", render_text(option.text), class_="cs-step-text")
        items.append(render_tag("li", value, text, *buttons, class_="cs-step", draggable="true"))
    status = render_tag("div", class_="cs-offscreen", role="status")
    return render_tag("ol", *items, class_="cs-steps") + status


def _render_input(*path: str) -> Markup:
    name, max_length = encode_path(*path), str(MAX_TEXT_LENGTH)
    return render_tag("input", type="text", name=name, maxlength=max_length, **_LITERAL_INPUT)


def _render_text_field(field: TextField) -> Markup:
    parts = [_render_input(field.name)]
    if field.prefix:
        parts.insert(0, render_tag("span", field.prefix, class_="cs-prefix"))
    if isinstance(field, NumberField):
        parts.append(render_tag("span", field.unit))
    classes = "cs-input cs-number" if isinstance(field, NumberField) else "cs-input"
    return _render_labelled(field, render_tag("span", *parts, class_=classes))


def _render_labelled(field: Field, control: Markup) -> Markup:
    label = render_tag("span", render_text(field.label), class_="cs-label")
    parts = label, _render_help(field.help), control
    return render_tag("label", *parts, class_="cs-field", data_field_path=encode_path(field.name))


def _render_writing_field(field: WritingField) -> Markup:
    name, max_length = encode_path(field.name), str(MAX_WRITING_LENGTH)
    html = _render_labelled(
        field, render_tag("textarea", name=name, rows="4", maxlength=max_length)
    )
    if not field.model_answer:
        return html
    criteria = (render_tag("li", render_text(criterion)) for criterion in field.rubric)
    return html + render_tag(
        "details",
        render_tag("summary", _("Compare with a sample answer")),
        render_tag("div", render_text(field.model_answer), class_="cs-model-answer"),
        render_tag("div", _("Judge your own by these questions:")),
        render_tag("ul", *criteria),
        class_="cs-rubric",
    )


def _render_request(field: RequestField) -> Markup:
    def render_part(label: str, control: Markup, classes: str = "") -> Markup:
        return render_tag("label", _render_help(label), control, class_=classes)

    methods = (render_tag("option", method, value=method) for method in REQUEST_METHODS)
    placeholder = render_tag("option", _("Choose…"), value="")
    select = render_tag("select", placeholder, *methods, name=encode_path(field.name, "method"))
    target = render_part(
        _("Path, with any query"), _render_input(field.name, "target"), "cs-target"
    )
    html = render_tag("div", render_part(_("Method"), select), target, class_="cs-request")
    if not field.body_fields:
        return html
    inputs = (
        render_part(f"`{name}`", _render_input(field.name, "body", name), "cs-body-field")
        for name in field.body_fields
    )
    body_help = _render_help(_("Body. Fill in only the fields that this request needs."))
    return html + body_help + render_tag("div", *inputs, class_="cs-request")
