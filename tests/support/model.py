"""The multi-process model test of tests/model/, for any policy."""

from collections.abc import Mapping
from pathlib import Path

from . import build, shim

PROCESSES = 4


def run(
    directory: Path,
    policy: str | None,
    seed: int,
    *,
    kill: bool = False,
    direct: bool = False,
    steps: int = 8000,
    env: Mapping[str, str] | None = None,
) -> shim.Result:
    """Run it in an empty directory, bare if policy is None, and check the files that it left.

    The files are fileN.dat, and fileN.moved while they are renamed.
    """
    words = ["kill"] * kill + ["direct"] * direct
    command: shim.Command = [build.program("model/model"), seed, steps, PROCESSES, *words]
    if policy is None:
        result = shim.bare(command, cwd=directory, env=env, timeout=600)
    else:
        result = shim.run(command, policy, cwd=directory, env=env, timeout=600)
    assert (int(result.stdout) > 0) == kill
    check_files(directory)
    return result


def check_files(directory: Path) -> None:
    expected = list(directory.glob("*.expected"))
    assert expected
    for path in expected:
        same = path.with_suffix("").read_bytes() == path.read_bytes()
        assert same, f"after the run, {path.stem} differs from the model"
