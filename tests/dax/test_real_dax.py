"""The pmem policy on real DAX: ext4 on memory that a guest's kernel takes for persistent."""

import json
import shlex
import tempfile

import pytest

from support import build
from support.dump import Dump
from support.guest import running
from syncshim import workload
from syncshim.crashtest.database import Database, numbers
from syncshim.crashtest.shell import LIBRARY, MOUNT_POINT
from syncshim.crashtest.witness import Witness

ROUNDS = 200
PAGE = 8192

# A file's first sync is always real, so the part that is watched begins after it, at getppid.
OVERWRITE = f"""
import os
fd = os.open("{MOUNT_POINT}/log", os.O_RDWR)
def commit(n):
    os.pwrite(fd, bytes([n]) * {PAGE}, n * {PAGE})
    os.fdatasync(fd)
commit(0)
os.getppid()
for n in range(1, {ROUNDS} + 1):
    commit(n)
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    directory = tmp_path_factory.mktemp("guest")
    with running(directory, ("nd_pmem", "nd_e820"), "memmap=384M!512M") as started:
        started.must(f"until [ -e /dev/pmem0 ]; do sleep 0.1; done; mkdir {MOUNT_POINT}")
        yield started


@pytest.fixture
def mount(guest):
    guest.must("mkfs.ext4 -qF -b 4096 /dev/pmem0")

    def again(dax="always"):
        guest.must(f"mount -o dax={dax} /dev/pmem0 {MOUNT_POINT}")

    yield again
    if not guest.run(["mountpoint", MOUNT_POINT]).status:
        guest.end_everything()


def mode(dump):
    return dump["rules"][0]["steps"][0]["labels"]["mode"]


def overwrite(guest, policy):
    """Returns the dump, and the writes and syncs that strace saw in the steady state."""
    settings = [f"LD_PRELOAD={LIBRARY}", f"SYNCSHIM_POLICY={policy}", "SYNCSHIM_STATS=/run/d.json"]
    command = ["env", *settings, "/usr/bin/python3", "-ISB", "-c", OVERWRITE]
    guest.must(
        f"dd if=/dev/zero of={MOUNT_POINT}/log bs={PAGE} count={ROUNDS + 1} conv=fsync; "
        f"strace -y -o /run/trace -e 'trace=/sync|pwrite|getppid' {shlex.join(command)}"
    )
    steady = guest.must("sed '0,/^getppid/d' /run/trace").splitlines()
    calls = [line.partition("(")[0] for line in steady if "(" in line and "/run/d.json" not in line]
    return Dump(json.loads(guest.must("cat /run/d.json"))), calls


def test_overwrites_make_no_system_call(guest, mount):
    mount()
    dump, calls = overwrite(guest, "pmem@log")
    assert (mode(dump), dump["durable"]) == ("dax", True)
    assert calls == []
    assert dump.issued("pmem_drain") >= ROUNDS

    guest.end_everything()
    mount("never")
    pages = guest.must(f"od -An -v -tu1 -w{PAGE} {MOUNT_POINT}/log | awk '{{ print $1, $NF }}'")
    assert pages.splitlines() == [f"{n} {n}" for n in range(ROUNDS + 1)]


def test_strace_sees_the_calls_without_the_policy(guest, mount):
    mount()
    assert overwrite(guest, "pass")[1] == ["pwrite64", "fdatasync"] * ROUNDS


def test_the_same_device_without_dax_keeps_its_syncs(guest, mount):
    mount("never")
    dump, calls = overwrite(guest, "pmem@log")
    assert (mode(dump), dump["durable"]) == ("mapped", True)
    assert calls.count("fdatasync") == ROUNDS


def test_postgresql_commits_and_recovers(guest, mount, monkeypatch):
    monkeypatch.setenv("SYNCSHIM_WORKLOADS", str(build.ROOT / "examples/workloads"))
    pgbench = workload.load("pgbench").configured({"scale": "1"}, {"shared_buffers": "32MB"})
    database = Database(guest, pgbench, "pmem@class=wal")
    bare = database.bare()
    mount()
    bare.make_directories()
    bare.step("setup")

    with tempfile.TemporaryFile() as file:
        witness = Witness(guest, file)
        database.launch(witness)
        witness.listen(600, lambda: database.acknowledged(witness.lines()) >= ROUNDS)
        acknowledged = numbers(witness.lines().decode())
    dump = Dump(database.statistics() or {})
    guest.end_everything()
    assert (mode(dump), dump["durable"]) == ("dax", True)
    assert dump.in_class("wal", "fdatasync") >= ROUNDS
    assert dump.issued("pmem_drain") >= ROUNDS
    assert dump.issued("fdatasync") < 10

    mount()
    bare.make_directories()
    bare.step("start")
    assert len(acknowledged) >= ROUNDS and acknowledged <= numbers(bare.step("committed"))
    bare.step("check")
