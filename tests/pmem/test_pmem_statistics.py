"""The shortcut's statistics: counts are exact, times are sampled, and the dump says so."""

import pytest
from pmem_support import COPY, DRAIN, FORCE, python
from support import shim

WORK = """
import threading
fd = create(); other = create("g.dat", flags=O_RDWR | O_SYNC)
log = create("h.dat", flags=O_RDWR | O_DSYNC)
def work():
    for turn in range(1500):
        commit(fd)
        pwrite(other, page[: 1 + turn], PAGE); pwrite(log, page, PAGE); fsync(log)
work()
rename("f.dat", "i.dat"); work()
libc.prctl(15, b"renamed"); work()
in_child(work)
threads = [threading.Thread(target=work) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
"""


def run(code, cwd, rules="pmem@*.dat", **options):
    return shim.run(python(code), rules, cwd=cwd, env=FORCE, **options).dump


def figures(dump):
    groups = {("all", ""): dump} | {("file", row["path"]): row for row in dump["files"]}
    for kind in "classes", "roles":
        groups |= {(kind, name): group for name, group in dump[kind].items()}
    return {
        (*key, view, call): each
        for key, group in groups.items()
        for view in ("calls", "issued")
        for call, each in group[view].items()
        if call in ("pwrite", "fsync", "fdatasync", COPY, DRAIN)
    }


def counts(dump):
    return {
        key: (each["count"], each["bytes"], each["errors"], "histogram" in each)
        for key, each in figures(dump).items()
    }


@pytest.mark.parametrize("drain", ["write", "sync"])
def test_it_counts_as_the_long_way_does(medium, drain):
    def dump(**options):
        for old in medium.iterdir():
            old.unlink()
        return run(WORK, medium, f"pmem:drain={drain}@*.dat", **options)

    sampled, traced = dump(), dump(trace=True)
    assert "times_sampled" in sampled.codes() and "times_sampled" not in traced.codes()
    assert sampled.asked("pwrite") == 6 * 1500 * 3
    assert counts(sampled) == counts(traced)
    assert sampled["rules"][0]["rewritten"] == traced["rules"][0]["rewritten"]
    for key, each in figures(sampled).items():
        if bins := each.get("histogram"):
            assert sum(count for _, count in bins) == each["count"], key
            least = sum(ns * count for ns, count in bins)
            assert least <= each["total_ns"] <= least * 33 / 32 and bins[-1][0] <= each["max_ns"]
    times = [row["calls"].get("pwrite", {}).get("total_ns", 0) for row in sampled["files"]]
    assert sum(times) == sampled.asked("pwrite", field="total_ns")


def test_a_short_run_is_timed_in_full(medium):
    dump = run("commit(create(), 400)", medium)
    assert (dump.issued(COPY), dump.issued(DRAIN)) == (400, 800)
    assert "times_sampled" not in dump.codes()


def test_a_killed_writer_loses_no_count(medium):
    code = """
    fd = create()
    if fork() == 0:
        commit(fd, 20000); kill(getpid(), signal.SIGKILL)
    wait()
    """
    dump = run(code, medium)
    assert (dump.asked("pwrite"), dump.asked("fdatasync")) == (20000, 20000)
    assert dump.issued(COPY, field="bytes") == 20000 * 4096
    (said,) = (each for each in dump["diagnostics"] if each["code"] == "times_sampled")
    assert 38000 < said["count"] < 39000 and said["subject"] == "pmem@*.dat"
