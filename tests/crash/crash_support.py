"""Runs `syncshim crashtest`, and reads its JSON."""

import json
import subprocess
from pathlib import Path

import psutil
from disk.disk_support import has_ended
from support import build, shim
from support.processes import wait_until

JOURNAL = str(Path(__file__).with_name("journal.workload"))
COMMAND = [str(build.TOOL), "crashtest"]


def crashtest(*arguments, under=(), cwd=None, **env):
    command, variables = [*under, *COMMAND, *arguments], shim.clean_environment() | env
    return subprocess.run(
        command, env=variables, cwd=cwd, capture_output=True, text=True, timeout=3600
    )


def report(*arguments, status=0, **options):
    done = crashtest("--json", "--seed=1", *arguments, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def variants(*arguments, **options):
    return {variant["label"]: variant for variant in report(*arguments, **options)["variants"]}


def assert_safe(variant):
    assert variant["acknowledged"] > 0
    summary = (variant["lost"], variant["corrupt"], variant["verdict"])
    assert summary == (0, 0, "no loss seen"), variant


def every_nth(directory):
    source, plugin = build.ROOT / "examples/plugins/every_nth.c", directory / "every_nth.so"
    shim.bare(["cc", "-shared", "-fPIC", f"-I{build.ROOT}/include", source, "-o", plugin])
    return plugin


def interrupted(arguments, cuts, number, scratch):
    """Send a signal after so many cuts, and see that no process, device or file is left.

    Return the status, the table, and the saved JSON.
    """
    work, saved = scratch / "work", scratch / "saved.json"
    work.mkdir()
    command, pipe = [*COMMAND, "-o", saved, *arguments], subprocess.PIPE
    env = shim.clean_environment() | {"TMPDIR": str(work)}
    with subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, text=True) as run:
        said = ""
        while f"[{cuts}/" not in said:
            line = run.stderr.readline()
            assert line, said
            said += line
        children = psutil.Process(run.pid).children(recursive=True)
        disks = [place for child in children for place in _places_of_disk(child)]
        run.send_signal(number)
        table, _ = run.communicate()
    assert children and bool(disks) == ("modelled disk" in said)
    wait_until(lambda: all(map(has_ended, children)), "its processes to end")
    assert not [place for place in disks if place.exists()]
    assert not list(work.iterdir())
    return run.returncode, table, json.loads(saved.read_text())


def _places_of_disk(process):
    try:
        if process.name() != "nbdfuse":
            return []
        directory = Path(process.cmdline()[-1]).parent
    except psutil.NoSuchProcess:
        return []
    loop = f"loop{directory.name.split('-')[2]}"
    return [directory, Path("/dev", loop), Path("/sys/block", loop)]
