"""Files of results: tried before anything is measured, and replaced whole or not at all."""

import os
import tempfile
from pathlib import Path

from .errors import UserError
from .steps import uninterrupted


def check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        kind = "a directory" if path.is_dir() else "not a regular file"
        raise UserError(f"cannot write {path}: it is {kind}")
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def replace(path: Path, data: bytes) -> None:
    target = path.resolve()
    draft = target.with_name(f".syncshim-{os.urandom(6).hex()}")
    with uninterrupted():
        try:
            draft.write_bytes(data)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
