"""Cancellation, locks across fork and signals, small stacks, and races for a descriptor."""

import subprocess

import pytest
from support import shim
from support.build import LIBRARY, program

COUNTED = ["fork_while_writing", "signal_storm", "small_stack", "number_race"]


def scenario(name):
    return [program("hazards/threads"), name]


@pytest.mark.parametrize("name", ["cancellation", *COUNTED])
def test_scenario_holds_on_bare_libc(name, scratch):
    assert shim.bare(scenario(name), cwd=scratch).stderr == ""


def test_a_cancelled_thread_ends_and_holds_no_lock(under):
    assert under(scenario("cancellation")).dump.asked("fsync") >= 30


@pytest.mark.parametrize("name", COUNTED)
def test_no_deadlock_and_no_write_goes_uncounted(name, under):
    result = under(scenario(name))
    assert result.dump.asked("pwrite") == int(result.stdout)


def test_threads_racing_for_a_number_keep_their_own_files(scratch):
    dump = shim.run(scenario("number_race"), "noop@a", cwd=scratch).dump
    assert [dump.on_file(name, "pwrite") for name in "abcd"] == [5000] * 4


@pytest.mark.parametrize("name", COUNTED)
def test_the_trace_has_a_whole_row_for_each_write(name, scratch):
    result = shim.run(scenario(name), "noop", cwd=scratch, trace=True)
    assert sum(row["call"] == "pwrite" for row in result.trace) == int(result.stdout)
    assert all(None not in row and None not in row.values() for row in result.trace)


def test_thread_local_storage_is_small():
    """glibc takes it out of every thread's stack."""
    headers = subprocess.check_output(["readelf", "-lW", LIBRARY], text=True).splitlines()
    assert any(line.split()[:1] == ["LOAD"] for line in headers)
    assert sum(int(line.split()[5], 16) for line in headers if line.split()[:1] == ["TLS"]) <= 1024
