"""Turns an image into what a power cut would have left, at the cost of the blocks that differ."""

import ctypes
import os
import random
from collections.abc import Iterator
from pathlib import Path

from . import linux, log
from .log import BLOCK, Record

PUNCH_HOLE_KEEP_SIZE = 3
CHUNK = 1 << 20


def path_of(fd: int) -> Path:
    """Return a name by which a child can open a file that has none."""
    return Path(f"/proc/{os.getpid()}/fd/{fd}")


def copy_image(source: Path, target: Path) -> None:
    linux.run("cp", "--reflink=auto", "--", str(source), str(target))


def _write(fd: int, data: bytes, offset: int) -> None:
    while data:
        done = os.pwrite(fd, data, offset)
        data, offset = data[done:], offset + done


def _zero(fd: int, offset: int, length: int) -> None:
    if linux.libc.fallocate64(fd, PUNCH_HOLE_KEEP_SIZE, *map(ctypes.c_int64, (offset, length))):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _blocks(offset: int, length: int) -> Iterator[slice]:
    """Split a write at the disk's blocks. Torn more finely, ext4's superblock would break."""
    for start in range(-(offset % BLOCK), length, BLOCK):
        yield slice(max(start, 0), start + BLOCK)


class Replay:
    """Moves forward through a log. Both images begin as the disk was when the log began.

    `flushed` has all that is durable so far. `served` is the plugin's, and equals it between cuts.
    """

    def __init__(self, log_fd: int, flushed: int, served: int) -> None:
        self._log, self._flushed, self._served = log_fd, flushed, served
        self._durable = self._seen = 0

    def _apply(self, record: Record, *images: int) -> None:
        data = log.data(self._log, record)
        for image in images:
            if record.kind == log.ZERO:
                _zero(image, record.offset, record.length)
            else:
                _write(image, data, record.offset)

    def _advance(self, position: int) -> None:
        assert position >= self._seen
        durable = self._durable
        for record in log.records(self._log, self._seen, position):
            if record.kind == log.FLUSH:
                durable = max(durable, record.offset)
        for record in log.changes(self._log, self._durable, durable):
            self._apply(record, self._flushed, self._served)
        self._durable, self._seen = durable, position

    def cut(self, position: int, share: float, chance: random.Random) -> tuple[int, int]:
        """Serve what was flushed before that position, and about that share of the other blocks.

        Return how many blocks were not flushed, and how many of them were kept.
        """
        self._advance(position)
        unflushed = kept = 0
        for record in log.changes(self._log, self._durable, position):
            if record.kind == log.ZERO:
                if chance.random() < share:
                    self._apply(record, self._served)
                continue
            data = log.data(self._log, record) if share else b""
            for block in _blocks(record.offset, record.length):
                unflushed += 1
                if chance.random() < share:
                    kept += 1
                    _write(self._served, data[block], record.offset + block.start)
        return unflushed, kept

    def undo(self, start: int, end: int) -> None:
        """Take back the cut, and the later writes whose places the log has from start to end."""
        for span in ((self._durable, self._seen), (start, end)):
            for record in log.changes(self._log, *span):
                last = record.offset + record.length
                for offset in range(record.offset, last, CHUNK):
                    data = os.pread(self._flushed, min(CHUNK, last - offset), offset)
                    if data == bytes(len(data)):
                        _zero(self._served, offset, len(data))
                    else:
                        _write(self._served, data, offset)
