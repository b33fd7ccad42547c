"""Renders several scenes, sharing what their shapes and cameras have in common."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt

from cuescope.base.digest import digest_bytes
from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.errors import InputError
from cuescope.scene.mesh import Pixels, Singles
from cuescope.scene.render import DEFAULT_SAMPLES, Scene
from cuescope.scene.render.cycles_tracer import trace_all
from cuescope.scene.render.parts import Coverage, coverage_of

_LEAST_SHARE = 0.05  # of a pixel; the colour of less is mostly noise


def render(
    scenes: Sequence[Scene], resolution: int, seed: int, renderer: str = "mitsuba", samples: int = DEFAULT_SAMPLES
) -> list[Pixels | Exception]:
    """Each scene's RGBA image, or the reason why it has none. An image does not depend on the other scenes."""
    coverages: dict[object, Coverage] = {}
    outcomes: dict[int, Pixels | Exception] = {}
    for_cycles: dict[int, tuple[Scene, Coverage]] = {}
    for index, scene in enumerate(scenes):
        try:
            key = digest_bytes(scene.mesh.vertices[scene.mesh.faces].tobytes()), scene.camera
            if key not in coverages:
                coverages[key] = coverage_of(scene.mesh, scene.camera, resolution)
            coverage = coverages[key]
            if not coverage.alpha.any():
                raise InputError("the object covers no pixel: from this side it is too thin to see")
            if scene.light is None:
                outcomes[index] = _image(coverage.base_colour(scene.mesh), coverage)
            elif renderer == "blender":
                for_cycles[index] = scene, coverage
            else:
                from cuescope.scene.render.mitsuba_tracer import trace

                outcomes[index] = lit_image(trace(scene, coverage, samples, seed), coverage)
        except Exception as error:
            outcomes[index] = error
    if for_cycles:
        for index, traced in zip(for_cycles, trace_all(list(for_cycles.values()), samples, seed), strict=True):
            outcomes[index] = traced if isinstance(traced, Exception) else lit_image(traced, for_cycles[index][1])
    return [outcomes[index] for index in range(len(scenes))]


def lit_image(traced: Singles, coverage: Coverage) -> Pixels:
    """A tracer's colours under our alpha. An edge pixel that all its samples missed takes the nearest colour."""
    covered, missed = coverage.alpha > 0, traced[..., 3] < _LEAST_SHARE
    rows, columns = distance_transform_edt(missed, return_distances=False, return_indices=True)
    hit = traced[rows[covered], columns[covered]]
    return _image(hit[:, :3] / np.maximum(hit[:, 3:], _LEAST_SHARE), coverage)


def _image(colours: Singles, coverage: Coverage) -> Pixels:
    image = np.zeros((*coverage.alpha.shape, 4), np.uint8)
    image[coverage.alpha > 0, :3], image[..., 3] = to_srgb_bytes(colours), coverage.alpha
    return image
