"""The result of a comparison in one sentence."""

from .results import Results, Variant
from .summary import SAME, Summary, summarise
from .wording import number

Row = tuple[Variant, Summary]

DURABILITY = {True: "is durable", False: "is not durable", None: "may or may not be durable"}
MEASURES = {"checkpoint": "checkpoint time", "max": "highest latency"}


def _ratio(row: Row, results: Results) -> str:
    found = row[1].ratios[results.metric]
    measure = MEASURES.get(results.metric, f"{results.metric} latency")
    measure = "speed" if results.metric == "tps" else measure
    bounds = f" (95% interval {number(found.low)} to {number(found.high)})" if found.low else ""
    return f"{number(found.value)} times the {measure} of {results.variants[0].label}{bounds}"


def _claim(row: Row, results: Results) -> str:
    variant, summary = row
    joint = (
        "but" if summary.durable is not True and summary.verdict in ("faster", "lower") else "and"
    )
    return f"{variant.label} had {_ratio(row, results)}, {joint} {DURABILITY[summary.durable]}"


def _finding(rows: list[Row], results: Results) -> tuple[str, list[Row]]:
    """Return the sentence's main part, and the variants on which it rests."""
    baseline, metric = rows[0][0].label, results.metric
    others = [row for row in rows[1:] if row[1].ranked() and metric in row[1].ratios]
    if not others:
        return f"No variant could be compared with {baseline}", rows
    others.sort(key=lambda row: row[1].ratios[metric].value, reverse=metric == "tps")
    best = others[0]
    if better := [row for row in others if row[1].verdict in ("faster", "lower")]:
        safe = [row for row in better if row[1].durable][:1]
        named = better[:1] + [row for row in safe if row is not better[0]]
        return "; ".join(_claim(row, results) for row in named), named
    if any(row[1].ratios[metric].low is None for row in others):
        measured = f"{best[0].label} had {_ratio(best, results)}"
        return f"{measured}, but there were too few rounds to tell that from chance", [best]
    if len(others) > 1:
        return f"No variant was detectably better than {baseline}", others
    if best[1].verdict == SAME:
        return f"{best[0].label} had {_ratio(best, results)}, which is {SAME}", others
    return _claim(best, results), others


def sentence(results: Results) -> str:
    rows = summarise(results)
    finding, grounds = _finding(rows, results)
    grounds = [rows[0], *grounds]
    cautions = [flag for _, summary in grounds for flag in summary.flags]
    cautions += ["modelled disk" for variant, _ in grounds if variant.disk]
    cautions += [f"{v.label} is not ranked" for v, s in rows if s.flags and not s.ranked()][:3]
    beware = f" (beware: {', '.join(dict.fromkeys(cautions))})" if cautions else ""
    return f"{finding}{beware}."
