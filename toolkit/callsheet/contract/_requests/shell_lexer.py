"""Split a command into words, as bash, cmd or PowerShell would. Variables are not expanded."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from callsheet._i18n import S_
from callsheet.contract._requests.sample_request import UnreadableRequestError

MAX_WORDS = 2000
STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")

_COMMAND_OUTPUT = "${VALUE}"  # Replaces a command substitution.
_SUBSTITUTION = r"\$\((?:[^()]++|\([^()]*+\))*+\)"
_CONTROL_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "v": "\v", "a": "\a"}
_CURLY_QUOTED_ARGUMENT = re.compile(r"(?:curl|\s[-–—][\w-]{1,30}) ++[‘’“”]")
_FIRST_LINE = re.compile(r"[^\n]{0,4000}")
_HEREDOC = re.compile(
    r"""<<-? ?['"]?(\w++)['"]?[^\n]{0,200}+\n(.*?)(?:^[ \t]*+\1$|\Z)""", re.S | re.M
)
# A single & or ; inside a word does not end the command: it is part of an unquoted URL.
_COMMAND_END = re.compile(
    r"\n|\||&&|[;&](?=\s|\Z|curl)|(?<=\s)[12&]?>|(?<=\s)<[ <]|`{1,3}+[ \t]*+(?:\n|\Z)"
    r"|\)\"?[.,;]?(?=\s|\Z)|[，。；！？]"
)
_UNQUOTED = r"""([^\s'"\\^`$|&;)，。；！？]++|[^'"])"""
_SENTENCE_PUNCTUATION = re.compile(r"(?<![.?])[.,!?]$")
# A word that is neither an option, nor a URL, nor a method that lacks its -X.
_PROSE_WORD = re.compile(
    r"(?![\w.-]++(?<!\.)[:/]\S|[\w-]++\.\w\w|localhost|(?:GET|POST|PUT|PATCH|DELETE)\b)"
    r"(?:[^\W\d_]|[(→]|[-–—] )"
)

type Unquoter = Callable[[str], str]


@dataclass(frozen=True)
class ShellSyntax:
    """The separator between words, and how each kind of segment in a word is unquoted."""

    separator: re.Pattern[str]
    segments: list[tuple[re.Pattern[str], Unquoter]]


@dataclass(repr=False)
class Command:
    """The `words` of a command, and the index of its `end`, where prose may follow."""

    words: list[str]
    end: int
    ends_at_prose: bool = False


def normalize_text(text: str) -> str:
    """Undo the changes that Windows, web pages and word processors make to commands in `text`."""
    text = re.sub(r"\r\n?", "\n", text)
    text = re.sub("[\xa0\u2007\u202f\u3000]", " ", text)
    text = re.sub("[\ufeff\u200b]", "", text)
    if _CURLY_QUOTED_ARGUMENT.search(text):
        text = text.translate(STRAIGHT_QUOTES)
    return re.sub(r"(?<=\s)[–—](?=[A-Za-z][a-z-]{2})", "--", text)


def split_command(
    text: str, start: int, takes_value: Callable[[str], bool] | None = None
) -> Command:
    """Split the arguments of the command at index `start` of `text`.

    `takes_value` says whether a word is an option whose value follows. With it, the command also
    ends where a sentence continues after it. Raises `UnreadableRequestError`.
    """
    syntax = _detect_shell(text, start)
    command, expects_value = Command([], start), False
    while len(command.words) <= MAX_WORDS:
        while separator := syntax.separator.match(text, command.end):
            command.end = separator.end()
        if heredoc := _HEREDOC.match(text, command.end):
            words = [heredoc[2] if word == "@-" else word for word in command.words]
            return Command(words, heredoc.end())
        if command.end == len(text) or _COMMAND_END.match(text, command.end):
            return command
        if takes_value and not expects_value and _PROSE_WORD.match(text, command.end):
            command.ends_at_prose = True
            return command
        word, command.end = _read_word(syntax, text, command.end)
        if takes_value and len(word) > 1 and text[command.end - 1] == word[-1]:
            word = _SENTENCE_PUNCTUATION.sub("", word)
        command.words.append(word)
        expects_value = not expects_value and takes_value is not None and takes_value(word)
    raise UnreadableRequestError(S_(t"The command is past the limit of {MAX_WORDS:,} words."))


