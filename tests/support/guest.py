"""The guest of crashtest, for tests that need a kernel of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from syncshim.crashtest.guest import Guest, Machine, booted
from syncshim.crashtest.initramfs import MODULES, build_initramfs
from syncshim.crashtest.kernel import find_kernel

from . import build


@contextmanager
def running(directory: Path, modules: tuple[str, ...] = (), options: str = "") -> Iterator[Guest]:
    """Boots a guest that has the library and the tool, more modules, and more kernel options."""
    needed = [*MODULES, *modules]
    kernel = find_kernel(needed, None, print)
    initramfs = build_initramfs(kernel, needed, build.LIBRARY, build.TOOL, directory)
    with booted(Machine(kernel.bootable(), initramfs, kernel_options=options), directory) as guest:
        yield guest
