"""Short vectors that stand for a mesh or an image, to tell whether a model has answered the same again."""

import numpy as np

from cuescope.scene.base_colour import base_colour
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.tree import triangle_tree
from cuescope.scene.mesh import Floats, Mesh, Pixels
from cuescope.scene.pieces import face_areas

# One vector for each aspect. A mean difference below 1 is what another processor's rounding may cause.
Sketch = list[Floats]

_PROBES, _PIXELS = 4096, 65_536
_REACH = 1.5
_SHAPE_UNIT = 0.002  # of the surface's root-mean-square radius
_COLOUR_UNIT = 2  # levels of 255
_PIXEL_UNIT = 0.5  # less, since much of an image is background


def sketch_mesh(mesh: Mesh) -> Sketch:
    """The distance from fixed points to the surface, and its colour there. Position and scale do not count."""
    corners, areas = mesh.vertices[mesh.faces].astype(np.float64), face_areas(mesh)
    centre = np.average(corners.mean(axis=1), axis=0, weights=areas)
    corners -= centre
    squares = ((corners**2).sum(axis=(1, 2)) + (corners.sum(axis=1) ** 2).sum(axis=1)) / 12
    tree = triangle_tree((mesh.vertices - centre) / np.sqrt(np.average(squares, weights=areas)), mesh.faces)
    found = nearest(tree, np.random.default_rng(0).uniform(-_REACH, _REACH, (_PROBES, 3)))
    colours = base_colour(mesh, found.items, found.weights)
    return [found.distances.astype(np.float64) / _SHAPE_UNIT, colours.astype(np.float64) / _COLOUR_UNIT]


def sketch_image(image: Pixels) -> Sketch:
    rows, columns = (np.random.default_rng(0).random((_PIXELS, 2)) * image.shape[:2]).astype(np.intp).T
    return [image[rows, columns, :3].astype(np.float64) / _PIXEL_UNIT]


def differences(first: Sketch, second: Sketch) -> Floats:
    return np.array([np.abs(own - other).mean() for own, other in zip(first, second, strict=True)])
