"""The review in Chinese, and Chinese input in either language."""

import json
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from callsheet import Contract, ContractError, review
from callsheet._i18n import fill_placeholders, get_stored_messages, use_language
from callsheet._stored_text import translate_stored
from callsheet._text import get_display_width
from callsheet.checklist._form import ReviewForm
from callsheet.checklist._form_actions import run_action
from callsheet.checklist._rendering import TEXT_WIDTH
from callsheet.contract._review_fields import UnconfirmedText
from callsheet.contract._review_section import ANSWER_FIELDS

TOKEN = "f3a9c2e71b8d4056a7c1"
PASTE = f"""curl http://shop.example/v1/orders/A1 -H 'Authorization: Bearer {TOKEN}'
curl https://pay.example/v1/refunds -d order=A1
取消订单走 https://shop.example/v1/cancellations
"""
ENGLISH_PHRASE = re.compile(r"[A-Za-z]{2,} [a-z]{2,} [a-z]{2,}")


def call_action(form, action, body, language, **query):
    content = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    return json.loads(run_action(form, action, content, query | {"lang": language}).body)


def evaluate_answer(key, value, language="en"):
    """Return the form's message about `value`, or the contract that it saves."""
    form, entries = ReviewForm(), {f"answer//{key}": value}
    result = call_action(form, "export", {"entries": entries, "format": "yaml"}, language)
    return result["detail"] if isinstance(result, dict) else Contract.parse(result)


@pytest.fixture
def reports(build_ready_contract, review_answers):
    unsafe_answers = {"repeat_safe": False, "manual_check": False, "task_timeout": "none"}
    names = {"review.credential_owner": "支付团队", "review.escalate_to": "客服主管"}
    return [
        review(PASTE),
        review(build_ready_contract(names)),
        review(build_ready_contract(names | {"review.largest_write": "200 EUR"})),
        review({"name": "空白", "review": {}}),
        review_answers(**unsafe_answers, rate_limit="5/30 minutes", personal_fields=["health"]),
        review_answers(changes_data=False, tasks_per_hour=1, calls_per_task="1.000"),
    ]


def test_both_languages_give_the_same_verdict_and_json(reports):
    def summarize_report(report):
        keys = [question.keys for question in report.engineer_questions]
        return report.verdict, [risk.id for risk in report.risks], keys, report.render("json")

    expected = [summarize_report(report) for report in reports]
    with use_language("zh"):
        assert [summarize_report(report) for report in reports] == expected
        assert review(PASTE).render("json") == expected[0][-1]


@use_language("zh")
def test_a_chinese_report_has_no_english_sentence_and_fits_the_terminal(reports):
    for report in reports:
        markdown_html = MarkdownIt().enable("table").render(report.render("md"))
        assert "**" not in markdown_html
        for html in (markdown_html, report._repr_html_()):
            assert ENGLISH_PHRASE.findall(re.sub("<[^>]+>", "|", html)) == []
        lines = report.render().splitlines()
        assert max(map(get_display_width, lines)) <= TEXT_WIDTH
        assert [line for line in lines if line.lstrip().startswith(tuple("，。）"))] == []
        labels = re.findall(r"(?m)^  \[(?:据告知|强制执行)\] +", report.render())
        assert set(map(get_display_width, labels)) <= {13}


def test_what_the_form_stores_is_the_same_in_both_languages():
    results = {}
    for language in ("en", "zh"):
        form, entries, stored = ReviewForm(), {}, []
        for number, text in enumerate([PASTE, "请看附件"], 1):
            result = call_action(form, "load", text, language, label=f"Paste {number}")
            for source in result["sources"]:
                entries[f"source/{source.pop('id')}"] = len(entries)
                stored.append(source)
        saved = call_action(form, "export", {"entries": entries, "format": "yaml"}, language)
        results[language] = stored, saved
    assert results["zh"] == results["en"]
    view = call_action(form, "evaluate", {"entries": entries}, "zh")
    assert view["translations"]["Paste 2"] == "第 2 次粘贴"
    assert "第 1 次粘贴 第 3 行：</b>这一行有个 URL 没写方法" in view["report_html"]
    assert call_action(form, "evaluate", {"entries": entries}, "en")["translations"] == {}


@use_language("zh")
def test_a_contract_error_stays_english_until_it_is_displayed():
    with pytest.raises(ContractError) as error:
        review("name: x\nbase_url: https://a.example\ntimout: 3\n")
    assert "line 3: timout: This key is unknown." in str(error.value)
    expected = "这段文本 第 3 行：timout：不认识这个键。最接近的有效键是 'timeout'。"
    assert translate_stored(str(error.value)) == expected
    for text in ("line items: see, also", "a: " * 5000, ""):
        assert translate_stored(text) == text


@use_language("zh")
@pytest.mark.parametrize("catalog_name", ["review", "drill"])
def test_each_stored_message_is_recognised(catalog_name):
    messages = get_stored_messages(catalog_name, "zh")
    assert messages
    for english, chinese in messages.items():
        fields = {name: str(index) for index, name in enumerate(re.findall(r"{([\w.]+)}", english))}
        assert translate_stored(fill_placeholders(english, fields)) == fill_placeholders(
            chinese, fields
        )


