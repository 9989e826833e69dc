"""One HTML page, whose size does not depend on the trace's length, and which runs no script."""

import heapq
import math
import operator
import statistics
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timezone
from pathlib import Path

import jinja2

from ..errors import printable
from .calls import Calls, Texts, as_text

INTERVALS = 240
MOST_CHARTS = 12
MOST_SLOWEST = 20
KINDS = ("other", "read", "write", "sync")  # The later ones are drawn on top.
SYNCS = ("fsync", "fdatasync", "msync", "syncfs", "sync")
UNITS = ((10**9, "s"), (10**6, "ms"), (10**3, "µs"), (1, "ns"))


def duration(ns: float) -> str:
    size, unit = next((each for each in UNITS if ns >= each[0] * 0.9995), UNITS[-1])
    return f"{ns / size:,.0f} {unit}" if ns >= 999.5 * size else f"{ns / size:.3g} {unit}"


def _utc(ns: int) -> str:
    moment = datetime.fromtimestamp(ns // 10**9, timezone.utc)
    return f"{moment:%Y-%m-%d %H:%M:%S}.{ns % 10**9 // 10**6:03}"


def _kind_of(call: str) -> int:
    plain = call.removeprefix("p").removesuffix("v")
    return KINDS.index("sync" if call in SYNCS else plain if plain in KINDS else "other")


class Axes:
    """The scales that all charts share, in percent from the left and from the top."""

    def __init__(self, calls: Calls) -> None:
        end_ns = max(map(operator.add, calls.time_ns, calls.duration_ns), default=0)
        self.span_ns = max(end_ns - calls.start_ns, 1)
        timed = min(filter(None, calls.duration_ns), default=1000)
        self._low = math.floor(math.log10(timed))
        self._high = math.floor(math.log10(max(max(calls.duration_ns, default=0), timed))) + 1

    def top(self, ns: float) -> float:
        decades = max(math.log10(max(ns, 1)) - self._low, 0)
        return round(100 - 100 * decades / (self._high - self._low), 1)

    def latency_ticks(self) -> list[tuple[float, str]]:
        powers = range(self._high, self._low - 1, -1 if self._high - self._low < 9 else -2)
        return [(self.top(10**power), duration(10**power)) for power in powers]

    def time_ticks(self) -> list[tuple[float, str]]:
        power = 10 ** math.floor(math.log10(max(self.span_ns / 5, 1)))
        step = next(power * m for m in (1, 2, 5, 10) if self.span_ns / (power * m) <= 5)
        return [
            (round(100 * ns / self.span_ns, 2), duration(ns) if ns else "0")
            for ns in range(0, self.span_ns + 1, step)
        ]


@dataclass
class Chart:
    name: str
    count: int
    total_ns: int
    slowest_ns: int
    dots: dict[str, str]  # An SVG path for each kind of call.
    median: str


def _chart(name: str, cells: dict[tuple[int, int], "array[int]"], axes: Axes) -> Chart:
    """`cells` has the durations by kind of call and interval."""
    dots = dict.fromkeys(KINDS, "")
    median, previous = "", None
    for (kind, interval), durations in sorted(cells.items()):
        left = f"{100 * (interval + 0.5) / INTERVALS:.2f}"
        dots[KINDS[kind]] += f"M{left} {axes.top(max(durations))}h0"
        if KINDS[kind] == "sync":
            command = "L" if previous == interval - 1 else "M"
            median += f"{command}{left} {axes.top(statistics.median(durations))}"
            previous = interval
    every = cells.values()
    total_ns, slowest_ns = sum(sum(each) for each in every), max(max(each) for each in every)
    return Chart(name, sum(map(len, every)), total_ns, slowest_ns, dots, median)


def _charts(calls: Calls, column: Texts, rest: str, axes: Axes) -> list[Chart]:
    """A chart for each value in the column, the busiest first."""
    names = column.different()
    busy: Counter[int] = Counter()
    for number, ns in zip(column.numbers, calls.duration_ns):
        busy[number] += ns
    ranked = sorted(busy, key=lambda number: (-busy[number], names[number]))
    ranked = ranked if len(ranked) <= MOST_CHARTS else ranked[: MOST_CHARTS - 1]
    places = {number: place for place, number in enumerate(ranked)}
    titles = [names[number] for number in ranked] + [f"{len(busy) - len(ranked):,} other {rest}"]

    kinds = [_kind_of(call) for call in calls.call.different()]
    cells: list[dict[tuple[int, int], array[int]]]
    cells = [defaultdict(lambda: array("q")) for _ in titles]
    rows = zip(column.numbers, calls.call.numbers, calls.time_ns, calls.duration_ns)
    for number, call, time_ns, ns in rows:
        interval = min((time_ns - calls.start_ns) * INTERVALS // axes.span_ns, INTERVALS - 1)
        cells[places.get(number, -1)][kinds[call], interval].append(ns)
    return [_chart(title, its, axes) for title, its in zip(titles, cells) if its]


def _slowest(calls: Calls) -> list[dict[str, object]]:
    texts = {"role": calls.role, "call": calls.call, "path": calls.path, "rule": calls.rule}
    known = {name: column.different() for name, column in texts.items()}
    return [
        {
            "at": f"{(calls.time_ns[i] - calls.start_ns) / 1e9:,.3f} s",
            "UTC": _utc(calls.time_ns[i]).partition(" ")[2],
            "took": duration(calls.duration_ns[i]),
            "pid": calls.pid[i],
            **{name: known[name][column.numbers[i]] for name, column in texts.items()},
        }
        for i in heapq.nlargest(MOST_SLOWEST, range(len(calls)), calls.duration_ns.__getitem__)
    ]


def as_page(calls: Calls) -> str:
    template = jinja2.Template(
        Path(__file__).with_name("page.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(as_text(str(value))),
    )
    axes = Axes(calls)
    return template.render(
        calls=calls,
        count=len(calls),
        processes=len(set(calls.pid)),
        start=_utc(calls.start_ns),
        axes=axes,
        interval_ns=axes.span_ns / INTERVALS,
        sections={
            "By class of file": _charts(calls, calls.file_class, "classes", axes),
            "By role": _charts(calls, calls.role, "roles", axes),
        },
        slowest=_slowest(calls),
        duration=duration,
    )
