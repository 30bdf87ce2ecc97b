"""Demos for lesson 05: request contracts."""

from pathlib import Path

from callsheet._i18n import N_, _
from callsheet.client._reports import write_reports
from callsheet.course import show
from callsheet.course._lesson import Lesson
from callsheet.course.forms import FormAnswer
from callsheet.course.lessons._release_feed import ContractLines, draw_run, run_night
from callsheet.course.workspace import get_material_directory

_DAY_NAMES = {"Monday": N_("Monday"), "Tuesday": N_("Tuesday"), "Friday": N_("Friday")}


def run_first_page(lesson: Lesson) -> show.Picture:
    lesson.http.get("/releases")
    return show.exchange(lesson.api, lines=20, headers=["Link"], mark=["tag_name", 'rel="next"'])


def run_second_page(lesson: Lesson) -> show.Picture:
    lesson.http.get("/releases?per_page=2&page=2")
    return show.exchange(lesson.api, lines=20, headers=["Link"], mark=["tag_name"])


def run_eight_lines(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lines = ContractLines.from_answer(values)
    result = run_night(lesson.api, lesson.client, values["night"], lines)
    picture = draw_run(lesson.api, result)
    if kept_values := result.evidence.get("kept"):
        return show.stack(picture, show.json(kept_values, _("Values kept in the evidence")))
    return picture


def run_pagination(lesson: Lesson, values: FormAnswer) -> show.Picture:
    lines = ContractLines(reads_every_page=values["pagination"] == "every_page")
    return _draw_night(lesson, "normal", lines)


def run_throttled(lesson: Lesson) -> show.Picture:
    return _draw_night(lesson, "throttle")


def run_missing_credential(lesson: Lesson) -> show.Picture:
    return _draw_night(lesson, "no_token")


def run_drift(lesson: Lesson, values: FormAnswer) -> show.Picture:
    return _draw_night(lesson, values["night"])


def run_retries_spent(lesson: Lesson, values: FormAnswer) -> show.Picture:
    return _draw_night(lesson, values["night"])


def run_forbidden_method(lesson: Lesson) -> show.Picture:
    return _draw_night(lesson, "delete")


def run_contract_file(lesson: Lesson) -> show.Picture:
    return _draw_file(_get_contract_path(), lines=40)


def run_reports(lesson: Lesson) -> show.Picture:
    write_reports(lesson.client(_get_contract_path()).call("releases"), lesson.folder)
    return show.stack(
        _draw_file(lesson.folder / "releases.md", lines=12, mark=("v1.3.0", "2026-03-01")),
        _draw_file(lesson.folder / "releases.json", lines=6),
    )


def run_friday(lesson: Lesson) -> show.Picture:
    return _draw_evidence(lesson, "Friday")


def run_monday_and_tuesday(lesson: Lesson) -> show.Picture:
    return show.stack(_draw_evidence(lesson, "Monday"), _draw_evidence(lesson, "Tuesday"))


def _get_contract_path() -> Path:
    return get_material_directory() / "notebooks" / "contracts" / "feed.yaml"


def _draw_file(path: Path, *, lines: int, mark: tuple[str, ...] = ()) -> show.Picture:
    return show.text(path.read_text(encoding="utf-8"), path.name, lines=lines, mark=mark)


def _draw_night(lesson: Lesson, night: str, lines: ContractLines | None = None) -> show.Picture:
    return draw_run(lesson.api, run_night(lesson.api, lesson.client, night, lines))


def _format_wait(seconds: float | None) -> str:
    return "" if seconds is None else _(t"{seconds:.1f} s")


def _draw_evidence(lesson: Lesson, day: str) -> show.Picture:
    """The exit code and the evidence of the run on `day`, and nothing else about it."""
    lesson.reset()
    evidence = run_night(lesson.api, lesson.client, day).evidence
    rows = (
        {
            _("Page"): attempt["page"],
            _("Status"): attempt["status"],
            _("Then waited"): _format_wait(attempt.get("wait")),
        }
        for attempt in evidence["attempts"]
    )
    exit_code, page_count = evidence["exit"], len(evidence["pages"])
    request_line = f"{evidence['method']} {evidence['path']}"
    day_name = _(_DAY_NAMES[day])
    title = _(t"{day_name}'s run: exit {exit_code}. {request_line}. Pages accepted: {page_count}.")
    return show.table(rows, title)
