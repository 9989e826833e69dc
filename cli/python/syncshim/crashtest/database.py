"""Runs a workload's steps in the guest or the sandbox, and judges what a cut has left."""

import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

from ..errors import UserError
from ..rules import plugin_list
from ..steps import DAY, StepFailed, account_for, step_command, step_environment
from ..workload import Workload
from .results import Cut, as_ranges
from .shell import FILES, LIBRARY, MOUNT_POINT, PATIENCE, TOOL, Shell
from .witness import Witness

DATA = f"{MOUNT_POINT}/data"
RUN = "/run/workload"
DUMP = f"{RUN}/stats.json"
COMMIT_LOG = f"{FILES}/commit.log"
LONGEST_QUOTE, LONGEST_COMPLAINT = 200, 1000

# The dump is there if the run has ended. If not, any of its processes leads to the counters, and
# under seccomp the supervisor does.
READ_STATISTICS = f"""
[ ! -s {DUMP} ] || exec cat {DUMP}
for maps in $(grep -ls -e {LIBRARY} -e {TOOL} /proc/[0-9]*/maps); do
    pid=${{maps%/*}}
    {TOOL} stats --json "${{pid##*/}}" 2>/dev/null && exit
done
"""


def is_number(line: str) -> bool:
    return len(line) < 100 and line.isascii() and line.strip().isdigit()


def numbers(text: str) -> set[int]:
    return {int(line) for line in text.splitlines() if is_number(line)}


@dataclass(frozen=True)
class Database:
    """The workload's database, on whichever disk is mounted. Without a policy it runs bare."""

    shell: Shell
    workload: Workload
    policy: str | None = None
    timeout: float | None = None
    plugins: Sequence[Path] = ()  # in FILES

    may_end: ClassVar[bool] = False  # Whether the run is complete when [commit] ends by itself.

    def bare(self) -> Self:
        return replace(self, policy=None)

    def time_limit(self, step: str) -> float:
        return self.timeout or (DAY if step == "setup" else PATIENCE)

    def title(self, step: str) -> str:
        return f"[{step}]"

    def environment(self) -> dict[str, str]:
        return step_environment(self.workload, DATA, RUN)

    def _owner(self) -> tuple[int, int]:
        account = account_for(self.workload)
        return (account.pw_uid, account.pw_gid) if account else (os.geteuid(), os.getegid())

    def _command(self, step: str) -> list[str]:
        variables = self.environment() | {"SHIM_IN_GUEST": "1"}
        if self.policy is not None:
            variables |= {"SHIM_LIBRARY": LIBRARY, "SHIM_POLICY": self.policy, "SHIM_STATS": DUMP}
            variables |= {"SHIM_PLUGINS": plugin_list(self.plugins), "SHIM_VIA": self.workload.via}
        user, group = self._owner()
        return [
            *("setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"),
            *self.shell.confinement,
            *("env", "-i", "-C", RUN, *(f"{name}={value}" for name, value in variables.items())),
            *step_command(self.workload, step),
        ]

    def make_directories(self) -> None:
        """Empty RUN, as a new boot would, and make DATA if there is none."""
        user, group = self._owner()
        outcome = self.shell.as_init(
            f"rm -rf {RUN} {COMMIT_LOG}; new=; [ -d {DATA} ] || new={DATA}; "
            f"install -d -m 700 -o {user} -g {group} {RUN} $new"
        )
        if outcome.status:
            raise StepFailed(outcome.output.strip())

    def step(self, name: str) -> str:
        """Run a step, if the workload has it, and return what it printed."""
        if name not in self.workload.steps:
            return ""
        limit, listing = self.time_limit(name), name == "committed"
        outcome = self.shell.run(self._command(name), limit, whole=listing)
        if outcome.status:
            how = f"ended with status {outcome.status}"
            if outcome.timed_out:
                how = f"did not end in {limit:g} s; --timeout changes the limit"
            said = outcome.output.strip().splitlines()
            said = [line[:LONGEST_COMPLAINT] for line in said if not (listing and is_number(line))]
            raise StepFailed("\n".join([f"{self.title(name)} {how}", *said[-8:]]))
        return outcome.output

    def prepare(self, say: Callable[[str], None]) -> None:
        """Set the database up, and see its check pass, so that a later failure is the cut's."""
        self.make_directories()
        for name in ("setup", "start", "committed", "check", "stop"):
            if name in self.workload.steps:
                say(f"  running {self.title(name)}")
            if numbers(self.step(name)) and name == "committed":
                raise UserError(
                    "[committed] lists commits before any was made, which would hide losses"
                )

    def launch(self, witness: Witness) -> None:
        self.make_directories()
        self.step("start")
        witness.start(f"{shlex.join(self._command('commit'))} 2>{COMMIT_LOG}")

    def await_work(self, witness: Witness, stop: Callable[[], bool] = lambda: False) -> None:
        """Return at the time from which the moments of the cuts count."""

        def acknowledged() -> bool:
            return bool(self.acknowledged(witness.lines()))

        witness.listen(self.time_limit("commit"), lambda: stop() or acknowledged())
        if not acknowledged():
            why = self.early_end(witness) or "is its output unbuffered, and --timeout long enough?"
            raise StepFailed(f"no commit was acknowledged: {why}")

    def last_words(self) -> str:
        return self.shell.must(f"tail -n 8 {COMMIT_LOG} | tail -c 4096").strip()

    def early_end(self, witness: Witness) -> str:
        """Return what is wrong with the way that the run has ended, if it has."""
        if witness.status is None:
            return ""
        return f"[commit] ended before the cut\n{self.last_words()}".strip()

    def statistics(self) -> dict[str, Any] | None:
        """Stop every process, and return the library's dump, or None if none ran under it."""
        if self.shell.as_init(f"kill -STOP -1; echo >{FILES}/room && rm {FILES}/room").status:
            raise StepFailed("the run's standard error and logs have filled /run: print less there")
        try:
            return dict(json.loads(self.shell.run(["sh", "-c", READ_STATISTICS]).output))
        except json.JSONDecodeError:
            return None

    def acknowledged(self, lines: bytes) -> int:
        return len(self._commits(lines))

    def _recover(self, lines: bytes) -> set[int]:
        """Bring the database up for its check, and return the commits that it has lost."""
        self.step("start")
        return self._commits(lines) - numbers(self.step("committed"))

    def _commits(self, lines: bytes) -> set[int]:
        return numbers(lines.decode(errors="replace"))

    def judge(self, cut: Cut, lines: bytes, unmountable: str) -> None:
        """Recover without the library, and say in `cut` what became of the acknowledged lines."""
        bare, lost = self.bare(), None
        try:
            if unmountable:
                raise StepFailed(unmountable)
            bare.make_directories()
            lost = bare._recover(lines)
            cut.recovered = True
            bare.step("check")
            cut.intact = True
        except StepFailed as failure:
            cut.damage = str(failure)
        lost = self._commits(lines) if lost is None else lost
        cut.acknowledged, cut.lost = self.acknowledged(lines), len(lost)
        cut.lost_commits = as_ranges(lost)
        last = lines[:-1].rpartition(b"\n")[2]
        cut.last_acknowledged = last[:LONGEST_QUOTE].decode(errors="replace")
