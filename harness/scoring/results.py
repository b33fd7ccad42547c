"""Scored rows as JSON and CSV, with their means."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from cuescope.base.digest import digest_of
from cuescope.harness.scoring.job import OK, Row
from cuescope.harness.scoring.request import Plan
from cuescope.metrics import Column, Settings, columns
from cuescope.metrics.groups import BUILT_IN
from cuescope.scene.files import READER_VERSION

FLAGS = ("mirrored", "symmetric", "truth_symmetric")
_SHARES = ("fscore", "inner_share", "iou", "coverage", "symmetric", "mirrored")


@dataclass(frozen=True)
class Results:
    settings: Settings
    plan: Plan
    rows: list[Row]

    @cached_property
    def columns(self) -> list[Column]:
        return columns(self.settings)

    @cached_property
    def protocol(self) -> str:
        """A short hash of the settings and versions. Scores compare when it is the same."""
        return digest_of(self.settings.identity(), READER_VERSION)[:8]

    @cached_property
    def scored(self) -> list[Row]:
        return [row for row in self.rows if row.status == OK]

    @cached_property
    def means(self) -> dict[str, dict[str, float | None]]:
        """For each column, over the pairs where it applies: n, the mean, and the 95% interval of the mean."""
        from cuescope.harness.statistics import interval
        from cuescope.harness.statistics.bootstrap import wilson

        means: dict[str, dict[str, float | None]] = {}
        for column in self.columns:
            values = [value for row in self.scored if (value := row.values[column.name]) is not None]
            ends = wilson(sum(values), len(values))[1:] if column.name in FLAGS else interval(values)
            least, most = _range_of(column)
            low, high = (min(max(end, least), most) if math.isfinite(end) else None for end in ends)
            means[column.name] = {"n": len(values), "mean": fmean(values) if values else None, "low": low, "high": high}
        return means

    @cached_property
    def symmetry_f1(self) -> float | None:
        if "symmetry" not in self.settings.groups:
            return None
        said, true = ([bool(row.values[name]) for row in self.scored] for name in FLAGS[1:])
        positives = sum(said) + sum(true)
        return 2 * sum(map(min, said, true)) / positives if positives else None

    def flat(self, row: Row) -> dict[str, Any]:
        record = self._record(row)
        return record | {name: bool(record[name]) for name in FLAGS if record.get(name) is not None}

    def as_document(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "settings": self.settings.identity(),
            "summary": self.means,
            "symmetry_f1": self.symmetry_f1,
            "failed": len(self.rows) - len(self.scored),
            "without_truth": self.plan.without_truth,
            "without_prediction": self.plan.without_prediction,
            "rows": [self.flat(row) for row in self.rows],
        }

    def write_csv(self, path: Path) -> None:
        import polars as pl

        from cuescope.harness.spreadsheet import write_csv

        records = [self._record(row) for row in self.rows]
        kinds = dict.fromkeys(records[0], pl.String()) | {column.name: pl.Float64() for column in self.columns}
        write_csv(pl.DataFrame(records, schema=kinds | {"points": pl.Int64()}), path)

    def _record(self, row: Row) -> dict[str, Any]:
        return (
            {"object": row.name, "status": row.status, "error": row.error}
            | {column.name: row.values.get(column.name) for column in self.columns}
            | {"points": self.settings.points, "align": self.settings.align, "protocol": self.protocol}
            | {"transform": row.transform}
        )


def _range_of(column: Column) -> tuple[float, float]:
    if column.group not in BUILT_IN:
        return -math.inf, math.inf
    if column.name.endswith(("ssim", "consistency")):
        return -1.0, 1.0
    return 0.0, 1.0 if any(part in column.name for part in _SHARES) else math.inf
