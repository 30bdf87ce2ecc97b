"""What a tool call costs beside bare httpx, in CPU time: python benchmarks/toolbox.py

The practice API runs in the same process, so only the calling thread's time is counted.
The two alternate, and the ratio is the median of the rounds' ratios.
"""

import gc
import json
import time
from statistics import median

import httpx

from callsheet import Contract, Toolbox
from callsheet.mock import PracticeAPI, faults

TARGETS = "1.2, or 1.8 if shortened"
ROUND_COUNT = 31
JSON_HEADERS = {"Content-Type": "application/json"}

CONTRACT = """
name: shop
base_url: ${SHOP_BASE_URL}
auth: {type: bearer, env: SHOP_TOKEN}
operations:
  order: {method: GET, path: "/v1/orders/{order_no}"}
"""


def build_records(count):
    return [{"id": n, "status": "paid", "note": f"Parcel {n} is on its way"} for n in range(count)]


def build_escaped_body(count):
    """Prices, and accents written as \\u00e9, which many servers do."""
    rows = [{"id": n, "price": n / 100, "note": f"Café {n} est prêt"} for n in range(count)]
    return json.dumps(rows).encode()


# The name, the response body (None for the practice API's own), and the calls per round.
CASES = [
    ("one record", build_records(1), 20),
    ("an order", None, 20),
    ("50 records", build_records(50), 20),
    ("50 with escapes", build_escaped_body(50), 20),
    ("500 records, shortened", build_records(500), 5),
    ("20,000 records, shortened", build_records(20_000), 1),
    ("20,000 with escapes, shortened", build_escaped_body(20_000), 1),
]


def measure_cpu_seconds(call, call_count):
    gc.collect(1)  # So that neither side collects the other's garbage.
    start = time.thread_time()
    for _ in range(call_count):
        call()
    return (time.thread_time() - start) / call_count


def main():
    with PracticeAPI() as api:
        env = {"SHOP_BASE_URL": api.url, "SHOP_TOKEN": api.token}
        tools = Toolbox(Contract.parse(CONTRACT), env=env)
        http_client = httpx.Client(
            headers={"Authorization": f"Bearer {api.token}"}, trust_env=False
        )

        def call_toolbox():
            assert tools.call("order", {"order_no": "A1234"})["ok"]

        def call_httpx():
            http_client.get(f"{api.url}/v1/orders/A1234").raise_for_status().json()

        print(f"{'response':32}{'httpx µs':>10}{'tool µs':>10}{'ratio':>8}  (target {TARGETS})")
        for name, body, call_count in CASES:
            api.reset()
            if body:
                api.script("*", faults.status(200, body, JSON_HEADERS), always=True)
            rounds = [
                (
                    measure_cpu_seconds(call_httpx, call_count),
                    measure_cpu_seconds(call_toolbox, call_count),
                )
                for _ in range(ROUND_COUNT)
            ]
            httpx_us, toolbox_us = (median(side) * 1e6 for side in zip(*rounds, strict=True))
            ratio = median(tool / baseline for baseline, tool in rounds)
            print(f"{name:32}{httpx_us:10.0f}{toolbox_us:10.0f}{ratio:8.2f}")


if __name__ == "__main__":
    main()
