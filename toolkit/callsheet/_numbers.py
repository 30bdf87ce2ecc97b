"""Parse a number as a person types it, in English or Chinese, with separators and a unit."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import cache

from callsheet._i18n import S_

PERIOD_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400}
PERIOD_SECONDS |= {"week": 7 * 86_400, "month": 30 * 86_400}
SECONDS_PER_UNIT = {"millisecond": Decimal("0.001")} | {
    period: Decimal(seconds) for period, seconds in PERIOD_SECONDS.items()
}

# The spellings of each unit besides its name. An English one also has a plural.
_UNIT_SPELLINGS = {
    "millisecond": "ms msec 毫秒",
    "second": "s sec 秒 秒钟",
    "minute": "min 分 分钟",
    "hour": "h hr 小时 个小时",
    "day": "天 日",
    "week": "周 星期 个星期",
    "month": "月 个月",
    "call": "request 次 个 次调用 个调用 次请求 个请求",
    "attempt": "次 次尝试",
    "task": "个 次 个任务",
    "character": "char 字 个字 字符 个字符",
    "page": "页",
    "record": "条 个 条记录",
    "message": "条 个 条消息",
    "°c": "度 摄氏度",
    "euro": "eur € 欧 欧元",
    "cny": "rmb 元 块 人民币 元人民币",
    "usd": "美元 美金",
    "gbp": "£ 英镑",
    "jpy": "日元",
    "hkd": "港元 港币",
}
_MULTIPLIER_EXPONENTS = {"亿": 8, "万": 4, "千": 3, "百": 2, "十": 1}
_CHINESE_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"两": 2}
_DIGITS = "0-9" + "".join([*_CHINESE_DIGITS, *_MULTIPLIER_EXPONENTS])

QUANTITY_PATTERN = (
    f"(每? ?[{_DIGITS}]{{0,6}} ?个?[秒分小天日周星月][钟时期]?|[^{_DIGITS}.,+-]*?) ?"
    f"([+-]?[{_DIGITS}., ]{{0,24}}[{_DIGITS}])\\.? ?(.*)"
)
"""The text before a numeral, the numeral, and the text after it. JavaScript uses it too."""
_GROUPED_NUMBER = r"[+-]?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?"


class AmbiguousNumberError(ValueError):
    """`text` has two readings. `translate_stored` translates the message."""

    def __init__(self, text: str, first_value: Decimal, second_value: Decimal) -> None:
        first, second = (f"{value.normalize():f}" for value in (first_value, second_value))
        super().__init__(S_(t"{text} could mean {first} or {second}. Write one of those."))


def normalize_text(text: str) -> str:
    """Return `text` in lower case, with ASCII in place of full-width digits and punctuation."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("。", ".")
    return " ".join(text.lower().split())


def parse_quantity(text: str, units: Sequence[str] = ()) -> int | float | None:
    """Return the number in `text`, or `None` unless it is one number with at most one known unit.

    `units` are the spellings of the expected unit. If that is a unit of time, `text` may use any
    unit of time, and is converted. A comma may be a decimal comma. Raises `AmbiguousNumberError`.
    """
    numeral, unit_text = split_quantity(text)
    number = parse_numeral(numeral, allows_decimal_comma=True)
    scale = get_unit_scale(unit_text.removeprefix("第").strip(), units)
    if number is None or scale is None:
        return None
    value = float(number * scale)
    return int(value) if value.is_integer() else value


def split_quantity(text: str) -> tuple[str, str]:
    """Return the numeral in `text`, or `""`, and the words around it: `每分钟 次`, `/min`."""
    if match := re.fullmatch(QUANTITY_PATTERN, normalize_text(text)):
        return match[2], f"{match[1]} {match[3]}".strip(" .")
    return "", ""


