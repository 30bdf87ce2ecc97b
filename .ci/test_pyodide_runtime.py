"""What differs under Pyodide: downloads, timeouts, and whatever needs a process or a socket."""

import gzip
import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

from browser_site import runtime
from browser_site.runtime import KERNEL_PACKAGES, write_distribution
from support.portability import list_modules
from support.pyodide_kernel import PyodideKernel

pytestmark = pytest.mark.xdist_group("pyodide")

# JupyterLite and the notebooks take the remainder of lesson 00's 15 MB.
MAX_FIRST_LESSON_BYTES = 11_500_000
SET_UP = 'from callsheet.course import show, start\nlesson = start("{}")'
SHOP_CONTRACT = "../notebooks/contracts/shop.yaml"
ENDLESS_LOOPS = {
    "empty": "while True: pass",
    "bare-except": "while True:\n  try:\n    while True: pass\n  except: pass",
    "printing": "while True: print('again')",
}


@pytest.fixture
def kernel(pyodide_kernel):
    """The shared kernel after the set-up cell of lesson 08."""
    pyodide_kernel.reset()
    pyodide_kernel.run(SET_UP.format("08_retries"))
    return pyodide_kernel


@pytest.fixture
def short_timeout_kernel(kernel):
    kernel.run(
        "from unittest.mock import patch\n"
        "patch('callsheet.course._grader.TIMEOUT_SECONDS', 1).start()\n"
        "patch('callsheet.course._browser_kernel.CELL_TIMEOUT_SECONDS', 3).start()"
    )
    yield kernel
    kernel.run("patch.stopall()")


def build_check(body):
    indented_body = body.replace("\n", "\n  ")
    return f"def answer(*args, **kwargs):\n  {indented_body}\nlesson.check('backoff', answer)"


def test_first_lesson_downloads_only_the_kernel_packages(pyodide_directory):
    with PyodideKernel(pyodide_directory, packages=["pyodide-kernel"]) as kernel:
        kernel.reset()
        kernel.run(SET_UP.format("00_start_here"))
        kernel.run("lesson.demo('first_request'); lesson.quiz(); lesson.demo('look_up')")
        response = kernel.run("lesson.exercise('status')")
        slots = kernel.press_button(response.widget_ids[-1], "submit", {"status": "200"})
        assert "Passed" in slots["result"]
        assert "200" in kernel.press_button(response.widget_ids[-1], "solution")["solution"]
        loaded_packages = set(map(canonicalize_name, kernel.run("").loaded_packages))
    # The kernel's JavaScript names these, and no Python module imports them.
    assert loaded_packages == set(KERNEL_PACKAGES) - {"ipykernel", "jedi", "micropip"}
    entries = json.loads((pyodide_directory / "pyodide-lock.json").read_bytes())["packages"]
    paths = [path for path in pyodide_directory.iterdir() if path.suffix != ".whl"]
    paths += [pyodide_directory / entries[name]["file_name"] for name in KERNEL_PACKAGES]
    assert sum(len(gzip.compress(path.read_bytes(), 6)) for path in paths) < MAX_FIRST_LESSON_BYTES


def test_distribution_is_reproducible_and_has_bytecode(pyodide_directory, kernel, tmp_path):
    write_distribution(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        path.name: path.read_bytes() for path in pyodide_directory.iterdir()
    }
    paths = kernel.run("import httpx, json\nprint(httpx.__file__, json.__file__, show.__file__)")
    assert [path.rpartition(".")[2] for path in paths.text.split()] == ["pyc"] * 3


def test_build_without_bytecode_runs_and_survives_a_failed_download(tmp_path, monkeypatch):
    monkeypatch.setattr(runtime, "compile_bytecode", lambda files, imports: {})
    wheel_path = write_distribution(tmp_path).package_files["mdurl"]
    backup_path = shutil.move(wheel_path, tmp_path / "backup")
    with PyodideKernel(tmp_path) as kernel:
        kernel.reset()
        kernel.run(SET_UP.format("08_retries"))
        assert kernel.execute("import mdurl").error.startswith("Part of the course could")
        wheel_path.write_bytes(b"<html>The sign-in page of a hotel's network</html>")
        response = kernel.run(build_check("import mdurl"))
        assert response.states == {"backoff": "not-attempted"}
        assert "could not be downloaded" in response.text
        shutil.move(backup_path, wheel_path)
        assert kernel.run("import mdurl\nmdurl.encode('a b')").text == "'a%20b'"


