"""The review's browser edition: under a sub-path, on plain HTTP, with other origins blocked."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from browser_site.review import build_review, get_review_url
from browser_site.runtime import write_distribution
from support.browser import find_browser
from support.browser_tabs import ChromiumTab, launch_firefox
from support.review_form import enter_answer, format_selector, get_verdict, run_form_server
from support.static_host import CHROMIUM_ARGUMENTS, record_other_origins, run_static_host

pytestmark = pytest.mark.xdist_group("review")

PREFIX = "/team/course/"
TIMEOUT_MILLISECONDS = 300_000
TOKEN = "f3a9c2e71b8d4056a7c1"
PASTE = f"""查订单：curl https://shop.example/v1/orders/A1 -H 'Authorization: Bearer {TOKEN}'
curl https://shop.example/v1/refunds -d order=A1
The cancellation goes to https://shop.example/v1/cancellations
"""
CONTRACT_PATH = Path(__file__).parents[1] / "tests/checklist/after_sales.yaml"
DRILL_REPORT = {
    "kind": "callsheet-drill",
    "version": 1,
    "upstream": "http://127.0.0.1:8000",
    "passed": False,
    "checks": {"false-success": "failed"},
    "calls": [{"method": "POST", "path": "/v1/refunds", "write": True, "keyed": False}],
    "runs": [
        {
            "call": 0,
            "fault": "outage",
            "outcome": "failed",
            "findings": [{"check": "false-success", "outcome": "failed", "message": "Exit 0."}],
            "exit_code": 0,
            "timeline": [],
        }
    ],
    "not_judged": [],
}
BLOCK_STORAGE_SCRIPT = """
for (const name of ["indexedDB", "localStorage"]) {
  Object.defineProperty(window, name, { get() { throw new DOMException("", "SecurityError"); } });
}"""


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    directory = tmp_path_factory.mktemp("site")
    build_review(directory, write_distribution(directory / "pyodide"))
    with run_static_host({PREFIX: directory}) as host:
        yield host


@pytest.fixture
def context():
    options = {"executable_path": find_browser(), "args": CHROMIUM_ARGUMENTS}
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        context, errors = browser.new_context(), []
        context.on("weberror", lambda error: errors.append(error.error.stack))
        yield context
        assert errors == []


@pytest.fixture
def input_paths(tmp_path):
    contents = {
        "售后 契约.yaml": CONTRACT_PATH.read_text(encoding="utf-8"),
        "演练.json": json.dumps(DRILL_REPORT),
        "broken.yaml": "base_url: [https://shop.example\nname: x",
    }
    for name, content in contents.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    return [tmp_path / name for name in contents]


def hold_python_download(context):
    """Return a list that gains the paused request for Python's standard library."""
    routes = []
    context.route("**/python_stdlib.zip*", lambda route: routes.append(route))
    return routes


def release_python_download(tab, routes):
    while not routes:
        tab.page.wait_for_timeout(50)
    routes.pop().continue_()
    tab.page.wait_for_selector("body[data-state=current]", timeout=TIMEOUT_MILLISECONDS)


def start_review(tab):
    tab.set_value("#name", "退款助手")
    enter_answer(tab, "repeat_safe", True)
    enter_answer(tab, "latency_ms", "3秒")
    tab.set_value("#pasted", PASTE)
    tab.click("#add")


def finish_review(tab, input_paths):
    """Return each download in English, and then in Chinese."""
    get_verdict(tab)
    tab.page.set_input_files("#file", input_paths)
    expect(tab.page.locator(".source")).to_have_count(4, timeout=TIMEOUT_MILLISECONDS)
    tab.set_value("#sample", json.dumps([{"id": index} for index in range(900)]))
    tab.wait_for_element("#sample-actions button")
    tab.click("#sample-actions button")
    downloads = []
    for _language in ("en", "zh"):
        assert get_verdict(tab) == "blocked"
        downloads += [tab.download_text(f"[data-export={each}]") for each in ("html", "md", "yaml")]
        tab.click("#language")
    return downloads


