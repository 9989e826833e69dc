"""io_uring through liburing, and kernel AIO: counted, their syncs dropped, or refused."""

import errno
import json
import os
import sys
from pathlib import Path

import pytest
from support import shim, strace
from support.build import TOOL, program
from support.dump import READS, WRITES

SUBMISSIONS = program("hazards/submissions")
ROUNDS, PAGE = 40, 4096
REFUSED = f"-{errno.ENOSYS} -{errno.ENOSYS}\n"
PLUG_IN = """
#include <liburing.h>
int use_ring(void)
{
    struct io_uring ring;
    int error = io_uring_queue_init(4, &ring, 0);
    if (error)
        return error;
    io_uring_prep_nop(io_uring_get_sqe(&ring));
    return io_uring_submit(&ring);
}
"""
HOST = """
import _ctypes, ctypes, mmap, os, sys
for _ in range(2):
    plugin = ctypes.CDLL("./plugin.so", getattr(os, sys.argv[1]))
    print(plugin.use_ring())
    _ctypes.dlclose(plugin._handle)
    in_its_place = [mmap.mmap(-1, 4096) for _ in range(64)]
"""
each_route = pytest.mark.parametrize("route", ["ring", "long_entries", "aio"])


@pytest.fixture(scope="module", autouse=True)
def both_are_offered():
    if shim.bare([SUBMISSIONS, "setup"]).stdout != "0 0\n":
        pytest.skip("this kernel does not offer both io_uring and AIO")


@each_route
def test_requests_are_counted_but_not_timed(route, scratch):
    dump = shim.run([SUBMISSIONS, route], cwd=scratch).dump
    assert dump["calls"] == dump["issued"]
    assert dump.on_file("file", *WRITES, field="bytes") == ROUNDS * 3 * PAGE
    assert dump.asked(*READS) == dump.asked("fsync") == dump.asked("fdatasync") / 2 == ROUNDS
    assert dump["untimed"] == {
        "reads": ROUNDS,
        "writes": 2 * ROUNDS,
        "bytes_written": 3 * ROUNDS * PAGE,
        "syncs": 3 * ROUNDS,
    }
    assert dump["calls"]["fsync"]["total_ns"] == 0 and "p50_ns" not in dump["calls"]["fsync"]
    assert [each["count"] for each in dump["diagnostics"]] == [1]
    assert dump.warns("counted, but not timed") and dump["durability"] == "yes"

    (scratch / "dump.json").write_text(json.dumps(dump))
    assert "asynchronous syncs: 120" in shim.tool("stats", scratch / "dump.json").stdout


@each_route
@pytest.mark.parametrize(
    "rules, issued", [("noop", [0, 0]), ("noop:calls=fsync", [0, 80]), ("noop@other", [40, 80])]
)
def test_noop_drops_the_syncs_that_it_selects(route, rules, issued, scratch):
    dump = shim.run([SUBMISSIONS, route], rules, cwd=scratch).dump
    assert [dump.issued("fsync"), dump.issued("fdatasync")] == issued
    assert dump["rules"][0]["rewritten"] == 3 * ROUNDS - sum(issued)


@pytest.mark.parametrize("rules, reached", [("pass", ROUNDS), ("noop", 0)])
def test_strace_sees_which_syncs_aio_gets(rules, reached, scratch):
    witness = strace.prefix(scratch / "log", ["io_submit"], shim.settings(rules))
    shim.bare([*witness, "-v", SUBMISSIONS, "aio"], cwd=scratch)
    text = (scratch / "log").read_text()
    assert [text.count(word) for word in ("CMD_FSYNC", "CMD_FDSYNC", "RWF_DSYNC")] == [reached] * 3


@pytest.mark.parametrize("rules, reached", [("pass", 3 * ROUNDS), ("noop", 0)])
def test_the_ring_shows_which_syncs_the_kernel_got(rules, reached, scratch):
    assert shim.run([SUBMISSIONS, "ring"], rules, cwd=scratch, stats=False).stdout == f"{reached}\n"


