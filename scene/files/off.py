"""OFF as text, with colours on vertices (COFF) or faces."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, MAX_VERTICES, check_limit, no_surface, unshared
from cuescope.scene.files.parsing import columns, numbers, triangulated, word_starts, words_per_line
from cuescope.scene.files.textures import linear_colours
from cuescope.scene.mesh import Mesh

_HEADER = re.compile(rb"\s*(C?)(N?)OFF\s*(\d+)\s+(\d+)[^\n]*\n")  # ModelNet has no space after OFF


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
