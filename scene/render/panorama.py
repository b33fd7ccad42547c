"""Light from all directions, as an equirectangular image of linear radiance."""

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.mesh import Floats

Radiance = NDArray[np.float32]
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], dtype=np.float32)


def directions(height: int) -> Floats:
    """Where each pixel looks, (height, 2 x height, 3). Row 0 is up (+Y); the columns turn from -Z through +X."""
    polar = ((np.arange(height) + 0.5) * np.pi / height)[:, None]
    around = (np.arange(2 * height) + 0.5) * np.pi / height
    x, y, z = np.sin(polar) * np.sin(around), np.cos(polar), -np.sin(polar) * np.cos(around)
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def solid_angles(height: int) -> Floats:
    """The solid angle of a pixel in each row, (height, 1)."""
    edges = np.cos(np.linspace(0, np.pi, height + 1))
    angles: Floats = (edges[:-1] - edges[1:])[:, None] * np.pi / height
    return angles


def resized(panorama: Radiance, height: int) -> Radiance:
    """Averages pixels, so that a small bright sun keeps its energy."""
    import cv2

    return np.asarray(cv2.resize(panorama, (2 * height, height), interpolation=cv2.INTER_AREA), dtype=np.float32)
