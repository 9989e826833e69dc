"""Rare things that programs and users do, each of which could meet the library's own machinery."""

import os
import sys

import pytest
from support import shim
from support.act import act


def python(script):
    return [sys.executable, "-c", "import ctypes, fcntl, mmap, os, signal\n" + script]


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/stderr", "/dev/fd/1", "fifo"])
def test_a_trace_must_be_a_regular_file(name, scratch):
    os.mkfifo(scratch / "fifo")
    env = shim.settings("pass") | {"SYNCSHIM_TRACE": name}
    result = shim.bare(["true"], cwd=scratch, env=env, check=False)
    assert result.returncode == 125 and "regular file" in result.stderr


def test_a_trace_beyond_the_size_limit_does_not_kill_the_program(scratch):
    command = ["prlimit", "--fsize=65536", *act("create file commit 2000")]
    env = shim.settings("noop", "stderr") | {"SYNCSHIM_TRACE": "trace.csv"}
    assert "lacks rows" in shim.bare(command, cwd=scratch, env=env).stderr


@pytest.mark.parametrize("flags", [0, os.O_DSYNC])
def test_the_programs_own_signal_is_not_taken_for_a_mark(flags, scratch):
    script = f"""
fd = os.open("file", os.O_RDWR | os.O_CREAT | {flags})
fcntl.fcntl(fd, fcntl.F_SETSIG, 50)
os.rename("file", "moved")
print(fcntl.fcntl(fd, fcntl.F_GETFL), fcntl.fcntl(fd, fcntl.F_GETSIG), os.pread(fd, 1, 0))
"""
    expected = shim.bare(python(script), cwd=scratch).stdout
    assert shim.run(python(script), "noop", cwd=scratch).stdout == expected


def test_a_role_that_is_not_selected_keeps_o_sync(scratch):
    script = """
fd = os.open("file", os.O_RDWR | os.O_CREAT | os.O_SYNC)
print(open(f"/proc/self/fdinfo/{fd}").read().split()[3])
"""
    flags = int(shim.run(python(script), "noop@role=nobody", cwd=scratch).stdout, 8)
    assert flags & os.O_SYNC == os.O_SYNC


def test_a_linked_directory_still_matches_after_a_rename_and_by_opendir(scratch):
    (scratch / "elsewhere").mkdir()
    (scratch / "pg_wal").symlink_to("elsewhere")
    script = """
fd = os.open("pg_wal/new", os.O_RDWR | os.O_CREAT)
os.rename("pg_wal/new", "pg_wal/segment")
os.fsync(fd)
libc = ctypes.CDLL(None)
libc.opendir.restype = ctypes.c_void_p
os.fsync(libc.dirfd(ctypes.c_void_p(libc.opendir(b"pg_wal"))))
"""
    result = shim.run(python(script), "noop@pg_wal", cwd=scratch, strace=["fsync"])
    assert (result.dump.asked("fsync"), result.syscalls) == (2, [])


def test_a_process_killed_in_another_pid_namespace_does_not_hold_the_dump_back(scratch):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]
    if shim.bare([*unshare, "true"], check=False).returncode:
        pytest.skip("this kernel allows no user namespace")
    command = [*unshare, "sh", "-c", "sync .; sleep 60 & sleep 0.2"]
    assert shim.run(command, "noop", cwd=scratch).dump.asked("fsync") == 1


def test_advice_is_counted(scratch):
    script = 'os.posix_fadvise(os.open("file", os.O_CREAT), 0, 0, os.POSIX_FADV_DONTNEED)'
    dump = shim.run(python(script), "noop", cwd=scratch).dump
    assert dump.asked("posix_fadvise") == dump.issued("posix_fadvise") == 1


def test_starting_a_script_keeps_the_lock_on_it(scratch):
    (scratch / "script").write_text("#!/bin/sh\n")
    (scratch / "script").chmod(0o755)
    script = """
fd = os.open("script", os.O_RDONLY)
fcntl.lockf(fd, fcntl.LOCK_SH)
os.waitpid(os.posix_spawn("./script", ["script"], os.environ), 0)
print("POSIX" in open(f"/proc/self/fdinfo/{fd}").read())
"""
    assert shim.run(python(script), "pass", cwd=scratch).stdout == "True\n"


def test_a_signal_before_vfork_does_not_let_the_child_change_the_parents_table(scratch):
    script = """
import subprocess
reader, writer = os.pipe()
os.set_blocking(writer, False)
signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
with open("file", "w") as file:
    for _ in range(200):
        subprocess.run(["true"], stdout=file)
        assert ctypes.CDLL(None).fsync(1) == -1
signal.setitimer(signal.ITIMER_REAL, 0)
print("intact")
"""
    assert shim.run(python(script), "noop", cwd=scratch).stdout == "intact\n"


def test_sort_goes_on_holding_after_a_failed_exec(scratch):
    (scratch / "file").write_bytes(bytes(8192))
    script = """
try:
    os.execv("./missing", ["missing"])
except FileNotFoundError:
    os.pwrite(os.open("file", os.O_RDWR), bytes(4096), 4096)
"""
    assert shim.run(python(script), "sort", cwd=scratch).dump["rules"][0]["rewritten"] == 1
