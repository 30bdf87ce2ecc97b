"""Run an exercise's grader on fresh state, so that no answer can hang or break the notebook."""

import ast
import asyncio
import inspect
import textwrap
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from callsheet._i18n import N_, _, join_sentences
from callsheet.course._browser_limits import (
    describe_download_failure,
    find_desktop_reason,
    is_browser_error,
)
from callsheet.course._pyodide import IS_PYODIDE, is_download_error
from callsheet.course._restart import build_identity_replacements, rebuild_answer
from callsheet.course._virtual_time import TimePatcher, use_virtual_time
from callsheet.course._watchdog import GradingTimeout, Watchdog, is_learner_file
from callsheet.course.answers import is_blank
from callsheet.course.bench import LessonEnvironment
from callsheet.course.exercise import Exercise, NotAttempted, Verdict, WrongAnswer
from callsheet.course.show import timeline
from callsheet.mock import PracticeAPI

MAX_REQUESTS = 100
TIMEOUT_SECONDS = 15
MAX_ERROR_LENGTH = 200

_BLANK_ANSWER_MESSAGE = N_("Fill in the blanks above, then run this cell again.")


class RequestLimitExceeded(BaseException):
    """One case sent over `MAX_REQUESTS` requests. `except Exception` does not catch it."""


class GradingContext:
    """The practice API and clients that a grader uses.

    They are the notebook's own `api`, `http` and `sleep`, which use the check's state meanwhile.
    """

    def __init__(
        self, environment: LessonEnvironment, watchdog: Watchdog, time_patcher: TimePatcher
    ) -> None:
        self.api, self.http, self.env = environment.api, environment.http, environment.env
        self.sleep, self.transport = environment.sleep, environment.transport
        self.client, self.async_client = environment.client, environment.async_client
        self._environment, self._watchdog, self._time_patcher = environment, watchdog, time_patcher
        self._case_description = ""
        self._request_count = 0
        self._has_run_answer = False

    def case(self, description: str = "") -> PracticeAPI:
        """Begin a test case on fresh state. `description` precedes any failure message."""
        self._environment.reset()
        self._case_description, self._request_count = description, 0
        return self.api

    def run(
        self, function: Any, *args: Any, allow: tuple[type[Exception], ...] = (), **kwargs: Any
    ) -> Any:
        """Call the learner's `function` with `args` and `kwargs`, and return its result.

        An exception whose type is in `allow` is returned. Any other fails the answer.
        """
        if not callable(function):
            raise WrongAnswer(
                _("Hand in the function itself: its name, with no brackets after it.")
            )
        self._has_run_answer = True
        self._time_patcher.patch(function)
        try:
            return function(*args, **kwargs)
        except WrongAnswer, NotAttempted:  # Raised by a grader's callback.
            raise
        except Exception as error:
            if is_browser_error(error):
                raise
            if isinstance(error, NotImplementedError):
                raise NotAttempted from None
            if isinstance(error, allow):
                return error
            raise WrongAnswer(_describe_exception(error)) from None

    def restart(self, answer: Any) -> Any:
        """Return the function `answer` as it would be after a restart of the learner's process.

        The API's state and clock are unchanged, even if the learner's cells send requests.
        """
        for module, name, replacement in build_identity_replacements():
            self._time_patcher.set_attribute(module, name, replacement)
        elapsed_seconds = self.api.clock.elapsed
        with self._environment.isolate():
            self._environment.before_request = lambda: None
            self.api.clock.advance(elapsed_seconds)
            return rebuild_answer(answer)

    def _count_request(self) -> None:
        self._request_count += 1
        if self._request_count > MAX_REQUESTS:
            self._watchdog.stop(RequestLimitExceeded())

    def _run_grader(self, exercise: Exercise, answer: Any) -> Verdict:
        verdict = Verdict("failed", "")
        with suppress(GradingTimeout, RequestLimitExceeded), self._watchdog:
            try:
                result = exercise.grader(answer, self)
                verdict = result if isinstance(result, Verdict) else Verdict("passed", result)
            except NotAttempted as error:
                verdict = Verdict("not-attempted", str(error) or _(_BLANK_ANSWER_MESSAGE))
            except WrongAnswer as error:
                verdict = Verdict("failed", str(error), error.picture)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                verdict = _build_error_verdict(error)
        if self._watchdog.error is not None:
            verdict = Verdict("failed", _describe_stop(self._watchdog.error))
        if verdict.state != "failed":
            return verdict
        picture = verdict.picture
        if picture is None and self._has_run_answer and self._request_count:
            del self.api.clock.waits[MAX_REQUESTS:]  # An endless loop can record millions.
            picture = timeline(self.api)
        message = join_sentences(self._case_description, verdict.message).strip()
        return verdict._replace(message=message, picture=picture)


