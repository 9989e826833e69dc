"""Checks rules and plug-ins by the library itself, and copies them to where others can read."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from . import installation, steps
from .errors import UserError
from .workload import PRELOAD, SECCOMP


def find_plugins(given: Sequence[str]) -> list[Path]:
    """Return the user's plug-ins, from the environment and from --plugin, once they have loaded."""
    if "" in given:
        raise UserError("--plugin needs a path")
    names = [*filter(None, os.environ.get("SYNCSHIM_PLUGINS", "").split(":")), *given]
    plugins = [Path(name).absolute() for name in names]
    for path in plugins:
        if ":" in str(path):
            raise UserError(f"SYNCSHIM_PLUGINS cannot hold {path}, because of its ':'")
    if plugins:
        check_policy("", plugins)
    # Two copies of one file would clash.
    return list({(path.stat().st_dev, path.stat().st_ino): path for path in plugins}.values())


def plugin_list(plugins: Sequence[Path]) -> str:
    return ":".join(map(str, plugins))


def plugin_copies(plugins: Sequence[Path], directory: Path) -> list[Path]:
    return [directory / f"plugin-{number}.so" for number in range(len(plugins))]


def copy_plugins(plugins: Sequence[Path], directory: Path) -> list[Path]:
    copies = plugin_copies(plugins, directory)
    for plugin, copy in zip(plugins, copies):
        shutil.copyfile(plugin, copy)
        copy.chmod(0o755)
    return copies


def check_policy(policy: str, plugins: Sequence[Path], via: str = PRELOAD) -> None:
    """Have the front end judge the rules now, rather than after minutes of setting up."""
    variables = {"SYNCSHIM_POLICY": policy, "SYNCSHIM_PLUGINS": plugin_list(plugins)}
    command = ["/bin/true"]
    if via == SECCOMP:
        command = [str(installation.tool()), "run", "--via", via, "-q", *command]
    else:
        # By name, since LD_PRELOAD cannot hold a path with a space.
        variables["LD_PRELOAD"] = installation.library().name
        variables["LD_LIBRARY_PATH"] = ":".join(
            filter(None, (str(installation.library().parent), os.environ.get("LD_LIBRARY_PATH")))
        )
    result = subprocess.run(
        command, env=steps.base_environment() | variables, capture_output=True, check=False
    )
    if result.returncode:
        said = result.stderr.decode(errors="replace").strip().removeprefix("syncshim: ")
        raise UserError(said or "a program dies as it loads the library and the plug-ins")
