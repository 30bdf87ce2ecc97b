"""Graders for lesson 15: skills."""

import inspect
import os
import re
import tempfile
from collections.abc import Callable
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any
from unittest.mock import patch

from callsheet._i18n import _
from callsheet._stored_text import translate_stored
from callsheet.contract import Contract, ContractError
from callsheet.contract._documents import parse_document
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import NotAttempted, WrongAnswer
from callsheet.course.lessons._assertions import (
    ExpectedChoice,
    format_repr,
    require_choices,
    require_return_value,
)
from callsheet.course.lessons.child_processes import (
    DEVELOPER_TOKEN,
    DISABLED_KEYRING,
    TIMEOUT_EXIT_CODE,
)

MAX_SKILL_LENGTH = 1000
KEYRING_VARIABLE = "PYTHON_KEYRING_BACKEND"
NULL_KEYRING = "keyring.backends.null.Keyring"
PARENT_SECRETS = {
    "SHOP_TOKEN": DEVELOPER_TOKEN,
    "DATABASE_URL": "db://shop:pw@db",
    "GH_PAT": "9f2c7a",
    "WAREHOUSE": "b4096e",
    "PATH_SIGNING": "77d1e0",
    "PYTHON_INDEX": "user:3f8a@index",
    "ROOT": "c2e5f1",
}
CONTRACT = """
name: order-help
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
operations:
  me: {method: GET, path: /v1/me}
"""

type SkillTest = Callable[[Path], object]


def grade_places(answer: Any, context: GradingContext) -> str:
    choices = {
        1: ExpectedChoice(
            ["scripts", "scripts/", "script", "code"],
            _("This must happen the same way every time."),
        ),
        2: ExpectedChoice(
            ["references", "references/", "reference"],
            _("It is long, and most tasks need one line."),
        ),
        3: ExpectedChoice(
            ["description", "front matter"], _("The agent needs this before it opens the skill.")
        ),
        4: ExpectedChoice(["assets", "assets/", "asset"], _("This is material for the output.")),
        5: ExpectedChoice(["instructions", "skill.md"], _("This is judgement, for every use.")),
    }
    require_choices(answer, choices)
    return _("Only the description costs anything until the skill is chosen.")


def grade_wording(answer: Any, context: GradingContext) -> str:
    choices = {
        "description": ExpectedChoice(
            ["B"],
            _("An agent chooses by this alone. Which one says what the skill does, and when?"),
        ),
        "exit 41": ExpectedChoice(
            ["C"], _("Which one gets the key set, without the model ever seeing it?")
        ),
    }
    require_choices(answer, choices)
    return _("The description says what and when. The instruction keeps the key out of the chat.")


def grade_skill_md(answer: Any, context: GradingContext) -> str:
    text = inspect.cleandoc(str(answer))
    if re.search(r"^(name: |description: )?\.\.\.$", text, re.MULTILINE):
        raise NotAttempted
    front_matter, instructions = _parse_skill(text)
    if front_matter.get("name") != "parcel-tracker":
        raise WrongAnswer(_("The `name` must be exactly the name of the skill's directory."))
    description = front_matter.get("description")
    if not isinstance(description, str) or not description.strip():
        raise WrongAnswer(_("The front matter has no `description`, so no agent would choose it."))
    # Without `re.ASCII`, an adjacent Chinese character would be part of the word.
    for path in ("scripts/call.py", "references/statuses.md"):
        if not re.search(rf"\b{re.escape(path)}\b", instructions, re.ASCII):
            raise WrongAnswer(_(t"The instructions do not name `{path}`, so it would go unused."))
    if not re.search(r"\b41\b", instructions, re.ASCII):
        raise WrongAnswer(
            _("The instructions do not name exit 41, so an agent would have to guess.")
        )
    if (length := len(text)) > MAX_SKILL_LENGTH:
        raise WrongAnswer(_(t"That is {length:,} characters. Leave the details to the references."))
    return _(
        "The structure is right. The wording is not graded: compare it with the questions above."
    )


