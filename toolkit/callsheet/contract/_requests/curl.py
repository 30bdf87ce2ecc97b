"""Find every curl command in a text, which may also contain prose, Markdown or other requests."""

__lazy_modules__ = ["callsheet.contract._requests.mentions"]

import re
from dataclasses import replace

from callsheet._i18n import S_
from callsheet.contract._errors import ContractError
from callsheet.contract._requests.curl_options import (
    build_stray_word_error,
    is_url,
    parse_curl_arguments,
    takes_value,
)
from callsheet.contract._requests.mentions import iter_mentioned_requests
from callsheet.contract._requests.sample_request import (
    ParsedSource,
    SampleRequest,
    UnreadableRequest,
    UnreadableRequestError,
)
from callsheet.contract._requests.shell_lexer import Command, normalize_text, split_command

MAX_CURL_LENGTH = 2**20
MAX_CURL_REQUESTS = 200

_PROGRAM = re.compile(
    r"(?<![A-Za-z0-9_/.-])(?:/usr(?:/local)?/bin/)?curl(?:\.exe)?"
    # What follows distinguishes a command from a sentence about curl.
    r"(?=[ \t]*+[\\^`]\s*?\n|[ \t]++(?:--?[A-Za-z:#]|[–—][A-Za-z]|['\"‘“$%^\\<{]"
    r"|[\w.-]++(?<!\.)[:/]\S|[\w-]++\.\w|localhost"
    r"|[\w-]++ +--?[A-Za-z]|(?-i:GET|POST|PUT|PATCH|DELETE) ))",
    re.IGNORECASE,
)
_MARKUP_DELIMITERS = {"`": "`", "**": "**", "<code>": "</code>", "<pre>": "</pre>"}
_LINE_PREFIX = re.compile(r"[ \t]*+(?:[$>%❯➜] *+)?(?:sudo +)?")
_OPTION_OR_CONTINUATION = re.compile(r" --?[A-Za-z]| [\\^]\s*$")


def contains_curl(text: str, *, at_line_start: bool = False) -> bool:
    """Return whether `text` has a curl command; with `at_line_start`, one that starts a line."""
    text = normalize_text(text[:MAX_CURL_LENGTH])
    return any(
        not at_line_start or _starts_line(text, match.start()) for match in _PROGRAM.finditer(text)
    )


def parse_curl_text(text: str, name: str) -> ParsedSource:
    """Return the requests in `text`, which errors call `name`, and what could not be read."""
    if len(text) > MAX_CURL_LENGTH:
        raise ContractError(
            f"{name}: "
            + S_(
                t"The text is past the limit of {MAX_CURL_LENGTH:,} characters for curl. "
                t"Shorten the request bodies."
            )
        )
    text, source = normalize_text(text), ParsedSource("curl")
    unparsed = list(text)  # Each command is blanked out, which leaves the prose.
    line_number, previous_start, command_end, command_count = 1, 0, 0, 0
    for match in _PROGRAM.finditer(text):
        line_number += text.count("\n", previous_start, match.start())
        previous_start, location = match.start(), f"line {line_number}"
        if match.start() < command_end and not text.endswith(("$(", "`"), 0, match.start()):
            continue  # It is text inside an argument of the previous command.
        command_count += 1
        try:
            requests, end = _parse_command(text, match)
        except UnreadableRequestError as error:
            source.unreadable.append(UnreadableRequest(location, str(error)))
            end = _find_line_end(text, match.end())
        else:
            source.requests += [replace(request, location=location) for request in requests]
            command_end = max(command_end, end)
        unparsed[match.start() : end] = re.sub(r"[^\n]", " ", text[match.start() : end])
        if max(command_count, len(source.requests)) > MAX_CURL_REQUESTS:
            raise ContractError(
                f"{name}: "
                + S_(t"The text is past the limit of {MAX_CURL_REQUESTS} curl requests.")
            )
    source.unreadable += iter_mentioned_requests("".join(unparsed), source.requests)
    source.unreadable.sort(key=lambda each: int(each.location.removeprefix("line ")))
    return source


def _parse_command(text: str, program: re.Match[str]) -> tuple[list[SampleRequest], int]:
    """Return the requests of the command at `program`, and the index of its end."""
    start = program.end()
    enclosed = text[: _find_closing_delimiter(text, program)]
    command = split_command(enclosed, start, takes_value)
    is_mention = len(command.words) <= 2 and not any(map(is_url, command.words))
    if is_mention and not _starts_line(text, program.start()):
        return [], command.end  # As in "add `curl -v` to see the headers".
    if command.ends_at_prose and _has_arguments_after_prose(enclosed, command):
        raise build_stray_word_error(len(command.words) + 2)
    # With a quote left open, the next command would pass for the rest of an argument.
    if any(
        _starts_line(text, each.start()) for each in _PROGRAM.finditer(text, start, command.end)
    ):
        raise UnreadableRequestError(
            S_(
                "A quotation mark is not closed before the next curl command. Copy the whole "
                "command."
            )
        )
    return parse_curl_arguments(command.words), command.end


def _find_closing_delimiter(text: str, program: re.Match[str]) -> int:
    """Return the end of the inline code or quotation that starts at `program`, or of `text`."""
    opening, line_end = (
        text[program.start() - 1 : program.start()],
        _find_line_end(text, program.end()),
    )
    for opener, closer in _MARKUP_DELIMITERS.items():
        is_enclosed = text.endswith(opener, 0, program.start())
        if is_enclosed and (closing := text.find(closer, program.end())) >= 0:
            return closing
    if following := _PROGRAM.search(text, program.end(), line_end):
        line_end = following.start() - 1  # The next command has its own opening quote.
    if opening in ("'", '"') and text.count(opening, program.end(), line_end) % 2:
        return text.rfind(opening, program.end(), line_end)
    if opening == "“" and (closing := text.rfind("”", program.end(), line_end)) >= 0:
        return closing
    return len(text)


def _has_arguments_after_prose(text: str, command: Command) -> bool:
    """Return whether the words after `command` are an unquoted value rather than a sentence."""
    line_end = _find_line_end(text, command.end)
    following = _PROGRAM.search(text, command.end, line_end)
    remainder = text[command.end : following.start() if following else line_end]
    *_, option, value = ["", "", *command.words]
    is_split_header = option in ("-H", "--header") and value.endswith(":")
    return is_split_header or bool(_OPTION_OR_CONTINUATION.search(remainder))


def _starts_line(text: str, index: int) -> bool:
    return bool(_LINE_PREFIX.fullmatch(text, text.rfind("\n", 0, index) + 1, index))


def _find_line_end(text: str, index: int) -> int:
    end = text.find("\n", index)
    return len(text) if end < 0 else end
