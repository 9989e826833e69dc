"""Run a program under the library, and collect what the run left."""

import csv
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import strace as witness
from .build import LIBRARY, TOOL
from .dump import Dump
from .processes import kill_tree

Command = Sequence[object]  # Each word goes through str().
CLOCK_ERROR = 0.01  # Of the library's times, by syncshim-stats(5).


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str
    pid: int
    written: Dump | None = None
    trace: list[dict[str, str]] = field(default_factory=list)
    syscalls: list[witness.Syscall] = field(default_factory=list)

    @property
    def dump(self) -> Dump:
        assert self.written is not None, f"the run wrote no dump; stderr: {self.stderr}"
        return self.written


def clean_environment() -> dict[str, str]:
    """Our own environment without anything that would steer the library."""
    steering = ("SYNCSHIM_", "PMEM_", "LD_PRELOAD", "PG")
    return {name: value for name, value in os.environ.items() if not name.startswith(steering)}


def settings(
    policy: str, stats: Path | str | None = None, library: Path = LIBRARY
) -> dict[str, str]:
    """The variables that put a program under the library."""
    if not library.exists():
        raise FileNotFoundError(f"{library} is not built")
    env = {"LD_PRELOAD": str(library), "SYNCSHIM_POLICY": policy}
    return env | ({"SYNCSHIM_STATS": str(stats)} if stats else {})


def bare(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
    timeout: float = 120,
) -> Result:
    """Run a command without the library. A daemon is awaited for as long as it holds stdout."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words,
        cwd=cwd,
        env=clean_environment() | dict(env or {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="surrogateescape",
    ) as process:
        try:
            stdout, stderr = process.communicate(stdin, timeout)
        except BaseException:
            kill_tree(process.pid)
            raise
    if check and process.returncode != 0:
        raise AssertionError(f"{words} gave status {process.returncode}\n{stdout}{stderr}")
    return Result(process.returncode, stdout, stderr, process.pid)


def run(
    command: Command,
    policy: str = "pass",
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: str = "",
    check: bool = True,
    timeout: float = 120,
    stats: bool = True,
    trace: bool = False,
    strace: Iterable[str] = (),
) -> Result:
    """Run a command under the library. strace names the system calls to witness."""
    with tempfile.TemporaryDirectory(prefix="syncshim-run-") as name:
        dump, rows, log = (Path(name, leaf) for leaf in ("dump.json", "trace.csv", "strace.log"))
        variables = settings(policy, dump if stats else None)
        if trace:
            variables["SYNCSHIM_TRACE"] = str(rows)
        variables.update(env or {})
        if strace:
            command = [*witness.prefix(log, strace, variables), *command]
            variables = {}
        result = bare(command, cwd=cwd, env=variables, stdin=stdin, check=check, timeout=timeout)
        result.written = Dump.read(dump) if dump.exists() else None
        result.trace = read_trace(rows) if rows.exists() else []
        result.syscalls = witness.parse(log) if strace else []
        return result


def tool(*arguments: str | int | Path, cwd: Path | None = None, check: bool = True) -> Result:
    """Run the syncshim command."""
    return bare([TOOL, *arguments], cwd=cwd, check=check)


def lasted(measured_ns: int | str, seconds: float) -> bool:
    """Say whether a time from a dump or a trace can be that of a call which took this long."""
    return int(measured_ns) >= seconds * 1e9 * (1 - CLOCK_ERROR)


def read_trace(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file, strict=True))