def _parse_skill(text: str) -> tuple[dict[str, Any], str]:
    """Split a `SKILL.md` into its front matter and its instructions."""
    if not (match := re.fullmatch(r"--- *\n(.*?)\n--- *\n?(.*)", text, re.DOTALL)):
        raise WrongAnswer(_("Begin with the front matter, between two lines of `---`."))
    try:
        front_matter = parse_document(match[1].encode(), "The front matter")
    except ContractError as error:
        raise WrongAnswer(translate_stored(str(error))) from None
    return front_matter if isinstance(front_matter, dict) else {}, match[2]


def grade_child_env(answer: Any, context: GradingContext) -> str:
    unix, windows = {"PATH": "/usr/bin"}, {"PATH": "C:\\bin", "SYSTEMROOT": "C:\\Windows"}
    earlier_names: set[str] = set()
    for inherited, given in [
        (unix, {"SHOP_BASE_URL": "http://mock"}),
        (windows, {"SHOP_TOKEN": "test"}),
        (unix, {"PATH": "/test/bin", "DEBUG": ""}),
        (unix, {KEYRING_VARIABLE: "tests.Keyring"}),
        ({}, {}),
    ]:
        context.case(_(t"The parent has `{inherited}` and some secrets. `given` is `{given}`."))
        parent = inherited | PARENT_SECRETS | {KEYRING_VARIABLE: "keyring.backends.macOS.Keyring"}
        argument = dict(parent)
        env = context.run(answer, argument, dict(given))
        if argument != parent:
            raise WrongAnswer(
                _("You changed `parent`, so the next test starts from something else.")
            )
        if not isinstance(env, dict) or not all(isinstance(value, str) for value in env.values()):
            raise WrongAnswer(
                _("Return a dict whose values are all text. A child cannot get `None`.")
            )
        for name, secret in PARENT_SECRETS.items():
            if secret in env.values():
                raise WrongAnswer(_(t"The child would inherit the developer's `{name}`."))
        expected_env = inherited | DISABLED_KEYRING | given
        if KEYRING_VARIABLE not in given and env.get(KEYRING_VARIABLE) == NULL_KEYRING:
            expected_env[KEYRING_VARIABLE] = NULL_KEYRING
        for name, expected in expected_env.items():
            if name not in env:
                raise WrongAnswer(
                    _(t"The child would have no `{name}`. It should be `{expected!r}`.")
                )
            if (actual := env[name]) != expected:
                raise WrongAnswer(_(t"The child's `{name}` would be `{actual}`, not `{expected}`."))
        for name in sorted(earlier_names - expected_env.keys()):
            if env.get(name):
                raise WrongAnswer(
                    _(t"The child would have `{name}`, which this call did not give it.")
                )
        earlier_names |= expected_env.keys()
    return _("An allowlist also stops the secrets that you have never heard of.")


def grade_run_child(answer: Any, context: GradingContext) -> str:
    from callsheet.course.lessons._mock_on_loop import blocks_event_loop, run_beside_mock

    if not inspect.iscoroutinefunction(answer):
        raise WrongAnswer(
            _("Pass a function made with `async def`, with no brackets after its name.")
        )
    system_env = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
    blocked_message = _("The child timed out, because your function blocked the mock's event loop.")
    if context.run(blocks_event_loop, answer, system_env):
        raise WrongAnswer(blocked_message)
    for status, expected_code, env, expected_output in [
        (200, 0, system_env | {"RUN_LABEL": "first run"}, "first run"),
        (500, 1, system_env, ""),
    ]:
        context.case(_(t"The mock answers {status}."))
        with patch.dict(os.environ, RUN_LABEL="the parent's label"):
            result, response_count, _is_pending = context.run(run_beside_mock, answer, status, env)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise WrongAnswer(_("Return two things: the exit code, and what the child printed."))
        exit_code, output = result
        if not response_count and exit_code == TIMEOUT_EXIT_CODE:
            raise WrongAnswer(blocked_message)
        if response_count != 1:
            raise WrongAnswer(
                _(t"The mock got {response_count} requests. Run the child once, and wait.")
            )
        if exit_code != expected_code:
            actual = format_repr(exit_code)
            raise WrongAnswer(_(t"The child exited {expected_code}, and you returned `{actual}`."))
        if not isinstance(output, str) or output.strip() != expected_output:
            actual = format_repr(output)
            raise WrongAnswer(
                _(
                    t"With only `env`, the child prints `{expected_output!r}`. "
                    t"You returned `{actual}`."
                )
            )
    return _("The mock answered while you waited, on a loop that cannot start subprocesses.")


