"""strace as the witness of what reached the kernel."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

SYNCS = ("fsync", "fdatasync", "msync", "syncfs", "sync", "sync_file_range")

_CALL = re.compile(r"(\w+)\((.*)\) += (-?\w+|\?)")
_RESUMED = re.compile(r"<\.\.\. \w+ resumed>")
_UNFINISHED = " <unfinished ...>"


@dataclass(frozen=True)
class Syscall:
    pid: int
    name: str
    text: str  # The arguments as strace prints them. Buffers are left out.
    result: int | None  # None if the call never returned.
    line: str

    @property
    def path(self) -> str:
        """The path behind the first argument, or "" if that is no descriptor."""
        match = re.match(r"\d+<(.*?)>", self.text)
        return match[1] if match else ""

    @property
    def opened(self) -> str:
        """The path behind the descriptor that the call returned, or ""."""
        match = re.search(r" = \d+<(.*?)>", self.line)
        return match[1] if match else ""

    @property
    def args(self) -> list[str]:
        """The arguments cut at every comma, so count from the end: args[-1] is pwrite's offset."""
        return self.text.split(", ")


def prefix(log: Path, calls: Iterable[str], env: Mapping[str, str]) -> list[str]:
    """The words to put before a command. Only the command gets env, not strace itself."""
    words = ["strace", "-f", "-qq", "-y", "-s0", "-esignal=none", "-o", str(log)]
    words.append("-etrace=" + ",".join(calls))
    for name, value in env.items():
        words += ["-E", f"{name}={value}"]
    return words


def parse(log: Path) -> list[Syscall]:
    """The calls of all processes, in the order in which they returned."""
    calls = []
    begun: dict[str, str] = {}
    for line in log.read_text(errors="replace").splitlines():
        pid, text = line.split(maxsplit=1)
        if text.endswith(_UNFINISHED):
            begun[pid] = text.removesuffix(_UNFINISHED)
            continue
        if resumed := _RESUMED.match(text):
            text = begun.pop(pid, "") + text[resumed.end() :]
        if call := _CALL.match(text):
            calls.append(Syscall(int(pid), call[1], call[2], _number(call[3]), text))
    return calls


def _number(text: str) -> int | None:
    if text == "?":
        return None
    return int(text, 16 if text.startswith("0x") else 10)
