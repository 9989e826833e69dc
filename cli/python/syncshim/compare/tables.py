"""The results as text: for a terminal, and as Markdown, CSV and JSON."""

import csv
import dataclasses
import io
import json
import os
import re
import shutil
import sys
import textwrap

from .. import terminal
from ..errors import printable
from ..textfiles import looks_like_formula
from ..workload import SECCOMP
from . import servers
from .answer import sentence
from .results import FORMAT, LATENCIES, VERSION, Crash, Results, Variant
from .summary import Summary, summarise
from .wording import interval, kibibytes, number

TEXT_COLUMNS = ("variant", "verdict", "durable", "after power cuts", "server", "rules")


def _crash_cell(crash: Crash | None) -> str:
    if not crash:
        return "not tested"
    if crash.flags and not crash.lost and not crash.corrupt:
        return "inconclusive"
    cuts = f" in {crash.cuts} cuts" if crash.cuts else ""
    return f"lost {crash.lost:,} of {crash.acknowledged:,}, {crash.corrupt} corrupt{cuts}"


def _durable_cell(summary: Summary) -> str:
    unsure = "unknown" if summary.metrics else "-"
    return {True: "yes", False: "no", None: unsure}[summary.durable]


def _disk_cells(use: dict[str, float], per: str) -> dict[str, str]:
    def each(name: str, unit: int = 1) -> str:
        return number(use[f"{name}_per_tx"] / unit if use else None)

    return {
        f"disk\nrequests/{per}": each("requests"),
        f"disk\nflushes/{per}": each("flushes"),
        f"disk KiB\nread/{per}": each("bytes_read", 1024),
        f"disk KiB\nwritten/{per}": each("bytes_written", 1024),
        "disk\nbusy": f"{use['busy']:.0%}" if use else "-",
    }


def _cells(results: Results, variant: Variant, summary: Summary) -> dict[str, str]:
    """Return a variant's row by heading. A heading may break at its line feed."""
    value = {name: found.value for name, found in summary.metrics.items()}
    cells = {"variant": printable(variant.label)}
    if results.command:
        cells["seconds"] = number(1 / value["tps"] if value else None)
    else:
        cells["tps"] = number(value.get("tps"))
    compared = "speed" if results.metric == "tps" else results.metric
    cells[f"{compared} ratio\n(95% interval)"] = interval(summary.ratios.get(results.metric), "x")
    cells["verdict"] = ", ".join([summary.verdict, *summary.flags])
    cells["rank"] = str(summary.rank or "-")
    if results.metric != "tps":
        for name in ("p90", "p99", "max"):
            cells[f"{name} ms\n(95% interval)"] = interval(summary.metrics.get(name))
    elif not results.command:
        cells |= {f"{name}\nms": number(value.get(name)) for name in ("p50", "p99")}
    each, per = summary.per_transaction, "run" if results.command else "tx"
    cells[f"syncs/{per}\nasked"] = number(each.get("syncs_asked"))
    cells[f"syncs/{per}\nissued"] = number(each.get("syncs_issued"))
    cells[f"KiB/{per}"] = kibibytes(each.get("bytes_written"))
    cells["durable"] = _durable_cell(summary)
    if any(other.crashtest for other in results.variants):
        cells["after power cuts"] = _crash_cell(variant.crashtest)
    if any(run.checkpoint_seconds for other in results.variants for run in other.runs):
        cells["checkpoint s\n(95% interval)"] = interval(summary.metrics.get("checkpoint"))
    if any(other.disk for other in results.variants):
        cells |= _disk_cells(summary.disk_use, per)
    return cells


def rows(results: Results) -> list[dict[str, str]]:
    return [_cells(results, variant, summary) for variant, summary in summarise(results)]


def notes(results: Results) -> list[str]:
    """Return each remark once, after the variants that it is about."""
    about: dict[str, list[str]] = {}
    for variant, summary in summarise(results):
        for note in summary.notes:
            about.setdefault(note, []).append(variant.label)
    everyone = len(results.variants)
    joint = "; " if any(", " in variant.label for variant in results.variants) else ", "
    return [
        f"{'All variants' if len(labels) == everyone else joint.join(labels)}: {note}"
        for note, labels in about.items()
    ]


def method(results: Results) -> str:
    done = min((len(v.runs) for v in results.variants if not v.failure), default=0)
    count = str(done) if done == results.rounds else f"{done} of {results.rounds}"
    length = "" if results.command else f" of {results.duration} s"
    warmed = " after a warm-up" if results.warmup else ""
    disks = {variant.disk for variant in results.variants}
    place = f" on {disks.pop()}" if len(disks) == 1 and all(disks) else ""
    place += " via seccomp" if results.via == SECCOMP else ""
    refused = " Every variant was refused io_uring and kernel AIO." if results.refuse_async else ""
    return (
        f"{results.workload}{place}: {count} shuffled round{'s' * (results.rounds != 1)}"
        f"{length}{warmed} (seed {results.seed}). Ratios are to {results.variants[0].label}."
        f"{refused}"
    )


