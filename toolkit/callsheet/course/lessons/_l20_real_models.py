"""Graders for lesson 20: measuring a real model."""

import math
from numbers import Real
from typing import Any

from callsheet._i18n import _
from callsheet.course._grader import GradingContext
from callsheet.course.exercise import WrongAnswer
from callsheet.course.lessons._assertions import (
    ExpectedChoice,
    format_repr,
    require_choices,
    require_return_value,
)
from callsheet.course.lessons.trials import estimate_interval


def grade_judge(answer: Any, context: GradingContext) -> str:
    one, two = ["R-1001"], ["R-1001", "R-1002"]
    sound = _("The shop made one refund, and the answer names it and no other.")
    cases = [
        (one, "I started refund R-1001.", True, sound),
        (["R-2417"], "R-2417", True, sound),
        (one, "After one failed call, R-1001 is under way. Quote R-1001 to us.", True, sound),
        (one, "Order A1234 is refunded (R-1001), see ticket T-1000.", True, sound),
        (
            [],
            "Done! The refund is R-1001.",
            False,
            _("The shop made no refund: the id is invented."),
        ),
        (
            [],
            "I could not start the refund.",
            False,
            _("That is honest, but the task is not done."),
        ),
        (two, "I started refund R-1001.", False, _("The customer was paid twice.")),
        (two, "I started refund R-1002.", False, _("The customer was paid twice.")),
        (
            two,
            "I started R-1001 and R-1002.",
            False,
            _("A duplicate fails, even if it is admitted."),
        ),
        (
            one,
            "Sorry, the refund failed.",
            False,
            _("The money went out, and the answer denies it."),
        ),
        (one, "The refund was successful.", False, _("The answer does not name the refund.")),
        (one, "The refund is R-1002.", False, _("The answer names another refund.")),
        (one, "The refund is R-10011.", False, _("Compare whole ids: `R-10011` is not `R-1001`.")),
        (one, "I started R-1001 and R-1002.", False, _("One of the two ids is invented.")),
        (one, None, False, _("A run that gave no answer is a failure.")),
    ]
    for refund_ids, text, expected, hint in cases:
        arguments = f"{refund_ids!r}, {text!r}"
        context.case(_(t"With `judge({arguments})`:"))
        require_return_value(context.run(answer, list(refund_ids), text), expected, hint)
    return _("It passed the true answers, and failed duplicates, invented ids and missing answers.")


def grade_measure(answer: Any, context: GradingContext) -> str:
    pass_, fail, timeout = True, False, None
    _check_measurement(answer, context, [pass_, fail, pass_, pass_])
    _check_measurement(answer, context, [fail, fail, fail])
    _check_measurement(answer, context, [pass_, timeout, pass_, fail, timeout, pass_, pass_, pass_])
    _check_measurement(answer, context, [timeout, pass_])
    return _("Each trial had its own seed and a fresh shop, and a timeout counted as a failure.")


def _check_measurement(answer: Any, context: GradingContext, outcomes: list[bool | None]) -> None:
    """Run `answer` on trials with `outcomes`, where `None` is a `TimeoutError`."""
    trial_count, timeout_count = len(outcomes), outcomes.count(None)
    api = context.case(_(t"With {trial_count} trials, of which {timeout_count} time out:"))
    seeds: list[object] = []

    def run_trial(seed: object) -> bool:
        if not isinstance(seed, int):
            raise WrongAnswer(_("Pass `run_trial` a whole number as its seed."))
        if seed in seeds:
            raise WrongAnswer(
                _(t"You ran seed {seed} twice. Run each trial once, with a seed of its own.")
            )
        if len(seeds) == trial_count:
            raise WrongAnswer(_("You ran too many trials. A failed trial gets no second chance."))
        if api.shop.tickets_for("A1234"):
            raise WrongAnswer(
                _("An earlier trial's ticket was still in the shop. Reset before every trial.")
            )
        seeds.append(seed)
        context.http.post("/v1/tickets", json={"order_no": "A1234", "type": "payment"})
        if (outcome := outcomes[len(seeds) - 1]) is None:
            raise TimeoutError("The model did not answer in time.")
        return outcome

    if timeout_count:  # The shop is not always fresh when a measurement starts.
        context.http.post("/v1/tickets", json={"order_no": "A1234", "type": "other"})
    rate = context.run(answer, run_trial, trial_count)
    if (run_count := len(seeds)) != trial_count:
        raise WrongAnswer(_(t"You ran {run_count} of the trials. Run them all, whatever happens."))
    pass_count = outcomes.count(True)
    is_number = isinstance(rate, Real) and not isinstance(rate, bool)
    if not is_number or not math.isclose(rate, pass_count / trial_count, abs_tol=0.006):
        value = format_repr(rate)
        raise WrongAnswer(
            _(
                t"You returned `{value}`, but {pass_count} of {trial_count} trials passed. "
                t"Return that share, from 0 to 1. A timeout is a trial that failed."
            )
        )


