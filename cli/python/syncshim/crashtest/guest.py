"""A QEMU guest that runs this machine's own programs on its own kernel. It needs no root."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .channel import Channel, GuestError
from .host import host_program
from .shell import FILES, PATIENCE, Shell

KVM_SIGN_OF_LIFE = 3.0
KVM = "/dev/kvm"
BUSYBOX = f"{FILES}/busybox"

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


class Guest(Shell):
    """A running QEMU. Its first process is a shell that reads our commands."""

    helper = BUSYBOX

    def __init__(self, machine: Machine, directory: Path, accelerator: str) -> None:
        super().__init__(Channel("witness"))
        self.accelerator = accelerator
        self.why_emulated = ""
        self.directory = directory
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
                said = self.console().strip().rpartition("\n")[2]
                why = said or f"it printed nothing in {KVM_SIGN_OF_LIFE:g} s"
                raise GuestError(f"the kernel does not start under KVM: {why}")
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


def _why_no_kvm() -> str:
    if not os.path.exists(KVM):
        return f"there is no {KVM}"
    return "" if os.access(KVM, os.R_OK | os.W_OK) else f"this user may not open {KVM}"


@contextmanager
def booted(machine: Machine, directory: Path, accelerator: str = "auto") -> Iterator[Guest]:
    """Boot a guest, under KVM if that really works here, and end it afterwards."""
    choices, why = [accelerator], "--accel asks for emulation"
    if accelerator == "auto":
        why = _why_no_kvm()
        choices = ["tcg"] if why else ["kvm", "tcg"]
    for choice in choices:
        guest = Guest(machine, directory, choice)
        guest.why_emulated = why if choice == "tcg" else ""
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
            why = str(error)
        finally:
            guest.close()
