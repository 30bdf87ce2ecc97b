"""The object that a notebook's set-up cell creates."""

# The set-up cell loads none of these. Each is imported when a later cell first needs it.
__lazy_modules__ = [
    "tempfile",
    "callsheet.course._feedback",
    "callsheet.course._grader",
    "callsheet.course._widgets.controllers",
    "callsheet.course._widgets.previews",
    "callsheet.course._widgets.widget",
    "callsheet.course.forms",
]

import tempfile
import threading
from collections import Counter
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import httpx
from IPython.display import display

from callsheet._i18n import _, join_list
from callsheet.course._feedback import (
    NO_SOLUTIONS_MESSAGE,
    draw_code_solution,
    draw_hints,
    draw_verdict,
    read_form_solution,
    render_nested_hints,
)
from callsheet.course._grader import grade_answer
from callsheet.course._progress import NotebookProgress, SavedAnswer
from callsheet.course._pyodide import IS_PYODIDE, create_blob_url
from callsheet.course._widgets.controllers import (
    Controller,
    DemoController,
    ExerciseController,
    QuizController,
)
from callsheet.course._widgets.previews import draw_answer
from callsheet.course._widgets.widget import display_widget
from callsheet.course.bench import ADDRESS, LessonEnvironment
from callsheet.course.exercise import Verdict
from callsheet.course.forms import Demo, FormAnswer, FormValue
from callsheet.course.lessons import LessonContent, load_content
from callsheet.course.show._html import Picture, note, render_tag
from callsheet.mock import PracticeAPI


