"""A server in the foreground of a child process, for the length of a with block."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from . import shim
from .processes import kill_tree, wait_until


@contextlib.contextmanager
def serve(
    command: shim.Command, log: Path, env: Mapping[str, str], ready: Callable[[], object]
) -> Iterator["subprocess.Popen[bytes]"]:
    """At the end SIGTERM must stop it cleanly, unless the block has already waited for it."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=log.parent,
            env=shim.clean_environment() | dict(env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        wait_until(lambda: process.poll() is not None or ready(), f"{command[0]} to start")
        assert process.returncode is None, log.read_text(errors="replace")
        yield process
        if process.returncode is None:
            process.terminate()
            assert process.wait(120) == 0, log.read_text(errors="replace")
    finally:
        if process.returncode is None:
            kill_tree(process.pid)
            process.wait()
            shim.tool("stats", process.pid, check=False)  # Removes the orphaned run's segment.
