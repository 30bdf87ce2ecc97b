"""Language selection, and translation at run time."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from callsheet import _i18n
from callsheet._i18n import UnknownLanguageError, get_language, join_list, use_language
from translations.catalogs import compile_messages

LESSON_FILE = "callsheet/course/lessons/_l08_retries.py"
REVIEW_FILE = "callsheet/checklist/_rules.py"
CATALOGS = {
    "08_retries": {
        "Fix": "修正",
        "noun\x04Fix": "整改",
        "Page {number} repeats {cursor}.": "{cursor} 在第 {number} 页重复了。",
        "{count} request\x00": "{count} 个请求",
        "GET /orders/{id} took {share}": "GET /orders/{id} 占 {share}",
    },
    "review": {"Fix": "整改"},
}


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    """Return a function that evaluates an expression as if it were in the file `path`."""
    for name, messages in CATALOGS.items():
        (tmp_path / name).write_bytes(compile_messages(messages))
    monkeypatch.setattr(_i18n, "get_compiled_catalog_path", lambda name, language: tmp_path / name)
    _i18n._load_catalog.cache_clear()
    yield lambda source, path=LESSON_FILE, **names: eval(
        compile(source, path, "eval"), vars(_i18n) | names
    )
    _i18n._load_catalog.cache_clear()


@pytest.mark.parametrize(
    ("source", "english", "chinese"),
    [
        ('_("Fix")', "Fix", "修正"),
        ('_("")', "", ""),
        ('_("Not in the catalog")', "Not in the catalog", "Not in the catalog"),
        ('pgettext("noun", "Fix")', "Fix", "整改"),
        (
            '_(t"Page {number:,} repeats {cursor!r}.")',
            "Page 1,200 repeats '{number} %s'.",
            "'{number} %s' 在第 1,200 页重复了。",
        ),
        (
            '_("Page {number} repeats {cursor}.", cursor=cursor, number=2)',
            "Page 2 repeats {number} %s.",
            "{number} %s 在第 2 页重复了。",
        ),
        (
            '_(t"GET /orders/{{id}} took {share:.0%}")',
            "GET /orders/{id} took 25%",
            "GET /orders/{id} 占 25%",
        ),
        ('ngettext(t"{count} request", t"{count} requests", count)', "1 request", "1 个请求"),
        ('ngettext("{count} request", "{count} requests", 0, count=0)', "0 requests", "0 个请求"),
    ],
)
def test_message_is_rendered_in_each_language(evaluate, source, english, chinese):
    names = {"number": 1200, "cursor": "{number} %s", "share": 0.25, "count": 1}
    assert evaluate(source, **names) == english
    with use_language("zh"):
        assert evaluate(source, **names) == chinese


def test_message_uses_the_catalog_of_the_file_that_marks_it(evaluate):
    constant = evaluate('N_("Fix")', LESSON_FILE)
    with use_language("zh"):
        assert evaluate('_("Fix")', REVIEW_FILE) == "整改"
        assert evaluate('_("Fix")', REVIEW_FILE.replace("/", "\\")) == "整改"
        assert evaluate("_(constant)", REVIEW_FILE, constant=constant) == "修正"
        assert evaluate('_("Fix")', "callsheet/course/lab.py") == "Fix"
    assert constant == "Fix"


@pytest.mark.parametrize("name", ["zh", "ZH", "zh-CN", "zh_CN.UTF-8", "zh-Hans", " 中文 "])
def test_spellings_of_chinese(monkeypatch, name):
    monkeypatch.setenv("CALLSHEET_LANG", name)
    assert get_language() == "zh"


@pytest.mark.parametrize("name", ["fr", "zh-TW", "zhx", "../zh"])
def test_unknown_language_is_an_error_that_names_the_variable(monkeypatch, name):
    monkeypatch.setenv("CALLSHEET_LANG", name)
    with pytest.raises(UnknownLanguageError, match=f"CALLSHEET_LANG must be en .*'{name}'"):
        get_language()


def test_context_overrides_the_environment_in_one_thread(monkeypatch):
    monkeypatch.setenv("CALLSHEET_LANG", "zh")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(get_language).result()
        with use_language("en_US"):
            assert (get_language(), pool.submit(get_language).result()) == ("en", "zh")
    assert get_language() == "zh"


def test_lists_use_the_punctuation_of_the_language():
    assert [join_list("abc", "or"), join_list("a", "and"), join_list("")] == ["a, b or c", "a", ""]
    with use_language("zh"):
        assert join_list("abc", "and") == "a、b 和 c"


def test_english_imports_no_translation_library_and_reads_no_catalog():
    code = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
from callsheet.course import show
from callsheet.course._catalog import list_lesson_summaries
show.scorecard([("a", True, "b")]), list_lesson_summaries()
print([path for path in opened if path.endswith(".mo")], {"babel", "gettext"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[] set()\n"
