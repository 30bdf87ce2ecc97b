"""The `auth` section: how a credential is sent, and which variables hold it."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from callsheet._i18n import S_
from callsheet._secrets import looks_like_secret
from callsheet.contract._section import (
    AsList,
    HeaderName,
    Headers,
    Lowercase,
    Section,
    StringList,
    TrimmedStr,
    Uppercase,
)
from callsheet.contract._url_validation import check_token_url

PLACEHOLDER_PATTERN = re.compile(r"\{\{\s*(\w+)\s*\}\}")

_PLACEHOLDER_SOURCES = {"id": "id_env", "secret": "secret_env", "token": "env"}


def _validate_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or looks_like_secret(name):
        raise ValueError(
            S_(
                "Give the bare name of an environment variable, such as SHOP_TOKEN, never the "
                "secret."
            )
        )
    return name


def _normalize_auth(auth: Any) -> Any:
    """Accept `auth: none`, and any letter case in `type`."""
    if isinstance(auth, str) and auth.strip().lower() == "none":
        return {"type": "none"}
    if isinstance(auth, dict) and isinstance(auth.get("type"), str):
        return auth | {"type": auth["type"].strip().lower()}
    return auth


VariableName = Annotated[TrimmedStr, AfterValidator(_validate_variable_name)]
TokenPrefix = Annotated[
    TrimmedStr, Field(pattern=r"^[ -~]*$", description="An empty string sends the bare token")
]
EndpointUrl = Annotated[TrimmedStr, AfterValidator(check_token_url)]
Security = Annotated[list[Annotated[StringList, Field(min_length=1)]], AsList]
"""Alternatives in order of preference. Each is the names of the schemes that are sent together."""


class NoAuth(Section):
    type: Literal["none"] = "none"


class ExternalAuth(Section):
    """The API needs a credential that the client cannot send. A transport or a proxy adds it."""

    type: Literal["external"]
    scheme: TrimmedStr = Field(min_length=1, description="Its name, such as aws-sigv4 or digest")


class BearerAuth(Section):
    type: Literal["bearer"]
    env: VariableName
    scheme: TokenPrefix = "Bearer"


class HeaderAuth(Section):
    type: Literal["header"]
    name: HeaderName
    env: VariableName


class HeadersAuth(Section):
    type: Literal["headers"]
    headers: dict[HeaderName, VariableName] = Field(min_length=1, description="Header: variable")


class QueryAuth(Section):
    type: Literal["query"]
    name: TrimmedStr = Field(min_length=1)
    env: VariableName


class BasicAuth(Section):
    type: Literal["basic"]
    username_env: VariableName
    password_env: VariableName | None = Field(None, description="Without it, the password is empty")
    password_optional: bool = Field(False, description="An unset variable means an empty password")
    username_is_secret: bool = Field(False, description="The user name is an API key")


class OAuth(Section):
    """OAuth 2. Omitted endpoints are discovered, and without a client id a client is registered."""

    type: Literal["oauth"]
    flow: Annotated[Literal["authorization_code", "client_credentials"], Lowercase] = (
        "authorization_code"
    )
    scopes: StringList = []
    client_id: TrimmedStr | None = None
    client_id_env: VariableName | None = None
    client_secret_env: VariableName | None = None
    client_auth: Annotated[Literal["basic", "post"], Lowercase] | None = Field(
        None, description="How the client secret is sent; basic unless the server says otherwise"
    )
    issuer: EndpointUrl | None = Field(None, description="The authorization server's identifier")
    authorize_url: EndpointUrl | None = None
    token_url: EndpointUrl | None = None
    params: dict[str, str] = Field({}, description="Extra request parameters, such as audience")
    redirect_uri: TrimmedStr = Field(
        "http://127.0.0.1/callback",
        pattern=r"^http://(127\.0\.0\.1|localhost)(:([1-5]?\d{4}|6[0-4]\d{3}))?(/[\w./-]*)?$",
        description="A loopback URL. Without a port, any free port is used",
    )
    env: VariableName | None = Field(None, description="If set, it holds an access token")
    scheme: TokenPrefix = "Bearer"

    # A source directory may contain the client secret. A private attribute is in no dump or repr.
    _secret_in_file: str | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _validate_key_combination(self) -> Self:
        has_client_id = self.client_id or self.client_id_env
        if self.flow == "client_credentials" and not (has_client_id and self.client_secret_env):
            raise ValueError(
                S_("The client_credentials flow needs 'client_id' and 'client_secret_env'.")
            )
        if (self.token_url or self.client_secret_env) and not has_client_id:
            raise ValueError(S_("Add 'client_id'. The API's owner issues one to each application."))
        if self.flow == "authorization_code" and bool(self.authorize_url) != bool(self.token_url):
            raise ValueError(S_("Give both 'authorize_url' and 'token_url', or neither."))
        return self


class ExchangeAuth(Section):
    """An API's own token endpoint, which exchanges a secret or a valid token for a new token."""

    type: Literal["exchange"]
    token_url: EndpointUrl
    method: Annotated[Literal["POST", "GET"], Uppercase] = "POST"
    body: dict[str, Any] = Field({}, description="May contain {{id}}, {{secret}} and {{token}}")
    headers: Headers = Field({}, description="May contain the same placeholders")
    encoding: Annotated[Literal["json", "form"], Lowercase] = "json"
    id_env: VariableName | None = Field(None, description="Replaces {{id}}; not a secret")
    secret_env: VariableName | None = Field(None, description="Replaces {{secret}}")
    env: VariableName | None = Field(
        None, description="The initial token; the latest token replaces {{token}}"
    )
    token_field: TrimmedStr = "access_token"
    expires_field: TrimmedStr = Field("expires_in", description="The seconds until expiry")
    lifetime: float | None = Field(None, gt=0, description="Seconds, if the response has none")
    scheme: TokenPrefix = "Bearer"
    header: HeaderName | None = Field(None, description="Calls send the bare token in this header")
    query: TrimmedStr | None = Field(None, description="Calls send the token in this query key")

    @model_validator(mode="after")
    def _validate_placeholders(self) -> Self:
        if not (self.env or self.secret_env):
            raise ValueError(
                S_("Add 'secret_env' (a secret to exchange) or 'env' (a token to renew).")
            )
        names = PLACEHOLDER_PATTERN.findall(str([self.token_url, self.body, self.headers]))
        for name in names:
            if not (key := _PLACEHOLDER_SOURCES.get(name)):
                raise ValueError(S_("The only placeholders are {{id}}, {{secret}} and {{token}}."))
            if not getattr(self, key):
                placeholder = "{{" + name + "}}"
                raise ValueError(S_(t"Add '{key}', which supplies {placeholder}."))
        if self.secret_env and "secret" not in names:
            raise ValueError(
                S_('Put "{{secret}}", in quotes, in the body or header that takes it.')
            )
        return self


