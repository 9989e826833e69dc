"""Figures and labels, as every form of the results spells them."""

import math
import re

from .inference import Estimate


def number(value: float | None) -> str:
    """Three significant digits, or all that stand before the point."""
    if value is None:
        return "-"
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e12:
        return f"{value:.2e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.3g}"))))  # 0.9996 rounds up to 1.00.
    return f"{value:,.{min(5, max(0, 2 - magnitude))}f}"


def kibibytes(size: float | None) -> str:
    return number(None if size is None else size / 1024)


def interval(found: Estimate | None, unit: str = "") -> str:
    if not found:
        return "-"
    bounds = "" if found.low is None else f" ({number(found.low)} to {number(found.high)})"
    return number(found.value) + unit + bounds


def pieces(text: str, room: int = 30) -> list[str]:
    """Split a label where a line may break. Only a long name breaks at its underscores and dots."""
    words = re.split(r"(?<=[ +@:=/])|(?<=[,;])(?=[^\d\s])", text)
    return [part for w in words for part in (re.split("(?<=[_.])", w) if len(w) > room else [w])]
