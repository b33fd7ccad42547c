"""Scoring for callers who hold files or trimesh objects."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cuescope.metrics.scorecard import Scorecard, score_prediction
from cuescope.metrics.settings import Settings
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, MeshError
from cuescope.scene.files import load_mesh, mesh_from_trimesh, upright, usual_up
from cuescope.scene.mesh import Mesh

Source = Any  # a path, a trimesh.Trimesh, a trimesh.Scene or a Mesh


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
