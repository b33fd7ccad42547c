"""Image scores over a ring of views."""

import numpy as np

from cuescope.metrics.groups import Values
from cuescope.metrics.images import Likeness, Picture, compare
from cuescope.metrics.pair import Pair
from cuescope.metrics.settings import Settings
from cuescope.scene.camera import Camera
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Mesh

AZIMUTHS = range(0, 360, 45)


def scores(pair: Pair) -> Values:
    if not pair.use_colour:
        return {}
    references = pair.prepared.of_colour("ring", lambda: ring(pair.truth, pair.settings))
    pictures = ring(pair.prediction, pair.settings)
    means = np.mean([compare(*both) for both in zip(pictures, references, strict=True)], axis=0)
    values = dict(zip(Likeness._fields, means.tolist(), strict=True))
    if pair.settings.uses_lpips:
        from cuescope.metrics.learned.perceptual import shared_lpips

        own, true = ([picture.colour for picture in side] for side in (pictures, references))
        values["lpips"] = shared_lpips()(own, true, pair.prepared).mean()
    return values


def ring(mesh: Mesh, settings: Settings) -> list[Picture]:
    cameras = [Camera(azimuth, elevation) for elevation in settings.elevations for azimuth in AZIMUTHS]
    return [Picture.of(rasterise(mesh, camera, settings.resolution)) for camera in cameras]
