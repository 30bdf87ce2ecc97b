"""Carry a learner's answers, edits and added cells into the shipped version of a notebook."""

import ast
import pkgutil
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from callsheet._i18n import N_, _
from callsheet.course._notebook_cells import (
    CHECK_PATTERN,
    START_PATTERN,
    Cell,
    compute_cell_digest,
    get_bound_names,
    get_checked_expression,
    get_exercise_name,
    get_used_names,
    parse_statements,
)

_SHIPPED_ID_PATTERN = re.compile(r"cell-(\d+)")
_QUOTATION_ID_PREFIX = "quoted-"
_ANSWER_HEADING = N_(
    "**Your earlier answer.** It does not fit this version, so it is kept as text."
)
_EDIT_HEADING = N_(
    "**A cell that you edited.** The course has a newer one, so yours is kept as text."
)


class NotebookMerger:
    """Merges the learner's `current_cells` into `shipped_cells`.

    `base_digests` are the digests of the cells that the learner was given, in order. `lesson` is
    the lesson whose widgets take converted answers, or `None` if answers cannot be saved.
    """

    def __init__(
        self,
        shipped_cells: Sequence[Cell],
        current_cells: Sequence[Cell],
        base_digests: Sequence[str],
        lesson: str | None,
    ) -> None:
        self.widget_answers: dict[str, Any] = {}
        """After `merge`, the widget value of each Python answer that was converted."""
        self._shipped_cells = shipped_cells
        self._current_cells = [cell for cell in current_cells if cell["source"].strip()]
        self._base_digests = base_digests
        self._lesson = lesson
        self._indexes = {
            key: index
            for index, cell in reversed(list(enumerate(shipped_cells)))
            for key in _get_match_keys(cell)
        }

    def merge(self, saved_sources: Mapping[str, str], *, keep_edits: bool) -> list[Cell]:
        """Return the merged cells.

        `saved_sources` has the last executed source of each exercise, which is used if the
        notebook has no usable answer. Without `keep_edits`, only the answers, the added code that
        they depend on, and added notes are kept.
        """
        answer_cells = self._find_answer_cells()
        other_cells = [
            cell
            for cell in self._current_cells
            if self._is_edited(cell) and not any(cell is other for other in answer_cells.values())
        ]
        sources = {name: [cell["source"]] for name, cell in answer_cells.items()}
        for name, source in saved_sources.items():
            sources.setdefault(name, []).append(source)
        if not keep_edits:
            other_cells = select_dependencies(other_cells, sources.values())

        cells = list(self._shipped_cells)
        insertions: dict[int, list[Cell]] = defaultdict(list)
        anchor_index = 0
        for cell in self._current_cells:
            index = self._find_shipped_index(cell)
            anchor_index = anchor_index if index is None else max(anchor_index, index)
            if not any(cell is other for other in other_cells):
                continue
            if (base_digest := self._get_base_digest(cell)) is None:
                insertions[anchor_index].append(cell)
            elif base_digest in self._indexes:  # The course's own cell has not changed.
                index = self._indexes[base_digest]
                cells[index] = cell | {"id": cells[index].get("id")}
            else:
                insertions[anchor_index].append(_quote_cell(cell, _EDIT_HEADING))

        added_cells = [cell for group in insertions.values() for cell in group]
        available_names = _get_defined_names([*cells, *added_cells])
        for name, candidates in sources.items():
            index = self._indexes.get(f"exercise:{name}")
            if index is None or not self._apply_answer(cells, index, candidates, available_names):
                quotation = _quote_cell({"source": candidates[0]}, _ANSWER_HEADING)
                insertions[len(cells) - 1 if index is None else index].insert(0, quotation)
        merged = [item for index, cell in enumerate(cells) for item in (cell, *insertions[index])]
        return _drop_repeated_quotations(merged)

    def _is_edited(self, cell: Cell) -> bool:
        digest = compute_cell_digest(cell["source"])
        return digest not in self._base_digests and digest not in self._indexes

    def _get_base_digest(self, cell: Cell) -> str | None:
        """Return the digest that `cell` had when it was shipped, or `None` for an added cell."""
        if match := _SHIPPED_ID_PATTERN.fullmatch(str(cell.get("id"))):
            index = int(match[1])
            return self._base_digests[index] if index < len(self._base_digests) else ""
        return None

    def _find_shipped_index(self, cell: Cell) -> int | None:
        if (base_digest := self._get_base_digest(cell)) is None:
            return None
        keys = [base_digest, *_get_match_keys(cell)]
        return next((self._indexes[key] for key in keys if key in self._indexes), None)

    def _find_answer_cells(self) -> dict[str, Cell]:
        """Return the edited cell of each exercise, preferring the course's cell to a copy."""
        edited_cells = filter(self._is_edited, self._current_cells)
        ordered = sorted(edited_cells, key=lambda cell: self._get_base_digest(cell) is not None)
        return {name: cell for cell in ordered if (name := get_exercise_name(cell))}

    def _apply_answer(
        self, cells: list[Cell], index: int, candidates: list[str], available_names: set[str]
    ) -> bool:
        """Put the first of `candidates` that fits into `cells[index]` or its widget."""
        starter, name = cells[index]["source"], get_exercise_name(cells[index]) or ""
        if not CHECK_PATTERN.search(starter):
            return self._convert_answer(name, candidates[0])
        for source in candidates:
            if name not in CHECK_PATTERN.findall(source) or not _matches_starter(source, starter):
                continue
            if (imports := self._find_missing_imports(source, available_names)) is not None:
                answer = {"source": "\n\n".join([*imports, source])}
                cells[index] = cells[index] | answer | {"outputs": [], "execution_count": None}
                return True
        return False

    def _convert_answer(self, name: str, source: str) -> bool:
        from callsheet.course.lessons import load_content

        content = load_content(self._lesson) if self._lesson else None
        if content is None or not content.is_widget_exercise(name):
            return False
        try:
            value = content.convert_legacy_answer(name, _evaluate_literal_answer(source))
        except ValueError, TypeError:
            return False
        if value is not None:
            self.widget_answers[name] = value
        return value is not None

    def _find_missing_imports(self, source: str, available_names: set[str]) -> list[str] | None:
        """Return the imports that `source` needs and only the previous notebook had.

        Return `None` if it needs something else from that notebook, such as a helper function.
        """
        statements = parse_statements(source)
        missing_names = {name for node in statements for name in get_used_names(node)}
        missing_names -= available_names.union(*map(get_bound_names, statements))
        imports = []
        for statement in _parse_code_cells(self._current_cells):
            for name in sorted(get_bound_names(statement) & missing_names):
                if (import_line := _extract_import(statement, name)) is None:
                    return None
                imports.append(import_line)
                missing_names.remove(name)
        return ["\n".join(imports)] if imports else []


