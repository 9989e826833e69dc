"""The report's charts. Each takes a width in inches, and returns None if it has nothing to show."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from ..errors import printable
from .inference import Estimate
from .results import DEFAULT_POLICY, Results, Run, Variant
from .summary import Summary, summarise
from .wording import interval, number, pieces

MOST_SHOWN = 30  # Variants. A chart of more is slow to draw, and nobody can read it.
LETTERS_PER_INCH = 11
LINE = 0.18  # inches
DURABLE, UNSAFE, UNRANKED, CHECKPOINT = "#0072b2", "#d55e00", "#888888", "#e69f00"
PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")

matplotlib.rcParams.update(
    {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "grid.color": "#e8e8e8",
        "legend.frameon": False,
        "text.parse_math": False,  # A dollar sign in a path is a dollar sign.
        "svg.hashsalt": "syncshim",
    }
)


def _figure(width: float, height: float, texts: Iterable[str] = ()) -> Any:
    """Return a figure that has room for these texts on top of its height."""
    lines = sum(text.count("\n") + 1 for text in texts)
    return Figure(figsize=(width, height + LINE * lines), layout="constrained")


def _wrap(text: str, inches: float) -> str:
    """Fill a few lines, and break them between words wherever a word fits."""
    room, lines = int(inches * LETTERS_PER_INCH), [""]
    for piece in pieces(printable(text), room):
        if lines[-1] and len(lines[-1] + piece) > room:
            lines.append("")
        lines[-1] += piece if len(piece) <= room else f"{piece[: room - 1]}…"
    return "\n".join(line.rstrip() for line in lines[:5]) + "…" * (len(lines) > 5)


def _legend(axes: Any, handles: list[Any], names: list[str], inches: float) -> None:
    """Put it above the axes, in as many columns as fit, and make the figure taller for it."""
    names = [_wrap(name, inches - 0.7) for name in names]
    longest = max(len(line) for name in names for line in name.split("\n"))
    columns = max(1, int(inches / (longest / LETTERS_PER_INCH + 0.7)))
    # matplotlib leaves out a name that begins with an underscore.
    names = [re.sub("^_", " _", name) for name in names]
    axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderpad=0)
    lines = sum(name.count("\n") + 1.3 for name in names) / columns
    axes.figure.set_figheight(axes.figure.get_figheight() + LINE * lines)


def _style(index: int) -> dict[str, str]:
    return {"color": f"C{index % 10}", "linestyle": ("-", "--", ":")[index // 10 % 3]}


def _whiskers(found: Estimate) -> list[list[float]]:
    low, high = found.low or found.value, found.high or found.value
    return [[abs(found.value - low)], [abs(high - found.value)]]


def _measured(results: Results) -> list[Variant]:
    return [each for each in results.variants[:MOST_SHOWN] if each.runs and not each.failure]


def _mark(summary: Summary) -> dict[str, str]:
    marks = {True: ("o", DURABLE), False: ("D", UNSAFE), None: ("s", "black")}
    shape, colour = marks[summary.durable]
    return {"fmt": shape, "color": colour if summary.ranked() else UNRANKED}


def ratios(results: Results, width: float) -> Any:
    rows = summarise(results)[:MOST_SHOWN]
    if not any(results.metric in summary.ratios for _, summary in rows):
        return None
    titles = []
    for variant, summary in rows:
        found = summary.ratios.get(results.metric)
        words = [*([interval(found, "x")] if found else []), summary.verdict, *summary.flags]
        titles.append(_wrap(f"{variant.label}:  {', '.join(words)}", width - 0.2))
    figure = _figure(width, 0.6 + 0.36 * len(rows), titles)
    panels = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    shown = [Estimate(1.0), *(summary.ratios.get(results.metric) for _, summary in rows[1:])]
    for axes, title, found, (_, summary) in zip(panels, titles, shown, rows):
        axes.axvline(1, color="black", linewidth=0.8)
        if found:
            axes.errorbar(found.value, 0, xerr=_whiskers(found), capsize=4, **_mark(summary))
        axes.set_title(title, loc="left", fontsize="medium", pad=3)
        axes.set(yticks=[], facecolor="#f6f6f6")
        axes.spines[:].set_visible(False)
        axes.tick_params(which="both", length=0)
    low = min(found.low or found.value for found in shown if found)
    high = max(found.high or found.value for found in shown if found)
    if high / low > 8:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(
            LogLocator(subs=(1, 3) if high / low < 300 else (1,), numticks=6)
        )
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    names = {"tps": "speed", "checkpoint": "the checkpoint's time"}
    compared = names.get(results.metric, f"{results.metric} latency")
    axes.set_xlabel(f"{compared}, relative to the baseline")
    return figure


def sweep(results: Results, width: float) -> Any:
    rows = [(v, s) for v, s in summarise(results)[:MOST_SHOWN] if s.ranked()]
    times = [variant.sync_latency_us for variant, _ in rows if variant.sync_latency_us]
    if not times:
        return None
    figure = _figure(width, 3.4)
    axes = figure.subplots()
    curves: dict[str, list[tuple[float, Estimate]]] = {}
    handles, names = [], []
    for variant, summary in rows:
        each, tps = summary.per_transaction, summary.metrics["tps"]
        if variant.sync_latency_us is not None:
            name = variant.label.partition(", ")[2] or "simulated disk"
            curves.setdefault(name, []).append((variant.sync_latency_us, tps))
        elif variant.policy == DEFAULT_POLICY and each.get("syncs_asked"):
            time = each["sync_ns"] / each["syncs_asked"] / 1000
            handles.append(axes.errorbar(time, tps.value, _whiskers(tps), fmt="s", capsize=4))
            names.append(f"this disk ({variant.label})")
    for name, points in curves.items():
        points.sort(key=lambda point: point[0])
        errors = [[_whiskers(tps)[side][0] for _, tps in points] for side in (0, 1)]
        x, y = [time for time, _ in points], [tps.value for _, tps in points]
        handles.append(axes.errorbar(x, y, errors, fmt="o-", capsize=4))
        names.append(name)
    axes.set_xscale("symlog", linthresh=min(times), linscale=0.4)
    ticks = sorted({time for points in curves.values() for time, _ in points})
    axes.set_xticks(ticks, [f"{t:g} µs" if t < 1000 else f"{t / 1000:g} ms" for t in ticks])
    axes.set(xlabel="time that a sync takes", ylabel="transactions per second", ylim=(0, None))
    axes.set_xlim(left=-0.1 * min(times))
    axes.yaxis.set_major_formatter(PLAIN)
    _legend(axes, handles, names, width - 1)
    return figure


def throughput(results: Results, width: float) -> Any:
    variants = [v for v in _measured(results) if any(run.rates for run in v.runs)]
    if not variants:
        return None
    titles = [_wrap(variant.label, width - 1) for variant in variants]
    figure = _figure(width, 0.6 + len(variants), titles)
    panels = figure.subplots(len(variants), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, title, variant in zip(panels, titles, variants):
        for position, run in enumerate(variant.runs):
            start = position * results.duration
            x, y = [start + second for second, _ in run.rates], [tps for _, tps in run.rates]
            axes.plot(x, y, color=DURABLE, linewidth=1, marker="." if len(x) < 5 else "")
            axes.axvline(start, color=UNRANKED, linewidth=0.6)
            for begin, end in run.checkpoints:
                axes.axvspan(start + begin, start + end, color=CHECKPOINT, alpha=0.3)
        axes.set_title(title, loc="left", fontsize="medium")
        axes.set_ylabel("tps")
        axes.grid(False, axis="x")
        axes.yaxis.set_major_formatter(PLAIN)
    panels[-1].set(xlabel="measured seconds, one round after another")
    panels[-1].set(xlim=(0, None), ylim=(0, None))
    return figure


def _draw_peaks(axes: Any, runs: list[Run]) -> None:
    """Bring out the round whose slowest transaction is the median, and its checkpoints."""
    runs = sorted(runs, key=lambda run: max(ms for _, ms in run.peaks))
    typical = runs.pop(len(runs) // 2)
    for run in runs[:MOST_SHOWN]:
        axes.plot(*zip(*run.peaks), color=UNRANKED, linewidth=0.6, alpha=0.4)
    axes.plot(*zip(*typical.peaks), color=DURABLE, linewidth=1.6)
    for begin, end in typical.checkpoints:
        axes.axvspan(begin, end, color=CHECKPOINT, alpha=0.2, linewidth=0)
    if len(typical.checkpoints) == 1:
        middle = (sum(typical.checkpoints[0]) / 2, 0.97)
        axes.text(
            *middle, "checkpoint", transform=axes.get_xaxis_transform(), ha="center", va="top"
        )


def stalls(results: Results, width: float) -> Any:
    variants = [v for v in _measured(results) if any(run.peaks for run in v.runs)]
    if not variants:
        return None
    titles = [_wrap(variant.label, width - 1) for variant in variants]
    figure = _figure(width, 0.6 + 1.5 * len(variants), titles)
    panels = figure.subplots(len(variants), sharex=True, sharey=True, squeeze=False)[:, 0]
    for axes, title, variant in zip(panels, titles, variants):
        _draw_peaks(axes, [run for run in variant.runs if run.peaks])
        axes.set_title(title, loc="left", fontsize="medium")
        axes.set_ylabel("latency, ms")
        axes.yaxis.set_major_formatter(PLAIN)
    top = 1.2 * max(ms for variant in variants for run in variant.runs for _, ms in run.peaks)
    panels[-1].set(xlabel="second in which the transaction was due", xlim=(0, None), ylim=(0, top))
    return figure


def latency(results: Results, width: float) -> Any:
    variants = [v for v in _measured(results) if any(run.histogram for run in v.runs)]
    if not variants:
        return None
    figure = _figure(width, 3.4)
    axes = figure.subplots()
    for index, variant in enumerate(variants):
        merged: Counter[float] = Counter()
        for run in variant.runs:
            merged.update(dict(run.histogram))
        times = sorted(merged, reverse=True)
        total = merged.total()
        slower = itertools.accumulate(100 * merged[ms] / total for ms in times)
        axes.step(times, list(slower), where="post", **_style(index))
    axes.set(xscale="log", yscale="log", xlabel="latency, ms", ylabel="took this long or longer")
    axes.xaxis.set_major_formatter(PLAIN)
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.10g}%"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    _legend(axes, list(axes.lines), [variant.label for variant in variants], width - 1)
    return figure


def _sync_microseconds(variant: Variant, group: str) -> dict[str, float]:
    total: Counter[str] = Counter()
    for run in variant.runs:
        total.update(getattr(run.counts, f"sync_ns_by_{group}", {}))
    transactions = sum(run.transactions for run in variant.runs if run.counts)
    return {name: ns / 1000 / transactions for name, ns in total.items()}


def sync_time(results: Results, width: float) -> Any:
    variants = [v for v in _measured(results) if _sync_microseconds(v, "class")]
    if not variants:
        return None
    labels = [_wrap(variant.label, width - 0.4) for variant in variants]
    # The vertical unit is a line of text. Each bar is under its label.
    rows = list(itertools.accumulate(label.count("\n") + 2.6 for label in labels))
    figure = _figure(width, 1.4 + 2 * LINE * rows[-1])
    for axes, group in zip(figure.subplots(2), ("class", "role")):
        shares = [_sync_microseconds(variant, group) for variant in variants]
        names = sorted({name for share in shares for name in share}, reverse=group == "class")
        ends = [0.0] * len(variants)
        for name in names[:MOST_SHOWN]:
            widths = [share.get(name, 0.0) for share in shares]
            axes.barh(rows, widths, 1, left=ends)
            ends = [end + width for end, width in zip(ends, widths)]
        for row, label, end in zip(rows, labels, ends):
            axes.annotate(label, (0, row - 0.5), (3, 2), textcoords="offset points", va="bottom")
            axes.text(end, row, f" {number(end)}", va="center")
        unit = "run" if results.command else "transaction"
        axes.set(xlabel=f"µs per {unit}, by {group}", xlim=(0, 1.3 * max(ends) or 1))
        axes.set(yticks=[], ylim=(rows[-1] + 0.8, 0.5))
        if names:
            _legend(axes, axes.containers, names[:MOST_SHOWN], width - 0.4)
    return figure
