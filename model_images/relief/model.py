"""Shape from shading: bends the front of the inflated silhouette until, lit from afar, it is as bright as the image."""

from __future__ import annotations

import numpy as np
from PIL.Image import Image
from scipy import sparse

from cuescope.server import Options, Result, Setup
from cuescope.server.kit.inflation import Floats, Silhouette, solve
from cuescope.server.mesh import to_linear

_LUMINANCE = np.array([2126, 7152, 722])  # whole numbers, whose sums are the same on every processor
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
        grey = silhouette.pixels[..., :3] @ _LUMINANCE / _LUMINANCE.sum()
        if np.ptp(grey[opaque]) > _ROUNDING:
            front = _follow_shading(silhouette, inflated, grey, opaque, options["smoothness"])
        return Result(silhouette.mesh(front, inflated), received=image)


def _follow_shading(
    silhouette: Silhouette, inflated: Floats, grey: Floats, opaque: Floats, smoothness: float
) -> Floats:
    """Alternates between the light that best explains the image and a Gauss-Newton step on the heights."""
    covered = silhouette.average(opaque)[silhouette.inside]
    weighted = silhouette.average(to_linear(grey / 255) * opaque)[silhouette.inside]
    if not weighted.any():
        return inflated
    brightness = weighted / covered.clip(1e-9) * covered.sum() / weighted.sum()  # relative to the mean
    along_x = (silhouette.neighbours(1) - silhouette.neighbours(-1)) / 2
    along_y = (silhouette.neighbours(-silhouette.width) - silhouette.neighbours(silhouette.width)) / 2
    stiffness = smoothness * silhouette.laplacian
    heights = inflated
    for _ in range(_STEPS):
        slopes = np.column_stack([along_x @ heights, along_y @ heights])
        normals = np.column_stack([-slopes, np.ones(len(slopes))])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        facing = normals[:, 2]
        light, ambient, weights = _fit_light(normals, brightness, covered * facing)  # slopes are poor near the outline
        direct = normals @ light
        by_slope = -(light[:2] * facing[:, None] + (direct * facing**2)[:, None] * slopes) * weights[:, None]
        jacobian = sparse.diags(by_slope[:, 0]) @ along_x + sparse.diags(by_slope[:, 1]) @ along_y
        pull = jacobian.T @ ((brightness - direct - ambient) * weights) - stiffness @ (heights - inflated)
        heights = np.maximum(heights + solve(jacobian.T @ jacobian + stiffness, pull), _THINNEST * inflated)
    return heights


def _fit_light(normals: Floats, brightness: Floats, trust: Floats) -> tuple[Floats, float, Floats]:
    """A distant light and an ambient one, and the trust that is left: where the first does not reach, it is none."""
    weights = trust
    for _ in range(2):
        basis = np.column_stack([normals, np.ones(len(normals))]) * weights[:, None]
        fit = np.linalg.lstsq(basis.T @ basis, basis.T @ (brightness * weights), rcond=1e-9)[0]
        weights = trust * (normals @ fit[:3] > 0)
    return fit[:3], fit[3], weights
