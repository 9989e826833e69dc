"""syncshim crashtest: the plan of cuts, their progress, and the report."""

import argparse
import itertools
import json
import random
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from .. import installation, saving
from ..errors import UserError, printable
from ..rules import check_policy
from ..steps import StepFailed, require_programs, scratch
from ..workload import Workload, load
from .channel import GuestError
from .cut import power_cut, prepare
from .database import Database
from .disk import make_image
from .guest import Guest, Machine, booted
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
            print(printable(text), file=sys.stderr, flush=True)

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
        }
        return json.dumps(description, indent=1)

    def save(self) -> None:
        if self.options.output:
            saving.replace(self.options.output, f"{self.as_json()}\n".encode())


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
    workload = workload.configured(smaller, common).configured(dict(options.option), {})

    policies = list(
        dict.fromkeys(policy or "pass" for policy in options.policy or ["pass", "noop"])
    )
    for policy in policies:
        check_policy(policy)
    if options.output:
        saving.check_replaceable(options.output)
    require_host()
    require_programs(workload)
    variants = [
        Variant(policy, dict(zip(axes, choice)))
        for policy in policies
        for choice in itertools.product(*axes.values())
    ]
    return Experiment(options, workload, variants, common)


def moments(seed: int, cuts: int, duration: float) -> list[float]:
    generator = random.Random(seed)
    return [round(generator.uniform(0, duration), 3) for _ in range(cuts)]


def run_cuts(experiment: Experiment, guest: Guest, prepared: Path) -> None:
    """Give every variant the same moments, in rounds, so that an interrupted run is still fair."""
    options = experiment.options
    schedule = list(
        itertools.product(
            moments(options.seed, options.cuts, options.duration), experiment.variants
        )
    )
    began = time.monotonic()
    waited, total = 0.0, sum(moment for moment, _ in schedule)
    for done, (moment, variant) in enumerate(schedule, 1):
        database = Database(
            guest, experiment.workload.configured({}, variant.settings), variant.policy
        )
        try:
            variant.cuts.append(power_cut(database, prepared, moment))
        except StepFailed as failure:
            raise UserError(f"under {variant.label}, {failure}") from None
        experiment.save()
        waited += moment
        overhead = max(0.0, time.monotonic() - began - waited) / done
        minutes, seconds = divmod(round(total - waited + overhead * (len(schedule) - done)), 60)
        experiment.say(
            f"[{done}/{len(schedule)}, {minutes}:{seconds:02} left] "
            f"{variant.label}, cut at {moment:.1f} s: {variant.cuts[-1]}"
        )


def run(experiment: Experiment, directory: Path) -> None:
    options = experiment.options
    kernel = find_kernel(MODULES, options.kernel and options.kernel.resolve(), experiment.say)
    initramfs = build_initramfs(
        kernel, MODULES, installation.library(), installation.tool(), directory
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
        prepare(Database(guest, experiment.workload), prepared)
        run_cuts(experiment, guest, prepared)


def main(arguments: list[str]) -> int:
    experiment = plan(parse(arguments))
    try:
        with scratch(None, None) as directory:
            run(experiment, directory)
    except (GuestError, StepFailed) as failure:
        raise UserError(str(failure)) from None
    finally:
        if any(variant.cuts for variant in experiment.variants):
            print(experiment.as_json() if experiment.options.json else table(experiment.variants))
    return 0
