"""Blender's own files, which Blender opens with scripts off. Each conversion is kept under a hash of its inputs."""

import json
import tempfile
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from cuescope.base.digest import FileChangedError, digest_of
from cuescope.base.storage import cache_folder, replacing
from cuescope.scene.errors import MeshError
from cuescope.scene.files.assembly import MAX_FACES, joined, no_surface
from cuescope.scene.files.fingerprint import mesh_digest, mesh_stamps, named_in_blend
from cuescope.scene.files.folders import locate
from cuescope.scene.files.textures import flipped_uv
from cuescope.scene.mesh import Material, Mesh
from cuescope.scene.render import blender

_CONVERSION_VERSION = 1  # raise READER_VERSION with it
_SCRIPT = Path(__file__).with_name("blend_script.py")


def read_blend(data: bytes, path: Path, colour: bool) -> Mesh:
    """In Blender's own frame, which has Z up."""
    arrays = _converted(data, path)
    description = json.loads(arrays["description"].item())
    if colour and description["missing"]:
        raise MeshError(f"the texture {description['missing'][0]!r} is missing or unreadable")
    if not description["parts"]:
        raise no_surface(0)
    return joined([_part(arrays, number, part, colour) for number, part in enumerate(description["parts"])])


def _part(arrays: dict[str, Any], number: int, part: dict[str, Any], colour: bool) -> Mesh:
    vertices, faces = arrays[f"vertices {number}"].astype(np.float64), arrays[f"faces {number}"].astype(np.int32)
    if not colour:
        return Mesh(vertices, faces).transformed(np.array(part["matrix"]))
    red, green, blue, roughness, metallic = np.clip(
        [*part["colour"], part["roughness"], part["metallic"]], 0, 1
    ).tolist()
    wrap = part.get("wrap", "repeat")
    material = Material((red, green, blue), arrays.get(part.get("image", "")), (wrap, wrap), roughness, metallic)
    uv = flipped_uv(arrays[f"uv {number}"]) if "image" in part else None
    return Mesh(vertices, faces, uv, None, arrays[f"normals {number}"], (material,)).transformed(
        np.array(part["matrix"])
    )


def _converted(data: bytes, path: Path) -> dict[str, Any]:
    from filelock import FileLock

    stamps = mesh_stamps(path)
    kept = cache_folder() / "blend" / f"{digest_of(_CONVERSION_VERSION, blender.BPY_VERSION, mesh_digest(path))}.npz"
    kept.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(kept.with_suffix(".lock")):
        with suppress(FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile, zlib.error):
            return _arrays(kept)
        files = {name: str(found.absolute()) for name in named_in_blend(data) if (found := locate(name, path))}
        with tempfile.TemporaryDirectory() as scratch, replacing(kept) as partial:
            names = Path(scratch, "files.json")
            names.write_text(json.dumps(files))
            try:
                blender.run_script(_SCRIPT, path.absolute(), names, partial, str(MAX_FACES))
            except blender.BlenderError as error:
                raise MeshError(f"Blender could not convert it: {str(error).splitlines()[-1]}") from error
            finally:
                if mesh_stamps(path) != stamps:
                    raise FileChangedError(path)
        return _arrays(kept)


def _arrays(path: Path) -> dict[str, Any]:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return dict(archive)
