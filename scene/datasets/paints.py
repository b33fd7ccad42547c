"""Coloured textures for objects made by code."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cuescope.scene.mesh import Floats, Material
from cuescope.scene.patterns import perlin_noise

_SIZE = 128
_Y, _X = (np.mgrid[:_SIZE, :_SIZE] + 0.5) / _SIZE


def _edge(distance: Floats) -> Floats:
    """0 on one side and 1 on the other, with a soft step between."""
    return np.clip(0.5 + 6 * distance, 0, 1)


def _bricks(count: int, noise: Floats) -> Floats:
    shifted = _X * count / 2 + np.floor(_Y * count) / 2
    return np.maximum(_edge(np.abs(_Y * count % 1 - 0.5) - 0.42), _edge(2 * (np.abs(shifted % 1 - 0.5) - 0.46)))


# The share of the second colour in each pixel, from the number of repeats and a field of noise.
PATTERNS: dict[str, Callable[[int, Floats], Floats]] = {
    "mottled": lambda count, noise: noise,
    "patches": lambda count, noise: _edge(2 * (noise - 0.58)),
    "wood": lambda count, noise: (0.5 + 0.5 * np.sin(2 * np.pi * (count * _X + 0.9 * noise))) ** 2,
    "stripes": lambda count, noise: _edge(np.abs(_Y * count % 1 - 0.5) - 0.3),
    "dots": lambda count, noise: _edge(0.27 - np.hypot(_X * count % 1 - 0.5, _Y * count % 1 - 0.5)),
    "checks": lambda count, noise: (
        (_edge(np.abs(_X * count % 1 - 0.5) - 0.25) + _edge(np.abs(_Y * count % 1 - 0.5) - 0.25)) / 2
    ),
    "bricks": _bricks,
}


def paint(pattern: str, first: ArrayLike, second: ArrayLike, count: int, rng: np.random.Generator) -> Material:
    """A tiling pattern of two sRGB colours in 0..255, with a little grain."""
    noise = perlin_noise(_SIZE, count if pattern in ("mottled", "patches") else 2, 3, rng)
    share = PATTERNS[pattern](count, noise)[..., None]
    colours = (np.asarray(first) * (1 - share) + np.asarray(second) * share) * (0.92 + 0.12 * noise[..., None])
    return Material(texture=np.rint(colours).clip(0, 255).astype(np.uint8))
