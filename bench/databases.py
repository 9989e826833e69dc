#!/usr/bin/python3
"""Prints the table of docs/databases.md: how much of each database's I/O syncshim sees.

Each database runs a short load with its default settings, from its start to its shutdown. strace
lists the calls that the kernel got, and the trace lists those that syncshim saw. The status is 1
if a sync was missed, or more than 1% of the bytes of a database that uses libc.
"""

import argparse
import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil
import tabulate

import harness  # noqa: F401 (it makes the imports below work)
from support import conda, shim, strace
from support.build import LIBRARY, TOOL
from support.dump import SYNCS, WRITES, Dump
from syncshim import steps, workload

ROOT = Path(__file__).resolve().parents[1]
KERNEL_WRITES = ("write", "pwrite64", "writev", "pwritev", "pwritev2")
KERNEL_COPIES = ("sendfile", "copy_file_range")


@dataclass(frozen=True)
class Database:
    name: str
    workload: str
    version: str  # a command that prints it
    package: str = ""  # from conda-forge
    options: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)  # in place of the workload's
    last: str = ""  # what to run after the load
    flag: str = ""  # of syncshim run

    @property
    def is_by_seccomp(self) -> bool:
        return "seccomp" in self.flag


PGBENCH = {"scale": "2"}
SNAPSHOT = "redis SAVE"
REWRITE = """redis BGREWRITEAOF
while redis INFO persistence | grep -Eq '^aof_rewrite_(in_progress|scheduled):1'
do sleep 0.1; done"""
LEVELDB_VERSION = "python -c 'import plyvel; print(plyvel.__leveldb_version__)'"
MARIADB = Database("MariaDB", "mariadb", "mariadbd --version", options={"rows": "20000"})
REDIS = Database("Redis", "redis", "redis-server --version", last=SNAPSHOT)
DATABASES = [
    Database("PostgreSQL", "pgbench", "postgres --version", options=PGBENCH),
    Database("PostgreSQL", "pgbench", "postgres --version", "postgresql>=18", PGBENCH),
    Database("SQLite", "sqlite", "sqlite3 --version"),
    MARIADB,
    replace(MARIADB, settings={"innodb_linux_aio": "aio"}),
    replace(MARIADB, flag="--refuse-async"),
    Database("MySQL", "mysql", "mysqld --version", "mysql-server"),
    REDIS,
    replace(REDIS, settings={"appendonly": "yes"}, last=REWRITE),
    replace(REDIS, name="Valkey", package="valkey-server"),
    Database("RocksDB", "rocksdb", "ldb --version"),
    Database("LevelDB", "leveldb", LEVELDB_VERSION, "plyvel"),
    Database("LMDB", "lmdb", "mdb_stat -V"),
    Database("MongoDB", "mongodb", "mongod --version", "mongodb", settings={"j": "false"}),
    Database("DuckDB", "duckdb", "duckdb --version", "duckdb-cli"),
    Database("etcd", "etcd", "etcd --version", flag="--via=seccomp"),
]


@dataclass(frozen=True)
class Amounts:
    syncs: int
    written: int


def amounts(calls: Iterable[tuple[str, str, int]], counts: Callable[[str], bool]) -> Amounts:
    """Add up calls, each of which is a name, a path and a result."""
    syncs = written = 0
    for name, path, result in calls:
        if name in SYNCS:
            syncs += result == 0 and (not path or counts(path))
        elif name in (*WRITES, *KERNEL_WRITES, *KERNEL_COPIES) and result > 0 and counts(path):
            written += result
    return Amounts(syncs, written)


def compare_logs(own: Path) -> tuple[Amounts, Amounts]:
    """Return what the kernel got, and what syncshim saw. Our `own` files do not count."""

    def counts(path: str) -> bool:
        elsewhere = ("/dev/", "/proc/", "/sys/", str(own))
        return path.startswith("/") and not path.startswith(elsewhere) and not Path(path).is_fifo()

    got = (
        (call.name, call.path, call.result)
        for call in strace.parse(own / "strace.log")
        if call.result is not None and "MS_ASYNC" not in call.text
    )
    seen = (
        (row["call"], row["path"], int(row["result"]))
        for row in shim.read_trace(own / "trace.csv")
        if "implied" not in row["flags"]  # O_SYNC's are no calls of their own.
    )
    return amounts(got, counts), amounts(seen, counts)


