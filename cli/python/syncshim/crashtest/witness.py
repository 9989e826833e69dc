"""Hears what a program acknowledges, and keeps it where no power cut reaches."""

import bisect
import os
import secrets
import time
from collections.abc import Callable
from typing import IO

from ..steps import StepFailed
from .shell import PATIENCE, Shell

MOST_OUTPUT = 64 << 20
PAUSE = 0.001  # To wake for every line would take a processor from the program.
RESOLUTION = 5000  # The times of arrival are kept to this fraction of the time so far.


class Witness:
    """One run's output. Times are in nanoseconds of the monotonic clock, and amounts in bytes."""

    def __init__(self, shell: Shell, file: IO[bytes]) -> None:
        self._shell, self._channel, self._file = shell, shell.witness, file
        self._mark = secrets.token_hex(8)
        self._tail = b""
        self.status: int | None = None  # The program's, once it has ended.
        self.size = 0
        # Whatever the last program wrote after its power was cut is still on the line.
        while self._channel.receive(0):
            pass
        shell.as_init(f"printf {self._mark} >&3")
        self._channel.expect(self._mark.encode(), time.monotonic() + PATIENCE)
        self.origin = self._channel.received
        self.began = time.monotonic_ns()
        self._arrivals = [(self.began, 0)]

    def start(self, command: str) -> None:
        """Start a shell command, with its output coming here."""
        self._shell.as_init(f"{{ {command} 3>&-; printf '{self._mark}%03d' $?; }} >&3 &")

    def _hear(self, deadline: float) -> bool:
        if self.status is not None or not (data := self._channel.receive(deadline)):
            return False
        self._file.write(data)
        self._file.flush()
        self.size += len(data)
        recent = self._tail + data
        _, mark, rest = recent.partition(self._mark.encode())
        if len(rest) >= 3:
            self.status = int(rest[:3])
            self.size -= len(mark + rest)
        self._tail = recent[-len(self._mark) - 3 :]
        now = time.monotonic_ns()
        if now - self._arrivals[-1][0] >= (now - self.began) / RESOLUTION:
            self._arrivals.append((now, self.size))
        if self.size > MOST_OUTPUT:
            raise StepFailed(
                f"more than {MOST_OUTPUT >> 20} MiB of acknowledgements were printed; "
                "print fewer, or give a shorter --duration"
            )
        return True

    def listen(self, seconds: float, done: Callable[[], bool] = lambda: False) -> None:
        """Return after so long, or when the program has ended, or when `done` says so."""
        deadline = time.monotonic() + seconds
        while self.status is None and not done() and time.monotonic() < deadline:
            if self._hear(min(deadline, time.monotonic() + 5 * PAUSE)):
                time.sleep(PAUSE)

    def drain(self) -> None:
        while self._hear(0):
            pass

    def first_heard(self) -> int | None:
        return self._arrivals[1][0] if len(self._arrivals) > 1 else None

    def heard_by(self, moment: int) -> int:
        index = bisect.bisect_right(self._arrivals, moment, key=lambda arrival: arrival[0])
        return self._arrivals[max(0, index - 1)][1]

    def lines(self, amount: int = MOST_OUTPUT) -> bytes:
        """Return the whole lines in so much output. The program's end completes its last line."""
        text = os.pread(self._file.fileno(), max(0, min(amount, self.size)), 0)
        if text and self.status is not None and amount > self.size:
            return text.removesuffix(b"\n") + b"\n"
        return text[: text.rfind(b"\n") + 1]
