"""Where the tool, the library and the shipped workloads are. The C tool passes these on."""

import os
from pathlib import Path

from .errors import UserError


def _path(variable: str) -> Path:
    if not os.environ.get(variable):
        raise UserError(f"{variable} is not set: run this command through the syncshim tool")
    return Path(os.environ[variable])


def tool() -> Path:
    return _path("SYNCSHIM_TOOL")


def library() -> Path:
    return _path("SYNCSHIM_LIBRARY")


def workloads() -> Path:
    return _path("SYNCSHIM_WORKLOADS")


def disk_modules() -> Path:
    return _path("SYNCSHIM_MODULES")


def users_environment() -> dict[str, str]:
    """Return the environment without the variables above."""
    own = ("SYNCSHIM_TOOL", "SYNCSHIM_LIBRARY", "SYNCSHIM_WORKLOADS", "SYNCSHIM_MODULES")
    return {name: value for name, value in os.environ.items() if name not in own}
