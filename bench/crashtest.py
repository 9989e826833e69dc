#!/usr/bin/python3
"""What a power cut by replay costs, in time and in memory. It needs root.

A cut's time includes recovery and the check. It takes about two minutes.
"""

import argparse
import contextlib
import itertools
import os
import re
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass

import harness
import psutil
from support.build import TOOL

SECONDS_A_CUT = {"sqlite": 0.3, "pgbench": 1.5}
# Each pass writes the same 4 MiB again, so that the log grows and the data does not.
REWRITE = "for n in $(seq {}); do head -c 4M /dev/zero 1<>file; sync file; echo $n; done"
# Each of the disk's 256 connections keeps a buffer for its largest request. These passes fill them.
WARM_UP = f"--prepare={REWRITE.format(64)}"


@dataclass(frozen=True)
class Cost:
    seconds: float  # of the whole command
    gaps: list[float]  # from the end of each cut to the end of the next
    peak_mib: float  # of the tool and the disk's servers together


def peak_mib(tool: psutil.Process) -> float:
    total = 0
    for process in (tool, *tool.children(recursive=True)):
        with contextlib.suppress(psutil.Error, OSError):
            if process == tool or process.name() in ("nbdkit", "nbdfuse"):
                with open(f"/proc/{process.pid}/status", encoding="utf-8") as status:
                    total += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status.read())))
    return total / 1024


def crashtest(options: argparse.Namespace, cuts: int, arguments: Sequence[str]) -> Cost:
    command = [str(TOOL), "crashtest", "--engine=replay", "-ppass", "--seed=1", "--fail-on-loss"]
    place = {"TMPDIR": str(options.directory)} if options.directory else {}
    began, ends, peak, said = time.monotonic(), [], 0.0, ""
    with subprocess.Popen(
        [*command, f"--cuts={cuts}", *arguments],
        env=os.environ | place,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as tool:
        assert tool.stdout
        for line in tool.stdout:
            said += line
            if re.match(r"\[\d+/", line):
                ends.append(time.monotonic())
                if len(ends) == cuts - 1:  # After the last, the servers may be gone.
                    peak = peak_mib(psutil.Process(tool.pid))
    if tool.returncode:
        raise SystemExit(said)
    return Cost(time.monotonic() - began, [b - a for a, b in itertools.pairwise(ends)], peak)


def time_a_cut(options: argparse.Namespace, table: harness.Table) -> None:
    for workload, limit in SECONDS_A_CUT.items():
        arguments = ["-w", workload, f"--duration={options.duration}"]
        gaps = crashtest(options, options.cuts + 1, arguments).gaps
        mean = sum(gaps) / len(gaps)
        measured = f"{mean:.2f} s ({min(gaps):.2f} to {max(gaps):.2f} in {len(gaps)} cuts)"
        table.check(f"A cut of {workload}", measured, f"≤ {limit} s", mean <= limit)


def rewriting(options: argparse.Namespace, cuts: int, passes: int) -> Cost:
    command = ["sh", "-c", REWRITE.format(passes)]
    return crashtest(options, cuts, ["--duration=3600", WARM_UP, "--check=true", "--", *command])


def growth(options: argparse.Namespace, table: harness.Table) -> None:
    few, many = f"{options.cuts} cuts", f"{10 * options.cuts} cuts"
    short, long = (f"a log of {4 * n:,} MiB" for n in (options.passes, 10 * options.passes))
    costs = harness.interleave(
        {
            few: lambda: rewriting(options, options.cuts, options.passes),
            many: lambda: rewriting(options, 10 * options.cuts, options.passes),
            long: lambda: rewriting(options, options.cuts, 10 * options.passes),
        },
        options.rounds,
    )
    costs[short] = costs[few]
    seconds = {name: [cost.seconds for cost in series] for name, series in costs.items()}
    memory = {name: [cost.peak_mib for cost in series] for name, series in costs.items()}
    table.compare("Ten times the cuts", seconds, many, few, "s", at_most=10)
    table.compare("Peak memory with ten times the log", memory, long, short, "MiB", at_most=1.1)


def main() -> None:
    parser = harness.parser(__doc__, rounds=2)
    parser.add_argument("--cuts", type=int, default=20, help="of each database; default 20")
    parser.add_argument("--duration", default="10", help="of each database's run; default 10")
    parser.add_argument("--passes", type=int, default=16, help="4 MiB of log each; default 16")
    options = parser.parse_args()
    if options.cuts < 2:
        parser.error("--cuts must be at least 2")
    table = harness.Table()
    time_a_cut(options, table)
    growth(options, table)
    table.show()


if __name__ == "__main__":
    main()
