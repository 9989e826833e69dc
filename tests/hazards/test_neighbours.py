"""Sharing a process with allocators, sanitizers, other preloads and a seccomp filter."""

import signal
import subprocess

import pytest
from support import shim
from support.act import act
from support.build import LIBRARY, program, system_library

SCRIPT = "create file commit 2 fork commit 3 join exec"
ORDERS = pytest.mark.parametrize("order", ["{other} {ours}", "{ours} {other}"], ids=["1st", "2nd"])


def preload(order, other):
    return {"LD_PRELOAD": order.format(other=other, ours=LIBRARY)}


def six_commits(build="act"):
    return act(SCRIPT, *act("open file commit 1", build=build), build=build)


@ORDERS
@pytest.mark.parametrize("allocator", ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_an_allocator_that_calls_us_at_start_up(allocator, order, under):
    result = under(six_commits(), env=preload(order, system_library(allocator)))
    assert (result.stderr, result.dump.on_file("file", "fsync")) == ("", 6)


@ORDERS
def test_calls_from_constructors_and_destructors_are_counted(order, under):
    dump = under(act(""), env=preload(order, program("hazards/libearly.so"))).dump
    assert (dump.on_file("early", "fsync"), dump.on_file("late", "fsync")) == (1, 1)


@ORDERS
def test_calls_from_constructors_and_destructors_are_governed(order, scratch):
    env = preload(order, program("hazards/libearly.so"))
    result = shim.run(act(""), "noop", cwd=scratch, env=env, strace=["fsync"])
    assert (scratch / "early").exists() and (scratch / "late").exists()
    assert result.syscalls == []


@ORDERS
def test_libfaketime_still_works_and_does_not_bend_our_clock(order, under):
    env = preload(order, system_library("faketime/libfaketime.so.1"))
    env["FAKETIME"] = "2001-02-03 04:05:06"  # A clock that stands still.
    # libfaketime removes its shared memory only if its first process returns from main.
    result = under(act("create file commit 2 fork exec date +%F join"), env=env)
    assert (result.stdout, result.dump.on_file("file", "fsync")) == ("2001-02-03\n", 2)
    assert 0 < result.dump["elapsed_ns"] < 120e9


@ORDERS
def test_address_sanitizer(order, under):
    needed = shim.bare(["ldd", program("hazards/act_asan")]).stdout
    runtime = next((word for word in needed.split() if "/libasan" in word), "")
    env = preload(order, runtime) | {"ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    result = under(six_commits("act_asan"), env=env)
    assert (result.stderr, result.dump.on_file("file", "fsync")) == ("", 6)


@pytest.mark.parametrize("second", ["the same file", "a copy"])
def test_listed_twice_counts_once(second, under, scratch):
    copy = scratch / "libsyncshim-copy.so"
    copy.write_bytes(LIBRARY.read_bytes())
    other = copy if second == "a copy" else LIBRARY
    dump = under(six_commits(), env=preload("{ours} {other}", other)).dump
    assert (dump.asked("fsync"), dump.asked("pwrite"), dump["processes"]) == (6, 6, 2)


@pytest.mark.parametrize(
    "rules, own_calls",
    [
        ("pass", []),
        ("noop", []),
        ("fdatasync", []),
        ("noop@elsewhere", []),
        ("sync_file_range", ["sync_file_range"]),
        ("fadvise", ["fadvise64"]),
    ],
)
@pytest.mark.parametrize("stats", [True, False], ids=["stats", "no-stats"])
def test_plain_paths_make_no_new_kind_of_system_call(rules, own_calls, stats, scratch):
    # Only the end of a run with statistics needs more, so another process outlives the sandbox.
    command = ["sh", "-c", '"$@"; exit 0', "sh", program("hazards/sandbox"), *own_calls]
    result = shim.run(command, rules, cwd=scratch, stats=stats)
    assert result.stdout == "done\n"
    assert not stats or result.dump.asked("fsync") == 101


def test_a_sandboxed_program_ends_as_it_would(scratch):
    assert shim.run([program("hazards/sandbox")], "noop", cwd=scratch, stats=False).returncode == 0


def test_the_sandbox_does_catch_a_new_kind_of_call(scratch):
    result = shim.run(
        [program("hazards/sandbox")], "fadvise", cwd=scratch, stats=False, check=False
    )
    assert result.returncode == -signal.SIGSYS


def test_the_library_needs_libc_alone():
    dynamic = subprocess.check_output(["readelf", "-d", LIBRARY], text=True).splitlines()
    needed = [line.split()[-1] for line in dynamic if "(NEEDED)" in line]
    assert [name for name in needed if not name.startswith("[ld-linux")] == ["[libc.so.6]"]
