"""Find the secrets that a recording must not hold, and replace each with a numbered placeholder."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from callsheet._secrets import (
    Redactor,
    find_secrets,
    is_dummy_password,
    looks_random,
    may_be_credential_name,
    strip_auth_scheme,
)
from callsheet.agent._json_secrets import iter_json_secrets

PLACEHOLDER = re.compile(r"(<secret-(?:phrase-)?\d+>)")
"""A `phrase` had a space or a quotation mark."""

_MIN_VARIABLE_LENGTH = 8  # A shorter value, such as `true` or `test`, is also an ordinary word.
_DIRECTORY_VARIABLES = ("PWD", "OLDPWD")  # Their names resemble `password`.


class SecretSet:
    """The given `secrets`, the credentials in `env`, and those that `scan` has recognised."""

    def __init__(self, secrets: Iterable[str], env: Mapping[str, str]) -> None:
        self._secrets = {secrets} if isinstance(secrets, str) else set(secrets)
        for name, value in env.items():
            self._secrets.update(find_secrets(value))
            is_secret = may_be_credential_name(name) or looks_random(value)
            if (
                is_secret
                and len(value) >= _MIN_VARIABLE_LENGTH
                and name not in _DIRECTORY_VARIABLES
            ):
                self._secrets.add(strip_auth_scheme(value))

    def scan(self, value: Any) -> None:
        """Add each secret in the JSON `value`, known by its format, its label or its key."""
        self._secrets.update(iter_json_secrets(value))

    def redact[T](self, value: T) -> T:
        """Return the JSON `value` with a placeholder for each secret."""
        placeholder_count = 0
        for secret in sorted(self._secrets, key=lambda secret: (-len(secret), secret)):
            if is_dummy_password(secret):
                continue
            prefix = "secret-phrase" if re.search(r'[\s"]', secret) else "secret"
            placeholder = f"<{prefix}-{placeholder_count + 1}>"
            redacted = Redactor([secret], replacement=placeholder).redact(value)
            if redacted != value:
                value, placeholder_count = redacted, placeholder_count + 1
        return value
