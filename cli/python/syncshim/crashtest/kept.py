"""The images of cuts that did harm, and the command that checks one again."""

import itertools
import shlex
from pathlib import Path

from .. import installation, terminal
from ..disk.images import copy_image
from ..errors import UserError
from ..steps import scratch, uninterrupted
from ..workload import INPUTS
from .experiment import Experiment
from .results import Cut, Variant

MOST_IMAGES = 3  # for each variant
LINES_SUFFIX = ".acknowledged"


def make_directory(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"cannot make the directory {directory}: {error.strerror}") from None
    with scratch(directory, None):
        pass


def lines_of(image: Path) -> bytes:
    """Return what had been acknowledged when a kept image was cut."""
    for path in (image, image.with_suffix(LINES_SUFFIX)):
        if not path.is_file():
            raise UserError(f"there is no file {path}: --image needs both files that --keep saved")
    return path.read_bytes()


def has_room(experiment: Experiment, variant: Variant) -> bool:
    return bool(experiment.options.keep) and sum(bool(c.image) for c in variant.cuts) < MOST_IMAGES


def _recheck(experiment: Experiment, variant: Variant, image: Path) -> str:
    options = experiment.options
    words = [str(installation.tool()), "crashtest", f"--image={image}"]
    if options.check is not None:
        words.append(f"--check={options.check}")
    else:
        if any(map(experiment.workload.given, INPUTS)):  # Their paths may be relative.
            words[:0] = ["env", "-C", str(Path.cwd())]
        file = Path(options.workload)
        words.append(f"--workload={file.absolute() if file.is_file() else options.workload}")
        words += [f"--option={name}={value}" for name, value in options.option]
        settings = experiment.common_settings | variant.settings
        words += [f"--setting={name}={value}" for name, value in settings.items()]
    given = {name: getattr(options, name) for name in ("on", "accel", "kernel", "memory")}
    words += [f"--{name}={value}" for name, value in given.items() if value]
    words += [f"--timeout={options.timeout:f}"] if options.timeout else []
    return shlex.join([*words, "--fail-on-loss"])


def keep(experiment: Experiment, variant: Variant, cut: Cut, source: Path, lines: bytes) -> None:
    """Save the image as it was before recovery, under a name that nothing has yet."""
    stem = f"variant-{experiment.variants.index(variant) + 1}-cut-{len(variant.cuts) + 1}"
    for suffix in itertools.chain([""], (f"-{n}" for n in itertools.count(2))):
        image = experiment.options.keep.absolute() / f"{stem}{suffix}.img"
        files = (image, image.with_suffix(LINES_SUFFIX))
        if not any(file.exists() or file.is_symlink() for file in files):
            break
    with uninterrupted():
        try:
            files[1].write_bytes(lines)
            copy_image(source, image)
        except (OSError, UserError) as error:
            terminal.say(f"syncshim: cannot keep {image}: {error}")
            for file in files:
                file.unlink(missing_ok=True)
        else:
            cut.image, cut.recheck = str(image), _recheck(experiment, variant, image)
