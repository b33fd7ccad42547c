"""Mesh files written without the product's code, and measures to check what it reads."""

import io
import json
import struct

import numpy as np
from PIL import Image

TRIANGLE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)
_COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def png(colour, size=(4, 4), mode="RGB"):
    buffer = io.BytesIO()
    Image.new(mode, size, colour).save(buffer, "PNG")
    return buffer.getvalue()


def corners(mesh):
    return mesh.vertices[mesh.faces]


def area_vectors(mesh):
    a, b, c = corners(mesh).swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


def area(mesh):
    return np.linalg.norm(area_vectors(mesh), axis=1).sum()


def volume(mesh):
    return np.linalg.det(corners(mesh)).sum() / 6


class Gltf(dict):
    """A glTF document with one node and one triangle, for a test to change."""

    def __init__(self, positions=TRIANGLE):
        super().__init__(asset={"version": "2.0"}, accessors=[], bufferViews=[], scenes=[{"nodes": [0]}])
        self.binary = b""
        self.primitive = {"attributes": {"POSITION": self.accessor(positions)}}
        self.update(nodes=[{"mesh": 0}], meshes=[{"primitives": [self.primitive]}])

    def view(self, data, **fields):
        self["bufferViews"].append({"buffer": 0, "byteOffset": len(self.binary), "byteLength": len(data), **fields})
        self.binary += data + b"\0" * (-len(data) % 4)
        return len(self["bufferViews"]) - 1

    def accessor(self, values, dtype=None, **fields):
        values = np.asarray(values, dtype or getattr(values, "dtype", np.float32))
        entry = {"bufferView": self.view(values.tobytes()), "componentType": _COMPONENTS[values.dtype.name]}
        self["accessors"].append(entry | {"count": len(values), "type": _TYPES[values[0].size]} | fields)
        return len(self["accessors"]) - 1

    def textured(self, image, **reference):
        self.primitive["material"] = 0
        self.primitive["attributes"]["TEXCOORD_0"] = self.accessor(TRIANGLE[:, :2])
        material = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0, **reference}}}
        source = {"uri": image} if isinstance(image, str) else {"bufferView": self.view(image)}
        self.update(materials=[material], textures=[{"source": 0}], images=[source])
        return self

    def glb(self):
        text = json.dumps({"buffers": [{"byteLength": len(self.binary)}]} | self).encode()
        text += b" " * (-len(text) % 4)
        chunks = struct.pack("<I", len(text)) + b"JSON" + text + struct.pack("<I", len(self.binary)) + b"BIN\0"
        return b"glTF" + struct.pack("<II", 2, 12 + len(chunks) + len(self.binary)) + chunks + self.binary


def gso_files(colour=(200, 30, 30), category=None):
    """A tetrahedron laid out as a GSO object, with its tip along +Z."""
    obj = "mtllib model.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 5\nvt 0 0\nusemtl m\n"
    obj += "f 1/1 3/1 2/1\nf 1/1 2/1 4/1\nf 2/1 3/1 4/1\nf 3/1 1/1 4/1\n"
    files = {
        "meshes/model.obj": obj.encode(),
        "meshes/model.mtl": b"newmtl m\nmap_Kd texture.png\n",
        "materials/textures/texture.png": png(colour),
    }
    return files | ({"metadata.pbtxt": f'categories {{\n  first: "{category}"\n}}\n'.encode()} if category else {})


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder
