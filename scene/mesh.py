"""The one mesh type. Its frame is glTF's: right-handed, +Y up, +Z the front."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.int32]
Pixels = NDArray[np.uint8]
Wrap = Literal["repeat", "clamp", "mirror"]


@dataclass(frozen=True, eq=False)
class Material:
    """A surface's base colour is `colour` x `texture` x the mesh's vertex colours, multiplied in linear light."""

    colour: tuple[float, float, float] = (1.0, 1.0, 1.0)  # linear
    texture: Pixels | None = None  # (height, width, 3), sRGB
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")
    roughness: float = 0.5
    metallic: float = 0.0


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles with their base colour. A bare mesh has neither vertex colours nor materials."""

    vertices: Floats  # (vertices, 3)
    faces: NDArray[np.int32]  # (faces, 3), anticlockwise seen from outside
    uv: NDArray[np.float32] | None = None  # (vertices, 2); (0, 0) is the texture's top left corner, as in glTF
    vertex_colours: NDArray[np.float32] | None = None  # (vertices, 3), linear
    normals: NDArray[np.float32] | None = None  # (vertices, 3), the file's shading normals
    materials: tuple[Material, ...] = ()
    face_materials: NDArray[np.int32] | None = None  # (faces,) indices into `materials`; None: the first for all

    @property
    def has_colour(self) -> bool:
        return self.vertex_colours is not None or bool(self.materials)

    def transformed(self, matrix: Floats) -> "Mesh":
        """The mesh under a 4 x 4 affine map. A reflection keeps the faces pointing outwards."""
        linear = matrix[:3, :3]
        faces = self.faces if np.linalg.det(linear) > 0 else np.ascontiguousarray(self.faces[:, ::-1])
        normals = self.normals
        if normals is not None:
            turned = normals @ np.linalg.pinv(linear)
            lengths = np.linalg.norm(turned, axis=1, keepdims=True)
            normals = (turned / np.where(lengths > 0, lengths, 1)).astype(np.float32)
        return replace(self, vertices=self.vertices @ linear.T + matrix[:3, 3], faces=faces, normals=normals)
