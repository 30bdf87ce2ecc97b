"""Extract the messages that Python, Jinja and JavaScript files mark."""

import ast
import io
import re
from collections.abc import Iterator
from pathlib import Path

import jinja2
from babel.messages.extract import extract

from callsheet._i18n import PLACEHOLDER_PATTERN
from translations.messages import ExtractionError, SourceMessage

_MARKING_FUNCTIONS = ("_", "N_", "S_", "ngettext", "pgettext")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def extract_python(path: Path) -> Iterator[SourceMessage]:
    source = path.read_text(encoding="utf-8")
    if "_i18n" not in source:
        return
    tree = ast.parse(source, path)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    _reject_shadowing(tree, path)
    for call in sorted(calls, key=lambda node: (node.lineno, node.col_offset)):
        if not (function_name := _get_marking_function(call)):
            continue
        arguments = call.args[: 2 if function_name in ("ngettext", "pgettext") else 1]
        texts = [_get_message_text(argument, path) for argument in arguments]
        match function_name, texts:
            case "ngettext", [str(singular), str(plural)]:
                yield SourceMessage(singular, "runtime", path.name, plural=plural)
            case "pgettext", [str(context), str(text)]:
                yield SourceMessage(text, "runtime", path.name, context=context)
            case "_" | "N_", [str(text)]:
                yield SourceMessage(text, "runtime", path.name)
            case "S_", [str(text)]:
                yield SourceMessage(text, "stored", path.name)
            case "_", [None]:
                pass  # A constant, which `N_` marks where it is defined.
            case _:
                raise ExtractionError(f"{path}:{call.lineno}: {function_name} takes literals.")


def extract_jinja(path: Path) -> Iterator[SourceMessage]:
    template = jinja2.Environment().parse(path.read_text(encoding="utf-8"))
    for call in template.find_all(jinja2.nodes.Call):
        texts = [each.value for each in call.args if isinstance(each, jinja2.nodes.Const)]
        match getattr(call.node, "name", None), texts:
            case "_", [text]:
                yield SourceMessage(text, "runtime", path.name)
            case "ngettext", [singular, plural, *_count]:
                yield SourceMessage(singular, "runtime", path.name, plural=plural)


def extract_javascript(path: Path) -> Iterator[SourceMessage]:
    file, options = io.BytesIO(path.read_bytes()), {"parse_template_string": True}
    for _line, text, *_details in extract("javascript", file, {"_": None}, options=options):
        yield SourceMessage(str(text), "script", path.name)


def _get_marking_function(node: ast.AST) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in _MARKING_FUNCTIONS:
            return name
    return None


def _get_message_text(node: ast.expr, path: Path) -> str | None:
    """Return the message id of the literal `node`, or `None` if `node` is a variable."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.TemplateStr():
            return _get_template_text(node, path)
        case ast.JoinedStr() | ast.BinOp() | ast.IfExp(body=ast.Constant() | ast.TemplateStr()):
            reason = "Mark one whole string or t-string, not an f-string or an expression."
            raise ExtractionError(f"{path}:{node.lineno}: {reason}")
    return None


def _get_template_text(node: ast.TemplateStr, path: Path) -> str:
    parts, formats = [], dict[str, str]()
    for part in node.values:
        if not isinstance(part, ast.Interpolation):
            parts.append(ast.literal_eval(part))
            continue
        placeholder, location = f"{{{part.str.strip()}}}", f"{path}:{part.lineno}"
        if not re.fullmatch(PLACEHOLDER_PATTERN, placeholder):
            raise ExtractionError(f"{location}: The field {placeholder} must be a name.")
        if formats.setdefault(placeholder, ast.dump(part)) != ast.dump(part):
            raise ExtractionError(f"{location}: The field {placeholder} has two formats.")
        parts.append(placeholder)
    return "".join(parts)


def _reject_shadowing(scope: ast.AST, path: Path) -> None:
    """Raise if `scope`, or a scope in it, both assigns to `_` and calls it."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        match node := pending.pop():
            case ast.Name(id="_", ctx=ast.Store()) | ast.arg(arg="_"):
                if any(_get_marking_function(each) == "_" for each in ast.walk(scope)):
                    raise ExtractionError(f"{path}:{node.lineno}: This variable shadows _().")
            case _ if isinstance(node, _SCOPES + _COMPREHENSIONS):
                _reject_shadowing(node, path)
            case _:
                pending.extend(ast.iter_child_nodes(node))
