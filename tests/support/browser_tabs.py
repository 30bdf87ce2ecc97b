"""One small interface to a tab, in Chromium through Playwright and Firefox through WebDriver BiDi.

Playwright drives only its own build of Firefox, so the installed one is driven directly.
"""

import base64
import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from websockets.sync.client import connect

from support.browser import find_browser

TIMEOUT_SECONDS = 300


def wait_until(condition, description):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting for: {description}"
        time.sleep(0.03)
    return value


def format_query(selector):
    return f"document.querySelector({json.dumps(selector)})"


class Tab:
    def wait_for(self, expression):
        return wait_until(lambda: self.evaluate(expression), expression)

    def wait_for_element(self, selector):
        self.wait_for(f"{format_query(selector)}?.checkVisibility()")

    def get_property(self, selector, name):
        self.wait_for(f"Boolean({format_query(selector)})")
        return self.evaluate(f"{format_query(selector)}.{name}")

    def set_value(self, selector, value):
        """Paste `value` into a text box, or choose it in a select."""
        self.wait_for_element(selector)
        self.evaluate(
            f"""(element => {{
                element.value = {json.dumps(value)};
                for (const type of ["input", "change"])
                    element.dispatchEvent(new Event(type, {{bubbles: true}}));
            }})({format_query(selector)})"""
        )


class ChromiumTab(Tab):
    def __init__(self, context):
        self.page = context.new_page()
        self.page.set_default_timeout(TIMEOUT_SECONDS * 1000)
        self.page.on("dialog", lambda dialog: dialog.accept())

    def open_tab(self):
        return ChromiumTab(self.page.context)

    def navigate(self, url):
        self.page.goto(url)

    def reload(self):
        self.page.reload()

    def go_back(self):
        self.page.go_back()

    def evaluate(self, expression):
        return self.page.evaluate(expression)

    def click(self, selector):
        self.page.locator(selector).first.click()

    def type_text(self, selector, text):
        self.page.locator(selector).first.press_sequentially(text)

    def upload_file(self, selector, path):
        self.page.set_input_files(selector, path)

    def download_text(self, selector):
        with self.page.expect_download() as download:
            self.click(selector)
        return Path(download.value.path()).read_text(encoding="utf-8")

    def print_pdf(self):
        return self.page.pdf(format="A4")


class FirefoxTab(Tab):
    def __init__(self, session):
        self.session = session
        arguments = {"type": "window", "userContext": session.user_context}
        self.context = session.send_command("browsingContext.create", **arguments)["context"]
        self._send_command("browsingContext.setViewport", viewport={"width": 1280, "height": 900})

    def open_tab(self):
        return FirefoxTab(self.session)

    def navigate(self, url):
        self._send_command("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._send_command("browsingContext.reload", wait="complete")

    def go_back(self):
        url = self.evaluate("location.href")
        self._send_command("browsingContext.traverseHistory", delta=-1)
        self.wait_for(f"location.href !== {json.dumps(url)} && document.readyState === 'complete'")

    def evaluate(self, expression):
        result = self._evaluate_remotely(f"(async () => JSON.stringify(await ({expression})))()")
        return json.loads(result.get("value", "null"))

    def click(self, selector):
        self.wait_for_element(selector)
        self.evaluate(f"{format_query(selector)}.scrollIntoView({{block: 'center'}})")
        origin = {"type": "element", "element": self._find_element(selector)}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        presses = [{"type": type, "button": 0} for type in ("pointerDown", "pointerUp")]
        self._perform_actions("pointer", [move, *presses])

    def type_text(self, selector, text):
        self.click(selector)
        keys = [{"type": type, "value": key} for key in text for type in ("keyDown", "keyUp")]
        self._perform_actions("key", keys)

    def upload_file(self, selector, path):
        self._send_command(
            "input.setFiles", element=self._find_element(selector), files=[str(path)]
        )

    def download_text(self, selector):
        directory = self.session.download_directory
        self.click(selector)

        def find_download():
            paths = list(directory.iterdir())
            is_complete = len(paths) == 1 and paths[0].suffix != ".part" and paths[0].stat().st_size
            return is_complete and paths[0]

        path = wait_until(find_download, "a download")
        text = path.read_text(encoding="utf-8")
        path.unlink()
        return text

    def print_pdf(self):
        result = self._send_command("browsingContext.print", page={"width": 21, "height": 29.7})
        return base64.b64decode(result["data"])

    def _send_command(self, method, **parameters):
        return self.session.send_command(method, context=self.context, **parameters)

    def _perform_actions(self, type, actions):
        self._send_command(
            "input.performActions", actions=[{"type": type, "id": type, "actions": actions}]
        )

    def _evaluate_remotely(self, expression):
        arguments = {"expression": expression, "target": {"context": self.context}}
        result = self.session.send_command("script.evaluate", awaitPromise=True, **arguments)
        assert result["type"] == "success", result["exceptionDetails"]["text"]
        return result["result"]

    def _find_element(self, selector):
        return {"sharedId": self._evaluate_remotely(format_query(selector))["sharedId"]}


class FirefoxSession:
    def __init__(self, connection, download_directory):
        self.connection, self.download_directory = connection, download_directory
        self.command_id, self.user_context = 0, None
        capabilities = {"alwaysMatch": {"unhandledPromptBehavior": {"default": "accept"}}}
        self.send_command("session.new", capabilities=capabilities)

    def send_command(self, method, **parameters):
        self.command_id += 1
        self.connection.send(
            json.dumps({"id": self.command_id, "method": method, "params": parameters})
        )
        while (message := json.loads(self.connection.recv(TIMEOUT_SECONDS))).get(
            "id"
        ) != self.command_id:
            pass
        assert message["type"] == "success", message
        return message["result"]

    @contextmanager
    def open_isolated_tab(self):
        self.user_context = self.send_command("browser.createUserContext")["userContext"]
        yield FirefoxTab(self)
        self.send_command("browser.removeUserContext", userContext=self.user_context)


@contextmanager
def launch_chromium():
    """Yield a context manager factory, each of whose tabs starts with empty storage."""
    path = find_browser()
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as browser,
    ):

        @contextmanager
        def open_isolated_tab():
            with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
                errors = []
                context.on("weberror", lambda error: errors.append(error.error.stack))
                yield ChromiumTab(context)
                assert errors == []

        yield open_isolated_tab


@contextmanager
def launch_firefox():
    """Yield a context manager factory, each of whose tabs starts with empty storage."""
    path = (
        os.environ.get("CALLSHEET_FIREFOX")
        or shutil.which("firefox-esr")
        or shutil.which("firefox")
    )
    if not path:
        report = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        report("No Firefox found. Install it, or set CALLSHEET_FIREFOX to its path.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        download_directory = Path(profile, "downloads")
        download_directory.mkdir()
        preferences = {
            "browser.download.dir": str(download_directory),
            "browser.download.folderList": 2,
            "browser.download.alwaysOpenPanel": False,
        }
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in preferences.items())
        Path(profile, "user.js").write_text("\n".join(lines), encoding="utf-8")
        command = [path, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
        with subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            try:
                address_path = Path(profile, "WebDriverBiDiServer.json")
                wait_until(lambda: address_path.exists() and address_path.stat().st_size, "Firefox")
                address = json.loads(address_path.read_bytes())
                url = f"ws://{address['ws_host']}:{address['ws_port']}/session"
                with connect(url, max_size=None, proxy=None) as connection:
                    yield FirefoxSession(connection, download_directory).open_isolated_tab
            finally:
                process.terminate()
