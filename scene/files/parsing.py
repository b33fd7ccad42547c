"""What the readers share: numbers from text, a whole block at a time, and polygons cut into triangles."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, MAX_LINE_BYTES, check_indices, check_limit
from cuescope.scene.mesh import Floats

_BLOCK_BYTES = 2**20
_NUMBER = re.compile(rb"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_CORNERS_AT_ONCE = 500_000


def blocks(text: bytes) -> Iterator[bytes]:
    """Whole lines, in pieces small enough that work on them takes little memory."""
    start = 0
    while start < len(text):
        end = text.find(b"\n", start + _BLOCK_BYTES) + 1 or len(text)
        check_limit(end - start - _BLOCK_BYTES, MAX_LINE_BYTES, "bytes in one line")
        yield text[start:end]
        start = end


def numbers(text: bytes, dtype: type[np.float64] | type[np.int64] = np.float64) -> NDArray[Any]:
    """The numbers that white space separates."""
    if not text or text.isspace():
        return np.empty(0, dtype)
    try:
        return np.fromstring(text, dtype, sep=" ")
    except ValueError as error:
        words = (word[0] for word in re.finditer(rb"\S+", text))
        word = next((word for word in words if not _NUMBER.fullmatch(word)), b"a fraction")
        raise MeshError(f"damaged or cut off: {word[:40].decode('latin-1')!r} stands where a number should") from error


def word_starts(text: bytes) -> NDArray[np.intp]:
    solid = np.frombuffer(text, np.uint8) > ord(" ")
    solid[1:] &= ~solid[:-1]
    return np.flatnonzero(solid)


def words_per_line(text: bytes, starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """For text that ends with a line break, given its `word_starts`."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    return np.diff(np.searchsorted(starts, ends), prepend=0)


def columns(values: NDArray[Any], widths: NDArray[np.intp], count: int, fill: float) -> NDArray[Any]:
    """The first `count` values of rows that have the given widths, with short rows filled up."""
    if widths.sum() != len(values):
        raise MeshError("damaged: some of its numbers are malformed")
    table = np.full((len(widths), count), fill, values.dtype)
    if len(widths) and widths.min() == widths.max():
        table[:, : widths[0]] = values.reshape(len(widths), -1)[:, :count]
    else:
        present = np.arange(count) < widths[:, None]
        table[present] = values[((np.cumsum(widths) - widths)[:, None] + np.arange(count))[present]]
    return table


def triangulated(vertices: Floats, corners: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.int32]:
    """Triangles as positions in `corners`, which lists each polygon's vertices in turn. Polygons keep their order."""
    if len(sizes) and sizes.min() < 3:
        raise MeshError("damaged or cut off: a face has fewer than three corners")
    check_limit(len(corners) - 2 * len(sizes), MAX_FACES, "faces")
    check_indices(corners, len(vertices), "a vertex")
    if len(corners) == 3 * len(sizes):
        return np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    first_corners = np.cumsum(sizes) - sizes
    first_triangles = first_corners - 2 * np.arange(len(sizes))
    triangles = np.empty((len(corners) - 2 * len(sizes), 3), np.int32)
    for size in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == size)
        for batch in np.array_split(alike, 1 + len(alike) * size // _CORNERS_AT_ONCE):
            first = first_corners[batch, None]
            pieces = _cut(vertices[corners[first + np.arange(size)]])
            triangles[first_triangles[batch, None] + np.arange(size - 2)] = first[..., None] + pieces
    return triangles


def _cut(outlines: Floats) -> NDArray[Any]:
    """(polygons, corners - 2, 3) corner numbers for polygons of one size."""
    size = outlines.shape[1]
    steps = np.arange(1, size - 1)
    fan = np.column_stack([np.zeros_like(steps), steps, steps + 1])
    if size == 3:
        return fan[None]
    outlines = outlines - outlines[:, :1]
    edges = np.roll(outlines, -1, axis=1) - outlines
    normals = np.cross(outlines, edges).sum(axis=1)
    reflex = np.einsum("pci,pi->pc", np.cross(np.roll(edges, 1, axis=1), edges), normals) < 0
    # A fan is right for a convex polygon, and for one with a single reflex corner if it starts there.
    pieces: NDArray[Any] = (fan + reflex.argmax(axis=1)[:, None, None]) % size
    for polygon in np.flatnonzero(reflex.sum(axis=1) > 1):
        pieces[polygon] = _cut_concave(outlines[polygon], normals[polygon])
    return pieces


def _cut_concave(outline: Floats, normal: Floats) -> NDArray[np.int32]:
    from manifold3d import triangulate

    axis = int(np.abs(normal).argmax())
    anticlockwise = [(axis + 1) % 3, (axis + 2) % 3][:: 1 if normal[axis] > 0 else -1]
    return np.asarray(triangulate([np.ascontiguousarray(outline[:, anticlockwise])]), np.int32)
