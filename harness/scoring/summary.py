"""Scored rows as JSON and CSV, with their means."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from cuescope.base.digest import digest_of
from cuescope.harness.rows import OK, Row
from cuescope.metrics import Column, Settings, columns
from cuescope.scene.files import READER_VERSION

FLAGS = ("mirrored", "symmetric", "truth_symmetric")


@dataclass(frozen=True)
class Summary:
    settings: Settings
    rows: dict[str, Row]
    without_truth: list[str]
    without_prediction: list[str]

    @cached_property
    def columns(self) -> list[Column]:
        return columns(self.settings)

    @cached_property
    def protocol(self) -> str:
        """A short hash of the settings and versions. Scores compare when it is the same."""
        return digest_of(self.settings.identity(), READER_VERSION)[:8]

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        names = [column.name for column in self.columns]
        shared = {"points": self.settings.points, "align": self.settings.align, "protocol": self.protocol}
        return [
            {"object": name, "status": row.status, "error": row.error}
            | dict(zip(names, row.values or [None] * len(names), strict=True))
            | shared
            | {"transform": row.transform}
            for name, row in self.rows.items()
        ]

    @cached_property
    def scored(self) -> list[dict[str, Any]]:
        return [record for record in self.records if record["status"] == OK]

    @cached_property
    def means(self) -> dict[str, dict[str, float | None]]:
        """For each column, over the pairs where it applies: n, the mean, and the 95% interval of the mean."""
        from cuescope.harness.statistics.bootstrap import interval, wilson

        means: dict[str, dict[str, float | None]] = {}
        for column in self.columns:
            values = [record[column.name] for record in self.scored if record[column.name] is not None]
            ends = wilson(sum(values), len(values))[1:] if column.name in FLAGS else interval(values)
            least = -math.inf if column.low is None else column.low
            most = math.inf if column.high is None else column.high
            low, high = (min(max(end, least), most) if math.isfinite(end) else None for end in ends)
            means[column.name] = {"n": len(values), "mean": fmean(values) if values else None, "low": low, "high": high}
        return means

    @cached_property
    def symmetry_f1(self) -> float | None:
        if "symmetry" not in self.settings.groups:
            return None
        said, true = ([bool(record[name]) for record in self.scored] for name in FLAGS[1:])
        positives = sum(said) + sum(true)
        return 2 * sum(map(min, said, true)) / positives if positives else None

    def json_rows(self) -> list[dict[str, Any]]:
        return [
            each | {name: bool(each[name]) for name in FLAGS if each.get(name) is not None} for each in self.records
        ]

    def as_document(self) -> dict[str, Any]:
        return {
            "protocol": self.protocol,
            "settings": self.settings.identity(),
            "summary": self.means,
            "symmetry_f1": self.symmetry_f1,
            "failed": len(self.rows) - len(self.scored),
            "without_truth": self.without_truth,
            "without_prediction": self.without_prediction,
            "rows": self.json_rows(),
        }

    def write_csv(self, path: Path) -> None:
        import polars as pl  # here, so that scoring one pair need not load it

        from cuescope.harness.results import write_csv

        kinds = dict.fromkeys(self.records[0], pl.String()) | {column.name: pl.Float64() for column in self.columns}
        write_csv(pl.DataFrame(self.records, schema=kinds | {"points": pl.Int64()}), path)