def parse_numeral(numeral: str, *, allows_decimal_comma: bool = False) -> Decimal | None:
    """Return the value of `numeral`, such as `2,500`, `1.5万` or `六十`, or `None` if it has none.

    Raises `AmbiguousNumberError` for one such as `1万5`.
    """
    if re.fullmatch(_GROUPED_NUMBER, numeral):
        return Decimal(re.sub("[, ]", "", numeral))
    if re.fullmatch(r"[+-]?\d*\.?\d+", numeral):
        return Decimal(numeral)
    if re.fullmatch(r"[1-9]\d{0,3},\d{4}", numeral):  # Chinese may group digits in fours.
        readings = (Decimal(numeral.replace(",", separator)) for separator in (".", ""))
        raise AmbiguousNumberError(numeral, *readings)
    if allows_decimal_comma and re.fullmatch(r"[+-]?\d*,\d+", numeral):
        return Decimal(numeral.replace(",", "."))
    return _parse_chinese_numeral(numeral)


def _parse_chinese_numeral(numeral: str) -> Decimal | None:
    if numeral in _CHINESE_DIGITS:
        return Decimal(_CHINESE_DIGITS[numeral])
    multiplier = next((each for each in _MULTIPLIER_EXPONENTS if each in numeral), None)
    if multiplier is None:
        return None
    exponent = _MULTIPLIER_EXPONENTS[multiplier]
    head, tail = (part.strip() for part in numeral.split(multiplier, 1))
    count = parse_numeral(head or ("1" if multiplier == "十" else ""))
    remainder = parse_numeral(tail.removeprefix("零").strip() or "0")
    if count is None or remainder is None or remainder >= 10**exponent:
        return None
    number = count.scaleb(exponent)
    if remainder and (count < 0 or count != int(count)):
        return None
    # In speech 一万五 is 15,000, but digit by digit it is 10,005.
    if remainder and (tail.isdecimal() or len(tail) == 1) and len(tail) < exponent:
        spoken_remainder = remainder.scaleb(exponent - len(tail))
        raise AmbiguousNumberError(numeral, number + remainder, number + spoken_remainder)
    return number + remainder


def get_unit_scale(unit_text: str, units: Sequence[str]) -> Decimal | None:
    """Return the factor that converts `unit_text` to the unit that `units` spell, or `None`."""
    if not unit_text or any(unit_text in list_unit_spellings(unit) for unit in units):
        return Decimal(1)
    source, target = find_time_unit(unit_text), find_time_unit(units[0] if units else "")
    return SECONDS_PER_UNIT[source] / SECONDS_PER_UNIT[target] if source and target else None


def find_time_unit(text: str) -> str | None:
    """Return the key of `SECONDS_PER_UNIT` that `text` spells."""
    spelling = normalize_text(text)
    return next((unit for unit in SECONDS_PER_UNIT if spelling in _list_spellings(unit)), None)


@cache
def list_unit_spellings(unit: str) -> list[str]:
    """Return `unit` in lower case, and the other ways to write it."""
    unit = normalize_text(unit)
    singular = unit.removesuffix("s")
    spellings = [unit, singular, f"{singular}s"] if len(singular) > 1 else [unit]
    # A measure word such as 条 fits several units, so it identifies none.
    names = [name for name in _UNIT_SPELLINGS if unit in _list_spellings(name)]
    spellings += _list_spellings(names[0]) if len(names) == 1 else []
    return list(dict.fromkeys(spellings))


@cache
def _list_spellings(name: str) -> list[str]:
    spellings = [name, *_UNIT_SPELLINGS[name].split()]
    has_plural = (each for each in spellings if each.isascii() and each not in ("s", "ms", "h"))
    return [*spellings, *(f"{each}s" for each in has_plural)]


@cache
def build_unit_pattern(unit: str, period: str = "") -> str:
    """Return a pattern for the words around a number of `unit`, optionally for each `period`.

    `period` is such as `minute` or `10 seconds`. The pattern is also valid in JavaScript.
    """
    noun = f"(?:{'|'.join(list_unit_spellings(unit))})?"
    if not period:
        return noun
    period_count, _separator, period_name = period.rpartition(" ")
    introducer = "(?:每|/|per |an? |every )"
    start = f"{introducer}? ?{period_count}" if period_count else f"(?:{introducer} ?1?|[1一])"
    return f"{noun} ?(?:{start} ?(?:{'|'.join(list_unit_spellings(period_name))}))? ?{noun}"
