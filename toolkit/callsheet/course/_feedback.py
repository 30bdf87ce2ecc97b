"""Draw verdicts, hints and worked solutions."""

import ast
import json
from collections.abc import Sequence

from markupsafe import Markup

from callsheet._i18n import N_, _
from callsheet.course.exercise import State, Verdict
from callsheet.course.show._html import (
    Picture,
    Tone,
    note,
    render_code,
    render_panel,
    render_tag,
    render_text,
)
from callsheet.course.workspace import get_material_directory

NO_SOLUTIONS_MESSAGE = N_("This copy of the course comes without solutions. Your host has them.")

_STATE_STYLES: dict[State, tuple[str, Tone]] = {
    "passed": (N_("✓ Passed"), "good"),
    "failed": (N_("✗ Not yet"), "bad"),
    "not-attempted": (N_("○ Not attempted"), "plain"),
    "needs-desktop": (N_("○ Needs the desktop version"), "info"),
}


def draw_verdict(verdict: Verdict, footer: Markup | None = None) -> Picture:
    label, tone = _STATE_STYLES[verdict.state]
    title = _(label)
    parts = [render_tag("div", render_text(verdict.message))]
    if verdict.picture:
        parts.append(render_tag("div", verdict.picture.html, style="margin-top:8px"))
    html = render_panel(title, *parts, footer or "", tone=tone)
    return Picture(html, _(t"{title}: {verdict.message}"))


def draw_hints(hints: Sequence[str], count: int) -> Picture:
    """The first `count` of `hints`."""
    total = len(hints)
    lines = [_(t"Hint {number} of {total}: {hint}") for number, hint in enumerate(hints[:count], 1)]
    html = render_panel("", *(render_tag("div", render_text(line)) for line in lines), tone="warn")
    return Picture(html, "\n".join(lines))


def render_nested_hints(hints: Sequence[str], solution: Picture) -> Markup:
    """Nested `<details>`, which open one at a time and need no kernel, ending with `solution`."""
    total, html = len(hints), _render_details(_("Show the solution"), solution.html)
    for number, hint in reversed(list(enumerate(hints, 1))):
        text = render_tag("div", render_text(hint))
        html = _render_details(_(t"Hint {number} of {total}"), text, html)
    return html


def draw_code_solution(lesson_name: str, exercise_name: str) -> Picture:
    source = _read_solution_cell(lesson_name, exercise_name)
    if source is None:
        return note(_(NO_SOLUTIONS_MESSAGE))
    code = source.rpartition("lesson.check(")[0].rstrip()
    return Picture(render_code(code), code)


def read_form_solution(lesson_name: str, exercise_name: str) -> object:
    """The `answer=` of a widget exercise's solution, or `None` if there are no solutions."""
    source = _read_solution_cell(lesson_name, exercise_name) or ""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.keyword) and node.arg == "answer":
            return ast.literal_eval(node.value)
    return None


def _read_solution_cell(lesson_name: str, exercise_name: str) -> str | None:
    """Solutions are read from the notebook that the tests run, so the displayed one is tested."""
    path = get_material_directory() / "solutions" / f"{lesson_name}.ipynb"
    cells = json.loads(path.read_bytes())["cells"] if path.exists() else []
    for cell in cells:
        if cell["metadata"].get("exercise") == exercise_name:
            return "".join(cell["source"])
    return None


def _render_details(title: str, *children: Markup) -> Markup:
    summary = render_tag("summary", title, style="cursor:pointer;font-weight:600")
    return render_tag("details", summary, *children, style="margin-top:8px")
