"""The content of a report: the verdict, and the sections that every format shows."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, NamedTuple

from callsheet._i18n import N_, Language, _, get_language, join_sentences, use_language
from callsheet._stored_text import translate_stored
from callsheet._text import to_single_line
from callsheet.checklist._chapter import Chapter
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._formatting import format_count, format_labelled, format_name, format_names
from callsheet.checklist._questions import QUESTIONS, Answer
from callsheet.checklist._risks import Risk, select_worst_risks
from callsheet.checklist._rules import RULES, Finding
from callsheet.checklist._statements import Statement
from callsheet.contract._review_section import ANSWER_FIELDS

type Verdict = Literal["ready", "gaps", "blocked"]

_RULE_INDEXES = {id: index for index, id in enumerate(RULES)}


class UnreadableInput(NamedTuple):
    """A call that was given but not reviewed."""

    location: str
    reason: str


class EngineerQuestion(NamedTuple):
    """What to ask about one question, for every API. `known` is what is already known or noted."""

    text: str
    known: str
    keys: tuple[str, ...]


@dataclass
class _Content:
    """A report's `chapters` in one language, and the sections that combine them."""

    chapters: list[Chapter]

    @cached_property
    def findings(self) -> list[Finding]:
        findings = [finding for chapter in self.chapters for finding in chapter.findings]
        return sorted(findings, key=lambda finding: _RULE_INDEXES[finding.rule])

    @cached_property
    def engineer_questions(self) -> list[EngineerQuestion]:
        questions = []
        asked: set[tuple[str, str]] = set()
        for index, id in enumerate(QUESTIONS):
            names_by_statement: dict[Statement, list[str]] = {}
            for chapter in self.chapters:
                for statement in chapter.statements[id]:
                    name = "" if _is_shared(statement) else chapter.name
                    if statement.source == "open" and (statement.text, name) not in asked:
                        asked.add((statement.text, name))
                        names_by_statement.setdefault(statement, []).append(name)
            answers = [chapter.questions[index] for chapter in self.chapters]
            known = [each for each in answers if each.source == "open" and each.answer]
            if names_by_statement or known:
                text = join_sentences(*self._format_statements(names_by_statement))
                keys = dict.fromkeys(key for each in names_by_statement for key in each.keys)
                questions.append(
                    EngineerQuestion(text or known[0].ask, self._join_answers(known), tuple(keys))
                )
        return questions

    def _format_statements(self, names_by_statement: dict[Statement, list[str]]) -> Iterator[str]:
        """Yield each run of statements that are about the same APIs, with their names."""
        for api_names, statements in groupby(names_by_statement, names_by_statement.__getitem__):
            text = join_sentences(*(statement.text for statement in statements))
            names = format_names(filter(None, api_names))
            yield _(t"{text} (For {names}.)") if names and len(self.chapters) > 1 else text

    def _join_answers(self, answers: list[Answer]) -> str:
        texts = {answer.answer for answer in answers}
        if len(texts) == 1 and len(answers) == len(self.chapters):
            return texts.pop()
        return join_sentences(*(format_labelled(each.contract, each.answer) for each in answers))


@dataclass(frozen=True, repr=False)
class Report:
    """One verdict on the contracts of `contexts`. Its text is in the current language."""

    contexts: list[ReviewContext]
    name: str = ""
    """The feature's name. By default, the names of its contracts."""
    _contents: dict[Language, _Content] = field(default_factory=dict, init=False, compare=False)

    def __post_init__(self) -> None:
        self._get_content()

    def _get_content(self) -> _Content:
        if (language := get_language()) not in self._contents:
            with use_language(language):  # Each message would otherwise read the environment.
                self._contents[language] = _Content(list(map(Chapter.from_context, self.contexts)))
        return self._contents[language]

    @property
    def chapters(self) -> list[Chapter]:
        """The review of each contract."""
        return self._get_content().chapters

    @property
    def findings(self) -> list[Finding]:
        """Every finding, the most severe first."""
        return list(self._get_content().findings)

    @property
    def questions(self) -> list[Answer]:
        return [answer for chapter in self.chapters for answer in chapter.questions]

    @property
    def open_questions(self) -> list[Answer]:
        return [answer for chapter in self.chapters for answer in chapter.open_questions]

    @property
    def risks(self) -> list[Risk]:
        """The three findings or unknowns that could harm a customer most."""
        return select_worst_risks(self.chapters)

    @property
    def unreadable(self) -> list[UnreadableInput]:
        return [
            UnreadableInput(
                format_name(translate_stored(location)), to_single_line(translate_stored(reason))
            )
            for chapter in self.chapters
            for location, reason in chapter.context.contract.skipped.items()
        ]

    @property
    def verdict(self) -> Verdict:
        if any(finding.blocks for finding in self.findings):
            return "blocked"
        return "gaps" if self.findings or self.open_questions else "ready"

    @property
    def title(self) -> str:
        name = format_name(self.name) or format_names(chapter.name for chapter in self.chapters)
        return _(t"Review of {name}")

    @property
    def summary(self) -> str:
        """What the verdict rests on."""
        if self.verdict == "ready":
            return _("Every question that applies is answered, and no rule found a problem.")
        blocking_count = sum(finding.blocks for finding in self.findings)
        lesser_count = len(self.findings) - blocking_count
        counts = format_names(
            format_count(count, singular, plural)
            for count, singular, plural in (
                (blocking_count, N_("{count} blocking problem"), N_("{count} blocking problems")),
                (lesser_count, N_("{count} lesser problem"), N_("{count} lesser problems")),
                (
                    len(self.engineer_questions),
                    N_("{count} open question"),
                    N_("{count} open questions"),
                ),
            )
            if count
        )
        if blocking_count:
            return _(t"Do not ship this yet: {counts}.")
        return _(t"Not ready to sign off: {counts}.")

    @property
    def engineer_questions(self) -> list[EngineerQuestion]:
        """The open questions in order, with each typed answer asked for once."""
        return list(self._get_content().engineer_questions)

    @use_language("en")
    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON values, which are for programs, and so always in English."""
        return {
            "verdict": self.verdict,
            "summary": self.summary,
            "risks": [asdict(risk) for risk in self.risks],
            "unreadable": [item._asdict() for item in self.unreadable],
            "findings": [asdict(finding) for finding in self.findings],
            "questions": [asdict(answer) | {"keys": [*answer.keys]} for answer in self.questions],
        }


def _is_shared(statement: Statement) -> bool:
    return any(key in ANSWER_FIELDS and ANSWER_FIELDS[key].is_shared for key in statement.keys)