def _get_match_keys(cell: Cell) -> list[str]:
    """Return the keys by which two versions of a cell are matched, most specific first."""
    source = cell["source"]
    keys = [compute_cell_digest(source)]
    if name := get_exercise_name(cell):
        keys.append(f"exercise:{name}")
    elif cell["cell_type"] == "code" and START_PATTERN.search(source):
        keys.append("set-up")
    elif cell["cell_type"] == "markdown" and source.startswith("#"):
        keys.append(source.partition("\n")[0])
    return keys


def _parse_code_cells(cells: Iterable[Cell]) -> list[ast.stmt]:
    sources = [cell["source"] for cell in cells if cell["cell_type"] == "code"]
    return [statement for source in sources for statement in parse_statements(source)]


def _get_defined_names(cells: Iterable[Cell]) -> set[str]:
    return {name for statement in _parse_code_cells(cells) for name in get_bound_names(statement)}


def select_dependencies(cells: list[Cell], answers: Iterable[list[str]]) -> list[Cell]:
    """Return the added notes among `cells`, and the added code that `answers` depend on."""
    added_cells = [cell for cell in cells if not _SHIPPED_ID_PATTERN.fullmatch(str(cell.get("id")))]
    selected = [cell for cell in added_cells if cell["cell_type"] != "code"]
    statements = [
        node for sources in answers for text in sources for node in parse_statements(text)
    ]
    while statements:
        used_names = {name for statement in statements for name in get_used_names(statement)}
        dependencies = [
            cell
            for cell in added_cells
            if cell not in selected and _get_defined_names([cell]) & used_names
        ]
        selected += dependencies
        statements = _parse_code_cells(dependencies)
    return selected


