"""The parts of the report that let a reader check it and repeat it."""

import statistics
from typing import NamedTuple

from .results import LATENCIES, Results, Run, Variant
from .wording import number

TRANSACTIONS = "transactions"
SIDE_BY_SIDE = 4  # Variants in one table of counters.

Facts = dict[str, dict[str, list[str]]]  # By name and value, the variants; none stands for all.


class CounterTable(NamedTuple):
    labels: list[str]
    rows: dict[str, list[str]]


def _facts(tables: dict[str, dict[str, str]]) -> Facts:
    facts: Facts = {}
    for label, table in tables.items():
        for name, value in table.items():
            facts.setdefault(name, {}).setdefault(value or "''", []).append(label)
    return {
        name: {value: who if len(who) < len(tables) else [] for value, who in values.items()}
        for name, values in facts.items()
    }


def subject(variants: list[Variant]) -> Facts:
    def describe(variant: Variant) -> dict[str, str]:
        parts = {"Server": variant.server, "Load": variant.load_command, "Rules": variant.policy}
        parts |= {"Directory": variant.directory, "Modelled disk": variant.disk}
        return {name: text for name, text in parts.items() if text}

    return _facts({variant.label: describe(variant) for variant in variants})


def settings(variants: list[Variant]) -> Facts:
    return _facts({variant.label: variant.effective for variant in variants if variant.effective})


def rounds(variants: list[Variant], results: Results) -> dict[str, list[dict[str, str]]]:
    runs = [run for variant in variants for run in variant.runs]
    wanted = [name for name in LATENCIES if name != "p90" or name == results.metric]
    names = [name for name in wanted if any(name in run.latency_ms for run in runs)]
    checkpoints = any(run.checkpoints for run in runs)

    def row(run: Run) -> dict[str, str]:
        cells = {"round": str(run.round)}
        if results.command:
            return cells | {"seconds": number(run.seconds)}
        cells["tps"] = number(run.metric("tps"))
        cells |= {f"{name}\nms": number(run.latency_ms.get(name)) for name in names}
        if checkpoints:
            spent = sum(end - begin for begin, end in run.checkpoints)
            cells["checkpoint\nseconds"] = number(spent)
        return cells

    return {each.label: list(map(row, each.runs)) for each in variants if each.runs}


def _mean(variant: Variant, name: str) -> str:
    counted = [run for run in variant.runs if run.counters]
    figures = [run.counters[name] for run in counted if name in run.counters]
    if name == TRANSACTIONS and not figures:
        figures = [run.transactions for run in counted]
    return number(statistics.fmean(figures) if figures else None)


def _grew(variants: list[Variant]) -> dict[str, bool]:
    grew: dict[str, bool] = {}
    for run in (run for variant in variants for run in variant.runs):
        grew |= {name: grew.get(name) or bool(figure) for name, figure in run.counters.items()}
    return grew


def unmoved(variants: list[Variant]) -> list[str]:
    return [name for name, grew in _grew(variants).items() if not grew]


def counters(variants: list[Variant]) -> list[CounterTable]:
    counted = [variant for variant in variants if any(run.counters for run in variant.runs)]
    found = (name for name, grew in _grew(counted).items() if grew)
    names = dict.fromkeys((TRANSACTIONS, *found))
    groups = [counted[at : at + SIDE_BY_SIDE] for at in range(0, len(counted), SIDE_BY_SIDE)]
    return [
        CounterTable([v.label for v in group], {n: [_mean(v, n) for v in group] for n in names})
        for group in groups
    ]
