"""The data behind each cell, which the page loads when the cell is opened."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from cuescope.harness.lock import LockedColumn
from cuescope.harness.report.combining import Combined
from cuescope.harness.report.folder import ReportFolder
from cuescope.harness.report.gallery import Gallery
from cuescope.harness.results import OK, PENDING
from cuescope.harness.statistics.analysis import compared_columns
from cuescope.harness.statistics.panel import Panel
from cuescope.scene.mesh import Floats

LONGEST_ERROR = 400


def write_drill_down(combined: Combined, panels: dict[str, list[Panel]], folder: ReportFolder) -> None:
    gallery = Gallery(combined, [panel for members in panels.values() for panel in members], folder)
    columns = compared_columns(combined.run.lock)
    for dataset, members in enumerate(panels.values()):
        for model, panel in enumerate(members):
            _write_cells(f"data/cells-{dataset}-{model}", panel, columns, gallery, folder)


def _write_cells(
    name: str, panel: Panel, columns: Sequence[LockedColumn], gallery: Gallery, folder: ReportFolder
) -> None:
    """`NAME.js` holds states and pictures, and `NAME-K.js` the K-th score. Rows are indexed by condition and place."""
    problems = panel.results.select(
        pl.when(~pl.col("status").is_in([OK, PENDING])).then(
            pl.concat_str("status", pl.col("error").str.head(LONGEST_ERROR), separator=": ", ignore_nulls=True)
        )
    ).to_series()
    rows = panel.row_numbers.reshape(len(panel.conditions), -1)
    troubled = np.argwhere((rows >= 0) & problems.is_not_null().to_numpy()[rows])
    content = {
        "objects": panel.objects,
        "draws": panel.draws,
        "states": ["".join(map(str, each)) for each in panel.state.reshape(rows.shape).tolist()],
        "errors": {f"{condition},{index}": problems[int(rows[condition, index])] for condition, index in troubled},
        "pictures": {f"{condition},{index}": each for (condition, index), each in gallery.of(panel).items()},
    }
    folder.provide(f"{name}.js", content)
    for number, column in enumerate(columns):
        baselines = panel.baselines(column.name)
        mixes = [index for index, condition in enumerate(panel.conditions) if condition.changes_shape]
        values = {
            "scores": _as_shown(panel.scores(column.name), column),
            "mixBaselines": dict(zip(mixes, _as_shown(baselines[mixes], column), strict=True)),
        }
        folder.provide(f"{name}-{number}.js", values)


def _as_shown(values: Floats, column: LockedColumn) -> list[Any]:
    return [each.ravel().tolist() for each in np.round(values * column.display_scale, column.decimals + 2)]
