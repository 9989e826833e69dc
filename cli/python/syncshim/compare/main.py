"""The flow of a comparison, from the command line to the report."""

import argparse
import contextlib
import datetime
import os
import random
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path

from .. import classes, installation, originals, reach, steps, terminal, workload
from ..errors import UserError, printable
from ..rules import check_policy, find_plugins
from ..workload import Workload
from . import arguments as command_line
from . import crashes, machine, sites
from .keep import Keep
from .results import BARE, Results, load
from .schedule import run_rounds
from .sites import disk_directory
from .trials import CommandTrial, Trial, WorkloadTrial


def _list(name: str | None) -> None:
    if name:
        found = workload.load(name)
        lines = [f"{found.name}: {found.summary}"]
        for title, table in (("Options (-O)", found.options), ("Settings (-s)", found.settings)):
            if table:
                lines += ["", f"{title}:", *(f"  {key} = {value}" for key, value in table.items())]
    else:
        lines = [f"{each:20}{workload.load(each).summary}" for each in workload.shipped()]
        lines += ["", f"The files are in {installation.workloads()}."]
    terminal.show("".join(f"{printable(line)}\n" for line in lines))


def _design(arguments: argparse.Namespace, subject: Workload, words: list[str]) -> Results:
    """Return results with no runs yet, once all that can be checked beforehand has been."""
    default = "" if arguments.command else str(disk_directory())
    variants = command_line.variants(arguments, subject, default)
    for variant in variants:
        place = variant.directory or "."
        if not Path(place).is_dir():
            raise UserError(f"{place} is not a directory")
        if variant.policy != BARE:
            check_policy(variant.policy, arguments.plugin, subject.via)
        elif reach.refuses_async():
            raise UserError(
                "bare has no library to refuse asynchronous I/O, so it alone would use that: "
                "compare with -p pass, or leave out --refuse-async"
            )
        subject.configured(variant.options, variant.settings)  # Which checks them.
        if variant.directory:
            variant.risks += machine.risks(place)
    directories = [variant.directory or "." for variant in variants if not variant.disk]
    return Results(
        variants,
        workload=subject.name,
        description=subject.title(),
        command=arguments.command,
        invocation=["syncshim", "compare", *words],
        options=subject.options,
        settings=subject.settings,
        given=[name for name, _ in arguments.setting],
        rounds=arguments.rounds,
        duration=0 if arguments.command else arguments.duration,
        warmup=arguments.warmup,
        seed=random.randrange(10000) if arguments.seed is None else arguments.seed,
        started=datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        machine=machine.describe(directories),
        via=subject.via,
        refuse_async=reach.refuses_async(),
        classes=os.environ.get(classes.VARIABLE, ""),
    )


def _measure(
    arguments: argparse.Namespace, subject: Workload, results: Results, save: Callable[[], None]
) -> None:
    steps.adopt_orphans()
    keep = Keep(arguments.keep, results.variants)
    results.machine |= sites.try_disks(results.variants)
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(sites.home_for(results.variants))
        trial: Trial
        if arguments.command:
            trial = CommandTrial(
                arguments.command,
                subject.settings,
                arguments.prepare,
                keep,
                arguments.timeout,
                home,
                arguments.plugin,
                subject.via,
            )
        else:
            trial = WorkloadTrial(
                subject,
                stack,
                keep,
                not arguments.no_check,
                arguments.timeout,
                home,
                arguments.plugin,
            )
        run_rounds(results, trial, arguments.quiet, save)


def _subject(arguments: argparse.Namespace) -> Workload:
    if arguments.command:
        subject = Workload(Path(arguments.command[0]).name, shlex.join(arguments.command))
    else:
        subject = workload.load(arguments.workload)
    subject = reach.apply(arguments, subject)
    for name, _ in arguments.setting:
        if workload.option_name(name) in subject.options:
            raise UserError(f"{name} is an option of {subject.name}: set it with -O")
    return subject.configured(subject.gathered(arguments.option), dict(arguments.setting))


def _inputs(arguments: argparse.Namespace, subject: Workload, results: Results) -> list[Path]:
    """Return the user's databases and scripts, once it is clear that no run writes there."""
    options = {tuple(variant.options.items()) for variant in results.variants}
    kept = [p for each in options for p in originals.inputs(subject.configured(dict(each), {}))]
    places = [Path(variant.directory) for variant in results.variants if variant.directory]
    originals.protect(
        kept, [*places, disk_directory(), Path(tempfile.gettempdir()), arguments.keep]
    )
    return kept


def main(words: list[str]) -> int:
    arguments = command_line.parse(words)
    if arguments.list:
        _list(arguments.workload)
        return 0
    # Late, since scipy is slow to load. Its threads inherit the mask, and so never take a signal.
    with steps.uninterrupted():
        from .outputs import Outputs

    if not arguments.load:
        arguments.plugin = find_plugins(arguments.plugin)
    subject = None if arguments.load else _subject(arguments)
    results = _design(arguments, subject, words) if subject else load(arguments.load)
    results.metric = arguments.metric or results.metric
    for path in arguments.crashtest:
        crashes.attach(results, path)
    outputs = Outputs(arguments, results, _inputs(arguments, subject, results) if subject else [])
    try:
        if subject:
            _measure(arguments, subject, results, outputs.save)
    except BaseException as cause:
        if isinstance(cause, KeyboardInterrupt):
            terminal.say("Interrupted.")
        if any(variant.runs for variant in results.variants):
            with terminal.errors_shown():
                outputs.finish()
        raise
    outputs.finish()
    return int(any(variant.failure for variant in results.variants))
