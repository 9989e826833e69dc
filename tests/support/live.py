"""A process in a live run, which makes each call when a test asks for it."""

import ast
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from . import shim
from .build import TOOL
from .dump import Dump
from .processes import kill_tree

INTERPRETER = ("/usr/bin/python3", "-SI", "-c")

_PROGRAM = """
import errno, os, sys, time

def sync(fd):
    try:
        os.fsync(fd)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "ok"

def create(name, flags=0):
    return os.open(name, os.O_CREAT | os.O_RDWR | flags)

print(os.getpid(), flush=True)
for line in sys.stdin:
    answer = None
    exec(eval(line))
    print(ascii(answer), flush=True)
"""


class Live:
    """Use it in `with`. `options` are those of `syncshim run`."""

    def __init__(
        self, directory: Path, *options: object, env: Mapping[str, str] | None = None
    ) -> None:
        self._dump = directory / "dump.json"
        command = [TOOL, "run", "-o", self._dump, *options, "--", *INTERPRETER, _PROGRAM]
        self.process = subprocess.Popen(
            [str(word) for word in command],
            cwd=directory,
            env=shim.clean_environment() | dict(env or {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.pid: int = self.answer()

    def __enter__(self) -> "Live":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            kill_tree(self.process.pid)
            self.process.communicate()
            shim.tool("stats", "-o", "/dev/null", self.pid, check=False)

    def begin(self, statements: str) -> None:
        print(ascii(statements), file=self.process.stdin, flush=True)

    def answer(self) -> Any:
        assert self.process.stdout
        return ast.literal_eval(self.process.stdout.readline())

    def do(self, statements: str) -> Any:
        """Return what the statements leave in `answer`."""
        self.begin(statements)
        return self.answer()

    def ask(self, expression: str) -> Any:
        return self.do(f"answer = {expression}")

    def set(self, rules: str, *options: str | Path, check: bool = True) -> shim.Result:
        return shim.tool("set", *options, self.pid, rules, check=check)

    def finish(self) -> Dump:
        self.process.communicate(timeout=120)
        assert self.process.returncode == 0
        return Dump.read(self._dump)
