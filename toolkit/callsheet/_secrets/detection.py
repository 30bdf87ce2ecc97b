"""Detect a secret whose value is not known in advance.

A false positive stops a valid contract from loading, so each check needs positive evidence: a
credential's name, a vendor's token prefix, or a label beside a random-looking value.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from callsheet._secrets.encodings import MIN_SUBSTRING_LENGTH
from callsheet._secrets.names import (
    Likelihood,
    classify_name,
    is_credential_name,
    is_secret_url_variable,
)

_DUMMY_PASSWORDS = frozenset({
    "x", "xx", "xxx", "-", "_", ".", "api_token", "api_key", "apikey", "x-oauth-basic", "none",
    "dummy", "unused", "ignored", "anything", "nopass", "blank",
})  # fmt: skip
_MIN_STRONG_PASSWORD_LENGTH = 12
_PARAMETER_NAME = re.compile(r"^[A-Za-z_][\w.-]*=(?=[^=])")
_MIN_URL_SEGMENT_LENGTH = 16
_AUTH_SCHEME_PREFIX = re.compile(r"(?i)^(?:bearer|basic|token|bot)\s+")

# One pattern per token format. Each starts with a literal, which keeps a long search fast.
_KNOWN_TOKENS = [
    r"sk_(?:live|test)_\w{6,}",  # Stripe
    r"rk_(?:live|test)_\w{10,}",
    r"whsec_[A-Za-z0-9+/]{20,}",
    r"sk-(?:live|test|proj|ant)-[\w-]{10,}",  # OpenAI and Anthropic
    r"sk[-_](?=[\w-]{0,40}?(?:[A-Za-z0-9]{20}|[A-Za-z][0-9]+[A-Za-z]|[0-9]{6}))[\w-]{16,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}",  # GitHub
    r"github_pat_\w{20,}",
    r"glpat-[\w-]{20,}",  # GitLab
    r"xox[abeprs]-[0-9][\w-]{9,}",  # Slack
    r"xapp-[0-9]-[\w-]{20,}",
    r"services/T[A-Z0-9]{8,12}/B[A-Z0-9]{8,12}/[A-Za-z0-9]{20,}",  # a Slack webhook
    r"webhooks/[0-9]{17,20}/[\w-]{60,}",  # a Discord webhook
    r"bot/v2/hook/[0-9a-f-]{36}",  # a Feishu webhook
    r"bot[0-9]{8,12}:[\w-]{30,}",  # Telegram
    r"A[KS]IA[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35}",  # Google
    r"ya29\.[\w-]{20,}",
    r"SG\.[\w-]{16,64}\.[\w-]{16,}",  # SendGrid
    r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",  # Shopify
    r"hf_[A-Za-z0-9]{30,}",  # Hugging Face
    r"npm_[A-Za-z0-9]{36}",
    r"ntn_[A-Za-z0-9]{40,}",  # Notion
    r"secret_[A-Za-z0-9]{40,}",
    r"lin_api_[A-Za-z0-9]{30,}",  # Linear
    r"eyJ[\w-]{8,400}\.eyJ[\w-]{8,8000}\.[\w-]{8,}",  # a signed JSON Web Token
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\n)+[A-Za-z0-9+/=\s\\]{40,}",
]
_URL_PASSWORD = r"://[^\s/:@\"']{0,200}:([^\s/@\"']{1,400})@"
_LABELLED_VALUE = (
    r"(?ai)((?<![\w-])[\w-]{0,40}?(?:bearer|basic|token|secret|password|key|authorization)"
    r"|密[钥码]|令牌|口令)"
    r"[\"']?(?:[ \t]{0,4}(?:[:=：]|[是为]：?)[ \t]{0,4}|[ ](?:is[ ]|was[ ])?)[\"'`“]?"
    r"(?:(?:bearer|token)[ ])?"
    r"(?=([\w+/.~-]{8,2000}={0,2}))"
)
_PLACEHOLDER = re.compile(
    r"(?i:x{5}|\*{3}|your[-_ ]|[-_]here$|redacted|placeholder|changeme|replace[-_ ]?(me|with))"
    r"|\.\.\.|…|^\$[{(A-Za-z_]|^%\w+%$|^[<{\[].*[>}\]]$|^[A-Z]+([-_][A-Z]+)+$"
    r"|^(?i:token|(api)?key|secret|pass(word)?)?$"
)


def looks_like_secret(text: str) -> bool:
    """Return whether `text` contains a token in a known format, or a labelled random value."""
    return any(find_secrets(text))


def contains_secret(name: str, value: str) -> bool:
    """Return whether the header, query key or field `name` has a secret as its `value`."""
    if is_credential_name(name):
        return bool(value.strip())
    return looks_like_secret(value) or (_is_secret_label(name) and looks_random(value))


def find_secrets(text: str, *, labelled: bool = True) -> Iterator[str]:
    """Yield each secret in `text`. `labelled` includes values such as `token: 9f8e7d6c5b4a`."""
    for pattern in _KNOWN_TOKENS:
        for match in re.finditer(pattern, text):
            previous_character = text[match.start() - 1 : match.start()]
            is_inside_word = previous_character.isascii() and previous_character.isalnum()
            if not is_inside_word and not is_placeholder(match[0]):
                yield match[0].rstrip()
    for password in re.findall(_URL_PASSWORD, text):
        if (labelled or looks_random(password)) and not is_placeholder(password):
            yield password
    if not labelled:
        return
    for label, value in re.findall(_LABELLED_VALUE, text):
        is_label = (
            label.lower() in ("bearer", "basic") or not label.isascii() or _is_secret_label(label)
        )
        if is_label and looks_random(value) and not is_placeholder(value):
            yield value.rstrip(".")


def find_url_secrets(url: str, name: str, value: str) -> list[str]:
    """Return the secrets in `value`, which the variable `name` contributes to the base URL `url`.

    Webhook URLs have a token in their path.
    """
    is_token = any(value in token or token in value for token in find_secrets(url, labelled=False))
    if not (is_token or is_secret_url_variable(name) or contains_secret(name, value)):
        return []
    # An API may echo the random segment alone. The rest of a URL also occurs in harmless links.
    path = re.sub(r"^\w+://[^/]*", "", value)
    segments = [
        segment
        for segment in re.split(r"[/:]", path)
        if len(segment) >= _MIN_URL_SEGMENT_LENGTH
        and not segment.isdigit()
        and (is_token or looks_random(segment))
    ]
    if path != value or (is_token and not segments):
        return segments[::-1]
    return [value, *segments]


def is_dummy_password(password: str) -> bool:
    """Return whether `password` is a constant that APIs prescribe beside a key, as in `KEY:X`."""
    return password.lower() in _DUMMY_PASSWORDS


def is_key_as_username(username: str, password: str) -> bool:
    """Return whether the `username` of an HTTP basic credential is itself a secret.

    A random `username` beside a strong `password` is an account's identifier, as at Twilio.
    """
    if not password or looks_like_secret(username):
        return True
    if is_dummy_password(password):
        return len(username) >= MIN_SUBSTRING_LENGTH and "@" not in username
    return looks_random(username) and len(password) < _MIN_STRONG_PASSWORD_LENGTH


def split_secret(value: str) -> list[str]:
    """Return the parts of the header value `value` that are secret even when they appear alone.

    `Token abc…` gives the token, and `a=…; b=…` gives the cookies' values.
    """
    parts = [
        _PARAMETER_NAME.sub("", part).strip('"') for part in re.split(r"[;,\s]+", value.strip())
    ]
    if (token := strip_auth_scheme(value)) != value and len(parts) == 2:
        return [parts[1] if len(parts[1]) >= MIN_SUBSTRING_LENGTH else token]
    return [part for part in parts if looks_random(part)] or [value]


def strip_auth_scheme(value: str) -> str:
    """Return the header value `value` without a leading scheme such as `Bearer`."""
    return _AUTH_SCHEME_PREFIX.sub("", value.strip())


def is_placeholder(value: str) -> bool:
    """Return whether `value` only stands for a secret, as `Bearer $TOKEN` or `YOUR_KEY` does."""
    return bool(_PLACEHOLDER.search(strip_auth_scheme(value)))


def looks_random(value: str) -> bool:
    """Return whether `value` looks generated. An id does too, so this alone proves nothing."""
    for run in re.findall(r"[A-Za-z0-9]{8,}", value):
        digit_changes = sum(left.isdigit() != right.isdigit() for left, right in pairwise(run))
        case_changes = sum(left.islower() and right.isupper() for left, right in pairwise(run))
        if digit_changes >= 4 or (len(run) >= 16 and digit_changes + case_changes >= len(run) / 4):
            return True
        if len(run) >= 16 and digit_changes and sum(map(str.isdigit, run)) >= 6:
            return True
    return False


def _is_secret_label(name: str) -> bool:
    return classify_name(name) >= Likelihood.PROBABLE
