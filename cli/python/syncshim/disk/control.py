"""The memory that the plugin shares with the tool: its switch, and what it has counted."""

import ctypes
import mmap
import os
import time
from dataclasses import astuple, dataclass, fields

TOLERANCE = 0.1
LEAST_EXCESS_NS = 5_000_000  # A few requests say little, and the kernel counts whole milliseconds.


@dataclass(frozen=True)
class Counters:
    """What a disk has seen. Subtract two readings to get the window between them."""

    elapsed_ns: int
    reads: int
    writes: int
    flushes: int
    discards: int
    bytes_read: int
    bytes_written: int
    busy_ns: int  # With at least one request under way.
    modelled_ns: int  # The sum of the times that the model gave to requests,
    late_ns: int  # and of what the plugin knows that they took beyond that.
    queued_ns: int  # The part of modelled_ns for requests that stood in a queue.
    kernel_ns: int  # At least this much, in sum, is what they took by the kernel's count.

    def __sub__(self, earlier: "Counters") -> "Counters":
        return Counters(*(a - b for a, b in zip(astuple(self), astuple(earlier))))

    @property
    def requests(self) -> int:
        return self.reads + self.writes + self.discards

    @property
    def excess_ns(self) -> int:
        """The time that requests took beyond the model's.

        Only the kernel sees a delay on the way to the plugin. But where requests queue, that delay
        only shortens their wait in the model, and is no fault.
        """
        if self.queued_ns > self.modelled_ns * TOLERANCE:
            return self.late_ns
        return max(self.late_ns, self.kernel_ns - self.modelled_ns)

    @property
    def fell_behind(self) -> bool:
        """Whether the disk was clearly slower than its model. `ram` promises no speed."""
        allowed = max(self.modelled_ns * TOLERANCE, LEAST_EXCESS_NS)
        return self.modelled_ns > 0 and self.excess_ns > allowed


_SETTINGS = ("started_at", "probe", "transport", "transport_per_mib", "wake_up")
_COUNTED = tuple(field.name for field in fields(Counters))[1:-1]
_RECORDER = ("log_mode", "log_end", "heard", "file_error")
_FAULT = ("fail_from", "held_offset", "held_length", "asked", "condemned", "answered")


class Control(ctypes.Structure):
    """`struct control` of disk/control.h."""

    _fields_ = [(name, ctypes.c_uint64) for name in _SETTINGS + _COUNTED + _RECORDER + _FAULT]

    def check_files(self) -> None:
        if self.file_error:
            raise OSError(self.file_error, os.strerror(self.file_error))

    def counters(self, kernel_ns: int) -> Counters:
        counted = {name: getattr(self, name) for name in _COUNTED}
        return Counters(elapsed_ns=time.monotonic_ns(), kernel_ns=kernel_ns, **counted)


def shared_through(fd: int) -> Control:
    os.ftruncate(fd, ctypes.sizeof(Control))
    return Control.from_buffer(mmap.mmap(fd, ctypes.sizeof(Control)))
