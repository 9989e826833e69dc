"""One run of one variant: of a workload, or of a plain command."""

import contextlib
import os
import re
import select
import shutil
import stat
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import psutil

from .. import installation, originals, reach, room, steps
from ..errors import UserError
from ..rules import copy_plugins, plugin_list
from ..steps import Runner, StepFailed
from ..workload import PRELOAD, SECCOMP, Workload
from . import contention, database, durability, templates
from .counting import FIRST_DUMP, Programs
from .keep import Keep
from .measurements import count_window, parse_results
from .results import BARE, Run, Variant
from .sites import Site, disk_directory, site_for

NO_CHECKPOINT = (
    "A run had no checkpoint in its measured seconds, so it says nothing about checkpoints. "
    "Raise --duration, or make the database start them sooner."
)
NO_INPUT = (
    "Standard input is a pipe, which only one run could read, so every run had empty input. "
    "Redirect it from a file to give each run the same."
)
MAKES_LINKS = re.compile(r"\b(ln|cp|mv|rsync|tar|cpio|unzip|(sym)?link)\b")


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


@contextlib.contextmanager
def _watched(run: Path) -> Iterator[Programs]:
    """End the processes that the block starts, and free their shared memory."""
    earlier, programs = steps.children(), Programs(run)
    try:
        yield programs
    finally:
        with steps.uninterrupted():
            steps.end_descendants(earlier)
            programs.free_memory()


def _mark_time(path: Path) -> Path:
    """Make a file that is older than whatever is written from here on."""
    moment = time.time() - 0.05  # File times follow a coarser clock.
    path.touch()
    os.utime(path, (moment, moment))
    return path


