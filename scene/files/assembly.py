"""Putting meshes together, and checking them. Each limit is checked before the memory is spent."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.mesh import Floats, Material, Mesh

MAX_FILE_BYTES = 2**30
MAX_LINE_BYTES = 2**25
MAX_FACES = 10_000_000
MAX_VERTICES = 3 * MAX_FACES
MAX_PARTS = 100_000  # glTF nodes, and the primitives that they draw
MAX_PIXELS = 80_000_000  # one image; 8192 x 8192 fits
MAX_MESH_PIXELS = 4 * MAX_PIXELS  # all the textures of one mesh
_LARGEST_COORDINATE = 1e30  # lengths get squared, and stored in single precision


def check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise MeshError(f"too large: it holds at least {count:,} {unit}, and the limit is {limit:,}")


def no_surface(points: int) -> MeshError:
    if points:
        return MeshError(f"a point cloud ({points:,} points and no faces). Only surfaces can be used; mesh it first.")
    return MeshError("empty: it holds no vertices and no faces")


def check_indices(indices: NDArray[Any], count: int, what: str) -> None:
    if indices.size and not (indices.min() >= 0 and indices.max() < count):
        raise MeshError(f"damaged or cut off: a face refers to {what} beyond the {count:,} that the file holds")


def checked(mesh: Mesh) -> Mesh:
    """The mesh without unused vertices or unusable normals. Raises MeshError unless it is a real surface."""
    if not len(mesh.faces):
        raise no_surface(len(mesh.vertices))
    check_limit(len(mesh.faces), MAX_FACES, "faces")
    check_indices(mesh.faces, len(mesh.vertices), "a vertex")
    mesh = compacted(mesh)
    if not (mesh.vertices.min() > -_LARGEST_COORDINATE and mesh.vertices.max() < _LARGEST_COORDINATE):
        count = np.count_nonzero(~(np.abs(mesh.vertices) < _LARGEST_COORDINATE).all(axis=1))
        raise MeshError(f"{count:,} of its vertices are NaN or infinite")
    if not any(face_normals(mesh.vertices, faces).any() for faces in (mesh.faces[:16], mesh.faces)):
        raise MeshError("no surface: every face has zero area")
    for what, values in (("texture coordinates", mesh.uv), ("vertex colours", mesh.vertex_colours)):
        if values is not None and not np.isfinite(values).all():
            raise MeshError(f"some of its {what} are NaN or infinite")
    return mesh if mesh.normals is None else replace(mesh, normals=_unit_normals(mesh, mesh.normals))


def _unit_normals(mesh: Mesh, normals: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, None]
    usable = np.isfinite(lengths) & (lengths > 0)
    if usable.all():
        return np.asarray(normals / lengths, np.float32)
    return np.where(usable, normals / np.where(usable, lengths, 1), vertex_normals(mesh)).astype(np.float32)


def face_normals(vertices: Floats, faces: NDArray[np.int32]) -> Floats:
    """Normals whose length is twice the face's area."""
    first = vertices[faces[:, 0]]
    return np.cross(vertices[faces[:, 1]] - first, vertices[faces[:, 2]] - first)


def vertex_normals(mesh: Mesh) -> NDArray[np.float32]:
    """Area-weighted unit normals."""
    normals = face_normals(mesh.vertices, mesh.faces)
    sums = np.column_stack(
        [np.bincount(mesh.faces.ravel(), np.repeat(axis, 3), len(mesh.vertices)) for axis in normals.T]
    )
    sums[~sums.any(axis=1), 1] = 1
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True), np.float32)


def compacted(mesh: Mesh) -> Mesh:
    """The mesh without the vertices that no face uses."""
    used = np.zeros(len(mesh.vertices), bool)
    used[mesh.faces.ravel()] = True
    if used.all():
        return mesh
    return with_vertices(mesh, np.flatnonzero(used), (np.cumsum(used, dtype=np.int32) - 1)[mesh.faces])


def with_vertices(mesh: Mesh, kept: NDArray[Any], faces: NDArray[Any]) -> Mesh:
    """The mesh with the vertices `kept`, and faces that count in that list."""

    def picked(values: NDArray[np.float32] | None) -> NDArray[np.float32] | None:
        return None if values is None else values.take(kept, axis=0)

    return replace(
        mesh,
        vertices=mesh.vertices.take(kept, axis=0),
        faces=faces.astype(np.int32, copy=False),
        uv=picked(mesh.uv),
        vertex_colours=picked(mesh.vertex_colours),
        normals=picked(mesh.normals),
    )


def unshared(mesh: Mesh) -> Mesh:
    """The mesh with three vertices of its own for each face."""
    return with_vertices(mesh, mesh.faces.ravel(), np.arange(mesh.faces.size).reshape(-1, 3))


def joined(parts: Sequence[Mesh]) -> Mesh:
    """One mesh that looks like all the parts together. A bare part among coloured ones is white."""
    if len(parts) == 1:
        return parts[0]
    starts = np.cumsum([0] + [len(part.vertices) for part in parts])

    def gathered(values: list[NDArray[np.float32] | None], width: int, fill: float) -> NDArray[np.float32] | None:
        if all(value is None for value in values):
            return None
        whole = np.full((starts[-1], width), fill, np.float32)
        for start, value in zip(starts, values, strict=False):
            if value is not None:
                whole[start : start + len(value)] = value
        return whole

    normals = None
    if any(part.normals is not None for part in parts):
        normals = np.concatenate([vertex_normals(part) if part.normals is None else part.normals for part in parts])
    materials, face_materials = _joined_materials(parts)
    return Mesh(
        np.concatenate([part.vertices for part in parts]),
        np.concatenate([part.faces + np.int32(start) for part, start in zip(parts, starts, strict=False)]),
        gathered([part.uv for part in parts], 2, 0),
        gathered([part.vertex_colours for part in parts], 3, 1),
        normals,
        materials,
        face_materials,
    )


def _joined_materials(parts: Sequence[Mesh]) -> tuple[tuple[Material, ...], NDArray[np.int32] | None]:
    if not any(part.materials for part in parts):
        return (), None
    plain = (Material(),)
    numbers: dict[Material, int] = {}
    per_face = []
    for part in parts:
        own = np.array([numbers.setdefault(material, len(numbers)) for material in part.materials or plain], np.int32)
        per_face.append(np.full(len(part.faces), own[0]) if part.face_materials is None else own[part.face_materials])
    return tuple(numbers), np.concatenate(per_face) if len(numbers) > 1 else None
