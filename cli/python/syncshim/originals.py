"""Copies the user's own database for a workload. The original is only read.

The tool makes this copy itself, since the steps may run as a user who cannot read the original.
"""

import contextlib
import os
import pwd
import shlex
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from . import clusters, detach, room, scripts, steps, terminal
from .errors import UserError
from .workload import Workload

SQLITE_MAGIC = b"SQLite format 3\0"


def _run(what: str, *command: str | Path) -> None:
    try:
        steps.execute(what, list(map(str, command)), steps.base_environment(), Path("/"))
    except steps.StepFailed as error:
        raise UserError(str(error)) from None


def _copy(source: Path, place: Path) -> None:
    _run(
        f"copying {source}", "cp", "-aT", "--no-preserve=ownership", "--reflink=auto", source, place
    )


class Original(ABC):
    path: Path
    attempts = 1

    @abstractmethod
    def parts(self) -> list[Path]:
        """Return the files and directories that hold the data."""

    @abstractmethod
    def _copy_into(self, place: Path) -> list[str]:
        """Return what the user should know about the copy."""

    @abstractmethod
    def _advice(self) -> str:
        """Say how to get an original that holds still."""

    def size(self) -> int:
        with clusters.reading(self.path):
            return room.size(self.parts())

    def size_beside(self, directory: Path) -> int:
        """Return the room that a copy takes in `directory`, where reflinks take none."""
        with clusters.reading(self.path), tempfile.TemporaryDirectory(dir=directory) as probe:
            found = list(room.files(self.parts()))
            samples = {status.st_dev: path for path, status in found if status.st_size}
            shared = {
                device
                for device, path in samples.items()
                if not subprocess.run(
                    ["cp", "--reflink=always", path, f"{probe}/{device}"],
                    capture_output=True,
                    check=False,
                ).returncode
            }
            return room.size(path for path, status in found if status.st_dev not in shared)

    def _state(self) -> dict[Path, tuple[int, int, int]]:
        return {p: (s.st_ino, s.st_size, s.st_mtime_ns) for p, s in room.files(self.parts())}

    def copy_into(self, place: Path, account: pwd.struct_passwd | None) -> list[str]:
        """Fill an empty directory of our own, give it to `account`, and return notes about it."""
        for _ in range(self.attempts):
            with clusters.reading(self.path):
                before = self._state()
                notes = self._copy_into(place)
                if self._state() == before:
                    break
        else:
            raise UserError(f"{self.path} changed while it was being copied; {self._advice()}")
        _run("chmod", "chmod", "-R", "u+rwX,go=", place)
        if account:
            _run("chown", "chown", "-hR", f"{account.pw_uid}:{account.pw_gid}", place)
        return notes


class _Cluster(Original):
    def __init__(self, given: str) -> None:
        self.cluster = clusters.locate(given)
        self.path = self.cluster.data
        with clusters.reading(self.path):
            clusters.require_stopped(self.cluster)
            self.settings = clusters.settings(self.cluster)

    def parts(self) -> list[Path]:
        links = [self.path / "pg_wal", *self.path.glob("pg_tblspc/*")]
        return [self.path, *links, *filter(None, [self.cluster.configuration])]

    def _advice(self) -> str:
        return "stop its server, or make a copy with pg_basebackup"

    def _copy_into(self, place: Path) -> list[str]:
        _copy(self.path, place)
        try:
            notes = detach.detach(place, self.path)
        except detach.FAILURES as error:
            raise UserError(f"{self.path} cannot be copied: {error}") from None
        for name, text in self.settings.items():
            (place / name).unlink(missing_ok=True)
            (place / name).write_bytes(text)
        if not self.cluster.configuration:
            notes.append(f"No postgresql.conf was found for {self.path}, so defaults applied.")
        elif not self.cluster.configuration.is_relative_to(self.path):
            notes.append(f"The cluster's settings came from {self.cluster.configuration}.")
        return notes


class _SqliteFile(Original):
    attempts = 3

    def __init__(self, given: str) -> None:
        self.name = Path(given).name
        self.path = Path(os.path.realpath(os.path.expanduser(given)))
        with clusters.reading(self.path):
            self.path.stat()
            if not self.path.is_file():
                raise UserError(f"{given} is not an SQLite database: it is not a regular file")
            with self.path.open("rb") as file:
                if file.read(len(SQLITE_MAGIC)) not in (SQLITE_MAGIC, b""):
                    raise UserError(f"{given} is not an SQLite database, or is encrypted")

    def parts(self) -> list[Path]:
        """Leave out the -shm file, which SQLite makes again from the log."""
        return [Path(f"{self.path}{suffix}") for suffix in ("", "-wal", "-journal")]

    def _advice(self) -> str:
        return f"stop its program, or run: sqlite3 {shlex.quote(str(self.path))} '.backup copy.db'"

    def _copy_into(self, place: Path) -> list[str]:
        for part in self.parts():
            copy = place / (self.name + part.name.removeprefix(self.path.name))
            copy.unlink(missing_ok=True)
            try:
                _copy(part.resolve(), copy)
            except UserError:
                if part.exists():  # A journal comes and goes.
                    raise
        return []


def find(workload: Workload) -> Original | None:
    """Return the database that the options name, if it can be copied."""
    if given := workload.given("postgresql"):
        return _Cluster(given)
    if given := workload.given("sqlite"):
        return _SqliteFile(given)
    return None


def inputs(workload: Workload) -> list[Path]:
    """Return the user's files and directories, which no output may replace or enter."""
    found = [path for path, _ in scripts.files(workload.given("scripts"))]
    if original := find(workload):
        found += original.parts()
    return [Path(os.path.realpath(path)) for path in found]


def holder(kept: Iterable[Path], path: Path) -> Path | None:
    """Return the one of `kept` that is `path`, or holds it."""
    real = Path(os.path.realpath(path))
    return next((each for each in kept if real.is_relative_to(each)), None)


def protect(kept: list[Path], written: Iterable[Path | None]) -> None:
    for path in filter(None, written):
        if each := holder(kept, path):
            raise UserError(f"writing to {path} would change {each}, which is only to be read")


@contextlib.contextmanager
def staged(workload: Workload, disk_size: int) -> Iterator[Workload]:
    """Yield a workload whose [setup] begins with the user's database, on a disk of that size."""
    if not (original := find(workload)):
        yield workload
        return
    parent = Path(tempfile.gettempdir())
    protect(inputs(workload), [parent])
    room.require(original.size() + room.SPARE, disk_size, "on the disk", "give a larger --disk")
    room.require_space(original.size_beside(parent), parent)
    with steps.scratch(parent, None) as place:
        for note in original.copy_into(place, steps.account_for(workload)):
            terminal.say(note)
        yield replace(workload, staged=str(place))