def test_every_portable_module_imports(kernel):
    portable, native = list_modules()
    assert len(portable) > len(native) > 0
    kernel.run(f"import importlib\nfor name in {list(portable)}: importlib.import_module(name)")


@pytest.mark.parametrize(
    "body",
    [*ENDLESS_LOOPS.values(), "import re; re.match('(a+)+$', 'a' * 60 + 'b')"],
    ids=[*ENDLESS_LOOPS, "library-call"],
)
def test_check_stops_an_answer_that_never_returns(short_timeout_kernel, body):
    response = short_timeout_kernel.run(build_check(body))
    assert response.states == {"backoff": "failed"}
    assert "still running after 1 s" in response.text


def test_check_survives_infinite_recursion(kernel):
    response = kernel.run(build_check("return answer()"))
    assert response.states == {"backoff": "failed"}
    assert "RecursionError" in response.text


def test_download_time_does_not_count_toward_a_checks_timeout(short_timeout_kernel):
    slow_download = (
        "import sitecustomize\n"
        "with sitecustomize.download_timer:\n"
        "  initial_seconds = sitecustomize.download_timer.seconds\n"
        "  while sitecustomize.download_timer.seconds < initial_seconds + 1.5: pass\n"
        "raise ValueError('finished')"
    )
    assert "ValueError: finished" in short_timeout_kernel.run(build_check(slow_download)).text


@pytest.mark.parametrize(
    "source",
    [*ENDLESS_LOOPS.values(), "import asyncio\nwhile True: await asyncio.sleep(0.01)"],
    ids=[*ENDLESS_LOOPS, "awaiting"],
)
def test_endless_cell_is_stopped_and_keeps_the_variables(short_timeout_kernel, source):
    short_timeout_kernel.run("work = 'kept'")
    response = short_timeout_kernel.execute(source)
    assert response.error.startswith("This cell was still running after 3 s")
    assert len(response.text) < 20_000
    assert short_timeout_kernel.run("for _index in range(3): print(work)").text == "kept\n" * 3


def test_excess_output_is_cut_with_a_note(kernel):
    response = kernel.run("for index in range(10_000): print(index)")
    assert response.text.endswith("This cell prints too much, so the rest is not shown.")
    assert kernel.run("print('next')").text == "next\n"


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import subprocess; subprocess.run(['ls'])", "start another program"),
        ("import threading; threading.Thread().start()", "start a thread"),
        ("import httpx; httpx.get('http://real.invalid/')", "network connection"),
        ("import urllib.request as u; u.urlopen('http://real.invalid/')", "network connection"),
        (
            "from callsheet.agent import ChatModel; ChatModel('m', 'https://real.invalid/v1')([])",
            "network connection",
        ),
        ("import mcp; mcp.Client", "MCP SDK"),
        ("lesson.api.url", "run a server"),
        ("lesson.terminal('python -c pass')", "start another program"),
    ],
)
def test_native_feature_gets_a_plain_label_and_is_never_failed(kernel, source, reason):
    response = kernel.run(source)
    assert response.needs_desktop
    assert reason in response.text and "saved output" not in response.text
    assert kernel.run(build_check(source)).states == {"backoff": "needs-desktop"}


def test_other_errors_keep_their_traceback(kernel):
    error = re.sub(r"\x1b\[[\d;]*m", "", kernel.execute("import json\njson.loads('{')").error)
    assert "----> 2 json.loads('{')" in error and "JSONDecodeError" in error
    assert "No module named 'requests'" in kernel.execute("import requests").error


def test_desktop_exercise_never_passes_and_is_not_saved(kernel):
    kernel.run(SET_UP.format("16_mcp_and_approval"))
    response = kernel.run(
        "from unittest.mock import patch\n"
        "with patch.object(lesson._progress, 'save_states') as save_states:\n"
        "  lesson.check('look_up', lambda server, order_no: 'unpaid')\n"
        "save_states.assert_not_called()"
    )
    assert response.states == {"look_up": "needs-desktop"}
    assert "needs the desktop version" in response.text


