"""The arguments and write permissions of a generic operation, whose caller chooses the path."""

import re

from pydantic import Field, field_validator

from callsheet._i18n import S_
from callsheet._json_schema import JsonSchema
from callsheet.contract._section import Method, Section, TrimmedStr

MAX_PATH_LENGTH = 8000

GENERIC_ARGUMENTS_SCHEMA: JsonSchema = {
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "path": {
            "type": "string",
            "maxLength": MAX_PATH_LENGTH,
            "description": "The part after the base URL, such as /orders",
        },
        "method": {
            "type": "string",
            "enum": ["GET", "POST", "PUT", "PATCH", "DELETE"],
            "default": "GET",
        },
        "params": {
            "type": "object",
            "description": "The query of a GET, or the JSON body of any other method. "
            "For a body that is not JSON, give only _rawBody and _contentType.",
        },
    },
    "required": ["path"],
}


class Permission(Section):
    """A rule that allows a write. The write still needs approval."""

    method: Method
    path: TrimmedStr = Field(description="A regular expression; anchor it with ^ and $")
    comment: str = ""

    @field_validator("path")
    @classmethod
    def _validate_pattern(cls, path: str) -> str:
        pattern = re.sub(r"\(\?<(?=\w)", "(?P<", path)  # JavaScript's syntax for a named group.
        if not pattern:
            raise ValueError(
                S_("An empty pattern would allow every path. Write .* if that is meant.")
            )
        try:
            re.compile(pattern)
        except re.PatternError, OverflowError, RecursionError:
            raise ValueError(S_("Expected a regular expression, such as ^/tickets$.")) from None
        return pattern

    def allows(self, method: str, path: str) -> bool:
        """Return whether this rule matches a request with `method` and `path`."""
        return method == self.method and re.search(self.path, path) is not None