AuthScheme = BearerAuth | HeaderAuth | HeadersAuth | QueryAuth | BasicAuth | OAuth | ExchangeAuth


class MultipleAuth(Section):
    """Several named schemes. A call uses the first alternative whose secrets are available."""

    type: Literal["multiple"]
    schemes: dict[
        TrimmedStr,
        Annotated[AuthScheme, Field(discriminator="type"), BeforeValidator(_normalize_auth)],
    ] = Field(min_length=1)
    security: Security = Field(
        [], description="Alternatives; an inner list is sent together. Default: each scheme alone"
    )

    @model_validator(mode="after")
    def _validate_security(self) -> Self:
        validate_security(self, self.security)
        return self


Auth = Annotated[
    NoAuth | ExternalAuth | AuthScheme | MultipleAuth,
    Field(discriminator="type"),
    BeforeValidator(_normalize_auth),
]


def get_auth_schemes(auth: Auth) -> dict[str, AuthScheme]:
    """Return the schemes of `auth` by name. A single scheme is named by its type."""
    if isinstance(auth, MultipleAuth):
        return auth.schemes
    return {} if isinstance(auth, NoAuth | ExternalAuth) else {auth.type: auth}


def get_security(auth: Auth, override: Security) -> Security:
    """Return the alternatives of `auth` for an operation whose `security` key is `override`."""
    default = auth.security if isinstance(auth, MultipleAuth) else []
    return override or default or [[name] for name in get_auth_schemes(auth)]


def get_auth_variables(auth: Auth) -> dict[str, bool]:
    """Map each variable of `auth` to whether it holds a secret, as opposed to an identifier."""
    variables: dict[str, bool] = {}
    for scheme in get_auth_schemes(auth).values():
        for name, is_secret in _get_scheme_variables(scheme).items():
            variables[name] = is_secret or variables.get(name, False)
    return variables


def get_credential_headers(scheme: AuthScheme) -> list[str]:
    """Return the names of the request headers in which `scheme` sends a credential."""
    match scheme:
        case HeaderAuth():
            return [scheme.name]
        case HeadersAuth():
            return list(scheme.headers)
        case QueryAuth() | ExchangeAuth(query=str()):
            return []
        case ExchangeAuth(header=str(header)):
            return [header]
    return ["Authorization"]


def validate_security(auth: Auth, security: Security) -> None:
    """Raise `ValueError` unless `auth` can send each alternative in `security`."""
    if not security:
        return
    if not isinstance(auth, MultipleAuth):
        raise ValueError(S_("'security' chooses among the schemes of 'auth: {type: multiple}'."))
    for alternative in security:
        senders: dict[str, str] = {}
        for name in alternative:
            if name not in auth.schemes:
                known_names = ", ".join(auth.schemes)
                raise ValueError(
                    S_(t"'security' names '{name}', but the schemes are: {known_names}.")
                )
            for header in get_credential_headers(auth.schemes[name]):
                other_name = senders.setdefault(header.lower(), name)
                if other_name != name and header.lower() != "cookie":
                    raise ValueError(
                        S_(
                            t"The schemes '{other_name}' and '{name}' cannot be sent together, "
                            t"because both set the header {header}."
                        )
                    )


def _get_scheme_variables(scheme: AuthScheme) -> dict[str, bool]:
    if isinstance(scheme, HeadersAuth):
        return dict.fromkeys(scheme.headers.values(), True)
    identifier_keys = {"id_env", "client_id_env"}
    if isinstance(scheme, BasicAuth) and scheme.password_env and not scheme.username_is_secret:
        identifier_keys.add("username_env")
    return {
        name: key not in identifier_keys
        for key, name in vars(scheme).items()
        if name and key.endswith("env")
    }
