"""The model of one operation in a contract."""

import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from callsheet._http_methods import HTTP_METHODS, MODIFYING_METHODS, SAFE_METHODS
from callsheet._i18n import S_
from callsheet._json_schema import JsonSchema
from callsheet.contract._auth import Security
from callsheet.contract._limits import FieldPaths, Limit
from callsheet.contract._pagination import Pagination
from callsheet.contract._permissions import Permission
from callsheet.contract._section import (
    AsList,
    HeaderName,
    Headers,
    Lowercase,
    Method,
    Section,
    StringList,
    TrimmedStr,
)

PATH_PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]+)\}")

_ANY_PLACEHOLDER_SYNTAX = re.compile(r"(?<=/):([A-Za-z_]\w*)(?=/|$)|<(\w+)>|\{ *([^{} ]+) *\}")
_GENERIC_OPERATION_KEYS = {
    "description",
    "method",
    "path",
    "allow",
    "approval",
    "allow_empty",
    "hide",
    "limits",
}

ErrorCodeList = Annotated[list[str | int], AsList]
ParameterLocation = Literal["query", "path", "header", "cookie", "querystring"]
ParameterStyle = Literal[
    "form",
    "simple",
    "label",
    "matrix",
    "spaceDelimited",
    "pipeDelimited",
    "tabDelimited",
    "deepObject",
    "cookie",
    "json",
    "content",
    "file",
]
BodyEncoding = Literal["json", "form", "multipart", "text", "binary"]


def normalize_placeholders(path: str) -> str:
    """Rewrite `/:id`, `/<id>` and `/{ id }` in `path` as `/{id}`."""
    return _ANY_PLACEHOLDER_SYNTAX.sub(lambda match: f"{{{match[match.lastindex or 0]}}}", path)


class Idempotency(Section):
    header: HeaderName = "Idempotency-Key"
    from_: StringList = Field([], alias="from", description="Equal values here mean one action")
    quoted: bool = Field(False, description="Send the key in quotes, as the IETF draft specifies")


class Success(Section):
    path: TrimmedStr
    equals: Any = Field(description="An absent field equals null")


class ErrorCodes(Section):
    path: TrimmedStr
    retry: ErrorCodeList = []
    stop: ErrorCodeList = []
    renew: ErrorCodeList = Field([], description="Codes that count as a 401")


class ParameterEncoding(Section):
    """How an argument is serialised. The default is a query parameter of the same name."""

    name: str | None = None
    in_: ParameterLocation = Field("query", alias="in")
    style: ParameterStyle | None = None
    explode: bool | None = None
    allow_reserved: bool = Field(False, description="Do not percent-encode characters such as / :")
    content_type: str | None = Field(
        None, pattern=r"^[ -~]+$", description="For one part of a multipart body"
    )


class Operation(Section):
    """One request that a contract allows, and the rules for its response."""

    description: str = Field("", description="What the model reads about this tool")
    tags: StringList = Field([], description="Groups that `include` can select")
    method: Method
    path: TrimmedStr
    server: TrimmedStr | None = Field(
        None, description="Its base URL, if that is not the contract's; calls are then refused"
    )
    query: dict[str, Any] = Field({}, description="Constant")
    headers: Headers = Field({}, description="Constant")
    params: JsonSchema | None = Field(None, description="JSON Schema of the arguments")
    send: dict[str, ParameterEncoding] = Field(
        {}, description="By argument name, body.FIELD, or body.* for the other fields"
    )
    body: JsonSchema | Literal[False] | None = Field(
        None, description="JSON Schema; false for none"
    )
    body_required: bool | None = Field(None, description="Default: if the body requires a field")
    fixed_body: dict[str, Any] = Field({}, description="Fields that callers cannot change")
    encoding: Annotated[BodyEncoding, Lowercase] = "json"
    content_type: str | None = Field(None, pattern=r"^[ -~]+$")
    items: TrimmedStr | None = Field(None, description="The path of the records in the response")
    required: StringList = Field([], description="Fields that every record has, and not null")
    allow_empty: bool = False
    hide: FieldPaths = Field([], description="Response fields that no result shows")
    pagination: Pagination | None = None
    success: Success | None = None
    errors: ErrorCodes | None = None
    effect: Annotated[Literal["read", "write"], Lowercase] | None = None
    idempotency: Idempotency | None = None
    credential: Annotated[Literal["required", "optional", "none"], Lowercase] = Field(
        "required", description="`optional` sends it if it is set; `none` never sends it"
    )
    security: Security = Field([], description="Overrides auth.security for this operation")
    approval: Annotated[Literal["ask", "auto"], Lowercase] = "ask"
    limits: list[Limit] = Field([], description="A call that would exceed one is not sent")
    if_uncertain: TrimmedStr = Field(
        "", description="How to check whether a write happened (error code 47)"
    )
    allow: list[Permission] | None = Field(
        None, description="The caller chooses the method and path: any GET, and these writes"
    )

    @field_validator("path")
    @classmethod
    def _validate_path(cls, path: str) -> str:
        if re.match(r"\w+://", path):
            raise ValueError(S_("Give only the part after base_url, such as /v1/orders."))
        if " " in path and path.partition(" ")[0].upper() in HTTP_METHODS:
            raise ValueError(
                S_("Put the method under 'method', and give a path such as /v1/orders.")
            )
        if "?" in path:
            raise ValueError(S_("Move what follows the ? to 'query' (constant) or 'params'."))
        if set(PATH_PLACEHOLDER_PATTERN.sub("", path)) & set("{}#") or not path.isprintable():
            raise ValueError(
                S_("A path has no # or line break, and a placeholder looks like {name}.")
            )
        return normalize_placeholders(path if path.startswith("/") or not path else f"/{path}")

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.effect == "read" and (method := self.method) in MODIFYING_METHODS:
            raise ValueError(S_(t"'effect: read' is for a POST. A {method} changes data."))
        if self.allow is not None:
            has_other_keys = self.model_fields_set - _GENERIC_OPERATION_KEYS
            if self.method != "GET" or self.path.strip("/") or has_other_keys:
                raise ValueError(
                    S_("With 'allow', write method: GET and path: /, and no other rules.")
                )
        if self.pagination and self.is_write:
            raise ValueError(S_("A write cannot be paged. If it only reads, add 'effect: read'."))
        if not self.is_write and any(limit.window_seconds for limit in self.limits):
            raise ValueError(
                S_("A limit per hour or day is for a write. 'rate_limit' paces reads.")
            )
        if self.encoding == "binary" and self.fixed_body:
            raise ValueError(S_("A binary body has no fields. Delete 'fixed_body'."))
        return self

    @cached_property
    def is_write(self) -> bool:
        """Whether a call can change the server's state."""
        if self.effect:
            return self.effect == "write"
        if self.allow:
            return any(rule.method not in SAFE_METHODS for rule in self.allow)
        return self.method not in SAFE_METHODS

    @cached_property
    def needs_approval(self) -> bool:
        """True for a write unless `approval` is `auto`, and for a read that states `ask`."""
        return self.approval == "ask" and (self.is_write or "approval" in self.model_fields_set)

    @cached_property
    def placeholders(self) -> dict[str, str]:
        """The name of the argument that fills each placeholder in `path`."""
        argument_names = {
            encoding.name or name: name
            for name, encoding in self.send.items()
            if encoding.in_ == "path"
        }
        placeholder_names = PATH_PLACEHOLDER_PATTERN.findall(self.path)
        return {name: argument_names.get(name, name) for name in placeholder_names}