def test_the_program_cannot_tell(under, scratch):
    under([SUBMISSIONS, "ring"])
    under([SUBMISSIONS, "aio"])
    mistakes = [SUBMISSIONS, "mistakes"]
    assert under(mistakes).stdout == shim.bare(mistakes, cwd=scratch).stdout


def test_a_sync_that_signals_stays_until_events_are_read_through_us(scratch):
    dump = shim.run([SUBMISSIONS, "event_fd"], "noop", cwd=scratch).dump
    assert (dump.asked("fsync"), dump.issued("fsync")) == (3, 1)


@pytest.mark.parametrize("scope", ["RTLD_GLOBAL", "RTLD_LOCAL"])
@pytest.mark.parametrize("name", [b"liburing.so.2", b"libownur.so.2"])
def test_a_plug_in_may_bring_liburing_and_be_unloaded(name, scope, scratch):
    found = shim.bare(["cc", "-print-file-name=liburing.so.2"]).stdout.strip()
    (scratch / name.decode()).write_bytes(Path(found).read_bytes().replace(b"liburing.so.2", name))
    (scratch / "plugin.c").write_text(PLUG_IN)
    build = f"cc -shared -fPIC plugin.c ./{name.decode()} -Wl,-rpath,$ORIGIN -o plugin.so"
    shim.bare(build.split(), cwd=scratch)
    assert shim.run([sys.executable, "-c", HOST, scope], cwd=scratch).stdout == "1\n1\n"


@pytest.mark.parametrize("route", ["registered", "entering"])
def test_requests_that_cannot_be_followed_are_warned_of(route, scratch):
    dump = shim.run([SUBMISSIONS, route], cwd=scratch).dump
    assert dump.warns("cannot follow") and dump.asked("fsync") == 0
    assert dump["durability"] == "unknown"


@pytest.mark.parametrize(
    "rules, flags, issued", [("pass", 0, 2), ("noop", 0, 0), ("sync_file_range", os.RWF_DSYNC, 2)]
)
def test_only_noop_takes_the_sync_out_of_a_write(rules, flags, issued, scratch):
    """Other policies open the file without O_DSYNC too, and the request must make up for it."""
    result = shim.run([SUBMISSIONS, "synchronous"], rules, cwd=scratch)
    assert int(result.stdout) == flags
    assert (result.dump.asked("fdatasync"), result.dump.issued("fdatasync")) == (2, issued)


def test_a_descriptor_that_the_ring_closed_is_forgotten(scratch):
    assert shim.run([SUBMISSIONS, "closing"], "noop", cwd=scratch).dump.asked("fsync") == 0


def test_a_live_run_follows_the_rules_of_the_moment(scratch):
    script = f'{TOOL} set $$ noop && exec "$@"'
    command = ["sh", "-c", script, "sh", SUBMISSIONS, "ring"]
    assert shim.run(command, cwd=scratch, env={"SYNCSHIM_LIVE": "1"}).stdout.split()[-1] == "0"


def test_doctor_leaves_the_requests_out_of_its_comparison(scratch):
    result = shim.tool("doctor", SUBMISSIONS, "ring", cwd=scratch, check=False)
    assert result.returncode == 1 and "--refuse-async" in result.stdout
    assert "got 0 syncs and 0 bytes; the library issued 0 and 0" in result.stdout


def test_refusing():
    command = [SUBMISSIONS, "setup"]
    assert shim.tool("run", "--refuse-async", *command).stdout == REFUSED
    for value, output in [("refuse", REFUSED), ("allow", "0 0\n"), ("", "0 0\n")]:
        assert shim.run(command, env={"SYNCSHIM_ASYNC_IO": value}, stats=False).stdout == output
    result = shim.run(command, env={"SYNCSHIM_ASYNC_IO": "no"}, check=False)
    assert result.returncode == 125 and "SYNCSHIM_ASYNC_IO" in result.stderr


def test_a_probe_finds_only_what_is_there():
    probe = program("hazards/probe")
    absent, present = shim.run([probe]), shim.run([probe, "liburing.so.2"])
    assert absent.stdout == shim.bare([probe]).stdout == "0000010" and not absent.dump["warnings"]
    assert present.stdout == "0001101" and present.dump["unseen"] == ["io_uring"]