def _is_running(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


@contextlib.contextmanager
def _servers_alive(programs: Programs) -> Iterator[None]:
    """Fail if a server ends in the block, unless a step stops it or starts another in its place."""
    started = programs.servers("started")
    replaced = {pid for pid in started[:-1] if not _is_running(pid)}
    yield
    now = programs.servers("started")
    ended = {pid for pid in now if not _is_running(pid)} - replaced
    if started and len(ended - set(programs.servers("stopped"))) > len(now) - len(started):
        log = ["tail", "-c", "4096", str(programs.run / "server.log")]
        said = subprocess.run(log, capture_output=True, check=False).stdout.decode(errors="replace")
        raise StepFailed("\n".join(["a server ended during the run", *said.splitlines()[-8:]]))


@contextlib.contextmanager
def _links_sought_around(runner: Runner, variables: dict[str, str]) -> Iterator[dict[str, str]]:
    """Yield the variables for the timed [drive], in which `shim` should not search the data.

    A step that may make a link keeps that search, since one afterwards would come too late.
    """
    text = "\n".join(runner.workload.steps.get(name, "") for name in ("common", "drive"))
    if "shim" not in text or MAKES_LINKS.search(text):
        yield variables
        return
    search = replace(runner, workload=Workload("", steps={"drive": "detach_data"}))
    search.step("drive", variables)
    yield variables | {"SHIM_BEGAN": ""}
    search.step("drive", variables)


def _note_preloads(run: Run, variant: Variant, preloads: list[str]) -> None:
    for preload in preloads:
        run.notes.append(f"LD_PRELOAD already held {preload}, which gets each call first.")
        durability.Reasons(doubts=["another preloaded library may drop syncs"]).add_to(variant)


class WorkloadTrial:
    def __init__(
        self,
        workload: Workload,
        stack: contextlib.ExitStack,
        keep: Keep,
        check: bool,
        timeout: float | None = None,
        home: Path | None = None,
        plugins: Sequence[Path] = (),
    ) -> None:
        self.workload = workload
        self.stack = stack
        self.keep = keep
        self.check = check
        self.timeout = timeout
        self.home = home
        self.account = steps.account_for(workload)
        self.library = _copy_library(stack.enter_context(steps.scratch(home, None)))
        self.library.parent.chmod(0o755)
        if workload.via == SECCOMP:
            Path(shutil.copy(installation.tool(), self.library.with_name("syncshim"))).chmod(0o755)
        self.plugins = copy_plugins(plugins, self.library.parent)
        self.templates: dict[tuple[tuple[str, str], ...], templates.Template] = {}

    def prepare(self, variant: Variant) -> None:
        workload = self.workload.configured(variant.options, variant.settings)
        steps.require_programs(workload, self.timeout)
        parents = [] if self.home else [None, disk_directory()]
        for parent in parents if variant.disk else [*parents, Path(variant.directory)]:
            with steps.scratch(parent, self.account) as data:
                probe = ["test", "-w", str(data)]
                try:
                    steps.execute("test", probe, steps.base_environment(), Path("/"), self.account)
                except StepFailed:
                    raise UserError(
                        f"{self.workload.name} runs as nobody, who cannot enter {data.parent}"
                    ) from None
        templates.require_room(room.size([self._template(variant).directory]), variant)

    def _template(self, variant: Variant) -> templates.Template:
        """Return the data that each run copies. [setup] makes it once for each set of options."""
        key = tuple(variant.options.items())
        if key not in self.templates:
            workload = self.workload.configured(variant.options, {})
            template = self.stack.enter_context(
                templates.begun(originals.find(workload), variant, self.home, self.account)
            )
            with steps.scratch(self.home, self.account) as run, _watched(run):
                runner = Runner(
                    workload, template.directory, run, self.account, timeout=self.timeout
                )
                try:
                    runner.step("setup")
                except StepFailed as error:
                    raise UserError(f"{workload.name}: {error}") from None
                template.notes += Programs(run).notes()
            Site(template.directory).flush()
            self.templates[key] = template
        return self.templates[key]

    def _fill(self, site: Site, variant: Variant) -> None:
        # Holes or shared extents would make the first write to each block allocate.
        template, data = self._template(variant).directory, site.directory
        copy = ["cp", "-aT", "--sparse=never", "--reflink=never", str(template), str(data)]
        try:
            steps.execute("copying the data", copy, steps.base_environment(), Path("/"))
        except StepFailed as error:
            if not variant.runs:
                raise
            # It fitted before, so the machine has changed. A failure would void the earlier runs.
            raise UserError(str(error)) from None
        site.flush()

    def run(self, variant: Variant, number: int, duration: int, warmup: int) -> Run:
        workload = self.workload.configured(variant.options, variant.settings)
        with (
            site_for(variant, self.account) as site,
            steps.scratch(self.home, self.account) as directory,
            self.keep.run(variant, number, directory) as logs,
            _watched(directory) as programs,
        ):
            began = _mark_time(directory / "shim.began")
            self._fill(site, variant)
            variables = programs.variables() | {
                "SHIM_LIBRARY": "" if variant.policy == BARE else str(self.library),
                "SHIM_POLICY": variant.policy,
                "SHIM_PLUGINS": plugin_list(self.plugins),
                "SHIM_BEGAN": str(began),
                "DURATION": str(duration),
            }
            runner = Runner(workload, site.directory, directory, self.account, timeout=self.timeout)
            runner.step("start", variables)
            return self._measure(runner, site, programs, variant, variables, number, warmup, logs)

    def _measure(
        self,
        runner: Runner,
        site: Site,
        programs: Programs,
        variant: Variant,
        variables: dict[str, str],
        number: int,
        warmup: int,
        logs: dict[str, str],
    ) -> Run:
        workload = runner.workload
        with _servers_alive(programs):
            # On a cold disk, a warm-up would leave the data in the server's own cache.
            if "start" in workload.steps and warmup and not site.cold:
                with site.slowed() as hurry:
                    runner.step("drive", variables | {"DURATION": str(warmup)}, hurry)
            runner.step("prime", variables)
            counters = database.Counters(runner)
            with _links_sought_around(runner, variables) as timed:
                before = programs.dumps()
                with site.measured() as hurry, contention.watch() as cpu:
                    logs["drive.log"] = runner.step("drive", timed, hurry)
                elapsed, after = runner.elapsed, programs.dumps()

        text = runner.step("results", {"DURATION": variables["DURATION"]})
        if "results" not in workload.steps:
            text = "transactions 1"
        run = parse_results(text, number, elapsed)
        run.cpu = cpu
        counters.add_to(run)
        site.add_to(run)
        if workload.checkpoints and not run.checkpoints:
            run.flags["no checkpoint"] = NO_CHECKPOINT
        effective = database.ask(runner)
        database.describe(variant, runner, effective)
        durability.of_settings(workload, effective).add_to(variant)
        if self.check:
            runner.step("check")
        runner.step("stop")

        final = programs.dumps()
        run.counts = count_window(before, after, final, runner.data)
        option = workload.options.get("clients", "")
        clients = int(option) if option.isdecimal() else 1
        durability.of_syncs(run, final, clients).add_to(variant)
        for server, names in programs.by_server().items():
            own = {name: after[name] for name in names if name in after}
            if counts := count_window(before, own, final, runner.data):
                run.servers[server] = counts
        durability.of_servers(run, list(programs.by_server()), clients).add_to(variant)
        run.notes += dict.fromkeys(self._template(variant).notes + programs.notes())
        _note_preloads(run, variant, programs.preloads())
        return run


def _input_mode() -> int:
    try:
        return os.fstat(0).st_mode
    except OSError:
        return 0


def _input_is_lost() -> bool:
    """Say whether standard input is a stream that holds something, or may yet."""
    if stat.S_IFMT(_input_mode()) not in (stat.S_IFIFO, stat.S_IFSOCK):
        return False
    poll = select.poll()
    poll.register(0, select.POLLIN)
    return poll.poll(0) != [(0, select.POLLHUP)]


@contextlib.contextmanager
def _input() -> Iterator[int]:
    """Yield standard input if it is a file, and rewind it afterwards for the next run."""
    if not stat.S_ISREG(_input_mode()):
        yield subprocess.DEVNULL
        return
    start = os.lseek(0, 0, os.SEEK_CUR)
    try:
        yield 0
    finally:
        os.lseek(0, start, os.SEEK_SET)


@dataclass
class CommandTrial:
    """Times a command, in the user's own environment. Settings become variables."""

    command: list[str]
    settings: dict[str, str]
    before_each: str | None
    keep: Keep
    timeout: float | None = None
    home: Path | None = None
    plugins: Sequence[Path] = ()
    via: str = PRELOAD
    notes: list[str] = field(default_factory=list)

    def prepare(self, variant: Variant) -> None:
        program = shutil.which(self.command[0])
        if not program:
            raise UserError(f"{self.command[0]}: no such command")
        self.command = [os.path.abspath(program), *self.command[1:]]
        if _input_is_lost():
            self.notes = [NO_INPUT]

    def run(self, variant: Variant, number: int, duration: int, warmup: int) -> Run:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SYNCSHIM_")}
        environment |= reach.variables() | self.settings | variant.settings
        with contextlib.ExitStack() as stack:
            run = stack.enter_context(steps.scratch(self.home, None))
            stack.enter_context(self.keep.run(variant, number, run))
            site = Site(Path.cwd())
            if variant.directory or variant.disk:
                site = stack.enter_context(site_for(variant, None))
            environment |= site.variables()
            programs = stack.enter_context(_watched(run))
            earlier = steps.children()
            try:
                measured = self._time(variant, number, environment, run, site)
            except StepFailed as error:
                raise StepFailed("\n".join([str(error), *self.notes])) from None
            steps.end_descendants(earlier)
            final = programs.dumps()
            measured.counts = count_window({}, final, final, site.directory)
        measured.notes += self.notes
        doubt = "nothing says which of a command's writes must be synced"
        durability.Reasons(doubts=[doubt]).add_to(variant)
        _note_preloads(measured, variant, list(filter(None, [environment.get("LD_PRELOAD")])))
        return measured

    def _time(
        self, variant: Variant, number: int, environment: dict[str, str], run: Path, site: Site
    ) -> Run:
        limit, directory = self.timeout or steps.DAY, site.directory
        if self.before_each:
            command = ["/bin/sh", "-c", self.before_each]
            steps.execute("--prepare", command, environment, directory, limit=limit)
        site.flush()
        launcher = (
            f'echo "$$ {FIRST_DUMP} " >"$0" || exit; export LD_PRELOAD="$1"; shift; exec "$@"'
        )
        preloads = [environment.get("LD_PRELOAD", "")]
        listing, command = os.devnull, self.command
        if variant.policy != BARE:
            if self.via == SECCOMP:
                command = [str(installation.tool()), "run", "--via", SECCOMP, "--exec", *command]
            else:
                preloads.append(str(_copy_library(run)))  # ASan must come first.
            places = Programs(run).variables()
            listing = places["SHIM_RUNS"]
            shim = {"SYNCSHIM_POLICY": variant.policy, "SYNCSHIM_STATS": places["SHIM_STATS"]}
            if self.plugins:
                shim["SYNCSHIM_PLUGINS"] = plugin_list(self.plugins)
            environment = environment | shim
        preload = ":".join(filter(None, preloads))
        command = ["/bin/sh", "-c", launcher, listing, preload, *command]
        with _input() as stdin, site.measured() as hurry, contention.watch() as cpu:
            _, seconds = steps.execute(
                "the command",
                command,
                environment,
                directory,
                limit=limit,
                stdin=stdin,
                hurry=hurry,
            )
        measured = Run(number, 1, seconds, cpu=cpu)
        site.add_to(measured)
        return measured
