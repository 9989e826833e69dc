"""Where a run keeps its data: in a scratch directory, or on a modelled disk."""

import contextlib
import os
import pwd
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .. import room, steps
from ..disk import device, model, report
from ..steps import StepFailed
from . import machine
from .results import DiskCounts, Run, Variant

BEHIND = "disk fell behind"
UNUSED = (
    "A run sent the modelled disk no request and left no file there, so the model did not affect "
    "it. A command's files belong in the directory where it starts, $SYNCSHIM_DISK."
)
NOT_COLD = (
    "Despite cold=1, some data stayed in the page cache. The kernel keeps the pages that a running "
    "server has mapped, or has just written."
)
LEAST_HOME = 8 << 30
SMALLEST_DISK = 256 << 20


@dataclass
class Site:
    """A directory on a real disk."""

    directory: Path

    @property
    def cold(self) -> bool:
        return False

    def variables(self) -> dict[str, str]:
        return {}

    def flush(self) -> None:
        """Write what is dirty, so that the next run does not pay for it."""
        # An inherited libeatmydata would drop this sync too.
        command = ["sync", "--file-system", str(self.directory)]
        subprocess.run(command, env=steps.base_environment(), check=False)

    @contextlib.contextmanager
    def slowed(self) -> Iterator[Callable[[], None]]:
        """Give the disk its modelled speed. Yield a function that ends that early."""
        yield lambda: None

    @contextlib.contextmanager
    def measured(self) -> Iterator[Callable[[], None]]:
        """As `slowed`, for the window that is measured."""
        yield lambda: None

    def add_to(self, run: Run) -> None:
        """Record what the disk saw while `measured`."""


class ModelledSite(Site):
    def __init__(self, directory: Path, disk: device.Disk) -> None:
        super().__init__(directory)
        self.disk = disk

    @property
    def cold(self) -> bool:
        return bool(self.disk.model.cold)

    def variables(self) -> dict[str, str]:
        return {"SYNCSHIM_DISK": str(self.directory)}

    @contextlib.contextmanager
    def slowed(self) -> Iterator[Callable[[], None]]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.disk.modelled())
            yield stack.close

    @contextlib.contextmanager
    def measured(self) -> Iterator[Callable[[], None]]:
        self.still_cached = self.disk.prepare()
        with self.slowed() as hurry:
            before = self.disk.counters()
            yield hurry
            self.seen = self.disk.counters() - before

    def add_to(self, run: Run) -> None:
        seen = self.seen
        figures = {name: getattr(seen, name) for name in report.COUNTERS}
        figures["busy_ns"] = min(seen.busy_ns, seen.elapsed_ns)
        run.disk = DiskCounts(**figures)
        if warning := report.warning(seen):
            run.flags[BEHIND] = warning
        if not seen.requests and not seen.flushes and not any(self.directory.glob("*")):
            run.notes.append(UNUSED)
        if self.still_cached:
            run.notes.append(NOT_COLD)


@contextlib.contextmanager
def _attach(wanted: model.Model) -> Iterator[device.Disk]:
    with device.attach(wanted) as disk:
        try:
            yield disk
        except (StepFailed, OSError):
            disk.counters()  # If the disk has failed, that is the cause, and no variant's fault.
            raise


@contextlib.contextmanager
def site_for(variant: Variant, account: pwd.struct_passwd | None) -> Iterator[Site]:
    """Make an empty place for one run. A disk is new too, so that no run ages it for another."""
    if not variant.disk:
        with steps.scratch(Path(variant.directory), account) as directory:
            yield Site(directory)
        return
    with _attach(model.parse(variant.disk)) as disk:
        directory = disk.directory / "data"
        directory.mkdir(0o700)
        if account:
            os.chown(directory, account.pw_uid, account.pw_gid)
        yield ModelledSite(directory, disk)


def try_disks(variants: list[Variant]) -> dict[str, str]:
    """Build each disk once, since only the kernel can judge some keys. Return facts about each."""
    models = [model.parse(text) for text in dict.fromkeys(v.disk for v in variants if v.disk)]
    for each in models:
        device.require(each)
    facts = {}
    for each in models:
        with device.attach(each) as disk:
            risks = machine.risks(str(disk.directory), "the modelled disk")
            facts[f"Modelled disk {each.text}"] = machine.storage(str(disk.directory))
        for variant in variants:
            variant.risks += risks if variant.disk == each.text else []
    return facts


@contextlib.contextmanager
def home_for(variants: list[Variant]) -> Iterator[Path | None]:
    """Yield a place for all other scratch files, or None for the usual ones.

    Beside modelled disks it is one more, without a model. Its keeper then ends every step and
    leaves no file, even if this process is killed between two runs.
    """
    sizes = {tuple(v.options.items()): model.parse(v.disk).size for v in variants if v.disk}
    if not sizes:
        yield None
        return
    # Each run copies what is here. A [setup] that makes too much must fill this disk, not memory.
    half = max(SMALLEST_DISK, room.free_memory() >> 21 << 20)
    size = min(half, max(LEAST_HOME, sum(sizes.values())))
    with _attach(replace(model.parse("ram"), size=size)) as disk:
        yield disk.directory


def disk_directory() -> Path:
    """Return the default place for data. /tmp is often in memory, where a sync costs nothing."""
    return Path(os.environ.get("TMPDIR") or "/var/tmp")
