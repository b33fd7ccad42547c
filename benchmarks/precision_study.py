"""Generations that `precision:` needs on a real study of the CPU models, against the smallest fixed object count.

The whole study runs too, from the same cache. It gives the fixed count, and the effects to compare with.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import yaml

from cuescope.harness.results import open_run
from cuescope.harness.statistics.stopping import settled_conditions


def run(folder: Path, name: str, study: dict[str, object]) -> Path:
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(study))
    command = [sys.executable, "-m", "cuescope.harness", "run", f"{name}.yaml", "--out", name, "--no-report"]
    environment = os.environ | {"CUESCOPE_CACHE": str(folder.absolute() / "cache")}
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return folder / name


def smallest_fixed_count(whole: Path, width: float) -> int | None:
    stored = open_run(whole)
    order, cells = list(stored.lock.datasets[0].objects), len(stored.lock.conditions) - 1
    for count in range(10, len(order) + 1):
        models = stored.results.filter(pl.col("object").is_in(order[:count])).partition_by("model")
        if all(len(settled_conditions(rows, stored.contributors, "chamfer", width, 0)) == cells for rows in models):
            return count
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs and their cache")
    parser.add_argument("--objects", type=int, default=240)
    parser.add_argument("--width", type=float, nargs="+", default=[0.01])
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    study: dict[str, object] = {
        "objects": [{"procedural": arguments.objects}],
        "resolution": 128,
        "samples": 4,
        "models": ["inflate", "relief"],
        "cues": [
            "silhouette/weak",
            "silhouette/medium",
            "silhouette/strong",
            "occlusion",
            "continuity/10",
            "shading/gray",
        ],
        "metrics": ["geometry"],
    }
    runs = {width: run(arguments.folder, f"width-{width}", study | {"precision": width}) for width in arguments.width}
    whole = run(arguments.folder, "whole", study)
    everything = pl.read_csv(whole / "effects.csv").filter(metric="chamfer")
    for width, folder in runs.items():
        rows, fixed = len(open_run(folder).results), smallest_fixed_count(whole, width)
        fixed_rows = len(open_run(whole).results) // arguments.objects * (fixed or arguments.objects)
        cells = pl.read_csv(folder / "effects.csv").join(everything, on=["model", "condition", "metric"], suffix="_all")
        held = cells.select(pl.col("effect_all").is_between("low", "high").sum()).item()
        print(
            f"width {width}: {rows} rows against {fixed_rows} for {fixed or 'over all the'} objects in every cell, "
            f"{fixed_rows / rows:.2f} times fewer; {held} of {len(cells)} intervals hold the whole study's effect"
        )


if __name__ == "__main__":
    main()
