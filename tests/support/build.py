"""Where the source tree and the build products are."""

import os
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
