"""Whether a surface has a plane of reflection."""

import numpy as np

from cuescope.metrics.align.rotations import best_apart, hemisphere, moved, pose_between
from cuescope.metrics.align.search import PLANE_MOTION, IcpLevel, refine
from cuescope.metrics.groups import Measure, Values, score_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.surface import Surface
from cuescope.scene.kernels.nearest import nearest

_NORMALS = np.vstack([np.eye(3), hemisphere((np.arange(2000) + 0.5) / 2000)])
_REFLECTIONS = np.eye(3) - 2 * _NORMALS[:, :, None] * _NORMALS[:, None]
_STARTS, _START_DEGREES = 8, 20  # between reflections, which is twice the angle between their planes
_ROUGH = IcpLevel(points=96, rounds=4, drag=0.03, stride=1.3)
_FINAL = IcpLevel(points=500, rounds=5, drag=0.01, stride=1.3)
_POINTS = 4000
_FLAG, _LENGTH = Measure(None, 0, 1), Measure(None, low=0)


@score_group(
    version=1,
    columns={"symmetric": _FLAG, "truth_symmetric": _FLAG, "asymmetry": _LENGTH, "truth_asymmetry": _LENGTH},
    uses_colour=False,
)
def scores(pair: Pair) -> Values:
    own = asymmetry(pair.surface)
    true = pair.prepared.of_shape("asymmetry", lambda: asymmetry(pair.prepared.surface))
    limit = pair.settings.symmetry_threshold
    return {"symmetric": own < limit, "truth_symmetric": true < limit, "asymmetry": own, "truth_asymmetry": true}


def asymmetry(surface: Surface) -> float:
    """The mean distance from the surface to its mirror image in the best plane, in the surface's own radii."""
    costs = surface.field.mean_distances(_REFLECTIONS, surface.about_axes(256))
    starts = surface.axes.T @ _REFLECTIONS[best_apart(_REFLECTIONS, costs, _STARTS, _START_DEGREES)] @ surface.axes
    rough = refine(surface, surface, pose_between(starts, surface.centroid, surface.centroid), PLANE_MOTION, _ROUGH)
    final = refine(surface, surface, rough.best(2).poses, PLANE_MOTION, _FINAL).best(1)
    return float(nearest(surface.tree, moved(final.poses[0], surface.few(_POINTS).points)).distances.mean())
