"""Sets a saved crashtest's findings beside the variants that it tested."""

from pathlib import Path

from ..crashtest import results as crashtest
from ..errors import UserError
from .results import Crash, Results, convert, read_document


def _same_rules(one: str, other: str) -> bool:
    return one.replace(" ", "").rstrip(";") == other.replace(" ", "").rstrip(";")


def attach(results: Results, path: Path) -> None:
    document = read_document(path, crashtest.FORMAT, crashtest.VERSION)
    if document.get("workload") != results.workload:
        raise UserError(f"{path} tested {document.get('workload')}, not {results.workload}")
    matched = False
    try:
        for entry in document["variants"]:
            tested = document.get("settings", {}) | entry.get("settings", {})
            for variant in results.variants:
                if (
                    _same_rules(variant.policy, entry["policy"])
                    and results.settings | variant.settings == results.settings | tested
                    and all(name in tested for name in results.given)
                ):
                    variant.crashtest = convert(Crash, entry, "variants")
                    matched = True
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged: {error}") from None
    if not matched:
        raise UserError(f"{path} tested none of these variants with the same settings")
