"""Evenly spread directions and rotations, and small helpers for 4 x 4 poses."""

from functools import cache

import numpy as np

from cuescope.scene.mesh import Floats

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_CROSS = np.cross(np.eye(3), np.eye(3)[:, None]).transpose(1, 0, 2).reshape(3, 9) * -1


def hemisphere(heights: Floats) -> Floats:
    """Unit vectors on a spiral about +Z, at these heights."""
    angles, radii = _GOLDEN_ANGLE * np.arange(len(heights)), np.sqrt(1 - heights**2)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles), heights], axis=1)


@cache
def rotation_grid(count: int) -> Floats:
    """Rotation matrices on Alexa's super-Fibonacci spiral, which covers all turns evenly."""
    steps = np.arange(count) + 0.5
    inner, outer = np.sqrt(steps / count), np.sqrt(1 - steps / count)
    first, second = 2 * np.pi * steps / np.sqrt(2), 2 * np.pi * steps / 1.533751168755204
    axes = np.stack([inner * np.sin(first), inner * np.cos(first), outer * np.sin(second)], axis=1)
    half_angles = np.arccos(outer * np.cos(second))
    return turns(axes * (2 * half_angles / np.sin(half_angles))[:, None])


def turns(vectors: Floats) -> Floats:
    """The rotations about these vectors, each by its length in radians."""
    angles = np.sqrt((vectors * vectors).sum(axis=-1))[..., None, None] + 1e-30
    skew = (vectors @ _CROSS).reshape(*vectors.shape, 3) / angles
    matrices: Floats = np.eye(3) + np.sin(angles) * skew + (1 - np.cos(angles)) * (skew @ skew)
    return matrices


def affine(linear: Floats, shift: Floats) -> Floats:
    poses = np.zeros((*linear.shape[:-2], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = linear, shift, 1
    return poses


def pose_between(linear: Floats, start: Floats, end: Floats) -> Floats:
    """The poses with these linear parts that take the point `start` to `end`."""
    return affine(linear, end - linear @ start)


def inverse(poses: Floats) -> Floats:
    return np.asarray(np.linalg.inv(poses), np.float64)


def moved(poses: Floats, points: Floats) -> Floats:
    """(..., points, 3) from poses (..., 4, 4)."""
    result: Floats = points @ np.ascontiguousarray(poses[..., :3, :3].swapaxes(-1, -2)) + poses[..., None, :3, 3]
    return result


def best_apart(matrices: Floats, costs: Floats, count: int, degrees: float) -> list[int]:
    """The cheapest of these orthogonal matrices, passing over any that is near a cheaper one already chosen."""
    order = np.argsort(costs, kind="stable")
    flat, free = matrices.reshape(-1, 9)[order], np.ones(len(order), bool)
    near_trace = 1 + 2 * np.cos(np.radians(degrees))
    chosen: list[int] = []
    while len(chosen) < count and free.any():
        first = free.argmax()
        chosen.append(int(order[first]))
        free &= flat @ flat[first] < near_trace
        free[first] = False
    return chosen
