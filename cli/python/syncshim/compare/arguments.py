"""The command line, and the variants that it asks for."""

import argparse
import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from .. import reach
from ..commandline import MOST_ROUNDS, Label, Parser, assignment, at_least, check_variants
from ..commandline import time_in_seconds
from ..errors import UserError
from ..workload import Workload, option_name
from .results import METRICS, Variant

USAGE = """syncshim compare --workload NAME [-p RULES]... [OPTION]...
       syncshim compare [-p RULES]... [OPTION]... -- COMMAND...
       syncshim compare --load FILE [OUTPUT]..."""
EPILOG = "Example: syncshim compare -w pgbench -p pass -p noop --report out.html"
MICROSECONDS = {"us": 1, "ms": 1000, "s": 1000000}


class _Place(NamedTuple):
    directory: str
    disk: str = ""


def _model(text: str) -> _Place:
    if not text.strip():
        raise argparse.ArgumentTypeError("expected a model, such as hdd: see syncshim disk --list")
    return _Place("", text.strip())


def _rival(text: str) -> dict[str, str]:
    return dict(assignment(part) for part in text.strip("; ").split(";"))


def _sweep(text: str) -> list[tuple[str, float]]:
    """Return a policy, and its microseconds, for each time."""
    points = []
    for word in text.replace(" ", "").lower().split(","):
        match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)(us|ms|s)|0", word)
        if not match:
            raise argparse.ArgumentTypeError(f"'{word}' is not a time such as 0, 500us or 2ms")
        time = float(match[1]) * MICROSECONDS[match[2]] if match[1] else 0.0
        points.append((f"delay:time={word}+noop" if time else "noop", time))
    return points


def _parser() -> argparse.ArgumentParser:
    about = "Runs a workload under several variants and reports the differences."
    parser = Parser("syncshim compare", USAGE, about, EPILOG, allow_abbrev=False)

    def many(
        group: argparse._ArgumentGroup,
        flags: str,
        metavar: str,
        text: str,
        kind: Callable[[str], object] = str,
    ) -> None:
        group.add_argument(
            *flags.split(), metavar=metavar, help=text, type=kind, action="append", default=[]
        )

    group = parser.add_argument_group("what to run")
    add = group.add_argument
    add("-w", "--workload", metavar="NAME", help="a shipped workload, or a file")
    add("--list", action="store_true", help="list the workloads; with -w, one's options")
    many(group, "-O --option", "NAME=VALUE", "an option of the workload", assignment)
    many(group, "-s --setting", "NAME=VALUE", "a setting of the database", assignment)
    many(group, "--plugin", "FILE", "a plug-in whose policy the rules may name")
    add("--prepare", metavar="SHELL", help="run this before each run of COMMAND")
    reach.add_options(group)

    group = parser.add_argument_group("variants (repeat these; the first is the baseline)")
    many(group, "-p --policy", "RULES", "a policy, or 'bare' for no library")
    group.add_argument("--label", metavar="TEXT", action=Label, help="a name for the -p before it")
    # They share a list, since their order decides the baseline.
    place = functools.partial(group.add_argument, dest="places", action="append", default=[])
    place("-d", "--dir", metavar="DIR", type=_Place, help="try each policy in a directory here")
    place("--on", metavar="MODEL", type=_model, help="try each policy on this modelled disk")
    many(group, "--vary", "NAME=A,B", "try each value of a setting or option", assignment)
    many(group, "--rival", "NAME=VALUE", "add the baseline with this setting", _rival)
    many(group, "--sweep", "TIME,...", "add disks whose syncs take these times", _sweep)

    add = parser.add_argument_group("method").add_argument
    add(
        "-r",
        "--rounds",
        metavar="N",
        type=at_least(1, MOST_ROUNDS),
        default=5,
        help="runs of each variant (default: 5)",
    )
    add(
        "-t",
        "--duration",
        metavar="SECONDS",
        type=at_least(1),
        default=10,
        help="of each measured run (default: 10)",
    )
    add(
        "--warmup",
        metavar="SECONDS",
        type=at_least(0),
        default=2,
        help="unmeasured load before each run (default: 2)",
    )
    add("--seed", metavar="N", type=at_least(0), help="for the order of the runs")
    add("--metric", choices=METRICS, help="what verdicts are about (default: tps)")
    add("--no-check", action="store_true", help="skip the integrity check after each run")
    add(
        "--timeout",
        metavar="SECONDS",
        type=time_in_seconds,
        help="the longest that a step may take",
    )

    group = parser.add_argument_group("output ('-' is standard output)")
    add = group.add_argument
    add("-o", "--output", metavar="FILE", type=Path, help="results (default: compare-TIME.json)")
    add("--report", metavar="FILE", type=Path, help="one HTML page with charts")
    add("--markdown", metavar="FILE", type=Path, help="the table as Markdown")
    add("--csv", metavar="FILE", type=Path, help="every estimate, a row for each variant")
    add("--json", action="store_true", help="print the results instead of the table")
    many(group, "--crashtest", "FILE", "show this crashtest result beside the speed", Path)
    add("--keep", metavar="DIRECTORY", type=Path, help="save each run's logs and dumps there")
    add("--load", metavar="FILE", type=Path, help="show saved results; run nothing")
    add("-q", "--quiet", action="store_true", help="show no progress")
    return parser


