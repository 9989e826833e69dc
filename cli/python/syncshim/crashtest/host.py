"""What this machine needs in order to run the guest."""

import platform
import shutil

from ..errors import UserError
from ..steps import base_environment

PACKAGES = {
    "qemu-system-x86_64": "qemu-system-x86",
    "nbdkit": "nbdkit",
    "busybox": "busybox",
    "mkfs.ext4": "e2fsprogs",
    "setpriv": "util-linux",
}


def _find(name: str) -> str | None:
    return shutil.which(name, path=base_environment()["PATH"])


def host_program(name: str) -> str:
    return _find(name) or name


def require_host() -> None:
    """Name everything that is missing, in one message."""
    if platform.machine() != "x86_64":
        raise UserError(f"crashtest runs on x86-64 only, and this is {platform.machine()}")
    if missing := [name for name in PACKAGES if not _find(name)]:
        packages = " ".join(PACKAGES[name] for name in missing)
        raise UserError(f"crashtest needs {', '.join(missing)}: apt-get install {packages}")
