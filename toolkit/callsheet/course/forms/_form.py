"""A form, a parsed answer to it, and the adapter between a stored value and a grader."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

from callsheet._i18n import _, join_sentences
from callsheet.course.answers import normalize_answer
from callsheet.course.exercise import Grader, Verdict, WrongAnswer
from callsheet.course.forms._fields import (
    ChoiceField,
    Field,
    IncompleteAnswer,
    MultipleChoiceField,
    OrderField,
    SortField,
    TextField,
    WritingField,
    build_field,
)
from callsheet.course.show import Picture

type FormValue = dict[str, Any]
"""The JSON value of each field that is not blank, by field name. This is what is saved."""


class Form:
    """The fields that `field_tables`, a `fields` table of a lesson's data file, defines."""

    def __init__(self, field_tables: Mapping[str, Mapping[str, Any]]) -> None:
        self.fields = {name: build_field(name, table) for name, table in field_tables.items()}
        defaults = {name: field.default for name, field in self.fields.items()}
        self.default_value = self.sanitize(defaults)

    def sanitize(self, value: object) -> FormValue:
        """The part of `value` that fits this form. `value` may come from any file or browser."""
        given = value if isinstance(value, Mapping) else {}
        values = {name: field.sanitize(given.get(name)) for name, field in self.fields.items()}
        return {name: field_value for name, field_value in values.items() if field_value}

    def parse(self, value: object) -> FormAnswer:
        """Raises `IncompleteAnswer` for the first field of `value` that cannot be parsed."""
        sanitized, parsed = self.sanitize(value), {}
        for name, field in self.fields.items():
            if name in sanitized:
                parsed[name] = field.parse(sanitized[name])
            elif field.optional:
                parsed[name] = None
            else:
                label = field.label
                raise IncompleteAnswer(_(t"“{label}” has no answer yet."), name)
        return FormAnswer(self.fields, parsed)

    def wrap_grader(self, grade_parsed_answer: Callable[..., str | Verdict]) -> Grader:
        """A grader of stored values, from `grade_parsed_answer`, which takes a `FormAnswer`."""

        def grade_value(value: object, context: object) -> str | Verdict:
            if not self.sanitize(value):
                return Verdict("not-attempted", _("Give your answer above, then press Check."))
            try:
                return grade_parsed_answer(self.parse(value), context)
            except IncompleteAnswer as error:
                return Verdict("not-attempted", str(error), field_path=error.field_path)
            except _WrongField as error:
                return Verdict("failed", str(error), error.picture, error.field_path)

        return grade_value


class FormAnswer:
    """A complete answer. `answer[name]` is the parsed value of the field `name`."""

    def __init__(self, fields: Mapping[str, Field], values: Mapping[str, Any]) -> None:
        self._fields, self._values = fields, values

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def expect(
        self,
        name: str,
        *accepted: Any,
        mistakes: Mapping[Any, str] | None = None,
        picture: Picture | None = None,
    ) -> None:
        """Fail, with the data file's explanation, unless the field `name` is one of `accepted`.

        A sort, an order and a multiple choice take one accepted value; for a sort it may cover
        only some cards. `mistakes` explains wrong values that are known only at run time.
        `picture` is displayed with a failure.
        """
        field, value = self._fields[name], self._values[name]
        match field:
            case SortField():
                self._expect_cards(field, accepted[0], picture)
            case MultipleChoiceField():
                for option_name, option in field.options.items():
                    is_chosen = option_name in (value or ())
                    if is_chosen != (option_name in accepted[0]):
                        explanation = option.explanation if is_chosen else option.omission
                        self.reject(name, explanation or field.explanation, picture)
            case OrderField():
                for option_name, expected_name in zip(value, accepted[0], strict=True):
                    if option_name != expected_name:
                        self.reject(name, field.options[option_name].explanation, picture)
            case ChoiceField():
                if value not in map(str, accepted):
                    self.reject(name, field.options[value].explanation, picture)
            case TextField():
                if normalize_answer(value) not in map(normalize_answer, accepted):
                    known = {**field.mistakes, **(mistakes or {})}
                    explanations = {normalize_answer(key): text for key, text in known.items()}
                    self.reject(name, explanations.get(normalize_answer(value), ""), picture)
            case _:
                raise TypeError(f"The field {name!r} cannot be compared with a value.")

    def reject(self, name: str, message: str = "", picture: Picture | None = None) -> NoReturn:
        """Fail the field `name` with `message`, or with its `explanation`, and with `picture`."""
        field = self._fields[name]
        label, explanation = field.label, message or field.explanation
        graded_count = sum(not isinstance(each, WritingField) for each in self._fields.values())
        text = _(t"Look again at “{label}”. {explanation}") if graded_count > 1 else explanation
        raise _WrongField(text, picture, (name,))

    def _expect_cards(
        self, field: SortField, expected: Mapping[str, str], picture: Picture | None
    ) -> None:
        for card_name, card in field.cards.items():
            option_name = self._values[field.name][card_name]
            if option_name != expected.get(card_name, option_name):
                option = field.options[option_name]
                general = join_sentences(option.explanation, card.explanation)
                card_text, explanation = card.unquoted_text, card.mistakes.get(option_name, general)
                message = _(t"Look again at “{card_text}”. {explanation}")
                raise _WrongField(message, picture, (field.name, card_name))


class Demo(NamedTuple):
    """Requests that a lesson sends for the learner, with the controls that vary them."""

    form: Form
    run: Callable[..., Picture]
    """Takes the `Lesson` and, if `form` has fields, a `FormAnswer`."""
    button_label: str


class _WrongField(WrongAnswer):
    def __init__(self, message: str, picture: Picture | None, field_path: tuple[str, ...]) -> None:
        super().__init__(message, picture)
        self.field_path = field_path
