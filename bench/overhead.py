#!/usr/bin/python3
"""What the library costs: bare, eatmydata and syncshim, interleaved, against each target.

Parts: calls, writers, start, dpkg, crowd, routes, pgbench. The default is all of them, in about
five minutes.
"""

import contextlib
import functools
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

import harness
from support import routes, shim
from support.build import system_library
from support.dump import Dump
from support.postgres import Postgres

FLAT = 1.25  # How much dearer a call may get in a crowd and still count as flat.
CALL_ROUNDS = 10  # Rounds of the short loops for each of pgbench.
PACKAGED_FILES = 1500


class Benchmark:
    def __init__(self, scratch: Path, rounds: int, transactions: int) -> None:
        self.scratch = scratch
        self.rounds = rounds
        self.transactions = transactions
        self.table = harness.Table()
        self.dump = scratch / "dump.json"
        self.variants: dict[str, dict[str, str]] = {
            "bare": {},
            "eatmydata": {"LD_PRELOAD": system_library("libeatmydata.so*")},
            "pass": shim.settings("pass"),
            "noop": shim.settings("noop"),
            "pass with statistics": shim.settings("pass", self.dump),
            "noop with statistics": shim.settings("noop", self.dump),
            "traced": shim.settings("pass") | {"SYNCSHIM_TRACE": str(scratch / "trace.csv")},
        }

    def loop(self, env: Mapping[str, str], *arguments: str | int) -> dict[str, float]:
        command: shim.Command = [harness.program("overhead"), *arguments]
        return harness.figures(shim.bare(command, cwd=self.scratch, env=env, timeout=600).stdout)

    def loops(self, mode: str, *names: str) -> dict[str, list[dict[str, float]]]:
        runs = {name: functools.partial(self.loop, self.variants[name], mode) for name in names}
        return harness.interleave(runs, self.rounds * CALL_ROUNDS, mode)

    def calls(self) -> None:
        limits = {"noop": 0.25, "noop with statistics": 1.0}
        times = harness.column(self.loops("fsync", "eatmydata", *limits), "ns")
        for name, limit in limits.items():
            self.table.compare(f"fsync, {name}", times, name, "eatmydata", "ns", at_most=limit)

        limits = {"noop": 1.0, "noop with statistics": 1.5}
        samples = self.loops("reopen", "eatmydata", *limits)
        for key, how in ("plain", "open"), ("creating", "open with O_CREAT"):
            times = harness.column(samples, key)
            for name, limit in limits.items():
                label = f"{how}, fsync, close, {name}"
                self.table.compare(label, times, name, "eatmydata", "ns", at_most=limit)

        limits = {"pass": 1.02, "pass with statistics": 1.06}
        samples = self.loops("pwrite", "bare", "eatmydata", *limits)
        times, sizes = harness.column(samples, "ns"), harness.column(samples, "KiB")
        self.table.compare("8 KiB pwrite, eatmydata", times, "eatmydata", "bare", "ns")
        for name, limit in limits.items():
            self.table.compare(f"8 KiB pwrite, {name}", times, name, "bare", "ns", at_most=limit)
        for name in limits:
            self.table.growth(f"Private memory, {name}", sizes, name, "bare", "KiB", 1024)

    def in_teams(self, call: str, teams: Mapping[str, tuple[str, int]]) -> harness.Samples:
        """Each team is a variant and a number of writers."""

        def run(variant: str, writers: int) -> float:
            (self.scratch / "trace.csv").unlink(missing_ok=True)
            return self.loop(self.variants[variant], "writers", call, writers)["ns"]

        runs = {name: functools.partial(run, *team) for name, team in teams.items()}
        return harness.interleave(runs, self.rounds * 2, "writers")

    def writers(self) -> None:
        for count in 1, 8, 64:
            limits = {"pass with statistics": None, "traced": 1.3 if count <= 8 else None}
            times = self.in_teams("pwrite", {name: (name, count) for name in ("bare", *limits)})
            for name, limit in limits.items():
                label = f"8 KiB pwrite, {name}, writers: {count}"
                self.table.compare(label, times, name, "bare", "ns", at_most=limit)
        teams = {f"writers: {n}": ("noop with statistics", n) for n in (1, 2, 8, 32, 64)}
        times = self.in_teams("fsync", teams)
        one, *others = teams
        for name in others:
            self.table.compare(f"fsync, noop with statistics, {name}", times, name, one, "ns")

    def start(self) -> None:
        names = ("bare", "eatmydata", "noop", "noop with statistics")
        runs = {name: functools.partial(self.loop, self.variants[name], "start") for name in names}
        # Here the settings reach only the children, so each of them begins and ends a run.
        words = [f"{key}={value}" for key, value in self.variants[names[-1]].items()]
        runs["a whole run with statistics"] = functools.partial(self.loop, {}, "start", *words)
        times = harness.column(harness.interleave(runs, self.rounds * 3, "start"), "ms")
        for name, limit in zip(list(runs)[1:], (None, 0.3, 0.2, 0.3), strict=True):
            self.table.growth(f"Start and exit, {name}", times, name, "bare", "ms", limit)

    def dpkg(self) -> None:
        tree, package = self.scratch / "package", self.scratch / "package.deb"
        for number in range(PACKAGED_FILES):
            path = tree / f"opt/bench/{number // 50}/{number}"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(bytes(number * 8))
        (tree / "DEBIAN").mkdir(0o755)
        (tree / "DEBIAN/control").write_text(
            "Package: bench\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: files\n"
        )
        shim.bare(["dpkg-deb", "--root-owner-group", "-Znone", "--build", tree, package])

        def install(variant: str) -> float:
            root = Path(tempfile.mkdtemp(dir=self.scratch))
            (root / "var/lib/dpkg/updates").mkdir(parents=True)
            (root / "var/lib/dpkg/status").touch()
            # Containers' images often set force-unsafe-io, which leaves few syncs to skip.
            options = ["--force-not-root,bad-path", "--refuse-unsafe-io", f"--log={root}/log"]
            command = ["dpkg", f"--root={root}", *options, "--install", package]
            began = time.perf_counter()
            shim.bare(command, env=self.variants[variant])
            taken = time.perf_counter() - began
            shutil.rmtree(root)
            return taken * 1000

        runs = {name: functools.partial(install, name) for name in ("eatmydata", "noop")}
        times = harness.interleave(runs, self.rounds * 4, "dpkg")
        label = f"dpkg installs {PACKAGED_FILES:,} files, noop"
        self.table.compare(label, times, "noop", "eatmydata", "ms", at_most=1.0)

    def crowd(self) -> None:
        def run(files: int, processes: int) -> dict[str, float]:
            figures = self.loop(self.variants["noop with statistics"], "crowd", files, processes)
            dump = Dump.read(self.dump)
            totals = {
                dump.asked("fsync"),
                dump.in_class("other", "fsync"),
                sum(row["calls"].get("fsync", {}).get("count", 0) for row in dump["files"]),
            }
            exact = totals == {figures["syncs"]} and dump["processes"] == processes + 1
            return figures | {"exact": exact}

        few, many = "100 files, 1 process", "100,000 files, 500 processes"
        runs = {few: lambda: run(100, 1), many: lambda: run(100_000, 500)}
        samples = harness.interleave(runs, self.rounds, "crowd")
        calls = {"fsync": "noop fsync", "pwrite": "pwrite", "reopen": "open, fsync, close"}
        for key, label in calls.items():
            times = harness.column(samples, key)
            self.table.compare(f"{many}: {label}", times, many, few, "ns", at_most=FLAT)
        exact = sum(bool(sample["exact"]) for sample in samples[many])
        measured = f"exact in {exact} of {self.rounds} runs"
        self.table.check(f"{many}: totals", measured, "exact", exact == self.rounds)

    def routes(self) -> None:
        leaks = {name: routes.leaks(self.variants[name]) for name in ("bare", "eatmydata", "noop")}
        measured = "{noop} of {bare} (eatmydata: {eatmydata})".format_map(
            {name: len(found) for name, found in leaks.items()}
        )
        self.table.check("Routes on which noop lets a sync by", measured, "0", not leaks["noop"])

    def pgbench(self) -> None:
        pairs = {
            ("pass with statistics", "bare"): 0.98,
            ("noop", "eatmydata"): 1.0,
        }
        with contextlib.ExitStack() as stack:
            runs = {}
            for name in (name for pair in pairs for name in pair):
                server = stack.enter_context(Postgres(self.scratch))
                self.start_server(server, name)
                runs[name] = functools.partial(self.tps, server)
            samples = harness.interleave(runs, self.rounds * 4, "pgbench")
        for (name, baseline), limit in pairs.items():
            self.table.compare(f"pgbench, {name}", samples, name, baseline, "tps", at_least=limit)

    def start_server(self, server: Postgres, name: str) -> None:
        """All servers stay up, so none may do work of its own during another's turn."""
        settings = {"shared_buffers": "128MB", "autovacuum": "off", "checkpoint_timeout": "1d"}
        server.init()
        env = self.variants[name]
        if policy := env.get("SYNCSHIM_POLICY"):
            server.start(policy, settings, stats="SYNCSHIM_STATS" in env)
        else:
            server.start(None, settings, env)
        server.client("pgbench", "-iq", "-s2")
        server.sql("CHECKPOINT")

    def tps(self, server: Postgres) -> float:
        """A fixed amount of work, so that the tables of all servers age alike."""
        output = server.pgbench("-Mprepared", "-t", self.transactions)
        return harness.pgbench_tps(output)


def main() -> None:
    parts = ["calls", "writers", "start", "dpkg", "crowd", "routes", "pgbench"]
    parser = harness.parser(__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="may be repeated")
    parser.add_argument("--transactions", type=int, default=1500, help="in a turn of pgbench")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="syncshim-bench-", dir=options.directory) as scratch:
        Path(scratch).chmod(0o755)
        benchmark = Benchmark(Path(scratch), options.rounds, options.transactions)
        for part in options.part or parts:
            getattr(benchmark, part)()
    benchmark.table.show()


if __name__ == "__main__":
    main()
