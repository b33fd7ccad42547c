"""Chamfer distance and F-scores, between samples and from samples to triangles."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cuescope.metrics.align.search import is_mirrored
from cuescope.metrics.groups import Measure, Values, score_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.surface import PREDICTION_SEED, Surface
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.mesh import Singles

CHAMFER = Measure(False, low=0, display_scale=1000, decimals=1)
SHARE = Measure(True, low=0, high=1)


@score_group(
    version=1,
    columns={
        "chamfer": CHAMFER,
        "fscore@": SHARE,
        "chamfer_floor": replace(CHAMFER, higher_is_better=None),
        "fscore_floor@": Measure(None, 0, 1),
        "surface_chamfer": CHAMFER,
        "surface_fscore@": SHARE,
        "inner_share": Measure(None, 0, 1),
        "mirrored": Measure(None, 0, 1),
    },
    uses_colour=False,
)
def scores(pair: Pair) -> Values:
    truth, placed, thresholds = pair.prepared.surface, pair.placed, pair.settings.thresholds
    outwards, inwards = placed.points, placed.inwards(pair.truth_points)
    values: dict[str, float | None] = {"inner_share": pair.surface.inner_share if truth.remove_inner else None}
    for name, own, other in (
        ("{}", placed.surface.cloud, truth.cloud),
        ("surface_{}", placed.surface.tree, truth.tree),
    ):
        there, back = nearest(other, outwards).distances, nearest(own, inwards).distances * placed.scale
        values |= distance_scores(there, back, thresholds, name)
    values |= pair.prepared.of_shape("floor", lambda: _floor(truth, thresholds))
    if pair.alignment:
        values["mirrored"] = is_mirrored(pair.surface, truth, pair.settings.align, pair.alignment)
    return values


def distance_scores(there: Singles, back: Singles, thresholds: Sequence[float], name: str) -> dict[str, float]:
    """`name` is a pattern such as `visible_{}`."""
    values = {name.format("chamfer"): float(there.mean(dtype=np.float64) + back.mean(dtype=np.float64)) / 2}
    for threshold in thresholds:
        precision, recall = np.mean(there < threshold), np.mean(back < threshold)
        values[f"{name.format('fscore')}@{threshold}"] = float(2 * precision * recall / (precision + recall or 1))
    return values


def _floor(truth: Surface, thresholds: Sequence[float]) -> dict[str, float]:
    again, cloud = truth.sampled(PREDICTION_SEED)
    there, back = nearest(truth.cloud, again.points).distances, nearest(cloud, truth.samples.points).distances
    return distance_scores(there, back, thresholds, "{}_floor")