class Lesson:
    """The lesson `name`: its practice API, clients for that API, and its exercises and quizzes."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.content: LessonContent = load_content(name)
        self.api = PracticeAPI()
        self._environment = environment = LessonEnvironment(self.api)
        self.address = ADDRESS
        self.http, self.env = environment.http, environment.env
        self.transport, self.client = environment.transport, environment.client
        self.async_client = environment.async_client
        self.sleep, self.reset = environment.sleep, environment.reset
        self.verdicts: dict[str, Verdict] = {}
        self._controllers: dict[str, Controller] = {}
        self._hint_counts: Counter[str] = Counter()
        self._progress = NotebookProgress(Path.cwd(), name)
        # JupyterLab runs widget callbacks in another thread, even while a cell is running.
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"<Lesson {self.name}>"

    @property
    def answers(self) -> dict[str, FormValue]:
        """The current value of each widget exercise and demo that has been displayed."""
        return {name: controller.value for name, controller in self._controllers.items()}

    def exercise(self, name: str, *, answer: FormValue | None = None) -> None:
        """Display the widget exercise `name`, holding the saved answer or the worked `answer`."""
        if not self._require_exercise(name):
            return
        if not self.content.is_widget_exercise(name):
            display(note(_(t'This exercise takes code. Use `lesson.check("{name}", …)`.'), "warn"))
            return
        if demo_name := self.content.get_exercise_demo_name(name):
            self.demo(demo_name)
        form = self.content.forms[name]
        controller = self._controllers[name] = ExerciseController(
            form,
            answer or self._load_answer(name) or form.default_value,
            hints=self.content.exercises[name].hints,
            grade=partial(self._grade, name),
            save=partial(self._save_answer, name),
            draw_solution=partial(self._draw_solution, name),
            is_worked=answer is not None,
        )
        verdict = self.verdicts[name] = controller.verdict or Verdict("not-attempted", "")
        display_widget(controller, self._lock, _build_metadata(name, verdict))
        self._save_state(name, verdict)

    def check(self, name: str, answer: Any) -> None:
        """Grade `answer` to the exercise `name`, then display and save the verdict."""
        if not self._require_exercise(name):
            return
        if self.content.is_widget_exercise(name):
            self.exercise(name, answer=self.content.convert_legacy_answer(name, answer))
            return
        verdict, footer = self._grade(name, answer), None
        if verdict.state != "passed":
            hints = self.content.exercises[name].hints
            footer = render_nested_hints(hints, self._draw_solution(name))
        display(draw_verdict(verdict, footer), metadata=_build_metadata(name, verdict))
        self._save_state(name, verdict)

    def hint(self, name: str) -> None:
        """Display one more hint for the exercise `name` than the last call did."""
        if self._require_exercise(name):
            self._hint_counts[name] += 1
            display(draw_hints(self.content.exercises[name].hints, self._hint_counts[name]))

    def solution(self, name: str) -> None:
        """Display the worked solution of the exercise `name`."""
        if self._require_exercise(name):
            display(self._draw_solution(name))

    def quiz(self, name: str = "end") -> None:
        """Display the quiz `name`, with the saved choices."""
        answer_name = f"quiz:{name}"
        controller = QuizController(
            self.content.quizzes[name],
            self._load_answer(answer_name),
            save=partial(self._save_answer, answer_name),
        )
        display_widget(controller, self._lock)

    def demo(self, name: str) -> None:
        """Run the demo `name` on a fresh shop, and display its controls and its picture."""
        demo = self.content.load_demo(name)
        if not demo.form.fields and not demo.button_label:
            display(self._run_demo(demo))
            return
        run = partial(self._run_demo, demo)
        controller = DemoController(demo.form, run=run, button_label=demo.button_label)
        self._controllers[name] = controller
        display_widget(controller, self._lock)

    def browser_link(self, path: str) -> None:
        """Display a link that opens `path` of the practice API in a browser tab."""
        if IS_PYODIDE:  # There is no server, so the tab shows a response that is fetched now.
            url = ADDRESS + path
            response = httpx.Client(transport=self.transport).get(url)
            href = create_blob_url(response.text, response.headers["Content-Type"])
        else:
            url = href = self.api.url + path
        link = render_tag("a", url, href=href, target="_blank", rel="noopener")
        # The port changes with each run, so `tools/notebooks.py` replaces an output marked `live`.
        picture = Picture(render_tag("p", _("Open in a new tab:"), " ", link), url)
        display(picture, metadata={"live": True})

    def terminal(self, command: str, **env: str | None) -> Picture:
        """Run `command`, which starts with `callsheet` or `python`, as a terminal would.

        `env` adds environment variables. A value of `None` removes one.
        """
        from callsheet.course._terminal import run_command

        return run_command(command, self.api, self.env | env, scratch=self.folder)

    @cached_property
    def folder(self) -> Path:
        """A temporary directory that lasts as long as the kernel. Commands call it `scratch/`."""
        self._temporary_directory = tempfile.TemporaryDirectory(prefix="callsheet-")
        return Path(self._temporary_directory.name)

    def _require_exercise(self, name: str) -> bool:
        """Whether the exercise `name` exists. If not, a warning is displayed."""
        if name in self.content.exercise_names:
            return True
        names = join_list(map(repr, self.content.exercise_names))
        display(note(_(t"This lesson has no exercise {name!r}. It has {names}."), "warn"))
        return False

    def _grade(self, name: str, answer: Any) -> Verdict:
        with self._lock:
            verdict = grade_answer(self.content.exercises[name], answer, self._environment)
        self.verdicts[name] = verdict
        return verdict

    def _run_demo(self, demo: Demo, values: FormAnswer | None = None) -> Picture:
        with self._lock:
            self.reset()
            return demo.run(self, values) if demo.form.fields else demo.run(self)

    def _draw_solution(self, name: str) -> Picture:
        if not self.content.is_widget_exercise(name):
            return draw_code_solution(self.name, name)
        form = self.content.forms[name]
        value = form.sanitize(read_form_solution(self.name, name))
        return draw_answer(form, value, _("Solution")) if value else note(_(NO_SOLUTIONS_MESSAGE))

    def _load_answer(self, name: str) -> object:
        with suppress(OSError):
            saved = self._progress.load_answers().get(name)
            if saved and saved.kind == "widget":
                return saved.value
        return None

    def _save_answer(self, name: str, value: FormValue, verdict: Verdict | None = None) -> None:
        self._progress.save_answer(name, SavedAnswer("widget", value))
        if verdict:
            self._progress.save_states({name: verdict.state})

    def _save_state(self, name: str, verdict: Verdict) -> None:
        if verdict.state == "needs-desktop":
            return
        try:
            self._progress.save_states({name: verdict.state})
        except OSError as error:
            reason = error.strerror or str(error)
            display(note(_(t"This result could not be saved: {reason}."), "warn"))


def _build_metadata(name: str, verdict: Verdict) -> dict[str, Any]:
    """The output metadata from which `callsheet check` reads an exercise's state."""
    return {"callsheet": {"exercise": name, "state": verdict.state}}
