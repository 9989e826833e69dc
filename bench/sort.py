#!/usr/bin/python3
"""The sort policy against each of its targets. It takes about two minutes.

The scratch directory must be on a disk that takes O_DIRECT, and have 3 GiB free. The part "models"
needs root, takes a minute more, and runs only if it is named.
"""

import functools
import itertools
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import harness
from support import shim
from support.build import BUILD, TOOL
from syncshim.disk import device, model

MIB = 1 << 20
BLOCK = 8192
FLAT = 1.25  # How much dearer a write may get and still count as flat.
MODELLED_MIB = 16
FIRST = "The same on the first pass, which faults the buffer in"
VARIANTS: dict[str, dict[str, str]] = {"bare": {}, "sort": shim.settings("sort")}


def make_file(directory: Path, mib: int) -> None:
    """In 8 KiB writes, as a database's files are made: it decides the page cache's folio size."""
    directory.mkdir(exist_ok=True)
    block = os.urandom(BLOCK)
    with (directory / "file").open("wb", buffering=0) as file:
        for _ in range(mib * MIB // BLOCK):
            file.write(block)
        os.fsync(file.fileno())


def loop(directory: Path, variant: str, *arguments: str | int) -> dict[str, float]:
    command: shim.Command = [harness.program("sort"), *arguments]
    result = shim.bare(command, cwd=directory, env=VARIANTS[variant], timeout=600)
    return harness.figures(result.stdout)


class Benchmark:
    def __init__(self, scratch: Path, rounds: int, mib: int, passes: int) -> None:
        self.scratch = scratch
        self.rounds = rounds
        self.mib = mib
        self.passes = passes
        self.table = harness.Table()

    def both(self, *arguments: str | int) -> dict[str, Callable[[], dict[str, float]]]:
        make_file(self.scratch, self.mib)
        return {name: functools.partial(loop, self.scratch, name, *arguments) for name in VARIANTS}

    def calls(self) -> None:
        make_file(self.scratch, self.mib)
        command: shim.Command = [harness.program("sort"), "passes", 2]
        run = shim.run(command, "sort", cwd=self.scratch, strace=["pwrite64", "pwritev", "fsync"])
        first_pass = itertools.takewhile(lambda call: call.name != "fsync", run.syscalls)
        offsets = [int(call.args[-1]) for call in first_pass if call.path.endswith("/file")]
        asked = self.mib * MIB // BLOCK
        ascending = offsets == sorted(set(offsets))
        measured = f"{len(offsets)} of {asked}, {'' if ascending else 'not '}ascending"
        met = ascending and 0 < len(offsets) * 50 <= asked
        self.table.check("Write calls that reach the kernel", measured, "≤ 1/50, ascending", met)

    def direct(self) -> None:
        runs = self.both("passes", self.passes, "direct")
        runs["in order"] = lambda: loop(self.scratch, "bare", "passes", self.passes, "ordered")
        samples = harness.interleave(runs, self.rounds, "O_DIRECT")
        self.add_direct(f"Overwrite {self.mib} MiB and sync, O_DIRECT", samples)
        first = harness.column(samples, "first")
        self.table.compare(FIRST, first, "sort", "bare", "ms", speedup=True)

    def add_direct(self, what: str, samples: dict[str, list[dict[str, float]]]) -> None:
        times = harness.column(samples, "later")
        label = f"{what}: share of the speed in order"
        self.table.compare(label, times, "sort", "in order", "ms", at_least=0.75, speedup=True)
        self.table.compare(f"{what}: speed-up", times, "sort", "bare", "ms", speedup=True)

    def models(self) -> None:
        os.environ.update(SYNCSHIM_TOOL=str(TOOL), SYNCSHIM_MODULES=str(BUILD / "disk"))
        for name in "hdd", "gp3":
            with device.attach(model.parse(name)) as disk:
                make_file(disk.directory, MODELLED_MIB)
                passes = functools.partial(loop, disk.directory)
                runs = {
                    "sort": functools.partial(passes, "sort", "passes", 4, "direct"),
                    "in order": functools.partial(passes, "bare", "passes", 4, "ordered"),
                }
                with disk.modelled():
                    samples = harness.interleave(runs, self.rounds, name)
                    # One pass takes many seconds, and the model gives it the same time each time.
                    bare = passes("bare", "passes", 1, "direct")["first"]
            samples["bare"] = [{"later": bare}] * self.rounds
            self.add_direct(f"`{name}`: overwrite {MODELLED_MIB} MiB and sync, O_DIRECT", samples)

    def buffered(self) -> None:
        samples = harness.interleave(self.both("passes", self.passes), self.rounds, "page cache")
        label = f"Overwrite {self.mib} MiB and sync, page cache: cost"
        times = harness.column(samples, "later")
        self.table.compare(label, times, "sort", "bare", "ms", at_most=1.3)
        first = harness.column(samples, "first")
        self.table.compare(FIRST, first, "sort", "bare", "ms", at_most=1.5)

    def reads(self) -> None:
        samples = harness.interleave(self.both("reads"), self.rounds * 5, "reads")
        times = harness.column(samples, "ns")
        self.table.compare("8 KiB read, nothing held", times, "sort", "bare", "ns", at_most=1.05)

    def growth(self) -> None:
        """Each block is written once, so nothing is absorbed, and the buffer fills ten times."""
        make_file(self.scratch, 2560)
        samples = harness.interleave({"sort": self.write_once}, self.rounds, "growth")["sort"]
        times = {
            "late": [sample["late"] for sample in samples],
            "the second 256 MiB": [sample["early"] for sample in samples],
        }
        label = "A write in the last 256 MiB of 2.5 GiB"
        self.table.compare(label, times, "late", "the second 256 MiB", "ns", at_most=FLAT)

    def write_once(self) -> dict[str, float]:
        figures = loop(self.scratch, "sort", "growth", 256)
        with (self.scratch / "file").open("rb") as file:
            os.fsync(file.fileno())  # Or the next turn would pay for this one's writeback.
        return figures


def main() -> None:
    parts = ["calls", "direct", "buffered", "reads", "growth"]
    parser = harness.parser(__doc__, rounds=6)
    parser.add_argument(
        "--part", action="append", choices=[*parts, "models"], help="may be repeated"
    )
    parser.add_argument("--mib", type=int, default=64, help="the file's size; default 64")
    parser.add_argument("--passes", type=int, default=6, help="in each round; default 6")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="syncshim-bench-", dir=options.directory) as scratch:
        benchmark = Benchmark(Path(scratch), options.rounds, options.mib, options.passes)
        for part in options.part or parts:
            getattr(benchmark, part)()
    benchmark.table.show()


if __name__ == "__main__":
    main()