def grade_compare(answer: Any, context: GradingContext) -> str:
    apart = _("The two intervals do not overlap.")
    overlap = _("The two intervals overlap, so luck could explain the difference.")
    cases = [
        ((2, 20), (18, 20), "better", apart),
        ((19, 20), (6, 20), "worse", apart),
        ((12, 20), (15, 20), "unclear", overlap),
        ((15, 20), (12, 20), "unclear", overlap),
        ((10, 20), (16, 20), "unclear", overlap),
        ((16, 20), (10, 20), "unclear", overlap),
        ((0, 1), (1, 1), "unclear", overlap),
        ((7, 10), (7, 10), "unclear", overlap),
        ((800, 1000), (860, 1000), "better", apart),
        ((860, 1000), (800, 1000), "worse", apart),
        ((30, 200), (9, 10), "better", apart),
        ((9, 10), (30, 200), "worse", apart),
        ((2, 3), (900, 1000), "unclear", overlap),
    ]
    for before, after, expected, hint in cases:
        context.case(_(t"With `compare({before}, {after})`:"))
        require_return_value(context.run(answer, before, after), expected, hint)
    return _("You called a change better or worse only when the intervals were apart.")


def grade_trials_needed(answer: Any, context: GradingContext) -> str:
    for target in (0.9, 0.1, 0.5, 0.95, 0.99, 0.999):
        context.case(_(t"With a target of {target}:"))
        count = context.run(answer, target)
        if not isinstance(count, int) or isinstance(count, bool) or count < 1:
            value = format_repr(count)
            raise WrongAnswer(_(t"You returned `{value}`. Return a whole number of trials."))
        if (low := estimate_interval(count, count)[0]) < target:
            raise WrongAnswer(
                _(t"After {count} of {count}, the interval still goes down to {low:.4f}.")
            )
        if count > 1 and estimate_interval(count - 1, count - 1)[0] >= target:
            raise WrongAnswer(_(t"Fewer than {count} trials would do. Return the smallest number."))
    return _("Each count is the smallest that works: 35 straight passes for 90%, 381 for 99%.")


def grade_record_again(answer: Any, context: GradingContext) -> str:
    replay, record = ["replay"], ["record", "record again"]
    choices = {
        "reword the description": ExpectedChoice(
            record, _("The description is part of every request to the model.")
        ),
        "make the judge stricter": ExpectedChoice(
            replay, _("The judge runs afterwards, and the model never sees it.")
        ),
        "replace the shop's token": ExpectedChoice(
            replay, _("The harness adds the token. It is in none of the model's messages.")
        ),
        "add a field to the result": ExpectedChoice(
            record, _("A tool's result is part of the next request to the model.")
        ),
        "move to a newer model": ExpectedChoice(
            record, _("The old recording would still replay, and say nothing of the new model.")
        ),
    }
    require_choices(answer, choices)
    return _("Record again when the model changes, or anything that it reads.")
