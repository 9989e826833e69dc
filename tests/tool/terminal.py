"""A real terminal, in a tmux server of the test's own."""

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path

from support import shim
from support.processes import wait_until


class Terminal:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def tmux(self, *words: str | int) -> str:
        command: shim.Command = ["tmux", "-u", "-f", "/dev/null", "-S", "./tmux", *words]
        return shim.bare(command, cwd=self.directory, env={"LC_ALL": "C.UTF-8"}).stdout

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def press(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def type(self, text: str) -> None:
        self.tmux("send-keys", "-l", text)

    def enter(self, line: str) -> None:
        self.type(line)
        self.press("Enter")

    def run(self, *command: str | int | Path) -> None:
        self.enter(shlex.join(map(str, command)) + '; echo "status=$?"')

    def expect(self, text: str) -> str:
        """Waits until the text shows, and returns the screen."""
        screens: list[str] = []

        def shows() -> bool:
            screens[:] = [self.screen()]
            return text in screens[0]

        try:
            wait_until(shows, repr(text), timeout=60)
        except TimeoutError as error:
            raise AssertionError(f"{error}:\n{screens[0]}") from None
        return screens[0]


@contextlib.contextmanager
def opened(directory: Path, columns: int = 80, rows: int = 24) -> Iterator[Terminal]:
    terminal = Terminal(directory)
    shell = "env PS1='ready> ' HISTFILE= INPUTRC=/dev/null bash --norc --noprofile"
    terminal.tmux("new-session", "-d", "-x", columns, "-y", rows, shell)
    try:
        terminal.expect("ready>")
        yield terminal
    finally:
        terminal.tmux("kill-server")
