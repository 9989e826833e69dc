"""Runs a workload's steps on this machine, and ends whatever they leave running."""

import contextlib
import ctypes
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from .errors import STOP_SIGNALS, UserError
from .workload import Workload

PR_SET_CHILD_SUBREAPER = 36
LARGEST_OUTPUT = 256 << 20


class StepFailed(Exception):
    """A step ended with an error. The text has the end of what it printed."""


def account_for(workload: Workload) -> pwd.struct_passwd | None:
    """Return the user that the steps must run as, or None if the present one will do."""
    if os.geteuid() != 0 or not workload.unprivileged:
        return None
    try:
        return pwd.getpwnam("nobody")
    except KeyError:
        raise UserError(f"there is no user 'nobody' to run {workload.name} as") from None


def base_environment() -> dict[str, str]:
    """Return the little that steps inherit: PGHOSTADDR and its like would name a real server."""
    kept = {k: v for k, v in os.environ.items() if k.startswith("PMEM_") or k == "LD_LIBRARY_PATH"}
    return {**kept, "PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin", "LC_ALL": "C"}


def step_environment(workload: Workload, data: str, run: str) -> dict[str, str]:
    places = {"DATA": data, "RUN": run, "HOME": run}
    return base_environment() | workload.variables() | places | {"DURATION": "1"}


def step_command(workload: Workload, name: str) -> list[str]:
    return ["/bin/sh", "-c", workload.script(name), f"[{name}]"]


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block is over."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextlib.contextmanager
def scratch(parent: Path | None, account: pwd.struct_passwd | None) -> Iterator[Path]:
    """Make a private directory that `account` owns, and remove it afterwards."""
    try:
        path = Path(tempfile.mkdtemp(prefix="syncshim-", dir=parent)).absolute()
    except OSError as error:
        raise UserError(f"cannot make a directory in {parent}: {error.strerror}") from None
    try:
        if account:
            os.chown(path, account.pw_uid, account.pw_gid)
        yield path
    finally:
        with uninterrupted():
            shutil.rmtree(path)


def adopt_orphans() -> None:
    """Keep daemons among this process's descendants, where `end_descendants` finds them."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    """End every process that this one started: politely, so that servers free shared memory."""
    with uninterrupted():
        ending = signal.SIGQUIT
        while processes := psutil.Process().children(recursive=True):
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    # PostgreSQL quits at once on SIGQUIT; most others would dump core.
                    quits = ending == signal.SIGQUIT and process.name() != "postgres"
                    process.send_signal(signal.SIGTERM if quits else ending)
            psutil.wait_procs(processes, timeout=3)
            ending = signal.SIGKILL


def require_programs(workload: Workload) -> None:
    """Name the package of each program that the steps would not find."""
    probe = 'for program; do command -v "$program" >/dev/null || echo "$program"; done'
    result = subprocess.run(
        ["/bin/sh", "-c", workload.script("") + probe, workload.name, *workload.needs],
        env={**base_environment(), **workload.variables(), "DATA": "", "RUN": "", "DURATION": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        raise UserError(f"{workload.name}: [common] failed: {result.stderr.strip()}")
    missing = [program for program in result.stdout.split() if program in workload.needs]
    if missing:
        packages = " ".join(sorted({workload.needs[program] for program in missing}))
        raise UserError(f"{workload.name} needs {', '.join(missing)}: apt-get install {packages}")


def execute(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    directory: Path,
    account: pwd.struct_passwd | None = None,
) -> tuple[str, float]:
    """Run a command out of the terminal's reach. Return its output and the seconds it took."""
    # Files, since a server would hold a pipe open after its step has ended.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        status = subprocess.Popen(
            command,
            env=environment,
            cwd=directory,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            start_new_session=True,
            user=account.pw_uid if account else None,
            group=account.pw_gid if account else None,
            extra_groups=[] if account else None,
        ).wait()
        elapsed = time.perf_counter() - started
        if status:
            said = (_tail(errors, 4096).strip() or _tail(output, 4096)).splitlines()
            how = f"status {status}" if status > 0 else f"signal {-status}"
            raise StepFailed("\n".join([f"{name} ended with {how}", *said[-8:]]))
        return _tail(output, LARGEST_OUTPUT), elapsed


def _tail(file: IO[bytes], size: int) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    return file.read().decode(errors="replace")


@dataclass
class Runner:
    """Runs steps with their database in `data`, and their sockets and logs in `run`."""

    workload: Workload
    data: Path
    run: Path
    account: pwd.struct_passwd | None = None
    elapsed: float = 0.0  # Seconds that the latest step took.

    def step(self, name: str, variables: Mapping[str, str] | None = None) -> str:
        """Run a step, if the workload has it, and return its standard output."""
        if name not in self.workload.steps:
            return ""
        environment = step_environment(self.workload, str(self.data), str(self.run))
        environment.update(variables or {})
        command = step_command(self.workload, name)
        output, self.elapsed = execute(f"[{name}]", command, environment, self.run, self.account)
        return output
