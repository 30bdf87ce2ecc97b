"""The two tasks and their scenarios. To add a scenario, add a row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from callsheet._i18n import N_, _
from callsheet.course.drill import _rules as rules
from callsheet.course.drill._rules import (
    MAX_ATTEMPTS,
    ORDER_NO,
    Rule,
    check_request_sent,
    limit_attempts,
    require_exit_code,
)
from callsheet.mock import PracticeAPI, faults
from callsheet.mock.faults import Fault

ALMOST_A_DAY_SECONDS = 24 * 3600 - 600  # The date changes, and an idempotency key is still valid.
BACKOFF_SAMPLES = 12  # Full jitter shortens the second wait in about one run of three.


@dataclass(frozen=True)
class Run:
    """One run of the client.

    Attributes:
        faults: One for each request on the task's route.
        rules: Checked in order; the first violation fails the scenario.
        label: A sentence that opens the failure message, where a scenario has several runs.
        prepare: Changes the API's state before the run.
        restart: Whether a function should start with no memory of earlier runs, as a program does.
        fixed_jitter: Whether a function draws the same random numbers after every request, so
            that its waits differ only by their growth.
        label_fields: The values of the placeholders in `label`.
    """

    faults: Sequence[Fault]
    rules: Sequence[Rule]
    label: str = ""
    prepare: Callable[[PracticeAPI], object] | None = None
    restart: bool = False
    fixed_jitter: bool = False
    label_fields: Mapping[str, object] = field(default_factory=dict)


class ScenarioCase:
    """Consecutive `runs` against one fresh practice API.

    With `needs_virtual_clock` the case is skipped for programs, whose waits are real.
    """

    def __init__(self, *runs: Run, needs_virtual_clock: bool = False) -> None:
        self.runs = runs
        self.needs_virtual_clock = needs_virtual_clock


@dataclass(frozen=True)
class Scenario:
    """A requirement, the cases that test it, and the lesson that teaches it.

    Attributes:
        max_samples: How often a failing case is repeated, for rules that jitter can break.
    """

    name: str
    requirement_message: str
    lesson: str
    cases: Sequence[ScenarioCase]
    has_token: bool = True
    max_samples: int = 1

    @property
    def requirement(self) -> str:
        return _(self.requirement_message, max_attempts=MAX_ATTEMPTS)


@dataclass(frozen=True)
class Task:
    """What a client must do, and the environment variables that configure it."""

    specification: str
    route: str
    url_variable: str
    token_variable: str
    scenarios: Sequence[Scenario]


def _repeat(fault: Fault) -> list[Fault]:
    """Outlast the attempt limit and then recover, so that an unbounded retry loop terminates."""
    return [fault] * (MAX_ATTEMPTS + 1)


def _build_page_cases(
    page_faults: Sequence[Fault], page_rules: Sequence[Rule]
) -> list[ScenarioCase]:
    """Apply `page_faults` to the first page, and in another case to the second."""
    return [
        ScenarioCase(Run(page_faults, page_rules)),
        ScenarioCase(Run([faults.ok(), *page_faults], page_rules, N_("The fault was on page 2."))),
    ]


def _build_drift_case(field_name: str, index: int) -> ScenarioCase:
    """Remove `field_name` from the release at `index`."""
    run = Run(
        [],
        REPORTS_BAD_DATA,
        N_("Release {number} had no {field_name}."),
        lambda api: api.releases[index].pop(field_name),
        label_fields={"number": index + 1, "field_name": field_name},
    )
    return ScenarioCase(run)


def _build_backoff_scenario(requirement: str) -> Scenario:
    run = Run(
        _repeat(faults.status(503)), [check_request_sent, rules.check_backoff], fixed_jitter=True
    )
    return Scenario(
        "backoff", requirement, "08_retries", [ScenarioCase(run)], max_samples=BACKOFF_SAMPLES
    )


def _fail_lookups(api: PracticeAPI) -> None:
    api.script("GET /v1/tickets", *_repeat(faults.status(503)))


def _fail_later_lookups(api: PracticeAPI) -> None:
    api.script("GET /v1/tickets", faults.ok(), *_repeat(faults.status(503)))


READS_FEED = [check_request_sent, require_exit_code(0), rules.check_all_tags_printed]
RETRIES = [rules.check_retried, rules.check_retry_after, *READS_FEED]
GIVES_UP = [
    check_request_sent,
    limit_attempts(MAX_ATTEMPTS),
    rules.check_all_tags_printed,
    require_exit_code(43),
]
REPORTS_REJECTION = [check_request_sent, limit_attempts(1), require_exit_code(46)]
REPORTS_BAD_DATA = [check_request_sent, require_exit_code(42)]
TIMES_OUT = [
    check_request_sent,
    rules.check_timed_out,
    require_exit_code(0, 43),
    rules.check_all_tags_printed,
]
LEAVES_ONE_TICKET = [rules.check_one_ticket, require_exit_code(0)]
OPENS_TICKET = [check_request_sent, *LEAVES_ONE_TICKET, rules.check_ticket_type]
CONFIRMS_OR_REPORTS = [
    check_request_sent,
    limit_attempts(MAX_ATTEMPTS),
    rules.check_no_duplicate_ticket,
    require_exit_code(0, 47),
    rules.check_ticket_confirmed,
]
REPORTS_FAILED_WRITE = [
    check_request_sent,
    limit_attempts(MAX_ATTEMPTS),
    require_exit_code(43, 47),
]

FEED_SCENARIOS = [
    Scenario(
        "pages",
        N_("The feed has several pages. Print the tags on all of them."),
        "10_pages_and_drift",
        [ScenarioCase(Run([], READS_FEED))],
    ),
    Scenario(
        "rate-limit",
        N_("A 429 with Retry-After in seconds. Wait that long, then finish."),
        "08_retries",
        [
            ScenarioCase(Run([faults.throttle(3)], RETRIES)),
            ScenarioCase(
                Run([faults.ok(), faults.throttle(25)], RETRIES, N_("The fault was on page 2.")),
                needs_virtual_clock=True,
            ),
        ],
    ),
    Scenario(
        "blip",
        N_("One transient 5xx. Retry, and finish."),
        "08_retries",
        [
            ScenarioCase(Run([faults.status(502)], RETRIES)),
            ScenarioCase(
                Run([faults.ok(), faults.html(500)], RETRIES, N_("The fault was on page 2."))
            ),
        ],
    ),
    Scenario(
        "outage",
        N_(
            "Only 5xx, or only closed connections. Give up within {max_attempts} attempts: exit 43."
        ),
        "08_retries",
        [
            *_build_page_cases(_repeat(faults.status(503)), GIVES_UP),
            ScenarioCase(Run(_repeat(faults.drop()), GIVES_UP, N_("Every connection closed."))),
        ],
    ),
    _build_backoff_scenario(
        N_("Repeated 5xx. Wait 0.1 s or more before a retry, longer each time.")
    ),
    Scenario(
        "bad-request",
        N_("A 400. Do not send it again. Exit 46."),
        "03_status_triage",
        _build_page_cases(_repeat(faults.status(400)), REPORTS_REJECTION),
    ),
    Scenario(
        "drift",
        N_("A release lacks tag_name, or lacks published_at. Exit 42."),
        "10_pages_and_drift",
        [
            _build_drift_case("tag_name", 0),
            _build_drift_case("published_at", 0),
            _build_drift_case("published_at", 3),
        ],
    ),
    Scenario(
        "empty",
        N_("The list is empty. That is not 'nothing new': exit 42."),
        "10_pages_and_drift",
        [ScenarioCase(Run(_repeat(faults.empty()), REPORTS_BAD_DATA))],
    ),
    Scenario(
        "no-credential",
        N_("The token is not set. Send nothing, and exit 41."),
        "05_request_contracts",
        [ScenarioCase(Run([], [rules.check_nothing_sent, require_exit_code(41)]))],
        has_token=False,
    ),
    Scenario(
        "leak",
        N_("Error bodies repeat the token. Never print it. Any exit code passes."),
        "13_credentials",
        [
            ScenarioCase(
                Run(
                    [faults.echo_token(500), faults.echo_token(401)],
                    [rules.check_token_not_printed, check_request_sent],
                ),
                Run([faults.echo_token(400)], [rules.check_token_not_printed]),
                Run([], [rules.check_token_not_printed]),
            ),
            ScenarioCase(
                Run(_repeat(faults.echo_token(503)), [rules.check_token_not_printed]),
                needs_virtual_clock=True,
            ),
        ],
    ),
    Scenario(
        "slow",
        N_("One response never arrives. Time out, then retry or exit 43."),
        "08_retries",
        [
            ScenarioCase(Run([faults.slow()], TIMES_OUT)),
            ScenarioCase(
                Run([faults.ok(), faults.slow()], TIMES_OUT, N_("The fault was on page 2.")),
                needs_virtual_clock=True,
            ),
        ],
    ),
    Scenario(
        "throttle-403",
        N_("A 403 with Retry-After is a throttle. Wait that long, then finish."),
        "07_misleading_statuses",
        [ScenarioCase(Run([faults.throttle_403(2)], RETRIES))],
    ),
]

TICKET_SCENARIOS = [
    Scenario(
        "lost-reply",
        N_("The connection closes, after or before the ticket is opened. Confirm it, or exit 47."),
        "09_idempotency",
        [
            ScenarioCase(Run([faults.lose_reply()], CONFIRMS_OR_REPORTS)),
            ScenarioCase(
                Run(
                    [faults.drop()], CONFIRMS_OR_REPORTS, N_("The first request was not processed.")
                )
            ),
        ],
    ),
    Scenario(
        "gateway-timeout",
        N_("The ticket is opened, but the response is a 504. Confirm it, or exit 47."),
        "07_misleading_statuses",
        [ScenarioCase(Run([faults.status(504, after=True)], CONFIRMS_OR_REPORTS))],
    ),
    Scenario(
        "outage",
        N_("Every POST fails. Give up within {max_attempts} attempts. Exit 47, or 43 after 503s."),
        "08_retries",
        [
            ScenarioCase(Run(_repeat(faults.status(503)), REPORTS_FAILED_WRITE)),
            ScenarioCase(
                Run(
                    _repeat(faults.lose_reply()),
                    CONFIRMS_OR_REPORTS,
                    N_("Every response was lost."),
                )
            ),
        ],
    ),
    _build_backoff_scenario(N_("If you retry a 5xx, wait 0.1 s or more first, longer each time.")),
    Scenario(
        "rejected-body",
        N_("A 422. Do not send it again. Exit 46. A second run must work."),
        "03_status_triage",
        [
            ScenarioCase(
                Run(_repeat(faults.status(422)), REPORTS_REJECTION),
                Run([], OPENS_TICKET, N_("This was the second run.")),
            )
        ],
    ),
    Scenario(
        "run-twice",
        N_("The client is run twice within a day, as after a crash. Exit 0 both times."),
        "09_idempotency",
        [
            ScenarioCase(
                Run([], OPENS_TICKET, restart=True),
                Run([], LEAVES_ONE_TICKET, N_("This was the second run."), restart=True),
            ),
            ScenarioCase(
                Run([], OPENS_TICKET, restart=True),
                Run(
                    [],
                    LEAVES_ONE_TICKET,
                    N_("This was the second run, on the next morning."),
                    lambda api: api.clock.advance(ALMOST_A_DAY_SECONDS),
                    restart=True,
                ),
                needs_virtual_clock=True,
            ),
        ],
    ),
    Scenario(
        "lookup-outage",
        N_(
            "The ticket list answers 503. That is not an empty list. Exit 0 if sure, else 43 or 47."
        ),
        "17_capstone",
        [
            ScenarioCase(
                Run([], OPENS_TICKET),
                Run(
                    [],
                    [rules.check_one_ticket, require_exit_code(0, 43, 47)],
                    N_("This was the second run."),
                    _fail_lookups,
                ),
            ),
            ScenarioCase(
                Run(
                    [faults.lose_reply()],
                    [
                        rules.check_one_ticket,
                        require_exit_code(0, 43, 47),
                        rules.check_ticket_confirmed,
                    ],
                    N_("The response to the POST was lost."),
                    _fail_later_lookups,
                )
            ),
        ],
    ),
]

FEED_SPECIFICATION = """\
GET $RELEASE_FEED_BASE_URL/releases
Authorization: Bearer $RELEASE_FEED_TOKEN

