"""One pair of files, and the row that it becomes."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from cuescope.base.storage import write_atomically
from cuescope.metrics import Settings
from cuescope.scene.camera import Camera
from cuescope.scene.errors import MeshError, PrerequisiteError

OK = "ok"


@dataclass(frozen=True)
class Row:
    name: str
    status: str  # as in a study: ok, pending, invalid_mesh (the prediction), object_error (the truth), score_error
    error: str | None = None
    values: dict[str, float | None] = field(default_factory=dict)
    transform: str | None = None  # JSON, 16 numbers by rows


@dataclass(frozen=True)
class Job:
    name: str
    prediction: Path
    truth: Path
    settings: Settings
    up: str | None
    camera: Camera | None
    aligned: Path | None
    picture: Path | None


def score_job(job: Job) -> Row:
    """Only a fault of the machine, which every other job would share, is raised."""
    from cuescope.metrics import load_truth, score

    blame = "object_error"
    try:
        truth = load_truth(job.truth, up=job.up, **dict(job.settings))
        blame = "invalid_mesh"
        card = score(job.prediction, truth, camera=job.camera)
        blame = "score_error"
        if job.aligned or job.picture:
            from cuescope.metrics.evidence import aligned_mesh, error_picture
            from cuescope.scene.files import mesh_to_glb
            from cuescope.scene.images import encode_png

            if job.aligned:
                write_atomically(job.aligned, mesh_to_glb(aligned_mesh(job.prediction, truth, card)))
            if job.picture:
                write_atomically(job.picture, encode_png(error_picture(job.prediction, truth, card)))
    except PrerequisiteError:
        raise
    except MeshError as error:
        return Row(job.name, blame, str(error))
    except Exception as error:
        return Row(job.name, "score_error", f"{type(error).__name__}: {error}")
    return Row(job.name, OK, None, card.values, json.dumps(card.transform.ravel().tolist()))
