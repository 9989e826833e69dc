"""The process that builds one disk and takes it apart, however its owner ends.

It has a session of its own, which no signal from the terminal or to the owner's group reaches. It
and the servers also have a mount namespace of their own, without the disk's file system: the last
process to leave a namespace unmounts it, and a server that did so would wait for itself for ever.

Its orders are its argument, in JSON. A byte on its input tells it to close, and the input's end
that the owner is dead. It answers in lines of JSON with `directory`, `loop`, `ready` or `error`.
"""

import contextlib
import json
import os
import select
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from ..errors import STOP_SIGNALS, UserError
from . import control, filesystem, linux, loop, servers, users
from .loop import Loop
from .model import Model

# How long the file system may take to write its last pages before the servers are ended under it.
PATIENCE_SECONDS = 10


def say(**message: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(1, json.dumps(message).encode() + b"\n")


def leave_other_disks() -> None:
    """Let go of their mounts, and remove what is left of any whose keeper was killed too."""
    for directory in filesystem.PLACE.glob(filesystem.PREFIX + "*-*"):
        linux.detach(directory)
        with contextlib.suppress(OSError, ValueError):
            number = int(directory.name.removeprefix(filesystem.PREFIX).partition("-")[0])
            # A live disk's device is in use from its first seconds on, and cannot be removed.
            old = time.time() - directory.stat().st_mtime > 4 * servers.START_SECONDS
            if old and number in loop.NUMBERS and Loop(number).remove():
                directory.rmdir()


class Keeper:
    def __init__(self, model: Model, modules: Path, files: dict[str, int]) -> None:
        self.model, self.files = model, files
        self.control = control.shared_through(files["control"])
        self.owner_started = psutil.Process(os.getppid()).create_time()
        # While this is open, a killed owner does not unmount the disk, at the model's speed.
        self.owner_namespace = os.open("/proc/self/ns/mnt", os.O_RDONLY)
        linux.enter_mount_namespace()
        leave_other_disks()
        self.loop = Loop.add()
        try:
            prefix = f"{filesystem.PREFIX}{self.loop.number}-"
            self.directory = Path(tempfile.mkdtemp(prefix=prefix, dir=filesystem.PLACE))
        except OSError:
            self.loop.remove()
            raise
        self.servers = servers.Servers(self.directory, modules)
        self.device: int | None = None

    def build(self) -> None:
        say(directory=str(self.directory), loop=self.loop.number)
        linux.mount_virtual("tmpfs", self.directory, "mode=700,size=16m")
        self.servers.start(self.model, self.files)
        self.device = self.loop.bind(self.servers.image)
        self.loop.tune(self.model)
        servers.calibrate(self.loop.node, self.control)
        filesystem.make(self.model, self.loop.node)
        say(ready=True)

    def watch(self) -> None:
        """Return when the owner has spoken or gone."""
        deaths = [os.pidfd_open(process.pid) for process in self.servers.processes.values()]
        if 0 not in select.select([0, *deaths], [], [])[0]:
            say(error=self.servers.failure())
            self.servers.stop()  # With nbdfuse gone, every request fails at once.
            select.select([0], [], [])

    def take_apart(self) -> None:
        self.control.started_at = 0
        self.servers.send(signal.SIGCONT)
        watchdog = threading.Timer(PATIENCE_SECONDS, self.servers.send, [signal.SIGKILL])
        watchdog.start()
        if select.select([0], [], [], 0)[0] and not os.read(0, 1):
            users.end(self.directory, self.owner_started)
        linux.detach(self.directory)
        self.directory.rmdir()  # This unmounts it in every other namespace.
        os.close(self.owner_namespace)
        if self.device is not None:
            os.close(self.device)
        while not (removed := self.loop.remove()) and watchdog.is_alive():
            time.sleep(0.01)
        watchdog.cancel()
        self.servers.stop()
        if not removed:
            self._remove_later()

    def _remove_later(self) -> None:
        time.sleep(1)
        if self.loop.remove():
            return
        say(error=f"{self.loop.node} is still in use: it is removed when its last file is closed")
        for stream in (1, 2):  # Whoever reads these is not kept waiting.
            os.close(stream)
        while not self.loop.remove():
            time.sleep(1)


def main() -> None:
    for number in STOP_SIGNALS:  # Its end is the owner's to order. Children get the default back.
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    orders = json.loads(sys.argv[1])
    try:
        keeper = Keeper(Model(**orders["model"]), Path(orders["modules"]), orders["files"])
    except (UserError, OSError) as error:
        say(error=str(error))
        return
    try:
        keeper.build()
        keeper.watch()
    except (UserError, OSError) as error:
        say(error=str(error))
    finally:
        keeper.take_apart()
