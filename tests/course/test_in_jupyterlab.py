"""A learner's sessions in real JupyterLab, driven in Chromium."""

import json
import os
import sys
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from callsheet.course._progress import load_progress, read_export
from support.lab import run_lab_server

TIMEOUT_MILLISECONDS = 90_000
LESSON = "08_retries"
ANSWER = 'lesson.check("backoff", lambda number: min(2 ** (number - 1), 30))'


@pytest.fixture
def open_course(page, tmp_path):
    """Return a context manager that starts the server, opens its URL and yields the home."""
    env = os.environ | {"JUPYTER_DATA_DIR": str(tmp_path / "data")}
    page.set_default_timeout(TIMEOUT_MILLISECONDS)
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)

    @contextmanager
    def run_session(root):
        with run_lab_server(root, env=env) as url:
            page.goto(url)
            expect(page.locator("#cs-continue")).to_be_focused()
            yield page.locator(".cs-home")

    yield run_session
    expect.set_options(timeout=None)


def wait_until_idle(page):
    expect(page.get_by_text("| Idle").first).to_be_visible()


def run_active_cell(page, source):
    """Replace the source of the active cell, run it, and return its output area."""
    cell = page.locator(".jp-Notebook:visible .jp-Cell.jp-mod-active")
    cell.locator(".cm-content").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(source)
    page.keyboard.press("Control+Enter")
    return cell.locator(".jp-OutputArea")


def get_cell(page, text):
    return page.locator(".jp-Notebook:visible .jp-CodeCell").filter(has_text=text)


def test_answer_survives_a_stop_a_restore_and_an_export(page, open_course, tmp_path):
    root = tmp_path / "my course 课程"
    notebook_path = root / "exercises" / f"{LESSON}.ipynb"
    page.set_viewport_size({"width": 1280, "height": 2000})  # Only visible cells are rendered.

    def block_saves(route):
        if route.request.method != "PUT":  # A save stays pending, so it never reaches the disk.
            route.continue_()

    with open_course(root) as home:
        page.keyboard.press("Enter")
        expect(page.get_by_role("tab", name="00 Lesson")).to_be_visible()
        page.get_by_role("tab", name="Course home").click()
        home.locator("#cs-exercises-08").click()
        expect(page.get_by_role("tab", name="08 Exercises")).to_be_visible()
        wait_until_idle(page)

        get_cell(page, 'lesson.check("backoff"').locator(".cm-content").click()
        expect(run_active_cell(page, "a = “b”")).to_have_text(
            'Line 1 has the curly quotation mark “: type a straight " there.'
        )
        expect(run_active_cell(page, "lesson.hint('backoff')")).to_contain_text(
            "Run the set-up cell"
        )
        get_cell(page, "lesson = start(").locator(".cm-content").click()
        page.keyboard.press("Control+Enter")
        while "lesson.hint('backoff')" not in notebook_path.read_text(encoding="utf-8"):
            page.wait_for_timeout(100)  # Running a cell saves the notebook.

        page.route("**/api/contents/**", block_saves)
        get_cell(page, "lesson.hint(").locator(".cm-content").click()
        expect(run_active_cell(page, ANSWER)).to_contain_text("Passed")
        wait_until_idle(page)
    assert "lambda number" not in notebook_path.read_text(encoding="utf-8")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    page.unroute_all(behavior="ignoreErrors")

    with open_course(root) as home:
        expect(home.locator("#cs-destination")).to_contain_text("08 · ")
        expect(home.locator("#cs-exercises-08")).to_contain_text("1 of")
        page.keyboard.press("Enter")
        expect(page.locator(".jp-Notebook:visible .jp-mod-active")).to_contain_text("2. ")
        wait_until_idle(page)
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        expect(get_cell(page, ANSWER)).to_contain_text("Passed")
        expect(page.locator(".jp-Notebook:visible .jp-mod-active")).to_contain_text("2. ")

        page.goto(page.url.split("/lab")[0] + "/lab/tree/notebooks/08_retries.ipynb")
        tabs = page.locator("#jp-main-dock-panel .lm-TabBar-tab")
        expect(tabs.first).to_have_text("Course home")
        expect(page.get_by_role("tab", name="08 Lesson", selected=True)).to_be_visible()
        expect(home.locator("#cs-continue")).to_be_hidden()
        page.get_by_role("tab", name="Course home").click()
        home.locator("#cs-exercises-08").click()

        get_cell(page, "lesson = start(").locator(".cm-content").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text("spoiled = 1")
        page.get_by_role("tab", name="Course home").click()
        home.get_by_label("Notebook", exact=True).select_option(f"exercises/{LESSON}.ipynb")
        home.get_by_role("button", name="Restore").press("Enter")
        expect(home.locator("#cs-restore-status")).to_contain_text("backups/exercises/")
        page.get_by_role("tab", name="08 Exercises").click()
        expect(get_cell(page, "lesson = start(")).to_have_count(1)
        expect(get_cell(page, ANSWER)).to_have_count(1)
        assert any(b"spoiled = 1" in path.read_bytes() for path in root.glob("backups/*/*"))

        page.get_by_role("tab", name="Course home").click()
        home.get_by_label("Your name").fill("学员 1")
        with page.expect_download() as download:
            page.keyboard.press("Enter")
        export = read_export(download.value.path())
    assert (export.name, export.progress) == ("学员 1", {LESSON: {"backoff": "passed"}})
    assert export.progress == load_progress(root)[0]
    assert export.answers[f"exercises/{LESSON}"]["backoff"].value == ANSWER


