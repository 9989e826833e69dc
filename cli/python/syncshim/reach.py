"""The options that say how a program's calls are caught, for compare and crashtest."""

import argparse
import os
from dataclasses import replace

from . import classes
from .workload import FRONT_ENDS, Workload

ASYNC_VARIABLE = "SYNCSHIM_ASYNC_IO"


def add_options(parser: argparse._ActionsContainer) -> None:
    text = "catch calls by preload or by seccomp (default: the workload's, or preload)"
    parser.add_argument("--via", metavar="WAY", choices=FRONT_ENDS, help=text)
    text = "make io_uring and kernel AIO fail, so that plain calls are used"
    parser.add_argument("--refuse-async", action="store_true", help=text)
    classes.add_option(parser)


def apply(options: argparse.Namespace, workload: Workload) -> Workload:
    """Return the workload with its front end. Steps get the other options from the environment."""
    if options.refuse_async:
        os.environ[ASYNC_VARIABLE] = "refuse"
    return replace(workload, via=options.via or workload.via)


def refuses_async() -> bool:
    return os.environ.get(ASYNC_VARIABLE) == "refuse"


def variables() -> dict[str, str]:
    """Return the settings that every variant gets alike."""
    return {n: os.environ[n] for n in (classes.VARIABLE, ASYNC_VARIABLE) if os.environ.get(n)}
