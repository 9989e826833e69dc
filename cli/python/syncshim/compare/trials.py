"""One run of one variant: of a workload, or of a plain command."""

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .. import installation, steps
from ..errors import UserError
from ..steps import Runner, StepFailed
from ..workload import Workload
from .measurements import Dump, count_window, parse_results
from .results import BARE, Run, Variant


class Trial(Protocol):
    def prepare(self, variant: Variant) -> None:
        """Do what need be done only once. Raises UserError."""

    def run(self, variant: Variant, number: int, duration: int, warmup: int) -> Run:
        """Measure round `number`. Raises StepFailed."""


def _copy_library(directory: Path) -> Path:
    """Put the library where a server's user can read it, which under /root it cannot."""
    copy = Path(shutil.copy(installation.library(), directory))
    if os.statvfs(directory).f_flag & os.ST_NOEXEC or set(" :") & set(str(copy)):
        raise UserError(
            f"a library cannot be preloaded from {directory.parent}: "
            "set TMPDIR to a directory that allows execution, with no space or colon in its name"
        )
    copy.chmod(0o755)
    return copy


def _snapshot(run: Path) -> Dump:
    """Return the counts so far, or nothing if no program has been started under the library."""
    if not (run / "shim.pid").exists():
        return {}
    pid = (run / "shim.pid").read_text().strip()
    command = [str(installation.tool()), "stats", "--json", pid]
    result = subprocess.run(command, capture_output=True, check=False, start_new_session=True)
    return dict(json.loads(result.stdout)) if result.returncode == 0 else {}


def _dump(run: Path) -> Dump:
    """Return the final counts. Asking for those of a killed run also frees its shared memory."""
    path = run / "stats.json"
    return dict(json.loads(path.read_bytes())) if path.exists() else _snapshot(run)


@contextlib.contextmanager
def _tidy(run: Path) -> Iterator[None]:
    try:
        yield
    finally:
        with steps.uninterrupted():
            steps.end_descendants()
            _dump(run)


class WorkloadTrial:
    def __init__(self, workload: Workload, stack: contextlib.ExitStack, check: bool) -> None:
        self.workload = workload
        self.stack = stack
        self.check = check
        self.account = steps.account_for(workload)
        self.library = _copy_library(stack.enter_context(steps.scratch(None, None)))
        self.library.parent.chmod(0o755)
        self.templates: dict[tuple[str, ...], Path] = {}

    def prepare(self, variant: Variant) -> None:
        steps.require_programs(self.workload.configured(variant.options, variant.settings))
        for parent in (None, disk_directory(), Path(variant.directory)):
            with steps.scratch(parent, self.account) as data:
                probe = ["test", "-w", str(data)]
                try:
                    steps.execute("test", probe, os.environ, Path("/"), self.account)
                except StepFailed:
                    raise UserError(
                        f"{self.workload.name} runs as nobody, who cannot enter {data.parent}"
                    ) from None
        key = tuple(variant.options.values())
        if key in self.templates:
            return
        template = self.stack.enter_context(steps.scratch(disk_directory(), self.account))
        with steps.scratch(None, self.account) as run, _tidy(run):
            workload = self.workload.configured(variant.options, {})
            try:
                Runner(workload, template, run, self.account).step("setup")
            except StepFailed as error:
                raise UserError(f"{workload.name}: {error}") from None
        _flush(template)
        self.templates[key] = template

    def run(self, variant: Variant, number: int, duration: int, warmup: int) -> Run:
        workload = self.workload.configured(variant.options, variant.settings)
        with (
            steps.scratch(Path(variant.directory), self.account) as data,
            steps.scratch(None, self.account) as run,
            _tidy(run),
        ):
            # Holes or shared extents would make the first write to each block allocate.
            template = self.templates[tuple(variant.options.values())]
            copy = ["cp", "-aT", "--sparse=never", "--reflink=never", str(template), str(data)]
            steps.execute("copying the data", copy, os.environ, run)
            _flush(data)
            shim = {
                "SHIM_LIBRARY": "" if variant.policy == BARE else str(self.library),
                "SHIM_POLICY": variant.policy,
                "SHIM_STATS": str(run / "stats.json"),
            }
            runner = Runner(workload, data, run, self.account)
            return self._measure(runner, shim | {"DURATION": str(duration)}, number, warmup)

    def _measure(self, runner: Runner, variables: dict[str, str], number: int, warmup: int) -> Run:
        served = "start" in runner.workload.steps
        runner.step("start", variables)
        if served and warmup:
            runner.step("drive", variables | {"DURATION": str(warmup)})
        before = _snapshot(runner.run) if served else {}
        runner.step("drive", variables)
        elapsed = runner.elapsed
        after = _snapshot(runner.run) if served else _dump(runner.run)

        text = runner.step("results", {"DURATION": variables["DURATION"]})
        if "results" not in runner.workload.steps:
            text = "transactions 1"
        run = parse_results(text, number, elapsed)
        if self.check:
            runner.step("check")
        runner.step("stop")
        if after and (before or not served):
            run.counts = count_window(before, after, _dump(runner.run) or after, runner.data)
        return run


@dataclass
class CommandTrial:
    """Times a command, in the user's own environment. Settings become variables."""

    command: list[str]
    settings: dict[str, str]
    before_each: str | None

    def prepare(self, variant: Variant) -> None:
        program = shutil.which(self.command[0])
        if not program:
            raise UserError(f"{self.command[0]}: no such command")
        self.command = [os.path.abspath(program), *self.command[1:]]

    def run(self, variant: Variant, number: int, duration: int, warmup: int) -> Run:
        with contextlib.ExitStack() as stack:
            run = stack.enter_context(steps.scratch(None, None))
            directory = Path.cwd()
            if variant.directory:
                directory = stack.enter_context(steps.scratch(Path(variant.directory), None))
            with _tidy(run):
                elapsed = self._time(variant, run, directory)
            measured = Run(number, 1, elapsed)
            if dump := _dump(run):
                measured.counts = count_window({}, dump, dump, directory)
        return measured

    def _time(self, variant: Variant, run: Path, directory: Path) -> float:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SYNCSHIM_")}
        environment |= self.settings | variant.settings
        if self.before_each:
            steps.execute("--prepare", ["/bin/sh", "-c", self.before_each], environment, directory)
        _flush(directory)  # Or this run would pay for what the one before it left unsynced.
        launcher = 'echo $$ >"$0/shim.pid"; export LD_PRELOAD="$1"; shift; exec "$@"'
        preloads = [environment.get("LD_PRELOAD", "")]
        if variant.policy != BARE:
            preloads.append(str(_copy_library(run)))  # ASan must come first.
            environment["SYNCSHIM_POLICY"] = variant.policy
            environment["SYNCSHIM_STATS"] = str(run / "stats.json")
        preload = ":".join(filter(None, preloads))
        command = ["/bin/sh", "-c", launcher, str(run), preload, *self.command]
        return steps.execute("the command", command, environment, directory)[1]


def disk_directory() -> Path:
    """Return the default place for data. /tmp is often in memory, where a sync costs nothing."""
    return Path(os.environ.get("TMPDIR") or "/var/tmp")


def _flush(directory: Path) -> None:
    subprocess.run(["sync", "--file-system", directory.absolute()], check=False)
