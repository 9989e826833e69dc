"""With glibc, writes through streams are counted and governed like others."""

import pytest
from support import shim
from support.build import LIBRARY, OWN_SLOT, program
from support.dump import WRITES

STREAMS = program("hazards/streams")
ROUTES = "functions wide stdout stderr exit fork dprintf reads seeks short cancelled".split()


@pytest.mark.parametrize("route", ROUTES)
def test_the_counts_equal_straces(route, scratch):
    result = shim.run([STREAMS, route], cwd=scratch, strace=["write"])
    calls = [call.result for call in result.syscalls if call.path == str(scratch / "file")]
    counted = [result.dump.on_file("file", "write", field=f) for f in ("count", "errors", "bytes")]
    assert calls and counted == [len(calls), calls.count(-1), sum(n for n in calls if n > 0)]
    assert result.dump["warnings"] == []


def test_the_program_cannot_tell(under, scratch):
    for route in ROUTES:
        shim.bare([STREAMS, route], cwd=scratch)
        expected = (scratch / "file").read_bytes()
        under([STREAMS, route])
        assert (scratch / "file").read_bytes() == expected, route
        assert (scratch / "without-statistics/file").read_bytes() == expected, route


@pytest.mark.parametrize("stats", [True, False])
def test_a_policy_fails_a_write_of_a_stream(stats, scratch):
    command = ["sh", "-c", "seq 3 >file"]
    rules = "fail:p=1,errno=ENOSPC,calls=write@file"
    result = shim.run(command, rules, cwd=scratch, stats=stats, check=False)
    assert result.returncode == 1 and "No space left on device" in result.stderr
    assert (scratch / "file").read_bytes() == b""


def test_a_write_that_failed_is_not_made_again_by_fclose(scratch):
    shim.run([STREAMS, "failing"], "fail:calls=write,times=1@file", cwd=scratch)
    assert (scratch / "file").read_bytes() == b""


@pytest.mark.parametrize("route, holds", [("stdout", True), ("seeks", True), ("reads", False)])
def test_sort_holds_the_writes_of_a_stream_that_cannot_read(route, holds, scratch):
    figures = shim.run([STREAMS, route], "sort", cwd=scratch).dump.figures("sort")
    assert (figures["writes_held"] > 1) == holds


@pytest.mark.parametrize("route", ["stdout", "seeks"])
def test_a_slot_that_is_taken_is_left_alone(route, scratch):
    env = {"LD_PRELOAD": f"{LIBRARY}:{OWN_SLOT}"}
    dump = shim.run([STREAMS, route], "sort", cwd=scratch, env=env).dump
    assert dump.on_file("file", "write") == 1  # the one that fills it


def test_unseen_writes_are_warned_of(scratch):
    env = {"LD_PRELOAD": f"{LIBRARY}:{OWN_SLOT}"}
    dump = shim.run([program("hazards/bypass"), "stdio"], cwd=scratch, env=env).dump
    assert dump.codes() == ["stdio"] and dump.asked(*WRITES) == 2


def test_libcs_pages_keep_their_protection():
    def layout(result):
        rows = [line.split() for line in result.stdout.splitlines() if "/libc.so" in line]
        return [row[1:3] for row in rows]

    command = ["cat", "/proc/self/maps"]
    assert layout(shim.run(command)) == layout(shim.bare(command)) != []


def test_only_a_run_that_needs_writes_changes_libc():
    def changes(rules, stats):
        calls = shim.run(["true"], rules, stats=stats, strace=["mprotect"]).syscalls
        return sum("PROT_WRITE" in call.text for call in calls)

    assert [changes("pass", False), changes("noop", False)] == [0, 0]
    assert [changes("pass", True), changes("pace:rate=1G", False)] == [1, 1]
