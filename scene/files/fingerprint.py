"""The hash of a mesh file together with every file that it names."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cuescope.base.atomic import write_atomically
from cuescope.base.cache_folder import cache_folder
from cuescope.base.digest import digest_bytes, digest_of
from cuescope.scene.files import blend_names, gltf_data, mtl, obj, ply
from cuescope.scene.files.folders import locate
from cuescope.scene.files.textures import read_limited

_VERSION = 1
_SETTLED_NANOSECONDS = 3 * 10**9  # a younger file could change again within one tick of a coarse clock
_NAMES: dict[str, Callable[[bytes], list[str]]] = {
    ".blend": blend_names.named_files,
    ".glb": gltf_data.named_files,
    ".gltf": gltf_data.named_files,
    ".mtl": mtl.texture_names,
    ".obj": obj.material_libraries,
    ".ply": ply.texture_names,
}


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
    libraries = mtl.library_paths(names, path)
    return [*libraries, *(locate(name, library) for library in libraries for name in _contents(library, ".mtl").names)]


def _contents(path: Path, kind: str) -> _Contents:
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
        return _Contents("unreadable", [])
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
        return _NAMES[kind](data) if kind in _NAMES else []
    except Exception:  # the reader reports a damaged file, with its cause
        return []
