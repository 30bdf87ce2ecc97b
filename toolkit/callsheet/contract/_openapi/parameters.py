"""Convert an operation's parameters to arguments with valid names, and their wire encodings."""

import re

from callsheet._i18n import S_
from callsheet._json_schema import JsonSchema
from callsheet.contract._loose_json import (
    JsonObject,
    as_boolean,
    as_description,
    as_list,
    as_mapping,
    as_text,
    is_enabled,
)
from callsheet.contract._names import build_tool_names, is_idempotency_header
from callsheet.contract._openapi.document import Document, Endpoint
from callsheet.contract._openapi.references import UnsupportedPartError
from callsheet.contract._openapi.schemas import SchemaConverter
from callsheet.contract._operation import PATH_PLACEHOLDER_PATTERN
from callsheet.contract._schemas import COMPOSITION_KEYWORDS

type ParameterKey = tuple[str, str]
"""A parameter's location and its name in lower case. The location `any` matches by description."""

# In order of precedence for a name that several parameters share.
_LOCATIONS = ("path", "query", "querystring", "header", "cookie")
_STYLES = (
    "form", "simple", "label", "matrix", "deepObject", "cookie",
    "spaceDelimited", "pipeDelimited", "tabDelimited",
)  # fmt: skip
# OpenAPI says to ignore parameters for the first three. The transport sets the others.
_CLIENT_HEADERS = {
    "accept", "authorization", "content-type",
    "accept-encoding", "connection", "content-length", "host", "transfer-encoding",
}  # fmt: skip


def collect_parameters(document: Document, endpoint: Endpoint) -> list[JsonObject]:
    """Return the parameters of `endpoint` and of its path item, which the former override."""
    parameters = {}
    for owner in (endpoint.path_item, endpoint.spec):
        for source in as_list(owner.get("parameters")):
            if parameter := document.resolve(source):
                location = as_text(parameter.get("in")).lower().replace("formdata", "formData")
                parameter = parameter | {"in": location}
                parameters[_get_identity(parameter)] = parameter
    return list(parameters.values())


def find_idempotency_header(parameters: list[JsonObject]) -> str | None:
    """Return the name of the header in `parameters` that carries an idempotency key."""
    headers = (as_text(each.get("name")) for each in parameters if each["in"] == "header")
    return next(filter(is_idempotency_header, headers), None)


def convert_parameters(
    parameters: list[JsonObject], path: str, hidden: set[ParameterKey], converter: SchemaConverter
) -> tuple[JsonSchema, JsonObject]:
    """Return an operation's `params` and `send`, without the parameters in `hidden`."""
    visible = _select_visible_parameters(parameters, path, hidden)
    candidates = [(as_text(each.get("name")), each["in"]) for each in visible]
    properties, required, send = {}, [], {}
    for name, parameter in zip(build_tool_names(candidates, taken=["body"]), visible, strict=True):
        properties[name] = _convert_parameter_schema(parameter, converter)
        if parameter["in"] == "path" or is_enabled(parameter, "required"):
            required.append(name)
        if encoding := _convert_parameter_encoding(name, parameter, converter):
            send[name] = encoding
    params: JsonSchema = {"type": "object", "properties": properties} if properties else {}
    if required:
        params["required"] = required
    return params, send


def convert_style(source: JsonObject) -> JsonObject:
    """Return the `style`, `explode` and `allow_reserved` of a parameter or an Encoding Object."""
    encoding: JsonObject = {}
    if source.get("style") in _STYLES:
        encoding["style"] = source["style"]
    if (explode := as_boolean(source.get("explode"))) is not None:
        encoding["explode"] = explode
    if is_enabled(source, "allowReserved"):
        encoding["allow_reserved"] = True
    return encoding


def _get_identity(parameter: JsonObject) -> tuple[str, str]:
    location, name = parameter["in"], as_text(parameter.get("name"))
    return location, name.lower() if location == "header" else name


def _select_visible_parameters(
    parameters: list[JsonObject], path: str, hidden: set[ParameterKey]
) -> list[JsonObject]:
    """Return one parameter for each placeholder, declared or not, and those the caller may set."""
    in_path = {as_text(each.get("name")): each for each in parameters if each["in"] == "path"}
    undeclared = {"in": "path", "schema": {"type": ["string", "integer"]}}
    visible = [
        (in_path.get(name) or in_path.get(name.strip("+*")) or undeclared) | {"name": name}
        for name in dict.fromkeys(PATH_PLACEHOLDER_PATTERN.findall(path))
    ]
    for parameter in parameters:
        location, name = _get_identity(parameter)
        if location in ("path", "body", "formData") or _is_hidden(parameter, hidden):
            continue
        if name and location in _LOCATIONS:
            visible.append(parameter)
        elif name or is_enabled(parameter, "required"):
            raise UnsupportedPartError(
                S_("A parameter has no name, or no known location under 'in'.")
            )
    return sorted(visible, key=lambda parameter: _LOCATIONS.index(parameter["in"]))


def _is_hidden(parameter: JsonObject, hidden: set[ParameterKey]) -> bool:
    location, name = _get_identity(parameter)
    if ("any", name) in hidden:  # `token` is just as often a page token, so check the description.
        description = as_description(parameter.get("description"))
        return bool(re.match(r"(?i)(auth\w*|access|api) token", description))
    return (location, name.lower()) in hidden or (location == "header" and name in _CLIENT_HEADERS)


def _convert_parameter_schema(parameter: JsonObject, converter: SchemaConverter) -> JsonSchema:
    media: object = next(iter(as_mapping(parameter.get("content")).values()), {})
    schema = converter.convert_root(parameter.get("schema") or as_mapping(media).get("schema"))
    schema.pop("readOnly", None)  # An id often reuses the schema of a response field.
    if description := as_description(parameter.get("description")):
        schema["description"] = description
    if is_enabled(parameter, "deprecated"):
        schema["deprecated"] = True
    return schema


def _convert_parameter_encoding(
    argument_name: str, parameter: JsonObject, converter: SchemaConverter
) -> JsonObject:
    encoding, location = convert_style(parameter), parameter["in"]
    # Without a style, a contract writes an object as name[key]=, and OpenAPI as key=.
    if location in ("query", "cookie") and "style" not in encoding:
        parts = converter.iter_parts(parameter.get("schema"), COMPOSITION_KEYWORDS)
        if any("properties" in part or "object" in str(part.get("type")) for part in parts):
            encoding["style"] = "form"
    if any("json" in str(media_type) for media_type in as_mapping(parameter.get("content"))):
        encoding = {"style": "json"}
    if argument_name != as_text(parameter["name"]):
        encoding["name"] = parameter["name"] if location == "path" else as_text(parameter["name"])
    if location != "query" and (encoding or location != "path"):
        encoding["in"] = location
    return encoding
