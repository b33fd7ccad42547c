"""Small copies of meshes and images, for the page."""

import base64
import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cuescope.scene.base_colour import base_colour
from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.mesh import Floats, Material, Mesh, Pixels
from cuescope.scene.pieces import Indices, face_areas

MOST_FACES = 21_000  # so that vertex indices fit 16 bits
_REACH = 4.0  # in radii of the truth; anything further out is a speck that the view would not show
_SIDE = 512
_CORNER_WEIGHTS = np.array([[0, 0], [1, 0], [0, 1]], np.float32)


def small_image(pixels: Pixels, side: int = _SIDE) -> bytes:
    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((side, side), reducing_gap=1.0)
    image.save(buffer, "WEBP", quality=85, method=0)
    return buffer.getvalue()


def small_mesh(mesh: Mesh, most_faces: int) -> dict[str, Any]:
    """Parts as viewer.js reads them. A mesh with few faces keeps its textures; another gets vertex colours."""
    near = np.abs(mesh.vertices).max(axis=1) < _REACH
    shown = np.arange(len(mesh.faces)) if near.all() else np.flatnonzero(near[mesh.faces].all(axis=1))
    if len(shown) > most_faces:
        parts = [_part(*_clustered(mesh, shown, most_faces))]
    elif mesh.has_colour:
        owners = np.zeros(len(shown), int) if mesh.face_materials is None else mesh.face_materials[shown]
        materials, used = mesh.materials or (Material(),), np.unique(owners)
        side = max(32, _SIDE // math.isqrt(max(1, len(used))))
        parts = [_painted(mesh, mesh.faces[shown[owners == each]], materials[each], side) for each in used]
    else:
        parts = [_painted(mesh, mesh.faces[shown], Material(), _SIDE)]
    return {"reach": _REACH, "coloured": mesh.has_colour, "faces": len(mesh.faces), "parts": parts}


def _painted(mesh: Mesh, faces: Indices, material: Material, texture_side: int) -> dict[str, Any]:
    used, corners = np.unique(faces, return_inverse=True)
    tints = np.ones((len(used), 3)) if mesh.vertex_colours is None else mesh.vertex_colours[used]
    part = _part(mesh.vertices[used], corners, to_srgb_bytes(tints * material.colour))
    if material.texture is not None and mesh.uv is not None:
        texture = base64.b64encode(small_image(material.texture, texture_side)).decode()
        part |= {"uv": _packed(mesh.uv[used], "<f4"), "texture": f"data:image/webp;base64,{texture}"}
        part["wrap"] = material.wrap
    return part


def _clustered(mesh: Mesh, shown: NDArray[np.intp], most_faces: int) -> tuple[Floats, NDArray[np.intp], Floats]:
    """Merges the vertices in each cell of a grid, which works on any soup of triangles."""
    faces = mesh.faces[shown]
    # Each vertex takes its colour from one corner that uses it.
    corner_of = np.full(len(mesh.vertices), -1)
    corner_of[faces.ravel()] = np.arange(faces.size)
    used = np.flatnonzero(corner_of >= 0)
    points = mesh.vertices[used]
    colours = base_colour(mesh, shown[corner_of[used] // 3].astype(np.int32), _CORNER_WEIGHTS[corner_of[used] % 3])
    cell = max(1e-3, math.sqrt(3 * face_areas(mesh)[shown].sum() / most_faces))
    cluster_of = np.zeros(len(mesh.vertices), np.intp)
    while True:
        x, y, z = ((points + _REACH) / cell).astype(np.int64).T
        cluster_of[used] = np.unique(x << 40 | y << 20 | z, return_inverse=True)[1]
        a, b, c = cluster_of[faces.T]
        merged = np.stack([a, b, c], axis=1)[(a != b) & (b != c) & (c != a)]
        if len(merged) <= most_faces:
            break
        cell *= 1.05 * math.sqrt(len(merged) / most_faces)
    clusters = cluster_of[used]
    means = np.stack([np.bincount(clusters, values) for values in (*points.T, *colours.T)], axis=1)
    kept, corners = np.unique(merged, return_inverse=True)
    means = (means / np.bincount(clusters)[:, None])[kept]
    return means[:, :3], corners, np.rint(means[:, 3:])


def _part(vertices: Floats, faces: NDArray[np.intp], colours: NDArray[Any]) -> dict[str, Any]:
    positions = np.rint(vertices * (np.iinfo(np.int16).max / _REACH))
    return {"positions": _packed(positions, "<i2"), "faces": _packed(faces, "<u2"), "colours": _packed(colours, "u1")}


def _packed(values: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
