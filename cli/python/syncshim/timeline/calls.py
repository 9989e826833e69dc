"""A trace's calls in columns, which take some 70 bytes a call where objects would take 600."""

import subprocess
from array import array
from collections.abc import Iterator
from pathlib import Path

from .. import installation
from ..errors import UserError
from ..traces import Trace

ABSENT = -1  # An offset or a length that the call does not have.
NO_CLASS = "no file"  # Of sync and syncfs.


class Texts:
    """A column of strings that keeps each different one once."""

    def __init__(self) -> None:
        self.numbers = array("I")
        self._known: dict[str, int] = {}

    def append(self, text: str) -> None:
        self.numbers.append(self._known.setdefault(text, len(self._known)))

    def different(self) -> list[str]:
        """In the order of their numbers, and as the trace has them."""
        return list(self._known)


def as_text(raw: str) -> str:
    """Spell a byte that is not UTF-8 as the dump does."""
    return raw.encode(errors="surrogateescape").decode(errors="backslashreplace")


class Calls:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self.time_ns, self.duration_ns, self.pid = array("q"), array("q"), array("q")
        self.offset, self.length, self.result = array("q"), array("q"), array("q")
        self.role, self.call, self.path, self.rule = Texts(), Texts(), Texts(), Texts()
        self.target, self.file_class = Texts(), Texts()
        with Trace(path) as trace:
            self._read(trace)
            self.slower_than_ns = trace.slower_than_ns
            if "class" not in trace.columns:
                self._classify()
        self.start_ns = min(self.time_ns, default=0)

    def __len__(self) -> int:
        return len(self.time_ns)

    def has_rounded_times(self) -> bool:
        """A spreadsheet saves a number as it shows it, which is often without the decimals."""
        return len(self) > 1 and not any(ns % 10**9 for ns in self.time_ns)

    def _read(self, trace: Trace) -> None:
        for call in trace:
            fault = None
            try:
                self.time_ns.append(call.time_ns)
                self.duration_ns.append(call.duration_ns)
                self.pid.append(call.pid)
                self.offset.append(ABSENT if call.offset is None else call.offset)
                self.length.append(ABSENT if call.length is None else call.length)
                self.result.append(call.result)
            except OverflowError:
                fault = "a number is too large"
            if fault or call.duration_ns < 0:
                fault = fault or "the duration is negative"
                raise UserError(f"{trace.path}, line {call.line}: {fault}")
            self.role.append(call.role.strip())
            self.call.append(call.call)
            self.path.append(call.path)
            self.rule.append(call.rule)
            self.target.append(call.target)
            self.file_class.append(call.file_class or NO_CLASS)

    def _classify(self) -> None:
        """A trace from an older release has no classes, so ask the tool what the paths say."""
        paths = self.path.different()
        listing = "".join(path.replace("\0", "") + "\0" for path in paths)
        names = subprocess.run(
            [installation.tool(), "timeline", "--classify"],
            input=listing.encode(errors="surrogateescape"),
            stdout=subprocess.PIPE,
            check=True,
        ).stdout.decode()
        classes = [name if path else NO_CLASS for path, name in zip(paths, names.split())]
        self.file_class = Texts()
        for number in self.path.numbers:
            self.file_class.append(classes[number])

    def by_start(self) -> Iterator[int]:
        """The calls' indexes. The trace has them in the order in which they returned."""
        return iter(array("I", sorted(range(len(self)), key=self.time_ns.__getitem__)))
