"""Scores of the side that the input camera saw."""

from typing import NamedTuple

import numpy as np

from cuescope.metrics.groups import Measure, Values, score_group
from cuescope.metrics.groups.appearance import LPIPS, PSNR, SSIM, Picture, compare
from cuescope.metrics.groups.geometry import CHAMFER, SHARE, distance_scores
from cuescope.metrics.pair import Pair
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.raster import View, rasterise
from cuescope.scene.kernels.tree import Tree, point_tree
from cuescope.scene.mesh import Floats, Singles


class _Seen(NamedTuple):
    depth: Singles
    points: Floats
    cloud: Tree | None

    @classmethod
    def of(cls, view: View) -> "_Seen":
        points = view.points()
        return cls(view.depth, points, point_tree(points) if len(points) else None)


@score_group(
    version=1,
    columns={
        "visible_chamfer": CHAMFER,
        "visible_fscore@": SHARE,
        "visible_psnr": PSNR,
        "visible_ssim": SSIM,
        "visible_lpips": LPIPS,
        "visible_coverage": SHARE,
        "absrel": Measure(False, low=0),
    },
)
def scores(pair: Pair) -> Values:
    camera, truth, settings = pair.camera, pair.prepared, pair.settings
    if camera is None:
        return {}
    true = truth.of_shape(camera, lambda: _Seen.of(rasterise(truth.mesh, camera, settings.resolution)))
    if true.cloud is None:
        return {}
    view = rasterise(pair.prediction, camera, settings.resolution)
    own = _Seen.of(view)
    both = view.mask & np.isfinite(true.depth)
    values: dict[str, float | None] = {"visible_coverage": np.count_nonzero(both) / len(true.points)}
    if both.any():
        values["absrel"] = np.abs(own.depth[both] / true.depth[both] - 1).mean(dtype=np.float64)
    if own.cloud is None:
        values |= {f"visible_fscore@{threshold}": 0.0 for threshold in settings.thresholds}
    else:
        there, back = nearest(true.cloud, own.points).distances, nearest(own.cloud, true.points).distances
        values |= distance_scores(there, back, settings.thresholds, "visible_{}")

    if pair.use_colour:
        reference = truth.of_colour(camera, lambda: Picture.of(rasterise(truth.mesh, camera, settings.resolution)))
        likeness = compare(Picture.of(view), reference)
        values |= {"visible_psnr": likeness.psnr, "visible_ssim": likeness.ssim}
        if settings.uses_lpips:
            from cuescope.metrics.learned.networks import shared_lpips

            values["visible_lpips"] = shared_lpips()([view.colour], [reference.colour], truth)[0]
    return values
