"""The reading pages in both languages, and the browser course behind `python3 start.py serve`."""

import re
import zipfile
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

import usb_kit
from support.browser import find_browser
from support.lite import TIMEOUT_MILLISECONDS, LitePage, expect_text
from support.site_server import run_site_server
from support.static_host import (
    CHROMIUM_ARGUMENTS,
    HOST_NAME,
    record_other_origins,
    run_static_host,
)

pytestmark = pytest.mark.xdist_group("site")

PREFIX = "/team/course/"
LESSON = "notebooks/00_start_here"
REMOTE_RESOURCE = re.compile(
    r"""<(?:script|link|img|iframe|source|video|audio)\b[^>]*\b(?:src|href)=["']?(?:https?:)?//"""
    r"""|(?:@import\s+|url\()["']?(?:https?:)?//"""
)


@pytest.fixture
def context():
    options = {"executable_path": find_browser(), "args": CHROMIUM_ARGUMENTS}
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        context = browser.new_context(viewport={"width": 1280, "height": 2400})
        context.set_default_timeout(TIMEOUT_MILLISECONDS)
        yield context


def list_reading_pages(site):
    directories = [site, *(site / name for name in ("notebooks", "exercises", "solutions"))]
    return sorted(path.relative_to(site) for each in directories for path in each.glob("*.html"))


def test_each_page_links_to_its_translation_and_its_runnable_lesson(built_site):
    names = list_reading_pages(built_site)
    assert len(names) > 60 and names == list_reading_pages(built_site / "zh")
    for name in names:
        pages = {"en": built_site / name, "zh": built_site / "zh" / name}
        for language, other in [("en", "zh"), ("zh", "en")]:
            html = pages[language].read_text(encoding="utf-8")
            [target] = re.findall(r'<a href="([^"]+)" hreflang=', html)
            assert (pages[language].parent / target).resolve() == pages[other]
            if name.stem[:2].isdigit():
                assert f"?path={name.with_suffix('.ipynb')}&amp;lang={language}" in html
            assert not REMOTE_RESOURCE.search(html), name


def test_chinese_pages_have_chinese_theme_text_and_glossary_links(built_site):
    html = (built_site / f"zh/{LESSON}.html").read_text(encoding="utf-8")
    assert 'lang="zh-CN"' in html and "本页目录" in html
    assert not re.search("On this page|Back to top|Skip to content|Toggle |Made with|>Next<", html)
    glossary = (built_site / "zh/notebooks/glossary.html").read_text(encoding="utf-8")
    anchors = {unquote(anchor) for anchor in re.findall(r'glossary\.html#([^"]+)"', html)}
    assert anchors and anchors <= set(re.findall(r'id="([^"]+)"', glossary))


def test_search_finds_chinese_words_and_the_switch_keeps_the_page(built_site, context):
    with run_static_host({PREFIX: built_site}) as host:
        other_origin_urls, page = record_other_origins(context, host), context.new_page()

        def search_pages(query):
            page.goto(host.get_url(f"{PREFIX}zh/search.html?q={query}"))
            page.locator(".search-summary:not(:empty)").wait_for()
            urls = page.locator("ul.search a").evaluate_all("links => links.map(a => a.href)")
            return {urlsplit(url).path.removeprefix(f"{PREFIX}zh/") for url in urls}

        for query in ("幂等", "幂等键", "限流 ４２９"):
            assert "notebooks/glossary.html" in search_pages(query)
        assert search_pages("键等幂") == set()
        assert f"{LESSON}.html" in search_pages("订单")
        page.goto(host.get_url(f"{PREFIX}zh/{LESSON}.html"))
        page.get_by_role("link", name="English").click()
        expect(page).to_have_url(host.get_url(f"{PREFIX}{LESSON}.html"))
    assert other_origin_urls == []


def test_a_room_goes_from_the_front_page_to_a_running_lesson(built_site, context):
    with run_site_server(built_site) as port:
        tab = LitePage(context, f"http://{HOST_NAME}:{port}/")
        tab.page.goto(tab.site_url)
        assert tab.page.evaluate("isSecureContext") is False
        expect(tab.page.locator(".start-cards a")).to_have_count(2)
        tab.page.locator(f'article a[href="{LESSON}.html"]').click()
        tab.page.get_by_role("link", name="Run this page in your browser").click()
        tab.wait_for_application()
        tab.run_all_cells()
        tab.notebook.locator(".cs-widget").first.wait_for()
        expect_text(tab.notebook, "A1234")


def test_the_site_of_a_kit_without_solutions_has_none_in_any_language(tmp_path):
    usb_kit.build_site(tmp_path / "site", include_solutions=False)
    names = [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*")]
    for wheel in tmp_path.rglob("callsheet*.whl"):
        with zipfile.ZipFile(wheel) as archive:
            names += archive.namelist()
    assert f"site/zh/{LESSON}.html" in names and any("material/" in name for name in names)
    assert [name for name in names if "solutions/" in name] == []
