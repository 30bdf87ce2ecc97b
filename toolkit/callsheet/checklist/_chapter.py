"""The review of one contract."""

from dataclasses import dataclass, field
from typing import Self

from callsheet._i18n import _
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._questions import Answer, build_answers, resolve_questions
from callsheet.checklist._rules import Finding, apply_rules
from callsheet.checklist._statements import Statement


@dataclass(frozen=True)
class Chapter:
    """One contract's findings and answers. `basis` says how far the file counts as evidence."""

    name: str
    basis: str
    findings: list[Finding]
    questions: list[Answer]
    statements: dict[str, list[Statement]]
    context: ReviewContext = field(compare=False)

    @classmethod
    def from_context(cls, context: ReviewContext) -> Self:
        """Review the contract of `context`, in the current language."""
        statements = resolve_questions(context)
        answers = build_answers(context, statements)
        basis = _describe_basis(context)
        return cls(context.name, basis, apply_rules(context), answers, statements, context)

    @property
    def open_questions(self) -> list[Answer]:
        return [answer for answer in self.questions if answer.source == "open"]


def _describe_basis(context: ReviewContext) -> str:
    if context.is_enforced:
        return _(
            "A person says that the calls go through Callsheet, so its defaults count as answers."
        )
    if not context.contract.operations and context.observations.calls:
        return _(
            "No file lists the calls, so a drill can find a fault but cannot close a question."
        )
    if not context.contract.operations:
        return _("No file describes the calls, so this review rests on a person's answers alone.")
    if context.is_draft:
        return _(
            "The calls come from a description of the API, not from this feature's rules, so what "
            "it leaves out is a question and not a fault."
        )
    return _(
        "Nobody has said that the calls go through Callsheet (review.enforced), so only what is "
        "written down counts as an answer."
    )
