"""Shape from shading: bends the front of the inflated silhouette until, lit from afar, it is as bright as the image."""

from __future__ import annotations

import numpy as np
from PIL.Image import Image
from scipy import sparse

from cuescope.server import Options, Result, Setup
from cuescope.server.kit.inflation import Floats, Silhouette, solve

_LUMINANCE = np.array([0.2126, 0.7152, 0.0722], dtype=np.float32)
_GAMMA = 2.2
_ROUNDING = 2  # levels of 255 that do not count as shading
_STEPS = 2
_THINNEST = 0.1  # as a share of the inflated height


class Model:
    def setup(self, setup: Setup) -> None:
        pass

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        silhouette = Silhouette(image, options["cells"])
        front = inflated = silhouette.heights()
        alpha = silhouette.pixels[..., 3]
        opaque = alpha == alpha.max()  # the colour of partly covered pixels is unreliable
        grey = silhouette.pixels[..., :3] @ _LUMINANCE
        if np.ptp(grey[opaque]) > _ROUNDING:
            front = _follow_shading(silhouette, inflated, grey, opaque, options["smoothness"])
        return Result(silhouette.mesh(front, inflated), received=image)


def _follow_shading(
    silhouette: Silhouette, inflated: Floats, grey: Floats, opaque: Floats, smoothness: float
) -> Floats:
    """Alternates between the light that best explains the image and a Gauss-Newton step on the heights."""
    weights = silhouette.average(opaque)[silhouette.inside]
    weighted = silhouette.average((grey / 255) ** _GAMMA * opaque)[silhouette.inside]
    if not weighted.any():
        return inflated
    brightness = weighted * weights.sum() / weighted.sum()  # times `weights`, and relative to the mean
    along_x = (silhouette.neighbours(1) - silhouette.neighbours(-1)) / 2
    along_y = (silhouette.neighbours(-silhouette.width) - silhouette.neighbours(silhouette.width)) / 2
    stiffness = smoothness * silhouette.laplacian
    heights = inflated
    for _ in range(_STEPS):
        slope_x, slope_y = along_x @ heights, along_y @ heights
        normal_z = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
        basis = np.column_stack([-slope_x * normal_z, -slope_y * normal_z, normal_z, np.ones(len(heights))])
        basis *= weights[:, None]
        light = np.linalg.lstsq(basis.T @ basis, basis.T @ brightness, rcond=1e-9)[0]
        direct = basis[:, :3] @ light[:3]
        by_slope_x = -light[0] * normal_z * weights - direct * slope_x * normal_z**2
        by_slope_y = -light[1] * normal_z * weights - direct * slope_y * normal_z**2
        jacobian = sparse.diags(by_slope_x) @ along_x + sparse.diags(by_slope_y) @ along_y
        pull = jacobian.T @ (brightness - basis @ light) - stiffness @ (heights - inflated)
        heights = np.maximum(heights + solve(jacobian.T @ jacobian + stiffness, pull), _THINNEST * inflated)
    return heights
