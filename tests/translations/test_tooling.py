"""Extraction, catalog updates, and the checks that CI relies on."""

import json
import re

import pytest

from callsheet._i18n import use_language
from callsheet.course import show
from callsheet.course.show import _labels
from translations.catalogs import TranslationCatalog, set_entry_string
from translations.documents import EDITION_DIRECTORY
from translations.markdown import (
    LINK_TARGET,
    build_jupyter_anchor,
    iter_blocks,
    list_headings,
    translate_markdown,
)
from translations.messages import ROOT, ExtractionError, SourceMessage
from translations.notebook_text import extract_notebook
from translations.source_code import extract_javascript, extract_jinja, extract_python
from translations.validation import find_translation_errors

MARKDOWN = """\
## A heading

A paragraph
on two lines.

1. An item
   - A nested item

> A quotation

| Name | `code` |
|---|---|
| `a` | 1 |

```python
print("Never translated")
```
"""


def extract_texts(extract, path, source):
    path.write_text(source, encoding="utf-8")
    return [message.text for message in extract(path)]


def test_markdown_is_translated_block_by_block():
    texts = [block.text for block in iter_blocks(MARKDOWN)]
    assert texts == [
        "A heading",
        "A paragraph on two lines.",
        "An item",
        "A nested item",
        "A quotation",
        "| Name | `code` |",
    ]
    expected = MARKDOWN.replace("paragraph\n", "paragraph ")
    for text in texts:
        expected = expected.replace(text, text.upper())
    assert translate_markdown(MARKDOWN, str.upper) == expected


def test_python_jinja_and_javascript_are_extracted(tmp_path):
    python = 'import _i18n\nX = N_("A")\n_(X)\n_(t"B {x.y!r:>4} " t"c")\npgettext("d", "E")'
    assert extract_texts(extract_python, tmp_path / "a.py", python) == ["A", "B {x.y} c", "E"]
    jinja = '{{ (_("A " "{n}") | safe).format(n=1) }}{{ ngettext("B", "Bs", n) }}{{ _(x) }}'
    assert extract_texts(extract_jinja, tmp_path / "a.html", jinja) == ["A {n}", "B"]
    script = 'f(_("A"), `<b>${_("B")}</b>`, "C");'
    assert extract_texts(extract_javascript, tmp_path / "a.js", script) == ["A", "B"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ('_(f"{x}")', "not an f-string"),
        ('_("a" + x)', "not an f-string"),
        ('_(t"{len(x)}")', "must be a name"),
        ('_(t"{x} {x!r}")', "two formats"),
        ("N_(x)", "takes literals"),
        ('def f():\n    a, _ = _("A")', "shadows"),
    ],
)
def test_marking_that_would_stay_english_is_refused(tmp_path, source, reason):
    with pytest.raises(ExtractionError, match=reason):
        extract_texts(extract_python, tmp_path / "a.py", f"import _i18n\n{source}")


def test_only_displayed_labels_are_extracted_and_translated(tmp_path, monkeypatch):
    source = (
        'rows = [{"Order": "A1234", "What happened": "Sent `GET` twice"}]\n'
        'unused = "Never displayed"\n'
        'picture = show.stack(show.table(rows, f"{len(rows)} rows"), show.json("Some data"))'
    )
    exec(source, names := {"show": show})
    output = {"data": {"text/html": names["picture"].html}}
    notebook = {"cells": [{"cell_type": "code", "source": source, "outputs": [output]}]}
    texts = extract_texts(extract_notebook, tmp_path / "a.ipynb", json.dumps(notebook))
    assert texts == ["Order", "What happened", "Sent `GET` twice", "{value1} rows"]

    messages = dict(zip(texts, ["订单", "经过", "`GET` 发了两次", "共 {value1} 行"], strict=True))
    monkeypatch.setattr(_labels, "_lesson_name", "90_example")
    monkeypatch.setattr(_labels, "get_label_messages", lambda name: messages)
    with use_language("zh"):
        exec(source, names)
    assert names["picture"].text == '共 1 行\n订单 | 经过\nA1234 | `GET` 发了两次\n\n"Some data"'


