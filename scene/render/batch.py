"""Renders several scenes, sharing what their shapes and cameras have in common."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.digest import digest_bytes
from cuescope.scene.errors import InputError
from cuescope.scene.mesh import Pixels
from cuescope.scene.render.coverage import Coverage, coverage_of
from cuescope.scene.render.scene import Scene


def render_batch(
    scenes: Sequence[Scene], resolution: int, seed: int, renderer: str, samples: int
) -> list[Pixels | Exception]:
    coverages: dict[object, Coverage] = {}
    images: list[Pixels | Exception] = []
    for scene in scenes:
        try:
            key = digest_bytes(scene.mesh.vertices[scene.mesh.faces].tobytes()), scene.camera
            if key not in coverages:
                coverages[key] = coverage_of(scene.mesh, scene.camera, resolution)
            images.append(_image(scene, coverages[key], seed, samples))
        except Exception as error:
            images.append(error)
    return images


def _image(scene: Scene, coverage: Coverage, seed: int, samples: int) -> Pixels:
    covered = coverage.alpha > 0
    if not covered.any():
        raise InputError("the object covers no pixel: from this side it is too thin to see")
    if scene.light is None:
        colours = coverage.base_colour(scene.mesh)
    else:
        from cuescope.scene.render.mitsuba_tracer import trace

        traced = trace(scene, coverage, samples, seed)
        nearest = distance_transform_edt(traced[..., 3] == 0, return_distances=False, return_indices=True)
        hit = traced[nearest[0][covered], nearest[1][covered]]
        colours = hit[:, :3] / hit[:, 3:]
    image = np.zeros((*covered.shape, 4), np.uint8)
    image[covered, :3], image[..., 3] = to_srgb_bytes(colours), coverage.alpha
    return image
