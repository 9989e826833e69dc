"""A connection between this process and the guest or the sandbox."""

from __future__ import annotations

import os
import select
import socket
import time
from collections.abc import Callable

from ..steps import LARGEST_OUTPUT

ENDED = "the guest or sandbox has ended"


class GuestError(Exception):
    """The guest, the sandbox or the disk failed. That says nothing about the policy under test."""


class Channel:
    """One end of a socket pair or a pipe. A child inherits the other, so nobody can connect."""

    def __init__(self, name: str, pipe: bool = False) -> None:
        self.name = name
        near, far = os.pipe() if pipe else (end.detach() for end in socket.socketpair())
        self.near, self.far = open(near, "rb", 0), open(far, "wb", 0)
        self.received = 0
        self.on_receipt: Callable[[int], None] = lambda _: None  # It is told `received`.
        self._pending = bytearray()

    def qemu_options(self) -> list[str]:
        return ["-chardev", f"socket,id={self.name},fd={self.far.fileno()}"]

    def send(self, line: str) -> None:
        data = memoryview(os.fsencode(line) + b"\n")
        try:
            while data:
                data = data[os.write(self.near.fileno(), data) :]
        except OSError as error:
            raise GuestError(ENDED) from error

    def receive(self, deadline: float) -> bytes:
        """Return what comes next, or nothing if the monotonic clock reaches the deadline."""
        if not select.select([self.near], [], [], max(0.0, deadline - time.monotonic()))[0]:
            return b""
        try:
            data = os.read(self.near.fileno(), 65536)
        except ConnectionError:
            data = b""
        if not data:
            raise GuestError(ENDED)
        self.received += len(data)
        self.on_receipt(self.received)
        return data

    def expect(self, mark: bytes, deadline: float) -> bytes:
        """Return all that comes before the mark."""
        searched = 0
        while (end := self._pending.find(mark, searched)) < 0:
            searched = max(0, len(self._pending) - len(mark))
            if searched > LARGEST_OUTPUT:
                raise GuestError(f"a step printed more than {LARGEST_OUTPUT >> 20} MiB")
            if not (data := self.receive(deadline)):
                raise GuestError("the guest or sandbox did not answer in time")
            self._pending += data
        found = bytes(self._pending[:end])
        del self._pending[: end + len(mark)]
        return found

    def expect_line(self, deadline: float) -> str:
        return self.expect(b"\n", deadline).decode(errors="replace")

    def close(self) -> None:
        self.near.close()
        self.far.close()
