"""What the commands' option parsers share."""

import argparse
import re
from collections.abc import Callable
from typing import NoReturn

from .errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see {self.prog} --help)")


def at_least(least: int) -> Callable[[str], int]:
    """Return the type of an option that is a whole number."""

    def whole(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from {least} up")
        return int(text)

    return whole
