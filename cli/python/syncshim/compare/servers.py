"""The counts of each server, for a workload that runs several."""

from ..errors import printable
from .results import Results, Variant
from .wording import kibibytes, number

FIGURES = ("syncs_asked", "syncs_issued", "bytes_written", "sync_ns")


def per_transaction(variant: Variant) -> dict[str, dict[str, float]]:
    runs = [] if variant.failure else variant.runs
    found = {}
    for server in dict.fromkeys(name for run in runs for name in run.servers):
        counted = [run for run in runs if server in run.servers]
        transactions = sum(run.transactions for run in counted)
        found[server] = {
            figure: sum(getattr(run.servers[server], figure) for run in counted) / transactions
            for figure in FIGURES
            if figure != "bytes_written" or counted[0].servers[server].sees_writes()
        }
    return found


def _rules(variant: Variant, server: str) -> str:
    counts = [run.servers[server] for run in variant.runs if server in run.servers]
    return "; ".join(dict.fromkeys(rule for each in counts for rule in each.rewritten)) or "pass"


def rows(results: Results) -> list[dict[str, str]]:
    """Return a row for each server of each variant."""
    return [
        {
            "variant": printable(variant.label),
            "server": printable(server),
            "rules": printable(_rules(variant, server)),
            "syncs/tx\nasked": number(each["syncs_asked"]),
            "syncs/tx\nissued": number(each["syncs_issued"]),
            "KiB/tx": kibibytes(each.get("bytes_written")),
            "sync\nms/tx": number(each["sync_ns"] / 1e6),
        }
        for variant in results.variants
        for server, each in per_transaction(variant).items()
    ]
