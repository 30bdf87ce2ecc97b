"""The table of rules. To add one, write its check in `_checks.py` and give it a row here."""

from collections.abc import Callable
from dataclasses import dataclass

from callsheet._drill_report import CheckName
from callsheet._i18n import N_, _, join_sentences
from callsheet.checklist import _checks as checks
from callsheet.checklist import _observed as observed
from callsheet.checklist._context import ReviewContext
from callsheet.checklist._enforced import find_broken_promises
from callsheet.checklist._formatting import format_names

type Check = Callable[[ReviewContext], list[str]]


@dataclass(frozen=True, kw_only=True)
class Rule:
    """`check` returns the names of what is at fault, or an explanation if `returns_sentences`."""

    question: str
    check: Check
    returns_sentences: bool = False
    blocks: bool = False
    title: str
    harm: str
    fix: str
    lesson: str


def _match_answer(key: str, *values: object) -> Check:
    """Return a check that reports the typed answer under `key` if it is one of `values`."""
    return lambda context: checks.quote_answer(context, key, *values)


def _match_failure(check: CheckName) -> Check:
    """Return a check that reports the calls that failed `check` in a drill."""
    return lambda context: observed.describe_failures(context, check)


def _match_promise(question_id: str) -> Check:
    """Return a check that reports the stated limits of `question_id` that are not enforced."""
    return lambda context: find_broken_promises(context, question_id)


