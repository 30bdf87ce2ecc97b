"""Parse and validate a call's arguments. Each problem is described so that a model can fix it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, NotRequired, TypedDict

from callsheet._core.result import CallFailed, Exit, build_call_error
from callsheet._json import MAX_DEPTH, dump_json, is_too_deep, parse_json
from callsheet._json_path import KeyPath, format_dotted_path
from callsheet._json_schema import InvalidSchemaError, JsonSchema, SchemaValidator, Violation
from callsheet._text import decode_text, find_closest_match

MAX_REPORTED_PROBLEMS = 5
_MAX_ARGUMENT_NAME_LENGTH = 200


class ArgumentProblem(TypedDict):
    """One entry of `error.details["problems"]`."""

    argument: str
    expected: str
    nearest: NotRequired[str]


def build_argument_error(argument: str, expected: str) -> CallFailed:
    """Return the error for one invalid `argument`. `expected` describes a valid value."""
    return _build_problems_error([{"argument": argument, "expected": expected}])


def parse_arguments(arguments: Any) -> dict[str, Any]:
    """Return a private JSON copy of `arguments`, which is a mapping, JSON text or `None`."""
    try:
        if isinstance(arguments, (str, bytes)):
            text = arguments if isinstance(arguments, str) else decode_text(arguments)
        else:
            text = dump_json(dict(arguments) if isinstance(arguments, Mapping) else arguments)
        parsed = parse_json(text) if text.strip() else None
        if "\\u" in text or not text.isascii():
            json.dumps(parsed, ensure_ascii=False, default=str).encode()  # Finds a lone surrogate.
    except UnicodeError:
        raise build_argument_error("arguments", "valid Unicode text") from None
    except (TypeError, ValueError, RecursionError) as error:
        reason = str(error).rstrip(".")
        raise build_argument_error("arguments", f"a valid JSON object ({reason})") from None
    if parsed is not None and not isinstance(parsed, dict):
        raise build_argument_error("arguments", 'a JSON object, such as {"name": "value"}')
    if is_too_deep(parsed, text):
        raise build_argument_error("arguments", f"at most {MAX_DEPTH} levels of nesting")
    return parsed or {}


class ArgumentValidator:
    """Validates arguments against `schema`.

    Models often write `null` for an argument that they mean to omit. With `null_clears_body_field`,
    as in a PUT or a PATCH, a `null` inside `body` has a meaning of its own and is never omitted.
    """

    def __init__(self, schema: JsonSchema, *, null_clears_body_field: bool = False) -> None:
        self._null_clears_body_field = null_clears_body_field
        try:
            self._validator = SchemaValidator(schema)
        except InvalidSchemaError as error:
            message = f"The operation's schema cannot be used: {error}"
            advice = "Correct the contract."
            raise build_call_error(Exit.INVALID, "invalid-contract", message, advice) from None

    def check(self, arguments: dict[str, Any]) -> None:
        """Delete each optional `null` that the schema rejects, then validate `arguments`."""
        try:
            while not self._validator.is_valid(arguments):
                violations = list(self._validator.iter_violations(arguments))
                if not (null_paths := set(self._iter_omittable_nulls(violations))):
                    problems = islice(_iter_problems(violations), MAX_REPORTED_PROBLEMS)
                    raise _build_problems_error(list(problems))
                for path in null_paths:
                    _delete_property(arguments, path)
        except ValueError as error:
            reason = str(error).rstrip(".")
            raise build_argument_error("arguments", f"plain JSON ({reason})") from None

    def _iter_omittable_nulls(self, violations: Iterable[Violation]) -> Iterator[KeyPath]:
        for violation in violations:
            path = violation.path
            if violation.instance is None:
                is_property = bool(path) and isinstance(path[-1], str)
                is_body_field = len(path) > 1 and path[0] == "body"
                if is_property and not (is_body_field and self._null_clears_body_field):
                    yield path
            elif branches := _get_applicable_branches(violation):
                # Follow the alternative that has the fewest violations apart from the nulls.
                branch = min(branches, key=lambda each: sum(v.instance is not None for v in each))
                yield from self._iter_omittable_nulls(branch)


def _delete_property(root: Any, path: KeyPath) -> None:
    for key in path[:-1]:
        root = root[key]
    del root[path[-1]]


def _get_applicable_branches(violation: Violation) -> list[tuple[Violation, ...]]:
    """Return the alternatives of `anyOf` or `oneOf` that allow the type of the value."""
    return [
        branch
        for branch in violation.branches
        if not any(each.keyword == "type" and each.path == violation.path for each in branch)
    ]


def _iter_problems(violations: Iterable[Violation]) -> Iterator[ArgumentProblem]:
    for violation in violations:
        if branches := _get_applicable_branches(violation):
            closest_branch = min(branches, key=len)
            yield from _iter_problems(closest_branch)
        elif violation.branches:
            types = dict.fromkeys(
                name
                for branch in violation.branches
                for each in branch
                if each.keyword == "type" and each.path == violation.path
                for name in each.constraint
            )
            yield _build_problem(Violation("type", violation.path, None, list(types)))
        else:
            yield _build_problem(violation)


def _build_problem(violation: Violation) -> ArgumentProblem:
    argument = format_dotted_path(violation.path)[:_MAX_ARGUMENT_NAME_LENGTH] or "arguments"
    problem: ArgumentProblem = {"argument": argument, "expected": violation.expected}
    nearest = None
    if violation.keyword == "additionalProperties" and violation.path:
        nearest = find_closest_match(str(violation.path[-1]), violation.constraint, cutoff=0.5)
    elif violation.keyword == "enum":
        choices = [choice for choice in violation.constraint if isinstance(choice, str)]
        nearest = find_closest_match(str(violation.instance), choices, cutoff=0.5)
    if nearest:
        problem["nearest"] = nearest
    return problem


def _build_problems_error(problems: list[ArgumentProblem]) -> CallFailed:
    sentences = []
    for problem in problems:
        argument, expected = problem["argument"], problem["expected"]
        sentences.append(f"{argument}: expected {expected}.")
        if nearest := problem.get("nearest"):
            sentences.append(f"Did you mean '{nearest}'?")
    advice = "Nothing was sent. Correct the arguments and call again."
    return build_call_error(
        Exit.INVALID, "invalid-arguments", " ".join(sentences), advice, problems=problems
    )
