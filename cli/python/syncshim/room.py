"""Checks that there is room for a copy of the data, before it is made."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

import psutil

from .errors import UserError

SPARE = 32 << 20  # For the log that even a short run writes.


def files(tops: Iterable[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield each regular file once, wherever links lead. What is missing is left out."""
    pending, seen = list(tops), set()
    above = {parent for top in pending for parent in top.resolve().parents}
    while pending:
        path = pending.pop()
        if not os.path.exists(path):
            continue
        try:
            status = path.stat()
            if (identity := (status.st_dev, status.st_ino)) in seen:
                continue
            seen.add(identity)
            if stat.S_ISDIR(status.st_mode) and path.resolve() not in above:
                pending += path.iterdir()
        except FileNotFoundError:
            continue
        if stat.S_ISREG(status.st_mode):
            yield path, status


def size(tops: Iterable[Path]) -> int:
    """Return the bytes of a copy that has no holes."""
    return sum(-(-status.st_size // 4096) * 4096 for _, status in files(tops))


def amount(count: int) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 1 << 30 else f"{count / 2**20:.1f} MiB"


def require(needed: int, free: int, where: str, advice: str) -> None:
    if needed > free:
        raise UserError(
            f"no room for the data {where}: it needs {amount(needed)}, and there are "
            f"{amount(free)}; {advice}"
        )


def free_memory() -> int:
    return int(psutil.virtual_memory().available)


def require_memory(needed: int) -> None:
    advice = "use less data, or a real disk with --dir"
    require(needed + SPARE, free_memory(), "in memory, which holds the modelled disks", advice)


def require_space(needed: int, directory: Path) -> None:
    free = shutil.disk_usage(directory).free
    mounts = [m for m in psutil.disk_partitions(all=True) if m.fstype == "tmpfs"]
    if any(m.mountpoint == _mount_point(directory) for m in mounts):
        free = min(free, free_memory())
    require(needed, free, f"in {directory}", "choose another place with TMPDIR and --dir")


def _mount_point(directory: Path) -> str:
    real = directory.resolve()
    return str(next(filter(os.path.ismount, (real, *real.parents))))
