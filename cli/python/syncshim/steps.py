"""Runs a workload's steps on this machine, and ends whatever they leave running."""

import contextlib
import ctypes
import os
import pwd
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from . import reach
from .capture import Capture, Overflow
from .errors import STOP_SIGNALS, UserError, printable
from .workload import Workload

PR_SET_CHILD_SUBREAPER = 36
LARGEST_OUTPUT = 256 << 20
ANSWERING = ("results", "effective", "committed")  # The steps whose whole output is needed.
GROWING = ("setup", "check")  # The steps that take longer with more data.
HOUR, DAY = 3600, 86400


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
    kept |= reach.variables()
    return {**kept, "PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin", "LC_ALL": "C"}


def step_environment(workload: Workload, data: str, run: str) -> dict[str, str]:
    places = {"DATA": data, "RUN": run, "HOME": run}
    return base_environment() | workload.variables() | places | {"DURATION": "1"}


def step_command(workload: Workload, name: str) -> list[str]:
    return ["/bin/sh", "-c", workload.script(name), f"[{name}]"]


def time_limit(name: str, duration: float, timeout: float | None) -> float:
    """Return the seconds that a step may take. `timeout` is the user's --timeout."""
    return timeout or (DAY if name in GROWING else HOUR + duration)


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
        place = parent or os.environ.get("TMPDIR") or "/tmp"
        raise UserError(f"cannot make a directory in {place}: {error.strerror}") from None
    try:
        if account:
            os.chown(path, account.pw_uid, account.pw_gid)
        yield path
    finally:
        with uninterrupted():
            _remove(path)


def _remove(path: Path) -> None:
    """Remove a tree, however deep or read-only, but nothing that a step has mounted in it."""
    top = path.parent.resolve() / path.name
    if any(Path(each.mountpoint).is_relative_to(top) for each in psutil.disk_partitions(all=True)):
        print(printable(f"syncshim: {path} is left, as it holds a mount"), file=sys.stderr)
        return
    remove = ["rm", "-rf", str(path)]
    if subprocess.run(remove, stderr=subprocess.DEVNULL, check=False).returncode:
        closed = ["find", str(path), "-type", "d", "!", "-perm", "-700"]
        subprocess.run([*closed, "-exec", "chmod", "u+rwx", "{}", ";"], check=False)
        subprocess.run(remove, check=False)


def adopt_orphans() -> None:
    """Keep daemons among this process's descendants, where `end_descendants` finds them."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def children() -> set[psutil.Process]:
    return set(psutil.Process().children())


def _descendants(spared: Collection[psutil.Process]) -> list[psutil.Process]:
    found = set(psutil.Process().children(recursive=True)) - set(spared)
    for process in spared:
        with contextlib.suppress(psutil.NoSuchProcess):
            found -= set(process.children(recursive=True))
    return list(found)


def end_descendants(spared: Collection[psutil.Process] = ()) -> None:
    """End every process that this one started: politely, so that servers free shared memory.

    `spared` are earlier `children()`, which stay with their own descendants.
    """
    deadline = time.monotonic() + 60  # Not even SIGKILL ends a wait for a disk that hangs.
    with uninterrupted():
        ending = signal.SIGQUIT
        while (processes := _descendants(spared)) and time.monotonic() < deadline:
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    # PostgreSQL quits at once on SIGQUIT; most others would dump core.
                    quits = ending == signal.SIGQUIT and process.name() != "postgres"
                    process.send_signal(signal.SIGTERM if quits else ending)
                    process.resume()
            psutil.wait_procs(processes, timeout=3)
            ending = signal.SIGKILL


def _how_to_install(packages: set[str]) -> str:
    from_conda = {name for name in packages if name.startswith("conda-forge::")}
    ways = {
        "apt-get install {}": packages - from_conda,
        "micromamba create -p DIR {}, and put DIR/bin on PATH": from_conda,
    }
    return "; ".join(way.format(" ".join(sorted(names))) for way, names in ways.items() if names)


def require_programs(workload: Workload, timeout: float | None = None) -> None:
    """Name the package of each program that the steps would not find."""
    probe = 'for program; do command -v "$program" >/dev/null || echo "$program"; done'
    command = ["/bin/sh", "-c", workload.script("") + probe, workload.name]
    command += [program for names in workload.needs for program in names.split("|")]
    environment = base_environment() | workload.variables()
    environment |= {"DATA": "", "RUN": "", "DURATION": "1"}
    limit = time_limit("common", 0, timeout)
    try:
        output, _ = execute("[common]", command, environment, Path(), limit=limit)
    except StepFailed as error:
        raise UserError(f"{workload.name}: {error}") from None
    absent = set(output.split())
    missing = [names for names in workload.needs if absent.issuperset(names.split("|"))]
    if missing:
        advice = _how_to_install({workload.needs[program] for program in missing})
        programs = ", ".join(missing).replace("|", " or ")
        raise UserError(f"{workload.name} needs {programs}: {advice}")


def execute(
    name: str,
    command: Sequence[str],
    environment: Mapping[str, str],
    directory: Path,
    account: pwd.struct_passwd | None = None,
    *,
    limit: float = DAY,
    whole: bool = False,
    stdin: int = subprocess.DEVNULL,
    hurry: Callable[[], None] | None = None,
) -> tuple[str, float]:
    """Run a command out of the terminal's reach, for at most `limit` seconds.

    Return the end of its output, or the `whole` of it, and the seconds that it took. If it must
    be ended, `hurry` is called first: no signal ends a wait for a slow disk.
    """
    earlier = children()
    started = time.perf_counter()
    process = subprocess.Popen(
        command,
        bufsize=0,
        env=environment,
        cwd=directory,
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        user=account.pw_uid if account else None,
        group=account.pw_gid if account else None,
        extra_groups=[] if account else None,
    )
    capture = Capture(process, LARGEST_OUTPUT if whole else 0)
    try:
        capture.wait(limit)
        elapsed = time.perf_counter() - started
        if not (status := process.wait()):
            return capture.output.decode(errors="replace"), elapsed
        how = f"ended with status {status}" if status > 0 else f"ended with signal {-status}"
    except TimeoutError:
        how = f"did not end in {limit:g} s; --timeout changes the limit"
    except Overflow:
        how = f"printed more than {LARGEST_OUTPUT >> 20} MiB"
    finally:
        with uninterrupted():  # Threads inherit the mask, and so never take a signal.
            capture.release()
            if process.returncode is None:
                if hurry:
                    hurry()
                end_descendants(earlier)
                process.poll()
    raise StepFailed("\n".join([f"{name} {how}", *capture.last_lines()]))


@dataclass
class Runner:
    """Runs steps with their database in `data`, and their sockets and logs in `run`."""

    workload: Workload
    data: Path
    run: Path
    account: pwd.struct_passwd | None = None
    elapsed: float = 0.0  # Seconds that the latest step took.
    timeout: float | None = None

    def step(
        self,
        name: str,
        variables: Mapping[str, str] | None = None,
        hurry: Callable[[], None] | None = None,
    ) -> str:
        """Run a step, if the workload has it, and return its standard output."""
        if name not in self.workload.steps:
            return ""
        environment = step_environment(self.workload, str(self.data), str(self.run))
        environment.update(variables or {})
        output, self.elapsed = execute(
            f"[{name}]",
            step_command(self.workload, name),
            environment,
            self.run,
            self.account,
            limit=time_limit(name, float(environment["DURATION"]), self.timeout),
            whole=name in ANSWERING,
            hurry=hurry,
        )
        return output
