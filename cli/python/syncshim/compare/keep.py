"""--keep: a folder for each run, with its logs and dumps."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .. import steps
from ..errors import UserError
from .results import WARM_UP, Variant

BOOKKEEPING = ("shim.*", "servers.*", "*.pid", "*.so", "*.lock")


class Keep:
    """Without a directory it keeps nothing. It never replaces a file."""

    def __init__(self, directory: Path | None, variants: list[Variant]) -> None:
        self._folders: dict[str, Path] = {}
        if not directory:
            return
        for index, variant in enumerate(variants, 1):
            name = re.sub(r"[^A-Za-z0-9_.=+@]+", "-", variant.label)[:80].strip("-")
            folder = self._folders[variant.label] = directory / f"{index}-{name}".rstrip("-")
            if folder.exists() and any(folder.iterdir()):
                raise UserError(f"{folder} holds an earlier run: give --keep another directory")
        for folder in self._folders.values():
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise UserError(f"cannot keep logs in {directory}: {error.strerror}") from None

    @contextlib.contextmanager
    def run(self, variant: Variant, number: int, scratch: Path) -> Iterator[dict[str, str]]:
        """Copy the files in `scratch` when the block ends in any way. Yields more, by name."""
        texts: dict[str, str] = {}
        try:
            yield texts
        finally:
            if self._folders:
                name = "warm-up" if number == WARM_UP else f"round-{number}"
                with steps.uninterrupted():
                    _save(self._folders[variant.label] / name, scratch, texts)


def _save(folder: Path, scratch: Path, texts: dict[str, str]) -> None:
    try:
        folder.mkdir()
        for name, text in texts.items():
            (folder / name).write_text(text, encoding="utf-8")
        for path in scratch.iterdir():
            # The steps' user could otherwise have root copy any file, through a link.
            if path.is_file() and not path.is_symlink() and not any(map(path.match, BOOKKEEPING)):
                shutil.copyfile(path, folder / path.name)
    except OSError as error:
        raise UserError(f"cannot keep logs in {folder}: {error.strerror}") from None
