"""Where the results go. Every place is tried before anything is measured."""

import argparse
import functools
import os
import shlex
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from .. import originals, saving, terminal
from ..saving import STDOUT, Destination
from . import tables
from .results import Results


def _default_name(kept: list[Path]) -> Path:
    here = os.access(".", os.W_OK) and not originals.holder(kept, Path())
    place = Path() if here else Path(tempfile.gettempdir())
    name = time.strftime("compare-%Y%m%d-%H%M%S")
    path = place / f"{name}.json"
    return place / f"{name}-{os.getpid()}.json" if path.exists() else path


class Outputs:
    def __init__(self, arguments: argparse.Namespace, results: Results, kept: list[Path]) -> None:
        """`kept` are files and directories that must not change."""
        self.quiet: bool = arguments.quiet
        saved = arguments.output or (None if arguments.load else _default_name(kept))
        wanted: list[tuple[Path | None, Callable[[Results], str]]] = [
            (saved, tables.as_json),
            (STDOUT if arguments.json else None, tables.as_json),
            (arguments.markdown, tables.as_markdown),
            (arguments.csv, tables.as_csv),
        ]
        if arguments.report:
            from .report import as_html  # Only a report needs matplotlib.

            wanted.append((arguments.report, as_html))
        originals.protect(kept, (path for path, _ in wanted if path != STDOUT))
        self.files = [(Destination(p), functools.partial(form, results)) for p, form in wanted if p]
        as_json = functools.partial(tables.as_json, results)
        self.save = saving.Autosave(self.files[0][0] if saved else None, as_json)
        if not any(path == STDOUT for path, _ in wanted):
            table = functools.partial(tables.as_terminal, results)
            self.files.insert(0, (Destination(STDOUT), table))

        inputs = [*arguments.crashtest, *filter(None, [arguments.load])]
        if arguments.workload and Path(arguments.workload).is_file():
            inputs.append(Path(arguments.workload))
        saving.check_distinct((destination for destination, _ in self.files), inputs)

    def finish(self) -> None:
        saving.write_all(self.files)
        written = [shlex.quote(each.name) for each, _ in self.files if each.stream is None]
        if written and not self.quiet:
            terminal.say(f"Wrote {', '.join(written)}")
