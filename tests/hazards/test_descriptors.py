"""Descriptors never seen opened, stale ones, our own, modes, vfork and record locks."""

import shlex
from pathlib import Path

import pytest
from support import shim, strace
from support.act import act
from support.build import program
from support.dump import Dump

STALE = (
    "close fclose syscall closedir dup2 syscall_dup3 freopen "
    "close_range syscall_close_range closefrom"
).split()

# The syncs that each scenario of descriptors.c makes on "old" and on "new".
SCENARIOS = {
    "duplicates": (0, 7),
    "inherited": (0, 1),
    "inherited_dsync": (0, 1),
    "inherited_wronly": (0, 1),
    "over_a_socket": (1, 1),
    **{f"stale_{way}": (1, 1) for way in STALE},
    "stale_pclose": (1, 1),
    "modes": (0, 0),
    "none_of_ours": (1, 1),
    "none_to_spare": (0, 1),
    "after_vfork": (1, 1),
    "after_posix_spawn": (1, 1),
    "record_lock": (0, 3),
    "open_file_locks": (0, 6),
}


def scenario(name):
    return [program("hazards/descriptors"), name]


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario_holds_on_bare_libc(name, scratch):
    assert shim.bare(scenario(name), cwd=scratch).stderr == ""


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_sync_is_counted_for_its_own_file(name, under):
    dump = under(scenario(name)).dump
    counted = tuple(dump.on_file(file, "fsync", "fdatasync") for file in ("old", "new"))
    assert counted == SCENARIOS[name]


@pytest.mark.parametrize("stats", [True, False], ids=["stats", "no-stats"])
@pytest.mark.parametrize("governed", ["old", "new"])
@pytest.mark.parametrize("name", [name for name in SCENARIOS if name != "inherited_dsync"])
def test_each_sync_follows_its_own_files_rule(name, governed, stats, scratch):
    rules = f"noop@{governed}"
    result = shim.run(scenario(name), rules, cwd=scratch, strace=strace.SYNCS, stats=stats)
    reached = [Path(call.path).name for call in result.syscalls if call.result == 0]
    old, new = SCENARIOS[name]
    assert reached == (["new"] * new if governed == "old" else ["old"] * old)


def test_a_file_that_a_shell_redirects_is_governed(under):
    command = shlex.join(map(str, act("use 7 commit 3")))
    assert under(["sh", "-c", f"exec 7<>log; {command}"]).dump.on_file("log", "fsync") == 3


def test_a_synchronous_descriptor_from_outside_the_run_gets_a_warning(scratch):
    launcher = (
        "import os, sys;"
        "os.dup2(os.open('outside', os.O_RDWR | os.O_CREAT | os.O_DSYNC), 9);"
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    variables = [f"{k}={v}" for k, v in shim.settings("noop", scratch / "dump.json").items()]
    command = ["/usr/bin/python3", "-c", launcher, "env", *variables, *act("use 9 write 1")]
    shim.bare(command, cwd=scratch)
    assert Dump.read(scratch / "dump.json").warns("inherited")