def parse(words: list[str]) -> argparse.Namespace:
    parser = _parser()
    end = words.index("--") if "--" in words else len(words)
    arguments = parser.parse_args(words[:end])
    arguments.command = words[end + 1 :]
    arguments.dir = [place for place in arguments.places if not place.disk]
    arguments.on = [place for place in arguments.places if place.disk]
    if arguments.list:
        return arguments
    if sum(map(bool, (arguments.workload, arguments.command, arguments.load))) != 1:
        parser.error("give one of --workload NAME, -- COMMAND and --load FILE")
    needless = {
        "workload": ("prepare",),
        "command": ("option", "no_check"),
        "load": (
            "policy",
            "dir",
            "on",
            "vary",
            "rival",
            "sweep",
            "option",
            "setting",
            "prepare",
            "plugin",
            "keep",
            "via",
            "refuse_async",
            "class",
        ),
    }
    for mode, names in needless.items():
        for name in names:
            if getattr(arguments, mode) and getattr(arguments, name):
                partner = "a command" if mode == "command" else f"--{mode}"
                parser.error(f"--{name.replace('_', '-')} does not go with {partner}")
    if arguments.command and arguments.metric not in (None, "tps"):
        parser.error("a command has no latencies or checkpoints for --metric")
    return arguments


def _label(variants: list[Variant]) -> None:
    """Name each variant by what sets it apart. One that has a label keeps it for its policy."""
    policies = len({(variant.policy, variant.label) for variant in variants}) > 1
    places = {(variant.directory, variant.disk) for variant in variants}
    directories = {directory for directory, disk in places if not disk}
    siblings = len({Path(directory).parent for directory in directories}) == 1
    siblings &= len(directories) > 1
    seen: Counter[str] = Counter()
    for variant in variants:
        place = (Path(variant.directory).name if siblings else "") or variant.directory
        parts = [variant.disk or place] if len(places) > 1 else []
        parts += [f"{k}={v}" for k, v in (variant.options | variant.settings).items()]
        if policies or variant.label or not parts:
            parts.insert(0, variant.label or " ".join(variant.policy.split()))
        label = ", ".join(parts)
        seen[label] += 1
        variant.label = label if seen[label] == 1 else f"{label} #{seen[label]}"


def variants(arguments: argparse.Namespace, workload: Workload, directory: str) -> list[Variant]:
    """Return every combination of the axes, then the rivals."""
    policies = [
        Variant(policy.strip() or "pass", (arguments.label or {}).get(index, ""))
        for index, policy in enumerate(arguments.policy or ["pass"])
    ]
    swept = itertools.chain(*arguments.sweep)
    policies += [Variant(policy, sync_latency_us=time) for policy, time in swept]
    axes = [[(name, v.strip()) for v in values.split(",")] for name, values in arguments.vary]
    if len(dict(arguments.vary)) < len(axes):
        raise UserError("--vary names a setting twice: list its values together, as in NAME=A,B")
    places = arguments.places or [_Place(directory)]
    check_variants(math.prod(map(len, (policies, places, *axes))) + len(arguments.rival))

    def make(like: Variant, place: _Place, values: dict[str, str]) -> Variant:
        options = {k: v for k, v in values.items() if option_name(k) in workload.options}
        settings = {k: v for k, v in values.items() if k not in options}
        time = like.sync_latency_us
        return Variant(
            like.policy, like.label, place.directory, options, settings, time, disk=place.disk
        )

    found = [
        make(policy, place, dict(values))
        for place in places
        for values in itertools.product(*axes)
        for policy in policies
    ]
    first = found[0]
    for rival in arguments.rival:
        values = first.options | first.settings | rival
        found.append(make(first, places[0], values))
    if len(found) == 1:  # One policy is set against pass, and pass against noop.
        other = Variant("noop" if first.policy == "pass" else "pass")
        other = make(other, places[0], first.options | first.settings)
        found = [first, other] if first.policy == "pass" else [other, first]
    _label(found)
    return found
