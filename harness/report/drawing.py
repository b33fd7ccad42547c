"""What all figures share: their style and their files."""

import io
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from cuescope.harness.report.folder import ReportFolder
from cuescope.harness.report.table import DatasetView

# Okabe and Ito's palette. Each model also has a marker of its own, for print in grey.
MODEL_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
MODEL_MARKERS = "os^DvPX*"
INK = "#1c2128"
DIVERGING = colormaps["RdBu_r"]
_DARKEST = 0.85  # of the colour map, whose ends are near black
COLUMN_WIDTH = 3.4  # inches
GREY = "#6a737d"
RULE = "#d8dce1"
_LONGEST_LABEL = 48
_DPI = 250
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.6,
    "text.hinting": "no_hinting",  # so that text is as wide in every format
    "text.color": INK,
    "text.parse_math": False,  # a name with dollar signs is no formula
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "cuescope",
}
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def diverging(value: float, reach: float) -> str:
    """Red for positive values and blue for negative ones; `reach` is the size that gets the full colour."""
    return to_hex(DIVERGING(0.5 + _DARKEST * max(-1, min(1, value / reach)) / 2))


def reach_of(values: Iterable[float | None]) -> float:
    return max((abs(value) for value in values if value), default=1.0)


def ink_on(colour: str) -> str:
    red, green, blue = (channel**2.2 for channel in to_rgb(colour))
    return "#ffffff" if 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.2 else INK


@dataclass(frozen=True)
class Drawing:
    name: str  # of its files
    caption: str
    figure: Figure


@dataclass(frozen=True)
class Saved:
    name: str
    caption: str
    width: float  # inches
    height: float


@contextmanager
def house_style() -> Iterator[None]:
    """Holds whatever the user's own Matplotlib settings are."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def blank(width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=_DPI)
    FigureCanvasAgg(figure)
    return figure


def save(drawing: Drawing, folder: ReportFolder) -> Saved:
    """The page is cut to what was drawn, so long names widen a figure and never squeeze it."""
    box = drawing.figure.get_tightbbox().padded(0.05)
    for suffix, options in _FORMATS.items():
        buffer = io.BytesIO()
        drawing.figure.savefig(buffer, format=suffix, bbox_inches=box, **options)
        folder.write(f"figures/{drawing.name}.{suffix}", buffer.getvalue())
    return Saved(drawing.name, drawing.caption, box.width, box.height)


def label(name: str) -> str:
    """Printable and not endless; the start and the end tell names apart."""
    name = "".join(character if character.isprintable() else " " for character in name)
    half = _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[:half]}…{name[-half:]}"


def look_of(view: DatasetView, model: str) -> dict[str, Any]:
    """A model's colour and marker, the same in every figure."""
    index = [each.name for each in view.lock.models].index(model)
    return {"color": MODEL_COLOURS[index % len(MODEL_COLOURS)], "marker": MODEL_MARKERS[index % len(MODEL_MARKERS)]}


def add_legend(figure: Figure, handles: list[Any], names: list[str], top: float = 0.0) -> None:
    """Below the figure's height `top`, in as many columns as fit."""
    labels = [label(name) for name in names]
    columns = max(1, min(len(labels), 56 // (max(map(len, labels)) + 6)))
    place: dict[str, Any] = {"loc": "upper center", "bbox_to_anchor": (0.5, top), "borderaxespad": 0}
    figure.legend(handles, labels, ncols=columns, columnspacing=1.2, handletextpad=0.5, **place)
