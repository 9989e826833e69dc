"""The data from which every run starts, and the room that its copies need."""

import contextlib
import os
import pwd
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import originals, room, steps
from ..disk import model
from .results import Variant
from .sites import disk_directory


@dataclass
class Template:
    directory: Path
    notes: list[str]


def require_room(size: int, variant: Variant, beside: Path | None = None, held: int = 0) -> None:
    """Check that a run's copy fits, once `held` more bytes are in the directory `beside`."""
    if variant.disk:
        where, advice = f"on the modelled disk {variant.disk}", "raise its size="
        room.require(size, model.parse(variant.disk).size, where, advice)
        room.require_memory(size + held)
    else:
        place = Path(variant.directory)
        shared = beside and beside.stat().st_dev == place.stat().st_dev
        room.require_space(size + held if shared else size, place)


def _place_for(original: originals.Original, variant: Variant, home: Path | None) -> Path:
    """Return where the first copy should go, once it is clear that all will fit."""
    size = original.size()
    if home:
        place, held = home, size
        room.require_memory(held)
    else:
        # Only the original's own file system can make reflinks.
        near = os.stat(variant.directory).st_dev == original.path.stat().st_dev
        place = Path(variant.directory) if near else disk_directory()
        held = original.size_beside(place)
    require_room(size, variant, place, held)
    room.require_space(held, place)
    return place


@contextlib.contextmanager
def begun(
    original: originals.Original | None,
    variant: Variant,
    home: Path | None,
    account: pwd.struct_passwd | None,
) -> Iterator[Template]:
    """Yield a directory for [setup]. It is empty, or holds a copy of the user's database."""
    if not original:
        with steps.scratch(home or disk_directory(), account) as directory:
            yield Template(directory, [])
        return
    with steps.scratch(_place_for(original, variant, home), None) as directory:
        yield Template(directory, original.copy_into(directory, account))
