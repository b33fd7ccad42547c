"""STL, as text or binary. It holds no colour."""

import re
from pathlib import Path

import numpy as np

from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, check_limit
from cuescope.scene.files.parsing import blocks, numbers
from cuescope.scene.mesh import Mesh

_HEADER_BYTES = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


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
