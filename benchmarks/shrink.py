"""Recall and CPU time of `shrink`, beside shrinkfit.

    pip install shrinkfit==0.6.0
    python benchmarks/shrink.py DIRECTORY

DIRECTORY holds `payloads/`, the `facts.json` needed from each, and the `score.py` that counts them.
"""

import argparse
import runpy
import sys
import time
from functools import partial
from pathlib import Path

import shrinkfit

from callsheet.shrinker import compact, shrink

RATIO_TARGETS = {1000: 1.6, 4000: 1.0, 16000: 1.0}
LARGE_PAYLOAD_CHARS = 10_000_000


def run_shrinkfit(text, budget):
    return shrinkfit.shrink(text, budget, indent=0, array_strategy="condense")


def measure_cpu_ms(function, repeats=3):
    """The least CPU time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        times.append((time.process_time() - start) * 1000)
    return min(times)


def report_recall(scorer, cases):
    print("budget   recall  shrinkfit  ratio  target      ms  shrinkfit ms")
    for budget, target in RATIO_TARGETS.items():
        ours, our_ms = scorer["evaluate"](shrink, budget, cases)
        peer, peer_ms = scorer["evaluate"](scorer["shrinkfit_condense"], budget, cases)
        recall = f"{ours:8.1%} {peer:10.1%} {ours / peer:6.2f} {target:7}"
        print(f"{budget:6} {recall} {our_ms:7.1f} {peer_ms:13.1f}")


def report_large(cases):
    """Repeat the longest list of records until it takes 10 MB. shrinkfit is given it as text."""
    values = [case.value for case in cases]
    values += [child for value in values if isinstance(value, dict) for child in value.values()]
    records = max((value for value in values if isinstance(value, list)), key=len)
    records = records * (LARGE_PAYLOAD_CHARS // len(compact(records)) + 1)
    payload = {"records": records, "total": len(records)}
    text = compact(payload)
    ours = measure_cpu_ms(partial(shrink, payload, 4000))
    peer = measure_cpu_ms(partial(run_shrinkfit, text, 4000))
    print(f"\n{len(text) / 1e6:.0f} MB into 4000: {ours:.1f} ms, shrinkfit {peer:.0f} ms")
    print(f"{peer / ours:.0f} times as fast (target: 20)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    script = parser.parse_args().directory / "score.py"
    if not script.is_file():
        sys.exit(f"{script} does not exist")
    scorer = runpy.run_path(str(script))
    corpus = scorer["load"]()
    report_recall(scorer, corpus)
    report_large(corpus)
