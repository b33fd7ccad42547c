"""PLY, as text or binary, with colours on vertices or faces, or textures."""

import os
import re
import struct
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, MAX_VERTICES, check_indices, check_limit, no_surface, unshared
from cuescope.scene.files.parsing import blocks, numbers, triangulated
from cuescope.scene.files.textures import Textures, flipped_uv, linear_colours
from cuescope.scene.mesh import Material, Mesh

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4", "float": "f4"}
_COLOURS = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
_UV = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
_CUT_OFF = "cut off: it ends before all that its header lists"
_Values = dict[str, NDArray[Any]]  # a list's entries are joined, and its lengths stand under "NAME length"


class _Property(NamedTuple):
    name: str
    type: np.dtype[Any]
    length_type: np.dtype[Any] | None


@dataclass
class _Element:
    count: int
    properties: list[_Property] = field(default_factory=list)


def texture_names(data: bytes) -> list[str]:
    header = data[: data.find(b"end_header")]
    return [os.fsdecode(name.strip()) for name in re.findall(rb"(?im)^comment TextureFile (.+)", header)]


def read_ply(data: bytes, path: Path, colour: bool) -> Mesh:
    encoding, elements, start = _header(data)
    points, polygons = (elements[name].count if name in elements else 0 for name in ("vertex", "face"))
    if "tristrips" in elements:
        raise MeshError("its faces are triangle strips, which are not read from PLY. Save it with plain faces.")
    if not polygons:
        raise no_surface(points)
    check_limit(points, MAX_VERTICES, "vertices")
    check_limit(polygons, MAX_FACES, "faces")
    body = memoryview(data)[start:]
    if encoding == "ascii":  # as an array of doubles, text reads like binary
        body = np.concatenate([np.empty(0), *map(numbers, blocks(data[start:]))]).data.cast("B")
    values, offset = {}, 0
    for name, element in elements.items():
        values[name], offset = _read_element(body, offset, element, encoding)
        if "vertex" in values and "face" in values:
            break
    vertex, face = values["vertex"], values["face"]
    vertices = np.column_stack([vertex[axis] for axis in "xyz"]).astype(np.float64, copy=False)
    listed = "vertex_index" if "vertex_index" in face else "vertex_indices"
    sizes = face[f"{listed} length"]
    triangles = triangulated(vertices, face[listed], sizes)
    mesh = Mesh(vertices, face[listed].astype(np.int32, copy=False)[triangles])
    if not colour:
        return mesh
    normals = _first_of(vertex, (("nx", "ny", "nz"),))
    mesh = replace(mesh, normals=None if normals is None else normals.astype(np.float32))
    if names := texture_names(data):
        return _textured(mesh, vertex, face, triangles, sizes, names, path)
    if (colours := _first_of(vertex, _COLOURS)) is not None:
        return replace(mesh, vertex_colours=linear_colours(colours))
    if (colours := _first_of(face, _COLOURS)) is not None:
        return replace(unshared(mesh), vertex_colours=np.repeat(linear_colours(colours), 3 * (sizes - 2), axis=0))
    return mesh


def _textured(
    mesh: Mesh,
    vertex: _Values,
    face: _Values,
    triangles: NDArray[Any],
    sizes: NDArray[Any],
    names: list[str],
    path: Path,
) -> Mesh:
    if "texcoord" in face and np.array_equal(face["texcoord length"], 2 * sizes):
        mesh, uv = unshared(mesh), face["texcoord"].reshape(-1, 2)[triangles.ravel()]
    elif (shared := _first_of(vertex, _UV)) is not None:
        uv = shared
    else:
        raise MeshError("it names a texture, but has no texture coordinates")
    textures = Textures()
    materials = tuple(Material(texture=textures.named(name, path)) for name in names)
    chosen = np.repeat(face.get("texnumber", np.zeros(len(sizes))), sizes - 2).astype(np.int32)
    check_indices(chosen, len(materials), "a texture")
    return replace(mesh, uv=flipped_uv(uv), materials=materials, face_materials=chosen)


