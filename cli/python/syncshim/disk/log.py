"""Reads the plugin's log of writes and flushes, which disk/recorder.h describes."""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

WRITE, ZERO, FLUSH, FAILED = range(4)
OFF, PLACES, DATA = range(3)
BLOCK = 4096
_HEADER = struct.Struct("6Q")


class Record(NamedTuple):
    position: int  # in the log
    kind: int
    time: int
    printed: int
    offset: int  # A flush makes the log durable up to this position.
    length: int
    stored: int

    @property
    def end(self) -> int:
        return self.position + _HEADER.size + self.stored


def records(log: int, start: int, end: int) -> Iterator[Record]:
    while start < end:
        record = Record(start, *_HEADER.unpack(os.pread(log, _HEADER.size, start)))
        yield record
        start = record.end


def changes(log: int, start: int, end: int) -> Iterator[Record]:
    return (record for record in records(log, start, end) if record.kind in (WRITE, ZERO))


def data(log: int, record: Record) -> bytes:
    return os.pread(log, record.stored, record.end - record.stored)
