"""Read-only pictures of widgets, for a notebook that is not running and for the static site."""

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from callsheet._i18n import _
from callsheet.course.exercise import Option, QuizQuestion
from callsheet.course.forms import Form, FormValue
from callsheet.course.forms._fields import (
    Field,
    MultipleChoiceField,
    NumberField,
    OptionsField,
    OrderField,
    RequestField,
    SortField,
    TextField,
)
from callsheet.course.show._html import (
    BORDER_STYLE,
    Picture,
    render_badge,
    render_muted,
    render_panel,
    render_tag,
    render_text,
)

OPTION_LETTERS = "ABCDEF"


def draw_form(form: Form, value: FormValue, title: str, footer: str = "") -> Picture:
    """Each field of `form` with its entry in `value`, or with its options if it has no entry."""
    return _draw_fields(form.fields.values(), value, title, footer)


def draw_answer(form: Form, value: FormValue, title: str) -> Picture:
    """Only the fields of `form` that have an entry in `value`."""
    return _draw_fields([form.fields[name] for name in value], value, title)


def _draw_fields(
    fields: Iterable[Field], value: FormValue, title: str, footer: str = ""
) -> Picture:
    parts, text_lines = [], [title]
    for field in fields:
        name = field.name
        lines = field.describe(value[name]) if name in value else _describe_blank(field)
        if field.heading:
            style = f"font-weight:600;margin-top:10px;border-bottom:{BORDER_STYLE}"
            parts.append(render_tag("div", render_text(field.heading), style=style))
        parts.append(render_tag("div", render_text(field.label), style="margin-top:6px"))
        if field.help and name not in value:
            parts.append(render_tag("div", render_muted(render_text(field.help))))
        style = "margin-left:16px;font-weight:600" if name in value else "margin-left:16px"
        parts += [render_tag("div", render_text(line), style=style) for line in lines]
        text_lines += [field.label, *(f"  {line}" for line in lines)]
    if footer:
        parts.append(render_tag("div", render_muted(footer), style="margin-top:8px"))
    return Picture(render_panel(title, *parts, tone="info"), "\n".join(text_lines))


def draw_quiz(questions: Sequence[QuizQuestion]) -> Picture:
    """Each option opens its explanation with `<details>`, which needs no kernel or script."""
    panels, lines = [], []
    instruction = render_tag("span", " · ", _("click your answer"), style="font-weight:normal")
    for number, question in enumerate(questions, 1):
        options = list(zip(OPTION_LETTERS, question.options, strict=False))
        text = render_tag("div", render_text(question.text))
        details = (_render_quiz_option(letter, option) for letter, option in options)
        title = render_tag("span", get_question_title(number, len(questions)), instruction)
        panels.append(render_panel(title, text, *details, tone="info"))
        lines += [question.text, *(f"  {letter}. {option.text}" for letter, option in options)]
    return Picture(Markup().join(panels), "\n".join(lines))


def get_question_title(number: int, question_count: int) -> str:
    return _(t"Question {number} of {question_count}") if question_count > 1 else _("Predict")


def render_explanation(option: Option) -> Markup:
    badge = (
        render_badge(_("✓ Right"), "good")
        if option.correct
        else render_badge(_("✗ Not quite"), "bad")
    )
    return render_tag("div", badge, " ", render_text(option.explanation), style="margin:6px 0 2px")


def _render_quiz_option(letter: str, option: Option) -> Markup:
    label = render_tag("b", f"{letter}. ") + render_text(option.text)
    summary = render_tag("summary", label, style="cursor:pointer")
    style = f"border:{BORDER_STYLE};border-radius:6px;padding:6px 10px;margin-top:6px"
    return render_tag("details", summary, render_explanation(option), style=style)


def _describe_blank(field: Field) -> list[str]:
    match field:
        case SortField():
            choices = (f"○ {option.text}" for option in field.options.values())
            cards = (
                _(t"• {card.text}: {card.detail}") if card.detail else f"• {card.text}"
                for card in field.cards.values()
            )
            return [*cards, _("For each, choose one of these:"), *choices]
        case OptionsField():
            marker = {MultipleChoiceField: "☐", OrderField: "↕"}.get(type(field), "○")
            return [f"{marker} {option.text}" for option in field.options.values()]
        case RequestField():
            return [_("Method: …"), _("Path: …"), *(f"`{name}`: …" for name in field.body_fields)]
        case NumberField():
            return [f"… {field.unit}".strip()]
        case TextField(prefix=prefix) if prefix:
            return [f"`{prefix}`…"]
    return ["…"]
