"""Graders for lesson 11: shrink a response."""

import re
from copy import deepcopy
from typing import Any

from callsheet._i18n import _
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import NotAttempted, WrongAnswer
from callsheet.course.lessons._assertions import format_repr
from callsheet.shrinker import compact

BERLIN: dict[str, Any] = {"latitude": 52.5, "longitude": 13.4}
FORECAST_BUDGET = 300
TRUNCATED_TEXT_PATTERN = re.compile(r"(.*)(…|\.\.\.)\[(\d+) of (\d+) chars\]", re.DOTALL)

type Columns = dict[str, list[Any]]


def _measure_size(value: Any) -> int:
    return len(compact(value))


def grade_heaviest(answer: Any, context: GradingContext) -> str:
    ticket = {"id": 7, "tags": list("abcdefgh"), "comments": [{"text": "Still unpaid. " * 9}]}
    payloads: dict[str, dict[str, Any]] = {
        _("The payload is order `A1234`."): context.http.get("/v1/orders/A1234").json(),
        _("The payload is a page of orders."): context.http.get("/v1/orders").json(),
        _("The payload has eight tags and one long comment."): ticket,
        _("The payload has a long text and a list of digits."): {
            "digits": [1] * 20,
            "text": "x" * 45,
        },
        _("The payload has a text full of line breaks."): {"lines": "a\n" * 20, "plain": "x" * 50},
        _("The payload has a Chinese text."): {"zh": "未付款" * 5, "en": "x" * 20, "id": 1},
        _("The payload has a long key."): {"a_very_long_name_for_a_flag": True, "total": 1290000},
        _("The payload has one key."): {"id": 7},
    }
    for description, payload in payloads.items():
        context.case(description)
        key = context.run(answer, deepcopy(payload))
        if not isinstance(key, str) or key not in payload:
            actual = format_repr(key)
            raise WrongAnswer(_(t"You returned `{actual}`. Return one of the payload's keys."))
        size = _measure_size(payload[key])
        if size < max(map(_measure_size, payload.values())):
            raise WrongAnswer(_(t"You chose `{key}`, whose `size` is {size:,}. Another is larger."))
    return _("Measure before you truncate. One key often holds more than all the others together.")


def grade_ask_for_less(answer: Any, context: GradingContext) -> str:
    if not isinstance(answer, dict):
        raise WrongAnswer(_("Pass the query as a dictionary of names and values."))
    if any(part is ... for pair in answer.items() for part in pair):
        raise NotAttempted
    response = context.http.get("/v1/forecast", params=answer)
    body = response.json()
    text, status = compact(body), response.status_code
    if status != 200:
        raise WrongAnswer(_(t"The API answered {status}: `{text}`"))
    if any(body[name] != degrees for name, degrees in BERLIN.items()):
        raise WrongAnswer(_("That is another location. Keep `latitude` 52.5 and `longitude` 13.4."))
    if (size := len(text)) > FORECAST_BUDGET:
        raise WrongAnswer(
            _(t"The response has {size:,} characters. The budget is {FORECAST_BUDGET}.")
        )
    daily = body.get("daily", {})
    if "precipitation_sum" not in daily:
        raise WrongAnswer(_(t"It fits, but it does not say how much rain falls in a day: `{text}`"))
    if len(daily["time"]) < 2:
        day = daily["time"][0]
        raise WrongAnswer(_(t"It fits, but its only day is {day}, and that is today."))
    return _(
        t"That is {size} characters, with no truncation. What you never fetch needs no shrinking."
    )


def grade_cut_text(answer: Any, context: GradingContext) -> str:
    long_note = "My card was charged but the order is unpaid. " * 9
    for description, text, budget in [
        (_("The note is short."), "Leave it at the door.", 60),
        (_("The note is long."), long_note, 80),
        (_("The note is long."), long_note, 40),
        (_("The note is long."), long_note, 120),
        (_("The note is long."), long_note, 121),
        (_("The note is very long."), long_note * 5, 1200),
        (_("The note has quotation marks and line breaks."), 'It says "unpaid".\n' * 70, 150),
        (_("The note is only quotation marks."), '"' * 1200, 40),
        (_("The note has 8 quotation marks in 58 characters."), '"a" "b" "c" "d" ' + "e" * 42, 60),
        (_("The note is in Chinese."), "我已经付款了，但订单显示未付款。" * 9, 60),
        (_("The note fits exactly."), "x" * 58, 60),
        (_("The note is one character too long."), "x" * 59, 60),
        (_("The note is empty."), "", 40),
    ]:
        context.case(_(t"{description} The budget is {budget}."))
        result = context.run(answer, text, budget)
        actual = format_repr(result)
        if not isinstance(result, str):
            raise WrongAnswer(_(t"You returned `{actual}`. Return a string."))
        if _measure_size(text) > budget:
            _check_truncation(result, text, budget)
        elif result != text:
            raise WrongAnswer(_(t"It fits as it is, and you changed it to `{actual}`."))
    return _("Each result fits, and nobody can mistake the start of a note for the whole of it.")


