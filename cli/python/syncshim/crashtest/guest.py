"""A QEMU guest that runs this machine's own programs on its own kernel. It needs no root."""

from __future__ import annotations

import json
import os
import secrets
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .channel import Channel, GuestError
from .host import host_program

PATIENCE = (
    600.0  # seconds for anything that should be quick; an emulated guest on a busy host is not
)
KVM_SIGN_OF_LIFE = 3.0
FILES = "/run/syncshim"
BUSYBOX = f"{FILES}/busybox"
LIBRARY = f"{FILES}/libsyncshim.so"
TOOL = f"{FILES}/syncshim"
TIMED_OUT = 124
FOR_EVER = 1e8

# Hardening only costs time here. QEMU keeps translated code by its address, so with random
# addresses every exec would translate libc anew.
KERNEL_OPTIONS = (
    "console=ttyS0 panic=-1 no_timer_check cryptomgr.notests "
    "norandmaps mitigations=off init_on_alloc=0 apparmor=0 audit=0"
)


@dataclass(frozen=True)
class Machine:
    """What to boot."""

    kernel: Path
    initramfs: Path
    memory_mib: int = 1024
    kernel_options: str = ""


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str


class Guest:
    """A running QEMU. Its first process is a shell that reads our commands."""

    def __init__(self, machine: Machine, directory: Path, accelerator: str) -> None:
        self.accelerator = accelerator
        self.directory = directory
        self.witness = Channel("witness")
        self._shell = Channel("shell")
        self._monitor = Channel("monitor")
        self._channels = (self._shell, self.witness, self._monitor)
        self._log = directory / "console.log"
        with self._log.open("wb") as log:
            self._qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *self._command(machine)],
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[channel.far.fileno() for channel in self._channels],
                process_group=0,  # Ctrl-C is ours to handle
            )
        for channel in self._channels:
            channel.far.close()

    def _command(self, machine: Machine) -> list[str]:
        emulated = self.accelerator == "tcg"
        options = f"{KERNEL_OPTIONS} {'loglevel=3' if emulated else 'earlyprintk=ttyS0'} "
        return [
            host_program("qemu-system-x86_64"),
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"),
            # Nehalem has the CRC instructions of databases, and no AVX, which is slow to emulate.
            *("-accel", self.accelerator, "-cpu", "Nehalem" if emulated else "host"),
            *("-m", str(machine.memory_mib)),
            *("-kernel", str(machine.kernel), "-initrd", str(machine.initramfs)),
            *("-append", options + machine.kernel_options, "-serial", "stdio"),
            "-virtfs",
            "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
            *(option for channel in self._channels for option in channel.qemu_options()),
            *("-mon", "monitor,mode=control"),
            *("-device", "virtio-rng-pci"),
            *("-device", "virtio-serial-pci"),
            *("-device", "virtserialport,chardev=shell,nr=1"),
            *("-device", "virtserialport,chardev=witness,nr=2"),
        ]

    def wait_for_boot(self) -> None:
        """On some hosts KVM opens and then hangs, so under it the kernel must speak soon."""
        deadline = time.monotonic() + KVM_SIGN_OF_LIFE
        while self.accelerator == "kvm" and "Linux version" not in self._log.read_text(
            errors="replace"
        ):
            if time.monotonic() > deadline or self._qemu.poll() is not None:
                raise GuestError("the kernel does not start under KVM")
            time.sleep(0.05)
        self.monitor("qmp_capabilities", {})
        self.as_init(
            "export PATH=/usr/sbin:/usr/bin:/sbin:/bin",
            60 if self.accelerator == "kvm" else PATIENCE,
        )

    def console(self) -> str:
        """Return the last words of the kernel and of QEMU."""
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-15:])

    def monitor(self, command: str, arguments: dict[str, object], until: str = "") -> None:
        """Give QEMU a command, and wait for its answer and for the event named by until."""
        self._monitor.send(json.dumps({"execute": command, "arguments": arguments}))
        deadline = time.monotonic() + PATIENCE
        answered = False
        while not answered or until:
            message = json.loads(self._monitor.expect_line(deadline))
            if "error" in message:
                raise GuestError(f"QEMU refused {command}: {message['error']['desc']}")
            answered = answered or "return" in message
            if message.get("event") == until and "device" in message["data"]:
                until = ""

    def as_init(self, script: str, timeout: float = PATIENCE) -> Outcome:
        """Run a script of our own in the first process, where a syntax error ends the guest."""
        mark = secrets.token_hex(8)
        self._shell.send(f"{{ {script}\n}} </dev/null 2>&1; printf '\\n{mark} %d\\n' $?")
        deadline = time.monotonic() + timeout
        lines = []
        while not (line := self._shell.expect_line(deadline)).startswith(mark):
            lines.append(line)
        return Outcome(int(line.split()[1]), "\n".join(lines))

    def run(self, command: list[str], timeout: float = PATIENCE) -> Outcome:
        """Run any command as the guest's root. A timeout of 0 is none."""
        # A file, since a daemon would go on writing into the answers to later commands.
        log = f"{FILES}/output"
        limited = shlex.join(["timeout", "--foreground", "--kill-after=5", str(timeout), *command])
        return self.as_init(
            f"{limited} >{log} 2>&1 3>&-; s=$?; cat {log}; rm {log}; (exit $s)",
            timeout + PATIENCE if timeout else FOR_EVER,
        )

    def must(self, script: str) -> str:
        """Run a script that stops at its first failure, and return its output."""
        outcome = self.run(["sh", "-ec", script])
        if outcome.status:
            raise GuestError(
                f"in the guest, `{script}` gave status {outcome.status}: {outcome.output.strip()}"
            )
        return outcome.output

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Stop the guest where it is. The monitor's own `stop` would flush its disks first."""
        self._qemu.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._qemu.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        try:
            yield
        finally:
            self._qemu.send_signal(signal.SIGCONT)

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        for channel in self._channels:
            channel.close()


@contextmanager
def booted(machine: Machine, directory: Path, accelerator: str = "auto") -> Iterator[Guest]:
    """Boot a guest, under KVM if that really works here, and end it afterwards."""
    choices = [accelerator]
    if accelerator == "auto":
        choices = ["kvm", "tcg"] if os.access("/dev/kvm", os.R_OK | os.W_OK) else ["tcg"]
    for choice in choices:
        guest = Guest(machine, directory, choice)
        up = False
        try:
            guest.wait_for_boot()
            up = True
            yield guest
            return
        except GuestError as error:
            if up or choice == choices[-1]:
                raise GuestError(
                    f"{error}\nThe guest's console ends:\n{guest.console()}"
                ) from error
        finally:
            guest.close()
