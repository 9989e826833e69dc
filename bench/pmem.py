#!/usr/bin/python3
"""The pmem policy, emulated on tmpfs, against system calls and against hand-written libpmem code.

Parts: loop, syscalls, memory, pg_test_fsync, pgbench. The default is all of them, in about three
minutes. "memory" needs 10 GiB of tmpfs unless --segments is lowered. Every baseline has its log on
the same tmpfs, so the policy gets no credit for the medium.
"""

import contextlib
import functools
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import harness
from support import shim
from support.postgres import Postgres, newest_bindir

FORCE = {"PMEM_IS_PMEM_FORCE": "1"}
CALLS, HAND = "system calls", "by hand"
SEGMENT = 16 << 20
LOOP_ROUNDS = 3  # Rounds of the short loops for each of pgbench.
INSERT = "INSERT INTO notes VALUES (repeat('x', 1000))"


class Benchmark:
    def __init__(self, scratch: Path, rounds: int, segments: int, transactions: int) -> None:
        self.scratch = scratch
        self.rounds = rounds
        self.segments = segments
        self.transactions = transactions
        self.table = harness.Table()
        self.pmem = shim.settings("pmem") | FORCE

    def log(self, env: Mapping[str, str], how: str, segments: int, passes: int) -> dict[str, float]:
        if shutil.disk_usage(self.scratch).free < segments * SEGMENT:
            sys.exit(f"{self.scratch} has no room for {segments} segments of 16 MiB")
        command: shim.Command = [harness.program("pmem"), how, segments, passes]
        return harness.figures(shim.bare(command, cwd=self.scratch, env=env, timeout=600).stdout)

    def loop(self) -> None:
        counted = shim.settings("pmem", self.scratch / "dump.json") | FORCE
        variants = {
            CALLS: ({}, "calls"),
            HAND: (FORCE, "hand"),
            "pmem": (self.pmem, "calls"),
            "statistics": (counted, "calls"),
        }
        for label, segments, passes in ("one segment", 1, 20), ("8 recycled segments", 8, 10):
            runs = {
                name: functools.partial(self.log, env, how, segments, passes)
                for name, (env, how) in variants.items()
            }
            samples = harness.interleave(runs, self.rounds * LOOP_ROUNDS, label)
            row = functools.partial(self.table.compare, samples=harness.column(samples, "later"))
            what = f"8 KiB pwrite and sync, {label}"
            faster = functools.partial(row, baseline=CALLS, unit="ns", speedup=True)
            faster(f"{what}: speed-up", variant="pmem", at_least=3)
            row(f"{what}: cost", variant="pmem", baseline=HAND, unit="ns", at_most=1.15)
            faster(f"{what}: speed-up with statistics", variant="statistics")
            label = f"{what}: cost with statistics"
            row(label, variant="statistics", baseline=HAND, unit="ns", at_most=1.3)
        for baseline in CALLS, HAND:
            first = harness.column(samples, "first")
            self.table.compare("First pass over a segment: cost", first, "pmem", baseline, "ns")

    def syscalls(self) -> None:
        """Longer runs may differ by the calls of each added turn, but by none for each write."""

        def count(passes: int) -> int:
            command: shim.Command = [harness.program("pmem"), "calls", 2, passes]
            run = shim.run(
                command, "pmem", cwd=self.scratch, env=FORCE, stats=False, strace=["all"]
            )
            return len(run.syscalls)

        per_segment = (count(12) - count(2)) / 20
        measured = f"{per_segment:g} to open, close and rename it"
        label = "System calls for a segment of 2,048 writes and syncs"
        self.table.check(label, measured, "none for a write or sync", per_segment < 64)

    def memory(self) -> None:
        usual, many = (self.log(self.pmem, "calls", self.segments * n, 2) for n in (1, 10))
        limits = {"resident": ("Mapped at the peak", 1024 + 16), "private": ("Private memory", 6)}
        for key, (label, limit) in limits.items():
            low, high = usual[key] / 1024, many[key] / 1024
            measured = f"{high:,.1f} MiB ({self.segments} segments: {low:,.1f} MiB)"
            label += f", {self.segments * 10} segments"
            self.table.check(label, measured, f"≤ {limit:,} MiB", high <= limit)

    def pg_test_fsync(self) -> None:
        """It takes whole seconds for each of its 20 tests, so only the first table is awaited."""
        program = newest_bindir() / "pg_test_fsync"
        methods = ("open_datasync", "fdatasync")

        def rates(env: Mapping[str, str]) -> dict[str, float]:
            found: dict[str, str] = {}
            with subprocess.Popen(
                [program, "-s1"],
                cwd=self.scratch,
                env=shim.clean_environment() | dict(env),
                stdout=subprocess.PIPE,
                text=True,
            ) as process:
                for line in process.stdout or ():
                    found.update(re.findall(r"^ +(\w+) +([\d.]+) ops/sec", line))
                    if methods[-1] in found:
                        break
                process.terminate()
                process.communicate()
            return {method: float(found[method]) for method in methods if method in found}

        runs = {"bare": lambda: rates({}), "pmem": lambda: rates(self.pmem)}
        samples = harness.interleave(runs, max(self.rounds // 2, 2), "pg_test_fsync")
        for method in samples["bare"][0]:
            series = harness.column(samples, method)
            self.table.compare(f"pg_test_fsync, {method}", series, "pmem", "bare", "ops/s")

    def pgbench(self) -> None:
        with contextlib.ExitStack() as stack:
            servers = {
                name: stack.enter_context(Postgres(self.scratch)) for name in ("bare", "pmem")
            }
            for name, server in servers.items():
                self.start_server(server, None if name == "bare" else "pmem@class=wal")
            for label, script in ("pgbench", "-btpcb-like"), ("1 KB inserts", "-finsert.sql"):
                runs = {n: functools.partial(self.tps, s, script) for n, s in servers.items()}
                samples = harness.interleave(runs, self.rounds * 2, label)
                self.table.compare(f"{label}, one client", samples, "pmem", "bare", "tps")

    def start_server(self, server: Postgres, policy: str | None) -> None:
        """Both servers stay up, so neither may do work of its own during the other's turn."""
        settings = {"shared_buffers": "256MB", "autovacuum": "off", "checkpoint_timeout": "1d"}
        server.init()
        server.start(policy, settings, FORCE, stats=False)
        server.client("pgbench", "-iq", "-s2")
        server.sql("CREATE TABLE notes (body text); ALTER TABLE notes ALTER body SET STORAGE PLAIN")
        (server.root / "insert.sql").write_text(INSERT)
        server.sql("CHECKPOINT")

    def tps(self, server: Postgres, script: str) -> float:
        output = server.pgbench("-Mprepared", script, "-s2", "-t", self.transactions)
        return harness.pgbench_tps(output)


def main() -> None:
    parts = ["loop", "syscalls", "memory", "pg_test_fsync", "pgbench"]
    parser = harness.parser(__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="may be repeated")
    parser.add_argument("--segments", type=int, default=64, help="the usual number; default 64")
    parser.add_argument("--transactions", type=int, default=4000, help="in a turn of pgbench")
    options = parser.parse_args()
    parent = options.directory or "/dev/shm"
    with tempfile.TemporaryDirectory(prefix="syncshim-bench-", dir=parent) as scratch:
        Path(scratch).chmod(0o755)
        benchmark = Benchmark(Path(scratch), options.rounds, options.segments, options.transactions)
        for part in options.part or parts:
            getattr(benchmark, part)()
    benchmark.table.show()


if __name__ == "__main__":
    main()