def test_a_review_started_while_python_loads_equals_the_desktops(context, host, input_paths):
    with run_form_server() as url:
        desktop_tab = ChromiumTab(context)
        desktop_tab.navigate(url)
        start_review(desktop_tab)
        expected_downloads = finish_review(desktop_tab, input_paths)
        desktop_tab.page.close()

    other_urls, routes = record_other_origins(context, host), hold_python_download(context)
    tab = ChromiumTab(context)
    tab.navigate(host.get_url(f"{PREFIX}review/"))
    assert tab.evaluate("isSecureContext") is False
    start_review(tab)
    tab.wait_for("document.querySelector('#startup-progress').value > 0")
    assert tab.get_property("#verdict", "textContent") == "No verdict"
    release_python_download(tab, routes)
    downloads = finish_review(tab, input_paths)
    assert downloads == expected_downloads
    english_html, _english_markdown, saved, chinese_html, _chinese_markdown, saved_again = downloads
    assert "which came later?" in english_html and "不可上线" in chinese_html
    assert saved == saved_again and "latency_ms: 3000" in saved and TOKEN not in saved
    command = [sys.executable, "-m", "callsheet", "review", "-", "--format=html", "--lang=zh"]
    process = subprocess.run(command, input=saved, capture_output=True, encoding="utf-8")
    assert (process.returncode, process.stdout) == (1, chinese_html)

    tab.reload()
    latency_box = tab.page.locator(format_selector("latency_ms", "input")).first
    expect(latency_box).to_have_value("3秒")
    assert "Blocked" not in tab.get_property("body", "innerText")
    latency_box.fill("４５０")
    release_python_download(tab, routes)
    expect(latency_box).to_be_focused()
    assert "450 ms" in tab.get_property("#report", "textContent")
    assert other_urls == []
    assert not [each.path for each in host.transfers if "httpx" in each.path or "ipy" in each.path]

    # The policy also binds the worker. The other origin is this test's own host, by its address.
    other_origin_url = host.get_url("/other-origin", "127.0.0.1")
    script = "(url) => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'blocked')"
    outcomes = [each.evaluate(script, other_origin_url) for each in (tab.page, *tab.page.workers)]
    assert outcomes == ["blocked", "blocked"]


@pytest.mark.parametrize("file_pattern", ["*.wasm*", "pydantic-2*.whl", "worker.js"])
def test_a_failed_download_is_reported_and_loses_no_answer(context, host, file_pattern):
    context.route(f"**/{file_pattern}", lambda route: route.fulfill(status=404))
    tab = ChromiumTab(context)
    tab.navigate(host.get_url(PREFIX + get_review_url("zh")))
    tab.wait_for_element("#startup-problem")
    assert "评审规则加载失败" in tab.get_property("#summary", "textContent")
    enter_answer(tab, "calls_per_task", 4)
    tab.set_value("#pasted", PASTE)
    tab.click("#add")
    tab.wait_for_element("#load-problem")
    assert tab.get_property("#pasted", "value") == PASTE
    tab.reload()
    assert tab.get_property(format_selector("calls_per_task", "input"), "value") == "4"
    assert tab.get_property("#verdict", "textContent") == "暂无结论"


def test_a_browser_that_stores_nothing_says_so_and_still_reviews(context, host):
    context.add_init_script(BLOCK_STORAGE_SCRIPT)
    tab = ChromiumTab(context)
    tab.navigate(host.get_url(PREFIX + get_review_url("en")))
    assert "not saving your answers" in tab.get_property("#storage-problem", "textContent")
    start_review(tab)
    tab.click("#language")
    tab.page.wait_for_selector("body[data-state=current]", timeout=TIMEOUT_MILLISECONDS)
    assert "无法保存" in tab.get_property("#storage-problem", "textContent")
    assert "/v1/refunds" in tab.download_text("[data-export=yaml]")


def test_firefox_gives_a_verdict(host):
    with launch_firefox() as open_isolated_tab, open_isolated_tab() as tab:
        tab.navigate(host.get_url(PREFIX + get_review_url("zh"), "127.0.0.1"))
        start_review(tab)
        assert get_verdict(tab) == "blocked"
        assert "评审报告：退款助手" in tab.download_text("[data-export=md]")