# In order of severity, which is the order of a report.
RULES = {
    "observed-duplicate-write": Rule(
        question="idempotency",
        check=_match_failure("duplicate-write"),
        returns_sentences=True,
        blocks=True,
        title=N_("In a drill, a write happened twice"),
        harm=N_(
            "When a response is lost, a customer gets two refunds, two charges or two tickets."
        ),
        fix=N_(
            "Make one idempotency key for each write, and send it with every attempt. If the API "
            "has no keys, do not retry the write. Then drill again."
        ),
        lesson="02_reads_and_writes",
    ),
    "observed-false-success": Rule(
        question="retries_spent",
        check=_match_failure("false-success"),
        returns_sentences=True,
        blocks=True,
        title=N_("In a drill, a failed task was reported as done"),
        harm=N_("A customer believes that a refund, booking or ticket is real when it may not be."),
        fix=N_("Report a failure unless the API confirmed the write. Then drill again."),
        lesson="03_status_triage",
    ),
    "write-without-idempotency": Rule(
        question="idempotency",
        check=checks.find_duplicable_writes,
        blocks=True,
        title=N_("A write could happen twice"),
        harm=N_(
            "If a response is lost and the call is made again, a customer gets two refunds, two "
            "charges or two tickets."
        ),
        fix=N_(
            "Send each write with an idempotency key, which lets the API recognise a repeat. "
            "If the API has no keys, have a person approve each write, and check before any "
            "repeat. In a contract: idempotency, or manual_check."
        ),
        lesson="02_reads_and_writes",
    ),
    "secret-in-file": Rule(
        question="credential_source",
        check=checks.list_secret_locations,
        blocks=True,
        title=N_("A secret is written out in full"),
        harm=N_("Anyone who has seen it can act as us, and read or change customers' data."),
        fix=N_(
            "Have the secret cancelled and replaced: deleting it is not enough. Write down "
            "only where the new one is kept. In a contract: auth.env."
        ),
        lesson="05_request_contracts",
    ),
    "credential-exposed": Rule(
        question="credential_source",
        check=_match_answer("credential_storage", "code", "prompt"),
        blocks=True,
        title=N_("The credential is stored where others can read it"),
        harm=N_(
            "Anyone who reads the code, or talks the model into repeating it, can reach "
            "customers' data."
        ),
        fix=N_("Move it to a secrets manager, have code add it to each call, and replace it."),
        lesson="04_tool_calling",
    ),
    "write-without-approval": Rule(
        question="allowed_methods",
        check=checks.find_unapproved_writes,
        blocks=True,
        title=N_("A write runs with nobody's approval"),
        harm=N_(
            "A model that is mistaken or tricked changes a customer's money or data, and nobody "
            "sees it first."
        ),
        fix=N_(
            "Have a person approve it, or confirm that it can be undone and has a limit. "
            "In a contract: approval, or can_undo and largest_write."
        ),
        lesson="02_reads_and_writes",
    ),
    "model-chooses-host": Rule(
        question="base_url_source",
        check=_match_answer("base_url_source", "model"),
        blocks=True,
        title=N_("The model can choose where calls go"),
        harm=N_(
            "A customer's message could trick it into sending the credential, or other customers' "
            "data, to a stranger."
        ),
        fix=N_("Fix the URL in code or in a setting. In a contract: base_url."),
        lesson="05_request_contracts",
    ),
    "plain-http": Rule(
        question="base_url_source",
        check=checks.find_unencrypted_url,
        blocks=True,
        title=N_("Calls travel unencrypted"),
        harm=N_(
            "Anyone on the network between us and the API can read or alter customers' details, "
            "and copy the credential."
        ),
        fix=N_("Use the URL that starts with https://."),
        lesson="01_http_anatomy",
    ),
    "over-rate-limit": Rule(
        question="rate_limit",
        check=checks.find_exceeded_limits,
        returns_sentences=True,
        blocks=True,
        title=N_("The feature makes more calls than the API allows"),
        harm=N_(
            "At the busiest time the API turns calls away, so customers wait or get no answer."
        ),
        fix=N_(
            "Make fewer calls for each task, queue the tasks, or get the limit raised. If the "
            "limit is hourly and the peak is brief, answer how many tasks run in the busiest hour."
        ),
        lesson="04_tool_calling",
    ),
    "unconfirmed-rate-limit": Rule(
        question="rate_limit",
        check=checks.find_unconfirmed_limit,
        returns_sentences=True,
        blocks=True,
        title=N_("The load may be over a limit that is written as text"),
        harm=N_("If it is, the API turns customers away at the busiest time."),
        fix=N_("Give the limit as a number and a period. In a contract: rate_limit: 60/minute."),
        lesson="06_review_a_feature",
    ),
    "unreadable-input": Rule(
        question="endpoints",
        check=checks.list_unreadable_locations,
        title=N_("Some calls could not be read"),
        harm=N_(
            "A call that nobody reviewed could be a write that changes a customer's money or data."
        ),
        fix=N_(
            "Ask for each as a curl command, or leave out those that the feature does not use. In "
            "a contract: skipped."
        ),
        lesson="06_review_a_feature",
    ),
    "unlisted-call": Rule(
        question="endpoints",
        check=observed.find_unlisted_calls,
        title=N_("A drill saw calls that were not reviewed"),
        harm=N_("A call that nobody reviewed can read or change a customer's money or data."),
        fix=N_(
            "Add each call to the review, or stop the feature from making it. In a contract: "
            "operations."
        ),
        lesson="06_review_a_feature",
    ),
    "unrelated-drill": Rule(
        question="endpoints",
        check=observed.find_unrelated_drill,
        returns_sentences=True,
        title=N_("The drill is of other calls, so it was not used"),
        harm=N_("Nothing has tested what a customer gets when these calls fail."),
        fix=N_("Drill this feature, or leave the report out of the review."),
        lesson="06_review_a_feature",
    ),
    "contradictory-answers": Rule(
        question="endpoints",
        check=checks.find_contradictions,
        returns_sentences=True,
        title=N_("Some answers contradict each other"),
        harm=N_("At least one is wrong, and it may hide a harm to customers."),
        fix=N_("Ask the engineer which is true, and correct the other."),
        lesson="06_review_a_feature",
    ),
    "observed-hang": Rule(
        question="speed",
        check=_match_failure("hang"),
        returns_sentences=True,
        title=N_("In a drill, a task never finished"),
        harm=N_("When a call fails, a customer waits and gets no answer."),
        fix=N_("Give each call and each task a timeout. Then drill again."),
        lesson="03_status_triage",
    ),
    "observed-unbounded-retries": Rule(
        question="server_errors",
        check=_match_failure("unbounded-retries"),
        returns_sentences=True,
        title=N_("In a drill, the retries did not stop"),
        harm=N_(
            "In an outage customers wait with no answer, and our calls slow the API's recovery."
        ),
        fix=N_("Stop after three to five attempts, and tell a person. Then drill again."),
        lesson="03_status_triage",
    ),
    "observed-early-retry": Rule(
        question="throttling",
        check=_match_failure("retry-after"),
        returns_sentences=True,
        title=N_("In a drill, it did not wait when told to slow down"),
        harm=N_("The API keeps every customer locked out for longer."),
        fix=N_("Wait for as long as Retry-After says. Then drill again."),
        lesson="03_status_triage",
    ),
    "write-limit-not-enforced": Rule(
        question="largest_write",
        check=_match_promise("largest_write"),
        returns_sentences=True,
        title=N_("The stated limit on a write is not enforced"),
        harm=N_("One wrong number could refund far more than was signed off."),
        fix=N_("Put the limit on the operation, or correct the answer. In a contract: limits."),
        lesson="06_review_a_feature",
    ),
    "field-not-hidden": Rule(
        question="personal_fields",
        check=_match_promise("personal_fields"),
        returns_sentences=True,
        title=N_("A personal detail is not hidden as stated"),
        harm=N_("It goes to the model's provider, and could be repeated to the wrong customer."),
        fix=N_("Hide the field, or correct the answer. In a contract: hide."),
        lesson="06_review_a_feature",
    ),
    "write-without-limit": Rule(
        question="largest_write",
        check=checks.find_unlimited_writes,
        title=N_("Nothing limits what one write can do"),
        harm=N_("One wrong number could refund a fortune, or change every customer's record."),
        fix=N_("Set a maximum that code enforces. A line in the prompt is not a limit."),
        lesson="04_tool_calling",
    ),
    "sensitive-data-to-model": Rule(
        question="personal_fields",
        check=checks.find_sensitive_fields,
        title=N_("Very sensitive details reach the model"),
        harm=N_("They go to the model's provider, and could be repeated to the wrong customer."),
        fix=N_("Give the model only the fields that the task needs."),
        lesson="04_tool_calling",
    ),
    "failure-not-reported": Rule(
        question="retries_spent",
        check=_match_answer("on_retries_spent", "silent"),
        title=N_("Customers are not told when a call fails"),
        harm=N_("A customer believes that a refund, booking or answer is real when it is not."),
        fix=N_("Tell the customer that it failed, and hand the task to a person."),
        lesson="03_status_triage",
    ),
    "write-treated-as-read": Rule(
        question="endpoints",
        check=checks.find_reads_named_as_writes,
        title=N_("A call sounds like a write but is treated as a read"),
        harm=N_(
            "Reads are repeated freely and nobody approves them, so a customer's data could "
            "change unseen."
        ),
        fix=N_("If it changes anything, say so. If not, rename it. In a contract: effect."),
        lesson="02_reads_and_writes",
    ),
    "calls-not-restricted": Rule(
        question="allowed_methods",
        check=checks.find_unrestricted_calls,
        title=N_("The agent can make more calls than it needs"),
        harm=N_(
            "A model that is mistaken or tricked can reach customers' data that the feature never "
            "needed."
        ),
        fix=N_("List the calls in code, and refuse any other. In a contract: operations."),
        lesson="05_request_contracts",
    ),
    "permission-too-wide": Rule(
        question="allowed_methods",
        check=checks.find_unanchored_permissions,
        title=N_("A permission allows more writes than it seems to"),
        harm=N_("The agent could change customers' data at paths that nobody meant to open."),
        fix=N_("Name each path exactly, starting with ^ and ending with $."),
        lesson="13_credentials",
    ),
    "credential-as-argument": Rule(
        question="authentication",
        check=checks.find_credential_arguments,
        title=N_("The model is asked to supply a credential"),
        harm=N_("A model that knows a secret can be talked into telling it to a customer."),
        fix=N_(
            "Have code add the credential, and take it out of the model's arguments. "
            "In a contract: auth."
        ),
        lesson="04_tool_calling",
    ),
    "credential-in-query": Rule(
        question="authentication",
        check=checks.find_credential_in_url,
        title=N_("The credential travels in the URL"),
        harm=N_("URLs are saved in logs, so anyone who reads a log could reach customers' data."),
        fix=N_("Send it in a header if the API allows. If not, keep URLs out of logs."),
        lesson="01_http_anatomy",
    ),
    "write-checked-by-hand": Rule(
        question="idempotency",
        check=checks.find_manually_checked_writes,
        title=N_("Only a person's check prevents a repeated write"),
        harm=N_(
            "After a lost response the agent stops. If someone approves it again without "
            "checking, the customer gets it twice."
        ),
        fix=N_("Use a key if the API has one. If not, make sure that approvers know how to check."),
        lesson="02_reads_and_writes",
    ),
    "key-from-amount": Rule(
        question="idempotency",
        check=checks.find_keys_from_amounts,
        title=N_("A real second write could be taken for a repeat"),
        harm=N_("A customer who is owed two refunds of the same amount gets only the first."),
        fix=N_(
            "Make the key from the id of the case, not from the amount. "
            "In a contract: idempotency.from."
        ),
        lesson="09_idempotency",
    ),
    "key-from-free-text": Rule(
        question="idempotency",
        check=checks.find_keys_from_free_text,
        title=N_("A reworded repeat would not be recognised"),
        harm=N_("The model tries again in other words, and the customer gets a second ticket."),
        fix=N_(
            "Make the key from ids, not from text that the model writes. "
            "In a contract: idempotency.from."
        ),
        lesson="09_idempotency",
    ),
    "no-required-fields": Rule(
        question="required_fields",
        check=checks.find_unchecked_reads,
        title=N_("Nothing checks what the API sends back"),
        harm=N_(
            "If the API renames or drops a field, the agent gives customers a confident wrong "
            "answer, and no error appears."
        ),
        fix=N_("List the fields that the feature depends on. In a contract: required."),
        lesson="05_request_contracts",
    ),
    "first-page-only": Rule(
        question="pagination",
        check=_match_answer("pagination", "first_page"),
        title=N_("The first page is taken for the whole list"),
        harm=N_(
            "A customer is told that something does not exist, because it was on a later page."
        ),
        fix=N_("Read every page, or say that there is more. In a contract: pagination."),
        lesson="05_request_contracts",
    ),
    "personal-data-in-evidence": Rule(
        question="evidence",
        check=checks.find_personal_evidence,
        title=N_("Records of calls keep personal or secret details"),
        harm=N_("Customers' details spread to logs and reports, where they are hard to delete."),
        fix=N_("Keep ids, such as an order number, instead. In a contract: evidence.keep."),
        lesson="05_request_contracts",
    ),
    "no-escalation": Rule(
        question="errors",
        check=checks.find_missing_escalation,
        title=N_("Nobody is told when the agent stops"),
        harm=N_("Customers keep hitting the same failure, and nobody knows."),
        fix=N_("Name a team or a person, and alert them when the agent stops."),
        lesson="03_status_triage",
    ),
    "no-credential-owner": Rule(
        question="authentication",
        check=checks.find_missing_owner,
        title=N_("No team is responsible for the credential"),
        harm=N_(
            "When it expires, leaks or leaves with an employee, the feature fails for every "
            "customer."
        ),
        fix=N_("Use a company account, and name the team that can replace its credential."),
        lesson="04_tool_calling",
    ),
    "missing-credential-ignored": Rule(
        question="missing_credential",
        check=_match_answer("on_missing_credential", "continue"),
        title=N_("The feature carries on without its credential"),
        harm=N_(
            "Customers get empty answers, or answers from the wrong account, and no error appears."
        ),
        fix=N_("Stop before the first call, and report that the credential is missing."),
        lesson="05_request_contracts",
    ),
    "errors-not-classified": Rule(
        question="errors",
        check=_match_answer("error_handling", "retry_all", "model"),
        title=N_("No rule says which errors to retry"),
        harm=N_(
            "Customers wait for retries that cannot work, or get a guess in place of an answer."
        ),
        fix=N_("Have code retry only temporary errors, and stop on the others."),
        lesson="03_status_triage",
    ),
    "operation-not-allowed": Rule(
        question="allowed_methods",
        check=checks.find_forbidden_operations,
        title=N_("A listed call is not allowed, so it was not reviewed"),
        harm=N_("A customer who needs this step is left with a task half done."),
        fix=N_("Remove the call, or allow its method and review again. In a contract: methods."),
        lesson="05_request_contracts",
    ),
    "too-many-retries": Rule(
        question="server_errors",
        check=checks.find_excessive_retries,
        title=N_("A failing call is retried too often"),
        harm=N_(
            "In an outage customers wait with no answer, and our calls slow the API's recovery."
        ),
        fix=N_(
            "Wait between attempts, stop after three to five, and tell a person. "
            "In a contract: retry.attempts."
        ),
        lesson="03_status_triage",
    ),
    "rate-limit-not-enforced": Rule(
        question="rate_limit",
        check=_match_promise("rate_limit"),
        returns_sentences=True,
        title=N_("Nothing keeps the calls under the rate limit"),
        harm=N_("In a burst, the API turns customers away."),
        fix=N_("Have the client pace its calls. In a contract: rate_limit, at the top level."),
        lesson="06_review_a_feature",
    ),
    "no-timeout": Rule(
        question="speed",
        check=_match_answer("task_timeout", ()),
        title=N_("A task can wait for ever"),
        harm=N_("When the API hangs, so does every customer."),
        fix=N_("Give each call a timeout. In a contract: timeout."),
        lesson="03_status_triage",
    ),
    "too-slow": Rule(
        question="speed",
        check=checks.find_slow_tasks,
        title=N_("A usual task takes longer than customers will wait"),
        harm=N_("Customers give up, or ask again and start the task twice."),
        fix=N_("Make fewer calls, or do the task in the background and say so."),
        lesson="04_tool_calling",
    ),
    "large-response": Rule(
        question="response_size",
        check=checks.find_untrimmed_responses,
        title=N_("The model reads large responses whole"),
        harm=N_(
            "Each answer is slower and costs more, and the fact that matters is easily missed."
        ),
        fix=N_("Trim each response to what the task needs."),
        lesson="04_tool_calling",
    ),
}


