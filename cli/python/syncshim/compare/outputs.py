"""Where the results go. Every place is tried before anything is measured."""

import argparse
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .. import saving
from ..errors import UserError, printable
from . import tables
from .results import Results

STDOUT = Path("-")


def _is_stream(path: Path) -> bool:
    return path == STDOUT or (path.exists() and not path.is_file() and not path.is_dir())


def _write(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    if path == STDOUT:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    elif _is_stream(path):
        path.write_bytes(data)
    else:
        saving.replace(path, data)


def _default_name() -> Path:
    place = Path() if os.access(".", os.W_OK) else Path(tempfile.gettempdir())
    name = time.strftime("compare-%Y%m%d-%H%M%S")
    path = place / f"{name}.json"
    return place / f"{name}-{os.getpid()}.json" if path.exists() else path


class Outputs:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.saved: Path | None = arguments.output or (None if arguments.load else _default_name())
        self.quiet: bool = arguments.quiet
        wanted: list[tuple[Path | None, Callable[[Results], str]]] = [
            (self.saved, tables.as_json),
            (STDOUT if arguments.json else None, tables.as_json),
            (arguments.markdown, tables.as_markdown),
            (arguments.csv, tables.as_csv),
        ]
        if arguments.report:
            from .report import as_html  # Only a report needs matplotlib.

            wanted.append((arguments.report, as_html))
        self.files = [(path, form) for path, form in wanted if path]
        if not any(path == STDOUT for path, _ in self.files):
            self.files.insert(0, (STDOUT, tables.as_terminal))

        inputs = [*arguments.crashtest, *filter(None, [arguments.load])]
        if arguments.workload and Path(arguments.workload).is_file():
            inputs.append(Path(arguments.workload))
        taken = {path.resolve() for path in inputs}
        for path, _ in self.files:
            if not _is_stream(path):
                saving.check_replaceable(path)
            if path.resolve() in taken and path != Path(os.devnull):
                name = "standard output" if path == STDOUT else path
                raise UserError(f"{name} is given for two purposes")
            taken.add(path.resolve())

    def save(self, results: Results) -> None:
        if self.saved and not _is_stream(self.saved):
            _write(self.saved, tables.as_json(results))

    def finish(self, results: Results) -> None:
        for path, form in self.files:
            _write(path, form(results))
        written = [shlex.quote(str(path)) for path, _ in self.files if not _is_stream(path)]
        if written and not self.quiet:
            print(printable(f"Wrote {', '.join(written)}"), file=sys.stderr)
