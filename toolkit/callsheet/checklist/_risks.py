"""Rank findings and unknowns together, by the harm that each could do to a customer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from callsheet._i18n import N_, _
from callsheet.checklist._chapter import Chapter
from callsheet.checklist._formatting import (
    format_labelled,
    format_names,
    format_sentence,
    join_clauses,
)
from callsheet.checklist._questions import QUESTIONS
from callsheet.checklist._rules import RULES
from callsheet.contract._review_section import ANSWER_FIELDS

MAX_RISK_COUNT = 3

# For an open key: the risk's title, and the question whose harm it has.
_UNKNOWN_WRITE_RISKS = {
    "repeat_safe": (N_("Nobody knows whether a write could happen twice"), "idempotency"),
    "writes_to_confirm": (N_("A write was added after the questions were answered"), "endpoints"),
    "changes_data": (N_("Nobody knows whether the feature changes anything"), "endpoints"),
    "person_approves": (N_("Nobody knows whether a person approves each write"), "allowed_methods"),
    "largest_write": (N_("Nobody has confirmed the most that one write can do"), "largest_write"),
    "can_undo": (N_("Nobody knows whether a mistaken write can be undone"), "undo"),
    "only_these_calls": (N_("Nobody has confirmed that these are all the calls"), "endpoints"),
}
_CALL_LIST_KEYS = ("changes_data", "only_these_calls")
_UNRELIABLE_INPUT_RULES = (
    "unreadable-input",
    "unlisted-call",
    "unrelated-drill",
    "contradictory-answers",
)
# Rule ids, open keys and question ids. An unknown about a write outranks a lesser finding.
_RANKING = list(
    dict.fromkeys(
        [
            "observed-duplicate-write",
            "observed-false-success",
            "write-without-idempotency",
            "repeat_safe",
            *(id for id, rule in RULES.items() if rule.blocks),
            *_UNRELIABLE_INPUT_RULES,
            *(id for id in RULES if id.startswith("observed-")),
            "write-limit-not-enforced",
            "write-without-limit",
            "sensitive-data-to-model",
            *_UNKNOWN_WRITE_RISKS,
            *RULES,
            "personal_fields",
            *QUESTIONS,
        ]
    )
)


@dataclass(frozen=True)
class Risk:
    """A finding or an unknown, as a `harm` to a customer. `id` is its rule, key or question."""

    id: str
    kind: Literal["blocks", "should_fix", "unknown"]
    title: str
    harm: str
    where: str

    @property
    def headline(self) -> str:
        """The title as a sentence."""
        return format_sentence(self.title)


def select_worst_risks(chapters: Sequence[Chapter]) -> list[Risk]:
    """Return the worst distinct risks of `chapters`, worst first."""
    risks: dict[str, Risk] = {}
    locations: dict[str, list[str]] = {}
    for chapter in chapters:
        for risk, is_about_api in _list_risks(chapter):
            risks.setdefault(risk.id, risk)
            name = chapter.name if is_about_api and len(chapters) > 1 else ""
            location = format_labelled(name, risk.where) if name and risk.where else ""
            if location := location or name or risk.where:
                locations.setdefault(risk.id, []).append(location)
    ids_by_title: dict[str, str] = {}  # One unknown can leave several questions open.
    for id in sorted(risks, key=_RANKING.index):
        ids_by_title.setdefault(risks[id].title, id)
    worst_ids = list(ids_by_title.values())[:MAX_RISK_COUNT]
    return [replace(risks[id], where=_join_locations(locations.get(id, []))) for id in worst_ids]


def _join_locations(locations: list[str]) -> str:
    return join_clauses(
        locations[:MAX_RISK_COUNT] + ["…"] if locations[MAX_RISK_COUNT:] else locations
    )


def _list_risks(chapter: Chapter) -> Iterator[tuple[Risk, bool]]:
    """Yield each risk, and whether it is about this chapter's API and not the whole feature."""
    for finding in chapter.findings:
        kind: Literal["blocks", "should_fix"] = "blocks" if finding.blocks else "should_fix"
        where = "" if RULES[finding.rule].returns_sentences else finding.where
        yield Risk(finding.rule, kind, finding.title, finding.harm, where), finding.is_about_api
    context = chapter.context
    for answer in chapter.open_questions:
        write_keys = [key for key in answer.keys if key in _UNKNOWN_WRITE_RISKS]
        for key in write_keys:
            title, question_id = _UNKNOWN_WRITE_RISKS[key]
            title, harm = _(title), _(QUESTIONS[question_id].harm)
            if key in _CALL_LIST_KEYS:
                yield Risk(key, "unknown", title, harm, ""), False
            elif context.is_known_to_write:
                added = context.answers.writes_to_confirm if key == "writes_to_confirm" else None
                where = format_names(added or context.writes, 3)
                yield Risk(key, "unknown", title, harm, where), True
        if not write_keys:
            title = _(ANSWER_FIELDS[answer.keys[0]].label) if answer.keys else answer.question
            yield Risk(answer.id, "unknown", title, _(QUESTIONS[answer.id].harm), ""), False
