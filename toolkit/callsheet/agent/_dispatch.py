"""The flow of one tool call: an operation, a Python function, or `read_more`.

It performs no I/O, so `Toolbox.call` and `Toolbox.acall` run the same code on different drivers.
"""

import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from callsheet._core.arguments import ArgumentValidator, build_argument_error, parse_arguments
from callsheet._core.effects import AsyncCallbackError, Callback, Flow
from callsheet._core.evidence import CallTrace, build_approved_trace
from callsheet._core.result import (
    CallFailed,
    Exit,
    Failure,
    Position,
    Result,
    build_call_error,
    decode_unlabelled_text,
)
from callsheet._core.write_guard import FUNCTION_METHOD, guard_function_write
from callsheet._core.write_rules import ApprovedWrite, NotPendingError
from callsheet._text import find_closest_match
from callsheet.agent._advice import Advisor
from callsheet.agent._catalog import GUIDE_TOKEN, READ_MORE, Tool
from callsheet.agent._field_selection import list_dotted_paths, select_fields
from callsheet.agent._result_paging import (
    ReadCursor,
    StoredResult,
    build_cursor,
    locate_only_list,
    read_chunk,
    store_selection,
)
from callsheet.agent._results import ToolError, ToolResult, compute_checksum, fit_result
from callsheet.agent._runtime import Runtime
from callsheet.agent._token_store import TokenStore

_UNKNOWN_CONTENT_TYPE = "application/octet-stream"
_BINARY_FILE_WARNING = (
    "The response is a binary file, which `data` only describes. "
    "A program or `callsheet run --out` can save it."
)
_CHUNK_OVERHEAD = len('{"ok":true,"status":null,"data":,"error":null,"next":"more-9999999-ffff"}')


@dataclass(slots=True)
class PageRequest:
    """The value of a `page-` token."""

    operation: str
    arguments: dict[str, Any]
    position: Position | None


