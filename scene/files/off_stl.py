"""OFF as text, with colours on vertices (COFF) or faces; and STL, as text or binary, which holds no colour."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, MAX_VERTICES, check_limit, no_surface, unshared
from cuescope.scene.files.parsing import blocks, columns, numbers, triangulated, word_starts, words_per_line
from cuescope.scene.files.textures import linear_colours
from cuescope.scene.mesh import Mesh

_HEADER = re.compile(rb"\s*(C?)(N?)OFF\s*(\d+)\s+(\d+)[^\n]*\n")  # ModelNet has no space after OFF
_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read_off(data: bytes, path: Path, colour: bool) -> Mesh:
    data = re.sub(rb"#.*", b"", data) + b"\n"
    header = _HEADER.match(data)
    if not header:
        raise MeshError("not an OFF file: it does not start with OFF, COFF or NOFF and its counts")
    points, polygons = int(header[3]), int(header[4])
    if not polygons:
        raise no_surface(points)
    check_limit(points, MAX_VERTICES, "vertices")
    check_limit(polygons, MAX_FACES, "faces")
    text = data[header.end() :] + b"\n"
    values, widths = numbers(text), words_per_line(text, word_starts(text))
    widths = widths[widths > 0]
    if len(widths) < points + polygons or widths[:points].min(initial=3) < 3:
        raise MeshError("cut off: it ends before all that its header lists")
    vertex_rows = columns(values[: widths[:points].sum()], widths[:points], 9, 0)
    starts = (np.cumsum(widths) - widths)[points : points + polygons] + 1
    sizes = values[starts - 1].astype(np.intp)
    spare = widths[points : points + polygons] - 1 - sizes
    if spare.min() < 0:
        raise MeshError("damaged or cut off: a face has fewer corners than it states")
    corners = values[np.repeat(starts - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())].astype(np.int32)
    vertices = vertex_rows[:, :3].copy()
    mesh = Mesh(vertices, corners[triangulated(vertices, corners, sizes)])
    if colour and header[1]:
        return replace(mesh, vertex_colours=linear_colours(vertex_rows[:, 6:9] if header[2] else vertex_rows[:, 3:6]))
    if colour and spare.min() >= 3:
        colours = linear_colours(values[(starts + sizes)[:, None] + np.arange(3)])
        return replace(unshared(mesh), vertex_colours=np.repeat(colours, 3 * (sizes - 2), axis=0))
    return mesh


def read_stl(data: bytes, path: Path, colour: bool) -> Mesh:
    count = int.from_bytes(data[80:_HEADER_BYTES], "little")
    # Binary files may start with "solid" too, but their count has a zero byte, which text never has.
    if b"solid" in data[:80].lower() and b"\0" not in data[:_HEADER_BYTES]:
        if b"endsolid" not in data[-1024:].lower():
            raise MeshError("cut off: it does not end with 'endsolid'")
        lines = (re.findall(rb"(?<!\S)vertex\s+([-+.\dni][^\r\n]*)", block.lower()) for block in blocks(data))
        corners = np.concatenate([numbers(b" ".join(found)) for found in lines])
    elif len(data) < _HEADER_BYTES + count * _FACET.itemsize:
        raise MeshError(f"cut off, or not an STL file: it is too short for the {count:,} faces that it states")
    else:
        check_limit(count, MAX_FACES, "faces")
        corners = np.frombuffer(data, _FACET, count, _HEADER_BYTES)["corners"].astype(np.float64)
    vertices = corners.reshape(-1, 3)
    return Mesh(vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3))
