"""The sRGB transfer curve."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cuescope.scene.mesh import Pixels


def to_linear(srgb: ArrayLike) -> NDArray[np.float32]:
    """Linear light from sRGB values in 0..1."""
    values = np.asarray(srgb, dtype=np.float32)
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4).astype(np.float32)


def to_srgb(linear: ArrayLike) -> NDArray[np.float32]:
    """sRGB values in 0..1 from linear light, which is clipped to that range."""
    values = np.clip(np.asarray(linear, dtype=np.float32), 0, 1)
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055).astype(np.float32)


def to_srgb_bytes(linear: ArrayLike) -> Pixels:
    return np.rint(to_srgb(linear) * 255).astype(np.uint8)


LINEAR_OF_BYTE = to_linear(np.arange(256) / 255)
