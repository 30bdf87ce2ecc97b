"""The small harness that lessons 07 to 12 build, one piece each, and its scorecard."""

__lazy_modules__ = [
    "callsheet.course._grader",
    "callsheet.course._scoring",
    "callsheet.course.harness._checks",
]

from functools import partial
from typing import TYPE_CHECKING

from callsheet._i18n import _
from callsheet.course import show
from callsheet.course._grader import GradingContext
from callsheet.course._scoring import score_checks
from callsheet.course.harness._assembly import PIECES, Failed, Harness, Piece, assemble_harness
from callsheet.course.harness._checks import CHECKS, HarnessCheck

if TYPE_CHECKING:
    from callsheet.course._lesson import Lesson

__all__ = ["Failed", "Harness", "harness_for", "harness_map", "scorecard"]


def harness_for(lesson: Lesson, **overrides: Piece) -> Harness:
    """Assemble the harness as it is at the start of `lesson`, with `overrides` as pieces."""
    return assemble_harness(lesson.http, lesson.sleep, _get_number(lesson), **overrides)


def scorecard(lesson: Lesson, **overrides: Piece) -> show.Picture:
    """Run every check on the harness of `lesson` with `overrides`. Its shop is left unchanged."""
    harness = harness_for(lesson, **overrides)
    graders = {_(name): partial(_run_check, check, harness) for name, check in CHECKS.items()}
    # As the answer, the learner's own pieces get the practice clock.
    return score_checks(graders, overrides, lesson, _("The harness"))


def harness_map(lesson: Lesson) -> show.Picture:
    """Tabulate the six pieces, and the state of each at the start of `lesson`."""
    rows = []
    for name, versions in PIECES.items():
        number = versions.lesson_number
        if number == _get_number(lesson):
            state = _("▶ this lesson")
        else:
            state = _("✓ working") if number < _get_number(lesson) else _("still naive")
        rows.append(
            {
                _("Lesson"): f"{number:02}",
                _("Piece"): f"`{name}`",
                _("It answers"): _(versions.question),
                _("State"): state,
            }
        )
    return show.table(rows, _("The harness so far"))


def _get_number(lesson: Lesson) -> int:
    return int(lesson.name[:2])


def _run_check(
    check: HarnessCheck, harness: Harness, overrides: object, context: GradingContext
) -> str:
    return str(context.run(check, harness, context.api))
