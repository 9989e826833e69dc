"""Any command as the thing under test, with the user's --prepare and --check as its steps."""

import base64
import os
import re
import shlex
import shutil
from collections.abc import Callable

from .. import installation
from ..errors import UserError
from ..steps import StepFailed
from ..workload import Workload
from .channel import GuestError
from .database import DATA, RUN, Database
from .shell import FILES
from .witness import Witness

LINES = f"{FILES}/acknowledged"
TITLES = {"setup": "--prepare", "check": "--check"}


def as_workload(command: list[str], prepare: str | None, check: str) -> Workload:
    def shell(script: str) -> str:
        return f'cd "$DATA"\nexec /bin/sh -c {shlex.quote(script)}'

    steps = {"check": f"{shell(check)} <{LINES}"}
    if prepare is not None:
        steps["setup"] = shell(prepare)
    if command:
        program = os.path.abspath(command[0]) if "/" in command[0] else command[0]
        if not shutil.which(program):
            if prepare is None:
                raise UserError(f"cannot run {command[0]}: there is no such program")
            program = command[0]  # --prepare may make it.
        steps["commit"] = f'cd "$DATA"\nshim {shlex.join([program, *command[1:]])}'
    return Workload("command", steps=steps)


def _is_program(path: str) -> bool:
    return os.access(path, os.X_OK) or path.endswith((".sh", ".py"))


def _misplaced(said: str, only_programs: bool = False) -> str:
    """Return advice if a program has missed a file that the user's own directory has."""
    for line in said.splitlines():
        if re.search("not found|no such file|cannot open", line, re.IGNORECASE):
            for word in re.findall(r"[^\s:'\"]+", line.replace(f"{DATA}/", "")):
                if not os.path.isabs(word) and os.path.isfile(word):
                    if only_programs and not _is_program(word):
                        continue  # The cut may have lost a file of that name.
                    whole = shlex.quote(os.path.abspath(word))
                    return f"\nthis runs in a directory on the test's disk, so write {whole}"
    return ""


class Program(Database):
    """Only its check knows what its lines mean, so a loss shows as a check that fails."""

    may_end = True

    def title(self, step: str) -> str:
        return TITLES[step]

    def environment(self) -> dict[str, str]:
        return installation.users_environment() | {"DATA": DATA, "RUN": RUN, "SYNCSHIM_DISK": DATA}

    def step(self, name: str) -> str:
        try:
            return super().step(name)
        except StepFailed as failure:
            raise StepFailed(f"{failure}{_misplaced(str(failure), name == 'check')}") from None

    def prepare(self, say: Callable[[str], None]) -> None:
        self.make_directories()
        self.step("setup")

    def await_work(self, witness: Witness, stop: Callable[[], bool] = lambda: False) -> None:
        """Its moments count from its start."""

    def early_end(self, witness: Witness) -> str:
        if not witness.status:
            return ""
        said = f"the command ended with status {witness.status}\n{self.last_words()}".strip()
        if not witness.size:
            raise StepFailed(f"nothing was acknowledged: {said}{_misplaced(said)}")
        return said

    def acknowledged(self, lines: bytes) -> int:
        return lines.count(b"\n")

    def _commits(self, lines: bytes) -> set[int]:
        return set()

    def _recover(self, lines: bytes) -> set[int]:
        encoded = base64.b64encode(lines).decode()
        outcome = self.shell.as_init(f"printf %s '{encoded}' | base64 -d >{LINES}")
        if outcome.status:
            raise GuestError(f"cannot hand the lines to --check: {outcome.output.strip()}")
        return set()