def _matches_starter(source: str, starter: str) -> bool:
    """Return whether `source` has the function signatures and form labels of `starter`."""
    statements = parse_statements(source)
    functions = {
        node.name: node.args
        for node in statements
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
    for node in parse_statements(starter):
        match node:
            case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) if name in functions:
                parameters = functions[name]
                max_count = len(parameters.posonlyargs) + len(parameters.args)
                argument_count = len(node.args.posonlyargs) + len(node.args.args)
                if argument_count < max_count - len(parameters.defaults):
                    return False
                if argument_count > max_count and parameters.vararg is None:
                    return False
            case ast.Assign(value=ast.Dict(keys=keys)):
                labels = [str(key.value) for key in keys if isinstance(key, ast.Constant)]
                if not all(label in source for label in labels if label != str(...)):
                    return False
    return True


def _extract_import(statement: ast.stmt, name: str) -> str | None:
    """Return a line that imports only `name`, if `statement` imports it and it still exists."""
    if not isinstance(statement, ast.Import | ast.ImportFrom):
        return None
    aliases = [alias for alias in statement.names if name in get_bound_names(ast.Import([alias]))]
    if isinstance(statement, ast.Import):
        return ast.unparse(ast.Import(aliases))
    if (statement.module or "").startswith("callsheet."):
        try:
            pkgutil.resolve_name(f"{statement.module}.{aliases[0].name}")
        except ImportError, AttributeError, ValueError:
            return None
    return ast.unparse(ast.ImportFrom(statement.module, aliases, statement.level))


def _evaluate_literal_answer(source: str) -> object:
    """Return the answer that `source` checks, without executing it.

    Raises `ValueError` unless `source` consists of literal assignments and one check.
    """
    values: dict[str, object] = {}

    def evaluate(node: ast.expr) -> object:
        is_variable = isinstance(node, ast.Name) and node.id in values
        return values[ast.unparse(node)] if is_variable else ast.literal_eval(node)

    statements = parse_statements(source)
    if not statements or (expression := get_checked_expression(statements[-1])) is None:
        raise ValueError("The cell does not end with a check.")
    for statement in statements[:-1]:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                values[name] = evaluate(value)
            case _:
                raise ValueError("The cell has a statement that is not a literal assignment.")
    return evaluate(expression)


def _quote_cell(cell: Cell, heading: str) -> Cell:
    source = cell["source"]
    if cell.get("cell_type") == "markdown":
        body = textwrap.indent(source, "> ", lambda line: True)
    else:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", source))])
        body = f"{fence}python\n{source}\n{fence}"
    quotation = {
        "cell_type": "markdown",
        "id": _QUOTATION_ID_PREFIX + compute_cell_digest(source),
        "metadata": {},
        "source": _(heading) + f"\n\n{body}",
    }
    if "attachments" in cell:  # Pasted images.
        quotation["attachments"] = cell["attachments"]
    return quotation


def _is_quotation(cell: Cell) -> bool:
    return str(cell.get("id")).startswith(_QUOTATION_ID_PREFIX)


def _drop_repeated_quotations(cells: list[Cell]) -> list[Cell]:
    """A saved answer that does not fit is quoted by every merge, always with the same ID."""
    quotations = {cell["id"]: cell for cell in cells if _is_quotation(cell)}
    return [cell for cell in cells if not _is_quotation(cell) or quotations[cell["id"]] is cell]
