"""Modelled disks for this process and its children.

    with device.attach(model.parse("hdd:fs=xfs")) as disk:
        load_data(disk.directory)       # At full speed.
        disk.prepare()                  # No dirty pages, and with cold=1 no cached ones.
        with disk.modelled():
            before = disk.counters()
            measure()
            seen = disk.counters() - before     # Both readings within one modelled().

Each disk has a keeper, which is a child of this process: spare it when ending descendants.
"""

import contextlib
import dataclasses
import functools
import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .. import installation, terminal
from ..errors import UserError
from ..steps import uninterrupted
from . import control, filesystem, linux, loop, servers
from .control import Counters
from .model import Model

PROGRAMS = {"nbdkit": "nbdkit", "nbdfuse": "libnbd-bin", "mount": "mount"}
DEVICES = {Path("/dev/fuse"): "FUSE", loop.CONTROL: "loop devices"}


def require(model: Model) -> None:
    """Say at once all that this machine lacks for the model."""
    missing = [] if os.geteuid() == 0 else ["root"]
    missing += [
        f"{what} (there is no {path})"
        for path, what in DEVICES.items()
        if not path.is_char_device()
    ]
    missing += [
        f"{program} (apt-get install {package})"
        for program, package in PROGRAMS.items()
        if not linux.find(program)
    ]
    if not (installation.disk_modules() / servers.PLUGIN).exists():
        missing.append("its nbdkit plugin (install nbdkit-plugin-dev, and build syncshim again)")
    if missing:
        raise UserError("a modelled disk needs " + ", and ".join(missing))
    filesystem.require_mkfs(model.fs)


class _Keeper:
    """This side of keeper.py."""

    def __init__(self, model: Model, files: dict[str, int]) -> None:
        modules = str(installation.disk_modules())
        orders = {"model": dataclasses.asdict(model), "modules": modules, "files": files}
        start = "import sys; sys.path.insert(0, sys.argv.pop(1)); "
        start += f"from {__package__} import keeper; keeper.main()"
        package = str(Path(__file__).parents[2])
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-B", "-c", start, package, json.dumps(orders)],
            env=linux.environment(),
            cwd="/",
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=list(files.values()),
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.said: dict[str, Any] = {}

    def listen(self) -> bool:
        """Wait for one message. Return False if no more can come."""
        line = self.output.readline()
        self.said.update(json.loads(line or "{}"))
        return bool(line)

    def check(self) -> None:
        while "error" not in self.said and select.select([self.output], [], [], 0)[0]:
            if not self.listen():
                self.said["error"] = "the modelled disk failed: its keeper was killed"
        if "error" in self.said:
            raise UserError(self.said["error"])

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self.input:
            self.input.write(b"\n")
        with self.output:
            while self.listen():
                pass
        try:
            if self.process.wait(timeout=2):
                self._tidy_in_its_place()
        except subprocess.TimeoutExpired:
            terminal.say(f"syncshim: {self.said.get('error', 'the disk is still in use')}")

    def _tidy_in_its_place(self) -> None:
        """The servers have died with the keeper."""
        if "directory" not in self.said:
            return
        linux.detach(Path(self.said["directory"]))
        with contextlib.suppress(FileNotFoundError):
            os.rmdir(self.said["directory"])
        deadline = time.monotonic() + 10
        while not loop.Loop(self.said["loop"]).remove() and time.monotonic() < deadline:
            time.sleep(0.01)


class Disk:
    """A disk. It runs at full speed, except within `modelled()`."""

    def __init__(self, model: Model, keeper: _Keeper, shared: control.Control) -> None:
        self.model = model
        self.directory = Path(keeper.said["directory"])  # Every user can write in it.
        self.loop = loop.Loop(keeper.said["loop"])
        self.keeper_pid = keeper.process.pid
        self._keeper, self.control = keeper, shared

    @contextlib.contextmanager
    def modelled(self) -> Iterator[None]:
        """Switch the model on, with an empty cache and at the start of a `stall_every`."""
        self.control.started_at = time.monotonic_ns()
        try:
            yield
        finally:
            self.control.started_at = 0

    def drain(self) -> None:
        """Write this disk's dirty pages, and no other's."""
        linux.syncfs(self.directory)

    def prepare(self) -> int:
        """Leave the page cache as a measured run is to find it.

        Return the bytes that a cold disk could not take out of it.
        """
        self.drain()
        return filesystem.evict(self.directory, self.loop.node) if self.model.cold else 0

    def counters(self) -> Counters:
        """Raise UserError if the disk has failed, since nothing measured on it would be valid."""
        self._keeper.check()
        return self.control.counters(self.loop.request_time_ns(self.model.queue))

    @property
    def bytes_written(self) -> int:
        """All so far. Once the disk is closed, this includes what unmounting wrote."""
        return int(self.control.bytes_written)

    def fileno(self) -> int:
        """For select(): it becomes readable when the disk fails."""
        return self._keeper.output.fileno()

    @property
    def overhead_ns(self) -> int:
        """How long a small request takes with no model, as measured at the start."""
        return int(self.control.transport)


_enter_mount_namespace_once = functools.cache(linux.enter_mount_namespace)


@contextlib.contextmanager
def unmounted(model: Model, **files: int) -> Iterator[Disk]:
    """Make a disk and its file system. `files` are further descriptors for the plugin."""
    require(model)
    _enter_mount_namespace_once()
    with contextlib.ExitStack() as stack:
        with uninterrupted(), open(os.memfd_create("syncshim-disk"), "rb") as memory:
            shared = control.shared_through(memory.fileno())
            keeper = _Keeper(model, {"control": memory.fileno(), **files})
            stack.callback(uninterrupted()(keeper.close))
        while "ready" not in keeper.said:
            select.select([keeper.output], [], [])
            try:
                keeper.check()
            finally:
                shared.check_files()
        yield Disk(model, keeper, shared)


@contextlib.contextmanager
def attach(model: Model) -> Iterator[Disk]:
    """Make a disk with an empty file system. End the processes that use it before leaving.

    The first call moves this thread to a mount namespace of its own: threads and children that
    were started earlier do not see the disk. If this process is killed, so are all that do.
    """
    with unmounted(model) as disk:
        filesystem.mount(model, disk.loop.node, disk.directory)
        disk.drain()
        yield disk
