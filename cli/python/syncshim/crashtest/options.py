"""The command line of crashtest."""

import argparse
import math
import os
import random
import re
import shlex
from pathlib import Path
from typing import Any

from .. import reach
from ..commandline import MOST_ROUNDS, Label, Parser, assignment, at_least, time_in_seconds

ALL = "all"
DISK_MIB, MEMORY_MIB = 4096, 1024
USAGE = """\
syncshim crashtest [-w NAME] [-p RULES]... [OPTION]...
       syncshim crashtest [--prepare SHELL] --check SHELL [OPTION]... -- COMMAND..."""


def seconds(text: str) -> float:
    value = float(text.removesuffix("s"))
    if not math.isfinite(value) or not 0 < value <= 86400:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time above 0 and up to a day")
    return value


def cut_count(text: str) -> int | str:
    return ALL if text == ALL else at_least(1, MOST_ROUNDS)(text)


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).absolute()


def shell_text(text: str) -> str:
    """Find a program such as ./check.sh from here, as for COMMAND, though it runs on the disk."""
    first = re.match(r"\s*([\w.+-]+/[\w.+/-]+)(?=[\s;&|<>]|$)", text)
    if not first or not os.path.isfile(first[1]):
        return text
    return shlex.quote(os.path.abspath(first[1])) + text[first.end() :]


def add_options(parser: Parser) -> None:
    def add(names: str, metavar: str, text: str, **how: Any) -> None:
        parser.add_argument(*names.split(), metavar=metavar, help=text, **how)

    count = at_least(1)
    pairs: dict[str, Any] = {"action": "append", "type": assignment, "default": []}
    add("-w --workload", "NAME", "a shipped workload or a file (pgbench)")
    add("--prepare", "SHELL", "fills the directory before COMMAND runs", type=shell_text)
    checks = "checks a recovered directory; COMMAND's lines are its input"
    add("--check", "SHELL", checks, type=shell_text)
    add("-p --policy", "RULES", "a policy; may be repeated (pass and noop)", action="append")
    add("--label", "TEXT", "a name for the -p before it", action=Label)
    add(
        "--plugin", "FILE", "a plug-in whose policy the rules may name", action="append", default=[]
    )
    reach.add_options(parser)
    add("-O --option", "NAME=VALUE", "an option of the workload", **pairs)
    add("-s --setting", "NAME=VALUE", "a database setting; repeat it to test each value", **pairs)
    add("-n --cuts", "N|all", "power cuts for each variant (10)", type=cut_count, default=10)
    add("-d --duration", "SECONDS", "the latest moment of a cut (10)", type=seconds, default=10.0)
    add("--fault", "KIND", "write-error fails a write before each cut", choices=["write-error"])
    add("--seed", "N", "chooses the moments (random)", type=int, default=random.randrange(10**6))
    add("--timeout", "SECONDS", "the longest that a step may take (600)", type=time_in_seconds)
    add("-o --output", "FILE", "save the JSON there as the cuts are made", type=Path)
    add("--keep", "DIRECTORY", "save the images of the first cuts that did harm", type=path)
    add("--image", "FILE", "make no cut, but check an image that --keep saved", type=path)
    engines = ["auto", "replay", "guest"]
    add("--engine", "NAME", "replay, guest or auto (auto)", choices=engines, default="auto")
    add("--on", "MODEL", "the modelled disk to record on (ram)")
    add("--accel", "HOW", "kvm, tcg or auto (auto)", choices=["auto", "kvm", "tcg"])
    add("--kernel", "ROOT", "use the kernel in ROOT/boot and ROOT/lib/modules", type=path)
    add("--memory", "MIB", f"the guest's memory ({MEMORY_MIB})", type=count)
    add("--disk", "MIB", f"the size of the sparse disk image ({DISK_MIB})", type=count)
    parser.add_argument("--fail-on-loss", action="store_true", help="exit with 1 if a cut did harm")
    parser.add_argument("--strict", action="store_true", help="exit with 2 if it is inconclusive")
    parser.add_argument("--json", action="store_true", help="print JSON instead of the table")
    parser.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def _choose_subject(parser: Parser, options: argparse.Namespace) -> None:
    if options.check is None and (options.command or options.prepare is not None):
        parser.error("a command needs --check, to say whether its data survived")
    if options.check is not None:
        if options.workload is not None or options.option or options.setting:
            parser.error("--check is for a command, and -w, -O and -s are for a workload")
        if not options.check.strip():
            parser.error("--check is empty, and would pass whatever was lost")
        if not options.command and not options.image:
            parser.error("--check needs -- and a command")
    if options.image and (options.fault or options.keep):
        parser.error("--image makes no cut, so it takes neither --fault nor --keep")
    alone = options.check is not None or options.fault or options.image
    options.policy = options.policy or (["pass"] if alone else ["pass", "noop"])
    options.workload = "pgbench" if options.workload is None else options.workload


def _choose_engine(parser: Parser, options: argparse.Namespace) -> None:
    asked = {
        "guest": {
            "--accel": options.accel,
            "--kernel": options.kernel,
            "--memory": options.memory,
        },
        "replay": {
            "--on": options.on is not None,
            "--fault": options.fault,
            "--cuts all": options.cuts == ALL,
        },
    }
    because = f"--engine {options.engine}"
    for engine, flags in asked.items():
        for flag in filter(flags.get, flags):
            if options.engine not in ("auto", engine):
                parser.error(f"{flag} needs --engine {engine}, so it cannot go with {because}")
            options.engine, because = engine, flag
    if options.fault and options.cuts == ALL:
        parser.error("--fault makes a run for each cut, so --cuts must be a number")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="syncshim crashtest",
        usage=USAGE,
        description="Cut the power of a database or any program, and count what is lost.",
        epilog="example: syncshim crashtest --workload pgbench -p pass -p noop --cuts 10",
        allow_abbrev=False,
    )
    add_options(parser)
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.command = arguments[split + 1 :]
    if (options.memory or MEMORY_MIB) < 256 or (options.disk or DISK_MIB) < 16:
        parser.error("the guest needs at least 256 MiB of --memory and 16 MiB of --disk")
    _choose_subject(parser, options)
    _choose_engine(parser, options)
    return options
