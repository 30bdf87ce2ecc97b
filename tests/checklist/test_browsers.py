"""The form, its report and the offline page, in Chromium and in Firefox."""

import json
import re
import shutil
import subprocess
import unicodedata
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.base import AXE_SCRIPT

from callsheet import review
from support.browser_tabs import ChromiumTab, launch_chromium, launch_firefox
from support.review_form import (
    enter_answer,
    enter_answers,
    format_selector,
    get_verdict,
    paste_input,
    run_form_server,
)

OFFLINE_URL = (Path(__file__).parents[2] / "docs" / "checklist.html").as_uri()
TOKEN = "f3a9c2e71b8d4056a7c1"
READ = f"curl https://shop.example/v1/orders/A1 -H 'Authorization: Bearer {TOKEN}'"
REFUND = "curl https://shop.example/v1/refunds -d order=A1"
STORED_DATA = """(async () => {
    const request = (each) => new Promise((done) => (each.onsuccess = () => done(each.result)));
    const database = await request(indexedDB.open("callsheet-review"));
    const sources = await request(database.transaction("sources").objectStore("sources").getAll());
    return JSON.stringify([sources, {...localStorage}, {...sessionStorage}, location.href]);
})()"""


@pytest.fixture(
    scope="module", params=[launch_chromium, launch_firefox], ids=["chromium", "firefox"]
)
def open_isolated_tab(request):
    with request.param() as factory:
        yield factory


@pytest.fixture
def tab(open_isolated_tab):
    with open_isolated_tab() as tab:
        yield tab


@pytest.fixture(scope="module")
def url():
    with run_form_server() as url:
        yield url


def assert_accessible(tab):
    tab.evaluate(f"(() => {{ {AXE_SCRIPT}\n}})()")
    violations = tab.evaluate("axe.run({resultTypes: ['violations']}).then((r) => r.violations)")
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []


def print_as_text(tab):
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext, from poppler, is not installed.")
    output = subprocess.run(["pdftotext", "-", "-"], input=tab.print_pdf(), capture_output=True)
    return " ".join(output.stdout.decode().split())


def get_text_value(tab, key):
    return tab.get_property(format_selector(key, ":is(input, textarea)"), "value")


def wait_for_checked(tab, key, value):
    tab.wait_for_element(format_selector(key, f'[value="{value}"]:checked'))


def test_from_two_pastes_to_a_printed_ready_report(tab, url, ready_answers, tmp_path):
    tab.navigate(url)
    tab.type_text("#name", "Refunds")
    assert paste_input(tab, f"Here you go: {READ}") == "blocked"
    tab.click(".source .problem input")
    assert paste_input(tab, REFUND) == "gaps"
    assert "could happen twice" in tab.get_property(".risks li", "textContent")
    assert_accessible(tab)

    asked_by_file = ("changes_data", "authentication", "response_chars")
    answers = {key: value for key, value in ready_answers.items() if key not in asked_by_file}
    enter_answers(tab, {"only_these_calls": True} | answers)
    enter_answer(tab, "notes.undo", "<b>Zoë</b> is told")
    sample = json.dumps([{"customer": "Private Person"}] * 3, indent=2)
    tab.set_value("#sample", sample)
    tab.wait_for_element("#verdict.ready")
    assert get_text_value(tab, "response_chars") == str(len(sample))

    report, saved = (tab.download_text(f"[data-export={format}]") for format in ("html", "yaml"))
    assert review(saved).render("html") == report
    stored_data = tab.evaluate(STORED_DATA)
    assert "/v1/refunds" in stored_data and "Private Person" not in stored_data
    assert TOKEN not in stored_data + report + saved + tab.get_property("#pasted", "value")
    resources = tab.evaluate("performance.getEntriesByType('resource').map((each) => each.name)")
    assert all(resource.startswith(url) for resource in resources)
    printed = print_as_text(tab)
    assert all(text in printed for text in ("Review of Refunds", "<b>Zoë</b>", "retries run out"))
    assert "Add to the review" not in printed

    tab.type_text(format_selector("calls_per_task", "input"), "x")
    assert get_verdict(tab) == "none" and "Ready" not in tab.get_property("body", "innerText")

    (tmp_path / "saved.yaml").write_text(saved, encoding="utf-8")
    tab.click("#new-review")
    tab.upload_file("#file", tmp_path / "saved.yaml")
    tab.wait_for_element("#verdict.ready")

    (tmp_path / "report.html").write_text(report, encoding="utf-8")
    tab.navigate((tmp_path / "report.html").as_uri())
    assert_accessible(tab)
    assert "Review of Refunds" in print_as_text(tab)


def test_answers_survive_a_reload_back_and_a_server_restart(tab):
    with run_form_server() as url:
        tab.navigate(url)
        paste_input(tab, REFUND)
        enter_answer(tab, "repeat_safe", False)
        enter_answer(tab, "notes.errors", "Ask Ana")
        tab.reload()
        assert get_verdict(tab) == "blocked"
        tab.navigate(OFFLINE_URL)
        tab.go_back()
        assert (get_verdict(tab), get_text_value(tab, "notes.errors")) == ("blocked", "Ask Ana")
    enter_answer(tab, "latency_ms", 850)
    tab.wait_for_element("#verdict.none")
    with run_form_server(urlsplit(url).port):
        assert get_verdict(tab) == "blocked"
        new_tab = tab.open_tab()
        new_tab.navigate(url)
        assert (get_verdict(new_tab), get_text_value(new_tab, "latency_ms")) == ("blocked", "850")
        assert "POST /v1/refunds" in new_tab.get_property("#report", "textContent")