def witness(database: Database, own: Path) -> list[str]:
    """Return the words to put before the database. Its process id stays that of the first."""
    dump, trace = str(own / "dump.json"), str(own / "trace.csv")
    log, calls = own / "strace.log", (*SYNCS, *KERNEL_WRITES, *KERNEL_COPIES)
    if database.is_by_seccomp:  # Outside, strace would also see the supervisor repeat each sync.
        tool = [shutil.copy(TOOL, own), "run", database.flag, "-o", dump, "-t", trace, "--"]
        return [*tool, *strace.prefix(log, calls, {}), "-D"]
    variables = shim.settings("pass", dump, Path(shutil.copy(LIBRARY, own)))
    variables["SYNCSHIM_TRACE"] = trace
    variables["SYNCSHIM_ASYNC_IO"] = "refuse" if database.flag else "allow"
    return [*strace.prefix(log, calls, variables), "-D"]


def load_workload(database: Database, programs: Path | None) -> workload.Workload:
    name = f"{database.workload}.workload"
    shipped = ROOT / "examples/workloads" / name
    found = workload.load(str(shipped if shipped.exists() else ROOT / "bench/workloads" / name))
    options, common = dict(database.options), found.steps.get("common", "")
    if programs and "bindir" in found.options:
        options["bindir"] = str(programs)
    elif programs:
        common = f"PATH={shlex.quote(str(programs))}:$PATH\n{common}"
    common = common.replace("DataCollectionEnabled=false", "DataCollectionEnabled=true")  # MongoDB
    common += '\nbecome_shimmed() { eval "exec ${WITNESS:-}" \'"$@"\'; }'
    added = {"common": common, "version": database.version, "last": database.last}
    found = replace(found, settings=database.settings, steps=found.steps | added)
    return found.configured(options, {})


def share(seen: int, got: int) -> str:
    """Round down, so that 100% means all."""
    return f"{seen * 10000 // got / 100:g}%" if got else "none"


def measure(database: Database, programs: Path | None, seconds: int) -> tuple[list[str], bool]:
    """Return the database's row, and whether it meets the targets."""
    load = load_workload(database, programs)
    account = steps.account_for(load)
    with contextlib.ExitStack() as stack:
        data, run, own = (stack.enter_context(steps.scratch(None, account)) for _ in range(3))
        stack.callback(steps.end_descendants)
        runner = steps.Runner(load, data, run, account, timeout=600)
        version = re.findall(r"\d+\.\d+(?:\.\d+)?", runner.step("version"))[0]
        runner.step("setup")
        variables = {"WITNESS": shlex.join(witness(database, own)), "DURATION": str(seconds)}
        for step in ("start", "drive", "last", "stop"):
            runner.step(step, variables)
        psutil.wait_procs(steps.children(), timeout=60)  # strace outlives the database.
        got, seen = compare_logs(own)
        dump = Dump.read(own / "dump.json")
    for warning in dump["warnings"]:
        print(f"{database.name}: {warning}", file=sys.stderr)

    untimed = dump.get("untimed", {}).get("bytes_written", 0)
    notes = [database.flag, *(f"{k}={v}" for k, v in database.settings.items() if k != "j")]
    row = [
        ", ".join([f"{database.name} {version}", *(f"`{note}`" for note in notes if note)]),
        f"{got.syncs:,}",
        share(seen.syncs, got.syncs),
        f"{got.written:,}",
        "not watched" if database.is_by_seccomp else share(seen.written, got.written),
        f"{untimed:,}",
    ]
    enough_bytes = database.is_by_seccomp or 0.99 * got.written <= seen.written <= got.written
    return row, 0 < got.syncs == seen.syncs and enough_bytes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DATABASE", help="by default, all")
    parser.add_argument("--seconds", type=int, default=3, help="of each load (3)")
    parser.add_argument(
        "--prefixes",
        type=Path,
        metavar="DIRECTORY",
        help="keep conda-forge's packages there, where any user can read, for the next time",
    )
    arguments = parser.parse_args()
    names = {name.lower() for name in arguments.names}
    if unknown := names - {database.name.lower() for database in DATABASES}:
        parser.error(f"there is no database {min(unknown)}")
    steps.adopt_orphans()
    rows, failed = [], False
    with steps.scratch(None, None) as temporary:
        os.chmod(temporary, 0o755)
        for database in DATABASES:
            if names and database.name.lower() not in names:
                continue
            programs = None
            if database.package:
                prefix = (arguments.prefixes or temporary).absolute() / re.split(
                    "[<>=]", database.package
                )[0]
                programs = conda.install(database.package, prefix)
            row, met = measure(database, programs, arguments.seconds)
            print(row[0], "is seen" if met else "MISSES A TARGET", file=sys.stderr)
            rows.append(row)
            failed |= not met
    headers = ["Database", "Syncs", "Seen", "Bytes written by calls", "Seen", "Bytes submitted"]
    align = ["left", *["right"] * 5]
    print(tabulate.tabulate(rows, headers, "pipe", disable_numparse=True, colalign=align))
    return failed


if __name__ == "__main__":
    sys.exit(main())
