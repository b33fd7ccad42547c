"""Two signs of how a model fails: a smooth back, and intermediate views that disagree."""

from dataclasses import replace

import numpy as np

from cuescope.metrics.groups import Measure, Values, score_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.surface.sampling import normals_of
from cuescope.scene.camera import Camera
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import unit

_RESOLUTION, _WINDOW = 256, 9  # fixed, since roughness depends on the scale at which it is seen
_FLAT = 1e-4


@score_group(version=1, columns={"back_roughness": Measure(None, low=0), "view_consistency": Measure(True, -1, 1)})
def scores(pair: Pair) -> Values:
    values = {}
    if pair.camera:
        behind = replace(pair.camera, azimuth=pair.camera.azimuth + 180, elevation=-pair.camera.elevation)
        true = pair.prepared.of_shape(("roughness", behind), lambda: roughness(pair.truth, behind))
        if true > _FLAT:
            values["back_roughness"] = roughness(pair.prediction, behind) / true
    if len(pair.views) > 1:
        from cuescope.metrics.learned.networks import view_consistency

        values["view_consistency"] = view_consistency(pair.views)
    return values


def roughness(mesh: Mesh, camera: Camera) -> float:
    """The mean distance between a pixel's unit normal and the mean direction of the normals around it."""
    view = rasterise(mesh, camera, _RESOLUTION)
    if not view.mask.any():
        return np.nan
    normals = normals_of(mesh, view.faces[view.mask])
    towards = camera.axes[2] if camera.orthographic else camera.position - view.points()
    normals[(normals * towards).sum(axis=1) < 0] *= -1
    image = np.zeros((_RESOLUTION, _RESOLUTION, 3))
    image[view.mask] = normals
    return float(np.linalg.norm(normals - unit(_window_sums(image)[view.mask]), axis=1).mean())


def _window_sums(image: Floats) -> Floats:
    for _ in range(2):
        running = np.pad(image, ((_WINDOW // 2 + 1, _WINDOW // 2), (0, 0), (0, 0))).cumsum(axis=0)
        image = (running[_WINDOW:] - running[:-_WINDOW]).swapaxes(0, 1)
    return image
