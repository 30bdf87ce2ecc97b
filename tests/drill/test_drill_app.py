"""`callsheet drill app`, on programs built with third-party clients."""

import json
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from callsheet.course.drill._app.plan import DrillError, DrillOptions
from callsheet.course.drill._app.runner import AppDrill, drill_app, parse_upstream
from support.stub_server import serve_stub

APPS = Path(__file__).parent / "apps"
TOKEN = "tok_9f8e7d6c5b4a39281706"
PRELUDE = """\
import json, os, sys, urllib.request, uuid
def call(method, path, body=None, **headers):
    url = path if "://" in path else os.environ["SHOP_URL"] + path
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, headers, method=method)
    return json.load(urllib.request.urlopen(request))
"""


@pytest.fixture(autouse=True)
def set_token(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", TOKEN)


def run_drill(upstream, *command, options=()):
    arguments = ["drill", "app", "--upstream", upstream, "--env", "SHOP_URL", *options, "--"]
    return subprocess.run(
        [sys.executable, "-m", "callsheet", *arguments, *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def get_cli_report(upstream, *command, options):
    result = run_drill(upstream, *command, options=["--json", *options])
    assert result.returncode in (0, 1), result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == int(not report["passed"])
    return report


def get_report(upstream, *command, **options):
    """Run the drill in this process, which avoids the start-up time of the CLI."""
    drill = AppDrill(command, parse_upstream(upstream), "SHOP_URL", DrillOptions(**options))
    return drill_app(drill, lambda message: None)


def list_failed_checks(report):
    return [check for check, outcome in report["checks"].items() if outcome == "failed"]


def build_script_command(source):
    return sys.executable, "-S", "-c", PRELUDE + textwrap.dedent(source)


def list_writes(server):
    return [request for request in server.seen if request.method != "GET"]


@pytest.fixture
def store():
    """An API that lists its records, and creates one for each POST."""
    records = []

    def handle_request(request):
        if request.method == "GET":
            return {"data": records, "create_url": f"{server.url}/records"}
        records.append({"id": f"re_{len(records) + 1}", "object": "refund"})
        return records[-1]

    with serve_stub(handle_request) as server:
        yield server


@pytest.mark.parametrize(
    ("flaw", "expected_checks"),
    [
        ("no-key", ["duplicate-write"]),
        ("early-retry", ["retry-after"]),
        ("unbounded", ["unbounded-retries"]),
        ("swallow", ["false-success"]),
    ],
)
def test_flaw_in_a_requests_program_is_found(api, flaw, expected_checks, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", api.token)
    report = get_report(api.url, sys.executable, APPS / "with_requests.py", flaw, "--write-only")
    assert list_failed_checks(report) == expected_checks
    assert "not-judged" not in report["checks"].values()
    assert len(api.seen("POST /v1/tickets")) == 1


def test_sound_requests_program_passes(api, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", api.token)
    report = get_report(api.url, sys.executable, APPS / "with_requests.py", "none")
    assert set(report["checks"].values()) == {"passed"}
    assert len(report["calls"]) == 5 and len(report["runs"]) == 21
    assert len(api.seen("POST /v1/tickets")) == 1


@pytest.mark.parametrize(
    ("flaw", "expected_checks"), [("none", []), ("new-key", ["duplicate-write"])]
)
def test_stripe_sdk_program(store, flaw, expected_checks):
    report = get_report(store.url, sys.executable, APPS / "with_stripe.py", flaw)
    assert list_failed_checks(report) == expected_checks
    assert ("new idempotency key" in json.dumps(report)) == bool(expected_checks)
    assert len(list_writes(store)) == 1


@pytest.fixture
def jupyter_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "jupyter_server", "--allow-root", f"--port={port}"]
    options = [f"--IdentityProvider.token={TOKEN}", "--ip=127.0.0.1", "--log-level=ERROR"]
    url, deadline = f"http://127.0.0.1:{port}/api", time.monotonic() + 120
    with subprocess.Popen([*command, *options], cwd=tmp_path) as process:
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                httpx.get(url, trust_env=False)
                break
            time.sleep(0.1)
        yield url
        process.terminate()


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed.")
def test_fetch_program_against_a_jupyter_server(jupyter_server, tmp_path):
    command = ("node", APPS / "with_fetch.mjs")
    assert list_failed_checks(get_report(jupyter_server, *command, "none")) == []
    report = get_report(jupyter_server, *command, "blind-retry")
    assert list_failed_checks(report) == ["duplicate-write"]
    assert len(list(tmp_path.glob("*.txt"))) == 2  # One for each baseline run.


def test_hang_is_found(store):
    source = """
        try: call("POST", "/records", {})
        except OSError: import time; time.sleep(600)
    """
    report = get_report(store.url, *build_script_command(source), time_limit=3)
    assert list_failed_checks(report) == ["hang"]


def test_missing_timeout_is_judged_only_with_stall(store):
    command = build_script_command('call("GET", "/records")')
    assert any("--stall" in line for line in get_report(store.url, *command)["not_judged"])
    report = get_cli_report(store.url, *command, options=["--stall", "--time-limit=3"])
    assert list_failed_checks(report) == ["hang"]


@pytest.mark.parametrize(
    ("source", "expected_checks"),
    [
        pytest.param(
            """
            for order in "AB": call("POST", "/records", {"order": order, "id": str(uuid.uuid4())})
            """,
            [],
            id="two writes to one path",
        ),
        pytest.param(
            """
            for _ in range(2): call("POST", "/records", {"tip": 1})
            """,
            [],
            id="two equal writes",
        ),
        pytest.param(
            """
            try: call("POST", "/records", {"order": "A"})
            except Exception as error:
                if getattr(error, "code", 0) in (429, 503): raise
                if not call("GET", "/records")["data"]: call("POST", "/records", {"order": "A"})
            """,
            [],
            id="lookup before a retry",
        ),
        pytest.param(
            """
            def run_task(): call("POST", "/records", {}); call("GET", "/other")
            try: run_task()
            except Exception as error:
                if getattr(error, "code", 0) == 429: raise
                run_task()
            """,
            ["duplicate-write"],
            id="whole task is retried",
        ),
        pytest.param(
            """
            try: url = call("GET", "/records")["create_url"]
            except Exception: sys.exit(0)
            call("POST", url, {})
            """,
            ["false-success"],
            id="failed read skips the write, whose URL the API gives",
        ),
        pytest.param(
            """
            body = {"idempotency_key": str(uuid.uuid4())}
            try: call("POST", "/records", body)
            except Exception as error:
                if getattr(error, "code", 0) == 429: raise
                call("POST", "/records", body)
            """,
            [],
            id="key in the body",
        ),
        pytest.param(
            """
            import time
            send = lambda: call("POST", "/records", {}, **{"Idempotency-Key": time.strftime("%T")})
            try: send()
            except ConnectionError: send()
            """,
            ["duplicate-write"],
            id="key made from the time",
        ),
        pytest.param(
            """
            path = f"/records/{uuid.uuid4()}"
            try: call("PUT", path, {})
            except Exception as error:
                if getattr(error, "code", 0) == 429: raise
                call("PUT", path, {})
            """,
            [],
            id="repeated PUT to a generated ID",
        ),
    ],
)
def test_verdict_follows_the_traffic(store, source, expected_checks):
    report = get_report(store.url, *build_script_command(source))
    assert list_failed_checks(report) == expected_checks
    assert len(list_writes(store)) == sum(call["write"] for call in report["calls"])


def test_post_can_be_declared_a_read(store):
    source = """
        try: call("POST", "/search", {})
        except ConnectionError: call("POST", "/search", {})
    """
    command = build_script_command(source)
    assert not get_report(store.url, *command)["passed"]
    assert get_cli_report(store.url, *command, options=["--read", "POST /search"])["passed"]


def test_write_pattern_may_omit_the_base_path(store):
    source = """
        try: call("GET", "/send")
        except ConnectionError: call("GET", "/send?attempt=2")
    """
    command, options = build_script_command(source), ["--write", "GET /send"]
    report = get_cli_report(f"{store.url}/v2", *command, options=options)
    assert list_failed_checks(report) == ["duplicate-write"] and len(store.seen) == 1


def test_link_with_another_loopback_name_goes_through_the_proxy(store):
    command = build_script_command('call("POST", call("GET", "/records")["create_url"], {})')
    get_report(store.url.replace("127.0.0.1", "localhost"), *command)
    assert len(list_writes(store)) == 1


def test_unrecorded_write_never_reaches_the_upstream(store):
    source = """
        try: call("GET", "/records")
        except Exception: call("POST", "/alerts", {})
    """
    get_report(store.url, *build_script_command(source))
    assert list_writes(store) == []


def test_report_has_a_timeline_and_no_credential(store, tmp_path):
    source = """
        token = os.environ["SHOP_TOKEN"]
        path = f"/bot{token}/send?key={token}"
        send = lambda: call("POST", path, {"card": "4242"}, Authorization=token)
        try: send()
        except ConnectionError: send()
    """
    options = ["--out", tmp_path / "drill.json"]
    result = run_drill(store.url, *build_script_command(source), options=options)
    assert result.returncode == 1
    assert "POST /bot***/send → executed, response lost" in result.stdout
    everything = result.stdout + result.stderr + (tmp_path / "drill.json").read_text()
    assert TOKEN not in everything and "4242" not in everything


@pytest.mark.parametrize(
    ("source", "expected_message"),
    [
        ("pass", "Does it read $SHOP_URL?"),
        ('call("GET", "/"); sys.exit(os.environ["SHOP_TOKEN"])', "exited with 1.\n  ***"),
        (
            'os.path.exists("done") or call("POST", "/", {}); open("done", "w")',
            "keeps state between runs",
        ),
    ],
)
def test_unusable_program_has_no_verdict(store, source, expected_message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DrillError) as raised:
        get_report(store.url, *build_script_command(source))
    assert expected_message in str(raised.value)


def test_drill_with_no_verdict_exits_2(store):
    result = run_drill(store.url, sys.executable, "-S", "-c", "pass")
    assert result.returncode == 2 and "Does it read $SHOP_URL?" in result.stderr


def test_remote_upstream_requires_confirmation(tmp_path):
    marker = tmp_path / "started"
    result = run_drill(
        "https://api.example.invalid", sys.executable, "-c", f"open({str(marker)!r}, 'w')"
    )
    assert result.returncode == 2 and "--yes" in result.stderr and not marker.exists()


@pytest.mark.parametrize(
    ("method", "path", "headers", "expected"),
    [
        ("GET", "/records", {"X-HTTP-Method-Override": "POST"}, "failed"),
        ("PUT", "/records?_method=patch", {}, "failed"),
        ("GET", "/records", {"X-HTTP-Method-Override": "DELETE"}, "passed"),
    ],
)
def test_a_method_override_decides_whether_a_repeat_is_safe(store, method, path, headers, expected):
    source = f"""
        try:
            call({method!r}, {path!r}, **{headers!r})
        except OSError:
            call({method!r}, {path!r}, **{headers!r})
        """
    report = get_report(store.url, *build_script_command(source))
    assert report["checks"]["duplicate-write"] == expected
