"""Where the source tree and the build products are."""

import os
import sysconfig
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SYNCSHIM_BUILD", ROOT / "build")).resolve()
LIBRARY = BUILD / "libsyncshim.so"
TOOL = BUILD / "syncshim"


def program(name: str) -> Path:
    """A test program, named by its place under tests/, as in "hazards/descriptors"."""
    path = BUILD / "tests" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built: configure with -Dtests=true and compile")
    return path


def system_library(pattern: str) -> str:
    """An installed library, by a pattern below the directory for this machine's architecture."""
    directory = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
    for path in sorted(directory.glob(pattern)):
        return str(path)
    raise FileNotFoundError(f"no {pattern} in {directory}: tests/run installs it")


# Preloaded, it keeps the library from seeing writes through stdio.
OWN_SLOT = BUILD / "tests/hazards/libown_slot.so"
