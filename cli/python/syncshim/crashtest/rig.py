"""A modelled disk that logs its writes, and a sandbox to mount it in."""

import errno
import fcntl
import os
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..disk import device, linux, log
from ..disk.images import copy_image, path_of
from ..disk.model import Model
from ..errors import UserError
from .channel import Channel, GuestError
from .results import UNMOUNTABLE
from .sandbox import DEVICE, PROGRAMS, Sandbox, sandbox
from .shell import MOUNT_POINT, PATIENCE

BLKFLSBUF = 0x1261
SPARE_BYTES, SPARE_SHARE = 256 << 20, 0.02  # The smaller of these is left free for others.
READ_AHEAD = (
    f"find {MOUNT_POINT} -type f -size +1M -size -33M -print0 | head -zn 3 | "
    "xargs -0r cat >/dev/null"
)


def require(model: Model) -> None:
    device.require(model)
    if missing := [name for name in PROGRAMS if not linux.find(name)]:
        raise UserError(f"a sandbox needs {', '.join(missing)}: apt-get install util-linux")


@dataclass(frozen=True)
class Rig:
    """The numbers are descriptors of files without a name, which cannot be left behind."""

    disk: device.Disk
    sandbox: Sandbox
    served: int  # The image that the disk shows.
    prepared: int
    flushed: int
    log_fd: int

    def check(self) -> None:
        """Raise if the disk has failed, since what it showed would not be the program's doing."""
        self.disk.control.check_files()
        self.disk.counters()

    def is_full(self) -> bool:
        """Whether the log has failed, or must stop before it takes the last of the room."""
        room, control = os.fstatvfs(self.log_fd), self.disk.control
        spare = min(SPARE_BYTES, SPARE_SHARE * room.f_blocks * room.f_frsize)
        if room.f_bavail * room.f_frsize < spare:
            control.file_error = errno.ENOSPC
        return bool(control.file_error)

    def copy(self, source: int | Path, *targets: int) -> None:
        for target in targets:
            try:
                copy_image(path_of(source) if isinstance(source, int) else source, path_of(target))
            except UserError as error:
                for number in (errno.ENOSPC, errno.EDQUOT):
                    if os.strerror(number) in str(error):
                        raise OSError(number, os.strerror(number)) from None
                raise

    def shorten_log(self, length: int) -> None:
        self.disk.control.log_end = length
        os.ftruncate(self.log_fd, length)

    def _forget_cached_blocks(self) -> None:
        """An exclusive open succeeds once the kernel has let go of the file system."""
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                with open(os.open(self.disk.loop.node, os.O_EXCL), "rb", 0) as node:
                    fcntl.ioctl(node, BLKFLSBUF)
                return
            except OSError as error:
                if error.errno != errno.EBUSY or time.monotonic() > deadline:
                    raise GuestError(f"cannot take the disk back: {error.strerror}") from None
            time.sleep(0.005)

    def has_changed(self, directory: str, since: float) -> bool:
        find = ["find", directory, "-newerct", f"@{since:f}", "-print", "-quit"]
        return bool(self.sandbox.as_init(shlex.join(find)).output)

    def read_ahead(self) -> None:
        """Cache a few files of middle size, in large requests.

        A check that reads backwards, as SQLite's does, would go to the plugin for each page.
        """
        self.sandbox.as_init(READ_AHEAD)

    @contextmanager
    def mounted(self, log_mode: int = log.OFF) -> Iterator[str]:
        """Mount the served image, and yield why that failed, if it did. Then end every program."""
        model, control = self.disk.model, self.disk.control
        self._forget_cached_blocks()
        control.log_mode = log_mode
        mount = ["mount", "-n", "-t", model.fs, "-o", model.mount, DEVICE, MOUNT_POINT]
        outcome = self.sandbox.as_init(shlex.join(mount))
        said = outcome.output.strip().partition("\n")[0].removeprefix(f"mount: {MOUNT_POINT}: ")
        try:
            yield f"{UNMOUNTABLE}\n{said}" if outcome.status else ""
        except Exception:
            self.check()
            raise
        if not outcome.status:
            self.sandbox.end_everything()
        self._forget_cached_blocks()
        control.log_mode = log.OFF
        self.check()


@contextmanager
def assembled(model: Model, plugins: Sequence[Path], staged: str) -> Iterator[Rig]:
    with ExitStack() as stack:
        served, prepared, flushed, log_fd = (
            stack.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(4)
        )
        os.ftruncate(served, model.size)
        output = stack.enter_context(closing(Channel("witness", pipe=True)))
        disk = stack.enter_context(
            device.unmounted(model, image=served, log=log_fd, output=output.near.fileno())
        )
        output.on_receipt = lambda total: setattr(disk.control, "heard", total)
        box = stack.enter_context(sandbox(output, plugins, disk.loop.node, staged))
        yield Rig(disk, box, served, prepared, flushed, log_fd)
