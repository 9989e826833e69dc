"""The load of a database that has no load generator: a step's function `python_clients`.

The step's own Python runs this text, so it imports nothing of syncshim. Its argument is code that
defines `connect()`, which returns a function that makes one transaction.
"""

import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from typing import Any

SLICES_A_SECOND = 4


def run_client(code: str) -> "tuple[float, float, Counter[int], Counter[int]]":
    """Return when it began and ended, and the transactions by microseconds and by slice of time."""
    names: dict[str, Any] = {}
    exec(code, names)
    transact = names["connect"]()
    latencies: Counter[int] = Counter()
    slices: Counter[int] = Counter()
    began = now = time.monotonic()
    end = began + int(os.environ["DURATION"])
    while now < end:
        transact()
        before, now = now, time.monotonic()
        latencies[round((now - before) * 1e6)] += 1
        slices[int(now * SLICES_A_SECOND)] += 1
    return began, now, latencies, slices


def main(code: str) -> None:
    clients = int(os.environ.get("OPT_CLIENTS", "1"))
    if clients < 1:
        sys.exit("clients must be at least 1")
    # Threads would take turns at the interpreter, and count the wait as latency.
    with ProcessPoolExecutor(clients, multiprocessing.get_context("fork")) as pool:
        try:
            starts, ends, each_latencies, each_slices = zip(*pool.map(run_client, [code] * clients))
        except Exception as error:  # Its traceback would show only the pool's code.
            sys.exit(f"a client failed: {type(error).__name__}: {error}")
    began, ended = min(starts), max(ends)
    latencies: Counter[int] = sum(each_latencies, Counter())
    slices: Counter[int] = sum(each_slices, Counter())
    print("transactions", sum(latencies.values()))
    print(f"seconds {ended - began:.6f}")
    for microseconds, count in latencies.items():
        print("latency", microseconds, count)
    for whole in range(int(began * SLICES_A_SECOND) + 1, int(ended * SLICES_A_SECOND)):
        print(
            f"rate {(whole + 0.5) / SLICES_A_SECOND - began:.6f}", slices[whole] * SLICES_A_SECOND
        )


if __name__ == "__main__":
    main(sys.argv[1])
