"""How often a model answers correctly from 1,000 characters of a response.

    pip install shrinkfit==0.6.0
    CALLSHEET_MODEL=NAME@URL python benchmarks/shrink_questions.py DIRECTORY ANSWERS.json

DIRECTORY holds `payloads/` and `facts.json`. Each fact that has a `question` is asked once for each
way to shorten its payload. An answer is correct if it contains the value at the fact's `pointer`.
Answers are saved in ANSWERS.json by prompt, so a run resumes, and a complete one needs no model.
"""

import argparse
import hashlib
import json
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import shrinkfit

from callsheet._atomic import write_files
from callsheet._json_path import parse_pointer
from callsheet.agent import ModelError, choose_model
from callsheet.shrinker import compact, shrink

BUDGET = 1000
MAX_ANSWER_TOKENS = 24
INSTRUCTION = "Answer from the JSON. Reply with only the value, copied exactly, or with: unknown"
ANSWER_PREFIX = "The value is `"  # Without it, a small model repeats the question and is cut off.
BOOLEAN_PATTERNS = {True: "true|yes", False: "false|no"}

SHORTENERS: dict[str, Callable[[Any], str]] = {
    "shrink": lambda payload: compact(shrink(payload, BUDGET)),
    "shrinkfit": lambda payload: shrinkfit.shrink(
        compact(payload), BUDGET, indent=0, array_strategy="condense"
    ),
    "slice": lambda payload: compact(payload)[:BUDGET],
}


class Question(NamedTuple):
    payload: Any
    text: str
    expected: Any


def load_questions(directory: Path) -> Iterator[Question]:
    """Yield the questions of one payload together, so that a server can cache their prefix."""
    for name, entry in json.loads((directory / "facts.json").read_bytes()).items():
        payload = json.loads((directory / "payloads" / name).read_bytes())
        for fact in entry["facts"]:
            if "question" in fact:
                value = payload
                for key in parse_pointer(fact["pointer"]):
                    value = value[int(key) if isinstance(value, list) else key]
                yield Question(payload, fact["question"], value)


def is_correct(answer: str, expected: Any) -> bool:
    """Return whether `answer` contains `expected`, and not as part of a longer word or number."""
    if isinstance(expected, bool):
        pattern = BOOLEAN_PATTERNS[expected]
    elif isinstance(expected, int | float) and expected == int(expected):
        pattern = rf"{int(expected)}(\.0+)?"
    else:
        pattern = re.escape(expected if isinstance(expected, str) else compact(expected))
    return bool(re.search(rf"(?<![\w.-])({pattern})(?!\w|[.-]\d)", answer, re.IGNORECASE))


def require_model(*_: Any, **__: Any) -> Any:
    sys.exit("An answer is not saved yet. Set CALLSHEET_MODEL to NAME@URL.")


class SavedAnswers:
    """The model's answers, by the hash of their prompt, in the JSON file at `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._answers: dict[str, str] = json.loads(path.read_bytes()) if path.exists() else {}
        self._model = choose_model(
            require_model, temperature=0, max_tokens=MAX_ANSWER_TOKENS, stop=["`", "\n"]
        )

    def get_answer(self, prompt: str) -> str:
        key = hashlib.sha256(f"{INSTRUCTION}\n{prompt}".encode()).hexdigest()
        if key not in self._answers:
            self._answers[key] = self._ask_model(prompt)
            write_files({self._path: json.dumps(self._answers, indent=1)})
        return self._answers[key]

    def _ask_model(self, prompt: str) -> str:
        messages = [
            {"role": "system", "content": INSTRUCTION},
            {"role": "user", "content": prompt},
            {"role": "assistant", "content": ANSWER_PREFIX},
        ]
        try:
            message = self._model(messages)
        except ModelError as error:
            if error.ended != "token-limit":
                raise
            message = error.partial_message or {}
        return (message.get("content") or "").removeprefix(ANSWER_PREFIX)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("answers", type=Path)
    parser.add_argument("--only", nargs="+", choices=SHORTENERS, default=list(SHORTENERS))
    parser.add_argument("--verbose", action="store_true", help="print every answer")
    options = parser.parse_args()
    questions, answers = list(load_questions(options.directory)), SavedAnswers(options.answers)
    print(f"{len(questions)} questions{'correct':>10}{'unknown':>9}{'wrong':>7}")
    for name in options.only:
        correct_count = unknown_count = 0
        for payload, text, expected in questions:
            answer = answers.get_answer(f"{SHORTENERS[name](payload)}\n\n{text}")
            if is_correct(answer, expected):
                correct_count += 1
            elif "unknown" in answer.lower():
                unknown_count += 1
            if options.verbose:
                print(f"  {text} Expected {expected!r}, received {answer!r}", flush=True)
        wrong_count = len(questions) - correct_count - unknown_count
        print(f"{name:12}{correct_count:10}{unknown_count:9}{wrong_count:7}", flush=True)


if __name__ == "__main__":
    main()
