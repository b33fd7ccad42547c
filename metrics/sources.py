"""Scoring for callers who hold files or trimesh objects."""

import os
from pathlib import Path
from typing import Any

from cuescope.metrics.scorecard import Scorecard, score_prediction
from cuescope.metrics.settings import Settings
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError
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
    return score_prediction(as_mesh(prediction, truth.settings), truth, camera=camera)


def load_truth(source: Source, *, up: str | None = None, **settings: Any) -> Truth:
    """`up` is the axis that points up in the truth, which the cameras need. `settings` are fields of Settings."""
    chosen = Settings.of(**settings)
    turn = upright(up or (usual_up(Path(source)) if isinstance(source, str | os.PathLike) else "y"))
    return Truth(as_mesh(source, chosen).transformed(turn), chosen, turn)


def as_mesh(source: Source, settings: Settings) -> Mesh:
    """The mesh in its own coordinates. Textures are read only if a score needs them."""
    if isinstance(source, Mesh):
        return source
    if isinstance(source, str | os.PathLike):
        return load_mesh(Path(source), up="y", colour=settings.uses_colour)
    return mesh_from_trimesh(source, colour=settings.uses_colour)
