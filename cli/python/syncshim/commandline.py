"""What the commands' option parsers share."""

import argparse
import re
from collections.abc import Callable
from typing import NoReturn

from . import terminal
from .errors import UserError

MOST_VARIANTS = 500
MOST_ROUNDS = 100_000


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")

    def print_help(self, file: object = None) -> None:
        terminal.show(self.format_help())


class Label(argparse.Action):
    """--label. It keeps the names by the place of their -p in `policy`."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: object,
        option_string: str | None = None,
    ) -> None:
        labels, place = dict(namespace.label or {}), len(namespace.policy or []) - 1
        text = " ".join(str(value).split())
        if place < 0:
            parser.error("--label names the -p before it, and there is none")
        if place in labels:
            parser.error(f"-p {namespace.policy[place]} has two labels")
        if not text or text in labels.values():
            parser.error(f"the label '{text}' is given twice" if text else "--label is empty")
        namespace.label = labels | {place: text}


def check_variants(count: int) -> None:
    if count > MOST_VARIANTS:
        raise UserError(f"that makes {count:,} variants, and the limit is {MOST_VARIANTS}")


def at_least(least: int, most: int = 999_999_999) -> Callable[[str], int]:
    """Return the type of an option that is a whole number."""

    def whole(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(
                f"'{text}' is not a whole number from {least} to {most}"
            )
        return int(text)

    return whole


def assignment(text: str) -> tuple[str, str]:
    """Read `name=value`, or `name value` as Redis spells it. Blanks round each part are dropped."""
    match = re.fullmatch(r"([\w.-]+)(?:\s*=|\s)(.*)|([^=]+)=(.*)", text.lstrip(), re.DOTALL)
    if not match:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=VALUE")
    name, value = (part.strip() for part in match.groups() if part is not None)
    return name, value


def time_in_seconds(text: str) -> float:
    """The type of --timeout."""
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?s?", text) or not float(text.removesuffix("s")):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0")
    return float(text.removesuffix("s"))
