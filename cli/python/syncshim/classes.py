"""The option --class, which reaches the library through the environment."""

import argparse
import os
from collections.abc import Sequence

VARIABLE = "SYNCSHIM_CLASSES"


def add_option(parser: argparse._ActionsContainer) -> None:
    text = "give these files the class wal, data, temp or other"
    parser.add_argument("--class", metavar="CLASS=GLOB", help=text, action=_Export, default=[])


class _Export(argparse.Action):
    """Puts each entry after the earlier ones, and before those that the variable came with."""

    inherited: str | None = None

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        entry: str | Sequence[object] | None,
        flag: str | None = None,
    ) -> None:
        if not entry:
            parser.error("--class needs CLASS=GLOB")
        if self.inherited is None:
            self.inherited = os.environ.get(VARIABLE, "")
        given = [*getattr(namespace, self.dest), entry]
        setattr(namespace, self.dest, given)
        os.environ[VARIABLE] = ";".join(filter(None, [*given, self.inherited]))