def test_the_command_reads_a_chinese_path_and_explains_an_error_in_chinese(tmp_path):
    path = tmp_path / "售后 契约.yaml"
    command = [sys.executable, "-m", "callsheet", "review", str(path), "--lang", "zh"]
    path.write_bytes("name: 退款\nreview: {}".encode("gbk"))
    process = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert process.returncode == 2 and process.stderr.startswith(f"{path}：文件不是 UTF-8")


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("rate_limit", "每分钟60次", [(60, "minute")]),
        ("rate_limit", "６０次／分钟", [(60, "minute")]),
        ("rate_limit", "一分钟六十次", [(60, "minute")]),
        ("rate_limit", "每 10 秒 100 个请求", [(100, "10 seconds")]),
        (
            "rate_limit",
            "每秒10次，每天5，000次、每月10万次",
            [(10, "second"), (5000, "day"), (100_000, "month")],
        ),
        ("rate_limit", "不限", []),
        ("largest_write", "500元", [(500, "CNY")]),
        ("largest_write", "1.5万美元", [(15_000, "USD")]),
        ("largest_write", "1条记录", [(1, "records")]),
        ("task_timeout", "３０秒", [(30, "seconds")]),
        ("personal_fields", "name，email", ["name", "email"]),
    ],
)
def test_a_contract_takes_chinese_quantities(key, text, expected):
    field = ANSWER_FIELDS[key]
    assert list(field.parse(field.validate(text))) == expected


@pytest.mark.parametrize(
    ("key", "text"),
    [
        ("rate_limit", "60次"),
        ("rate_limit", "60 minutes"),
        ("rate_limit", "每天1万5次"),
        ("rate_limit", "每分钟60次左右"),
        ("rate_limit", "每分钟60次/小时"),
        ("largest_write", "1条"),
        ("largest_write", "200元以上需审批"),
    ],
)
def test_other_chinese_text_is_not_interpreted(key, text):
    assert ANSWER_FIELDS[key].parse(text) == UnconfirmedText(text)


def test_an_unconfirmed_chinese_rate_blocks_as_an_english_one_does(review_answers):
    for text in ("about 10 a minute", "大约每分钟10次", "大约每分钟十次"):
        assert review_answers(rate_limit=text).findings[0].rule == "unconfirmed-rate-limit"


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("latency_ms", "3秒", 3000),
        ("response_chars", "5千", 5000),
        ("tasks_per_minute", "每分钟２０个", 20),
        ("rate_limit", [{"amount": "每分钟60次", "unit": "minute"}], "60/minute"),
        ("rate_limit", [{"amount": "5万", "unit": "day"}], "50000/day"),
        ("largest_write", [{"amount": "200元", "unit": "CNY"}], "200 CNY"),
        ("credential_owner", "支付团队", "支付团队"),
    ],
)
def test_the_form_takes_chinese_input(key, value, expected):
    assert getattr(evaluate_answer(key, value).review, key) == expected


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("tasks_per_day", "1万5", "既可能是 10005，也可能是 15000"),
        ("latency_ms", "1。000", "既可能是 1，也可能是 1000"),
        ("tasks_per_minute", "每小时60个", "请只填一个数"),
        ("rate_limit", [{"amount": "每小时60次", "unit": "minute"}], "单位请在列表里选"),
        ("task_timeout", [{"amount": "2分钟", "unit": "seconds"}], "单位请在列表里选"),
    ],
)
def test_an_ambiguous_or_conflicting_value_gets_a_message(key, value, message):
    assert message in evaluate_answer(key, value, "zh")


@pytest.mark.parametrize("note", ["密钥：{}", "密码是{}，别外传", "我们的token：{}"])
def test_a_secret_with_a_chinese_label_is_removed(note, review_answers):
    report = review_answers(notes={"authentication": note.format(TOKEN)})
    assert report.findings[0].rule == "secret-in-file" and TOKEN not in report.render("json")


def test_a_read_with_the_chinese_title_of_a_write_is_questioned():
    item = {"name": "取消订单", "request": {"method": "GET", "url": "https://a.example/o/5/qx"}}
    report = review(json.dumps({"info": {"name": "商城", "_postman_id": "1"}, "item": [item]}))
    assert "named like a write" in report.questions[0].answer


@pytest.mark.parametrize(
    ("path", "expected_path"),
    [("/会员/积分", "/会员/积分"), ("/a%2Fb%E2%80%AE", "/a%2Fb%E2%80%AE"), ("/a%FF", "/a%FF")],
)
def test_a_report_decodes_only_the_non_ascii_words_of_a_path(tmp_path, path, expected_path):
    command_path = tmp_path / "命令.txt"
    command_path.write_text(f"curl https://shop.example{path}", encoding="utf-8")
    report = review(command_path)
    assert f"(GET {expected_path})" in report.render("md")


def test_the_error_for_a_missing_file_is_chinese(tmp_path):
    with pytest.raises(ContractError) as error_info:
        review(tmp_path / "积分助手.yaml")
    with use_language("zh"):
        assert translate_stored(str(error_info.value)).endswith("找不到这个文件。请检查文件名。")