@pytest.mark.parametrize(
    ("english", "translation", "reason"),
    [
        ("Wait {seconds} s.", "等待 {second} 秒。", "placeholder 'seconds' is missing"),
        ("Wait.", "等待 {seconds} 秒。", "placeholder 'seconds' is not in English"),
        ("A [token](glossary.md#Token).", "[令牌](glossary.md#令牌)。", "link target"),
        ("Set `retries`.", "设置 `重试`。", "`retries` is missing"),
        ("<b>Done</b>", "<b>完成", "HTML tag"),
        ("**Note.** Then go.", "**注意。**然后继续。", "emphasis marker"),
        ("A **word** here", "一个**“词”**在这里", "emphasis marker"),
        ("| a | b |", "| 甲乙 |", "table cells"),
        ("First, go.", "1. 出发。", "starts with a list"),
        ("One line.", "一\n行。", "number of lines"),
    ],
)
def test_invalid_translation_is_reported(english, translation, reason):
    message = SourceMessage(english, "markdown", "a.md")
    assert reason in " ".join(find_translation_errors(message, translation))
    assert list(find_translation_errors(message, english)) == []


def test_changed_text_becomes_fuzzy_and_removed_text_obsolete(tmp_path):
    def load_catalog(*texts):
        messages = [SourceMessage(text, "runtime", "a.py") for text in texts]
        catalog = TranslationCatalog(tmp_path / "example.po", messages)
        catalog.compiled_path = tmp_path / "example.mo"
        return catalog

    def list_reasons(catalog):
        return [problem.reason for problem in catalog.find_problems()]

    catalog = load_catalog("Wait for 100% of 5 seconds.", "Stop.")
    catalog.update()
    assert list_reasons(catalog) == ["Not translated."] * 2
    for key, translation in zip(catalog.occurrences, ["等满 5 秒。", "停止。"], strict=True):
        set_entry_string(catalog.get_entry(key), translation)
    assert not catalog.is_compiled()
    catalog.save()
    assert catalog.is_compiled() and list_reasons(catalog) == []
    assert not re.search(r"\d{4}-\d\d|\.py:\d|format", catalog.path.read_text(encoding="utf-8"))

    catalog = load_catalog(changed_text := "Wait for 100% of 6 seconds.", "Stop.")
    assert list_reasons(catalog) == ["Not translated.", "The English text is gone (obsolete)."]
    assert not catalog.is_compiled()
    catalog.update()
    catalog.save()
    catalog = load_catalog(changed_text, "Stop.")
    assert list_reasons(catalog) == ["The English text has changed (fuzzy)."]
    assert [catalog.translate(changed_text), catalog.translate("Stop.")] == [changed_text, "停止。"]
    assert "等满 5 秒。" in catalog.path.read_text(encoding="utf-8")


def test_chinese_notebooks_have_the_english_code_and_working_links():
    glossary = (EDITION_DIRECTORY / "notebooks/glossary.md").read_text(encoding="utf-8")
    anchors = [build_jupyter_anchor(heading) for heading in list_headings(glossary)]
    assert len(set(anchors)) == len(anchors)
    paths = sorted(EDITION_DIRECTORY.glob("*/*.ipynb"))
    assert paths
    for path in paths:
        english_path = ROOT / path.relative_to(EDITION_DIRECTORY)
        editions = [json.loads(each.read_bytes())["cells"] for each in (english_path, path)]
        for english_cell, cell in zip(*editions, strict=True):
            source = "".join(cell["source"])
            if cell["cell_type"] == "code":
                assert source.replace(', language="zh"', "") == "".join(english_cell["source"])
                assert bool(cell["outputs"]) == bool(english_cell["outputs"]), path
                continue
            for target in LINK_TARGET.findall(source):
                file_name, _separator, anchor = target.partition("#")
                assert "://" in target or (path.parent / file_name).exists(), (path, target)
                assert "glossary" not in file_name or anchor in ["", *anchors], (path, target)
