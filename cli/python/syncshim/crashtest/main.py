"""syncshim crashtest: the plan of cuts, their progress, and the report."""

import argparse
import itertools
import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .. import installation, originals, saving, terminal
from ..commandline import check_variants
from ..errors import UserError
from ..rules import check_policy, find_plugins, plugin_copies
from ..steps import StepFailed, require_programs, scratch
from ..workload import Workload, load
from .channel import GuestError
from .cut import power_cut, prepare
from .database import Database
from .disk import make_image
from .guest import FILES, Guest, Machine, booted
from .host import require_host
from .initramfs import MODULES, build_initramfs
from .kernel import find_kernel
from .options import parse
from .results import FORMAT, VERSION, Variant, table

# An emulated guest would take minutes to load the size that suits a benchmark.
SMALLER = {"scale": "1"}


@dataclass
class Experiment:
    options: argparse.Namespace
    workload: Workload
    variants: list[Variant]
    common_settings: dict[str, str]
    guest: dict[str, str] = field(default_factory=dict)

    def say(self, text: str) -> None:
        if not self.options.quiet:
            terminal.say(text)

    def as_json(self) -> str:
        description = {
            "format": FORMAT,
            "version": VERSION,
            "workload": self.workload.name,
            "options": self.workload.options,
            "settings": self.common_settings,
            "seed": self.options.seed,
            "duration": self.options.duration,
            "cuts": min(len(variant.cuts) for variant in self.variants),
            "guest": self.guest,
            "variants": [variant.as_json() for variant in self.variants],
            "all_settings": self.workload.settings,
        }
        return json.dumps(description, indent=1) + "\n"

    def as_table(self) -> str:
        return table(self.variants)


def plan(options: argparse.Namespace) -> Experiment:
    """Check everything that can be checked without a guest."""
    values: dict[str, list[str]] = {}
    for name, value in dict.fromkeys(options.setting):
        values.setdefault(name, []).append(value)
    common = {name: given[0] for name, given in values.items() if len(given) == 1}
    axes = {name: given for name, given in values.items() if len(given) > 1}

    workload = load(options.workload)
    if missing := [
        f"[{step}]" for step in ("commit", "committed", "check") if step not in workload.steps
    ]:
        raise UserError(
            f"{workload.name} cannot be crash-tested: it has no {' or '.join(missing)} step"
        )
    smaller = {name: value for name, value in SMALLER.items() if name in workload.options}
    workload = workload.configured(smaller | workload.gathered(options.option), common)

    policies = list(
        dict.fromkeys(policy or "pass" for policy in options.policy or ["pass", "noop"])
    )
    check_variants(math.prod(map(len, (policies, *axes.values()))))
    options.plugin = find_plugins(options.plugin)
    for policy in policies:
        check_policy(policy, options.plugin)
    require_host()
    require_programs(workload, options.timeout)
    variants = [
        Variant(policy, dict(zip(axes, choice)))
        for policy in policies
        for choice in itertools.product(*axes.values())
    ]
    for variant in variants:
        workload.configured({}, variant.settings)  # Refuses a bad value before the boot.
    table(variants)  # Finds a missing package before the boot.
    return Experiment(options, workload, variants, common)


def moments(seed: int, cuts: int, duration: float) -> list[float]:
    generator = random.Random(seed)
    return [round(generator.uniform(0, duration), 3) for _ in range(cuts)]


def run_cuts(
    experiment: Experiment, guest: Guest, prepared: Path, save: Callable[[], None]
) -> None:
    """Give every variant the same moments, in rounds, so that an interrupted run is still fair."""
    options, variants = experiment.options, experiment.variants
    plugins = plugin_copies(options.plugin, Path(FILES))
    schedule = itertools.product(moments(options.seed, options.cuts, options.duration), variants)
    with terminal.Progress(options.cuts * len(variants), options.quiet) as progress:
        for moment, variant in schedule:
            progress.begin(f"{variant.label}, cut at {moment:.1f} s")
            workload = experiment.workload.configured({}, variant.settings)
            database = Database(guest, workload, variant.policy, options.timeout, plugins)
            try:
                cut = power_cut(database, prepared, moment)
            except StepFailed as failure:
                raise UserError(f"under {variant.label}, {failure}") from None
            variant.cuts.append(cut)
            save()
            progress.end(str(cut))


def run(experiment: Experiment, directory: Path, save: Callable[[], None]) -> None:
    options = experiment.options
    kernel = find_kernel(MODULES, options.kernel and options.kernel.absolute(), experiment.say)
    initramfs = build_initramfs(
        kernel, MODULES, installation.library(), installation.tool(), directory, options.plugin
    )
    machine = Machine(kernel.bootable(), initramfs, options.memory)
    prepared = directory / "prepared.img"
    make_image(prepared, options.disk << 20)
    experiment.say(f"booting Linux {kernel.release}; the seed is {options.seed}")
    with booted(machine, directory, options.accel) as guest:
        experiment.guest = {
            "kernel": kernel.release,
            "accelerator": guest.accelerator,
            "filesystem": "ext4",
        }
        how = "under KVM" if guest.accelerator == "kvm" else "under emulation, which is slow"
        experiment.say(f"setting up {experiment.workload.name} {how}")
        prepare(Database(guest, experiment.workload, timeout=options.timeout), prepared)
        run_cuts(experiment, guest, prepared, save)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    experiment = plan(options)
    shown = experiment.as_json if options.json else experiment.as_table
    outputs = [(saving.Destination(saving.STDOUT), shown)]
    if options.output == saving.STDOUT:
        outputs.clear()
    originals.protect(originals.inputs(experiment.workload), [options.output])
    saved = options.output and saving.Destination(options.output)
    outputs += [(saved, experiment.as_json)] if saved else []
    inputs = filter(Path.is_file, [Path(options.workload)])
    saving.check_distinct((destination for destination, _ in outputs), inputs)
    try:
        staging = originals.staged(experiment.workload, options.disk << 20)
        with scratch(None, None) as directory, staging as experiment.workload:
            run(experiment, directory, saving.Autosave(saved, experiment.as_json))
    except BaseException as cause:
        if any(variant.cuts for variant in experiment.variants):
            with terminal.errors_shown():
                saving.write_all(outputs)
        if isinstance(cause, (GuestError, StepFailed)):
            raise UserError(str(cause)) from None
        raise
    saving.write_all(outputs)
    return 0
