#!/usr/bin/python3
"""How well delay keeps its time and pace its rate, as the program sees them. Under a minute."""

import functools
import tempfile
from pathlib import Path

import harness
from support import shim

TOLERANCE = 0.10
DELAYS_US = (20, 50, 100, 200, 1000, 10000)
SHORTEST_PROMISED_US = 100
PACES = ((20, 1), (200, 1), (200, 8))  # MiB/s, processes


def measure(scratch: Path, rules: str, *arguments: str | int) -> dict[str, float]:
    command: shim.Command = [harness.program("timing"), *arguments]
    return harness.figures(shim.run(command, rules, cwd=scratch, stats=False).stdout)


def main() -> None:
    options = harness.parser(__doc__, rounds=5).parse_args()
    table = harness.Table()

    def add(label: str, series: list[float], asked: int, unit: str, promised: bool) -> None:
        samples = {"measured": series, "asked": [float(asked)] * len(series)}
        too_high = harness.mean(series).value >= asked
        at_most = 1 + TOLERANCE if promised and too_high else None
        at_least = 1 - TOLERANCE if promised and not too_high else None
        table.compare(label, samples, "measured", "asked", unit, at_most=at_most, at_least=at_least)

    with tempfile.TemporaryDirectory(dir=options.directory) as name:
        run = functools.partial(measure, Path(name))
        for us in DELAYS_US:
            rules = f"delay:time={us}us+noop"
            work = functools.partial(run, rules, "sync", 300_000 // us)
            rounds = harness.interleave({rules: work}, options.rounds, rules)[rules]
            processor = harness.mean([each["cpu_us"] for each in rounds]).value
            label = f"`{rules}`, using {processor:.0f} µs of processor"
            add(label, [each["us"] for each in rounds], us, "µs", us >= SHORTEST_PROMISED_US)
        for rate, processes in PACES:
            rules = f"pace:rate={rate}M"
            work = functools.partial(run, rules, "write", processes, rate)
            rounds = harness.interleave({rules: work}, options.rounds, rules)[rules]
            label = f"`{rules}`, writers: {processes}"
            add(label, [each["MiB/s"] for each in rounds], rate, "MiB/s", True)
    table.show()


if __name__ == "__main__":
    main()