def _fit(table: list[dict[str, str]], width: int) -> str:
    """Draw a table, in parts if the terminal would wrap it. What a disk saw is always apart."""
    if disk := [heading for heading in table[0] if heading.startswith("disk")]:
        rest = [{key: row[key] for key in row if key not in disk} for row in table]
        seen = [{key: row[key] for key in ("variant", *disk)} for row in table]
        return f"{_fit(rest, width)}\n\n{terminal.table(seen, TEXT_COLUMNS, 'simple')}"
    whole = terminal.table(table, TEXT_COLUMNS, "simple")
    if max(map(len, whole.splitlines())) <= width:
        return whole
    headings = list(table[0])
    cut = headings.index("rank")
    parts = (headings[:cut], ["variant", *headings[cut:]])
    return "\n\n".join(
        terminal.table([{key: row[key] for key in part} for row in table], TEXT_COLUMNS, "simple")
        for part in parts
    )


def as_terminal(results: Results) -> str:
    width = shutil.get_terminal_size().columns if os.isatty(terminal.STDOUT) else sys.maxsize
    lines = [printable(method(results)), "", _fit(rows(results), width), ""]
    if apart := servers.rows(results):
        lines += [terminal.table(apart, TEXT_COLUMNS, "simple"), ""]
    for note in notes(results):
        first, *rest = terminal.lines(note)
        lines += textwrap.wrap(
            first, min(width, 100), subsequent_indent="  ", break_on_hyphens=False
        )
        lines += [f"    {line}" for line in rest]
    return "\n".join(lines).rstrip() + "\n"


def _escape_markdown(text: str) -> str:
    # An underscore inside a word means nothing to Markdown, and policy names are full of them.
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=.)"
    return re.sub(special, r"\\\g<0>", printable(" ".join(text.split())))


def _markdown_table(table: list[dict[str, str]]) -> str:
    escaped = [
        {heading.replace("\n", " "): _escape_markdown(cell) for heading, cell in row.items()}
        for row in table
    ]
    return terminal.table(escaped, TEXT_COLUMNS, "pipe") if table else ""


def as_markdown(results: Results) -> str:
    remarks = "\n".join(f"- {_escape_markdown(note)}" for note in notes(results))
    parts = [
        _markdown_table(rows(results)),
        _markdown_table(servers.rows(results)),
        _escape_markdown(sentence(results)),
        _escape_markdown(method(results)),
        remarks,
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _inert(text: str) -> str:
    """Keep a spreadsheet from taking text for a formula, and a terminal for a command."""
    text = printable(text)
    return f"'{text}" if looks_like_formula(text) else text


def _csv_estimates(summary: Summary, metric: str, unit: str) -> dict[str, object]:
    cells: dict[str, object] = {}
    for column, table in ((metric + unit, summary.metrics), (f"{metric}_ratio", summary.ratios)):
        values = dataclasses.astuple(table[metric]) if metric in table else (None, None, None)
        cells |= dict(zip((column, f"{column}_low", f"{column}_high"), values))
    return cells


def _csv_row(variant: Variant, summary: Summary) -> dict[str, object]:
    settings = "; ".join(f"{k}={v}" for k, v in (variant.options | variant.settings).items())
    texts = {"variant": variant.label, "policy": variant.policy, "directory": variant.directory}
    texts |= {"settings": settings, "verdict": summary.verdict, "flags": "; ".join(summary.flags)}
    row: dict[str, object] = {name: _inert(text) for name, text in texts.items()}
    durable = "unknown" if summary.durable is None and summary.metrics else summary.durable
    row |= {"rank": summary.rank, "durable": durable, "rounds": len(variant.runs)}
    row |= _csv_estimates(summary, "tps", "")
    for metric in LATENCIES:
        row |= _csv_estimates(summary, metric, "_ms")
    for name in ("syncs_asked", "syncs_issued", "bytes_written", "sync_ns"):
        row[f"{name}_per_tx"] = summary.per_transaction.get(name)
    for name in ("acknowledged", "lost", "corrupt"):
        row[name] = getattr(variant.crashtest, name, None)
    row["crashtest"] = _crash_cell(variant.crashtest)
    row |= _csv_estimates(summary, "checkpoint", "_s")
    row["disk"] = _inert(variant.disk)
    for name in ("requests", "flushes", "bytes_read", "bytes_written"):
        row[f"disk_{name}_per_tx"] = summary.disk_use.get(f"{name}_per_tx")
    row["disk_busy"] = summary.disk_use.get("busy")
    for server, figures in servers.per_transaction(variant).items():
        row |= {_inert(f"{server}_{name}_per_tx"): value for name, value in figures.items()}
    return row


def as_csv(results: Results) -> str:
    table = [_csv_row(variant, summary) for variant, summary in summarise(results)]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(name for row in table for name in row)))
    writer.writeheader()
    writer.writerows(table)
    return text.getvalue()


def as_json(results: Results) -> str:
    document = dataclasses.asdict(results)
    for saved, (variant, summary) in zip(document["variants"], summarise(results)):
        names = list(saved)
        later = {
            name: saved.pop(name) for name in names[names.index("doubts") :]
        }  # They are newer.
        saved.update(dataclasses.asdict(summary) | later)
        saved["servers"] = servers.per_transaction(variant)
    document["answer"] = sentence(results)
    return json.dumps({"format": FORMAT, "version": VERSION, **document}) + "\n"
