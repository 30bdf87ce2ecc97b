"""The fields of a contract. `Contract`, in `_loading`, adds the methods that load one."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from callsheet._i18n import S_
from callsheet._json_schema import JsonSchema
from callsheet._text import find_charset
from callsheet.contract._auth import Auth, NoAuth
from callsheet.contract._limits import FieldPaths, RateLimit, RequestRate, parse_rate
from callsheet.contract._operation import ErrorCodes, Operation, Success
from callsheet.contract._review_section import Answers
from callsheet.contract._schemas import attach_definitions, build_arguments_schema
from callsheet.contract._section import (
    AsList,
    Headers,
    Method,
    Section,
    StringList,
    TrimmedStr,
    Uppercase,
)
from callsheet.contract._url_validation import check_base_url

_MAX_SECONDS = 86_400


class Retry(Section):
    attempts: int = Field(3, ge=1, le=100, description="For each request, counting the first")
    max_wait: float = Field(
        60, ge=0, le=_MAX_SECONDS, description="The longest single wait, in seconds"
    )


class Evidence(Section):
    keep: StringList = Field([], description="The arguments whose values may be recorded")


class Probe(Section):
    """A request without side effects that tests the credential. It is not offered as a tool."""

    method: Annotated[Literal["GET", "HEAD", "POST"], Uppercase] = "GET"
    path: TrimmedStr
    body: Any = None
    headers: Headers = {}


class ContractModel(Section):
    """The keys of a contract file."""

    name: TrimmedStr = Field(min_length=1)
    description: str = ""
    guide: str = Field("", description="Notes that the model reads before it calls")
    base_url: TrimmedStr = Field("", description="A URL, or ${VARIABLE} to read it at call time")
    base_path: TrimmedStr = Field(
        "",
        pattern=r"^(/[\w.~%!&'()*+,;=:@-]+)*$",
        description="Appended to a base_url that has no path of its own",
    )
    auth: Auth = Field(default_factory=NoAuth)
    methods: Annotated[list[Method], AsList] = ["GET"]
    headers: Headers = Field({}, description="Constant and not secret")
    charset: TrimmedStr | None = Field(None, description="Overrides the charset of responses")
    timeout: float = Field(30, gt=0, le=_MAX_SECONDS, description="Seconds for one whole attempt")
    retry: Retry = Field(default_factory=lambda: Retry.model_validate({}))
    rate_limit: RateLimit | None = Field(None, description="Paces requests, such as 60/minute")
    hide: FieldPaths = Field([], description="Response fields that no result shows")
    ping: TrimmedStr | None = Field(None, description="A read that tests the credential")
    test_endpoint: Probe | None = Field(None, description="For ping, if no operation is suitable")
    enabled: bool = Field(True, description="If false, every call is refused")
    evidence: Evidence = Field(default_factory=lambda: Evidence.model_validate({}))
    success: Success | None = Field(None, description="For an API that fails inside a 200")
    errors: ErrorCodes | None = Field(None, description="The API's own error codes")
    operations: dict[TrimmedStr, Operation] = {}
    schemas: dict[str, JsonSchema] = Field({}, description="Shared, as $ref: '#/$defs/NAME'")
    skipped: dict[str, str] = Field({}, description="What a loader left out, and why")
    review: Answers = Field(default_factory=lambda: Answers.model_validate({}))

    @property
    def request_rate(self) -> RequestRate | None:
        """The parsed `rate_limit`."""
        return parse_rate(self.rate_limit) if self.rate_limit else None

    def schema_for(self, operation: str) -> JsonSchema:
        """Return the self-contained JSON Schema of the arguments of `operation`."""
        schema = build_arguments_schema(self.operations[operation], self.schemas)
        return attach_definitions(schema, self.schemas)

    @field_validator("base_url")
    @classmethod
    def _validate_base_url(cls, base_url: str) -> str:
        return check_base_url(base_url)

    @field_validator("charset")
    @classmethod
    def _validate_charset(cls, label: str) -> str:
        if not (charset := find_charset(label)):
            raise ValueError(
                S_("This charset is unknown. Give a label such as utf-8, gbk or latin1.")
            )
        return charset

    @model_validator(mode="after")
    def _check_required_keys(self) -> Self:
        # A file with only review answers is an incomplete contract, and can still be reviewed.
        if "review" not in self.model_fields_set:
            for key in ("base_url", "operations"):
                if not getattr(self, key):
                    raise ValueError(S_(t"The key '{key}' is missing or empty."))
        return self

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("name", self.name), ("methods", self.methods), ("operations", [*self.operations])]
