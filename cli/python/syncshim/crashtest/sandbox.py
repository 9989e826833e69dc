"""Namespaces that keep the guest's promise at native speed: no network, no change to the host."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from .. import installation
from ..disk import linux
from ..errors import UserError
from ..steps import scratch, uninterrupted
from .channel import Channel, GuestError
from .shell import FILES, MOUNT_POINT, Shell, gather_files

DEVICE = "/dev/syncshim"
# The copy of the user's database. In TMPDIR itself it may be hidden, or out of a step's reach.
STAGED = "/run/staged"
PROGRAMS = ("setpriv", "unshare", "pivot_root")
OWN_PLACES = ("/dev", "/proc", "/run", "/sys")
# What root may still do there. The rest, such as to mount or set the clock, would reach the host.
CAPABILITIES = (
    "chown dac_override fowner fsetid kill setgid setuid setpcap setfcap net_bind_service net_raw "
    "ipc_lock ipc_owner lease sys_chroot sys_nice sys_ptrace sys_resource"
).split()
# SIOCSIFFLAGS with IFF_UP
LOOPBACK_UP = (
    "import _socket, fcntl, struct; "
    "fcntl.ioctl(_socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)

# Each of the host's file systems lies under a layer in memory. Unlike a read-only mount, that also
# keeps the host's sockets and named pipes out of reach.
BEGIN = """
umask 022
mount -n -t tmpfs -o mode=755,size=1g layer "$stage"
cd "$stage"
mkdir new
n=0
show() {
    n=$((n + 1))
    if [ -f "$1" ]; then
        mount -n --bind -o ro "$1" "new$1"
        return
    fi
    [ -d "$1" ] && mkdir $n $n/lower $n/upper $n/work && mount -n --bind "$1" $n/lower &&
        chown --reference="$1" $n/upper && chmod --reference="$1" $n/upper &&
        layers=lowerdir=$n/lower,upperdir=$n/upper,workdir=$n/work &&
        mount -n -t overlay -o nodev,$layers host "new$1"
}
show /
"""
END = f"""
cd new
mount -n -t proc proc proc
for part in proc/sys proc/sysrq-trigger proc/irq proc/bus; do
    [ ! -e $part ] || mount -n --bind -o ro $part $part
done
mount -n -t sysfs -o ro sys sys
mount -n -t tmpfs -o mode=755,size=1g run run
mount -n -t tmpfs -o mode=755,size=1m dev dev
mkdir dev/shm dev/pts .{MOUNT_POINT} .{FILES} run/host
mount -n -t tmpfs shm dev/shm
mount -n -t devpts -o newinstance,ptmxmode=666 pts dev/pts
cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom dev/
cp -a "$device" .{DEVICE}
ln -s pts/ptmx /proc/self/fd dev/
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
cp -p "$files"/* .{FILES}/
[ -z "$staged" ] || mount -n --bind -o ro,X-mount.mkdir "$staged" .{STAGED}
pivot_root . run/host
umount -n -l /run/host
"""


def _other_mounts() -> list[str]:
    """Return the host's mount points below its root, each after those that it lies in."""
    points = {m.mountpoint for m in psutil.disk_partitions(all=True) if m.fstype != "autofs"}
    return sorted(p for p in points - {"/"} if not any(map(Path(p).is_relative_to, OWN_PLACES)))


class Sandbox(Shell):
    confinement = ("--inh-caps=-all", "--bounding-set=-all,+" + ",+".join(CAPABILITIES))

    def __init__(self, witness: Channel) -> None:
        super().__init__(witness)
        os.fchmod(witness.far.fileno(), 0o622)  # For any user's `echo >/dev/stdout`.
        namespaces = ["--mount", "--net", "--ipc", "--uts", "--pid", "--kill-child"]
        self._unshare = subprocess.Popen(
            ["setpriv", "--pdeathsig", "KILL", "unshare", *namespaces, "/bin/sh", "-s"],
            env=linux.environment(),
            cwd="/",
            stdin=self._shell.far,
            stdout=self._shell.far,
            stderr=witness.far,
            start_new_session=True,
        )
        self._shell.far.close()

    def build(self, directory: Path, files: Path, device: Path, staged: str) -> None:
        try:
            # Anywhere else, `kill -1` would end the host's processes.
            self.as_init("[ $$ = 1 ] || exit")
        except GuestError:
            said = self.witness.receive(0).decode(errors="replace").strip()
            raise UserError(f"cannot make a sandbox: {said}") from None
        self._shell.send("exec 3>&2 2>&1")
        (stage := directory / "stage").mkdir()
        names = {"stage": stage, "files": files, "device": device, "staged": staged}
        script = [
            "set -e",
            *(f"{name}={shlex.quote(str(path))}" for name, path in names.items()),
            shlex.join([sys.executable, "-ISc", LOOPBACK_UP]),
            BEGIN,
            *(f"show {shlex.quote(point)} 2>/dev/null || :" for point in _other_mounts()),
            END,
        ]
        outcome = self.as_init("(" + "\n".join(script) + ")")
        if outcome.status:
            raise UserError(f"cannot make a sandbox: {' '.join(outcome.output.split())}")
        self.as_init("umask 022")

    def _init(self) -> list[psutil.Process]:
        return list(psutil.Process(self._unshare.pid).children())

    def outside(self, path: str) -> Path:
        """Return the name by which this process reaches a path of the sandbox."""
        return Path(f"/proc/{self._init()[0].pid}/root{path}")

    def close(self) -> None:
        """The kernel ends all other processes with the first, and unshare waits for that."""
        with suppress(psutil.Error):
            for process in self._init():
                process.kill()
        self._shell.close()
        try:
            self._unshare.wait(timeout=60)
        except subprocess.TimeoutExpired:
            self._unshare.kill()


@contextmanager
def sandbox(
    witness: Channel, plugins: Sequence[Path], device: Path, staged: str
) -> Iterator[Sandbox]:
    """Make a sandbox that has `device` as DEVICE and `staged` as STAGED, and end it afterwards."""
    made = Sandbox(witness)
    try:
        with scratch(None, None) as directory:
            files = directory / "files"
            gather_files(installation.library(), installation.tool(), plugins, files)
            made.build(directory, files, device, staged)
        yield made
    finally:
        with uninterrupted():
            made.close()
