#!/usr/bin/python3
"""The time and memory that timeline takes for a million rows. About a minute."""

import csv
import functools
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

import harness
from support.build import TOOL

MOST_SECONDS, MOST_MIB = 20, 500
HEADING = "time,pid,role,call,path,offset,length,rule,duration,result,target,inode,class,flags"


def write_trace(path: Path, rows: int, files: int) -> None:
    """As of a server with 50 busy processes."""
    dice = random.Random(1)
    with path.open("w") as trace:
        print(HEADING, file=trace)
        for row in range(rows):
            ns, pid = 1_800_000_000 * 10**9 + row * 60_000, 1000 + dice.randrange(50)
            call, kind = dice.choice((("fdatasync", "wal"), ("pwrite", "wal"), ("pread", "data")))
            place = "," if call == "fdatasync" else f"{dice.randrange(1 << 17) * 8192},8192"
            print(
                f"{ns // 10**9}.{ns % 10**9:09},{pid},role{pid % 7},{call},"
                f"/var/lib/postgresql/15/main/base/16384/{row % files},{place},pass,"
                f"{int(dice.lognormvariate(11, 1.5))},0,,2049#{row % files},{kind},",
                file=trace,
            )


def only_split(trace: Path) -> dict[str, float]:
    started = time.monotonic()
    with trace.open(newline="") as file:
        sum(map(len, csv.reader(file)))
    return {"s": time.monotonic() - started}


def convert(trace: Path, output: Path) -> dict[str, float]:
    started = time.monotonic()
    with subprocess.Popen([TOOL, "timeline", trace, "-o", output]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return {"s": time.monotonic() - started, "MiB": usage.ru_maxrss / 1024}


def main() -> None:
    parser = harness.parser(__doc__, rounds=3)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--files", type=int, default=2000, help="how many different paths")
    options = parser.parse_args()
    table = harness.Table()
    with tempfile.TemporaryDirectory(dir=options.directory) as name:
        trace = Path(name, "trace.csv")
        write_trace(trace, options.rows, options.files)
        work = {"csv.reader": functools.partial(only_split, trace)}
        for kind in ("json", "html"):
            work[kind] = functools.partial(convert, trace, Path(name, f"timeline.{kind}"))
        samples = harness.interleave(work, options.rounds, "timeline")
    for kind in ("json", "html"):
        label = f"`timeline -o FILE.{kind}`, {options.rows:,} rows"
        table.compare(label, harness.column(samples, "s"), kind, "csv.reader", "s")
        for unit, most in (("s", MOST_SECONDS), ("MiB", MOST_MIB)):
            worst = max(each[unit] for each in samples[kind])
            table.check(f"{label}, worst", f"{worst:.1f} {unit}", f"≤ {most} {unit}", worst <= most)
    table.show()


if __name__ == "__main__":
    main()
