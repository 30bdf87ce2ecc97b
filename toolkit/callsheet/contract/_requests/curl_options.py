"""Convert the words of a curl command to the requests that curl would send."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from urllib.parse import quote

from callsheet._http_methods import HTTP_METHODS
from callsheet._i18n import S_
from callsheet.contract._media_types import BINARY_MEDIA_TYPE, JSON_MEDIA_TYPE
from callsheet.contract._requests.sample_request import SampleRequest, UnreadableRequestError

MAX_URLS = 10

type Option = tuple[str, str]
"""An option's long name, and its value."""

_SHORT_OPTIONS = {
    "X": "request", "H": "header", "d": "data", "F": "form", "u": "user", "b": "cookie",
    "A": "user-agent", "e": "referer", "T": "upload-file", "G": "get", "I": "head",
    "k": "insecure", "n": "netrc", "E": "cert", "K": "config", "x": "proxy", ":": "next",
} | dict.fromkeys("cCDmoPQrtUwyYz", "output")  # fmt: skip
_DATA_OPTIONS = ("data", "data-ascii", "data-binary", "data-raw", "data-urlencode", "json")
_VALUE_OPTIONS = {*_DATA_OPTIONS} | set(
    """
    request header form form-string user cookie user-agent referer upload-file url url-query
    oauth2-bearer aws-sigv4 cert cert-type key key-type pass cacert capath ciphers config proxy
    proxy-user proxy-header noproxy socks5 socks5-hostname resolve connect-to unix-socket interface
    output output-dir dump-header write-out cookie-jar trace trace-ascii stderr range continue-at
    max-time connect-timeout retry retry-delay retry-max-time max-redirs max-filesize limit-rate
    proto proto-redir tls-max time-cond speed-limit speed-time keepalive-time pinnedpubkey variable
    netrc-file
    """.split()  # noqa: SIM905
)
# Options that change the request in a way that a contract cannot express.
_UNSUPPORTED_OPTIONS = {
    "netrc", "cert", "insecure", "config", "proxy", "cacert", "resolve", "connect-to",
    "unix-socket",
}  # fmt: skip
_SIGNING_OPTIONS = {"aws-sigv4", "digest", "ntlm", "negotiate", "anyauth"}
_METHOD_MESSAGE = S_("A method comes after -X, with a capital X, as in -X POST.")
_URL_START = re.compile(
    r"(?i)https?://|[$%<{]|localhost\b|[\w-]++(\.[\w-]++)++(:\d+)?([/?]|$)|\S+:\d+/"
)


def takes_value(word: str) -> bool:
    """Return whether `word` is an option whose value is the next word."""
    options = _split_option(word) if word.startswith(("-", "–")) else []
    return bool(options) and options[-1][0] in _VALUE_OPTIONS and not options[-1][1]


def is_url(word: str) -> bool:
    """Return whether the positional argument `word` is a URL, or a variable that holds one."""
    return bool(_URL_START.match(word.strip())) and not word.startswith('{"')


def build_stray_word_error(word_number: int) -> UnreadableRequestError:
    """Return the error for a word that is not part of a valid command. `curl` is word 1."""
    return UnreadableRequestError(
        S_(
            t"Word {word_number} of the command is neither an option nor an http URL. "
            t"Check the option before it, and quote a value that has a space in it."
        )
    )


def parse_curl_arguments(words: list[str]) -> list[SampleRequest]:
    """Return one request for each URL in `words`. `--next` resets the options."""
    groups = groupby(_iter_options(words), key=lambda option: option[0] == "next")
    commands = [list(options) for is_separator, options in groups if not is_separator]
    return [request for options in commands or [[]] for request in _build_requests(options)]


def _build_requests(options: list[Option]) -> list[SampleRequest]:
    request = SampleRequest()
    names = {name for name, _ in options}
    for name, value in options:
        _apply_option(request, name, value)
    if "get" in names:
        request.query, request.data = request.query + request.data, []
    if "json" in names:
        request.add_header("Content-Type", JSON_MEDIA_TYPE)
        request.add_header("Accept", JSON_MEDIA_TYPE)
    if "upload-file" in names:
        request.add_header("Content-Type", BINARY_MEDIA_TYPE)
    request.method = request.method or _infer_method(request, names)
    request.notes += [
        f"Left out: curl's --{name}, which a contract has no key for."
        for name in sorted(names & _UNSUPPORTED_OPTIONS)
    ]
    urls = [value.strip() for name, value in options if name == "url"]
    if not urls:
        raise UnreadableRequestError(
            S_("The command has no URL, such as https://api.example.com/v1/orders.")
        )
    if len(urls) > MAX_URLS:
        raise UnreadableRequestError(S_(t"The command is past the limit of {MAX_URLS} URLs."))
    return [replace(request, url=url) for url in urls]