class Dispatcher:
    """Runs `tools` on `runtime`, and fits each result into `budget` characters."""

    def __init__(self, tools: Mapping[str, Tool], runtime: Runtime, budget: int) -> None:
        self.runtime = runtime
        self.tokens = TokenStore()
        self._tools = tools
        self._session, self._mask = runtime.session, runtime.mask
        self._budget = budget
        self._validators: dict[str, ArgumentValidator] = {}
        self._advisor = Advisor(tools, self._session.contract if self._session else None)

    def call(self, name: str, args: Any, intent: str | None) -> Flow[ToolResult]:
        """Call the tool `name` with `args`. A failure is a result, not an exception."""
        trace = CallTrace(name, None if intent is None else str(intent))
        return self._complete_call(self._call_tool(name, args, trace), trace, name, args)

    def send_approved(self, approved: ApprovedWrite) -> Flow[ToolResult]:
        """Send the pending write `approved`, or call its function. Raises `NotPendingError`."""
        trace, arguments = build_approved_trace(approved), approved.call.arguments
        if approved.call.request.method != FUNCTION_METHOD:
            flow = self._fetch_page(PageRequest(trace.operation, arguments, None), trace)
        elif (
            (tool := self._tools.get(name := trace.operation))
            and tool.bind_arguments
            and tool.is_write
        ):
            flow = self._call_tool(name, arguments, trace)
        else:
            raise NotPendingError(f"This toolbox has no function {name} under `writes`.")
        return self._complete_call(flow, trace)

    def _complete_call(
        self, flow: Flow[ToolResult], trace: CallTrace, name: str = "", args: Any = None
    ) -> Flow[ToolResult]:
        """Run and report `flow`, and fit its result. `name` and `args` are a model's own call."""
        flow = self._catch_errors(flow, trace.operation)
        if reporter := self.runtime.reporter:
            flow = reporter.report(
                flow,
                trace,
                get_error=lambda result: result["error"],
                add_warning=lambda result, text: result.setdefault("warnings", []).append(text),
            )
        result = yield from flow
        operations = self._session.contract.operations if self._session else {}
        operation = operations.get(str(trace.operation))
        required = trace.selected_paths or (operation.required if operation else ())
        if (error := result["error"]) and (tool := self._tools.get(str(name))):
            advice = self._advisor.build_advice(tool, args, error, trace.hider)
            # A masked or truncated call would be wrong, so the general advice stays.
            if advice and (yield from self._mask(advice.call)) == advice.call:
                advised: ToolResult = {**result, "error": {**error, "advice": advice.text}}
                fitted = fit_result(advised, self._budget, self._store_result, required)
                if fitted["error"] and advice.call in fitted["error"]["advice"]:
                    return fitted
        return fit_result(result, self._budget, self._store_result, required)

    def _catch_errors(self, flow: Flow[ToolResult], name: str) -> Flow[ToolResult]:
        try:
            return (yield from flow)
        except CallFailed as error:
            failure = error.failure
        except AsyncCallbackError, NotPendingError:
            raise
        except Exception as error:  # One tool's bug must not end the agent's loop.
            failure = self._describe_crash(name, error)
        return (yield from self._mask(_build_failure_result(failure)))

    def _get_tool(self, name: str) -> Tool:
        if isinstance(name, str) and name in self._tools:
            return self._tools[name]
        requested = str(name)[:100]
        nearest = find_closest_match(requested, self._tools)
        message = f"There is no tool named {requested!r}."
        advice = f"Call one of the listed tools. The nearest name is {nearest}."
        raise build_call_error(Exit.INVALID, "unknown-tool", message, advice, nearest=nearest)

    def _call_tool(self, name: str, args: Any, trace: CallTrace) -> Flow[ToolResult]:
        tool = self._get_tool(name)
        # The session parses a dict itself, and parsing it twice would slow every call.
        arguments = args if tool.operation and type(args) is dict else parse_arguments(args)
        if tool.aliases:
            arguments = tool.resolve_aliases(arguments)
        if tool.operation is not None:
            self._reject_page_tokens(arguments)
            return (
                yield from self._fetch_page(PageRequest(tool.operation, arguments, None), trace)
            )
        if tool is READ_MORE and "token" not in arguments:
            names = ", ".join(name for name in self._tools if name != tool.name)[:300]
            expected = f"one from an earlier result. With none, call one of: {names}"
            raise build_argument_error("token", expected)
        if tool.name not in self._validators:
            self._validators[tool.name] = ArgumentValidator(tool.schema)
        self._validators[tool.name].check(arguments)
        if tool is READ_MORE:
            return (yield from self._read_more(trace, **arguments))
        return (yield from self._call_function(tool, arguments, trace))

    def _fetch_page(self, page: PageRequest, trace: CallTrace) -> Flow[ToolResult]:
        assert self._session
        trace.operation = page.operation
        call_result = yield from self._session.execute(trace, page.arguments, page.position)
        result = self._convert_result(call_result)
        if call_result.next is not None:
            next_page = PageRequest(
                page.operation, parse_arguments(page.arguments), call_result.next
            )
            fingerprint = self._compute_page_fingerprint(next_page, result)
            result["next"] = self.tokens.put("page", next_page, fingerprint=fingerprint)
        return result

    def _compute_page_fingerprint(self, page: PageRequest, previous: ToolResult) -> str:
        """Identify `page` by its request, and by the `previous` page, which differs between users.

        A link's origin is excluded, since a test server's port differs in every run.
        """
        assert self._session and page.position
        target = (page.position.url or "").split("/", 3)[-1]
        parts = (page.operation, page.arguments, target, page.position.value)
        return f"{self._session.contract.name}{parts}{compute_checksum(previous)}"

    def _reject_page_tokens(self, arguments: dict[str, Any]) -> None:
        """A `next` token that is passed as the API's own cursor would fetch the wrong page."""
        for name, value in arguments.items():
            if isinstance(value, str) and value.startswith("page-") and self.tokens.get(value):
                message = f"{name} holds a token that only read_more accepts."
                advice = f'Call read_more with {{"token":"{value}"}}.'
                problem = {"argument": name, "expected": "a value from the API itself"}
                raise build_call_error(
                    Exit.INVALID, "invalid-arguments", message, advice, problems=[problem]
                )

    def _read_more(
        self,
        trace: CallTrace,
        token: str,
        fields: Sequence[str] = (),
        path: str = "",
        offset: int = 0,
    ) -> Flow[ToolResult]:
        token = token.strip()
        target = self._resolve_token(token)
        if isinstance(target, PageRequest):
            page = yield from self._fetch_page(target, trace)
            if fields:
                with suppress(CallFailed):  # The page is already fetched, so all of it is returned.
                    selection = select_fields(page["data"], fields)
                    page["data"] = selection.value
                    trace.selected_paths = list_dotted_paths(selection)
            return page
        if isinstance(target, bytes):
            raise build_argument_error("token", "one for text or JSON; this one is a binary file")
        cursor = target if isinstance(target, ReadCursor) else ReadCursor(token)
        stored = self._resolve_token(cursor.token)
        if fields and tuple(fields) != stored.fields:
            source_token = stored.source_token or cursor.token
            source = self._resolve_token(source_token)
            cursor = ReadCursor(store_selection(self.tokens, source_token, source.value, fields))
            stored = self._resolve_token(cursor.token)
        if path or offset:
            path = path or (locate_only_list(stored.value) if fields else "")
            try:
                cursor = build_cursor(cursor.token, stored.value, path, int(offset))
            except CallFailed:  # A small model adds a path that it invents to the right `fields`.
                if offset or not fields:
                    raise
        chunk, next_cursor = read_chunk(stored, cursor, self._budget - _CHUNK_OVERHEAD)
        result = _build_success_result(chunk)
        if next_cursor:
            result["next"] = self.tokens.put("more", next_cursor, fingerprint=repr(next_cursor))
        return result

    def _resolve_token(self, token: str) -> Any:
        if token == GUIDE_TOKEN and self._session:
            return StoredResult(self._session.contract.guide)
        if (target := self.tokens.get(token)) is None:
            message = "There is nothing more to read: this token is unknown or expired."
            advice = "Answer from the earlier results. If there are none, call another tool."
            problem = {"argument": "token", "expected": "one from a recent result"}
            raise build_call_error(
                Exit.INVALID, "invalid-arguments", message, advice, problems=[problem]
            )
        return target

    def _call_function(
        self, tool: Tool, arguments: dict[str, Any], trace: CallTrace
    ) -> Flow[ToolResult]:
        assert tool.bind_arguments
        try:
            function = tool.bind_arguments(arguments)
        except ValidationError as error:  # A rule that a schema cannot express, as in 30 February.
            raise _convert_validation_error(error) from None
        if not tool.is_write:
            return (yield from self._run_function(function, trace))
        if self._session:
            yield from self._session.credential.load_secrets()
        return (
            yield from guard_function_write(
                self.runtime.journal,
                self.runtime.clock,
                trace,
                contract_name=self.runtime.journal_name,
                arguments=arguments,
                approve=self.runtime.approve,
                redact=self.runtime.redact,
                call=self._run_function(function, trace),
                get_error_code=lambda result: result["error"]["code"] if result["error"] else None,
            )
        )

    def _run_function(self, function: Callable[[], Any], trace: CallTrace) -> Flow[ToolResult]:
        trace.is_function_started = True
        value = yield Callback(function)
        if isinstance(value, Result):
            result = self._convert_result(value)
            if value.next and not value.warnings:
                result["warnings"] = ["The API has more pages, which this tool did not read."]
        elif isinstance(value, bytes):
            content = yield from self._mask(value)
            result = self._convert_result(Result(ok=True, status=None, data=content))
        else:
            result = _build_success_result(to_jsonable_python(value, inf_nan_mode="strings"))
        return (yield from self._mask(result))

    def _convert_result(self, call_result: Result) -> ToolResult:
        error = call_result.error
        result = _build_failure_result(error) if error else _build_success_result(None)
        result["status"], result["data"] = call_result.status, call_result.data
        warnings = list(call_result.warnings)
        if call_result.replayed:
            result["replayed"] = True
        if isinstance(content := call_result.data, bytes):
            content_type = call_result.headers.get("content-type", _UNKNOWN_CONTENT_TYPE)
            result["data"] = decode_unlabelled_text(content, content_type)
            if result["data"] is None:
                result["data"] = self._describe_file(content, content_type)
                warnings.append(_BINARY_FILE_WARNING)
        if call_result.metadata:
            result["metadata"] = call_result.metadata
        if warnings:
            result["warnings"] = warnings
        return result

    def _describe_file(self, content: bytes, content_type: str) -> dict[str, Any]:
        checksum = str(zlib.crc32(content))
        token = self.tokens.put("file", content, fingerprint=checksum, size=len(content))
        return {"file": token, "content_type": content_type, "bytes": len(content)}

    def _store_result(self, value: Any, *, fingerprint: str, size: int) -> str:
        return self.tokens.put("cut", StoredResult(value), fingerprint=fingerprint, size=size)

    def _describe_crash(self, name: str, error: Exception) -> Failure:
        tool = self._tools.get(name)
        if tool and tool.is_write:
            code = Exit.UNCERTAIN
            advice = "Do not call it again yet. Check first whether it wrote anything."
        elif tool and tool.bind_arguments and isinstance(error, ValueError):
            code, advice = Exit.FIX, "Correct the arguments, then call again."
        else:
            code, advice = Exit.STOP, "The tool has a bug. Tell the person."
        error_type = type(error).__name__
        return Failure(int(code), "tool-error", f"{name} raised {error_type}: {error}", advice)


def _build_success_result(data: Any) -> ToolResult:
    return {"ok": True, "status": None, "data": data, "error": None}


def _build_failure_result(failure: Failure) -> ToolResult:
    error = cast(ToolError, failure.to_dict())
    if failure.code == Exit.UNCERTAIN:  # Small models read "may have happened" as a success.
        message, advice = failure.message, failure.advice
        error["message"] = f"OUTCOME UNKNOWN. {message}"
        error["advice"] = f"Do not report success or failure. {advice}"
    return {"ok": False, "status": None, "data": None, "error": error}


def _convert_validation_error(error: ValidationError) -> CallFailed:
    problems = [
        {"argument": ".".join(map(str, detail["loc"])), "expected": detail["msg"]}
        for detail in error.errors()
    ]
    message = "; ".join("{argument}: {expected}".format_map(problem) for problem in problems)
    advice = "Correct the arguments, then call again."
    return build_call_error(Exit.INVALID, "invalid-arguments", message, advice, problems=problems)