def _build_file_writer(name: str, text: str) -> SkillTest:
    """Build a passing test that leaves `text` in the file `name`."""

    def write_file(directory: Path) -> bool:
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
        return True

    return write_file


def _build_raising_test(error: Exception) -> SkillTest:
    def raise_error(directory: Path) -> bool:
        raise error

    return raise_error


def _pass_test(directory: Path) -> bool:
    return True


def _fail_test(directory: Path) -> bool:
    return False


def grade_may_ship(answer: Any, context: GradingContext) -> str:
    contract = Contract.parse(CONTRACT)

    def run_gate(description: str, tests: list[SkillTest], env: dict[str, str]) -> Any:
        context.case(description)
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "SKILL.md").write_text("Run scripts/call.py.", encoding="utf-8")
            bound_tests = [
                update_wrapper(partial(test, directory), test, updated=()) for test in tests
            ]
            return context.run(answer, directory, bound_tests, context.client(contract, env=env))

    ready, must_pass = _("This skill is ready."), _("Every test must pass.")
    crashed, scan_last = _("A test that raised has proved nothing."), _("Did you scan, and when?")
    write_token = _build_file_writer("logs/test.log", context.api.token)
    cases: list[tuple[str, list[SkillTest], bool, str]] = [
        (_("Two tests pass, and the directory is clean."), [_pass_test, _pass_test], True, ready),
        (
            _("One test passes, and leaves a harmless file."),
            [_build_file_writer("a.log", "ok")],
            True,
            ready,
        ),
        (_("The first of two tests fails."), [_fail_test, _pass_test], False, must_pass),
        (
            _("The second of three tests fails."),
            [_pass_test, _fail_test, _pass_test],
            False,
            must_pass,
        ),
        (_("The last of two tests fails."), [_pass_test, _fail_test], False, must_pass),
        (_("A test returns `None`."), [lambda directory: None], False, _("A pass returns `True`.")),
        (
            _("A test raises `OSError`."),
            [_pass_test, _build_raising_test(OSError())],
            False,
            crashed,
        ),
        (
            _("A test raises `KeyError`."),
            [_build_raising_test(KeyError()), _pass_test],
            False,
            crashed,
        ),
        (
            _("An `assert` fails in a test."),
            [_build_raising_test(AssertionError())],
            False,
            crashed,
        ),
        (_("There are no tests."), [], False, _("None failed, but none passed either.")),
        (
            _("The last test leaves the token in a log file."),
            [_pass_test, write_token],
            False,
            scan_last,
        ),
        (
            _("A test leaves a home directory's path in a file."),
            [_build_file_writer("notes.md", "cd /Users/dev/shop\n")],
            False,
            _("The scan finds more than the token."),
        ),
    ]
    for description, tests, expected, hint in cases:
        require_return_value(run_gate(description, tests, context.env), expected, hint)
    result = run_gate(_("`SHOP_TOKEN` is not set for the scan."), [_pass_test], {})
    require_return_value(result, False, _("The scan had nothing to search for."))
    return _("Your gate said no whenever it could not be sure. That is what failing safe means.")
