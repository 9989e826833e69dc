"""Confidence intervals.

Noise in a benchmark multiplies: a slow minute costs every variant a share of its speed. So the
work is done on logarithms, and a variant is set against the baseline's run in the same round,
which cancels drift between rounds. The order of running sees to drift within them.
"""

import functools
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import mpmath

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A geometric mean. One sample gives no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    def side(self) -> int:
        """For a ratio: 1 if it is detectably above one, -1 if below, else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 1) - (self.high < 1)


@functools.cache
def critical_t(freedom: int) -> float:
    def excess(t: float) -> float:
        tails = mpmath.betainc(freedom / 2, 0.5, 0, freedom / (freedom + t * t), regularized=True)
        return float(tails) - (1 - CONFIDENCE)

    return float(mpmath.findroot(excess, (1, 13), solver="bisect", tol=1e-12, verify=False))


def estimate(samples: Sequence[float]) -> Estimate | None:
    if not samples:
        return None
    logs = [math.log(sample) for sample in samples]
    mean = statistics.fmean(logs)
    if len(logs) == 1:
        return Estimate(samples[0])
    margin = critical_t(len(logs) - 1) * statistics.stdev(logs) / math.sqrt(len(logs))
    return Estimate(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def ratio(variant: Mapping[int, float], baseline: Mapping[int, float]) -> Estimate | None:
    """Compare two series, keyed by round, over the rounds that both have."""
    return estimate([value / baseline[n] for n, value in variant.items() if n in baseline])
