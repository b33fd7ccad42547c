"""Three-dimensional vectors inside kernels. Each coordinate is a number, or sixteen of them."""

from cuescope.scene.base_colour import Singles
from cuescope.scene.kernels import inlined
from cuescope.scene.kernels.lanes import WIDTH, Lanes, Vector, load


@inlined
def load_vector(array: Singles, row: int) -> Vector:
    """Three consecutive rows of an array whose last axis holds the lanes."""
    return load(array, row * WIDTH), load(array, (row + 1) * WIDTH), load(array, (row + 2) * WIDTH)


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(a: Vector, factor: Lanes) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@inlined
def dot(a: Vector, b: Vector) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]
