"""Files of results: tried before anything is measured, and replaced whole or not at all."""

import functools
import os
import tempfile
from pathlib import Path

from .errors import UserError
from .steps import uninterrupted


@functools.cache
def _target(path: Path) -> Path:
    """Follow links once: after the first save, /dev/stdout would lead to a deleted file."""
    return path.resolve()


def check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        kind = "a directory" if path.is_dir() else "not a regular file"
        raise UserError(f"cannot write {path}: it is {kind}")
    try:
        tempfile.TemporaryFile(dir=_target(path).parent).close()
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def replace(path: Path, data: bytes) -> None:
    target = _target(path)
    draft = target.with_name(f".syncshim-{os.urandom(6).hex()}")
    with uninterrupted():
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
