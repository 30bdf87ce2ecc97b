"""Judge one run from its traffic and exit code."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from callsheet._drill_report import CheckName, Outcome
from callsheet._i18n import S_
from callsheet._text import split_words
from callsheet.course.drill._app.replay import MAX_ATTEMPTS, RETRY_AFTER_SECONDS
from callsheet.course.drill._app.traffic import AppRun, ProxyExchange, Request, RequestClassifier


@dataclass(frozen=True)
class CheckResult:
    check: CheckName
    outcome: Outcome
    message: str = ""


@dataclass(frozen=True, repr=False)
class RunEvaluator:
    """Applies every rule to the runs of one drill.

    Attributes:
        recording: The exchanges of the baseline run.
        control: A run that was answered from the recording, with no fault.
        format_request: Names a request in a message, with no secret.
    """

    recording: Sequence[ProxyExchange]
    control: AppRun
    classifier: RequestClassifier
    format_request: Callable[[Request], str]

    def evaluate(self, run: AppRun) -> list[CheckResult]:
        """Return a finding for each check that the fault of `run` exercised."""
        if not run.faulted_exchanges:
            return []
        return [
            *self._check_duplicates(run),
            *self._check_retry_after(run),
            *self._check_termination(run),
            *self._check_exit_code(run),
            *self._check_key_reuse(run),
        ]

    def _check_duplicates(self, run: AppRun) -> Iterator[CheckResult]:
        applied: dict[int, list[ProxyExchange]] = defaultdict(list)
        for exchange in run.exchanges:
            is_repeatable = self.classifier.is_repeatable(exchange.request)
            if exchange.is_applied and exchange.call_index is not None and not is_repeatable:
                applied[exchange.call_index].append(exchange)
        findings = [self._check_attempts(run, attempts) for attempts in applied.values()]
        faulted = run.faulted_exchanges[0]
        if any(findings):
            yield from filter(None, findings)
        elif faulted.is_applied and self.classifier.is_write(faulted.request):
            yield CheckResult("duplicate-write", "passed")

    def _check_attempts(self, run: AppRun, attempts: Sequence[ProxyExchange]) -> CheckResult | None:
        """Judge the `attempts` at one write that the upstream would have executed."""
        first, count = attempts[0], len(attempts)
        keys = {self.classifier.find_key(attempt.request) for attempt in attempts}
        if count == 1 or (len(keys) == 1 and None not in keys):
            return None
        call = self.format_request(first.request)
        recorded = self.recording[first.call_index or 0].request
        before_repeat = run.exchanges[: run.exchanges.index(attempts[1])]
        reads = self._list_later_reads(run, first)
        if not first.request.has_same_content(recorded) and any(
            read in before_repeat and self._is_lookup(read, first) for read in reads
        ):
            message = S_(
                t"The program looked {call} up, and sent it again. Its content differs in each "
                t"run, so the upstream had no record for the lookup to find."
            )
            return CheckResult("duplicate-write", "not-judged", message)
        if first.request.resembles_login:
            message = S_(t"{call} was sent again. If it only signs in, declare it with --read.")
            return CheckResult("duplicate-write", "not-judged", message)
        if keys == {None}:
            message = S_(
                t"{call} was sent {count} times with no idempotency key. Each one takes effect."
            )
        else:
            message = S_(
                t"{call} was sent again with a new idempotency key, so it takes effect twice."
            )
        return CheckResult("duplicate-write", "failed", message)

    def _check_key_reuse(self, run: AppRun) -> Iterator[CheckResult]:
        """Judge the baseline run's key for the write at which `run` lost a response."""
        faulted = run.faulted_exchanges[0]
        index = faulted.call_index or 0
        request = self.recording[index].request
        key = self.classifier.find_key(request)
        if not (key and faulted.fault == "lost-response" and self.classifier.is_write(request)):
            return
        earlier_paths = {
            earlier.request.path
            for earlier in self.recording[:index]
            if earlier.is_applied
            and earlier.request.endpoint == request.endpoint
            and self.classifier.find_key(earlier.request) == key
            and not earlier.request.has_same_content(request)
        }
        call = self.format_request(request)
        if request.path in earlier_paths:
            message = S_(
                t"{call} has the idempotency key of an earlier write with other content. An API "
                t"that honours the key does not apply it, and the program exited with 0."
            )
            yield CheckResult("false-success", "failed", message)
        elif earlier_paths:
            message = S_(
                t"{call} has the idempotency key of a write to another path. Check that the API "
                t"keeps separate keys for each path."
            )
            yield CheckResult("false-success", "not-judged", message)

    def _check_retry_after(self, run: AppRun) -> Iterator[CheckResult]:
        first, *early_retries = run.faulted_exchanges
        if first.fault != "429":
            return
        if early_retries:
            delay, retry_after = early_retries[0].time - first.time, RETRY_AFTER_SECONDS
            message = S_(
                t"Retry-After was {retry_after} s. The program retried after {delay:.1f} s."
            )
            yield CheckResult("retry-after", "failed", message)
        else:
            yield CheckResult("retry-after", "passed")

    def _check_termination(self, run: AppRun) -> Iterator[CheckResult]:
        faulted = run.faulted_exchanges
        attempt_count, seconds = len(faulted), run.duration
        idle_seconds = run.duration - run.exchanges[-1].time
        is_outage = faulted[0].fault == "outage"
        if attempt_count > MAX_ATTEMPTS:
            message = S_(
                t"The program sent one request over {MAX_ATTEMPTS} times, and was terminated."
            )
            yield CheckResult("unbounded-retries", "failed", message)
        elif run.exit_code is not None:
            yield CheckResult("hang", "passed")
            if is_outage:
                yield CheckResult("unbounded-retries", "passed")
        elif is_outage and attempt_count > 1 and idle_seconds < 0.75 * seconds:
            message = S_(
                t"The program was still retrying after {seconds:.0f} s and {attempt_count} "
                t"attempts. If it does stop later, raise --time-limit."
            )
            yield CheckResult("unbounded-retries", "failed", message)
        else:
            message = S_(
                t"The program was still running {idle_seconds:.0f} s after its last request, and "
                t"was terminated. If it does exit later, raise --time-limit."
            )
            yield CheckResult("hang", "failed", message)

    def _check_exit_code(self, run: AppRun) -> Iterator[CheckResult]:
        faulted = run.faulted_exchanges[0]
        if run.exit_code is None or not self.recording[faulted.call_index or 0].is_applied:
            return
        is_recovered = any(
            exchange.is_answered
            and (
                exchange.call_index == faulted.call_index
                or exchange.request.has_same_content(faulted.request)
            )
            for exchange in run.list_exchanges_after(faulted)
        )
        if run.exit_code != 0 or is_recovered:
            yield CheckResult("false-success", "passed")
        elif self.classifier.is_write(faulted.request):
            yield self._check_unconfirmed_write(run, faulted)
        else:
            yield self._check_failed_read(run, faulted)

    def _check_unconfirmed_write(self, run: AppRun, write: ProxyExchange) -> CheckResult:
        """Judge exit code 0 after a `write` whose response the program never received whole."""
        call = self.format_request(write.request)
        reads = self._list_later_reads(run, write)
        if not write.is_applied:
            if any(read.call_index is None and self._is_lookup(read, write) for read in reads):
                message = S_(
                    t"The program looked {call} up after it was refused, and exited with 0. The "
                    t"lookup may have found the record that the baseline run created."
                )
                return CheckResult("false-success", "not-judged", message)
            message = S_(t"The program exited with 0, although {call} was never accepted.")
            return CheckResult("false-success", "failed", message)
        if write.fault == "broken-body" or any(self._shows_result(read, write) for read in reads):
            return self._check_skipped_writes(run, call) or CheckResult("false-success", "passed")
        if any(read.call_index is None or self._is_lookup(read, write) for read in reads):
            message = S_(t"The program exited with 0 after a read that may have confirmed {call}.")
            return CheckResult("false-success", "not-judged", message)
        message = S_(
            t"The program exited with 0, although it never learned whether {call} succeeded."
        )
        return CheckResult("false-success", "failed", message)

    def _check_failed_read(self, run: AppRun, read: ProxyExchange) -> CheckResult:
        call = self.format_request(read.request)
        if finding := self._check_skipped_writes(run, call):
            return finding
        message = S_(
            t"The program exited with 0 after {call} failed. Check that it needs no result."
        )
        return CheckResult("false-success", "not-judged", message)

    def _check_skipped_writes(self, run: AppRun, call: str) -> CheckResult | None:
        """Fail if `run` lacks a write of the control run. `call` names the call with the fault."""
        skipped = self._list_applied_writes(self.control) - self._list_applied_writes(run)
        if not skipped:
            return None
        write = self.format_request(self.recording[min(skipped)].request)
        message = S_(t"The program exited with 0, although {call} failed and {write} was skipped.")
        return CheckResult("false-success", "failed", message)

    def _list_applied_writes(self, run: AppRun) -> set[int]:
        return {
            exchange.call_index
            for exchange in run.exchanges
            if exchange.call_index is not None
            and exchange.is_applied
            and self.classifier.is_write(exchange.request)
        }

    def _list_later_reads(self, run: AppRun, write: ProxyExchange) -> list[ProxyExchange]:
        return [
            exchange
            for exchange in run.list_exchanges_after(write)
            if exchange.is_answered and not self.classifier.is_write(exchange.request)
        ]

    def _is_lookup(self, read: ProxyExchange, write: ProxyExchange) -> bool:
        """Return whether `read` addresses the collection that `write` does, or a member of it."""
        return f"{read.request.path.rstrip('/')}/".startswith(f"{write.request.path.rstrip('/')}/")

    def _shows_result(self, read: ProxyExchange, write: ProxyExchange) -> bool:
        """Return whether the lookup `read` returned the ID of the record that `write` created."""
        created = self.recording[write.call_index or 0].response
        if not (created and read.response and self._is_lookup(read, write)):
            return False
        ids = [field for field in created.fields if split_words(field[0]) in (["id"], ["sid"])]
        return bool(ids) and write.request.method == "POST" and ids[0] in read.response.fields
