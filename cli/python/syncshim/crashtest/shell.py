"""What the guest and the sandbox share: a first process that is a shell, and reads our commands."""

import secrets
import shlex
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..rules import copy_plugins
from .channel import Channel, GuestError

# Seconds for anything that should be quick. An emulated guest on a busy host is not.
PATIENCE = 600.0
MOUNT_POINT = "/run/disk"
FILES = "/run/syncshim"
LIBRARY = f"{FILES}/libsyncshim.so"
TOOL = f"{FILES}/syncshim"
TIMED_OUT, KILLED = 124, 137
FOR_EVER = 1e8
LAST_BYTES = 16384


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str
    timed_out: bool = False


def gather_files(library: Path, tool: Path, plugins: Sequence[Path], directory: Path) -> None:
    """Make a directory with copies of what belongs in FILES, which any user can read."""
    directory.mkdir()
    for name, source in (("libsyncshim.so", library), ("syncshim", tool)):
        shutil.copyfile(source, directory / name)
        (directory / name).chmod(0o755)
    copy_plugins(plugins, directory)


class Shell:
    """Its descriptor 3 leads to the witness."""

    confinement: Sequence[str] = ()  # Options of setpriv, for the user's programs.
    helper = ""  # The program that has umount, sleep and rm as applets, if there is one.

    def __init__(self, witness: Channel) -> None:
        self.witness = witness
        self._shell = Channel("shell")

    def as_init(self, script: str, timeout: float = PATIENCE) -> Outcome:
        """Run a script of our own in the first process, where a syntax error ends them all."""
        mark = secrets.token_hex(8)
        self._shell.send(f"{{ {script}\n}} </dev/null 2>&1; printf '\\n{mark} %d\\n' $?")
        deadline = time.monotonic() + timeout
        output = self._shell.expect(f"\n{mark} ".encode(), deadline)
        return Outcome(int(self._shell.expect_line(deadline)), output.decode(errors="replace"))

    def run(self, command: list[str], timeout: float = PATIENCE, whole: bool = True) -> Outcome:
        """Run any command as root. Return its output or the end of it. A timeout of 0 is none."""
        # A file, since a daemon would go on writing into the answers to later commands.
        log = f"{FILES}/output"
        limited = shlex.join(["timeout", "--foreground", "--kill-after=5", str(timeout), *command])
        show = "cat" if whole else f"tail -c {LAST_BYTES}"
        began = time.monotonic()
        outcome = self.as_init(
            f"{limited} >{log} 2>&1 3>&-; s=$?; {show} {log}; rm {log}; (exit $s)",
            timeout + PATIENCE if timeout else FOR_EVER,
        )
        # It may have ignored the polite signal, or have ended early with such a status of its own.
        if outcome.status in (TIMED_OUT, KILLED) and 0 < timeout < time.monotonic() - began:
            return Outcome(TIMED_OUT, outcome.output, timed_out=True)
        return outcome

    def must(self, script: str) -> str:
        """Run a script that stops at its first failure, and return its output."""
        outcome = self.run(["sh", "-ec", script])
        if outcome.status:
            raise GuestError(f"`{script}` gave status {outcome.status}: {outcome.output.strip()}")
        return outcome.output

    def end_everything(self) -> None:
        """Stand in for a reboot, which no process, shared memory or cached page outlasts."""
        self.as_init(
            f"until kill -9 -1 2>/dev/null; wait; {self.helper} umount {MOUNT_POINT} 2>/dev/null\n"
            f"do {self.helper} sleep 0.01; done\n"
            f"ipcrm --all; {self.helper} rm -rf /dev/shm/* /dev/shm/.[!.]*"
        )
