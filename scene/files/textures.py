"""The files that a mesh file names, and the colours that it holds."""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuescope.base.digest import digest_bytes, witness
from cuescope.scene.colour import LINEAR_OF_BYTE, to_linear
from cuescope.scene.errors import InputError, MeshError
from cuescope.scene.files.assembly import MAX_FILE_BYTES, MAX_MESH_PIXELS, check_limit
from cuescope.scene.files.folders import locate
from cuescope.scene.mesh import Pixels

UNREADABLE = "unreadable"  # in place of a hash


def read_limited(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise MeshError("not a file" if path.exists() else "no such file")
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes")
        data = path.read_bytes()
    except (OSError, ValueError):
        witness(path, "contents", lambda: UNREADABLE)
        raise
    witness(path, "contents", lambda: digest_bytes(data))
    return data


def read_named(name: str, beside: Path) -> bytes:
    path = locate(name, beside)
    if path is None:
        raise MeshError(f"{name!r} is named in {beside.name}, but is missing")
    return read_limited(path)


class Textures:
    """Decodes each image of one mesh once, and holds them all to one limit."""

    def __init__(self) -> None:
        self._decoded: dict[Hashable, Pixels] = {}
        self._pixels = 0

    def get(self, name: Hashable, read: Callable[[], bytes]) -> Pixels:
        from cuescope.scene import images  # scoring shapes alone never needs Pillow

        if name not in self._decoded:
            try:
                data = read()
                self._pixels += images.count_pixels(data)
                check_limit(self._pixels, MAX_MESH_PIXELS, "pixels in all")
                self._decoded[name] = images.decode_texture(data)
            except InputError as error:
                raise MeshError(f"texture {name}: {error}") from error
        return self._decoded[name]

    def named(self, name: str, beside: Path) -> Pixels:
        return self.get(locate(name, beside) or name, lambda: read_named(name, beside))


def linear_colours(srgb: NDArray[Any]) -> NDArray[np.float32]:
    """Linear colours from sRGB ones, which files hold in 0..1, as bytes, or as 16-bit values."""
    if srgb.dtype == np.uint8:
        return LINEAR_OF_BYTE.take(srgb)
    top = srgb.max(initial=0)
    # Generators overshoot 1 a little, so only a clearly larger value means bytes.
    scale = 65535 if srgb.dtype.kind in "iu" and top > 255 else 255 if srgb.dtype.kind in "iu" or top > 2 else 1
    return to_linear(np.clip(srgb / scale, 0, 1))


def flipped_uv(uv: NDArray[Any]) -> NDArray[np.float32]:
    """Texture coordinates that count from the top, from ones that count from the bottom."""
    return np.column_stack([uv[:, 0], 1 - uv[:, 1]]).astype(np.float32)
