"""Describe what the review form shows for a state: its verdict, report, cards and controls."""

from collections.abc import Iterable, Iterator
from typing import Any, NotRequired, TypedDict

from callsheet._i18n import _, join_sentences
from callsheet._stored_text import translate_stored
from callsheet.checklist._chapter import Chapter
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._form_sources import FormApi
from callsheet.checklist._form_state import (
    EVERY_API,
    FORM_FIELDS,
    WRITE_KEYS,
    FormState,
    format_answer_path,
)
from callsheet.checklist._formatting import format_labelled, format_names, format_sentence
from callsheet.checklist._questions import QUESTIONS
from callsheet.checklist._rendering import render_html
from callsheet.checklist._report import Verdict
from callsheet.checklist._review import Review
from callsheet.checklist._statements import SOURCES_BY_STRENGTH, describe_answer

_QUESTION_INDEXES = {id: index for index, id in enumerate(QUESTIONS)}


class ControlView(TypedDict):
    """One control, which stores its value at each of `paths`. `api` is empty if it serves all."""

    key: str
    api: str
    paths: list[str]
    value: Any
    is_optional: bool
    message: str
    is_invalid: bool
    confirmed_value: NotRequired[list[str]]


class CardView(TypedDict):
    """One question. `status` is its source, or `should_fix`, `blocks` or `not_applicable`."""

    status: str
    facts: list[str]
    results: list[str]
    problems: list[str]
    controls: list[ControlView]


class FormView(TypedDict):
    """`verdict` is `None` while an answer is invalid.

    `translations` has the text of the sources, which is stored in English, in the current language.
    """

    verdict: Verdict | None
    summary: str
    report_html: str
    default_name: str
    cards: dict[str, CardView]
    updates: dict[str, Any]
    translations: dict[str, str]


def build_view(state: FormState, stored_texts: Iterable[str]) -> FormView:
    review = Review.from_contracts(state.contracts, state.feature_name, state.drills)
    shown: set[tuple[str, str]] = set()
    cards = {id: _build_card(state, review, id, shown) for id in QUESTIONS}
    return {
        "verdict": None if state.errors else review.verdict,
        "summary": describe_errors(state) or review.summary,
        "report_html": "" if state.errors else render_html(review, heading_level=2),
        "default_name": format_names(api.contract.name for api in state.apis),
        "cards": cards,
        "updates": state.updates,
        "translations": {
            text: translation
            for text in stored_texts
            if (translation := translate_stored(text)) != text
        },
    }


def describe_errors(state: FormState) -> str:
    """Return a sentence about the first invalid answer of `state`, or `""` if all are valid."""
    for (_api_id, key), message in state.errors.items():
        label = _(FORM_FIELDS[key].label)
        return _(t"Correct the answer to “{label}” {message}")
    return ""


def _build_card(
    state: FormState, review: Review, question_id: str, shown: set[tuple[str, str]]
) -> CardView:
    """`shown` has the API ids and keys whose controls are on earlier cards, and is extended."""
    members: dict[str, list[tuple[FormApi, Chapter]]] = {}
    required_keys: set[str] = set()
    for api, chapter in zip(state.apis, review.chapters, strict=True):
        statements = chapter.statements[question_id]
        keys = [key for statement in statements for key in statement.keys]
        keys = [key for key in keys if not _is_deferred(chapter.context, key)]
        keys += [key for key in QUESTIONS[question_id].keys if (api.id, key) in state.errors]
        if api is state.apis[0] or getattr(chapter.context.answers.notes, question_id):
            keys.append(f"notes.{question_id}")
        required_keys.update(key for each in statements if each.source for key in each.keys)
        for key in keys:
            if (api.id, key) not in shown:
                shown.add((api.id, key))
                members.setdefault(key, []).append((api, chapter))
    controls = [
        control
        for key in members
        for control in _build_controls(state, key, members[key], key not in required_keys)
    ]
    # Each API's controls are together, followed by the shared ones and the notes.
    api_names = [*(chapter.name for chapter in review.chapters), ""]
    controls.sort(key=lambda each: (each["key"].startswith("notes."), api_names.index(each["api"])))
    findings = [finding for finding in review.findings if finding.question == question_id]
    answers = (chapter.questions[_QUESTION_INDEXES[question_id]] for chapter in review.chapters)
    sources = {answer.source for answer in answers if answer.applies}
    status: str = next((each for each in SOURCES_BY_STRENGTH if each in sources), "not_applicable")
    if findings:
        status = "blocks" if findings[0].blocks else "should_fix"
    facts, results = _describe_statements(review, question_id, set(members))
    return {
        "status": status,
        "facts": facts,
        "results": results,
        "problems": list(
            dict.fromkeys(
                join_sentences(format_sentence(each.title), each.harm) for each in findings
            )
        ),
        "controls": controls,
    }