def grade_answer(exercise: Exercise, answer: Any, environment: LessonEnvironment) -> Verdict:
    """Grade `answer` to `exercise`. The state of `environment` is the same afterwards."""
    if exercise.needs_desktop and IS_PYODIDE:
        message = _(
            "This exercise needs the desktop version, because a browser tab cannot run it. "
            "It does not count as failed. You can still read the hints and the solution."
        )
        return Verdict("needs-desktop", message)
    values = answer.values() if isinstance(answer, Mapping) else answer
    is_form = isinstance(answer, Mapping | list | tuple) and len(values) > 0
    if is_blank(answer) or (is_form and all(map(is_blank, values))):
        return Verdict("not-attempted", _(_BLANK_ANSWER_MESSAGE))
    with (
        environment.isolate(),
        _suspend_event_loop(),
        use_virtual_time(environment.api.clock, answer) as time_patcher,
    ):
        context = GradingContext(environment, Watchdog(TIMEOUT_SECONDS), time_patcher)
        environment.before_request = context._count_request
        verdict = context._run_grader(exercise, answer)
    if verdict.state == "failed" and _contains_blank(answer):
        return Verdict(
            "not-attempted", _("Replace each `...` with your code, then run this again.")
        )
    return verdict


@contextmanager
def _suspend_event_loop() -> Iterator[None]:
    """Let a grader call `asyncio.run` although the kernel's own loop is running this cell."""
    loop = asyncio._get_running_loop()
    with ExitStack() as exit_stack:
        if loop is not None and not IS_PYODIDE:
            if task := asyncio.current_task(loop):
                asyncio._leave_task(loop, task)
                exit_stack.callback(asyncio._enter_task, loop, task)
            asyncio._set_running_loop(None)
            exit_stack.callback(asyncio._set_running_loop, loop)
            exit_stack.callback(asyncio.set_event_loop, loop)
        yield


def _build_error_verdict(error: BaseException) -> Verdict:
    if is_download_error(error):
        return Verdict("not-attempted", describe_download_failure())
    if reason := find_desktop_reason(error):
        return Verdict("needs-desktop", reason)
    reason = _describe_exception(error)
    return Verdict("failed", _(t"The check could not use this answer. {reason}"))


def _describe_stop(error: BaseException) -> str:
    if isinstance(error, RequestLimitExceeded):
        return _(t"Your code had sent {MAX_REQUESTS} requests and was still going. Bound it.")
    return _(
        t"Your code was still running after {TIMEOUT_SECONDS} s, so the check stopped it. "
        t"Look for a loop with no end."
    )


def _describe_exception(error: BaseException) -> str:
    """Name `error`, and the innermost line of the learner's code that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.line for frame in frames if is_learner_file(frame.filename)]
    error_type, message = type(error).__name__, str(error)[:MAX_ERROR_LENGTH]
    if lines and (line := lines[-1]):
        return _(t"Python raised `{error_type}: {message}` at `{line}`.")
    return _(t"Python raised `{error_type}: {message}`.")


def _contains_blank(answer: Any) -> bool:
    """Return whether the function or class `answer` still has a `...` in place of code."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(answer))).body[0]
    except TypeError, OSError, SyntaxError:
        return False
    idiomatic_nodes: list[ast.expr | None] = []
    for node in ast.walk(definition):
        match node:
            case ast.Subscript(slice=ast.Tuple(elts=elements)):  # tuple[int, ...]
                idiomatic_nodes += elements
            case ast.Call(func=ast.Name(id="Field") | ast.Attribute(attr="Field"), args=arguments):
                idiomatic_nodes += arguments
            case ast.Compare(ops=[ast.Is() | ast.IsNot()], comparators=comparators):
                idiomatic_nodes += comparators
            case ast.arguments(defaults=defaults, kw_defaults=keyword_defaults):
                idiomatic_nodes += [*defaults, *keyword_defaults]
            case ast.ClassDef(body=[ast.Expr(value=value)]) if node is not definition:
                idiomatic_nodes.append(value)
            case ast.ExceptHandler(body=[ast.Expr(value=value)]):  # Written for `pass`.
                idiomatic_nodes.append(value)
    return any(
        isinstance(node, ast.Constant) and node.value is ... and node not in idiomatic_nodes
        for node in ast.walk(definition)
    )