def test_terminal_runs_a_command_in_process(kernel):
    command = f"""callsheet run {SHOP_CONTRACT} get_order --args '{{"order_no": "A1234"}}'"""
    text = kernel.run(f"lesson.terminal({command!r})").text
    assert "unpaid" in text and text.endswith("(exit 0)")
    assert kernel.run(f"lesson.terminal({command!r}, SHOP_TOKEN=None)").text.endswith("(exit 41)")
    assert kernel.run("len(lesson.api.log)").text == "1"


def test_browser_link_serves_the_response(kernel):
    path = "/v1/forecast?latitude=52.52&longitude=13.41&current=temperature_2m"
    [output] = kernel.run(f"lesson.browser_link({path!r})").outputs
    url = re.search(r'href="(blob:.*?)"', output["data"]["text/html"])[1]
    kernel.run(
        f"import js, json\nresponse = await js.fetch({url!r})\n"
        "assert response.headers.get('Content-Type').startswith('application/json')\n"
        f"assert json.loads(await response.text()) == lesson.http.get({path!r}).json()"
    )


def test_consent_page_has_working_buttons(kernel):
    link = (
        "http://shop.localhost/oauth/authorize?response_type=code&scope=orders:read&state=xyz"
        "&client_id=after-sales-agent&redirect_uri=http://127.0.0.1/callback"
        f"&code_challenge={'a' * 43}&code_challenge_method=S256"
    )
    [widget_id] = kernel.run(
        "from callsheet.course.lessons.sign_in import open_consent_page\n"
        f"open_consent_page(lesson.api, {link!r})"
    ).widget_ids
    assert "access_denied" in kernel.press_button(widget_id, "deny")["result"]
    assert kernel.run("len(lesson.api.tokens.codes)").text == "0"
    html = kernel.press_button(widget_id, "allow")["result"]
    assert kernel.run("print(*lesson.api.tokens.codes)").text.strip() in html
    assert kernel.run("len(lesson.api.tokens.codes)").text == "1"


def test_async_client_retries_and_writes_once_with_a_sqlite_journal(kernel):
    response = kernel.run(f"""
import asyncio
from callsheet.mock import faults
lesson.api.script("GET /v1/orders/A1234", faults.status(503))
lesson.api.script("POST /v1/tickets", faults.lose_reply())
journal = lesson.folder / "journal.db"
async with lesson.async_client({SHOP_CONTRACT!r}, approve=lambda _: True, journal=journal) as shop:
    read, write = await asyncio.gather(
        shop.call("get_order", {{"order_no": "A1234"}}),
        shop.call("open_ticket", {{"body": {{"order_no": "A1234", "type": "payment"}}}}),
    )
print(read.ok, write.ok, len(lesson.api.log), len(lesson.api.shop.changes))
print(journal.read_bytes()[:6].decode())
""")
    assert response.text == "True True 4 1\nSQLite\n"


def test_completion_and_pip_need_no_installer(kernel):
    completion = kernel.run("print(get_ipython().kernel.complete('lesson.hin', 10)['matches'])")
    assert "hint" in completion.text
    assert "needs the desktop version" in kernel.run("%pip install requests").text


def test_json_schema_backend_passes_the_desktop_suite(kernel):
    """pytest is pure Python, so the desktop's copy runs under Pyodide."""
    site_packages = Path(find_spec("pytest").origin).parents[1]
    response = kernel.run(f"""
import contextlib, io, os, pyodide_js
from unittest.mock import patch
pyodide_js.mountNodeFS("/desktop", {str(site_packages)!r})
for name in ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "py.py"):
    os.symlink(f"/desktop/{{name}}", f"/workspace/notebooks/{{name}}")
import pygments.lexers
pygments.lexers.__path__.append("/desktop/pygments/lexers")
import pytest, callsheet._json_schema as adapter
assert adapter.load_backend() is adapter.portable
selection = "not jsonschema-rs and not is_retrieved and not without_jsonschema_rs"
options = ["-q", "-s", "--noconftest", "--assert=plain", "-c", "/dev/null", "-k", selection]
options += ["-p", "no:cacheprovider", "-p", "no:faulthandler", "--disable-plugin-autoload"]
output = io.StringIO()
with patch.object(adapter, "native", create=True), contextlib.redirect_stdout(output):
    pytest.main([*options, "/host/tests/json_schema/test_backends.py"])
print(output.getvalue())
""")
    summary = re.search(r"^(\d+) passed, \d+ deselected in", response.text, re.MULTILINE)
    assert summary and int(summary[1]) > 30, response.text
