"""Power cuts in a virtual machine, with one run for each cut. This needs no root."""

import itertools
import tempfile
import time
from pathlib import Path

from .. import installation, terminal
from ..disk.images import copy_image
from . import kept
from .channel import GuestError
from .database import Database
from .disk import make_image, plain_disk, volatile_disk
from .experiment import Experiment
from .guest import Guest, Machine, booted
from .initramfs import MODULES, build_initramfs
from .kernel import find_kernel
from .options import DISK_MIB, MEMORY_MIB
from .results import UNMOUNTABLE, Cut, Usage, Variant, blamed_on
from .witness import Witness


def _run_until_cut(guest: Guest, database: Database, image: Path, cut: Cut) -> tuple[bytes, bool]:
    """Return the lines that were printed before the cut, and whether the run was complete."""
    with volatile_disk(guest, image) as disk, tempfile.TemporaryFile(dir=guest.directory) as file:
        witness = Witness(guest, file)
        database.launch(witness)
        database.await_work(witness)
        began = time.monotonic()
        witness.listen(cut.moment)
        if complete := database.may_end and witness.status is not None:
            cut.moment = round(time.monotonic() - began, 3)
        # While the guest is frozen it can neither reach the disk nor acknowledge anything.
        with guest.frozen():
            disk.cut_power()
            witness.drain()
        cut.usage = Usage.from_dump(database.statistics())
        cut.early_end = database.early_end(witness)
        return witness.lines(), complete


def _judge(guest: Guest, database: Database, image: Path, cut: Cut, lines: bytes) -> None:
    with plain_disk(guest, image) as mounted:
        database.judge(cut, lines, "" if mounted else UNMOUNTABLE)


def _power_cut(experiment: Experiment, guest: Guest, variant: Variant, cut: Cut) -> bool:
    """Return whether the run was complete before the cut."""
    prepared, image, spare = (guest.directory / f"{n}.img" for n in ("prepared", "cut", "spare"))
    database = experiment.database(guest, variant)
    copy_image(prepared, image)
    lines, complete = _run_until_cut(guest, database, image, cut)
    if keeping := kept.has_room(experiment, variant):
        copy_image(image, spare)
    _judge(guest, database, image, cut, lines)
    if keeping and cut.harmful:
        kept.keep(experiment, variant, cut, spare, lines)
    return complete


def _run_cuts(experiment: Experiment, guest: Guest) -> None:
    """Give every variant the same moments, in rounds, so that an interrupted run is still fair."""
    options, variants = experiment.options, experiment.variants
    prepared = guest.directory / "prepared.img"
    make_image(prepared, (options.disk or DISK_MIB) << 20)
    with plain_disk(guest, prepared) as mounted:
        if not mounted:
            raise GuestError("the new disk does not mount")
        experiment.database(guest).prepare(experiment.say)
    lengths = {variant.label: options.duration for variant in variants}
    with terminal.Progress(options.cuts * len(variants), options.quiet) as progress:
        for fraction, variant in itertools.product(experiment.fractions(), variants):
            cut = Cut(round(fraction * lengths[variant.label], 3), run=len(variant.cuts) + 1)
            progress.begin(f"{variant.label}, cut at {cut.moment:.1f} s")
            with blamed_on(variant):
                if _power_cut(experiment, guest, variant, cut):
                    lengths[variant.label] = cut.moment
            variant.cuts.append(cut)
            experiment.save()
            progress.end(str(cut))


def _check_again(experiment: Experiment, guest: Guest) -> None:
    source, variant = experiment.options.image, experiment.variants[0]
    image, cut = guest.directory / "cut.img", Cut(0, kind="image")
    copy_image(source, image)
    _judge(guest, experiment.database(guest, variant), image, cut, kept.lines_of(source))
    variant.cuts.append(cut)


def run(experiment: Experiment, directory: Path) -> None:
    options = experiment.options
    kernel = find_kernel(MODULES, options.kernel, experiment.say)
    initramfs = build_initramfs(
        kernel, MODULES, installation.library(), installation.tool(), directory, options.plugin
    )
    machine = Machine(kernel.bootable(), initramfs, options.memory or MEMORY_MIB)
    experiment.say(f"booting Linux {kernel.release}; the seed is {options.seed}")
    with booted(machine, directory, options.accel or "auto") as guest:
        experiment.engine = "guest"
        experiment.guest = {
            "kernel": kernel.release,
            "accelerator": guest.accelerator,
            "filesystem": "ext4",
            "why_emulated": guest.why_emulated,
        }
        how = f"emulation, which is slow ({guest.why_emulated})" if guest.why_emulated else "KVM"
        experiment.say(f"setting up {experiment.workload.name} under {how}")
        (_check_again if options.image else _run_cuts)(experiment, guest)
