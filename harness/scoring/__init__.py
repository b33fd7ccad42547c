"""`harness score`: ready meshes against their truths, outside any study. Rows and statuses are those of a study."""

import json
from collections.abc import Iterator, Mapping
from concurrent.futures import as_completed
from pathlib import Path
from typing import NamedTuple

from cuescope import metrics
from cuescope.base.deadline import deadline
from cuescope.base.storage import write_atomically
from cuescope.harness.engine.memory import default_workers, needs_of
from cuescope.harness.engine.workers import WorkerCrashedError, local_workers
from cuescope.harness.rows import OK, Row, RowFailedError, blaming
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, unknown
from cuescope.scene.files import find_meshes, mesh_to_glb
from cuescope.scene.files.folders import object_place
from cuescope.scene.images import encode_png


class FilePair(NamedTuple):
    prediction: Path
    truth: Path
    settings: metrics.Settings
    up: str | None
    camera: Camera | None
    aligned: Path | None  # files to write
    picture: Path | None


def meshes_by_name(prediction: Path, truth: Path) -> tuple[dict[str, Path], dict[str, Path]]:
    """Of two files or two folders, which have at least one name in common."""
    for path in (prediction, truth):
        if not path.exists():
            raise InputError(f"{path} does not exist")
    if prediction.is_dir() != truth.is_dir():
        raise InputError(f"give two files or two folders; {prediction} and {truth} are one of each")
    if not truth.is_dir():
        name = object_place(truth.absolute(), Path(truth.absolute().anchor))[-1]
        return {name: prediction}, {name: truth}
    predictions, truths = find_meshes(prediction), find_meshes(truth)
    for folder, found in ((prediction, predictions), (truth, truths)):
        if not found:
            raise InputError(f"{folder} holds no meshes")
    if predictions.keys().isdisjoint(truths):
        example = unknown("object", min(predictions), truths)
        raise InputError(f"no name in {prediction} is also in {truth}. For one, {example}")
    return predictions, truths


def score_pair(pair: FilePair) -> Row:
    """Only a fault of the machine, which every other pair would share, is raised."""
    with deadline(pair.settings.seconds_to_prepare):
        return _scored(pair)


def _scored(pair: FilePair) -> Row:
    try:
        with blaming("score_error", "object_error"):
            truth = metrics.load_truth(pair.truth, up=pair.up, **dict(pair.settings))
        with blaming("score_error", "invalid_mesh"):
            card = metrics.score(pair.prediction, truth, camera=pair.camera)
        with blaming("score_error"):
            from cuescope.metrics.evidence import aligned_mesh, error_picture  # brings the kernels

            if pair.aligned:
                write_atomically(pair.aligned, mesh_to_glb(aligned_mesh(pair.prediction, truth, card)))
            if pair.picture:
                write_atomically(pair.picture, encode_png(error_picture(pair.prediction, truth, card)))
    except RowFailedError as failure:
        return Row(failure.status, failure.message)
    values = [card.values[column.name] for column in metrics.columns(pair.settings)]
    return Row(OK, values=values, transform=json.dumps(card.transform.ravel().tolist()))


def score_pairs(pairs: Mapping[str, FilePair], workers: int | None) -> Iterator[tuple[str, Row]]:
    """Yields each name and row as it is finished."""
    settings = next(iter(pairs.values())).settings
    with local_workers(workers or default_workers(needs_of(settings))) as pool:
        names = {pool.submit(score_pair, pair): name for name, pair in pairs.items()}
        for future in as_completed(names):
            try:
                yield names[future], future.result()
            except WorkerCrashedError as error:
                yield names[future], Row("score_error", str(error))