def _read_word(syntax: ShellSyntax, text: str, index: int) -> tuple[str, int]:
    """Return the unquoted word at `index`, and the index after it."""
    segments = []
    while index < len(text) and not (
        syntax.separator.match(text, index)
        or _COMMAND_END.match(text, index)
        or _HEREDOC.match(text, index)
    ):
        for pattern, unquote in syntax.segments:
            if match := pattern.match(text, index):
                segments.append(unquote(match[1]))
                index = match.end()
                break
        else:
            raise UnreadableRequestError(
                S_("A quotation mark or a bracket is never closed. Copy the whole command.")
            )
    return "".join(segments), index


def _detect_shell(text: str, start: int) -> ShellSyntax:
    match = _FIRST_LINE.match(text, start)
    line = match[0].rstrip() if match else ""
    if line.endswith("^") or re.search(r""" \^"|\^\\\^"| "\{""\w""", line):
        return _CMD
    is_windows_program = text[start - 4 : start].lower() == ".exe" and not line.endswith("\\")
    return _POWERSHELL if line.endswith(" `") or is_windows_program or '{`"' in line else _BASH


def _unquote_ansi_c(quoted: str) -> str:
    """Decode bash's `$'...'`, which browsers use for text with a quote or a line break."""

    def decode_escape(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        return chr(int(code[1:], 16)) if code[1:] else _CONTROL_ESCAPES.get(code, code)

    escape = r"""\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|[0-7]{1,3}|[nrtbfva\\'"])"""
    return re.sub(escape, decode_escape, quoted)


def _unquote_bash(quoted: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        return _COMMAND_OUTPUT if match[1] is None else match[1].strip("\n")

    return re.sub(rf'\\([$`"\\\n])|{_SUBSTITUTION}|`[^`]*+`', decode_escape, quoted)


def _unquote_windows(quoted: str) -> str:
    """A Windows program reads `\\"` and `""` as a quote, and halves the backslashes before one."""

    def decode_escape(match: re.Match[str]) -> str:
        backslashes, quote = match.groups("")
        if backslashes and not quote:
            return backslashes
        return backslashes[: len(backslashes) // 2] + '"'

    return re.sub(r'""|(\\++)("?)', decode_escape, quoted)


def _unquote_cmd(quoted: str) -> str:
    # Carets are removed inside plain quotes too, because older browsers wrote them there.
    return _unquote_windows(re.sub(r"\^\n?(.)", r"\1", quoted, flags=re.DOTALL))


def _unquote_powershell_single(quoted: str) -> str:
    """Before PowerShell 7.3, JSON needed a backslash before each of its quotes."""
    text = quoted.replace("''", "'")
    return _unquote_windows(text) if re.match(r'[\s\[{]++\\"', text) else text


def _unquote_powershell_double(quoted: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        return _CONTROL_ESCAPES.get(match[1], match[1]) if match[1] else '"'

    text = re.sub(r'`(.)|(?<!\\)""', decode_escape, quoted, flags=re.DOTALL)
    return _unquote_powershell_single(text)


def _build_syntax(continuation: str, *segments: tuple[str, Unquoter]) -> ShellSyntax:
    """A line continues after `continuation`, and also if the next line starts with an option."""
    separator = (
        rf"[ \t]++|{continuation}[ \t]*+(?:#[^\n]*+)?\n\s*+(?:>(?= ))?"
        rf"|(?<=\s){continuation}(?: ++|\Z)|(?<=\s)#[^\n]*+|\n\s*+(?=--?[A-Za-z])"
    )
    compiled = [(re.compile(pattern, re.DOTALL), unquote) for pattern, unquote in segments]
    return ShellSyntax(re.compile(separator, re.DOTALL), compiled)


_BASH = _build_syntax(
    r"\\",
    (r"'([^']*+)'", str),
    (r"\$'((?:[^'\\]++|\\.)*+)'", _unquote_ansi_c),
    (rf'"((?:[^"\\$]++|\\.|{_SUBSTITUTION}|\$(?!\())*+)"', _unquote_bash),
    (f"({_SUBSTITUTION})", _unquote_bash),
    (r"\\(.)", str),
    (r"(?!\$[('])" + _UNQUOTED, str),
)
_CMD = _build_syntax(
    r"\^",
    (r'\^?"((?:[^"\\^]++|\^?\\\^?[\\"]|\^?\\|""|\^\n?[^"])*+)\^?"', _unquote_cmd),
    (r"'([^'\n]*+)'", str),
    (r'\^([^"])', str),
    (r"(?!\^)" + _UNQUOTED, str),
)
_POWERSHELL = _build_syntax(
    "`",
    (r"'((?:[^']++|'')*+)'", _unquote_powershell_single),
    (r'"((?:[^"`\\]++|`.|\\["\\]?|"")*+)"', _unquote_powershell_double),
    (r"`(.)", str),
    (_UNQUOTED, str),
)
