"""The command line of crashtest."""

import argparse
import math
import random
import re
from pathlib import Path
from typing import NoReturn

from ..errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see syncshim crashtest --help)")


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,6}", text) or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 to 999999")
    return int(text)


def seconds(text: str) -> float:
    value = float(text.removesuffix("s"))
    if not math.isfinite(value) or not 0 < value <= 86400:
        raise argparse.ArgumentTypeError(f"'{text}' is not a time above 0 and up to a day")
    return value


def pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    return name.strip(), value


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(
        prog="syncshim crashtest",
        description="Cut the power of a database in a virtual machine, and count what each policy loses.",
        epilog="example: syncshim crashtest --workload pgbench -p pass -p noop --cuts 10",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("-w", "--workload", default="pgbench", metavar="NAME", help="a shipped workload or a file (pgbench)")
    add("-p", "--policy", action="append", metavar="RULES", help="a policy to test; may be repeated (pass and noop)")
    add("-O", "--option", action="append", type=pair, default=[], metavar="NAME=VALUE", help="an option of the workload")
    add("-s", "--setting", action="append", type=pair, default=[], metavar="NAME=VALUE",
        help="a setting of the database; repeat a name to test each value")
    add("-n", "--cuts", type=count, default=10, metavar="N", help="power cuts for each variant (10)")
    add("-d", "--duration", type=seconds, default=10.0, metavar="SECONDS",
        help="each cut falls within this time of the first commit (10)")
    add("--seed", type=int, default=random.randrange(1_000_000), help="chooses the moments (random)")
    add("--json", action="store_true", help="print JSON instead of the table")
    add("-o", "--output", type=Path, metavar="FILE", help="save the JSON there after every cut")
    add("-q", "--quiet", action="store_true", help="show no progress")
    add("--accel", choices=["auto", "kvm", "tcg"], default="auto", help="KVM or emulation (KVM if it works)")
    add("--kernel", type=Path, metavar="ROOT", help="use the kernel in ROOT/boot and ROOT/lib/modules")
    add("--memory", type=count, default=1024, metavar="MIB", help="the guest's memory (1024)")
    add("--disk", type=count, default=4096, metavar="MIB", help="the size of the sparse disk image (4096)")
    options = parser.parse_args(arguments)
    if options.memory < 256 or options.disk < 16:
        parser.error("the guest needs at least 256 MiB of --memory and 16 MiB of --disk")
    return options
