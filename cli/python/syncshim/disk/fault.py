"""Chooses the write that disk/fault.c fails. An error in the journal would only stop the disk."""

import contextlib
import fcntl
import os
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from .control import Control

# Elsewhere FIEMAP may give addresses that are not the device's, as it does on btrfs.
FILE_SYSTEMS = ("ext2", "ext3", "ext4", "xfs")
FS_IOC_FIEMAP = 0xC020660B
NO_PLACE = 0x2 | 0x200  # FIEMAP_EXTENT_UNKNOWN and FIEMAP_EXTENT_DATA_INLINE
BATCH = 64
_REQUEST, _EXTENT = struct.Struct("QQIIII"), struct.Struct("QQQ16xI12x")


def _extents(fd: int) -> Iterator[range]:
    start, count = 0, BATCH
    while count == BATCH:
        buffer = bytearray(_REQUEST.pack(start, 1 << 62, 0, 0, BATCH, 0))
        buffer += bytes(BATCH * _EXTENT.size)
        fcntl.ioctl(fd, FS_IOC_FIEMAP, buffer)
        count = _REQUEST.unpack_from(buffer)[3]
        found = buffer[_REQUEST.size :][: count * _EXTENT.size]
        for logical, physical, length, flags in _EXTENT.iter_unpack(found):
            start = logical + length
            if not flags & NO_PLACE:
                yield range(physical, physical + length)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    """A new access time would wait for the journal, and so for the write that is held."""
    fd = os.open(path, os.O_NOATIME | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        yield fd
    finally:
        os.close(fd)


def _owner(top: Path, wanted: range) -> str:
    """Return the file that has all of those bytes of the disk, if one has."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        with contextlib.suppress(OSError):  # The program goes on renaming and removing.
            kind = stat.S_IFMT(path.lstat().st_mode)
            if kind == stat.S_IFDIR:
                with _opened(path) as fd:
                    waiting += [path / name for name in os.listdir(fd)]
            elif kind == stat.S_IFREG:
                with _opened(path) as fd:
                    shared = sum(
                        max(0, min(extent.stop, wanted.stop) - max(extent.start, wanted.start))
                        for extent in _extents(fd)
                    )
                if shared == len(wanted):
                    return str(path.relative_to(top))
    return ""


class WriteError:
    """Fails the first write to a file in the directory that comes after so many more bytes."""

    def __init__(self, control: Control, directory: Path, after: int) -> None:
        self.file = ""
        self._control, self._directory = control, directory
        control.answered = control.asked
        control.fail_from = control.bytes_written + after + 1

    def attend(self) -> None:
        """Call this often: the plugin holds a write until it has its answer."""
        control = self._control
        if (question := control.asked) == control.answered or not control.fail_from:
            return
        start = control.held_offset
        if file := _owner(self._directory, range(start, start + control.held_length)):
            self.file, control.condemned = file, question
        control.answered = question
