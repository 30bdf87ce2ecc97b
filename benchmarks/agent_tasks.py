"""A real model on 40 shop tasks with faults, given Callsheet's tools or FastMCP's.

    python -m venv peer && peer/bin/pip install fastmcp==4.2.12
    export CALLSHEET_MODEL=NAME@URL
    python benchmarks/agent_tasks.py DIRECTORY --run callsheet
    python benchmarks/agent_tasks.py DIRECTORY --run fastmcp --peer peer/bin/python
    python benchmarks/agent_tasks.py DIRECTORY

Both sides have the same model, system prompt, loop, token and five operations of the practice
API's OpenAPI document. Callsheet has no contract beyond that document, no `intent`, and approves
every write. Its `budget` is 1,200 characters, so that some results are shortened.

DIRECTORY keeps every model response and every run. An interrupted command resumes, and without
`--run` the saved runs are judged again, with no model. Tune on the tuning half only.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
import uuid
from collections import Counter
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

import httpx
from agent_tasks_suite import HALVES, OPERATIONS, Scenario, build_tasks, judge_run

from callsheet import Contract, Toolbox
from callsheet._atomic import write_files
from callsheet.agent import ModelError, choose_model, run_agent
from callsheet.course.lessons.trials import estimate_interval
from callsheet.mock import PracticeAPI

BUDGET = 1200
MAX_STEPS = 4
REQUEST_FIELDS = {"temperature": 0, "seed": 1, "max_tokens": 150}


class CachedModel:
    """Saves each response of `model` in `directory`, and sends no request twice."""

    def __init__(self, model, directory):
        self.label, self._model, self._directory = model.label, model, directory
        directory.mkdir(parents=True, exist_ok=True)

    def __call__(self, messages, **options):
        request = json.dumps([self.label, REQUEST_FIELDS, messages, options])
        path = self._directory / f"{hashlib.sha256(request.encode()).hexdigest()}.json"
        if not path.exists():
            try:
                response = {"message": self._model(messages, **options)}
            except ModelError as error:
                if error.ended == "model-error":  # The server's failure is not the model's.
                    raise SystemExit(str(error)) from error
                response = {"error": [str(error), error.ended, error.partial_message]}
            write_files({path: json.dumps(response)})
        response = json.loads(path.read_bytes())
        if "error" in response:
            raise ModelError(*response["error"])
        return response["message"]


class CallsheetSide:
    """Runs a question with a new `Toolbox` for `document`. Retries wait on the clock of `api`."""

    def __init__(self, api, document):
        self._api = api
        self._contract = Contract.from_openapi(
            document,
            include=OPERATIONS,
            methods=["GET", "POST"],
            base_url="https://shop.example",
            auth={"type": "bearer", "env": "SHOP_TOKEN"},
        )

    def run_question(self, question, model):
        generator = random.Random(question)
        with Toolbox(
            self._contract,
            approve=lambda request: True,
            budget=BUDGET,
            env={"SHOP_TOKEN": self._api.token},
            transport=self._api.transport,
            sleep=self._api.clock.sleep,
            clock=self._api.clock.time,
            random=generator.random,
            new_key=lambda: uuid.UUID(int=generator.getrandbits(128), version=4),
        ) as tools:
            return run_agent(question, tools, model, max_steps=MAX_STEPS)

    def close(self):
        pass


class FastMcpSide:
    """Runs a question with FastMCP's tools for `document`, in a process of the Python `peer`."""

    def __init__(self, api, document, peer):
        self._process = subprocess.Popen(
            [peer, Path(__file__).with_name("agent_tasks_peer.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"FASTMCP_LOG_ENABLED": "false"},
        )
        settings = {"url": api.url, "token": api.token, "operations": OPERATIONS}
        self._tools = self._exchange(settings | {"document": document})

    def run_question(self, question, model):
        def send_plain_results(messages, **options):
            # The loop writes each result as JSON, but an MCP host passes the text on unchanged.
            plain_messages = [
                each | {"content": json.loads(each["content"])} if each["role"] == "tool" else each
                for each in messages
            ]
            return model(plain_messages, **options)

        return run_agent(question, self, send_plain_results, max_steps=MAX_STEPS)

    def definitions(self, format):
        return [{"type": "function", "function": tool} for tool in self._tools]

    def call(self, name, args, *, intent):
        return self._exchange([name, args])

    def close(self):
        self._process.communicate("\n")

    def _exchange(self, message):
        print(json.dumps(message), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def run_tasks(tasks, model, output_directory, peer=None):
    """Run and save each of `tasks` that `output_directory` lacks. `peer` selects FastMCP."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with PracticeAPI() as api:
        with httpx.Client(transport=api.transport) as client:
            document = client.get("https://shop.example/openapi.json").json()
        side = FastMcpSide(api, document, peer) if peer else CallsheetSide(api, document)
        with closing(side):
            for task in tasks:
                if (path := output_directory / f"{task.name}.json").exists():
                    continue
                scenario = Scenario(api, task)
                transcript = side.run_question(task.question, model)
                run = {
                    "model": model.label,
                    "question": task.question,
                    "answer": transcript.answer,
                    "ended": transcript.ended,
                    "observation": scenario.observe(),
                    "messages": transcript.messages,
                }
                write_files({path: json.dumps(run, indent=1, ensure_ascii=False)})
                print(f"{output_directory.name}: ran {task.name}", file=sys.stderr, flush=True)


def judge_saved_runs(tasks, directory):
    """Return the verdict on each of `tasks` that has a run in `directory`, by the task's name."""
    verdicts = {}
    for task in tasks:
        if (path := directory / f"{task.name}.json").exists():
            run = json.loads(path.read_bytes())
            if run["question"] != task.question:
                raise SystemExit(f"{path} has another question. Was it run with another --seed?")
            verdicts[task.name] = judge_run(task, run["answer"], run["observation"])
    return verdicts


def print_report(tasks, runs_directory):
    sides = {path.name: judge_saved_runs(tasks, path) for path in sorted(runs_directory.glob("*"))}
    print(f"{'':32}" + "".join(f"{name:16}" for name in sides))
    for task in tasks:
        print(f"{task.name:32}" + "".join(f"{s.get(task.name, '-'):16}" for s in sides.values()))
    for half in HALVES:
        for name, verdicts in sides.items():
            counts = Counter(each for key, each in verdicts.items() if key.startswith(half))
            if run_count := counts.total():
                failure_count = run_count - counts.pop("pass", 0)
                low, high = estimate_interval(failure_count, run_count)
                print(
                    f"{half:9}{name:16}{failure_count:3} of {run_count} failed "
                    f"(95% interval {low:.0%} to {high:.0%}) {dict(counts)}"
                )
    print("Target: on the held-out half, at most half of FastMCP's failures.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--run", metavar="LABEL", help="run the tasks, and save them as LABEL")
    parser.add_argument("--peer", help="use FastMCP's tools, from this Python")
    parser.add_argument("--tasks", nargs="+", default=["*"], help="globs, such as 'tuning.*'")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    tasks = [
        task
        for task in build_tasks(options.seed)
        if any(fnmatch(task.name, pattern) for pattern in options.tasks)
    ]
    if options.run:
        if (model := choose_model(None, **REQUEST_FIELDS)) is None:
            parser.error("--run needs a model. Set CALLSHEET_MODEL to NAME@URL.")
        cached_model = CachedModel(model, options.directory / "responses")
        run_tasks(tasks, cached_model, options.directory / "runs" / options.run, options.peer)
    print_report(tasks, options.directory / "runs")


if __name__ == "__main__":
    main()
