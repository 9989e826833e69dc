"""Programs that Debian lacks, from conda-forge."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest

from . import shim


def install(package: str, prefix: Path) -> Path:
    """Return the directory of the package's programs, which are fetched unless it exists."""
    if not (prefix / "bin").exists():
        options = ["--yes", "--quiet", "--prefix", str(prefix), "--channel", "conda-forge"]
        shim.bare(["micromamba", "create", *options, package], timeout=1800)
    return prefix / "bin"


def programs(package: str, variable: str) -> Iterator[Path]:
    """For a fixture: a directory of the package's programs, which any user can run.

    If the environment has `variable`, that is the directory, and nothing is fetched.
    """
    if chosen := os.environ.get(variable):
        yield Path(chosen)
        return
    if not shutil.which("micromamba"):
        pytest.skip(f"needs micromamba, which Debian lacks, or {variable}")
    with tempfile.TemporaryDirectory(prefix="syncshim-conda-") as name:
        Path(name).chmod(0o755)
        yield install(package, Path(name, "env"))
