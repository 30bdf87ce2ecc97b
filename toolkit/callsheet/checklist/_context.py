"""One contract under review: its typed answers, and which of its keys count as facts."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from pydantic import BaseModel

from callsheet._http_methods import IDEMPOTENT_WRITE_METHODS
from callsheet._stored_text import translate_stored
from callsheet._text import split_words
from callsheet.checklist._drill import Observations
from callsheet.checklist._formatting import format_name
from callsheet.contract import Contract, Operation
from callsheet.contract._review_fields import Amount, ParsedAnswer, UnconfirmedText
from callsheet.contract._review_section import ANSWER_FIELDS, Answers

REQUEST_FORMATS = ("curl", "postman")

_WRITE_VERBS = {"create", "delete", "remove", "cancel"}
_CHINESE_WRITE_VERBS = ("创建", "新建", "删除", "移除", "取消")
_PATH_WRITE_VERBS = _WRITE_VERBS | {"add", "send", "set", "update", "submit", "approve", "pay"}


def get_answer(answers: Answers, key: str) -> ParsedAnswer:
    """Return the typed value of `key` in `answers`, or `None` if it is unknown."""
    return ANSWER_FIELDS[key].parse(getattr(answers, key))


def get_number(answers: Answers, key: str) -> float | None:
    """Return the number under `key`. An ambiguous one, such as 1.000, gives its lower reading.

    Its question stays open, so the lower reading can raise a finding but cannot clear one.
    """
    value = getattr(answers, key)
    return None if value is None else float(value)


@dataclass(frozen=True)
class ReviewContext:
    """`contract`, with the `other_contracts` of the same review, and what drills saw of it."""

    contract: Contract
    other_contracts: Sequence[Contract] = ()
    observations: Observations = field(default_factory=Observations)

    @property
    def name(self) -> str:
        """`stored_name`, translated if the review form generated it."""
        return translate_stored(self.stored_name)

    @cached_property
    def stored_name(self) -> str:
        """The contract's name, or its base URL where the name would not identify the API."""
        name, base_url = self.contract.name, self.contract.base_url
        has_other_api = any(each.base_url != base_url for each in self.other_contracts)
        if has_other_api and base_url and self.answers.drafted_from in REQUEST_FORMATS:
            return format_name(base_url.removeprefix("https://"))  # The name was generated.
        if any(each.name == name and each.base_url != base_url for each in self.other_contracts):
            return format_name(f"{name} ({base_url})")
        return format_name(name)

    @property
    def answers(self) -> Answers:
        return self.contract.review

    def get_amounts(self, key: str) -> tuple[Amount, ...] | None:
        """Return the limits under `key`: `()` for no limit, and `None` if that is not known."""
        amounts = get_answer(self.answers, key)
        if not isinstance(amounts, tuple):
            return None
        return tuple(amount for amount in amounts if isinstance(amount, Amount))

    def is_unconfirmed(self, key: str) -> bool:
        return isinstance(get_answer(self.answers, key), UnconfirmedText)

    @cached_property
    def same_api_contracts(self) -> list[Contract]:
        """The other contracts whose calls count against this API's rate limit."""
        base_url = self.contract.base_url.lower()
        return [
            other
            for other in self.other_contracts
            if base_url and other.base_url.lower() == base_url and other != self.contract
        ]

    @property
    def is_enforced(self) -> bool:
        return bool(self.answers.enforced and self.contract.operations)

    @property
    def is_draft(self) -> bool:
        """Whether the file describes an API and not this feature, so an omission is no fault."""
        has_rules = self.contract.operations and not self.answers.drafted_from
        return not (has_rules or self.is_enforced)

    def is_declared(self, section: BaseModel, *keys: str) -> bool:
        """Return whether `keys` of `section` are written down, or are enforced defaults."""
        return self.is_enforced or section.model_fields_set.issuperset(keys)

    @cached_property
    def operations(self) -> dict[str, Operation]:
        """The operations that the feature can call."""
        contract = self.contract
        if self.is_draft or not self.is_declared(contract, "methods"):
            return contract.operations
        return {
            name: operation
            for name, operation in contract.operations.items()
            if operation.method in contract.methods
        }

    @cached_property
    def reads(self) -> dict[str, Operation]:
        return {name: each for name, each in self.operations.items() if not each.is_write}

    @cached_property
    def writes(self) -> dict[str, Operation]:
        return {name: each for name, each in self.operations.items() if each.is_write}

    @cached_property
    def reads_named_as_writes(self) -> list[str]:
        """The reads whose name starts with a verb that changes data.

        A draft's names may be generated, so the last segment of its paths counts too. So does a
        Chinese title, from which no name is generated.
        """
        return [
            name
            for name, operation in self.reads.items()
            if _WRITE_VERBS.intersection(split_words(name)[:1])
            or (self.is_draft and operation.description.startswith(_CHINESE_WRITE_VERBS))
            or (
                self.is_draft
                and _PATH_WRITE_VERBS.intersection(
                    split_words(PurePosixPath(operation.path).name)[:1]
                )
            )
        ]

    @cached_property
    def non_idempotent_writes(self) -> list[str]:
        """The names of the writes that have neither an idempotency key nor an idempotent method."""
        return [
            name
            for name, operation in self.writes.items()
            if not operation.idempotency
            and not _get_methods(operation).issubset(IDEMPOTENT_WRITE_METHODS)
        ]

    @cached_property
    def unapproved_writes(self) -> list[str]:
        return [name for name, operation in self.writes.items() if not operation.needs_approval]

    @property
    def is_approval_declared(self) -> bool:
        """Whether the contract says of each write whether a person approves it."""
        return bool(self.writes) and all(
            self.is_declared(operation, "approval") for operation in self.writes.values()
        )

    @property
    def lists_all_calls(self) -> bool:
        return not self.is_draft or bool(self.operations and self.answers.only_these_calls)

    @property
    def is_whole_api(self) -> bool:
        """Whether the operations are an OpenAPI document's, from which nobody has chosen."""
        is_openapi = self.answers.drafted_from == "openapi"
        return is_openapi and self.is_draft and self.answers.only_these_calls is None

    @property
    def is_read_only(self) -> bool:
        """Whether the feature changes nothing at this API, in the calls that could be read."""
        return self.is_declared_read_only and not self.observations.writes

    @property
    def is_declared_read_only(self) -> bool:
        if self.lists_all_calls:
            return not (self.writes or self.answers.changes_data)
        return self.answers.changes_data is False and (self.is_whole_api or not self.writes)

    @property
    def is_known_to_write(self) -> bool:
        has_writes = self.answers.changes_data or self.writes or self.observations.writes
        return bool(has_writes) and not self.is_read_only

    @property
    def needs_no_credential(self) -> bool:
        is_declared = not self.is_draft and self.is_declared(self.contract, "auth")
        is_told = self.answers.authentication == "none"
        return self.contract.auth.type == "none" and (is_declared or is_told)


def _get_methods(operation: Operation) -> set[str]:
    return {permission.method for permission in operation.allow or []} or {operation.method}
