"""Writing a mesh as one self-contained GLB."""

import json
import struct
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.files.assembly import compacted
from cuescope.scene.files.gltf import WRAP_CODES
from cuescope.scene.files.gltf_data import Json
from cuescope.scene.mesh import Material, Mesh


def mesh_to_glb(mesh: Mesh) -> bytes:
    """Coordinates are rounded to single precision, and faces are grouped by material."""
    writer = _Writer()
    if mesh.face_materials is None:
        primitives = [writer.primitive(mesh, mesh.materials[0] if mesh.materials else None)]
    else:
        primitives = [
            writer.primitive(compacted(replace(mesh, faces=mesh.faces[mesh.face_materials == n])), mesh.materials[n])
            for n in np.unique(mesh.face_materials)
        ]
    document = writer.lists | {
        "asset": {"version": "2.0", "generator": "cuescope"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": primitives}],
        "buffers": [{"byteLength": len(writer.binary)}],
    }
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(writer.binary), len(text), b"JSON")
    return b"".join([header, text, struct.pack("<I4s", len(writer.binary), b"BIN\0"), writer.binary])


class _Writer:
    def __init__(self) -> None:
        self.lists: defaultdict[str, list[Json]] = defaultdict(list)
        self.binary = bytearray()
        self._images: dict[int, int] = {}

    def primitive(self, mesh: Mesh, material: Material | None) -> Json:
        arrays = {
            "POSITION": mesh.vertices,
            "NORMAL": mesh.normals,
            "TEXCOORD_0": mesh.uv,
            "COLOR_0": mesh.vertex_colours,
        }
        attributes = {
            name: self._accessor(values.astype("<f4")) for name, values in arrays.items() if values is not None
        }
        primitive = {"attributes": attributes, "indices": self._accessor(mesh.faces.astype("<u4").reshape(-1, 1))}
        return primitive if material is None else primitive | {"material": self._material(material)}

    def _add(self, kind: str, entry: Json) -> int:
        self.lists[kind].append(entry)
        return len(self.lists[kind]) - 1

    def _view(self, data: bytes) -> int:
        view = self._add("bufferViews", {"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data)})
        self.binary += data + b"\0" * (-len(data) % 4)
        return view

    def _accessor(self, values: NDArray[Any]) -> int:
        entry: Json = {
            "bufferView": self._view(values.tobytes()),
            "componentType": 5126 if values.dtype.kind == "f" else 5125,
            "count": len(values),
            "type": ("SCALAR", "VEC2", "VEC3")[values.shape[1] - 1],
        }
        if len(values):
            entry |= {"min": [axis.min().item() for axis in values.T], "max": [axis.max().item() for axis in values.T]}
        return self._add("accessors", entry)

    def _material(self, material: Material) -> int:
        from cuescope.scene.images import encode_png

        pbr: Json = {
            "baseColorFactor": [*map(float, material.colour), 1.0],
            "roughnessFactor": float(material.roughness),
            "metallicFactor": float(material.metallic),
        }
        if material.texture is not None:
            if id(material.texture) not in self._images:
                image = {"bufferView": self._view(encode_png(material.texture)), "mimeType": "image/png"}
                self._images[id(material.texture)] = self._add("images", image)
            wrap = {"wrapS": WRAP_CODES[material.wrap[0]], "wrapT": WRAP_CODES[material.wrap[1]]}
            texture = {"source": self._images[id(material.texture)], "sampler": self._add("samplers", wrap)}
            pbr["baseColorTexture"] = {"index": self._add("textures", texture)}
        return self._add("materials", {"pbrMetallicRoughness": pbr, "doubleSided": True})
