"""Collects the dumps of the programs that one run started under the library."""

import contextlib
import ctypes
import json
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from .. import installation
from ..dumps import Dump

IPC_RMID = 0
FIRST_DUMP = "stats.json"
LONGEST_NOTE = 1000
NEEDED = ("calls", "live", "durability", "rules", "diagnostics")


def _parse(text: bytes) -> Dump:
    """Return nothing for a dump that a full disk cut short, or that a step overwrote."""
    try:
        dump = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    whole = isinstance(dump, dict) and all(key in dump for key in NEEDED)
    return {**dump, "files": []} if whole else {}


def _read(path: Path) -> Dump:
    return _parse(path.read_bytes()) if path.is_file() else {}


def _ask(pid: str) -> Dump:
    """Return a live run's counts. Asking for those of a killed run also finishes it."""
    command = [str(installation.tool()), "stats", "--json", pid]
    try:
        answer = subprocess.run(
            command, cwd="/", capture_output=True, check=False, start_new_session=True, timeout=60
        )
    except subprocess.TimeoutExpired:
        return {}
    return _parse(answer.stdout)


@dataclass
class Programs:
    """What `shim` and `serve` have listed in the directory `run`. See prelude.sh."""

    run: Path
    _began: float = field(default_factory=time.time)
    _ended: dict[str, Dump] = field(default_factory=dict)

    def variables(self) -> dict[str, str]:
        return {"SHIM_STATS": str(self.run / FIRST_DUMP), "SHIM_RUNS": str(self.run / "shim.runs")}

    def _lines(self, name: str) -> list[str]:
        path = self.run / name
        return path.read_text(errors="replace").splitlines() if path.is_file() else []

    def _listed(self) -> list[list[str]]:
        """Return each one's process id, the name of its dump, and what else it preloads."""
        rows = [line.split(" ", 2) for line in self._lines("shim.runs")]
        return [row for row in rows if len(row) == 3 and row[0].isdigit()]

    def preloads(self) -> list[str]:
        return sorted({preload for _, _, preload in self._listed() if preload})

    def notes(self) -> list[str]:
        return [line[:LONGEST_NOTE] for line in dict.fromkeys(self._lines("shim.notes")) if line]

    def by_server(self) -> dict[str, list[str]]:
        """Return the names of the dumps for each value of COUNT_AS."""
        found: dict[str, list[str]] = {}
        for line in self._lines("shim.runs.names"):
            dump, _, server = line.partition(" ")
            found.setdefault(server, []).append(dump)
        return found

    def servers(self, state: str) -> list[int]:
        """Return the servers that were `started`, or `stopped` on purpose."""
        return [int(line) for line in self._lines(f"servers.{state}") if line.isdecimal()]

    def dumps(self) -> dict[str, Dump]:
        """Return the counts so far. They are empty for a program that the library never saw."""
        pids = {name: pid for pid, name, _ in self._listed()}
        if (self.run / FIRST_DUMP).exists():  # A step may use the variables without `shim`.
            pids.setdefault(FIRST_DUMP, "")
        return {name: self._ended.get(name) or self._dump(name, pid) for name, pid in pids.items()}

    def _dump(self, name: str, pid: str) -> Dump:
        path = self.run / name
        dump = _read(path)
        if not dump and pid:
            dump = _ask(pid) or _read(path)  # A supervisor writes it just after its program ends.
        if dump and not dump["live"]:
            self._ended[name] = dump
        return dump

    def free_memory(self) -> None:
        """Remove the segments of a killed server, and of a run whose dump found no room."""
        ours = {int(pid) for pid, _, _ in self._listed()} | set(self.servers("started"))
        with contextlib.suppress(FileNotFoundError):
            heading, *rows = map(str.split, Path("/proc/sysvipc/shm").read_text().splitlines())
            for segment in (dict(zip(heading, map(int, row))) for row in rows):
                # An older segment's maker only had the same process id.
                if segment["cpid"] in ours and segment["ctime"] >= self._began - 2:
                    ctypes.CDLL(None).shmctl(segment["shmid"], IPC_RMID, None)