def _check_truncation(result: str, text: str, budget: int) -> None:
    if (size := _measure_size(result)) > budget:
        raise WrongAnswer(
            _(t"As JSON your result takes {size} characters. What did you not count?")
        )
    if not (match := TRUNCATED_TEXT_PATTERN.fullmatch(result)):
        ending = result[-30:]
        raise WrongAnswer(
            _(t"Your result ends `{ending}`, with no marker like `…[12 of 400 chars]`.")
        )
    prefix, ellipsis, stated_count, stated_total = match.groups()
    count, total = len(prefix), len(text)
    if not text.startswith(prefix):
        raise WrongAnswer(_("The text before your marker is not the start of the note."))
    if (int(stated_count), int(stated_total)) != (count, total):
        raise WrongAnswer(
            _(
                t"Your marker says {stated_count} of {stated_total}, "
                t"but you kept {count} of {total}."
            )
        )
    if _measure_size(f"{text[: count + 1]}{ellipsis}[{count + 1} of {total} chars]") <= budget:
        raise WrongAnswer(_(t"You kept {count} characters of the note, and more would fit."))


def grade_wet_hours(answer: Any, context: GradingContext) -> str:
    def fetch_columns(names: str, day_count: int) -> Any:
        query = {**BERLIN, "hourly": names, "forecast_days": day_count}
        return context.http.get("/v1/forecast", params=query).json()["hourly"]

    cases: dict[str, Columns] = {
        _("There are 48 hours with temperatures."): fetch_columns(
            "temperature_2m,precipitation", 2
        ),
        _("There are 7 days with wind and humidity."): fetch_columns(
            "precipitation,wind_speed_10m,relative_humidity_2m", 7
        ),
        _("There are 24 dry hours."): fetch_columns("precipitation", 1),
        _("The first and last hours are wet, and one temperature is 0."): {
            "temperature_2m": [0, 1.5, -2, 3, 0.5],
            "precipitation": [0.1, 0, 2, 0.0, 0.1],
            "time": [f"2026-03-02T0{hour}:00" for hour in range(5)],
        },
    }
    for description, hourly in cases.items():
        context.case(description)
        _check_columns(context.run(answer, deepcopy(hourly)), hourly)
    return _("One list of indexes, used for every column, keeps the rows aligned.")


def _check_columns(result: Any, hourly: Columns) -> None:
    if not isinstance(result, dict) or not all(
        isinstance(column, list | tuple) for column in result.values()
    ):
        raise WrongAnswer(_("Return the shape that you were given: a dictionary of lists."))
    if result.keys() != hourly.keys():
        expected, actual = list(hourly), list(result)
        raise WrongAnswer(_(t"You were given the columns `{expected}`, and returned `{actual}`."))
    lengths = {name: len(column) for name, column in result.items()}
    if len(set(lengths.values())) > 1:
        raise WrongAnswer(_(t"Your columns have different lengths, so they misalign: `{lengths}`."))
    wet_indexes = [index for index, rain in enumerate(hourly["precipitation"]) if rain > 0]
    if (count := lengths["time"]) != (wet_count := len(wet_indexes)):
        raise WrongAnswer(_(t"It rains in {wet_count} of those hours, and you kept {count}."))
    for name, column in hourly.items():
        if list(result[name]) != [column[index] for index in wet_indexes]:
            raise WrongAnswer(
                _(t"Your `{name}` column has the right length, but other hours' values.")
            )


def grade_fit_page(answer: Any, context: GradingContext) -> str:
    five, twelve = (context.http.get("/v1/orders", params={"limit": n}).json() for n in (5, 12))
    uneven = five | {
        "data": [five["data"][0], five["data"][1] | {"note": "x" * 3000}, *five["data"][2:]]
    }
    cases = [(five, 6000), (five, 500), (five, 20000), (uneven, 6000), (five | {"data": []}, 500)]
    for page, count in [(twelve, 2), (twelve, 3), (five, 5)]:
        exact_size = _measure_size(_truncate_page(page, count))
        cases += [(page, exact_size - 1), (page, exact_size)]
    for page, budget in cases:
        order_count = len(page["data"])
        context.case(_(t"The page has {order_count} orders, and the budget is {budget:,}."))
        argument = deepcopy(page)
        result = context.run(answer, argument, budget)
        if argument != page:
            raise WrongAnswer(
                _("You changed the page that you were given. The caller still needs it.")
            )
        _check_page(result, page, budget)
    return _(
        "The model can now tell a short page from a short list, and ask again with a lower limit."
    )


def _truncate_page(page: dict[str, Any], count: int) -> dict[str, Any]:
    return page | {"data": page["data"][:count], "left_out": len(page["data"]) - count}


def _check_page(result: Any, page: dict[str, Any], budget: int) -> None:
    has_keys = isinstance(result, dict) and result.keys() == {"data", "meta", "left_out"}
    if not has_keys or not isinstance(result["data"], list):
        raise WrongAnswer(
            _("Return a dictionary with exactly `data` (a list), `meta` and `left_out`.")
        )
    count, total = len(result["data"]), len(page["data"])
    if result["meta"] != page["meta"]:
        raise WrongAnswer(_("`meta` has changed. It holds the total and the cursor."))
    if result["data"] != page["data"][:count]:
        raise WrongAnswer(_("`data` must be the first orders of the page, each of them whole."))
    if (left_out := result["left_out"]) != total - count:
        raise WrongAnswer(_(t"You kept {count} of {total}, and `left_out` is `{left_out}`."))
    if (size := _measure_size(result)) > budget:
        raise WrongAnswer(_(t"Your result takes {size:,} characters. Measure all that you return."))
    if count < total and _measure_size(_truncate_page(page, count + 1)) <= budget:
        raise WrongAnswer(_(t"You kept {count} of {total}, and one more would fit."))
