"""nbdkit with the plugin, and nbdfuse, which shows its disk as a file for the loop device."""

import contextlib
import mmap
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

from ..errors import UserError
from . import linux
from .control import Control
from .model import Model

PLUGIN, FUSE_THREADS = "nbdkit-syncshim-plugin.so", "fuse-threads.so"
FIGURES = (
    "size queue latency iops rate flush stall stall_every arms seek rpm overtake cache".split()
)
# nbdfuse has one request at a time on each connection, and deals requests to them in turn. With
# many more connections than the queue is deep, a slow request rarely holds up another.
CONNECTIONS = 256
START_SECONDS = 30
KILLED = "it holds the disk's contents, and the kernel kills it first if memory runs out"


def _become_server() -> None:
    linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)
    linux.prctl(linux.PR_SET_IO_FLUSHER, 1)  # When memory is short, never wait for writeback.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    # A request passes through four threads, and waking another processor takes an uneven time.
    processors = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [processors[os.getppid() % len(processors)]])
    with contextlib.suppress(OSError, ValueError):
        # A real disk does not wait for a processor. The limit ends a server that spins.
        resource.setrlimit(resource.RLIMIT_RTTIME, (10_000_000, 10_000_000))
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))


class Servers:
    """Their files are in `directory`, which only root can enter, in a namespace of their own."""

    def __init__(self, directory: Path, modules: Path) -> None:
        self.directory = directory
        self.modules = modules
        self.image = directory / "fuse/nbd"
        self.processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, model: Model, files: dict[str, int]) -> None:
        """`files` are the plugin's descriptors, by their keys."""
        socket = str(self.directory / "socket")
        figures = [f"{name}={getattr(model, name)}" for name in FIGURES]
        plugin = [str(self.modules / PLUGIN), *figures, *(f"{k}={fd}" for k, fd in files.items())]
        options = ["--foreground", "--threads=1", "--unix", socket]
        self._start("nbdkit", [*options, *plugin], {}, *files.values())
        # If the disk's contents fill the memory, the kernel must not end a stranger to make room.
        with contextlib.suppress(OSError):
            Path(f"/proc/{self.processes['nbdkit'].pid}/oom_score_adj").write_text("1000")
        self.image.parent.mkdir()
        # By name, since LD_PRELOAD cannot hold a path with a space.
        preload = {"LD_PRELOAD": FUSE_THREADS, "LD_LIBRARY_PATH": str(self.modules)}
        options = [f"--connections={CONNECTIONS}", str(self.image.parent), "--unix", socket]
        self._start("nbdfuse", options, preload)
        self._deepen_fuse_queue()

    def _start(self, name: str, arguments: list[str], variables: dict[str, str], *fds: int) -> None:
        ready = self.directory / f"{name}.pid"
        with (self.directory / f"{name}.log").open("wb") as log:
            self.processes[name] = subprocess.Popen(
                [name, "--pidfile", str(ready), *arguments],
                env=linux.environment() | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=fds,
                preexec_fn=_become_server,
            )
        deadline = time.monotonic() + START_SECONDS
        while not ready.exists():
            if failure := self.failure():
                raise UserError(failure)
            if time.monotonic() > deadline:
                raise UserError(f"{name} did not start within {START_SECONDS} seconds")
            time.sleep(0.005)

    def _deepen_fuse_queue(self) -> None:
        """FUSE hands a server twelve requests at once, unless told otherwise."""
        connections = self.directory / "connections"
        connections.mkdir()
        linux.mount_virtual("fusectl", connections)
        ours = connections / str(os.minor(self.image.stat().st_dev))
        for name in ("max_background", "congestion_threshold"):
            (ours / name).write_text(str(CONNECTIONS))

    def failure(self) -> str | None:
        for name, process in self.processes.items():
            if (status := process.poll()) is not None:
                how = f"status {status}" if status >= 0 else f"signal {-status}"
                said = (self.directory / f"{name}.log").read_text(errors="replace").splitlines()
                if name == "nbdkit" and status == -signal.SIGKILL:
                    said.append(KILLED)
                return ": ".join([f"the modelled disk failed: {name} ended with {how}", *said[-1:]])
        return None

    def send(self, number: int) -> None:
        for process in self.processes.values():
            process.send_signal(number)

    def stop(self) -> None:
        self.send(signal.SIGKILL)
        for process in self.processes.values():
            process.wait()


def _usual_excess(fd: int, control: Control, length: int, count: int) -> tuple[int, int]:
    """Return how much longer than the probe a read takes, and how late the plugin wakes for it."""
    buffer, excesses, wake_ups = mmap.mmap(-1, length), [], []
    for _ in range(count):
        late, started = control.late_ns, time.monotonic_ns()
        os.preadv(fd, [buffer], 0)
        took = time.monotonic_ns() - started
        wake_ups.append(control.late_ns - late)
        excesses.append(took - control.probe - wake_ups[-1])
    # Below the median, or a moment of load would make the disk too fast from then on.
    return max(0, sorted(excesses)[count // 3]), sorted(wake_ups)[count // 3]


def calibrate(device: Path, control: Control) -> None:
    """Time the way to the plugin and back, which the plugin then takes off each request."""
    fd = os.open(device, os.O_RDONLY | os.O_DIRECT)
    try:
        for _ in range(CONNECTIONS):  # A connection's first request is slow.
            os.preadv(fd, [mmap.mmap(-1, 4096)], 0)
        control.probe = 1_000_000  # Long enough for processors to go idle, as they will in use.
        small, wake_up = _usual_excess(fd, control, 4096, 60)
        large, _ = _usual_excess(fd, control, 512 << 10, 15)
    finally:
        control.probe = 0
        os.close(fd)
    control.transport, control.wake_up = small, wake_up
    control.transport_per_mib = 2 * max(0, large - small)
