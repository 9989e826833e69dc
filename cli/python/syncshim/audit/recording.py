"""Runs the command through `syncshim run`, and waits for all of its processes."""

import contextlib
import os
import secrets
import signal
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import installation, steps, terminal
from ..errors import STOP_SIGNALS, UserError

SI_KERNEL = 0x80
# The tool sets the first four for its Python half, and the last would thin the trace out.
UNSET = ("TOOL", "LIBRARY", "WORKLOADS", "MODULES", "TRACE_SLOWER_THAN")


@dataclass
class Recording:
    status: int
    trace: Path
    dump: Path  # It is missing if the command could not be started.


def _wait_for_all(run: int, signals: set[signal.Signals]) -> tuple[int, bool]:
    """Return the command's status, and whether it left processes behind."""
    status, outlived = None, False
    while True:
        try:
            pid, ending = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return status or 0, outlived
        if pid == run:
            status = os.waitstatus_to_exitcode(ending)
            status = status if status >= 0 else 128 - status
        if pid:
            continue
        if status is not None and not outlived:
            outlived = True
            terminal.say("syncshim: the audit waits for the processes that the command left behind")
        received = signal.sigwaitinfo(signals)
        if received.si_signo == signal.SIGCHLD:
            continue
        if status is not None:
            raise KeyboardInterrupt(received.si_signo)
        if received.si_code != SI_KERNEL:  # The terminal has signalled the whole job.
            os.kill(run, received.si_signo)


def _run(arguments: list[str]) -> tuple[int, bool]:
    unset = {f"SYNCSHIM_{name}" for name in UNSET}
    signals = {signal.SIGCHLD, *STOP_SIGNALS}
    steps.adopt_orphans()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        run = os.posix_spawn(
            installation.tool(),
            ["syncshim", "run", *arguments],
            {name: value for name, value in os.environ.items() if name not in unset},
            file_actions=[(os.POSIX_SPAWN_DUP2, terminal.STDERR, terminal.STDOUT)],
            setsigmask=mask,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
        return _wait_for_all(run, signals)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextlib.contextmanager
def record(command: list[str], run_options: list[str]) -> Iterator[Recording]:
    with tempfile.TemporaryDirectory(prefix="syncshim-audit-") as directory:
        # A server may change its user and must still write both. Others cannot guess their names.
        os.chmod(directory, 0o711)
        trace, dump = (Path(directory, secrets.token_hex() + end) for end in (".csv", ".json"))
        trace.touch()
        trace.chmod(0o666)
        status, outlived = _run([*run_options, "-o", str(dump), "-t", str(trace), "--", *command])
        if outlived and not dump.exists():
            raise UserError(
                "the command's last process was killed in the background, so the trace lacks its "
                "end. Let the command wait for its server, or keep that in the foreground"
            )
        yield Recording(status, trace, dump)
