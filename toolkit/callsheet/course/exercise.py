"""Types shared by graders, the grading runtime and the feedback renderers."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from callsheet.course.show import Picture

type State = Literal["passed", "failed", "not-attempted", "needs-desktop"]
"""`needs-desktop` occurs only in a browser. It is displayed, and never saved."""

type Grader = Callable[..., str | Verdict]
"""Takes an answer and a `GradingContext`. Returns a pass message or a verdict, or raises."""


class WrongAnswer(Exception):
    """A failed check.

    `message` says what happened and what to inspect, with code in backticks. `picture` is
    displayed below it.
    """

    def __init__(self, message: str, picture: Picture | None = None) -> None:
        super().__init__(message)
        self.picture = picture


class NotAttempted(Exception):
    """The answer is still the starter."""


class Verdict(NamedTuple):
    state: State
    message: str
    picture: Picture | None = None
    field_path: tuple[str, ...] = ()
    """The form field, or the part of one, that `message` is about."""


class Exercise(NamedTuple):
    name: str
    hints: Sequence[str]
    grader: Grader
    needs_desktop: bool = False


class Option(NamedTuple):
    text: str
    explanation: str
    correct: bool = False


class QuizQuestion(NamedTuple):
    text: str
    options: Sequence[Option]
