"""Scratch disk images, and a disk whose write cache is lost when its power is cut."""

from __future__ import annotations

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..disk import linux
from .channel import GuestError
from .guest import BUSYBOX, Guest
from .host import host_program
from .shell import MOUNT_POINT, PATIENCE

SOCKET = "disk.sock"
# QEMU and nbdkit both run in the guest's directory, whose name may be too long for an address.
ADDRESS = f"/proc/self/cwd/{SOCKET}"


def make_image(image: Path, size: int) -> None:
    """Make an empty ext4. The guest fills it: mkfs -d would turn a prefilled log into holes."""
    with image.open("xb") as file:
        file.truncate(size)
    options = ["-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=1"]
    linux.run("mkfs.ext4", *options, str(image))


@contextmanager
def plugged(guest: Guest, backend: dict[str, object]) -> Iterator[bool]:
    """Plug in a new device and say whether it mounts. Then end every program and unplug it."""
    guest.monitor("blockdev-add", {"node-name": "medium", **backend})
    device = {
        "driver": "virtio-blk-pci",
        "id": "disk",
        "drive": "medium",
        "write-cache": "on",
        "werror": "report",
    }
    guest.monitor("device_add", {**device, "discard": False, "write-zeroes": False})
    mounted = not guest.as_init(
        f"until {{ true </dev/vda; }} 2>/dev/null; do {BUSYBOX} sleep 0.02; done; "
        f"{BUSYBOX} mkdir -p {MOUNT_POINT}; {BUSYBOX} mount -t ext4 /dev/vda {MOUNT_POINT}"
    ).status
    yield mounted
    if mounted:
        guest.end_everything()
    guest.monitor("device_del", {"id": "disk"}, until="DEVICE_DELETED")
    guest.monitor("blockdev-del", {"node-name": "medium"})


@contextmanager
def plain_disk(guest: Guest, image: Path) -> Iterator[bool]:
    """Give the guest the image as it is, to prepare it or to recover it."""
    with plugged(
        guest, {"driver": "file", "filename": str(image), "cache": {"no-flush": True}}
    ) as mounted:
        yield mounted


class WriteCache:
    """nbdkit, holding every write to an image until the guest flushes it."""

    def __init__(self, image: Path, directory: Path) -> None:
        self._ready = directory / "nbdkit.pid"
        self._log = directory / "nbdkit.log"
        for stale in (self._ready, directory / SOCKET):
            stale.unlink(missing_ok=True)
        command = [
            *(host_program("nbdkit"), "--exit-with-parent", "--threads=1"),
            *("--unix", ADDRESS, "--pidfile", str(self._ready)),
            # Below the cache flushes are dropped: the image need only outlast nbdkit.
            *("--filter=cache", "--filter=fua", "file", f"file={image}"),
            *("cache=writeback", "cache-min-block-size=4096", "fuamode=discard"),
        ]
        with self._log.open("wb") as log:
            self._nbdkit = subprocess.Popen(
                command,
                cwd=directory,
                env={**os.environ, "TMPDIR": str(directory)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + PATIENCE
        while not self._ready.exists():
            if self._nbdkit.poll() is not None or time.monotonic() > deadline:
                raise GuestError(
                    f"nbdkit did not start: {self._log.read_text(errors='replace').strip()}"
                )
            time.sleep(0.01)

    def cut_power(self) -> None:
        self._nbdkit.kill()
        self._nbdkit.wait()


@contextmanager
def volatile_disk(guest: Guest, image: Path) -> Iterator[WriteCache]:
    """Give the guest the image behind a write cache."""
    cache = WriteCache(image, guest.directory)
    try:
        cache.wait_until_ready()
        with plugged(
            guest, {"driver": "nbd", "server": {"type": "unix", "path": ADDRESS}}
        ) as mounted:
            if not mounted:
                raise GuestError("the prepared disk does not mount")
            yield cache
    finally:
        cache.cut_power()
