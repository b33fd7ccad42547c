"""Textures made by code. All of them tile."""

import numpy as np

from cuescope.scene.mesh import Floats, Pixels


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
