"""Meshes that are small, and yet slow to score."""

import numpy as np
import trimesh


def scrambled(faces=4000):
    rng = np.random.default_rng(0)
    vertices = trimesh.creation.icosphere(4).vertices
    return trimesh.Trimesh(vertices, rng.integers(len(vertices), size=(faces, 3)), process=False)


def slivers(count=50_000):
    rng = np.random.default_rng(0)
    start, end = rng.uniform(-1, 1, (2, count, 3))
    corners = np.stack([start, end, end + rng.normal(0, 1e-3, (count, 3))], axis=1)
    return trimesh.Trimesh(corners.reshape(-1, 3), np.arange(3 * count).reshape(-1, 3), process=False)


def nested_shells(count=60):
    return trimesh.util.concatenate([trimesh.creation.icosphere(3, radius) for radius in np.linspace(0.5, 1, count)])
