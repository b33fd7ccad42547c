"""Every chosen score of one prediction, from files or from meshes in memory."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsFloat

import numpy as np

from cuescope.base.deadline import deadline
from cuescope.base.extras import require_extra
from cuescope.metrics.groups import find_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.settings import Settings, columns
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, MeshError, unknown
from cuescope.scene.files import find_meshes, load_mesh, mesh_from_memory, upright, usual_up
from cuescope.scene.files.memory import rows_of
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.tree import point_tree
from cuescope.scene.mesh import Floats, Mesh, Pixels

MeshLike = Any  # a file, a folder with one mesh, or anything that `mesh_from_memory` takes


@dataclass(frozen=True, eq=False)
class Scorecard:
    """Both transforms are 4 x 4, from the prediction's own coordinates to the truth's unit sphere."""

    values: dict[str, float | None]  # None where a score does not apply; yes and no are 1 and 0
    transform: Floats  # the pose of the image scores
    shape_transform: Floats  # the pose of `geometry` and `volume`


def score_prediction(
    prediction: Mesh,
    truth: Truth,
    *,
    camera: Camera | None = None,
    use_colour: bool = True,
    views: Sequence[Pixels | bytes] = (),
) -> Scorecard:
    """`camera` took the input image. `views` are the model's intermediate images, as RGBA arrays or encoded."""
    faces = len(prediction.faces) + len(truth.original.faces)
    with deadline(truth.settings.seconds_to_score(faces, truth.surface.sampling_seconds)):
        return _scorecard(Pair(prediction, truth, camera, use_colour, views))


def _scorecard(pair: Pair) -> Scorecard:
    wanted = columns(pair.settings)
    found: dict[str, SupportsFloat | None] = {column.name: None for column in wanted}
    for group in pair.settings.groups:
        declared = [column.name for column in wanted if column.group == group]
        for name, value in find_group(group).scorer(pair).items():
            if name not in declared:
                raise InputError(f"the scores {group!r} gave an {unknown('column', name, declared)}")
            found[name] = value
    # Reading a value from a GPU waits for it, so that comes last.
    numbers = {name: math.nan if value is None else float(value) for name, value in found.items()}
    values = {name: number if math.isfinite(number) else None for name, number in numbers.items()}
    to_unit = pair.surface.to_unit
    return Scorecard(values, pair.view_pose @ to_unit, pair.shape_pose @ to_unit)


def score(
    prediction: MeshLike,
    truth: MeshLike | Truth,
    *,
    camera: Camera | None = None,
    up: str | None = None,
    **settings: Any,
) -> Scorecard:
    """Scores one prediction. To score many against one truth, pass the result of `load_truth`."""
    if not isinstance(truth, Truth):
        groups = Settings.default_groups(has_camera=camera is not None)
        truth = load_truth(truth, up=up, **{"groups": groups} | settings)
    elif up or settings:
        raise InputError("a prepared truth has its settings already: give them to load_truth")
    mesh = as_mesh(prediction, truth.settings.uses_colour)
    with _naming(prediction, "the prediction"):
        return score_prediction(mesh, truth, camera=camera)


def load_truth(source: MeshLike, *, up: str | None = None, **settings: Any) -> Truth:
    """`up` is the axis that points up in the truth, which the cameras need. `settings` are fields of Settings."""
    chosen = Settings.of(**settings)
    if chosen.uses_lpips:
        require_extra("learned", "LPIPS")
    source = _located(source)
    turn = upright(up or (usual_up(source) if isinstance(source, Path) else "y"))
    mesh = as_mesh(source, chosen.uses_colour)
    with _naming(source, "the truth"):
        truth = Truth(mesh.transformed(turn), chosen, turn)
        truth.check()
    return truth


def as_mesh(source: MeshLike, colour: bool) -> Mesh:
    """The mesh in its own coordinates."""
    source = _located(source)
    return (
        load_mesh(source, up="y", colour=colour)
        if isinstance(source, Path)
        else mesh_from_memory(source, colour=colour)
    )


def chamfer(points: Any, other_points: Any) -> float:
    """The mean of the two mean distances to the other cloud's nearest point: unsquared, and with no alignment.

    Each cloud is an array or tensor (points, 3). The result is in their units.
    """
    first, second = rows_of(points, "points").astype(np.float64), rows_of(other_points, "points").astype(np.float64)
    if not all(cloud.size and np.isfinite(cloud).all() for cloud in (first, second)):
        raise InputError("each cloud needs at least one point, and none that is NaN or infinite")
    # The search is in single precision, so it runs near the origin. The distances are then measured in double.
    centre = np.median(first[:: 1 + len(first) // 1000], axis=0)
    size = max(np.abs(cloud - centre).max() for cloud in (first, second)) or 1
    sides = [(cloud, point_tree((cloud - centre) / size)) for cloud in (first, second)]
    means = []
    for (own, own_tree), (other, tree) in (sides, sides[::-1]):
        ordered = own.take(own_tree.order, axis=0)  # neighbours in turn search the same nodes
        found = other.take(nearest(tree, (ordered - centre) / size).items, axis=0)
        means.append(np.linalg.norm(ordered - found, axis=1).mean())
    return float(np.mean(means))


def _located(source: MeshLike) -> MeshLike:
    """A path as a Path, and a folder, such as one object of Google Scanned Objects, as the mesh file in it."""
    if not isinstance(source, str | os.PathLike):
        return source
    if not (path := Path(source)).is_dir():
        return path
    found = list(find_meshes(path).values())
    if len(found) != 1:
        raise MeshError(f"{path} holds {len(found)} meshes. Name a mesh file, or the folder of one object.")
    return found[0]


@contextmanager
def _naming(source: MeshLike, role: str) -> Iterator[None]:
    try:
        yield
    except MeshError as error:
        raise MeshError(f"{source if isinstance(source, str | os.PathLike) else role}: {error}") from error
