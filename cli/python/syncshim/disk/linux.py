"""The system calls that Python lacks, and a way to run the system's programs."""

import ctypes
import mmap
import os
import shutil
import subprocess

from ..errors import UserError

CLONE_NEWNS = 0x20000
MS_REC, MS_SLAVE = 0x4000, 0x80000
MNT_DETACH = 2
PR_SET_PDEATHSIG, PR_SET_IO_FLUSHER = 1, 57

MAPPED_AT_ONCE = 1 << 30

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_long


def _check(result: int, what: str) -> None:
    if result:
        raise UserError(f"cannot {what}: {os.strerror(ctypes.get_errno())}")


def enter_mount_namespace() -> None:
    """From here on, no mount of this process or its children shows anywhere else."""
    _check(libc.unshare(CLONE_NEWNS), "make a mount namespace, which needs CAP_SYS_ADMIN")
    flags = ctypes.c_ulong(MS_REC | MS_SLAVE)
    _check(libc.mount(None, b"/", None, flags, None), "make the mount namespace private")


def mount_virtual(kind: str, path: os.PathLike[str], options: str = "") -> None:
    name, flags = kind.encode(), ctypes.c_ulong(0)
    _check(libc.mount(name, os.fsencode(path), name, flags, options.encode()), f"mount {kind}")


def detach(path: os.PathLike[str]) -> None:
    """Unmount, as soon as nothing uses it, whatever is mounted there."""
    while libc.umount2(os.fsencode(path), MNT_DETACH) == 0:
        pass


def syncfs(path: os.PathLike[str]) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        _check(libc.syncfs(fd), "write the modelled disk's dirty pages")
    finally:
        os.close(fd)


def cached_bytes(fd: int) -> int:
    """Count the pages that a file has in the page cache, without reading any."""
    size, pages = os.fstat(fd).st_size, 0
    for offset in range(0, size, MAPPED_AT_ONCE):
        length = ctypes.c_size_t(min(size - offset, MAPPED_AT_ONCE))
        start = libc.mmap(None, length, mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(offset))
        _check(start == -1, "look at the page cache")
        address = ctypes.c_void_p(start)
        flags = ctypes.create_string_buffer(-(-length.value // mmap.PAGESIZE))
        try:
            _check(libc.mincore(address, length, flags), "look at the page cache")
        finally:
            libc.munmap(address, length)
        pages += flags.raw.count(1)
    return pages * mmap.PAGESIZE


def prctl(option: int, value: int) -> None:
    libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def environment() -> dict[str, str]:
    """For the disk's own programs, which must not run under a preloaded library."""
    return {"PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin", "LC_ALL": "C"}


def find(program: str) -> str | None:
    return shutil.which(program, path=environment()["PATH"])


def run(*command: str) -> str:
    result = subprocess.run(
        command,
        env=environment(),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        said = (result.stderr or result.stdout).strip().splitlines() or ["it gave no reason"]
        raise UserError(f"{command[0]} failed: " + " ".join(line.strip() for line in said[:2]))
    return result.stdout