def _first_of(values: _Values, spellings: tuple[tuple[str, ...], ...]) -> NDArray[Any] | None:
    names = next((names for names in spellings if all(name in values for name in names)), None)
    return None if names is None else np.column_stack([values[name] for name in names])


def _header(data: bytes) -> tuple[str, dict[str, _Element], int]:
    if data[:3].lower() != b"ply":
        raise MeshError("not a PLY file: it does not start with 'ply'")
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", data[: 2**20])
    if not end:
        raise MeshError("cut off: its header has no end")
    encoding, elements = "ascii", {}
    element = _Element(0)
    for line in data[: end.start()].decode("latin-1").splitlines():
        match line.split():
            case ["format", encoding, *_]:
                pass
            case ["element", name, count]:
                element = elements[name] = _Element(int(count))
            case ["property", "list", length_type, entry_type, name]:
                element.properties.append(_Property(name, _type(entry_type), _type(length_type)))
            case ["property", entry_type, name]:
                element.properties.append(_Property(name, _type(entry_type), None))
    return encoding, elements, end.end()


def _type(name: str) -> np.dtype[Any]:
    return np.dtype(_TYPES.get(name, name))


def _read_element(body: memoryview, offset: int, element: _Element, encoding: str) -> tuple[_Values, int]:
    """An element's values, and the offset of the next."""

    def stored(kind: np.dtype[Any]) -> np.dtype[Any]:
        return np.dtype(np.float64) if encoding == "ascii" else kind.newbyteorder(">" if "big" in encoding else "<")

    if element.count <= 0 or not element.properties:
        return {name: np.empty(0, kind) for name, kind, _ in element.properties}, offset
    layout = [
        _Property(name, stored(kind), None if length is None else stored(length))
        for name, kind, length in element.properties
    ]
    values, offset = _even_rows(body, offset, element.count, layout) or _rows(body, offset, element.count, layout)
    return values | {name: values[name].astype(kind) for name, kind, _ in element.properties}, offset


def _even_rows(body: memoryview, offset: int, count: int, layout: list[_Property]) -> tuple[_Values, int] | None:
    """Reads all rows at once, if their lists are as long as the first row's."""
    first, end = _rows(body, offset, 1, layout)
    if offset + count * (end - offset) > len(body):
        return None
    fields: list[Any] = []
    for name, kind, length_type in layout:
        if length_type is not None:
            fields.append((f"{name} length", length_type))
        fields.append((name, kind, first[name].shape))
    table = np.frombuffer(body, fields, count, offset)
    lengths = {name: table[name] for name in first if name.endswith(" length")}
    if any((values != first[name]).any() for name, values in lengths.items()):
        return None
    values = {name: table[name].reshape(-1) for name, _, _ in layout}
    return values | {name: values.astype(np.intp) for name, values in lengths.items()}, offset + table.nbytes


def _rows(body: memoryview, offset: int, count: int, layout: list[_Property]) -> tuple[_Values, int]:
    if offset + count * sum((kind if length is None else length).itemsize for _, kind, length in layout) > len(body):
        raise MeshError(_CUT_OFF)
    walks: list[tuple[int, struct.Struct | None, bytearray, list[int]]] = [
        (kind.itemsize, None if length is None else _unpacker(length), bytearray(), []) for _, kind, length in layout
    ]
    try:
        for _ in range(count):
            for size, unpacker, entries, lengths in walks:
                if unpacker:
                    length = max(int(unpacker.unpack_from(body, offset)[0]), 0)
                    lengths.append(length)
                    offset += unpacker.size
                    size *= length
                entries += body[offset : offset + size]
                offset += size
    except struct.error as error:
        raise MeshError(_CUT_OFF) from error
    if offset > len(body):
        raise MeshError(_CUT_OFF)
    values: _Values = {}
    for (name, kind, _), (_, unpacker, entries, lengths) in zip(layout, walks, strict=True):
        values[name] = np.frombuffer(entries, kind)
        if unpacker:
            values[f"{name} length"] = np.array(lengths, np.intp)
    return values, offset


def _unpacker(kind: np.dtype[Any]) -> struct.Struct:
    return struct.Struct((">" if kind.str[0] == ">" else "<") + kind.char)
