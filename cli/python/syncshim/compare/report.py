"""The results as one HTML page that needs no other file and runs no script."""

import base64
import io
import shlex
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2

from .. import terminal
from . import charts, evidence, servers, tables
from .answer import sentence
from .results import Results
from .summary import summarise
from .wording import pieces

WIDE, NARROW = 10, 4.2  # Inches of a chart, for a desk and for a phone.
MOST_ROUNDS = 200
ANSWER = ("verdict", "rank", "durable", "after power cuts")

CHARTS = (
    (
        charts.ratios,
        "Against the baseline",
        "Bars are 95% confidence intervals. Blue circles are durable, orange diamonds are not, "
        "black squares are unknown, and grey is not ranked.",
    ),
    (
        charts.sweep,
        "A faster or slower disk",
        "Each sync was replaced by a wait. Reads and writes kept this machine's speed.",
    ),
    (
        charts.throughput,
        "Throughput over time",
        "Checkpoints are shaded, where the workload reports any.",
    ),
    (
        charts.stalls,
        "Latency over time",
        "The slowest transaction of each moment. The blue round is the one whose worst is the "
        "median, and its checkpoints are shaded. The other rounds are grey.",
    ),
    (
        charts.latency,
        "Latency",
        "The transactions of all rounds. A line crosses 1% at its 99th percentile.",
    ),
    (
        charts.sync_time,
        "Where sync time goes",
        "Time inside the calls, summed over all processes. A sync can cost more than that: "
        "it also delays other I/O.",
    ),
)


def _image(draw: Callable[[Results, float], Any], results: Results, width: float) -> str | None:
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A glyph that the font lacks still shows in the table.
        if not (figure := draw(results, width)):
            return None
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


def _visible(value: object) -> object:
    """Spell out control characters. Markup is the template's own, and so holds none."""
    return value if hasattr(value, "__html__") else "\n".join(terminal.lines(str(value)))


def as_html(results: Results) -> str:
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
    )
    rows = tables.rows(results)
    headings = list(rows[0])[1:]
    answer = [*headings[: headings.index("verdict")], *(h for h in ANSWER if h in headings)]
    disk = [heading for heading in headings if heading.startswith("disk")]
    shown = results.variants[: charts.MOST_SHOWN]
    return template.render(
        sentence=sentence(results),
        rounds=evidence.rounds(shown, results),
        most_rounds=MOST_ROUNDS,
        counters=evidence.counters(shown),
        unmoved=evidence.unmoved(shown),
        subject=evidence.subject(results.variants),
        settings=evidence.settings(results.variants),
        results=results,
        invocation=shlex.join(results.invocation),
        method=tables.method(results),
        rows=list(zip(rows, (summary for _, summary in summarise(results)))),
        answer=answer,
        details=[heading for heading in headings if heading not in answer + disk],
        disk=disk,
        servers=[(row, None) for row in servers.rows(results)],
        text_columns=tables.TEXT_COLUMNS,
        pieces=pieces,
        notes=tables.notes(results),
        most_shown=charts.MOST_SHOWN,
        charts=[
            (wide, _image(draw, results, NARROW), title, caption)
            for draw, title, caption in CHARTS
            if (wide := _image(draw, results, WIDE))
        ],
    )
