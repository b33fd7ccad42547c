"""Mesh files. Every reader gives a checked Mesh, or a MeshError that names the file and the cause."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cuescope.base.text import as_utf8
from cuescope.scene.errors import InputError, MeshError, unknown
from cuescope.scene.files.assembly import MAX_FILE_BYTES, check_limit, checked
from cuescope.scene.files.blend import read_blend
from cuescope.scene.files.folders import MESH_SUFFIXES, TEXT_SUFFIXES, find_meshes, is_gso
from cuescope.scene.files.glb_writer import mesh_to_glb
from cuescope.scene.files.gltf import read_gltf
from cuescope.scene.files.memory import convert
from cuescope.scene.files.obj import read_obj
from cuescope.scene.files.off_stl import read_off, read_stl
from cuescope.scene.files.ply import read_ply
from cuescope.scene.files.textures import read_limited
from cuescope.scene.mesh import Floats, Mesh

__all__ = ["MESH_SUFFIXES", "find_meshes", "mesh_to_glb"]

READER_VERSION = 1
Axis = Literal["x", "y", "z", "-x", "-y", "-z"]

_READERS: dict[str, Callable[[bytes, Path, bool], Mesh]] = {
    ".blend": read_blend,
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".obj": read_obj,
    ".off": read_off,
    ".ply": read_ply,
    ".stl": read_stl,
}
_TURNS = {  # rotations that take each axis to +Y
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    "-y": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "-z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
}


def load_mesh(path: Path | str, *, up: str | None = None, colour: bool = True) -> Mesh:
    """The mesh in a file, turned so that the file's axis `up` becomes +Y.

    By default only .blend files are turned, from Z. Without `colour` no texture is read, and the mesh is bare.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    up = up or ("z" if suffix == ".blend" else "y")
    turn = upright(up)
    with _blaming(str(path)):
        if suffix not in _READERS:
            raise MeshError(unknown("mesh format", suffix, MESH_SUFFIXES))
        data = _not_empty(read_limited(path))
        mesh = checked(_READERS[suffix](as_utf8(data) if suffix in TEXT_SUFFIXES else data, path, colour))
    return mesh if up == "y" else mesh.transformed(turn)


def upright(up: str) -> Floats:
    """The 4 x 4 rotation that takes the named axis to +Y."""
    if up not in _TURNS:
        raise InputError(unknown("up axis", up, _TURNS))
    turn = np.eye(4)
    turn[:3, :3] = _TURNS[up]
    return turn


def usual_up(path: Path) -> Axis:
    """The up axis of files of this kind: Z for Google Scanned Objects and Blender, and otherwise glTF's Y."""
    return "z" if is_gso(path) or path.suffix.lower() == ".blend" else "y"


def mesh_from_glb(data: bytes, *, colour: bool = True) -> Mesh:
    """The mesh in a GLB that need not be trusted: no file and no address that it names is read."""
    with _blaming("the GLB"):
        check_limit(len(data), MAX_FILE_BYTES, "bytes")
        return checked(read_gltf(_not_empty(data), None, colour))


def mesh_from_memory(source: Any, *, colour: bool = True) -> Mesh:
    """From (vertices, faces) or (vertices, faces, sRGB colours), a server's Mesh, or trimesh's Trimesh or Scene."""
    if isinstance(source, Mesh):
        return source
    with _blaming("the mesh in memory"):
        return checked(convert(source, colour))


def _not_empty(data: bytes) -> bytes:
    if not data:
        raise MeshError("empty: it has no bytes")
    if data.startswith(b"version https://git-lfs"):
        raise MeshError("a Git LFS pointer, not the mesh itself. Run `git lfs pull`.")
    return data


@contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):  # NaN in a file is reported by the checks
            yield
    except MeshError as error:
        raise MeshError(f"{source}: {error}") from error
    except PermissionError as error:
        raise MeshError(f"{source}: {error.filename} may not be read") from error
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError, struct.error) as error:
        raise MeshError(f"{source}: damaged: its structure is not valid ({type(error).__name__}: {error})") from error