@pytest.mark.parametrize("is_offline", [False, True], ids=["form", "offline"])
def test_two_tabs_keep_each_others_answers_and_reviews(tab, url, is_offline):
    page_url = OFFLINE_URL if is_offline else url
    tab.navigate(page_url)
    other_tab = tab.open_tab()
    other_tab.navigate(page_url)
    tab.type_text("#name", "First")
    enter_answer(tab, "trimmed", True)
    enter_answer(other_tab, "personal_fields", ["name", "health"])
    wait_for_checked(tab, "personal_fields", "health")
    enter_answer(tab, "notes.authentication", f"It is {TOKEN}")
    assert TOKEN[:16] not in tab.evaluate("JSON.stringify({...localStorage})")

    other_tab.click("#new-review")
    other_tab.type_text("#name", "Second")
    enter_answer(other_tab, "trimmed", False)
    tab.reload()
    wait_for_checked(tab, "trimmed", "true")
    wait_for_checked(tab, "personal_fields", "health")
    tab.set_value("#reviews", tab.get_property("#reviews option:nth-child(2)", "value"))
    wait_for_checked(tab, "trimmed", "false")
    wait_for_checked(tab, "personal_fields", "unknown")
    assert tab.get_property("#name", "value") == "Second"
    tab.click("#delete-review")
    wait_for_checked(tab, "trimmed", "true")
    assert tab.get_property("#reviews", "textContent") == "First"


def test_unread_text_gives_no_verdict_and_a_typed_size_is_kept(tab, url):
    tab.navigate(url)
    enter_answer(tab, "response_chars", 90_000)
    tab.set_value("#sample", "id,name\n1,Ana\n")
    tab.wait_for_element("#sample-actions button")
    assert get_text_value(tab, "response_chars") == "90000"
    tab.click("#sample-actions button")
    assert get_text_value(tab, "response_chars") == "14"
    tab.set_value("#pasted", REFUND)
    assert get_verdict(tab) == "none"
    tab.click("[data-export=html]")
    tab.wait_for_element("#export-problem")


def test_the_offline_page_imports_prints_and_exports_its_answers(tab, ready_answers):
    tab.navigate(OFFLINE_URL)
    free_text = {"version": 1, "answers": {"feature": "Old", "undo": "<i>Within a day</i>"}}
    tab.evaluate(
        f"localStorage.setItem('callsheet-checklist', {json.dumps(json.dumps(free_text))})"
    )
    tab.reload()
    assert get_text_value(tab, "notes.undo") == "<i>Within a day</i>"
    assert "be undone?" in tab.get_property("#message", "value")
    assert_accessible(tab)
    enter_answer(tab, "changes_data", False)
    assert "be undone?" not in tab.get_property("#message", "value")
    enter_answers(tab, {"changes_data": True} | ready_answers)
    assert tab.get_property("#message", "value") == "Nothing is left to ask."
    printed = print_as_text(tab)
    assert all(text in printed for text in ("<i>Within a day</i>", "60 calls a minute", "no rules"))
    assert review(tab.download_text("#save")).verdict == "ready"


@pytest.mark.parametrize("is_offline", [False, True], ids=["form", "offline"])
def test_switching_the_language_keeps_chinese_answers(tab, url, is_offline):
    tab.navigate(OFFLINE_URL if is_offline else url)
    tab.set_value("#name", "退款助手")
    enter_answer(tab, "trimmed", True)
    tab.set_value(format_selector("latency_ms", "input"), "３秒")
    tab.set_value(format_selector("rate_limit", "input"), "每分钟5千次")
    if not is_offline:
        tab.set_value("#pasted", "还没加入")
    tab.click("#language")
    wait_for_checked(tab, "trimmed", "true")
    assert tab.evaluate("document.documentElement.lang") == "zh-CN"
    if not is_offline:
        assert tab.get_property("#pasted", "value") == "还没加入"
    tab.reload()
    assert get_text_value(tab, "latency_ms") == "３秒"
    assert re.findall("[A-Za-z]+ [a-z]+ [a-z]+", tab.get_property("body", "innerText")) == []
    assert_accessible(tab)
    saved = review(tab.download_text("#save" if is_offline else "[data-export=yaml]"))
    [context] = saved.contexts
    assert (context.name, context.answers.latency_ms) == ("退款助手", 3000)
    assert context.get_amounts("rate_limit") == ((5000, "minute"),)
    printed = unicodedata.normalize("NFKC", print_as_text(tab)).replace(" ", "")
    if isinstance(tab, ChromiumTab):
        assert "退款助手" in printed and "响应会先精简" in printed
    else:  # Firefox draws every glyph, but its PDF maps only some of them back to text.
        fonts = subprocess.run(["pdffonts", "-"], input=tab.print_pdf(), capture_output=True)
        assert b"CJK" in fonts.stdout and re.search("[一-鿿]{4}", printed)


def test_text_that_an_input_method_is_composing_is_not_an_answer(tab, url):
    if not isinstance(tab, ChromiumTab):
        pytest.skip("Only Chromium's protocol can drive an input method.")
    tab.navigate(f"{url}?lang=zh")
    get_verdict(tab)
    tab.type_text(format_selector("latency_ms", "input"), "3")
    session = tab.page.context.new_cdp_session(tab.page)
    session.send(
        "Input.imeSetComposition", {"text": "miao", "selectionStart": 4, "selectionEnd": 4}
    )
    enter_key = {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229}
    session.send("Input.dispatchKeyEvent", enter_key)
    assert (get_verdict(tab), get_text_value(tab, "latency_ms")) == ("gaps", "3miao")
    session.send("Input.insertText", {"text": "秒"})
    assert (get_verdict(tab), get_text_value(tab, "latency_ms")) == ("gaps", "3秒")
    assert "3,000 毫秒" in tab.get_property("#report", "textContent")
