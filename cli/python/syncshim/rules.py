"""Checks rules by the library's own parser."""

import os
import subprocess

from . import installation, steps
from .errors import UserError


def check_policy(policy: str) -> None:
    """Have the library judge the rules now, rather than after minutes of setting up."""
    preload = {"LD_PRELOAD": installation.library().name, "SYNCSHIM_POLICY": policy}
    # By name, since LD_PRELOAD cannot hold a path with a space.
    preload["LD_LIBRARY_PATH"] = ":".join(
        filter(None, (str(installation.library().parent), os.environ.get("LD_LIBRARY_PATH")))
    )
    result = subprocess.run(
        ["/bin/true"], env=steps.base_environment() | preload, capture_output=True, check=False
    )
    if result.returncode:
        raise UserError(result.stderr.decode(errors="replace").strip().removeprefix("syncshim: "))
