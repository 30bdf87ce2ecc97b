"""Classify the name of a header, query key, field or variable as a credential's name."""

import re
from enum import IntEnum
from functools import lru_cache

from callsheet._text import split_words


class Likelihood(IntEnum):
    """How likely a value is to be a credential, judged by its name alone."""

    NONE = 0
    POSSIBLE = 1
    """The name mentions a credential, as `X-Session-Id` does."""
    PROBABLE = 2
    """The name has a secret at some APIs and an ordinary value at others, as `key` does."""
    CERTAIN = 3


# Each pattern is matched against the name's lower-case words, joined by hyphens.
_CERTAIN = re.compile(
    r"(^|-)(authorization|cookie|password|passwd|passphrase|secret|credentials?|jwt"
    r"|(api|app|application|access|auth|secret|private|subscription|license|functions|master"
    r"|admin|rapidapi|client|consumer|service)-?(key|secret)"
    r"|(access|auth|api|app|private|bearer|refresh|session|security|oauth|id|user|bot|vault"
    r"|csrf|xsrf)-?token)$"
    r"|^(x-)?token$|(密码|密钥|口令|访问令牌)$"
)
_BOOLEAN_FLAG = re.compile(r"(is|has|use|with|show|hide|include|exclude|require|reset|allow)-")
_PROBABLE = re.compile(r"^(x-)?(key|appid|auth|pwd|pass|sig)$|-(token|auth|key)$|signature$")
_NON_SECRET_QUALIFIER = re.compile(
    r"request|client-token|partition|cache|public|publishable|object|project|row|routing"
)
_SECRET_WORD = re.compile(r"token|secret|api-?key|webhook|passw")
_POSSIBLE = re.compile(
    rf"{_SECRET_WORD.pattern}|auth(?!ors?\b|enticate$|ority$)|session|signature|[cx]srf|cookie"
    r"|key$|(^|-)sid$|^app-id$"
)
_PAGING_OR_IDEMPOTENCY = re.compile(
    r"(^|-)(page|paging|pagination|next|prev|previous|continue|continuation|cursor|scroll|sync"
    r"|sort|idempoten[a-z]+)(page)?(token|key|-|$)"
)


@lru_cache(maxsize=1024)
def classify_name(name: str) -> Likelihood:
    """Return how likely a value named `name` is to be a credential."""
    words = "-".join(split_words(name))
    if _CERTAIN.search(words) and not _BOOLEAN_FLAG.match(words):
        return Likelihood.CERTAIN
    if _PAGING_OR_IDEMPOTENCY.search(words):
        return Likelihood.NONE
    if _PROBABLE.search(words):
        return Likelihood.POSSIBLE if _NON_SECRET_QUALIFIER.search(words) else Likelihood.PROBABLE
    return Likelihood.POSSIBLE if _POSSIBLE.search(words) else Likelihood.NONE


def is_credential_name(name: str) -> bool:
    """Return whether a value named `name` is a credential, whatever the value is."""
    return classify_name(name) is Likelihood.CERTAIN


def may_be_credential_name(name: str) -> bool:
    """Return whether a value named `name` could be a credential.

    Use this where a false positive is harmless, such as before copying a value into a draft.
    """
    return classify_name(name) is not Likelihood.NONE


def is_secret_url_variable(name: str) -> bool:
    """Return whether the variable or placeholder `name` in a URL stands for a secret."""
    words = "-".join(split_words(name))
    return bool(_SECRET_WORD.search(words)) and not words.endswith(("-id", "-host", "-port"))
