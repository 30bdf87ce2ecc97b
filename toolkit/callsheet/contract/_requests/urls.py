"""Split a sample URL into a base URL, and a path in which sample values are placeholders."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from callsheet._i18n import S_
from callsheet._secrets import find_secrets, is_secret_url_variable, looks_random
from callsheet.contract._names import (
    VARIABLE_PREFIX,
    build_credential_variable,
    build_variable_name,
)
from callsheet.contract._requests.credentials import (
    SHELL_VARIABLE_PATTERN,
    SecretTracker,
    get_shell_variable,
)
from callsheet.contract._requests.sample_request import MAX_URL_LENGTH, UnreadableRequestError
from callsheet.contract._url_validation import check_base_url

# Placeholders in documentation: $NAME, {{name}}, {name}, <name>, [name], :name and YOUR_NAME.
SAMPLE_PLACEHOLDER_PATTERN = re.compile(
    rf"{SHELL_VARIABLE_PATTERN.pattern}|\{{\{{?[\w .-]++\}}\}}?|<[\w .-]++>|\[[A-Za-z][\w-]*+\]"
    r"|^:[A-Za-z]\w*+|^(?:[A-Z]++(?:_[A-Z]++)++|OWNER|REPO|ORG|USERNAME|ID|TOKEN)(?=\.|$)",
    re.ASCII,
)
# A password may contain a slash, so a colon that does not start a port starts a password.
_USERINFO = re.compile(
    r"([^/?#:@\[]*+:(?!\d*+[/?#]|[$<{][^@/]*+/)[^@]*+(?:@[^@/?#]*+(?=@))*+|[^/?#]*)@"
)
_ODATA_SEGMENTS = {"$metadata", "$batch", "$value", "$count", "$ref"}
_VERSION = re.compile(r"v\d[\w.]{0,12}|\d{4}-\d\d(-\d\d)?|\d{1,2}\.\d{1,2}")
_SEGMENT_BEFORE_SECRET = re.compile(r"(?i)(web)?hooks?|key|token|secret")
_SEGMENT_SUFFIX = re.compile(r"(\.(?:json|xml|csv)|:[a-z][A-Za-z]+)?$")
_URL_PART_INSTRUCTION = "Set {variable} to the part of the URL that it replaces."


@dataclass(repr=False)
class SampleUrl:
    scheme: str
    user: str | None
    host: str
    path: str
    query: str

    @property
    def api_name(self) -> str:
        """A short name for the API, such as `stripe` for api.stripe.com."""
        host = SAMPLE_PLACEHOLDER_PATTERN.sub("", self.host).lower().partition(":")[0]
        names = [
            label
            for label in re.findall(r"[a-z0-9-]+", host)[:-1]
            if label not in ("co", "com", "org") and label[0].isalpha()
        ]
        return names[-1][:30] if names and not looks_random(names[-1]) else "api"


def parse_sample_url(url: str) -> SampleUrl:
    """Split `url`, which may contain placeholders anywhere. Raises `UnreadableRequestError`."""
    if len(url) > MAX_URL_LENGTH:
        raise UnreadableRequestError(
            S_(t"The URL is past the limit of {MAX_URL_LENGTH:,} characters.")
        )
    url = re.sub(r"\\([][{}?&=])", r"\1", url)  # Browsers and zsh escape what curl would expand.
    url = re.sub(r"\$(?i:env):", "$", re.sub(r"^<(https?://.*)>$", r"\1", url))
    url = re.sub(r"^\[https?://[^]]*\]\((https?://[^)]*)\)?$", r"\1", url)  # A Markdown link.
    url = re.sub(r"^\{\{\w+\}\}://", "https://", url)
    scheme, remainder = re.split(r"^(\w+)://", url)[1:] or ("", url)
    user = None
    if userinfo := _USERINFO.match(remainder):
        user = unquote(userinfo[1] if ":" in userinfo[1] else f"{userinfo[1]}:")
        remainder = remainder[userinfo.end() :]
    target, _, query = remainder.partition("#")[0].partition("?")
    host, slash, path = target.partition("/")
    # In `{{baseUrl}}orders`, the variable ends with the slash.
    if not scheme and (joined := re.fullmatch(r"(\{\{\w+\}\})([A-Za-z][\w-]*)", host)):
        host, slash, path = joined[1], "/", joined[2] + slash + path
    return SampleUrl(scheme.lower(), user, host, slash + path, query)


def build_origin(url: SampleUrl, secrets: SecretTracker, source_prefix: str) -> str:
    """Return the scheme and host of `url`, with a variable for each placeholder.

    A host that is only a placeholder names no API, so its variable starts with `source_prefix`.
    """
    is_whole_host = SAMPLE_PLACEHOLDER_PATTERN.fullmatch(url.host)
    prefix = source_prefix if url.api_name == "api" else build_variable_name(url.api_name)

    def replace_placeholder(match: re.Match[str]) -> str:
        role = _get_placeholder_name(match[0]) if secrets.is_safe_name(match[0]) else "host"
        name = f"{VARIABLE_PREFIX}{prefix}_{role.upper()}"
        return f"${{{secrets.assign_variable(match[0], name, _URL_PART_INSTRUCTION)}}}"

    host = SAMPLE_PLACEHOLDER_PATTERN.sub(replace_placeholder, url.host)
    host = host if "$" in host else host.lower()
    try:
        if is_whole_host and not url.scheme:
            return check_base_url(host)
        return check_base_url(f"{url.scheme or 'http'}://{host}")  # curl and Postman assume http.
    except ValueError:
        raise UnreadableRequestError(
            S_("The URL is not like https://api.example.com/v1/orders.")
        ) from None


def build_path_template(url: SampleUrl, origin: str, secrets: SecretTracker) -> tuple[str, str]:
    """Return the base URL and the path template of `url`.

    A secret in the path becomes a variable in the base URL, so that no model has to supply it.
    """
    path, token_values = url.path, []
    for token in sorted(set(find_secrets(unquote(path), labelled=False)), key=len, reverse=True):
        secret = re.sub(r"^(bot(/v2/hook/)?|services/|webhooks/)", "", token)
        secrets.add_secret(secret, "the URL")
        token_values.append(secret)
        path = re.sub("|".join(map(re.escape, (secret, quote(secret)))), "<token>", path)

    def build_reference(value: str, role: str) -> str:
        name = f"{build_credential_variable('url', origin)}_{role.upper()}"
        identity = " ".join(token_values) if value == "<token>" and token_values else value
        return f"${{{secrets.assign_variable(identity, name, _URL_PART_INSTRUCTION)}}}"

    base_url, segments = origin, list[str]()
    for segment in path.split("/")[1:]:
        previous = segments[-1] if segments else ""
        placeholder = SAMPLE_PLACEHOLDER_PATTERN.search(segment)
        if placeholder and _is_secret_placeholder(placeholder[0], secrets):
            before = _quote_literal(segment[: placeholder.start()])
            after = _quote_literal(segment[placeholder.end() :])
            if secrets.is_private(before + after):
                before = after = ""
            is_safe = secrets.is_safe_name(placeholder[0])
            role = _get_placeholder_name(placeholder[0]) if is_safe else "token"
            secret_segment = before + build_reference(placeholder[0], role) + after
        elif not placeholder and _is_secret_segment(segment, previous, url, secrets):
            secrets.add_secret(segment, "the URL")
            secret_segment = build_reference(segment, "token")
        else:
            segments.append(_build_segment_template(segment, segments, secrets))
            continue
        base_url, segments = "/".join([base_url, *segments, secret_segment]), []
    # An id that precedes the secret is in the base URL too, so it needs a variable.
    base_url = re.sub(r"(?<!\$)\{(\w+)\}", lambda name: build_reference("", name[1]), base_url)
    return base_url, "".join(f"/{segment}" for segment in segments)


def _is_secret_placeholder(placeholder: str, secrets: SecretTracker) -> bool:
    is_credential_variable = get_shell_variable(placeholder) in secrets.variables
    return is_credential_variable or is_secret_url_variable(placeholder)


def _is_secret_segment(segment: str, previous: str, url: SampleUrl, secrets: SecretTracker) -> bool:
    if len(segment) >= 16 and looks_random(segment):
        is_webhook = "hook" in url.host or _SEGMENT_BEFORE_SECRET.fullmatch(previous)
        if is_webhook or _VERSION.fullmatch(previous):
            return True
    return secrets.contains_known_secret(unquote(segment))


def _build_segment_template(segment: str, preceding: list[str], secrets: SecretTracker) -> str:
    if segment in _ODATA_SEGMENTS:
        return segment
    stem, suffix = _SEGMENT_SUFFIX.split(segment, maxsplit=1)[:2]
    stem, suffix = (stem, suffix or "") if stem else (segment, "")
    previous = preceding[-1] if preceding else ""
    if _is_sample_id(SAMPLE_PLACEHOLDER_PATTERN.sub("", stem), previous, secrets):
        noun = re.sub(r"ies$", "y", previous) if previous.isalpha() and previous.isascii() else ""
        name = f"{noun.lower().removesuffix('s')}_id".lstrip("_")
        return _format_placeholder(name, preceding) + suffix
    pieces, index = [], 0
    for match in SAMPLE_PLACEHOLDER_PATTERN.finditer(stem):
        name = _get_placeholder_name(match[0]) if secrets.is_safe_name(match[0]) else "id"
        pieces += [
            _quote_literal(stem[index : match.start()]),
            _format_placeholder(name, preceding),
        ]
        index = match.end()
    return "".join(pieces) + _quote_literal(stem[index:]) + suffix


def _is_sample_id(text: str, previous: str, secrets: SecretTracker) -> bool:
    """Return whether the segment `text` identifies one record, and is not part of the route."""
    is_version = text.isdigit() and len(text) == 1 and previous in ("", "api", "rest")
    if is_version or (_VERSION.fullmatch(text) and not looks_random(text)):
        return False
    is_id = text.isdigit() or re.search(r"\d{3}|^[a-z]{2,8}_(?=\w*[A-Z])\w{12,}$", unquote(text))
    return bool(is_id) or secrets.is_private(unquote(text))


def _format_placeholder(name: str, preceding: list[str]) -> str:
    is_repeated = f"{{{name}}}" in "/".join(preceding)
    return f"{{{name}_{len(preceding)}}}" if is_repeated else f"{{{name}}}"


def _get_placeholder_name(placeholder: str) -> str:
    name = build_variable_name(placeholder[:50]).lower().removeprefix("your_")
    return name if name[0].isalpha() and name != "body" else f"id_{name}"


def _quote_literal(text: str) -> str:
    return quote(text, safe="%:@!&'()*+,;=", errors="replace")
