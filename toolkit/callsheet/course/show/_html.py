"""HTML elements for pictures.

An untrusted notebook keeps inline styles and little else. Text has the theme's own color on a
translucent background, so one picture serves light and dark themes. A color always comes with a
word or a symbol.
"""

from dataclasses import dataclass
from typing import Literal

from markupsafe import Markup, escape

from callsheet._i18n import get_language, get_language_tag
from callsheet.course.show._labels import translate_label

type Tone = Literal["plain", "good", "bad", "warn", "info"]

BORDER_STYLE = "1px solid rgba(128,128,128,0.4)"
MONOSPACE_STYLE = "font-family:Menlo,Consolas,monospace;font-size:12.5px"

_VOID_ELEMENTS = ("input", "br")
_TONE_COLORS: dict[Tone, str] = {
    "plain": "128,128,128",
    "good": "34,160,90",
    "bad": "225,70,70",
    "warn": "225,150,20",
    "info": "50,130,230",
}


@dataclass(frozen=True, repr=False)
class Picture:
    """A notebook output, as `html` and as plain `text`."""

    html: Markup
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        style = "max-width:860px;font-size:14px;line-height:1.5;text-align:left"
        # The classes stop MathJax from reading a dollar sign as the start of a formula.
        classes = "tex2jax_ignore mathjax_ignore"
        # `lang` makes a browser choose Simplified Chinese glyphs, whatever the page's language.
        language = {} if get_language() == "en" else {"lang": get_language_tag()}
        return str(render_tag("div", self.html, style=style, class_=classes, **language))


def render_tag(name: str, /, *children: object, **attributes: str) -> Markup:
    """The element `name`. `children` that are not `Markup`, and all `attributes`, are escaped.

    The keyword `class_` is the attribute `class`, and `data_slot` is `data-slot`.
    """
    attribute_text = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
    )
    if name in _VOID_ELEMENTS:
        return Markup(f"<{name}{attribute_text}>")
    return Markup(f"<{name}{attribute_text}>{''.join(map(escape, children))}</{name}>")


def get_background_color(tone: Tone, opacity: float = 0.14) -> str:
    return f"rgba({_TONE_COLORS[tone]},{opacity})"


def render_text(text: str) -> Markup:
    """Escape `text`, and set each part between backticks as code."""
    color = get_background_color("plain", 0.18)
    style = f"{MONOSPACE_STYLE};background-color:{color};padding:1px 4px;border-radius:3px"
    return Markup().join(
        render_tag("span", part, style=style) if index % 2 else part
        for index, part in enumerate(text.split("`"))
    )


def render_code(*children: object) -> Markup:
    style = f"{MONOSPACE_STYLE};white-space:pre-wrap;word-wrap:break-word"
    return render_tag("div", *children, style=style)


def render_badge(text: object, tone: Tone = "plain") -> Markup:
    background, border = get_background_color(tone, 0.2), get_background_color(tone, 0.7)
    style = (
        f"background-color:{background};border:1px solid {border};border-radius:10px;"
        "padding:0 8px;font-size:12.5px;font-weight:600;display:inline-block"
    )
    return render_tag("span", text, style=style)


def render_panel(title: object, *children: object, tone: Tone = "plain") -> Markup:
    heading = render_tag("div", title, style="font-weight:600;margin-bottom:4px") if title else ""
    accent, background = get_background_color(tone, 0.9), get_background_color(tone, 0.06)
    style = (
        f"border:{BORDER_STYLE};border-left:4px solid {accent};border-radius:6px;"
        f"background-color:{background};padding:8px 12px;margin:6px 0;word-wrap:break-word"
    )
    return render_tag("div", heading, *children, style=style)


def render_row(*cells: tuple[str, object], style: str = "", min_width: int = 0) -> Markup:
    """`cells` side by side, each as its CSS width and its content. An empty width is flexible.

    With `min_width`, in pixels, a cell moves to a new line instead of becoming narrower.
    """
    elements = []
    for width, content in cells:
        size = f"width:{width};flex-shrink:0" if width else "width:0;flex-grow:1"
        if min_width:
            size = f"width:{width or '30%'};flex-grow:1;min-width:{min_width}px"
        cell_style = f"{size};box-sizing:border-box;padding:2px 8px 2px 0"
        elements.append(render_tag("div", content, style=cell_style))
    wrap = "wrap" if min_width else "nowrap"
    return render_tag("div", *elements, style=f"display:flex;flex-wrap:{wrap};{style}")


def render_muted(text: object) -> Markup:
    return render_tag("span", text, style="opacity:0.75;font-size:12.5px")


def note(text: str, tone: Tone = "info") -> Picture:
    """A box of `text`, in which backticks mark code, colored by `tone`."""
    text = translate_label(text)
    return Picture(render_panel("", render_text(text), tone=tone), text)