@pytest.mark.skipif(sys.platform == "win32", reason="The command is for a POSIX shell.")
def test_terminal_opens_in_the_workspace_and_home_is_accessible(page, open_course, tmp_path):
    root = tmp_path / "workspace"
    with open_course(root) as home:
        page.get_by_role("menuitem", name="File", exact=True).click()
        for label in ("New", "Terminal"):
            page.locator(".lm-Menu").get_by_text(label, exact=True).click()
        page.locator(".jp-Terminal .xterm-screen").click()
        page.keyboard.type("callsheet progress --export from_terminal.json; touch finished\n")
        for _ in range(TIMEOUT_MILLISECONDS // 100):
            if (root / "finished").exists():
                break
            page.wait_for_timeout(100)
        assert json.loads((root / "from_terminal.json").read_bytes())["lessons"] == {}

        page.get_by_role("tab", name="Course home").click()
        assert Axe().run(page, context=".cs-home").response["violations"] == []
        page.get_by_role("menuitem", name="Settings", exact=True).click()
        for label in ("Theme", "JupyterLab Dark"):
            page.locator(".lm-Menu").get_by_text(label, exact=True).click()
        expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
        expect(page.locator("#jupyterlab-splash")).to_have_count(0)
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("document.querySelector('.cs-home').clientWidth > 300")
        assert home.evaluate("node => node.scrollWidth <= node.clientWidth")
        assert Axe().run(page, context=".cs-home").response["violations"] == []


def test_run_all_waits_for_the_kernel_session(page, open_course, tmp_path):
    held_routes = []

    def hold_session_creation(route):
        if route.request.method == "POST":
            held_routes.append(route)
        else:
            route.continue_()

    with open_course(tmp_path / "workspace") as home:
        page.route(lambda url: "/api/sessions" in url, hold_session_creation)
        with page.expect_request(
            lambda request: "/api/sessions" in request.url and request.post_data
        ):
            home.locator("#cs-exercises-00").click()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu").get_by_text("Run All Cells", exact=True).click()
        held_routes.pop().continue_()
        expect(page.locator(".cs-widget").first).to_be_visible()


def test_switching_language_with_notebooks_open(page, open_course, tmp_path):
    root = tmp_path / "我的课程"
    page.set_viewport_size({"width": 1280, "height": 2000})  # Only visible cells are rendered.
    notebook = page.locator(".jp-Notebook:visible")

    def switch_language(language, home_title):
        page.locator("#jp-main-dock-panel .lm-TabBar-tab").first.click()
        with page.expect_navigation():
            page.locator(f"#cs-language-{language}").click()
        page.get_by_role("tab", name=home_title).click()

    def run_all_cells(menu, item):
        page.get_by_role("menuitem", name=menu, exact=True).click()
        page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    with open_course(root) as home:
        home.locator("#cs-exercises-00").click()
        wait_until_idle(page)
        run_all_cells("Run", "Run All Cells")
        widget = notebook.locator(".cs-widget").first
        widget.get_by_label("200").check()
        widget.get_by_role("button", name="Check").click()
        expect(widget).to_contain_text("Passed")
        page.get_by_role("tab", name="Course home").click()
        home.locator("#cs-exercises-08").click()
        get_cell(page, 'lesson.check("backoff"').locator(".cm-content").click()
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.insert_text(ANSWER)  # It is neither run nor saved.

        switch_language("zh", "课程主页")
        expect(home.locator("#cs-exercises-00")).to_contain_text("练习：1 / 3")
        assert Axe().run(page, context=".cs-home").response["violations"] == []
        page.get_by_role("tab", name="08 练习").click()
        expect(get_cell(page, ANSWER)).to_be_visible()
        expect(notebook.locator("h1")).to_contain_text("重试")
        page.get_by_role("tab", name="00 练习").click()
        run_all_cells("运行", "运行所有单元格")
        expect(widget).to_contain_text("已通过")
        expect(widget).to_have_attribute("lang", "zh-CN")

        page.get_by_role("tab", name="课程主页").click()
        home.locator("#cs-lesson-00").click()
        notebook.get_by_role("link", name="状态码").click()
        heading = page.locator(".jp-MarkdownViewer h2").filter(has_text="状态码").first
        expect(heading).to_be_in_viewport()
        page.locator(".jp-MarkdownViewer").get_by_role("link", name="幂等键").first.click()
        heading = page.locator(".jp-MarkdownViewer h2").filter(has_text="Idempotency key")
        expect(heading).to_be_in_viewport()

    with open_course(root) as home:  # The workspace remembers its language.
        expect(home.locator("#cs-continue")).to_have_text("继续学习")
        switch_language("en", "Course home")
        expect(page.get_by_role("menuitem", name="Run", exact=True)).to_be_visible()
        home.locator("#cs-exercises-08").click()
        expect(notebook.locator("h1")).to_contain_text("Exercises")
        expect(get_cell(page, ANSWER)).to_be_visible()