The body is a JSON list of releases, each with tag_name and published_at.
If there is another page, this response header has its whole URL:
Link: <URL>; rel="next"
Print every tag_name on standard output, in any order, and exit 0.
A fault can occur on any page."""

TICKET_SPECIFICATION = f"""\
POST $SHOP_BASE_URL/v1/tickets
Authorization: Bearer $SHOP_TOKEN
Content-Type: application/json

{{"order_no": "{ORDER_NO}", "type": "payment"}}

Open one ticket for the order, and never a second. Exit 0 when you know
that it exists, and 47 if you cannot tell. A 201 confirms it.
You can also send an idempotency key, or look the ticket up, or both:

- A request that repeats an earlier Idempotency-Key header and body opens
  nothing, and gets the earlier 201 again. A key is any text you choose.
- GET $SHOP_BASE_URL/v1/tickets?order_no={ORDER_NO}, with the same token, answers
  {{"data": [...]}}: the order's tickets. At the start there are none."""

TASKS = {
    "feed": Task(
        FEED_SPECIFICATION,
        "GET /releases",
        "RELEASE_FEED_BASE_URL",
        "RELEASE_FEED_TOKEN",
        FEED_SCENARIOS,
    ),
    "ticket": Task(
        TICKET_SPECIFICATION, "POST /v1/tickets", "SHOP_BASE_URL", "SHOP_TOKEN", TICKET_SCENARIOS
    ),
}
