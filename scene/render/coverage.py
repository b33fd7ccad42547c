"""Which pixels a shape covers, and with which points. Every condition's alpha comes from here, whatever lights it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.base_colour import base_colour
from cuescope.scene.camera import Camera
from cuescope.scene.colour import LINEAR_OF_BYTE
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Indices, Mesh, Pixels, Singles

_SAMPLES_ACROSS = 4
_LARGEST_GRID = 4096


@dataclass(frozen=True, eq=False)
class Coverage:
    """The samples that hit, grouped by pixel in row order."""

    alpha: Pixels  # (height, width)
    counts: NDArray[np.intp]  # for each covered pixel
    faces: Indices
    weights: Singles

    def mean(self, values: Singles) -> Singles:
        """Each covered pixel's mean of its samples' values."""
        sums = np.add.reduceat(values, np.cumsum(self.counts) - self.counts, axis=0)
        return np.asarray(sums / self.counts[:, None], np.float32)

    def base_colour(self, mesh: Mesh) -> Singles:
        """Linear, for each covered pixel. The mesh may be any with the same triangles."""
        return self.mean(LINEAR_OF_BYTE[base_colour(mesh, self.faces, self.weights)])


def coverage_of(mesh: Mesh, camera: Camera, resolution: int) -> Coverage:
    across = max(2, min(_SAMPLES_ACROSS, _LARGEST_GRID // resolution))
    view = rasterise(mesh, camera, resolution * across)
    hits = view.mask.reshape(resolution, across, resolution, across).transpose(0, 2, 1, 3)
    pixel, sample = np.divmod(np.flatnonzero(hits), across**2)
    rows, columns = pixel // resolution * across + sample // across, pixel % resolution * across + sample % across
    counts = np.bincount(pixel, minlength=resolution**2)
    alpha = np.rint(counts * (255 / across**2)).astype(np.uint8).reshape(resolution, resolution)
    return Coverage(alpha, counts[counts > 0], view.faces[rows, columns], view.weights[rows, columns])
