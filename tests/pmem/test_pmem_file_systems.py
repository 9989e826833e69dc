"""ext4 and XFS, with and without DAX, in a guest: a full disk, and the program's own mapping."""

import json
import shlex

import pytest
from pmem_support import COPY, FLUSH, python, step
from support.dump import Dump
from support.guest import running
from syncshim.crashtest.shell import LIBRARY

pytestmark = pytest.mark.long

SYSTEMS = {
    "ext4 with DAX": ("mkfs.ext4 -qF -b 4096", "dax=always", "dax"),
    "ext4": ("mkfs.ext4 -qF -b 4096", "dax=never", "mapped"),
    "XFS with DAX": ("mkfs.xfs -qf -m reflink=0", "dax=always", "dax"),
    "XFS": ("mkfs.xfs -qf -m reflink=1", "dax=never", "mapped"),
}

FULL = """
    holes = create(size=0); ftruncate(holes, 32 * MIB); commit(holes)
    shared = create("shared.dat", 16 * MIB); commit(shared)
    libc.ioctl(create("clone", 0), 0x40049409, shared)  # FICLONE, where there is one
    filler = create("filler", 0)
    posix_fallocate(filler, 0, statvfs(".").f_bfree * PAGE - 24 * MIB)
    refused = 0
    for fd, size in (shared, 4 * MIB), (holes, 32 * MIB), (shared, 16 * MIB):
        for at in range(0, size, 16 * PAGE):
            try:
                written = pwrite(fd, page * 16, at)
                assert pread(fd, written, at) == b"p" * written
            except OSError as error:
                assert error.errno == errno.ENOSPC
                refused += 1
    assert refused
"""

OWN_MAPPING = """
    fd = create(size=0); ftruncate(fd, MIB); own = mmap.mmap(fd, 0); own.flush()
    for i in range(10):
        own[i * PAGE] = 1; own.flush()
    ftruncate(fd, 10); own.flush(); own.flush()
"""


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    modules = ("nd_pmem", "nd_e820", "xfs")
    with running(tmp_path_factory.mktemp("guest"), modules, "memmap=384M!512M") as started:
        started.must("until [ -e /dev/pmem0 ]; do sleep 0.1; done; mkdir /run/pmem")
        yield started


@pytest.fixture(params=SYSTEMS.values(), ids=list(SYSTEMS))
def mode(request, guest):
    mkfs, options, expected = request.param
    guest.must(
        f"{mkfs} /dev/pmem0 && mount -t {mkfs.split()[0][5:]} -o {options} /dev/pmem0 /run/pmem"
    )
    yield expected
    guest.must("umount /run/pmem")


def run(guest, code):
    settings = [f"LD_PRELOAD={LIBRARY}", "SYNCSHIM_POLICY=pmem@*.dat", "SYNCSHIM_STATS=/run/d.json"]
    guest.must(shlex.join(["env", "-C", "/run/pmem", *settings, *python(code)]))
    return Dump(json.loads(guest.must("cat /run/d.json")))


def test_a_full_disk_gives_enospc(guest, mode):
    dump = run(guest, FULL)
    assert step(dump)["labels"]["mode"] == mode
    assert dump.issued(COPY) > 50 and dump["rules"][0]["passed"]["sparse"] > 0


def test_msync_is_replaced_only_on_dax(guest, mode):
    dump = run(guest, OWN_MAPPING)
    assert (dump.issued(FLUSH), dump.issued("msync")) == ((11, 2) if mode == "dax" else (0, 13))
