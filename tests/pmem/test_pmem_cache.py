"""Mappings outlive their descriptors, and the program must not notice."""

import pytest
from pmem_support import COPY, run, step


def test_a_recycled_segment_is_mapped_once(medium):
    code = """
        close(create("0.dat"))
        for i in range(10):
            fd = open(f"{i}.dat", O_RDWR); commit(fd); close(fd); rename(f"{i}.dat", f"{i + 1}.dat")
    """
    dump = run(code, medium).dump
    assert dump.issued(COPY) == 10 and step(dump)["figures"]["mappings_made"] == 1


def test_the_cache_is_bounded(medium):
    code = """
        for i in range(40):
            fd = create(f"{i}.dat"); commit(fd); close(fd)
        assert len(mapped()) == 16  # a small file takes 1 MiB of address space
    """
    assert run(code, medium, "pmem:cache=16M@*.dat").dump.issued(COPY) == 40


def test_more_files_than_the_cache_has_entries(medium):
    code = """
        for i in range(1100):
            fd = open(f"{i}.dat", O_RDWR | O_CREAT, 0o644); write(fd, b"old"); pwrite(fd, b"new", 0)
            assert pread(fd, 9, 0) == b"new"
            close(fd)
        assert len(mapped()) == 1024
    """
    assert run(code, medium, "pmem:cache=4G@*.dat").dump.issued(COPY) == 1100


REMOVALS = {
    "unlink": "close(fd); unlink('f.dat')",
    "unlink while open": "unlink('f.dat'); commit(fd); close(fd)",
    "rename over it": "close(fd); rename('g.dat', 'f.dat')",
    "by another process": "close(fd); in_child(lambda: unlink('f.dat')); pwrite(other, page, MIB)",
}


@pytest.mark.parametrize("removal", REMOVALS.values(), ids=REMOVALS)
def test_a_deleted_file_is_not_pinned(medium, removal):
    code = "other = create('g.dat'); fd = create(); commit(fd); assert mapped()\n"
    assert run(code + f"{removal}; assert not mapped()", medium).dump.issued(COPY) == 1


LOCKS = {
    "flock": "fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)",
    "OFD": "fcntl.fcntl(fd, fcntl.F_OFD_SETLK, bytes([fcntl.F_WRLCK]) + bytes(31))",
}


@pytest.mark.parametrize("lock", LOCKS.values(), ids=LOCKS)
def test_close_releases_a_lock(medium, lock):
    code = f"""
        fd = create(); commit(fd); {lock}; commit(fd); close(fd)
        fd = open("f.dat", O_RDWR); {lock}; commit(fd); close(fd)
        fd = open("f.dat", O_RDWR); {lock}
    """
    assert run(code, medium).dump.issued(COPY) == 3


@pytest.mark.parametrize("when", ["fchmod(fd, 0o755); commit(fd); close(fd)", "close(fd)"])
def test_a_patched_program_can_be_run(scratch, when):
    code = f"""
        fd = create(); commit(fd); pwrite(fd, b"#!/bin/sh\\nexit 7\\n", 0); {when}
        stat("f.dat").st_mode & 1 or chmod("f.dat", 0o755)
        assert waitpid(posix_spawn("./f.dat", ["f.dat"], environ), 0)[1] == 7 << 8
    """
    assert run(code, scratch).dump.issued(COPY) >= 2


@pytest.mark.parametrize("end", ["close(fd); kill(getpid(), 9)", "_exit(0)"])
def test_the_modification_time_moves(medium, end):
    code = f"""
        import time
        child = fork()
        if child == 0:
            fd = create(); commit(fd); time.sleep(0.05); close(create("later")); commit(fd); {end}
        waitpid(child, 0)
        assert stat("f.dat").st_mtime_ns >= stat("later").st_mtime_ns
    """
    assert run(code, medium).dump.issued(COPY) == 2


def test_a_time_that_the_program_set_stays(medium):
    run("fd = create(); commit(fd); utime(fd, (5, 7)); close(fd)", medium)
    assert (medium / "f.dat").stat().st_mtime == 7
