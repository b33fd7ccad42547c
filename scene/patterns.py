"""Textures made by code. All of them tile."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cuescope.scene.mesh import Floats, Material, Pixels

_SIZE = 128
_Y, _X = (np.mgrid[:_SIZE, :_SIZE] + 0.5) / _SIZE


def perlin_noise(size: int, cells: int, octaves: int, rng: np.random.Generator) -> Floats:
    """Gradient noise in 0..1 on a square of `size` pixels. Each octave doubles the cells and halves the height."""
    noise = sum((_octave(size, cells << octave, rng) / 2**octave for octave in range(octaves)), np.zeros((size, size)))
    return np.asarray(np.clip(0.5 + (noise - noise.mean()) / (5 * noise.std()), 0.0, 1.0))


def _octave(size: int, cells: int, rng: np.random.Generator) -> Floats:
    angles = rng.uniform(0, 2 * np.pi, (cells, cells))
    within, cell = np.modf((np.arange(size) + 0.5) * cells / size)
    fade = within**3 * (within * (6 * within - 15) + 10)
    # Each lattice line's share of each pixel, and that share times the distance between them.
    shares, slopes = np.zeros((2, size, cells))
    for step, share in enumerate((1 - fade, fade)):
        at = np.arange(size), (cell.astype(int) + step) % cells
        shares[at] += share
        slopes[at] += share * (within - step)
    noise: Floats = slopes @ np.sin(angles) @ shares.T + shares @ np.cos(angles) @ slopes.T
    return noise


def checkerboard(size: int, dark: int, light: int) -> Pixels:
    """Two by two grey squares."""
    half = np.arange(size) >= size // 2
    return np.where(half[:, None, None] ^ half[None, :, None], dark, [light] * 3).astype(np.uint8)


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
