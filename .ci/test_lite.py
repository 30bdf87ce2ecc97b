"""The browser edition in Chromium: under a sub-path, on plain HTTP, with other origins blocked."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from browser_site.lite import build_lite, get_lesson_url
from browser_site.runtime import write_distribution
from callsheet.course._progress import NotebookProgress, SavedAnswer, load_progress, read_export
from callsheet.course.workspace import MATERIAL_DIRECTORIES, get_material_directory, sync
from support.browser import find_browser
from support.lite import TIMEOUT_MILLISECONDS, LitePage, expect_text
from support.static_host import CHROMIUM_ARGUMENTS, record_other_origins, run_static_host

pytestmark = pytest.mark.xdist_group("site")

PREFIX = "/team/course/"
PART_1_EXERCISES = "exercises/00_start_here.ipynb"
PART_2_EXERCISES = "exercises/08_retries.ipynb"
BACKOFF_CHECK = 'lesson.check("backoff"'
WRONG_ANSWER = 'lesson.check("backoff", lambda number: 1)'
ANSWER = 'lesson.check("backoff", lambda number: min(2 ** (number - 1), 30))'
ENDLESS_ANSWER = 'sum(iter(int, 1))\nlesson.check("github_wait", print)'
BLOCK_STORAGE_SCRIPT = """
for (const name of ["indexedDB", "localStorage", "sessionStorage"]) {
  const get = () => { throw new DOMException("Denied", "SecurityError"); };
  Object.defineProperty(window, name, { get });
}"""


@pytest.fixture(scope="module")
def browser():
    options = {"executable_path": find_browser(), "args": CHROMIUM_ARGUMENTS}
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        yield browser


@pytest.fixture
def host(built_site):
    with run_static_host({PREFIX: built_site, "/other/": built_site}) as host:
        yield host


@pytest.fixture
def context(browser, host):
    """A browser profile with nothing stored."""
    expect.set_options(timeout=TIMEOUT_MILLISECONDS)
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        other_origin_urls = record_other_origins(context, host)
        yield context
        assert other_origin_urls == []
    expect.set_options(timeout=None)


@pytest.fixture
def tab(context, host):
    return LitePage(context, host.get_url(PREFIX))


def run_callsheet(*arguments):
    command = [sys.executable, "-m", "callsheet", *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def pass_choice(tab, value):
    """Choose the radio button `value`, check it, and return its widget."""
    radio_selector = f'input[type=radio][value="{value}"]'
    widget = tab.notebook.locator(f".cs-widget:has({radio_selector})").first
    widget.locator(radio_selector).check()
    widget.locator("[data-action=submit]").click()
    expect_text(widget, "Passed")
    return widget


def test_part_1_lesson_survives_a_reload(tab, context, host):
    held_routes = []
    context.route("**/pyodide.asm.wasm*", lambda route: held_routes.append(route))
    tab.open()
    assert tab.page.evaluate("[isSecureContext, 'serviceWorker' in navigator]") == [False, False]
    expect(tab.page.locator("#cs-status")).to_contain_text("Starting Python")
    expect(tab.home.locator("#cs-continue")).to_have_text("Start")
    assert Axe().run(tab.page, context=".cs-home, #cs-status").response["violations"] == []
    while not held_routes:
        tab.page.wait_for_timeout(100)
    held_routes.pop().continue_()
    context.unroute_all()

    tab.home.locator("#cs-continue").click()
    tab.run_all_cells()
    expect(tab.notebook.locator(".cs-widget").first).to_be_visible()
    expect(tab.notebook.locator(".cs-preview").first).to_be_hidden()
    tab.notebook.get_by_role("link", name="API", exact=True).first.click()
    expect(tab.page.locator(".jp-MarkdownViewer h1")).to_contain_text("Glossary")
    tab.show_home().locator("#cs-exercises-00").click()
    tab.run_all_cells()
    pass_choice(tab, "200")

    tab.reload()
    tab.run_all_cells()
    widget = tab.notebook.locator(".cs-widget").first
    expect_text(widget, "Passed")
    expect(widget.locator('input[value="200"]')).to_be_checked()
    tab.notebook.get_by_role("link", name="the lesson").click()
    expect(tab.page.get_by_role("tab", name="00 Lesson", selected=True)).to_be_visible()
    expect_text(tab.show_home().locator("#cs-exercises-00"), "1 of 3")

    tab.page.goto(host.get_url("/other/lite/"))
    expect(tab.home.locator("#cs-exercises-00")).to_contain_text("0 of 3")


def test_failed_download_of_python_is_reported(tab, context):
    context.route("**/pyodide.asm.wasm*", lambda route: route.abort())
    tab.open()
    expect(tab.page.locator("#cs-status")).to_contain_text("The course could not start")
    expect(tab.page.get_by_role("button", name="Reload", exact=True)).to_be_visible()


def test_code_answers_survive_an_endless_loop_a_new_build_and_a_language_switch(
    tab, host, tmp_path
):
    tab.page.on("dialog", lambda dialog: dialog.accept())
    tab.page.goto(tab.site_url + get_lesson_url(PART_2_EXERCISES, "en"))
    tab.run_cell("lesson = start(")
    expect_text(tab.run_cell(BACKOFF_CHECK, WRONG_ANSWER), "Not yet")
    expect_text(tab.run_cell(BACKOFF_CHECK, ANSWER), "Passed")
    tab.run_cell('lesson.check("github_wait"', ENDLESS_ANSWER)
    expect(tab.find_cell("iter(int, 1)")).to_contain_text("[*]")
    tab.run_menu_command("Kernel", "kernelmenu:interrupt")
    expect(tab.page.get_by_role("button", name="Restart Python")).to_be_visible()

    material, new_site = tmp_path / "material", tmp_path / "site"
    for name in (*MATERIAL_DIRECTORIES, "zh"):
        shutil.copytree(get_material_directory() / name, material / name)
    notebook = json.loads((material / PART_2_EXERCISES).read_bytes())
    notebook["cells"][0]["source"] += ["\n\nA sentence of the new build."]
    (material / PART_2_EXERCISES).write_text(json.dumps(notebook), encoding="utf-8")
    build_lite(new_site, write_distribution(new_site / "pyodide"), material)
    host.directories[PREFIX] = new_site
    tab.reload()
    expect_text(tab.notebook, "A sentence of the new build.")
    expect(tab.find_cell(BACKOFF_CHECK)).to_contain_text(ANSWER)
    expect(tab.find_cell('check("github_wait"')).to_contain_text("iter(int, 1)")
    expect_text(tab.show_home(), "The course has been updated.")

    tab.home.locator("#cs-language-zh").click()
    expect(tab.page.get_by_role("menuitem", name="运行", exact=True)).to_be_visible()
    expect(tab.home.locator("#cs-exercises-08")).to_contain_text("1")
    tab.home.locator("#cs-exercises-08").click()
    tab.run_cell('language="zh"')
    expect_text(tab.run_cell(ANSWER), "已通过")


def test_two_tabs_keep_both_answers_and_the_file_moves_them_both_ways(tab, context, tmp_path):
    tabs = [tab, LitePage(context, tab.site_url)]
    for each in tabs:
        each.open(f"path={PART_1_EXERCISES}").run_all_cells()
    for each, value in zip(tabs, ("200", "paid"), strict=True):
        pass_choice(each, value)
        expect(each.page.locator(".jp-Dialog")).to_have_count(0)
    tabs[1].page.close()
    browser_file = shutil.copy(tab.export_progress("学员 1"), tmp_path / "browser.json")

    desktop = tmp_path / "desktop"
    sync(desktop)
    assert "New passes: 2. New answers: 2." in run_callsheet(
        "progress", desktop, "--import", browser_file
    )
    assert load_progress(desktop)[0] == {
        "00_start_here": {"status": "passed", "another_order": "passed"}
    }
    progress = NotebookProgress(desktop / "exercises", "08_retries")
    progress.save_answer("backoff", SavedAnswer("code", ANSWER))
    progress.save_states({"backoff": "passed"})
    desktop_file = tmp_path / "desktop.json"
    run_callsheet("progress", desktop, "--export", desktop_file, "--name", "学员 1")
    class_rows = run_callsheet("progress", browser_file, desktop_file, "--csv").splitlines()
    assert [row.partition(",")[0] for row in class_rows[1:]] == ["学员 1"]

    damaged_file = tmp_path / "damaged.json"
    damaged_file.write_bytes(desktop_file.read_bytes()[:-20])
    expect_text(tab.import_progress(damaged_file), "damaged.json is not a progress file")
    expect_text(tab.import_progress(desktop_file), "New passes: 1. New answers: 1.")
    expect(tab.home.locator("#cs-exercises-00")).to_contain_text("2 of 3")
    expect(tab.home.locator("#cs-exercises-08")).to_contain_text("1 of")
    tab.home.locator("#cs-exercises-08").click()
    expect(tab.find_cell(BACKOFF_CHECK)).to_contain_text(ANSWER)


def test_blocked_storage_is_reported_and_files_still_download(tab, context):
    context.add_init_script(BLOCK_STORAGE_SCRIPT)
    tab.open("path=notebooks/06_review_a_feature.ipynb")
    warning = tab.page.locator("#cs-storage-warning")
    expect(warning).to_contain_text("does not let the course store anything")
    tab.run_cell("lesson = start(")
    quiz = tab.run_cell('lesson.quiz("lost_response")')
    quiz.locator(".cs-question input").first.check()
    tab.run_cell('lesson.demo("close_gaps")')
    tab.run_cell('lesson.demo("save_report")').get_by_role("button", name="Save the report").click()
    with tab.page.expect_download() as download:
        tab.notebook.get_by_role("link", name="review-1.md").click()
    assert "**Gaps.**" in Path(download.value.path()).read_text(encoding="utf-8")

    warning.get_by_role("button", name="Export progress").click()
    expect(tab.home.locator("#cs-name")).to_be_focused()
    export = read_export(tab.export_progress("Learner"))
    assert list(export.answers["notebooks/06_review_a_feature"]) == ["quiz:lost_response"]


def test_full_storage_is_reported_and_work_is_saved_when_there_is_room(tab, context, host):
    session, origin = context.new_cdp_session(tab.page), host.get_url("")
    session.send("Storage.overrideQuotaForOrigin", {"origin": origin, "quotaSize": 20_000})
    tab.open(f"path={PART_1_EXERCISES}").run_all_cells()
    warning = tab.page.locator("#cs-storage-warning")
    pass_choice(tab, "200")
    expect(warning).to_contain_text("storage is full")
    session.send("Storage.overrideQuotaForOrigin", {"origin": origin})
    pass_choice(tab, "paid")
    expect(warning).to_be_hidden()
    tab.open()
    expect_text(tab.home.locator("#cs-exercises-00"), "2 of 3")