def _infer_method(request: SampleRequest, option_names: set[str]) -> str:
    if "head" in option_names:
        return "HEAD"
    if "upload-file" in option_names:
        return "PUT"
    return "POST" if request.data or request.parts or request.sends_file else "GET"


def _iter_options(words: list[str]) -> Iterator[Option]:
    """Yield each option in `words`. A positional URL is the option `url`."""
    numbered_words = enumerate(words, start=2)
    for word_number, word in numbered_words:
        if takes_value(word):
            *flags, (name, _) = _split_option(word)
            if (following := next(numbered_words, None)) is None:
                raise UnreadableRequestError(
                    S_("The last option has no value. Copy the whole command.")
                )
            yield from [*flags, (name, following[1])]
        elif word.startswith(("-", "–")):
            yield from _split_option(word)
        elif is_url(word):
            yield "url", word
        elif word in HTTP_METHODS:
            raise UnreadableRequestError(_METHOD_MESSAGE)
        else:
            raise build_stray_word_error(word_number)


def _split_option(word: str) -> list[Option]:
    """`-sSXPOST` is three options, of which the last has an attached value."""
    if word.startswith("--"):
        name, _, value = word[2:].partition("=")
        return [(name, value)]
    options: list[Option] = []
    for end, letter in enumerate(word[1:], start=2):
        if (name := _SHORT_OPTIONS.get(letter, "")) in _VALUE_OPTIONS:
            return [*options, (name, word[end:])]
        options.append((name, ""))
    return options


def _apply_option(request: SampleRequest, option: str, value: str) -> None:
    match option:
        case "request":
            request.method = value.strip().upper()
        case "proxy" if value.upper() in HTTP_METHODS:
            raise UnreadableRequestError(_METHOD_MESSAGE)
        case "header" if re.fullmatch(r"@.*|[$%][^\s:]*", value):
            request.notes.append("Left out: a header that is in a file or a variable.")
        case "header" if " " in value.strip() and ":" not in value:
            raise UnreadableRequestError(
                S_("A header needs a colon after its name, as in 'Accept: text/plain'.")
            )
        case "header":
            name, _, text = value.partition(":")
            if text.strip():
                request.add_header(name.strip(), text.strip())
        case "user-agent":
            request.add_header("User-Agent", value)
        case "cookie":  # Without an = the value names a cookie file, which is never opened.
            request.add_header("Cookie", value if "=" in value else "<file>")
        case "oauth2-bearer":
            request.add_header("Authorization", f"Bearer {value}")
        case "user":
            request.user = value
        case _ if option in _SIGNING_OPTIONS:
            request.signing_scheme = option
        case "cert":
            request.implicit_scheme = "mutual-tls"
        case "netrc" | "netrc-file" | "netrc-optional":
            request.implicit_scheme = "netrc"
        case "url-query":
            request.query.append(_urlencode_argument(value))
        case "data-urlencode":
            request.data.append(_urlencode_argument(value))
        case "form" | "form-string":
            name, _, text = value.partition("=")
            is_file = option == "form" and text.startswith("@")
            request.parts.append((name, None if is_file else text))
        case "upload-file":
            request.sends_file = True
        case _ if option in _DATA_OPTIONS and option != "data-raw" and value.startswith("@"):
            request.sends_file = True
        case _ if option in _DATA_OPTIONS:
            request.data.append(value)


def _urlencode_argument(value: str) -> str:
    """Encode `value`, which is `name=text`, `name@file` or bare text."""
    name, separator, text = value.partition("=" if "=" in value else "@")
    if not separator:
        name, text = "", value
    encoded = quote(text, safe="", errors="replace")
    return f"{name}={encoded}" if name else encoded
