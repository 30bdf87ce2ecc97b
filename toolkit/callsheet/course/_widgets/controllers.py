"""The state and the actions of each kind of widget, independent of any front end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TypedDict

from markupsafe import Markup

from callsheet._i18n import _
from callsheet.course import _feedback as feedback
from callsheet.course._widgets import controls, previews
from callsheet.course.exercise import QuizQuestion, Verdict
from callsheet.course.forms import Form, FormAnswer, FormValue
from callsheet.course.forms._fields import IncompleteAnswer, OptionsField
from callsheet.course.show import Picture, note, stack
from callsheet.course.show._html import render_panel, render_tag, render_text


class WidgetState(TypedDict):
    value: FormValue
    slots: dict[str, str]
    """The HTML of each element that has `data-slot`."""
    invalid_path: str
    """The `data-field-path` of the element to outline."""


class Controller(ABC):
    """`widget.js` sends the action `change` with each edit, and a button's action when pressed."""

    def __init__(self, form: Form, value: object) -> None:
        self.form = form
        self.value = form.sanitize(value)
        self.slots: dict[str, Markup] = {}
        self.invalid_path: tuple[str, ...] = ()

    @abstractmethod
    def render(self) -> Markup:
        """The widget's controls and empty slots."""

    @abstractmethod
    def draw_preview(self) -> Picture:
        """What is displayed where the widget cannot run."""

    @abstractmethod
    def handle_action(self, action: str, value: object) -> None:
        """Take `value` as the form's value, and perform `action`."""

    def get_state(self) -> WidgetState:
        return {
            "value": self.value,
            "slots": {name: str(html) for name, html in self.slots.items()},
            "invalid_path": controls.encode_path(*self.invalid_path),
        }


class ExerciseController(Controller):
    """A form with Check, Hint and Solution buttons.

    `grade` grades a value, and `save` stores one with its verdict. `draw_solution` is called only
    when its button is pressed, so the solution is in no output. `is_worked` marks a worked
    solution, whose preview shows `value` and its verdict.
    """

    def __init__(
        self,
        form: Form,
        value: object,
        *,
        hints: Sequence[str],
        grade: Callable[[FormValue], Verdict],
        save: Callable[[FormValue, Verdict | None], None],
        draw_solution: Callable[[], Picture],
        is_worked: bool = False,
    ) -> None:
        super().__init__(form, value)
        self._hints, self._hint_count, self._is_worked = hints, 0, is_worked
        self._grade, self._save, self._draw_solution = grade, save, draw_solution
        self._is_solution_shown = False
        self.verdict: Verdict | None = None
        if self.value != form.default_value:
            verdict = grade(self.value)
            self._set_verdict(None if verdict.state == "not-attempted" else verdict)
        self._update_help()

    def render(self) -> Markup:
        buttons = (
            controls.render_button(_("Check"), "submit", primary=True),
            controls.render_button(render_tag("span", data_slot="hint_button"), "hint"),
            controls.render_button(render_tag("span", data_slot="solution_button"), "solution"),
        )
        actions = render_tag("div", *buttons, class_="cs-actions")
        panel = render_tag("div", controls.render_fields(self.form), actions, class_="cs-panel")
        return render_tag(
            "form", panel, *map(controls.render_slot, ("result", "hints", "solution"))
        )

    def draw_preview(self) -> Picture:
        if self._is_worked and self.verdict:
            answer = previews.draw_answer(self.form, self.value, _("Worked answer"))
            return stack(answer, feedback.draw_verdict(self.verdict))
        footer = _("Run this cell to answer here. Any answer that you gave earlier comes back.")
        return previews.draw_form(self.form, self.form.default_value, _("Your answer"), footer)

    def handle_action(self, action: str, value: object) -> None:
        previous_value, self.value = self.value, self.form.sanitize(value)
        if self.value != previous_value:
            self._set_verdict(None)
        if action == "submit":
            self._set_verdict(self._grade(self.value))
        elif action == "hint":
            self._hint_count = (self._hint_count + 1) % (len(self._hints) + 1)
        elif action == "solution":
            self._is_solution_shown = not self._is_solution_shown
        self._update_help()
        if action == "submit" or self.value != previous_value:
            self._save(self.value, self.verdict)

    def _set_verdict(self, verdict: Verdict | None) -> None:
        self.verdict = verdict
        self.invalid_path = verdict.field_path if verdict else ()
        self.slots["result"] = feedback.draw_verdict(verdict).html if verdict else Markup()

    def _update_help(self) -> None:
        number, total = self._hint_count + 1, len(self._hints)
        hint_label = _(t"Hint {number} of {total}") if number <= total else _("Hide hints")
        solution_label = _("Hide solution") if self._is_solution_shown else _("Solution")
        hints = feedback.draw_hints(self._hints, self._hint_count)
        self.slots |= {
            "hint_button": render_text(hint_label),
            "solution_button": render_text(solution_label),
            "hints": hints.html if self._hint_count else Markup(),
            "solution": self._draw_solution().html if self._is_solution_shown else Markup(),
        }


