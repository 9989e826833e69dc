"""Which of libc's routes let a sync reach the kernel."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from . import shim, strace
from .build import program

WITNESSED = (*strace.SYNCS, "openat", "?open", "pwritev2")


def kernel_syncs(calls: Iterable[strace.Syscall]) -> list[strace.Syscall]:
    """The calls that send data to the disk, now or at each later write."""
    flags = ("O_SYNC", "O_DSYNC", "RWF_SYNC", "RWF_DSYNC")
    return [c for c in calls if c.name in strace.SYNCS or any(flag in c.text for flag in flags)]


def _witness(name: str, argument: str, env: Mapping[str, str]) -> tuple[str, list[strace.Syscall]]:
    with tempfile.TemporaryDirectory(prefix="syncshim-routes-") as directory:
        log = Path(directory, "strace.log")
        command = [*strace.prefix(log, WITNESSED, env), str(program(f"hazards/{name}")), argument]
        output = shim.bare(command, cwd=Path(directory)).stdout
        return output, kernel_syncs(strace.parse(log))


def leaks(env: Mapping[str, str]) -> list[str]:
    """The ways to sync, and to open with O_SYNC, that reach the kernel with these variables set."""
    ways = shim.bare([program("hazards/sync_routes")]).stdout.split()
    found = [way for way in ways if _witness("sync_routes", way, env)[1]]
    output, calls = _witness("open_routes", "unchecked", env)
    opens = [line.split()[0] for line in output.splitlines() if line.endswith(" 2")]
    return found + [way for way in opens if any(f"/{way}/" in call.line for call in calls)]