@dataclass(frozen=True)
class Finding:
    """One rule's result for one contract. `where` lists or explains the `count` faults."""

    rule: str
    question: str
    contract: str
    blocks: bool
    title: str
    where: str
    count: int
    harm: str
    fix: str
    lesson: str

    @property
    def severity(self) -> str:
        return _("Blocks") if self.blocks else _("Should fix")

    @property
    def where_label(self) -> str:
        return _("Why") if RULES[self.rule].returns_sentences else _("Where")

    @property
    def is_about_api(self) -> bool:
        """False for unreadable input, which a contract only lists: it may call any API."""
        return self.rule != "unreadable-input"

    @property
    def further_reading(self) -> str:
        lesson_number = self.lesson[:2]
        return _(t"See lesson {lesson_number} of the Callsheet course.")


def apply_rules(context: ReviewContext) -> list[Finding]:
    """Return a finding for each rule that the contract of `context` breaks."""
    return [
        Finding(
            rule=id,
            question=rule.question,
            contract=context.name,
            blocks=rule.blocks,
            title=_(rule.title),
            where=join_sentences(*faults) if rule.returns_sentences else format_names(faults),
            count=len(faults),
            harm=_(rule.harm),
            fix=_(rule.fix),
            lesson=rule.lesson,
        )
        for id, rule in RULES.items()
        if (faults := rule.check(context))
    ]
