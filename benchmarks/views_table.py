"""The tables of docs/ceiling.md, from a run of studies/views.yaml.

usage: views_table.py RUN
"""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from cuescope.harness import load_run
from cuescope.harness.statistics import interval
from cuescope.scene.fusion import VIEW_COUNTS

# Column: heading, scale, decimals, and the sign of an improvement.
SCORES = {
    "chamfer": ("CD", 1000, 2, -1),
    "surface_chamfer": ("Surface CD", 1000, 2, -1),
    "iou": ("IoU", 1, 3, 1),
    "psnr": ("PSNR", 1, 2, 1),
    "ssim": ("SSIM", 1, 4, 1),
    "lpips": ("LPIPS", 1, 4, -1),
}


def by_views(rows, column):
    """(views, objects), over the objects that have the score at every number of views."""
    wide = rows.pivot("model", index=["dataset", "object"], values=column).drop_nulls()
    return np.array([wide[f"ceiling/{count}"] for count in VIEW_COUNTS])


def cell(values, column):
    _, scale, decimals, _ = SCORES[column]
    mean, low, high = (f"{scale * value:.{decimals}f}" for value in (values.mean(), *interval(values)))
    return f"{mean} ({low}, {high})"


def print_table(corner, rows):
    headings = [corner, *(heading for heading, *_ in SCORES.values())]
    for row in (headings, ["---"] * len(headings), *rows):
        print("|", " | ".join(map(str, row)), "|")
    print()


def report(name, rows):
    scores = {column: by_views(rows, column) for column in SCORES}
    floor = 1000 * rows["chamfer_floor"].mean()
    print(
        f"{name}: {rows['object'].n_unique()} objects; CD floor {floor:.2f}; {(rows['status'] != 'ok').sum()} failed\n"
    )
    print_table("Views", [[count, *(cell(scores[c][i], c) for c in SCORES)] for i, count in enumerate(VIEW_COUNTS)])
    print_table(
        "Median",
        [[n, *(f"{SCORES[c][1] * np.median(scores[c][i]):.4g}" for c in SCORES)] for i, n in enumerate(VIEW_COUNTS)],
    )
    gains = {column: SCORES[column][3] * np.diff(values, axis=0) for column, values in scores.items()}
    steps = [f"{fewer} to {more}" for fewer, more in pairwise(VIEW_COUNTS)]
    lead = ["First less second", *(cell(gains[c][0] - gains[c][1], c) for c in SCORES)]
    print_table("Gain", [*([step, *(cell(gains[c][i], c) for c in SCORES)] for i, step in enumerate(steps)), lead])
    counts = [
        [step, *(f"{(gains[c][i] > 0).sum()} of {len(gains[c][i])}" for c in SCORES)] for i, step in enumerate(steps)
    ]
    print_table("Objects that gain", counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    rows = load_run(parser.parse_args().run).filter(pl.col("model").str.starts_with("ceiling/"))
    for (name,), part in rows.group_by("dataset", maintain_order=True):
        report(name, part)
    report("together", rows)


if __name__ == "__main__":
    main()
