"""What a running database says about itself: its version, its settings and its counters."""

import math
import shlex
from dataclasses import dataclass, field

from ..documents import LARGEST_NUMBER
from ..steps import Runner, StepFailed
from ..workload import option_name
from .results import Run, Variant

LONGEST_LINE = 500
MOST_COUNTERS = 200
LOAD_COMMAND = "load.command"  # See prelude.sh.


@dataclass
class Effective:
    """What [effective] printed."""

    settings: dict[str, str] = field(default_factory=dict)
    said: dict[str, list[str]] = field(default_factory=dict)  # By each line's first word.

    def after(self, word: str) -> list[str]:
        return self.said.get(word, [])


def ask(runner: Runner) -> Effective:
    """The server must still be running."""
    try:
        lines = runner.step("effective").splitlines()
    except StepFailed as error:
        # A file that extends another may start its server where the inherited step cannot ask.
        lines = ["doubt " + " ".join(str(error).split())]
    effective = Effective()
    for line in lines:
        word, _, rest = line.partition(" ")
        if "=" in word:
            name, _, effective.settings[name] = line.partition("=")
        else:
            effective.said.setdefault(word, []).append(rest[:LONGEST_LINE])
    return effective


def describe(variant: Variant, runner: Runner, effective: Effective) -> None:
    """Keep only the settings that matter, since the rest may hold a password."""
    workload = runner.workload
    shown = " ".join(effective.after("show")).split()
    wanted = set(map(option_name, (*workload.durable, *workload.settings, *shown)))
    variant.server = "; ".join(effective.after("version"))
    variant.effective = {
        name: value[:LONGEST_LINE]
        for name, value in sorted(effective.settings.items())
        if option_name(name) in wanted
    }
    path = runner.run / LOAD_COMMAND
    if path.is_file() and not path.is_symlink():
        words = path.read_text(errors="replace").split("\0")[:-1]
        variant.load_command = shlex.join(words)
        for name, place in (("$RUN", runner.run), ("$DATA", runner.data)):
            variant.load_command = variant.load_command.replace(str(place), name)


class Counters:
    """The growth of the figures that [counters] prints. They are never worth a failed run."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._failure = ""
        self._before = self._read()

    def _read(self) -> dict[str, float]:
        found = {}
        try:
            for line in filter(str.strip, self._runner.step("counters").splitlines()):
                name, _, figure = line.strip().rpartition(" ")
                if not name or math.isnan(float(figure)) or abs(float(figure)) > LARGEST_NUMBER:
                    raise ValueError
                found[name.strip()[:LONGEST_LINE]] = float(figure)
        except ValueError:
            self._failure = f"[counters] printed a line that is not a name and a number: {line:.80}"
        except StepFailed as error:
            self._failure = " ".join(str(error).split())
        if len(found) > MOST_COUNTERS:
            self._failure = f"[counters] printed more than {MOST_COUNTERS} names"
        return found

    def add_to(self, run: Run) -> None:
        after = self._read()
        growth = {name: after[name] - self._before[name] for name in after if name in self._before}
        if any(figure < 0 for figure in growth.values()):
            self._failure = "they were reset during the run"
        if self._failure:
            run.notes.append(f"The database's counters are missing: {self._failure}.")
        else:
            run.counters = growth
