"""Every chosen score of one prediction, from files or from meshes in memory."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsFloat

from cuescope.metrics.groups import find_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.settings import Settings, columns
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, MeshError, unknown
from cuescope.scene.files import load_mesh, mesh_from_trimesh, upright, usual_up
from cuescope.scene.mesh import Floats, Mesh, Pixels

Source = Any  # a path, a trimesh.Trimesh, a trimesh.Scene or a Mesh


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
    pair = Pair(prediction, truth, camera, use_colour, views)
    wanted = columns(truth.settings)
    found: dict[str, SupportsFloat | None] = {column.name: None for column in wanted}
    for group in truth.settings.groups:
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
    prediction: Source, truth: Source | Truth, *, camera: Camera | None = None, up: str | None = None, **settings: Any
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


def load_truth(source: Source, *, up: str | None = None, **settings: Any) -> Truth:
    """`up` is the axis that points up in the truth, which the cameras need. `settings` are fields of Settings."""
    chosen = Settings.of(**settings)
    turn = upright(up or (usual_up(Path(source)) if isinstance(source, str | os.PathLike) else "y"))
    mesh = as_mesh(source, chosen.uses_colour)
    with _naming(source, "the truth"):
        truth = Truth(mesh.transformed(turn), chosen, turn)
        truth.check()
    return truth


def as_mesh(source: Source, colour: bool) -> Mesh:
    """The mesh in its own coordinates."""
    if isinstance(source, Mesh):
        return source
    if isinstance(source, str | os.PathLike):
        return load_mesh(Path(source), up="y", colour=colour)
    return mesh_from_trimesh(source, colour=colour)


@contextmanager
def _naming(source: Source, role: str) -> Iterator[None]:
    try:
        yield
    except MeshError as error:
        raise MeshError(f"{source if isinstance(source, str | os.PathLike) else role}: {error}") from error
