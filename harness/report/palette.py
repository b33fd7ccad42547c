"""Colours that readers with any common colour blindness can tell apart."""

from collections.abc import Iterable

from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb

# Okabe and Ito's palette. Each model also has a marker of its own, for print in grey.
MODEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
MODEL_MARKERS = "os^DvPX*"
INK = "#1c2128"
DIVERGING = colormaps["RdBu_r"]
_DARKEST = 0.85  # of the colour map, whose ends are near black


def diverging(value: float, reach: float) -> str:
    """Red for positive values and blue for negative ones; `reach` is the size that gets the full colour."""
    return to_hex(DIVERGING(0.5 + _DARKEST * max(-1, min(1, value / reach)) / 2))


def reach_of(values: Iterable[float | None]) -> float:
    return max((abs(value) for value in values if value), default=1.0)


def ink_on(colour: str) -> str:
    red, green, blue = (channel**2.2 for channel in to_rgb(colour))
    return "#ffffff" if 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.2 else INK
