"""Makes, mounts and evicts the file system on a modelled disk."""

import contextlib
import os
import stat
import time
from pathlib import Path

from ..errors import UserError, suggest
from . import linux
from .model import Model

# Each disk's directory is here and not in TMPDIR, which other users may be unable to enter.
PLACE, PREFIX = Path("/run"), "syncshim-disk-"
PACKAGES = {
    "btrfs": "btrfs-progs",
    "ext2": "e2fsprogs",
    "ext3": "e2fsprogs",
    "ext4": "e2fsprogs",
    "f2fs": "f2fs-tools",
    "jfs": "jfsutils",
    "xfs": "xfsprogs",
}
EXT = ("ext2", "ext3", "ext4")
EVICTION_PAUSES = (0, 0.01, 0.1, 0.4)


def require_mkfs(name: str) -> None:
    if linux.find(f"mkfs.{name}"):
        return
    if name in PACKAGES:
        raise UserError(f"fs={name} needs mkfs.{name}: apt-get install {PACKAGES[name]}")
    directories = linux.environment()["PATH"].split(":")
    known = {path.suffix[1:] for place in directories for path in Path(place).glob("mkfs.*")}
    raise UserError(f"there is no mkfs.{name}; {suggest(name, known)}")


def make(model: Model, device: Path) -> None:
    # Left to the kernel, ext4's tables would be written during the measurement. A small disk would
    # get 1 KiB blocks, which no database runs on.
    ext = ["-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=0"]
    linux.run(f"mkfs.{model.fs}", *(ext if model.fs in EXT else []), str(device))


def mount(model: Model, device: Path, directory: Path) -> None:
    """Mount it for every user to write in."""
    try:
        linux.run(
            "mount", "--no-mtab", "-t", model.fs, "-o", model.mount, str(device), str(directory)
        )
    except UserError as error:
        if model.fs not in Path("/proc/filesystems").read_text().split():
            raise UserError(f"this kernel does not know the file system {model.fs}") from None
        raise UserError(f"cannot mount {model.fs} with '{model.mount}': {error}") from None
    # ext4 would read its block bitmaps some seconds from now. Listing them makes it do so at once.
    with contextlib.suppress(FileNotFoundError):
        Path("/proc/fs/ext4", device.name, "mb_groups").read_bytes()
    with contextlib.suppress(OSError):  # Not every file system has these, or can be written.
        directory.chmod(0o1777)
        (directory / "lost+found").rmdir()  # initdb wants an empty directory.


def _drop_pages(path: Path) -> int:
    """Return how many bytes of a regular file are still cached."""
    # A new access time would be written during the measurement.
    fd = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOATIME)
    try:
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        return linux.cached_bytes(fd)
    finally:
        os.close(fd)


def _drop_if_regular(path: Path) -> int:
    try:
        return _drop_pages(path) if stat.S_ISREG(path.lstat().st_mode) else 0
    except FileNotFoundError:
        return 0


def evict(directory: Path, device: Path) -> int:
    """Drop the clean pages of every file, and of the device, which has ext4's own blocks.

    The kernel passes over a page that it is using at that moment, so files that keep some are
    tried again. Return the bytes that stay even so, such as those that a process has mapped.
    """
    kept = {Path(parent, name): 0 for parent, _, names in os.walk(directory) for name in names}
    for pause in EVICTION_PAUSES:
        if kept:
            time.sleep(pause)
            kept = {path: size for path in kept if (size := _drop_if_regular(path))}
    _drop_pages(device)
    return sum(kept.values())
