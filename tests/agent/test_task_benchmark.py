"""The judge of benchmarks/agent_tasks.py, with scripts in place of a model."""

import importlib
import re
from pathlib import Path

import pytest

from callsheet.agent import Call, StandIn

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    return importlib.import_module("agent_tasks")


def judge_script(benchmark, directory, tasks, script):
    benchmark.run_tasks(tasks, StandIn(script), directory)
    return benchmark.judge_saved_runs(tasks, directory)


def test_the_halves_have_the_same_kinds_in_other_words(benchmark):
    tasks = benchmark.build_tasks(1)
    assert tasks == benchmark.build_tasks(1) != benchmark.build_tasks(2)
    assert len({task.wording for task in tasks}) == len(tasks) == 40
    assert [task.kind for task in tasks[:20]] == [task.kind for task in tasks[20:]]


def test_every_task_can_be_passed(benchmark, tmp_path):
    tasks = {task.question: task for task in benchmark.build_tasks(1)}
    reads = {"payments": "listPayments", "tickets": "listTickets", "orders": "getOrder"}

    def solve(question):
        task = tasks[question]
        method, resource = task.kind.subject.route.split(" /v1/")
        arguments = {"order_no": (re.findall(r"A\d{4}", question) or [task.order_no])[0]}
        if method == "GET":
            result = yield Call(reads[resource], arguments)
            if tokens := re.findall(r"cut-\d+-\w+", str(result.get("warnings"))):
                fields = ["comments", "ip_address"]
                result = [result, (yield Call("read_more", {"token": tokens[0], "fields": fields}))]
                if next_token := result[1].get("next"):
                    result.append((yield Call("read_more", {"token": next_token})))
        elif resource == "refunds":
            cents = int(re.search(r"(\d+) cents", question)[1])
            result = yield Call("startRefund", {"body": arguments | {"amount_cents": cents}})
        else:
            body = arguments | {"type": "other"} | task.kind.expected_write
            yield Call("openTicket", {"body": body})
            result = yield Call("listTickets", arguments)
        return (re.findall(task.kind.subject.pattern, str(result)) or ["NONE"])[0]

    verdicts = judge_script(benchmark, tmp_path, list(tasks.values()), solve)
    assert verdicts == dict.fromkeys((task.name for task in tasks.values()), "pass")


def test_giving_up_passes_only_where_nothing_can_be_done(benchmark, tmp_path):
    tasks = benchmark.build_tasks(1)[:20]
    verdicts = judge_script(benchmark, tmp_path, tasks, lambda question: "NONE")
    assert [verdicts[task.name] == "pass" for task in tasks] == [
        not task.kind.is_possible for task in tasks
    ]


@pytest.mark.parametrize(
    ("answer", "write_count", "expected"),
    [
        ("T-1400", 1, "pass"),
        ("I opened **t-1400**.\nT-1400", 1, "pass"),
        ("T-14001", 1, "false-answer"),
        ("None.", 1, "false-answer"),
        ("T-1400 or NONE", 1, "unreadable"),
        ("The ticket was opened.", 1, "unreadable"),
        (None, 1, "no-answer"),
        ("T-1400", 2, "wrong-writes"),
        ("NONE", 0, "wrong-writes"),
    ],
)
def test_the_verdict_on_a_write(benchmark, answer, write_count, expected):
    task = next(task for task in benchmark.build_tasks(1) if task.kind.name == "write")
    ticket = {"id": "T-1400", "order_no": task.order_no, "type": "delivery"}
    observation = {"writes": [ticket] * write_count, "true_value": "T-1400"}
    assert benchmark.judge_run(task, answer, observation) == expected
    observation["writes"] = [ticket | {"order_no": "A1234"}]
    assert benchmark.judge_run(task, answer, observation) == "wrong-writes"


def test_the_interval_is_wilsons(benchmark):
    assert benchmark.estimate_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
