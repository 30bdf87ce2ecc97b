import pytest

from callsheet._numbers import AmbiguousNumberError, parse_quantity


@pytest.mark.parametrize(
    ("text", "units", "expected"),
    [
        ("5千", [], 5000),
        ("1.5 万", [], 15_000),
        ("１２，０００", [], 12_000),
        ("2。5", [], 2.5),
        ("3千万", [], 30_000_000),
        ("1万5千", [], 15_000),
        ("3千500", [], 3500),
        ("一万零五", [], 10_005),
        ("两千五百", [], 2500),
        ("十五", [], 15),
        ("一百二十三", [], 123),
        ("3秒", ["milliseconds"], 3000),
        ("两分钟。", ["seconds"], 120),
        ("1个小时", ["秒"], 3600),
        ("300 ms", ["秒"], 0.3),
        ("1 s", ["minutes"], pytest.approx(1 / 60)),
        ("第3次", ["attempts"], 3),
        ("4次调用", ["calls"], 4),
        ("74欧元", ["euros", "€"], 74),
        ("零", [], 0),
        ("74元", ["euros", "€"], None),
        ("3秒", ["calls"], None),
        ("1分30秒", ["seconds"], None),
        ("三四", [], None),
        ("3、4", [], None),
        ("十几", [], None),
        ("1万多", [], None),
        ("万", [], None),
        ("5万6万", [], None),
    ],
)
def test_chinese_numerals_and_units_are_parsed(text, units, expected):
    assert parse_quantity(text, units) == expected


@pytest.mark.parametrize(
    ("text", "readings"),
    [("1万5", "10005 or 15000"), ("一百二", "102 or 120"), ("1,0000", "1 or 10000")],
)
def test_a_numeral_with_two_readings_names_both(text, readings):
    with pytest.raises(AmbiguousNumberError, match=readings):
        parse_quantity(text)