class QuizController(Controller):
    """Questions that explain an option as soon as it is chosen. `save` stores the choices."""

    def __init__(
        self, questions: Sequence[QuizQuestion], value: object, *, save: Callable[[FormValue], None]
    ) -> None:
        self._questions = {f"question_{number}": each for number, each in enumerate(questions, 1)}
        tables = {
            name: {
                "kind": "choice",
                "label": question.text,
                "options": {str(index): each.text for index, each in enumerate(question.options)},
            }
            for name, question in self._questions.items()
        }
        super().__init__(Form(tables), value)
        self._save = save
        self._explain_choices()

    def render(self) -> Markup:
        panels = (
            render_tag(
                "div",
                render_tag(
                    "div",
                    previews.get_question_title(number, len(self._questions)),
                    class_="cs-tag",
                ),
                controls.render_field(field),
                controls.render_slot(name),
                class_="cs-panel cs-question",
            )
            for number, (name, field) in enumerate(self.form.fields.items(), 1)
        )
        return render_tag("form", *panels, data_submit_on="click")

    def draw_preview(self) -> Picture:
        return previews.draw_quiz(list(self._questions.values()))

    def handle_action(self, action: str, value: object) -> None:
        previous_value, self.value = self.value, self.form.sanitize(value)
        for name in self._questions:
            if self.value.get(name) != previous_value.get(name):
                self.slots[name] = Markup()
        if action == "submit":
            self._explain_choices()
        self._save(self.value)

    def _explain_choices(self) -> None:
        for name, index in self.value.items():
            option = self._questions[name].options[int(index)]
            self.slots[name] = previews.render_explanation(option)


class DemoController(Controller):
    """Controls, and the picture that `run` draws for their values.

    It runs at once with the defaults, and again after each choice. With a `button_label`, it
    runs only when that button is pressed.
    """

    def __init__(
        self, form: Form, *, run: Callable[[FormAnswer], Picture], button_label: str = ""
    ) -> None:
        super().__init__(form, form.default_value)
        self._run, self._button_label = run, button_label
        self._picture = Picture(Markup(), "")
        if not button_label:
            self.handle_action("submit", self.value)

    def render(self) -> Markup:
        is_choices_only = all(
            isinstance(field, OptionsField) for field in self.form.fields.values()
        )
        parts = [render_tag("div", _("Try it"), class_="cs-tag"), controls.render_fields(self.form)]
        if self._button_label or not is_choices_only:
            button = controls.render_button(self._button_label or _("Send"), "submit", primary=True)
            parts.append(render_tag("div", button, class_="cs-actions"))
        return render_tag(
            "form",
            render_tag("div", *parts, class_="cs-panel"),
            controls.render_slot("result"),
            data_submit_on="" if self._button_label else "change",
        )

    def draw_preview(self) -> Picture:
        footer = _("Run this cell to use these controls.")
        return stack(previews.draw_form(self.form, self.value, _("Try it"), footer), self._picture)

    def handle_action(self, action: str, value: object) -> None:
        self.value = self.form.sanitize(value)
        if action != "submit":
            return
        try:
            self._picture, self.invalid_path = self._run(self.form.parse(self.value)), ()
        except IncompleteAnswer as error:
            self._picture, self.invalid_path = note(str(error), "warn"), error.field_path
        self.slots["result"] = self._picture.html


def render_error(error: Exception) -> Markup:
    """A widget's callback has no cell to display a traceback in, so its widget shows `error`."""
    if isinstance(error, OSError):
        reason = error.strerror or str(error)
        message = _(t"Your work could not be saved: {reason}.")
    else:
        description = repr(error)
        message = _(
            t"This widget failed with `{description}`. Run the set-up cell, then this cell."
        )
    return render_panel("", render_text(message), tone="warn")
