"""The pose that lays one surface on another, by shape alone: a global search over rotations, and ICP.

ICP refines many poses at once, by Gauss-Newton steps on the mean distance, measured both ways.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cuescope.metrics.align.rotations import affine, best_apart, inverse, moved, pose_between, rotation_grid, turns
from cuescope.metrics.surface import Surface
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.mesh import Floats

# Distances are softened to sqrt(d^2 + SOFTNESS^2), as the gaps between samples soften the Chamfer distance.
SOFTNESS = 0.01
_SCALE_RANGE = (0.2, 5.0)
_NUDGE = 1e-6
_SETTLED = 2e-6
ROTATIONS = 4096
_GRID_POINTS = 128
_STARTS, _START_DEGREES = 48, 25
_FINALISTS, _FINALIST_DEGREES = 8, 10


class Motion(NamedTuple):
    """The ways in which a pose may change."""

    freedoms: int
    apply: Callable[[Floats, Floats], Floats]  # poses (..., 4, 4) and steps (..., freedoms) -> poses


class IcpLevel(NamedTuple):
    points: int  # on each surface
    rounds: int
    drag: float  # resistance to sliding; 0 gives point-to-plane ICP
    exact: bool = True  # distances to the triangles, or else to the samples
    stride: float = 1.0  # reweighting takes steps that are too short while the distances are large


class Fits(NamedTuple):
    poses: Floats
    costs: Floats

    def best(self, count: int) -> "Fits":
        return self.take(np.argsort(self.costs, kind="stable")[:count])

    def take(self, chosen: np.ndarray | list[int]) -> "Fits":
        return Fits(self.poses[chosen], self.costs[chosen])


def scales_of(poses: Floats) -> Floats:
    """A pose turns first, and then scales along the target's axes."""
    scales: Floats = np.sqrt((poses[..., :3, :3] ** 2).sum(axis=-1, keepdims=True))
    return scales


def _stepped(poses: Floats, steps: Floats) -> Floats:
    if steps.shape[-1] == 6:
        return affine(turns(steps[..., :3]) @ poses[..., :3, :3], poses[..., :3, 3] + steps[..., 3:])
    scales = scales_of(poses)
    grown = np.clip(scales * np.exp(steps[..., 6:, None]), *_SCALE_RANGE)
    return affine(grown * (turns(steps[..., :3]) @ (poses[..., :3, :3] / scales)), poses[..., :3, 3] + steps[..., 3:6])


def _plane_stepped(reflections: Floats, steps: Floats) -> Floats:
    change = affine(turns(steps[..., :3]), steps[..., 3:])
    return change @ reflections @ inverse(change)


MOTIONS = {"rigid": Motion(6, _stepped), "uniform": Motion(7, _stepped), "axes": Motion(9, _stepped)}
PLANE_MOTION = Motion(6, _plane_stepped)


def refine(source: Surface, target: Surface, poses: Floats, motion: Motion, level: IcpLevel) -> Fits:
    """A pose never gets worse: a step that raises its cost is tried again at a third of the length."""
    pairs = _Pairs(source, target, level)
    costs, normal_equations = pairs.measure(poses)
    lengths = np.full(len(poses), level.stride)
    nudges = _NUDGE * np.eye(motion.freedoms)
    for _ in range(level.rounds):
        slopes = (motion.apply(poses[:, None], nudges) - poses[:, None])[..., :3, :] / _NUDGE
        basis = slopes.reshape(len(poses), motion.freedoms, 12)
        projected = basis @ normal_equations
        curvature = projected[..., :12] @ basis.swapaxes(1, 2) + 1e-3 * np.eye(motion.freedoms)
        steps = -np.linalg.solve(curvature, projected[..., 12:])[..., 0] * lengths[:, None]
        if np.abs(steps).max() < _SETTLED:
            break
        tried = motion.apply(poses, steps)
        tried_costs, tried_equations = pairs.measure(tried)
        better = tried_costs < costs
        lengths = np.where(better, np.minimum(2 * lengths, level.stride), lengths / 3)
        costs = np.where(better, tried_costs, costs)
        poses = np.where(better[:, None, None], tried, poses)
        normal_equations = np.where(better[:, None, None], tried_equations, normal_equations)
    return Fits(poses, costs)


def costs_of(source: Surface, target: Surface, poses: Floats, level: IcpLevel) -> Floats:
    return _Pairs(source, target, level).measure(poses)[0]


class _Pairs:
    def __init__(self, source: Surface, target: Surface, level: IcpLevel) -> None:
        own = source.few(level.points).points
        # A surface against its own reflection measures the same both ways.
        self._points = own, own[:0] if source is target else target.few(level.points).points
        self._trees = (source.tree, target.tree) if level.exact else (source.body_cloud, target.body_cloud)
        self._drag = float(level.drag)

    def measure(self, poses: Floats) -> tuple[Floats, Floats]:
        """Each pose's cost, and the curvature beside the gradient over its twelve entries: (poses, 12, 13)."""
        (own, other), (source, target) = self._points, self._trees
        starts, ends = np.ones((2, len(poses), 4, len(own) + len(other)), np.float32)
        starts[:, :3, : len(own)], ends[:, :3, len(own) :] = own.T, other.T
        ends[:, :3, : len(own)] = nearest(target, moved(poses, own)).positions.swapaxes(1, 2)
        starts[:, :3, len(own) :] = nearest(source, moved(inverse(poses), other)).positions.swapaxes(1, 2)

        gaps = poses[:, :3].astype(np.float32) @ starts - ends[:, :3]
        squared = (gaps * gaps).sum(axis=1, keepdims=True)
        softened = np.sqrt(squared + SOFTNESS**2)
        lengths = np.sqrt(squared) + 1e-12
        rows = np.empty((len(poses), 13, starts.shape[2]), np.float32)
        rows[:, :12] = ((gaps / lengths)[:, :, None] * starts[:, None]).reshape(len(poses), 12, -1)
        rows[:, 12:] = lengths
        equations = ((rows[:, :12] / softened) @ rows.swapaxes(1, 2)).astype(np.float64)
        sliding = self._drag * (starts / softened) @ starts.swapaxes(1, 2)
        for axis in (0, 4, 8):
            equations[:, axis : axis + 4, axis : axis + 4] += sliding
        return softened.mean(axis=(1, 2), dtype=np.float64), equations / starts.shape[2]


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
