"""Runs the variants in interleaved, shuffled rounds, and says how far it has come."""

import random
import shutil
import sys
import threading
import time
from collections.abc import Callable

from ..errors import printable
from ..steps import StepFailed, uninterrupted
from .results import Results
from .trials import Trial

WARM_UP = 0  # The number of the round that is thrown away.


def plan(variants: int, rounds: int, warm_up: bool, seed: int) -> list[tuple[int, int]]:
    """Return (round, variant) in the order of running.

    Every second round is the one before it backwards. With shuffling alone, one variant would
    keep its side of another through three rounds a quarter of the time, and drift would pass for
    an effect.
    """
    shuffler = random.Random(seed)
    order = list(range(variants))
    runs = [(WARM_UP, index) for index in order] if warm_up else []
    for number in range(1, rounds + 1):
        order = shuffler.sample(order, variants) if number % 2 else order[::-1]
        runs += [(number, index) for index in order]
    return runs


class Progress:
    """One line that counts down on a terminal, and a line for each run in a log."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.live = sys.stderr.isatty() and not quiet
        self.text = ""
        self.deadline: float | None = None
        self.done = threading.Event()
        self.ticker = threading.Thread(target=self._tick, daemon=True)

    def __enter__(self) -> "Progress":
        if self.live:
            with uninterrupted():  # The thread inherits the mask, and so never takes a signal.
                self.ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        if self.live:
            self.ticker.join()
            sys.stderr.write("\r\033[K")

    def show(self, text: str, remaining: float | None = None) -> None:
        self.text = printable(text)
        self.deadline = None if remaining is None else time.monotonic() + remaining
        if not self.live and not self.quiet:
            print(self._line(), file=sys.stderr)

    def _line(self) -> str:
        if self.deadline is None:
            return self.text
        minutes, seconds = divmod(max(0, round(self.deadline - time.monotonic())), 60)
        return f"{minutes}:{seconds:02} left  {self.text}"

    def _tick(self) -> None:
        while not self.done.wait(0.5):
            sys.stderr.write(f"\r{self._line()[: shutil.get_terminal_size().columns - 1]}\033[K")
            sys.stderr.flush()


def run_rounds(
    results: Results, trial: Trial, progress: Progress, save: Callable[[], None]
) -> None:
    variants = results.variants
    progress.show(f"setting up {results.workload}")
    for variant in variants:
        trial.prepare(variant)

    def load(number: int) -> tuple[int, int]:
        """Return a round's measured and unmeasured seconds of load."""
        if results.command:
            return 0, 0
        return (results.warmup, 0) if number == WARM_UP else (results.duration, results.warmup)

    queue = plan(len(variants), results.rounds, results.warmup > 0, results.seed)
    overheads: list[float] = []
    while queue := [(number, index) for number, index in queue if not variants[index].failure]:
        overhead = sum(overheads[-len(variants) :]) / max(1, len(overheads[-len(variants) :]))
        remaining = sum(sum(load(number)) + overhead for number, _ in queue)
        number, index = queue.pop(0)
        variant = variants[index]
        stage = "warm-up" if number == WARM_UP else f"round {number} of {results.rounds}"
        progress.show(f"{stage}: {variant.label}", remaining or None)
        started = time.monotonic()
        try:
            run = trial.run(variant, number, *load(number))
        except StepFailed as error:
            variant.failure = str(error)
        else:
            overheads.append(time.monotonic() - started - sum(load(number)))
            if number == WARM_UP:
                continue
            variant.runs.append(run)
        save()
