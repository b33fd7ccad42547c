"""The images and libraries that a .blend file names, found without starting Blender."""

import gzip
import io
import os
import re
import zlib

from cuescope.scene.errors import MeshError
from cuescope.scene.files.limits import MAX_FILE_BYTES, check_limit

_ENDING = re.compile(rb"\.(?i:png|jpe?g|tga|bmp|tiff?|webp|exr|hdr|dds|psd|blend)\0")
_PATH = re.compile(rb"(?://|[A-Za-z]:[\\/]|/)[^\x00-\x1f]*$")
_LONGEST_PATH = 1024


def named_files(data: bytes) -> list[str]:
    """Blender stores paths as plain strings. This may list too many; a conversion that needs another is refused."""
    data = _unpacked(data)
    paths = (
        _PATH.search(data[max(0, ending.start() - _LONGEST_PATH) : ending.end() - 1].rpartition(b"\0")[2])
        for ending in _ENDING.finditer(data)
    )
    return sorted({os.fsdecode(path[0]).removeprefix("//") for path in paths if path})


def _unpacked(data: bytes) -> bytes:
    import zstandard

    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        elif data.startswith(b"\x28\xb5\x2f\xfd"):
            reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
            data = reader.read(MAX_FILE_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError) as error:
        raise MeshError(f"damaged or cut off: it cannot be unpacked ({error})") from error
    check_limit(len(data), MAX_FILE_BYTES, "bytes once unpacked")
    if not data.startswith(b"BLENDER"):
        raise MeshError("not a Blender file, or cut off")
    return data
