"""The base class of every contract section, and field types that normalise typed values."""

import re
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from callsheet._http_methods import HttpMethod
from callsheet._i18n import S_

_HEADER_NAME_PATTERN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


class Section(BaseModel):
    """An immutable model that rejects unknown keys."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,  # An invalid value may be a pasted secret.
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        """Report an unknown key together with the valid keys. Treat a null value as absent."""
        if not isinstance(data, dict):
            return data
        valid_keys = get_section_keys(cls)
        for key in data:
            if key not in valid_keys:
                context = {"key": key, "valid_keys": valid_keys}
                raise PydanticCustomError("unknown_key", "unknown key", context)
        # `success.equals` is the only key for which null is a value.
        return {key: value for key, value in data.items() if value is not None or key == "equals"}


@cache
def get_section_keys(section: type[BaseModel]) -> frozenset[str]:
    """Return the keys of `section` as a contract file spells them."""
    return frozenset(field.alias or name for name, field in section.model_fields.items())


def _coerce_to_list(value: Any) -> Any:
    """Accept `GET`, and `GET, POST` without brackets, as lists."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int) else value


def _convert_to_uppercase(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


def _convert_to_lowercase(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _validate_header_name(name: str) -> str:
    if not _HEADER_NAME_PATTERN.fullmatch(name.strip()):
        raise ValueError(S_("A header name has only letters, digits and hyphens."))
    return name.strip()


def _normalize_header_value(value: Any) -> Any:
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, str) and not value.strip().isprintable():
        raise ValueError(S_("A header value is one line of text."))
    return value.strip() if isinstance(value, str) else value


AsList = BeforeValidator(_coerce_to_list)
Uppercase = BeforeValidator(_convert_to_uppercase)
Lowercase = BeforeValidator(_convert_to_lowercase)

# These are not `type` statements, which pydantic would emit as `$defs` in the editor schema.
TrimmedStr = Annotated[str, AfterValidator(str.strip)]
StringList = Annotated[list[TrimmedStr], AsList]
HeaderName = Annotated[str, AfterValidator(_validate_header_name)]
Headers = dict[HeaderName, Annotated[str, BeforeValidator(_normalize_header_value)]]
Method = Annotated[HttpMethod, Uppercase]
