"""A model's mesh, its conversion to the contract's frame and colour, and its GLB."""

from __future__ import annotations

import io
import json
import struct
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL.Image import Image

_AXES = {f"{sign}{axis}": int(f"{sign}1") * np.eye(3)[index] for index, axis in enumerate("xyz") for sign in "+-"}
_COMPONENT_TYPES = {"<u2": 5123, "<u4": 5125, "<f4": 5126}
_VERTEX_DATA, _INDEX_DATA = 34962, 34963


class InvalidMesh(ValueError):
    """The model's answer holds no usable surface."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in glTF's frame: right-handed, +Y up, +Z towards the viewer. Any scale will do."""

    vertices: ArrayLike  # (vertices, 3)
    faces: ArrayLike  # (faces, 3), anticlockwise seen from outside
    colours: ArrayLike | None = None  # (vertices, 3 or 4), sRGB like an image's pixels: uint8, or floats in 0..1
    uv: ArrayLike | None = None  # (vertices, 2); (0, 0) is the texture's top left corner
    texture: Image | None = None  # sRGB
    factor: tuple[float, float, float] = (1.0, 1.0, 1.0)  # linear; multiplies the texture, as in glTF

    @classmethod
    def from_trimesh(cls, mesh: Any) -> Mesh:
        """Takes vertex and face colours as sRGB, which is what networks trained on images predict."""
        visual = mesh.visual
        if visual.kind in ("vertex", "face"):
            return cls(mesh.vertices, mesh.faces, colours=visual.vertex_colors)
        if visual.kind != "texture":
            return cls(mesh.vertices, mesh.faces)
        material = visual.material
        texture = material.baseColorTexture if hasattr(material, "baseColorTexture") else material.image
        factor = getattr(material, "baseColorFactor", None)
        red, green, blue = (1.0, 1.0, 1.0) if factor is None else (np.asarray(factor[:3]) / 255).tolist()
        uv = None if texture is None else np.asarray(visual.uv) * (1, -1) + (0, 1)  # trimesh counts v from the bottom
        return cls(mesh.vertices, mesh.faces, uv=uv, texture=texture, factor=(red, green, blue))

    def reframed(self, *, right: str, up: str, front: str) -> Mesh:
        """The mesh in glTF's frame, given which of its own axes (such as "-y") point right, up and at the viewer.

        Axes that make a reflection also reverse the faces, so that those which pointed outwards still do.
        """
        matrix = np.stack([_AXES[right], _AXES[up], _AXES[front]])
        determinant = round(float(np.linalg.det(matrix)))
        if determinant == 0:
            raise ValueError(f"{right}, {up} and {front} are not three different axes")
        faces = np.asarray(self.faces)[:, ::determinant]
        return replace(self, vertices=np.asarray(self.vertices) @ matrix.T, faces=faces)

    def to_glb(self) -> bytes:
        vertices, faces = np.asarray(self.vertices, dtype="<f4"), np.asarray(self.faces)
        _check_surface(vertices, faces)
        glb = _Glb()
        bounds = {"min": vertices.min(axis=0).tolist(), "max": vertices.max(axis=0).tolist()}
        attributes = {"POSITION": glb.accessor(vertices, **bounds)}
        indices = glb.accessor(faces.astype("<u2" if len(vertices) < 0xFFFF else "<u4").ravel())
        primitive: dict[str, Any] = {"attributes": attributes, "indices": indices}
        surface: dict[str, Any] = {"baseColorFactor": [*self.factor, 1.0], "metallicFactor": 0.0}
        if self.colours is not None:
            colours = _linear(_per_vertex("colours", self.colours, len(vertices), (3, 4)))
            attributes["COLOR_0"] = glb.accessor(colours, normalized=True)
        if self.texture is not None:
            attributes["TEXCOORD_0"] = glb.accessor(_per_vertex("uv", self.uv, len(vertices), (2,)).astype("<f4"))
            glb.tree["images"] = [
                {"bufferView": glb.view(to_png(self.texture.convert("RGB"))), "mimeType": "image/png"}
            ]
            glb.tree["textures"] = [{"source": 0}]
            surface["baseColorTexture"] = {"index": 0}
        if len(attributes) > 1 or self.factor != (1.0, 1.0, 1.0):
            glb.tree["materials"] = [{"pbrMetallicRoughness": surface}]
            primitive["material"] = 0
        return glb.finish(primitive)


def to_png(image: Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


def to_linear(srgb: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4))


def _check_surface(vertices: NDArray[Any], faces: NDArray[Any]) -> None:
    if not vertices.size or not faces.size:
        raise InvalidMesh("the mesh is empty")
    if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,):
        raise InvalidMesh(f"vertices and faces must have 3 columns, not shapes {vertices.shape} and {faces.shape}")
    if not np.isfinite(vertices).all():
        raise InvalidMesh("the mesh has vertices that are NaN or infinite")
    if not (faces.min() >= 0 and faces.max() < len(vertices)):
        raise InvalidMesh("the mesh has faces that name vertices it lacks")


def _per_vertex(name: str, values: ArrayLike | None, count: int, widths: tuple[int, ...]) -> NDArray[Any]:
    array = np.asarray(values)
    if array.shape not in [(count, width) for width in widths]:
        raise InvalidMesh(f"{name} must have shape {(count, widths[0])}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InvalidMesh(f"the mesh has {name} that are NaN or infinite")
    return array


def _linear(colours: NDArray[Any]) -> NDArray[np.uint16]:
    """glTF's vertex colours are linear, and 8 bits of linear light would lose the dark tones."""
    srgb = colours[:, :3] / (255.0 if colours.dtype.kind in "iu" else 1.0)
    if srgb.max() > 2:
        raise InvalidMesh(f"colours must be bytes, or floats in 0..1; these reach {colours.max():g}")
    linear = to_linear(srgb.clip(0, 1))
    return np.asarray(np.rint(np.column_stack([linear, np.ones(len(linear))]) * 0xFFFF), dtype="<u2")


class _Glb:
    """Written here, and not by trimesh, so that a model keeps whichever trimesh it pins, or none."""

    def __init__(self) -> None:
        self.tree: dict[str, Any] = {"asset": {"version": "2.0"}, "bufferViews": [], "accessors": []}
        self._binary = bytearray()

    def view(self, data: bytes, **fields: Any) -> int:
        views = self.tree["bufferViews"]
        views.append({"buffer": 0, "byteOffset": len(self._binary), "byteLength": len(data), **fields})
        self._binary += data + bytes(-len(data) % 4)
        return len(views) - 1

    def accessor(self, array: NDArray[Any], **fields: Any) -> int:
        kind, target = ("SCALAR", _INDEX_DATA) if array.ndim == 1 else (f"VEC{array.shape[1]}", _VERTEX_DATA)
        layout = {"componentType": _COMPONENT_TYPES[array.dtype.str], "count": len(array), "type": kind}
        self.tree["accessors"].append({"bufferView": self.view(array.tobytes(), target=target), **layout, **fields})
        return len(self.tree["accessors"]) - 1

    def finish(self, primitive: dict[str, Any]) -> bytes:
        self.tree.update(scene=0, scenes=[{"nodes": [0]}], nodes=[{"mesh": 0}], meshes=[{"primitives": [primitive]}])
        self.tree["buffers"] = [{"byteLength": len(self._binary)}]
        text = json.dumps(self.tree, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._binary), len(text), b"JSON")
        return header + text + struct.pack("<I4s", len(self._binary), b"BIN\0") + self._binary
