"""The results as one HTML page that needs no other file and runs no script."""

import base64
import io
import shlex
import warnings
from pathlib import Path
from typing import Any

import jinja2

from . import charts, tables
from .results import Results

CHARTS = (
    (
        charts.ratios,
        "Against the baseline",
        "Bars are 95% confidence intervals. Blue circles are durable, orange diamonds are not, "
        "and grey is not ranked.",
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


def _image(figure: Any) -> str:
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A glyph that the font lacks still shows in the table.
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()


def as_html(results: Results) -> str:
    figures = [(draw(results), title, caption) for draw, title, caption in CHARTS]
    template = jinja2.Template(
        Path(__file__).with_name("report.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return template.render(
        results=results,
        invocation=shlex.join(results.invocation),
        method=tables.method(results),
        rows=tables.rows(results),
        text_columns=tables.TEXT_COLUMNS,
        notes=tables.notes(results),
        charts=[(_image(figure), title, caption) for figure, title, caption in figures if figure],
    )
