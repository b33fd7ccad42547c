"""The choice, by colour and by the input view, among poses that shape alone cannot tell apart."""

from itertools import takewhile
from typing import NamedTuple

import numpy as np

from cuescope.metrics.align.rotations import inverse, moved, pose_between, rotation_grid, turns
from cuescope.metrics.align.search import (
    MOTIONS,
    ROTATIONS,
    SOFTNESS,
    Alignment,
    Fits,
    IcpLevel,
    costs_of,
    distinct,
    refine,
)
from cuescope.metrics.surface import Surface
from cuescope.metrics.surface.sampling import normals_of, thinned
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.rays import blocked
from cuescope.scene.mesh import Floats, Mesh
from cuescope.scene.pieces import unit

TIE_RATIO, TIE_MARGIN = 1.1, 0.01  # a pose ties if its shape cost is at most the best x the ratio + the margin
_ROUGH_TIE_RATIO = 1.25
_MOST_TIES = 32
_UNSEEN_WEIGHT = 0.25
_DISTANCE_WEIGHT = 2.0  # a gap of 0.05 counts as much as a tenth of the range of colour
_CLEAR_GAIN = 0.98
_SWEEP = np.radians(np.arange(0, 360, 4.0))
_FINEST_TURN = np.radians(0.02)
_FEW, _MANY = 128, 1024


class _Axis(NamedTuple):
    """An axis of the prediction about which it can spin without changing the fit."""

    direction: Floats
    pivot: Floats

    def spins(self, angles: Floats) -> Floats:
        return pose_between(turns(angles[:, None] * self.direction), self.pivot, self.pivot)


class _Judge:
    """How unlike the truth a posed prediction looks, with most weight on the side that the model was shown."""

    def __init__(self, prediction: Surface, coloured: Mesh | None, truth: Truth, camera: Camera | None) -> None:
        self._prediction, self._coloured = prediction, coloured
        samples = truth.surface.few(_MANY)
        self._points = samples.points
        self._colours = truth.surface.colours(truth.original, samples.faces, samples.weights)
        self._weights = np.ones(len(self._points))
        if camera:
            towards = camera.axes[2] if camera.orthographic else unit(camera.position - self._points)
            self._weights[blocked(truth.surface.tree, self._points + 1e-3 * towards, towards)] = _UNSEEN_WEIGHT

    def __call__(self, poses: Floats, count: int = _MANY) -> Floats:
        chosen = thinned(len(self._points), count)
        found = nearest(self._prediction.tree, moved(inverse(poses), self._points[chosen]))
        errors = _DISTANCE_WEIGHT * found.distances
        if self._coloured:
            colours = self._prediction.colours(self._coloured, found.items, found.weights)
            errors += np.abs(colours - self._colours[chosen]).mean(axis=2)
        return np.asarray(np.average(errors, axis=1, weights=self._weights[chosen]))


def choose_pose(
    prediction: Surface, alignment: Alignment, truth: Truth, coloured: Mesh | None, camera: Camera | None
) -> Floats:
    """`coloured` is the prediction's mesh with its colours, or None if they are not to be used."""
    target, motion = truth.surface, MOTIONS[truth.settings.align]
    best, close, final = alignment.pose, alignment.close, alignment.final
    limit = TIE_RATIO * costs_of(prediction, target, best[None], close)[0] + TIE_MARGIN
    rough = alignment.rough
    rough_limit = _ROUGH_TIE_RATIO * max(rough.costs.min(), np.hypot(target.gap, SOFTNESS)) + TIE_MARGIN
    hopeful = distinct(rough.take(rough.costs <= rough_limit), _MOST_TIES)
    refined = refine(prediction, target, hopeful.poses, motion, close)
    ties = np.concatenate([best[None], refined.poses[refined.costs <= limit]])
    ties = distinct(Fits(ties, np.arange(len(ties), dtype=float)), _MOST_TIES).poses
    axes = _free_axes(prediction, target, best, close, limit)
    if len(ties) == 1 and not axes:
        return best

    judge = _Judge(prediction, coloured, truth, camera)
    if axes:
        ties = np.concatenate([best[None], _best_spun(ties, axes, judge)])
        ties = ties[costs_of(prediction, target, ties, close) <= limit]
    chosen = ties[judge(ties).argmin()][None]
    if not np.array_equal(chosen[0], best):
        # Along a free axis the refinement would drift after sampling noise, so there it is held back.
        chosen = refine(prediction, target, chosen, motion, final._replace(drag=0.3) if axes else final).poses
    pose = _tuned(chosen[0], axes, judge, _MANY, _FINEST_TURN * (1 if final.exact else 10)) if axes else chosen[0]
    both = np.stack([pose, best])
    looks, fits = judge(both), costs_of(prediction, target, both, final)
    return pose if looks[0] < _CLEAR_GAIN * looks[1] and fits[0] <= TIE_RATIO * fits[1] + TIE_MARGIN else best


