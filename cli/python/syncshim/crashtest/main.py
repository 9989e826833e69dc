"""syncshim crashtest: the choice of an engine, and the report."""

import argparse
import errno
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from .. import originals, saving, terminal
from ..disk import fault, model
from ..errors import UserError
from ..steps import StepFailed, require_programs, scratch
from . import guest_engine, kept, replay_engine, rig
from .channel import GuestError
from .experiment import Experiment, plan
from .host import require_host
from .options import DISK_MIB, parse
from .sandbox import STAGED

HARM_FOUND, INCONCLUSIVE = 1, 2


def _model(options: argparse.Namespace) -> model.Model:
    disk = model.parse("ram" if options.on is None else options.on)
    if options.fault and disk.fs not in fault.FILE_SYSTEMS:
        raise UserError(f"--fault works on {', '.join(fault.FILE_SYSTEMS)}, and not on {disk.fs}")
    if options.image:
        return replace(disk, size=max(options.image.stat().st_size, DISK_MIB << 20))
    if options.disk or options.on is None:
        return replace(disk, size=(options.disk or DISK_MIB) << 20)
    return disk


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (GuestError, StepFailed) as error:
        raise UserError(str(error)) from None
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise UserError(
            f"the disk's image and log do not fit in {tempfile.gettempdir()} ({error.strerror}): "
            "set TMPDIR to a place with more room, or give a shorter --duration"
        ) from None


def _replay(experiment: Experiment, disk: model.Model) -> str:
    """Make the cuts by replay. If it cannot run here and the guest may, return why."""
    options, staged = experiment.options, experiment.workload.staged
    with ExitStack() as stack:
        try:
            rig.require(disk)
            assembled = stack.enter_context(rig.assembled(disk, options.plugin, staged))
        except UserError as error:
            if options.engine == "replay":
                raise
            return str(error)
        require_programs(experiment.workload, options.timeout)
        experiment.workload = replace(experiment.workload, staged=staged and STAGED)
        replay_engine.run(experiment, assembled)
    return ""


def run(experiment: Experiment, disk: model.Model) -> None:
    options, why = experiment.options, ""
    if options.engine != "guest" and not (why := _replay(experiment, disk)):
        return
    try:
        require_host()
    except UserError as error:
        raise UserError(f"{error}; or, to replay, {why}" if why else str(error)) from None
    require_programs(experiment.workload, options.timeout)
    if why:
        experiment.say(f"using the guest, which is slower than replay, because {why}")
    with scratch(None, None) as directory:
        guest_engine.run(experiment, directory)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    experiment = plan(options)
    shown = experiment.as_json if options.json else experiment.as_table
    outputs = [(saving.Destination(saving.STDOUT), shown)]
    if options.output == saving.STDOUT:
        outputs.clear()
    originals.protect(originals.inputs(experiment.workload), [options.output, options.keep])
    saved = options.output and saving.Destination(options.output)
    outputs += [(saved, experiment.as_json)] if saved else []
    inputs = filter(Path.is_file, [Path(options.workload), Path(options.image or "")])
    saving.check_distinct((destination for destination, _ in outputs), inputs)
    if options.image:
        kept.lines_of(options.image)
    if options.keep:
        kept.make_directory(options.keep)
    experiment.save = saving.Autosave(saved, experiment.as_json)
    try:
        disk = _model(options)
        staging = originals.staged(experiment.workload, disk.size)
        as_it_is = nullcontext(experiment.workload)  # An image holds its database already.
        with _explained(), as_it_is if options.image else staging as experiment.workload:
            run(experiment, disk)
    except BaseException:
        if any(variant.cuts for variant in experiment.variants):
            with terminal.errors_shown():
                saving.write_all(outputs)
        raise
    saving.write_all(outputs)
    harmed = any(variant.lost or variant.corrupt for variant in experiment.variants)
    if harmed and options.fail_on_loss:
        return HARM_FOUND
    untested = any(variant.verdict == "inconclusive" for variant in experiment.variants)
    return INCONCLUSIVE if untested and options.strict else 0
