"""The global search for the pose that lays one surface on another, by shape alone."""

from typing import NamedTuple

import numpy as np

from cuescope.metrics.align.icp import MOTIONS, SOFTNESS, Fits, IcpLevel, refine, scales_of
from cuescope.metrics.align.rotations import best_apart, pose_between, rotation_grid
from cuescope.metrics.surface import Surface
from cuescope.scene.mesh import Floats

ROTATIONS = 4096
_GRID_POINTS = 128
_STARTS, _START_DEGREES = 48, 25
_FINALISTS, _FINALIST_DEGREES = 8, 10
_ROUGH = IcpLevel(points=64, rounds=6, drag=0.1, exact=False, stride=1.5)
_CLOSE = IcpLevel(points=256, rounds=6, drag=0.03, stride=1.5)
_FINAL = IcpLevel(points=1024, rounds=8, drag=0.01, stride=1.4)
_NARROW_GAP = 1.3
_MIRROR_RATIO, _MIRROR_MARGIN = 0.8, 0.002
_HOPELESS = 1.15


class Alignment(NamedTuple):
    pose: Floats  # between the two unit spheres
    cost: float
    rough: Fits  # every start, roughly refined: the other poses that may tie with the best
    close: IcpLevel
    final: IcpLevel


def align(prediction: Surface, truth: Surface, mode: str) -> Alignment:
    rough = _search(prediction, truth, mode, handedness=1)
    # The triangles are slower to search, and better only when the gap is not much wider than that between samples.
    exact = bool(rough.costs.min() < _NARROW_GAP * (truth.gap + SOFTNESS))
    close, final = _CLOSE._replace(exact=exact), _FINAL._replace(exact=exact)
    finalists = refine(prediction, truth, distinct(rough, _FINALISTS).poses, MOTIONS[mode], close)
    best = refine(prediction, truth, finalists.best(1).poses, MOTIONS[mode], final)
    return Alignment(best.poses[0], float(best.costs[0]), rough, close, final)


def is_mirrored(prediction: Surface, truth: Surface, mode: str, alignment: Alignment) -> bool:
    """Whether the prediction's mirror image would fit clearly better."""
    rough = _search(prediction, truth, mode, handedness=-1)
    if rough.costs.min() > _HOPELESS * alignment.rough.costs.min():
        return False
    finalists = refine(prediction, truth, distinct(rough, _FINALISTS).poses, MOTIONS[mode], alignment.close)
    if finalists.costs.min() > 0.95 * alignment.cost:
        return False
    mirror = refine(prediction, truth, finalists.best(1).poses, MOTIONS[mode], alignment.final)
    return bool(mirror.costs[0] < min(_MIRROR_RATIO * alignment.cost, alignment.cost - _MIRROR_MARGIN))


def distinct(fits: Fits, count: int) -> Fits:
    """The best fits that differ in rotation."""
    return fits.take(best_apart(fits.poses[:, :3, :3] / scales_of(fits.poses), fits.costs, count, _FINALIST_DEGREES))


def _search(prediction: Surface, truth: Surface, mode: str, handedness: int) -> Fits:
    # The grid lies between the two sets of principal axes, so the search is the same however either mesh is turned.
    grid = handedness * rotation_grid(ROTATIONS)
    costs = truth.field.mean_distances(grid, prediction.about_axes(_GRID_POINTS))
    costs += prediction.field.mean_distances(grid.swapaxes(1, 2), truth.about_axes(_GRID_POINTS))
    # Axes on axes is always tried: for a copy of a nearly round object, no other start comes close enough.
    chosen = np.concatenate([handedness * np.eye(3)[None], grid[best_apart(grid, costs, _STARTS, _START_DEGREES)]])
    starts = truth.axes.T @ chosen @ prediction.axes
    poses = pose_between(starts, prediction.centroid, truth.centroid)
    return refine(prediction, truth, poses, MOTIONS[mode], _ROUGH)