def _is_deferred(context: ReviewContext, key: str) -> bool:
    """Return whether `key` asks about writes at an API whose listed calls are all reads.

    The control appears once a person says that there is a write. An earlier answer would
    contradict the list as soon as it was confirmed to be complete.
    """
    is_unanswered = key in WRITE_KEYS and getattr(context.answers, key) is None
    return is_unanswered and bool(context.operations) and not context.is_known_to_write


def _describe_statements(
    review: Review, question_id: str, control_keys: set[str]
) -> tuple[list[str], list[str]]:
    """Return what is known before the controls for `control_keys`, and what follows from them."""
    facts: list[str] = []
    results: list[str] = []
    for chapter in review.chapters:
        before: list[str] = []
        after: list[str] = []
        sentences = before
        for statement in chapter.statements[question_id]:
            key = statement.keys[0] if statement.keys else None
            if key and _is_deferred(chapter.context, key):
                sentences.append(_("No write is listed, so this is asked only if there is one."))
            elif key in control_keys:
                sentences = after
            elif key and statement.source == "open":
                label = _(FORM_FIELDS[key].label)
                sentences.append(_(t"This depends on “{label}”, above."))
            else:
                sentences.append(statement.text)
        for paragraphs, sentences in ((facts, before), (results, after)):
            if text := join_sentences(*sentences):
                is_named = len(review.chapters) > 1
                paragraphs.append(format_labelled(chapter.name, text) if is_named else text)
    return facts, results


def _build_controls(
    state: FormState, key: str, members: list[tuple[FormApi, Chapter]], is_optional: bool
) -> Iterator[ControlView]:
    """Yield one control for all `members` if they share the answer, or else one for each."""
    if key == "writes_to_confirm":
        yield from (_build_confirmation(state, api, chapter) for api, chapter in members)
        return
    values = [state.get_control_value(api, key) for api, _chapter in members]
    is_merged = FORM_FIELDS[key].is_shared and values.count(values[0]) == len(values)
    for group in [members] if is_merged else [[member] for member in members]:
        api, chapter = group[0]
        is_feature_wide = is_merged or (key.startswith("notes.") and api is state.apis[0])
        api_ids = [each.id for each, _chapter in group]
        api_ids = [EVERY_API, *api_ids] if is_feature_wide else api_ids
        unconfirmed = [
            describe_answer(each.context, key)
            for _api, each in group
            if not key.startswith("notes.") and each.context.is_unconfirmed(key)
        ]
        error = state.errors.get((api.id, key))
        yield {
            "key": key,
            "api": "" if is_feature_wide or len(state.apis) == 1 else chapter.name,
            "paths": [format_answer_path(api_id, key) for api_id in api_ids],
            "value": state.get_control_value(api, key),
            "is_optional": is_optional,
            "message": error or join_sentences(*unconfirmed),
            "is_invalid": error is not None,
        }


def _build_confirmation(state: FormState, api: FormApi, chapter: Chapter) -> ControlView:
    names = format_names(chapter.context.answers.writes_to_confirm)
    return {
        "key": "writes_to_confirm",
        "api": "",
        "paths": [f"confirmed/{api.id}"],
        "value": None,
        "is_optional": False,
        "message": _(
            t"You added {names} after answering. Check that your answers about repeats, "
            t"approval, undoing and the largest write are still true."
        ),
        "is_invalid": False,
        "confirmed_value": state.list_writes(api),
    }
