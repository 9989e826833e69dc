"""Files of results: tried before anything is measured, and replaced whole or not at all."""

import contextlib
import errno
import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from . import terminal
from .errors import UserError
from .steps import uninterrupted

STDOUT = Path("-")
PIPE_PATIENCE = 3  # Seconds for somebody to open the other end of a named pipe.


def _open_stream(path: Path) -> int:
    deadline = time.monotonic() + PIPE_PATIENCE
    while True:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY)
        except OSError as error:
            if error.errno != errno.ENXIO or not path.is_fifo():
                raise
            if time.monotonic() > deadline:
                raise UserError(f"cannot write {path}: nobody reads this pipe") from None
            time.sleep(0.05)
        else:
            os.set_blocking(descriptor, True)
            return descriptor


def _is_special(path: Path) -> bool:
    """Raise for a loop of links or too long a name, which Path.exists() may take for absence."""
    try:
        return not stat.S_ISREG(path.stat().st_mode)
    except FileNotFoundError:
        return False


class Destination:
    """A file, a stream, or '-' for standard output. Making one proves that it can be written."""

    def __init__(self, path: Path) -> None:
        self.name = "standard output" if path == STDOUT else str(path)
        self.path = path if path == STDOUT else Path(os.path.realpath(path))
        self.stream: int | None = None
        with self._explained():
            if path == STDOUT:
                self.stream = terminal.STDOUT
            elif inherited := re.fullmatch(r"/dev/(?:stdout|stderr|fd/(\d{1,9}))", str(path)):
                # To open it again would give it a position of its own in a redirected file.
                self.stream = int(inherited[1] or (1 if path.name == "stdout" else 2))
            elif _is_special(path):
                self.stream = _open_stream(path)

            if self.stream is not None:
                terminal.write(self.stream, "")
            elif path.exists() and not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            else:
                with uninterrupted(), self._draft(["\n"]):
                    pass

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(f"cannot write {self.name}: {error.strerror}") from None

    @contextlib.contextmanager
    def _draft(self, pieces: Iterable[str]) -> Iterator[Path]:
        draft = self.path.with_name(f".syncshim-{os.urandom(6).hex()}")
        try:
            with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(pieces)
            yield draft
        finally:
            draft.unlink(missing_ok=True)

    def write(self, text: str) -> None:
        with uninterrupted() if self.stream is None else contextlib.nullcontext():
            self.write_pieces([text])

    def write_pieces(self, pieces: Iterable[str]) -> None:
        """For more text than should be held at once. Ctrl-C leaves a file as it was."""
        with self._explained():
            if self.stream is not None:
                for piece in pieces:
                    terminal.write(self.stream, piece)
                return
            with self._draft(pieces) as draft:
                with contextlib.suppress(OSError):
                    shutil.copymode(self.path, draft)
                draft.replace(self.path)


def check_distinct(destinations: Iterable[Destination], inputs: Iterable[Path]) -> None:
    taken = {Path(os.path.realpath(path)) for path in inputs}
    for destination in destinations:
        if destination.path in taken and destination.path != Path(os.devnull):
            raise UserError(f"{destination.name} is given for two purposes")
        taken.add(destination.path)


class Autosave:
    """Keeps a file up to date during an experiment, in case the process is killed."""

    def __init__(self, destination: Destination | None, render: Callable[[], str]) -> None:
        self.destination, self.render = destination, render
        self.changes = self.saved = 0
        self.warned = False

    def __call__(self) -> None:
        self.changes += 1
        # To rewrite a long file after each of thousands of runs would cost more than the runs.
        due = self.changes >= 1.02 * self.saved
        if due and self.destination and self.destination.stream is None:
            self.saved = self.changes
            try:
                self.destination.write(self.render())
            except UserError as error:
                if not self.warned:
                    terminal.say(f"syncshim: {error}; going on, to try again at the end")
                self.warned = True


def write_all(outputs: Iterable[tuple[Destination, Callable[[], str]]]) -> None:
    """Let no output's failure cost the others."""
    failures = []
    for destination, render in outputs:
        try:
            destination.write(render())
        except UserError as error:
            failures.append(str(error))
    if failures:
        raise UserError("; ".join(failures))
