"""Validate the URLs in a contract. No error message quotes a URL, which may contain a secret."""

import ipaddress
import re
from urllib.parse import urlsplit

from callsheet._i18n import S_

URL_VARIABLE_PATTERN = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def check_base_url(url: str) -> str:
    """Return `url` without its trailing slash. Raises `ValueError` if it is not a base URL."""
    # A leading variable may include the scheme. Any other is a host, a port or a path segment.
    sample = URL_VARIABLE_PATTERN.sub(lambda match: "1" if match.start() else "https://host", url)
    if set(sample) & set("${}"):
        raise ValueError(S_("Write a variable as ${NAME}, and fill in any other placeholder."))
    try:
        parts = urlsplit(sample)
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    if not is_http or re.search(r"[\s\\]", sample) or not sample.isprintable():
        raise ValueError(S_("Expected a URL such as https://api.example.com/v1, or ${NAME}."))
    if "?" in sample or "#" in sample:
        raise ValueError(S_("A base URL has no ? or #. Put constants in an operation's 'query'."))
    if "@" in parts.netloc:
        raise ValueError(S_("A base URL has no user name or password. Use 'auth: {type: basic}'."))
    return url.rstrip("/")


def check_token_url(url: str) -> str:
    """Return `url` if secrets may be sent to it: a path under the base URL, or an HTTPS URL."""
    if "${" in url or not url or not url.isprintable():
        raise ValueError(
            S_("Expected a path under base_url, such as /oauth/token, or a whole URL.")
        )
    if not re.match(r"\w+://", url):
        return "/" + url.lstrip("/")
    parts = urlsplit(check_base_url(url.partition("?")[0]))
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError(
            S_("Secrets are sent to this URL, so it must be https, or on this machine.")
        )
    return url


def apply_base_path(base_url: str, base_path: str) -> str:
    """Return `base_url`, followed by `base_path` unless it has a path of its own."""
    if base_path and "/" not in base_url.rpartition("://")[2]:
        return base_url + base_path
    return base_url


def is_loopback(host: str) -> bool:
    """Return whether `host` is a name or an IP address of this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
