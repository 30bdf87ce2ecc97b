"""Turn the exception from a common typing mistake into one sentence that names the fix."""

import re
import unicodedata
from typing import NamedTuple

from callsheet._i18n import N_, _

SET_UP_NAMES = ("lesson", "api", "http", "show", "start")

_ASCII_EQUIVALENTS = {
    **dict.fromkeys("“”„‟«»「」『』″", '"'),
    **dict.fromkeys("‘’‚‛´′", "'"),
    **dict.fromkeys("–—−‐‑", "-"),
    **{"。": ".", "、": ",", "【": "[", "】": "]", "《": "<", "》": ">", "×": "*", "÷": "/"},
    **{"≤": "<=", "≥": ">=", "≠": "!="},
}
_PYTHON_CONSTANTS = {"true": "True", "false": "False", "null": "None", "none": "None"}
_TERMINAL_COMMAND_PATTERN = re.compile(r"\s*(\$ )?(callsheet|python3?|py|curl|git) +[\w-]")

# Each pattern matches the start of a `SyntaxError` message. Its groups are the template's fields.
_SYNTAX_TEMPLATES = {
    r"unterminated (triple-quoted )?([ft]-)?string": (
        N_("Text that starts on line {line} has no closing quotation mark: add one at its end.")
    ),
    r"'(?P<bracket>.)' was never closed": (
        N_("The {bracket} on line {line} is never closed: add its closing bracket.")
    ),
    r"unmatched '(?P<bracket>.)'": (
        N_(
            "The {bracket} on line {line} has no opening bracket: "
            "remove it, or add the opening one."
        )
    ),
    r"closing parenthesis '(?P<closing>.)' does not match opening parenthesis '(?P<opening>.)'": (
        N_(
            "The {closing} on line {line} does not match the {opening} before it: "
            "close that one first."
        )
    ),
    r"expected ':'": N_("Line {line} needs a colon (:) at its end."),
    r"expected an indented block": N_(
        "Line {line} must be indented: put four more spaces before it."
    ),
    r"unexpected indent": N_("Line {line} is indented too far: line it up with the line above."),
    r"unindent does not match|inconsistent use of tabs": (
        N_(
            "Line {line} does not line up with the lines above: "
            "indent with four spaces for each level."
        )
    ),
    r"'return' outside function": (
        N_("The return on line {line} is outside the function: indent it under the def line.")
    ),
    r"invalid syntax\. Perhaps you forgot a comma": (
        N_(
            "Something is missing on line {line}: put a comma between items, and quotation marks "
            "around text."
        )
    ),
    r".*Maybe you meant '=='": N_("Line {line} compares with =, which assigns: write == instead."),
}


class ErrorHint(NamedTuple):
    """A `sentence` for the learner. If it `is_guess`, the traceback is shown as well."""

    sentence: str
    is_guess: bool = False


def explain_error(error: BaseException, *, is_set_up: bool) -> ErrorHint | None:
    """Return a hint for `error`, if it has one. `is_set_up` says whether the set-up cell ran."""
    if isinstance(error, SyntaxError):
        sentence = _explain_syntax_error(error)
        return ErrorHint(sentence) if sentence else None
    if isinstance(error, NameError) and error.name and not isinstance(error, UnboundLocalError):
        return _explain_undefined_name(error.name, is_set_up=is_set_up)
    if isinstance(error, TypeError | AttributeError) and "'ellipsis'" in str(error):
        return ErrorHint(_("A blank is left: replace each ... with your code."), is_guess=True)
    if isinstance(error, AttributeError) and error.name in ("check", "exercise", "quiz", "demo"):
        sentence = _("If you gave the name lesson to something else, run the set-up cell again.")
        return ErrorHint(sentence, is_guess=True)
    return None


def _explain_undefined_name(name: str, *, is_set_up: bool) -> ErrorHint:
    if constant := _PYTHON_CONSTANTS.get(name.lower()):
        return ErrorHint(_(t"Python writes {name} as {constant}: type {constant} instead."))
    if not is_set_up:
        return ErrorHint(
            _(
                "Run the set-up cell at the top of this notebook first, "
                "or choose Run → Run All Cells."
            ),
            is_guess=name not in SET_UP_NAMES,
        )
    return ErrorHint(
        _(
            t"Python does not know {name}: "
            t"check its spelling, run the cell that defines it, or put "
            t"quotation marks around it if it is text."
        ),
        is_guess=True,
    )


def _explain_syntax_error(error: SyntaxError) -> str | None:
    line, text, message = error.lineno, error.text or "", error.msg or ""
    if _TERMINAL_COMMAND_PATTERN.match(text):
        return _(t"Line {line} is a terminal command, not Python: run it in File → New → Terminal.")
    if match := re.match(r"invalid (non-printable )?character .*U\+([0-9A-F]+)", message):
        return _explain_character(chr(int(match[2], 16)), line)
    if message.startswith("unterminated"):  # A straight quotation mark closed by a curly one.
        for character in reversed(text):
            if _ASCII_EQUIVALENTS.get(character) in ('"', "'"):
                return _explain_character(character, line)
    for pattern, template in _SYNTAX_TEMPLATES.items():
        if match := re.match(pattern, message):
            return _(template, line=line, **match.groupdict())
    return None


def _explain_character(character: str, line: int | None) -> str:
    plain = _ASCII_EQUIVALENTS.get(character) or unicodedata.normalize("NFKC", character)
    if not character.isprintable():
        return _(
            t"Line {line} has an invisible character, often from pasting: type that line again."
        )
    if plain in ('"', "'"):
        return _(
            t"Line {line} has the curly quotation mark {character}: type a straight {plain} there."
        )
    if not plain.isascii():
        return _(
            t"Line {line} has {character} outside text: remove it, or put it in quotation marks."
        )
    if unicodedata.east_asian_width(character) in ("F", "W"):
        return _(
            t"Line {line} has the full-width character {character}: switch your keyboard to "
            t"English and type {plain} instead."
        )
    return _(t"Line {line} has {character}, which Python cannot read: type {plain} instead.")
