"""Runs the variants in interleaved, shuffled rounds, and says how far it has come."""

import random
from collections.abc import Callable

from .. import terminal
from ..steps import StepFailed
from .results import WARM_UP, Results
from .trials import Trial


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


def run_rounds(results: Results, trial: Trial, quiet: bool, save: Callable[[], None]) -> None:
    variants = results.variants
    if not quiet:
        terminal.say(f"setting up {results.workload}")
    for variant in variants:
        trial.prepare(variant)

    def load(number: int) -> tuple[int, int]:
        """Return a round's measured and unmeasured seconds of load."""
        if results.command:
            return 0, 0
        return (results.warmup, 0) if number == WARM_UP else (results.duration, results.warmup)

    queue = plan(len(variants), results.rounds, results.warmup > 0, results.seed)
    with terminal.Progress(len(queue), quiet) as progress:
        for number, index in queue:
            variant = variants[index]
            if variant.failure:
                progress.skip()
                continue
            stage = "warm-up" if number == WARM_UP else f"round {number} of {results.rounds}"
            progress.begin(f"{stage}: {variant.label}")
            try:
                run = trial.run(variant, number, *load(number))
                if number != WARM_UP:
                    variant.runs.append(run)
            except StepFailed as error:
                variant.failure = str(error)
            if number != WARM_UP or variant.failure:
                save()
            progress.end("failed" if variant.failure else "")
