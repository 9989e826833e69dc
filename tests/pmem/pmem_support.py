"""Small Python programs under the pmem policy, with strace as the witness."""

import textwrap

from support import shim

FORCE = {"PMEM_IS_PMEM_FORCE": "1"}
COPY, FLUSH, DRAIN = "pmem_memcpy_nodrain", "pmem_flush", "pmem_drain"
WRITES = ["write", "pwrite64", "writev", "pwritev", "pwritev2"]
SYNCS = ["fsync", "fdatasync", "msync"]

PRELUDE = """
import ctypes, errno, fcntl, mmap, os, resource, signal, sys
from os import *
libc = ctypes.CDLL(None, use_errno=True)
PAGE, MIB = 4096, 1 << 20
page = b"p" * PAGE

def create(name="f.dat", size=16 * PAGE, flags=O_RDWR):
    "A file with a body, of which the kernel has nothing left to sync."
    fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0o644)
    assert write(fd, bytes(size)) == size
    fsync(fd)
    close(fd)
    return open(name, flags)

def commit(fd, times=1):
    for _ in range(times):
        assert pwrite(fd, page, PAGE) == PAGE
        fdatasync(fd)

def in_child(action):
    child = fork()
    if child == 0:
        try:
            action()
            _exit(0)
        finally:
            _exit(1)
    assert waitpid(child, 0)[1] == 0

def fails(number, call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        assert error.errno == number, error
    else:
        raise AssertionError("it succeeded")

def mapped():
    return [line.split(None, 5)[5].strip() for line in fdopen(open("/proc/self/maps", O_RDONLY))
            if ".dat" in line]

def mark():
    "The test looks only at the system calls after this."
    getsid(0)
"""


def python(code):
    return ["/usr/bin/python3", "-ISc", PRELUDE + textwrap.dedent(code)]


def run(code, cwd, rules="pmem@*.dat", env=FORCE):
    return shim.run(python(code), rules, cwd=cwd, env=env, strace=[*WRITES, *SYNCS, "getsid"])


def marks(result):
    return [index for index, call in enumerate(result.syscalls) if call.name == "getsid"]


def reached(result, names):
    """The names of those system calls that reached the kernel after mark()."""
    after = result.syscalls[marks(result)[-1] + 1 :]
    return [call.name for call in after if call.name in names and "syncshim-run-" not in call.path]


def passed(result, reason):
    return result.dump["rules"][0]["passed"].get(reason, 0)


def step(dump):
    return dump["rules"][0]["steps"][-1]
