"""What workers do: each function loads its inputs, makes one call into the packages below, and hands back products."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from cuescope import metrics, perturb
from cuescope.harness.stages.scores import prepared_truth
from cuescope.harness.stages.stage import Product, Products, RowFailedError
from cuescope.harness.store.blobs import Blobs, MissingBlobError
from cuescope.harness.store.index import Record
from cuescope.harness.study.recipes import Recipe
from cuescope.metrics import Settings, columns
from cuescope.perturb import Library, Shot
from cuescope.perturb.change import input_change
from cuescope.scene import fusion
from cuescope.scene.camera import Camera
from cuescope.scene.errors import InputError, MeshError, PrerequisiteError, StorageError
from cuescope.scene.files import load_mesh, mesh_from_glb, mesh_to_glb
from cuescope.scene.images import decode_image, encode_png

_NO_FAULT_OF_THE_ROW = (MissingBlobError, StorageError, PrerequisiteError)


def render(shot: Shot, recipes: Sequence[Recipe], blobs: Blobs) -> Products:
    library = Library(
        objects=max((recipe.library.objects for recipe in recipes), key=len),
        textures=max((recipe.library.textures for recipe in recipes), key=len),
        styles=max((recipe.library.styles for recipe in recipes), key=len),
    )
    with _failing_as("cue_error", "object_error"):
        images = perturb.render_inputs(shot, [recipe.steps for recipe in recipes], library)
    return [
        _as_failure(image, "cue_error", "object_error")
        if isinstance(image, Exception)
        else Product(files={"image": encode_png(image)})
        for image in images
    ]


def apply_cue(shot: Shot, recipe: Recipe, image: str, blobs: Blobs) -> Products:
    with _failing_as("cue_error"):
        changed = perturb.apply_step(recipe.steps[0], decode_image(blobs.get(image)), shot, recipe.library)
    return [Product(files={"image": encode_png(changed)})]


def prepare_edit(shot: Shot, recipe: Recipe, image: str, blobs: Blobs) -> Products:
    with _failing_as("cue_error"):
        request = perturb.edit_request(recipe.steps[0], decode_image(blobs.get(image)), shot, recipe.library)
    reference = None if request.reference is None else encode_png(request.reference)
    files = {"image": encode_png(request.image), "reference": reference}
    return [Product({"options": request.options, "seed": request.seed}, files)]


def finish_edit(shot: Shot, recipe: Recipe, before: str, edited: str, blobs: Blobs) -> Products:
    with _failing_as("cue_error"):
        images = decode_image(blobs.get(before)), decode_image(blobs.get(edited))
        return [Product(files={"image": encode_png(perturb.finish_edit(recipe.steps[0], *images, shot))})]


def name_contributors(shot: Shot, recipe: Recipe, blobs: Blobs) -> Products:
    with _failing_as("cue_error", "object_error"):
        return [Product({"names": list(perturb.contributors(shot, recipe.steps, recipe.library))})]


def import_mesh(path: Path, colour: bool, blobs: Blobs) -> Products:
    with _failing_as("invalid_mesh"):
        return [Product(files={"mesh": mesh_to_glb(load_mesh(path, colour=colour))})]


def check_mesh(glb: bytes) -> None:
    with _failing_as("invalid_mesh"):
        mesh_from_glb(glb)


def fuse_truth(shot: Shot, views: int, blobs: Blobs) -> Products:
    with _failing_as("object_error"):
        truth = shot.source.load()
    with _failing_as("score_error"):
        return [Product(files={"mesh": mesh_to_glb(fusion.fuse(fusion.render_views(truth, views, shot.resolution)))})]


def fuse_answer(answer: Record, blobs: Blobs) -> Products:
    with _failing_as("score_error", "invalid_mesh"):
        views = []
        for index, (name, size, half_width, distance) in enumerate(answer["depth_views"]):
            with _failing_as("invalid_mesh"):
                colour = decode_image(blobs.get(answer["files"][f"colour {index}"]))
            depth = np.frombuffer(blobs.get(answer["files"][f"depth {index}"]), "<f4").reshape(size, size)
            views.append(fusion.OrthoView(name, colour, depth, half_width, distance))
        return [Product(files={"mesh": mesh_to_glb(fusion.fuse(views))})]


def refine(mesh: str, faces: int, blobs: Blobs) -> Products:
    with _failing_as("invalid_mesh"):
        original = mesh_from_glb(blobs.get(mesh))
    with _failing_as("score_error"):
        return [Product(files={"mesh": mesh_to_glb(fusion.refine(original, faces))})]


def score(
    mesh: str,
    views: Sequence[str],
    shot: Shot,
    recipe: Recipe,
    camera: Camera,
    use_colour: bool,
    settings: Settings,
    blobs: Blobs,
) -> Products:
    with _failing_as("score_error", "object_error"):
        truth = prepared_truth(shot, recipe, settings)
        truth.check()  # now, so that an unusable truth is not blamed on the model
    with _failing_as("invalid_mesh"):
        prediction = mesh_from_glb(blobs.get(mesh))
        pictures = [decode_image(blobs.get(view)) for view in views]
    with _failing_as("score_error", "invalid_mesh"):
        card = metrics.score_prediction(prediction, truth, camera=camera, use_colour=use_colour, views=pictures)
    values = [card.values.get(column.name) for column in columns(settings)]
    transform = json.dumps([float(f"{each:.9g}") for each in card.transform.flat], separators=(",", ":"))
    return [Product({"values": [None if value is None else float(value) for value in values], "transform": transform})]


def compare_inputs(answers: Sequence[Mapping[str, Any]], resolution: int, blobs: Blobs) -> Products:
    with _failing_as("model_error"):
        image, original = (decode_image(blobs.get(answer["files"]["received"])) for answer in answers)
        crop, original_crop = (answer["crop"] for answer in answers)
        return [Product({"share": float(input_change(image, crop, original, original_crop, resolution))})]


@contextmanager
def _failing_as(status: str, mesh_status: str | None = None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _as_failure(error, status, mesh_status) from error


def _as_failure(error: Exception, status: str, mesh_status: str | None) -> RowFailedError:
    if isinstance(error, (RowFailedError, *_NO_FAULT_OF_THE_ROW)):
        raise error
    if isinstance(error, ImportError):  # every row would fail alike
        raise PrerequisiteError(f"a worker cannot import a package: {error}") from error
    if isinstance(error, MemoryError):
        return RowFailedError("score_error", "the worker ran out of memory")
    if isinstance(error, InputError):
        return RowFailedError(mesh_status if mesh_status and isinstance(error, MeshError) else status, str(error))
    return RowFailedError(status, f"{type(error).__name__}: {error}")
