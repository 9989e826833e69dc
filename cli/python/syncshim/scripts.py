"""Reads the user's SQL scripts, and hands them to the steps, whose user may not see the files."""

import functools
import os
import re
from pathlib import Path

from . import textfiles
from .errors import UserError

MOST_SCRIPTS = 128  # As in pgbench.
LARGEST_TOTAL = 120 << 10  # They travel in the environment.

# Comments and quoted text are matched only to be kept. The other characters come from web pages,
# and from files that were joined, and a database would take them for part of a name.
_COMMENTS = re.compile(r"--.*|/\*[\s\S]*?(?:\*/|\Z)")
_INVISIBLE = re.compile(_COMMENTS.pattern + r"""|'[^']*'|"[^"]*"|([\xa0\u202f\u200b\ufeff])""")
_BLANKS_AFTER_BACKSLASH = re.compile(r"(?m)(?<=\\)[ \t]+$")


@functools.cache  # A pipe can be read only once, and an edit must not reach half of the runs.
def _text(path: Path) -> str:
    if path.is_dir():
        raise UserError(f"the script {path} is a directory")
    try:
        text = textfiles.read(path, "a script")
    except OSError as error:
        raise UserError(f"cannot read the script {path}: {error.strerror}") from None
    text = _INVISIBLE.sub(lambda match: " " if match[1] else match[0], text)
    if not _COMMENTS.sub("", text).replace(";", "").strip():
        raise UserError(f"the script {path} has no statement")
    return _BLANKS_AFTER_BACKSLASH.sub("", text)


def files(value: str) -> list[tuple[Path, int]]:
    """Return the files and weights of FILE[@WEIGHT],... A file that exists keeps its whole name."""
    found = []
    for line in value.split("\n"):
        whole = any(os.path.exists(name) for name in (line, re.sub(r"@[0-9]+$", "", line)))
        for word in [line] if whole else filter(None, map(str.strip, line.split(","))):
            weighted = not os.path.exists(word) and re.fullmatch(r"(.+)@([0-9]{1,6})", word)
            name, weight = (weighted[1], int(weighted[2])) if weighted else (word, 1)
            found.append((Path(os.path.expanduser(name)), weight))
    if len(found) > MOST_SCRIPTS:
        raise UserError(f"there are more than {MOST_SCRIPTS} scripts")
    return found


def variables(value: str) -> dict[str, str]:
    """Return what `write_scripts` of prelude.sh needs."""
    chosen = [(path, weight) for path, weight in files(value) if weight]
    if not chosen:
        raise UserError(f"'{value}' names no script with a weight above 0")
    if sum(len(_text(path).encode()) for path, _ in chosen) > LARGEST_TOTAL:
        raise UserError(f"the scripts are larger than {LARGEST_TOTAL >> 10} KiB together")
    found = {"SHIM_SCRIPTS": str(len(chosen))}
    for number, (path, weight) in enumerate(chosen, 1):
        name = re.sub(r"[^\w.-]", "_", path.name, flags=re.ASCII)[:100]
        text = os.fsdecode(_text(path).encode())  # So that it arrives as UTF-8 in any locale.
        found[f"SHIM_SCRIPT_{number}"] = f"script{number}-{name}@{weight}\n{text}"
    return found
