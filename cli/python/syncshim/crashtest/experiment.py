"""What is to be tested, and what the cuts have shown so far."""

import argparse
import itertools
import json
import math
import os
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .. import classes, reach, terminal
from ..commandline import check_variants
from ..errors import UserError
from ..rules import check_policy, find_plugins, plugin_copies
from ..workload import Workload, load
from .database import Database
from .program import Program, as_workload
from .results import FORMAT, VERSION, Variant, table
from .shell import FILES, Shell

# An emulated guest would take minutes to load the size that suits a benchmark, and every cut's
# check reads all of the data.
SMALLER = {"scale": "1"}


@dataclass
class Experiment:
    options: argparse.Namespace
    workload: Workload
    variants: list[Variant]
    common_settings: dict[str, str]
    guest: dict[str, str] = field(default_factory=dict)
    engine: str = ""
    save: Callable[[], None] = lambda: None

    def say(self, text: str) -> None:
        if not self.options.quiet:
            terminal.say(text)

    def database(self, shell: Shell, variant: Variant | None = None) -> Database:
        """Return what runs the steps: bare, or as the variant has it."""
        kind, timeout = Database if self.options.check is None else Program, self.options.timeout
        if not variant:
            return kind(shell, self.workload, timeout=timeout)
        workload = self.workload.configured({}, variant.settings)
        plugins = plugin_copies(self.options.plugin, Path(FILES))
        return kind(shell, workload, variant.policy, timeout, plugins)

    def fractions(self) -> list[float]:
        """Return how far through its run each cut comes. They are the same for every variant."""
        generator = random.Random(self.options.seed)
        return [generator.random() for _ in range(self.options.cuts)]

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
            "engine": self.engine,
            "disk": self.options.on,
            **{key: getattr(self.options, key) for key in ("fault", "command", "prepare", "check")},
            "via": self.workload.via,
            "refuse_async": reach.refuses_async(),
            "classes": os.environ.get(classes.VARIABLE, ""),
        }
        return json.dumps(description, indent=1) + "\n"

    def as_table(self) -> str:
        return table(self.variants)


def _workload(options: argparse.Namespace, settings: dict[str, str]) -> Workload:
    if options.check is not None:
        return as_workload(options.command, options.prepare, options.check)
    workload = load(options.workload)
    if missing := [
        f"[{step}]" for step in ("commit", "committed", "check") if step not in workload.steps
    ]:
        raise UserError(
            f"{workload.name} cannot be crash-tested: it has no {' or '.join(missing)} step"
        )
    smaller = {name: value for name, value in SMALLER.items() if name in workload.options}
    return workload.configured(smaller | workload.gathered(options.option), settings)


def plan(options: argparse.Namespace) -> Experiment:
    """Check everything that can be checked without an engine."""
    values: dict[str, list[str]] = {}
    for name, value in dict.fromkeys(options.setting):
        values.setdefault(name, []).append(value)
    common = {name: given[0] for name, given in values.items() if len(given) == 1}
    axes = {name: given for name, given in values.items() if len(given) > 1}
    workload = reach.apply(options, _workload(options, common))

    policies = list(dict.fromkeys(policy or "pass" for policy in options.policy))
    labels = {options.policy[i] or "pass": text for i, text in (options.label or {}).items()}
    check_variants(math.prod(map(len, (policies, *axes.values()))))
    options.plugin = find_plugins(options.plugin)
    for policy in policies:
        check_policy(policy, options.plugin, workload.via)
    variants = [
        Variant(policy, dict(zip(axes, choice)), name=labels.get(policy, ""))
        for policy in policies
        for choice in itertools.product(*axes.values())
    ]
    if options.image and len(variants) > 1:
        raise UserError("--image checks one image, so it takes one policy and one of each setting")
    for variant in variants:
        workload.configured({}, variant.settings)  # Refuses a bad value before the set-up.
    table(variants)  # Finds a missing package before the set-up.
    return Experiment(options, workload, variants, common)
