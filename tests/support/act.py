"""Command lines for tests/hazards/act.c."""

import shlex
from pathlib import Path

from .build import program


def act(script: str, *more: str | Path, build: str = "act") -> list[str | Path]:
    """The command that acts out a script, quoted as for a shell, and then more words as given."""
    return [program(f"hazards/{build}"), *shlex.split(script), *more]