def _free_axes(prediction: Surface, truth: Surface, pose: Floats, close: IcpLevel, limit: float) -> list[_Axis]:
    """None for most shapes, one for a bottle, and three for a ball."""
    back = inverse(pose)
    of_truth = [_Axis(unit(back[:3, :3] @ axis), moved(back, pivot[None])[0]) for axis, pivot in _sliding_axes(truth)]
    angles = np.radians([-40.0, -15.0, 15.0, 40.0])

    def is_free(axis: _Axis) -> bool:
        return bool(costs_of(prediction, truth, pose @ axis.spins(angles), close).mean() <= limit)

    most = max((list(takewhile(is_free, axes)) for axes in (of_truth, _sliding_axes(prediction))), key=len)
    return most if len(most) == 3 else most[:1]


def _sliding_axes(surface: Surface) -> list[_Axis]:
    """The three turns that, with the best shift, move the surface least along its normals; the least first."""
    samples = surface.few(2 * _MANY)
    normals, points = normals_of(surface.mesh, samples.faces), samples.points - surface.centroid
    moments = np.cross(points, normals)
    shifts = -np.linalg.solve(normals.T @ normals + 1e-4 * len(points) * np.eye(3), normals.T @ moments)
    rest = moments + normals @ shifts
    directions = np.linalg.eigh(rest.T @ rest)[1].T
    return [_Axis(direction, surface.centroid + np.cross(direction, shifts @ direction)) for direction in directions]


def _best_spun(ties: Floats, axes: list[_Axis], judge: _Judge) -> Floats:
    if len(axes) == 1:
        # Two ties that put the axis in the same place have the same spins.
        directions = unit(ties[:, :3, :3] @ axes[0].direction)
        is_new = ~np.tril(directions @ directions.T > 0.98, -1).any(axis=1)
        poses = (ties[is_new, None] @ axes[0].spins(_SWEEP)).reshape(-1, 4, 4)
    else:
        # Each pivot is known only across its own axis.
        across = np.array([np.eye(3) - np.outer(axis.direction, axis.direction) for axis in axes])
        centre = np.linalg.solve(across.sum(axis=0), np.einsum("kij,kj->i", across, [axis.pivot for axis in axes]))
        axes[:] = [axis._replace(pivot=centre) for axis in axes]
        poses = ties[0] @ pose_between(rotation_grid(ROTATIONS), centre, centre)
    best = distinct(Fits(poses, judge(poses, _FEW)), 6).poses
    return np.stack([_tuned(pose, axes, judge, _FEW, np.radians(1)) for pose in best])


def _tuned(pose: Floats, axes: list[_Axis], judge: _Judge, count: int, finest: float) -> Floats:
    """A compass search over the free axes."""
    step, look = np.radians(4.0), judge(pose[None], count)[0]
    for _ in range(40):
        tried = np.concatenate([pose @ axis.spins(np.array([-step, step])) for axis in axes])
        looks = judge(tried, count)
        if looks.min() < look:
            pose, look = tried[looks.argmin()], looks.min()
        elif (step := step / 2) < finest:
            break
    return pose
