"""Move a notebook between editions. Its set-up cell declares the language of its outputs."""

import re
from collections.abc import Sequence

from callsheet._i18n import Language
from callsheet.course._notebook_cells import Cell

_START_CALL = re.compile(r"""\bstart\((["']\d\d_\w+["'])(?:, *language=["']([\w-]*)["'])?\)""")


def set_setup_language(source: str, language: Language) -> str:
    """Return the code `source`, with its call of `start`, if it has one, set to `language`."""
    argument = "" if language == "en" else f', language="{language}"'
    return _START_CALL.sub(rf"start(\1{argument})", source)


def switch_cells(
    cells: Sequence[Cell], old_cells: Sequence[Cell], new_cells: Sequence[Cell], language: Language
) -> list[Cell]:
    """Return a learner's `cells`, with each of the course's own in `language`.

    `old_cells` and `new_cells` are the shipped notebook in the two editions, which correspond cell
    by cell. A cell that the learner added or edited keeps its text, its outputs and its position.
    """
    pairs = list(zip(old_cells, new_cells, strict=True))
    switched = []
    for cell in cells:
        matches = [new for old, new in pairs if _has_same_content(cell, old)]
        # Two cells may be identical in one edition only. Moving a cell can change its id.
        match = next((new for new in matches if new.get("id") == cell.get("id")), None)
        if match := match or next(iter(matches), None):
            keys = match.keys() & {"source", "outputs", "execution_count"}
            cell = cell | {key: match[key] for key in keys}
        elif cell["cell_type"] == "code":
            cell = cell | {"source": set_setup_language(cell["source"], language)}
        switched.append(cell)
    return switched


def _has_same_content(cell: Cell, other: Cell) -> bool:
    is_same_type = cell["cell_type"] == other["cell_type"]
    return bool(is_same_type and cell["source"].strip() == other["source"].strip())
