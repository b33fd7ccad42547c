"""The hash of a mesh file together with every file that it names."""

import gzip
import io
import json
import os
import re
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyzstd

from cuescope.base.digest import digest_bytes, digest_of, witness
from cuescope.base.storage import cache_folder, write_atomically
from cuescope.base.text import as_utf8
from cuescope.scene.errors import MeshError
from cuescope.scene.files import gltf_data, obj, ply
from cuescope.scene.files.assembly import MAX_FILE_BYTES, check_limit
from cuescope.scene.files.folders import TEXT_SUFFIXES, locate
from cuescope.scene.files.textures import UNREADABLE, read_limited

_VERSION = 2  # of what is remembered; no cache key holds it
_SETTLED_NANOSECONDS = 3 * 10**9  # a younger file could change again within one tick of a coarse clock
_NAMES: dict[str, Callable[[bytes], list[str]]] = {
    ".glb": gltf_data.named_files,
    ".gltf": gltf_data.named_files,
    ".mtl": obj.texture_names,
    ".obj": obj.material_libraries,
    ".ply": ply.texture_names,
}
_ENDING = re.compile(rb"\.(?i:png|jpe?g|tga|bmp|tiff?|webp|exr|hdr|dds|psd|blend)\0")
_PATH = re.compile(rb"(?://|[A-Za-z]:[\\/]|/)[^\x00-\x1f]*$")
_LONGEST_PATH = 1024


class _Contents(NamedTuple):
    digest: str
    names: list[str]


def mesh_digest(path: Path) -> str:
    """Equal wherever the files lie, and different once any is edited. A broken or missing file has one too."""
    suffix = path.suffix.lower()
    contents = _contents(path, suffix)
    return digest_of(suffix, contents.digest, [file and _contents(file, "").digest for file in _companions(path)])


def _companions(path: Path) -> list[Path | None]:
    """The other files that a mesh is made from, with None for each that is missing."""
    suffix = path.suffix.lower()
    names = _contents(path, suffix).names
    if suffix != ".obj":
        return [locate(name, path) for name in names]
    libraries = obj.library_paths(names, path)
    return [*libraries, *(locate(name, library) for library in libraries for name in _contents(library, ".mtl").names)]


def mesh_stamps(path: Path) -> list[list[int]]:
    """For a read by another program: these differ after any write to the mesh's files, even one that was undone."""
    try:
        return [_stamp(file) for file in (path, *_companions(path)) if file]
    except OSError:
        return []


def _contents(path: Path, kind: str) -> _Contents:
    contents = _remembered(path, kind)
    witness(path, "contents", lambda: contents.digest)
    return contents


def _remembered(path: Path, kind: str) -> _Contents:
    """Remembered while the file's inode, size and change time stand; no program can set the last of these back."""
    memory = cache_folder() / "fingerprints" / f"{digest_of(_VERSION, str(path.absolute()), kind)}.json"
    try:
        stamp = _stamp(path)
        with suppress(OSError, ValueError, LookupError, TypeError):
            known = json.loads(memory.read_bytes())
            if known["stamp"] == stamp and known["check"] == digest_of(*known["contents"]):
                return _Contents(*known["contents"])
        settled = time.time_ns() - stamp[-1] > _SETTLED_NANOSECONDS
        data = read_limited(path)
    except (OSError, ValueError):
        return _Contents(UNREADABLE, [])
    contents = _Contents(digest_bytes(data), _names(data, kind))
    with suppress(OSError):
        if settled and _stamp(path) == stamp:
            record: dict[str, Any] = {"stamp": stamp, "contents": contents, "check": digest_of(*contents)}
            write_atomically(memory, json.dumps(record).encode())
    return contents


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _names(data: bytes, kind: str) -> list[str]:
    try:
        data = as_utf8(data) if kind in TEXT_SUFFIXES else data
        return named_in_blend(data) if kind == ".blend" else _NAMES[kind](data) if kind in _NAMES else []
    except Exception:  # the reader reports a damaged file, with its cause
        return []


def named_in_blend(data: bytes) -> list[str]:
    """Blender stores paths as plain strings. This may list too many; a conversion that needs another is refused."""
    data = _unpacked(data)
    paths = (
        _PATH.search(data[max(0, ending.start() - _LONGEST_PATH) : ending.end() - 1].rpartition(b"\0")[2])
        for ending in _ENDING.finditer(data)
    )
    return sorted({os.fsdecode(path[0]).removeprefix("//") for path in paths if path})


def _unpacked(data: bytes) -> bytes:
    try:
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
        elif data.startswith(b"\x28\xb5\x2f\xfd"):
            data = pyzstd.ZstdFile(io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error, pyzstd.ZstdError) as error:
        raise MeshError(f"damaged or cut off: it cannot be unpacked ({error})") from error
    check_limit(len(data), MAX_FILE_BYTES, "bytes once unpacked")
    if not data.startswith(b"BLENDER"):
        raise MeshError("not a Blender file, or cut off")
    return data
