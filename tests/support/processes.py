"""Waiting for, and ending, the processes that a test started."""

import contextlib
import os
import pwd
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil


def wait_until(condition: Callable[[], object], what: str, timeout: float = 120) -> None:
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)


def _in_state(process: Any, *states: str) -> bool:
    try:
        return process.status() in (psutil.STATUS_ZOMBIE, *states)
    except psutil.NoSuchProcess:
        return True


def kill_tree(pid: int) -> None:
    """SIGKILL a process and all its descendants, and wait until none runs.

    They are all stopped first, so that none forks out of reach or sees another die and tidies up.
    A process group would not do: PostgreSQL's children each start a session.
    """
    tree = []
    with contextlib.suppress(psutil.NoSuchProcess):
        tree.append(psutil.Process(pid))
    for process in tree:
        with contextlib.suppress(psutil.NoSuchProcess, TimeoutError):
            process.suspend()
            halted = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)
            wait_until(lambda: _in_state(process, *halted), "a process to stop", timeout=2)
        with contextlib.suppress(psutil.NoSuchProcess):
            tree.extend(process.children())
    for process in tree:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait_until(lambda: all(_in_state(process) for process in tree), "killed processes to end")


def unprivileged() -> dict[str, Any]:
    """Arguments that make subprocess run a server as nobody if we are root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def hand_over(path: Path) -> None:
    """Give a file or tree to the user that unprivileged() names."""
    if account := unprivileged():
        for entry in (path, *path.rglob("*")):
            os.chown(entry, account["user"], account["group"], follow_symlinks=False)
