"""Smooths the light on a surface, and leaves its texture, creases and shadows sharp.

An edge-avoiding wavelet filter, guided by each pixel's variance, as in Schied et al., "Spatiotemporal
Variance-Guided Filtering" (2017). It fades out as the samples converge.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from cuescope.scene.kernels import kernel
from cuescope.scene.mesh import Singles
from cuescope.scene.render.lighting import LUMINANCE

_STEPS = (1, 2)  # pixels between taps, in each pass
_TAPS = np.array([1, 4, 6, 4, 1]) / 6
_BLACK = 0.03  # highlights make even a black surface about this bright
_HIGHLIGHT = 1.8  # times the light that shows a surface in its base colour
_SPARK = 2.0  # times its brightest neighbour
_NEIGHBOURS = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
# The differences at which a neighbour's weight falls to 1/e.
_NORMAL, _OFF_PLANE_PIXELS, _LOG_COLOUR, _DEVIATIONS = 0.3, 4.0, 1.2, 2.5


@dataclass(frozen=True, eq=False)
class PixelSamples:
    """Each pixel's means over the samples that hit the object."""

    hit: NDArray[np.bool_]
    clean: Singles  # the part of the radiance that has no noise
    radiance: Singles  # the rest
    variance: Singles  # of the mean luminance
    base_colour: Singles
    normals: Singles
    positions: Singles  # in widths of a pixel


def denoised(samples: PixelSamples, base_colour: Singles) -> Singles:
    """The samples' light, smoothed, on `base_colour`."""
    colour = samples.base_colour + np.float32(_BLACK)
    grey = (colour * LUMINANCE).sum(axis=-1)
    light, variance = _without_sparks(samples.radiance / colour, samples.variance / grey**2)
    # A highlight varies within its pixel, but not by chance: most of its samples are bright.
    level = (light * LUMINANCE).sum(axis=-1)
    variance[(level > _HIGHLIGHT) & (variance < level**2 / 8)] /= 10
    features = np.dstack([samples.normals / _NORMAL, np.log(colour) / (_LOG_COLOUR * math.sqrt(3))]).astype(np.float32)
    for step in _STEPS:
        spread = cv2.GaussianBlur(variance, (3, 3), 0) * np.float32(_DEVIATIONS**2) + np.float32(1e-12)
        level = (light * LUMINANCE).sum(axis=-1)
        guides = (features, samples.normals, samples.positions * np.float32(1 / _OFF_PLANE_PIXELS), level, spread)
        before, (light, variance) = (light, variance), (np.zeros_like(light), np.zeros_like(variance))
        _smooth(step, samples.hit, *guides, *before, light, variance)
    return (light + samples.clean / colour) * (base_colour + np.float32(_BLACK))


def _without_sparks(light: Singles, variance: Singles) -> tuple[Singles, Singles]:
    """Dims a pixel that owes its light to one rare path, which smoothing would spread into a blotch."""
    level = (light * LUMINANCE).sum(axis=-1)
    ceiling = _SPARK * cv2.dilate(level, _NEIGHBOURS, borderValue=0) + 0.5
    dimming = np.where(variance > level**2 / 2, ceiling / np.maximum(level, ceiling), 1).astype(np.float32)
    return light * dimming[..., None], variance * dimming**2


@kernel
def _smooth(
    step: int,
    hit: NDArray[np.bool_],
    features: Singles,
    normals: Singles,
    positions: Singles,
    level: Singles,
    spread: Singles,
    light: Singles,
    variance: Singles,
    new_light: Singles,
    new_variance: Singles,
) -> None:
    height, width = hit.shape
    for y in range(height):
        for x in range(width):
            if not hit[y, x]:
                continue
            total = red = green = blue = noise = 0.0
            for tap in range(25):
                v, u = y + (tap // 5 - 2) * step, x + (tap % 5 - 2) * step
                if not (0 <= v < height and 0 <= u < width and hit[v, u]):
                    continue
                unlike = (level[y, x] - level[v, u]) ** 2 / (spread[y, x] + spread[v, u])
                for k in range(6):
                    unlike += (features[y, x, k] - features[v, u, k]) ** 2
                off_plane = 0.0
                for k in range(3):
                    off_plane += normals[y, x, k] * (positions[v, u, k] - positions[y, x, k])
                weight = _TAPS[tap // 5] * _TAPS[tap % 5] * math.exp(-unlike - off_plane**2)
                total += weight
                red += weight * light[v, u, 0]
                green += weight * light[v, u, 1]
                blue += weight * light[v, u, 2]
                noise += weight**2 * variance[v, u]
            new_light[y, x, 0], new_light[y, x, 1], new_light[y, x, 2] = red / total, green / total, blue / total
            new_variance[y, x] = noise / total**2
