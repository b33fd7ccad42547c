"""Galleries. A server reads no data set and renders nothing, so it is handed a plain folder.

gallery.json lists each object's `name`, `digest`, `mesh` (a GLB in the unit sphere) and `views` (PNGs).
"""

import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import Any

from cuescope.base.digest import digest_of
from cuescope.base.storage import cache_folder
from cuescope.perturb import Library, Shot, render_inputs
from cuescope.scene.camera import Camera
from cuescope.scene.datasets import DatasetEntry, ObjectSource, open_dataset
from cuescope.scene.files import mesh_to_glb
from cuescope.scene.images import encode_png
from cuescope.scene.render.lighting import light_sources

INDEX = "gallery.json"
_VERSION = 1
_CAMERAS = [Camera(azimuth=20 + 60 * index, elevation=(8, 22)[index % 2]) for index in range(6)]
_RESOLUTION, _SAMPLES = 256, 4


def gallery_contents(folder: Path | None) -> dict[str, str]:
    """Each object's name and hash. None stands for the procedural objects."""
    return {source.name: source.digest for source in _sources(folder)}


def prepare_gallery(folder: Path | None) -> Path:
    """The gallery of these objects in the cache, made if it is not there whole."""
    sources = _sources(folder)
    key = digest_of(
        _VERSION, [(item.name, item.digest, [shot.identity() for shot in _shots(item)]) for item in sources]
    )
    gallery = cache_folder() / "galleries" / key
    if _is_whole(gallery):
        return gallery
    logging.getLogger("cuescope").info("Rendering a gallery of %d objects, once.", len(sources))
    gallery.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=gallery.parent, prefix=".") as scratch:
        (draft := Path(scratch, key)).mkdir()
        index = [_write_object(source, draft, f"{number:05}") for number, source in enumerate(sources)]
        (draft / INDEX).write_text(json.dumps(index, indent=1))
        if not _is_whole(gallery):  # unless another run has made it meanwhile
            shutil.rmtree(gallery, ignore_errors=True)
            draft.rename(gallery)
    return gallery


def _is_whole(gallery: Path) -> bool:
    try:
        index = json.loads((gallery / INDEX).read_bytes())
        return all((gallery / name).stat().st_size for item in index for name in (item["mesh"], *item["views"]))
    except (OSError, ValueError):
        return False


def _sources(folder: Path | None) -> list[ObjectSource]:
    entry = DatasetEntry(folder=folder) if folder else DatasetEntry(procedural=1)
    return sorted(open_dataset(entry, 0).pool, key=lambda source: source.name)


def _shots(source: ObjectSource) -> list[Shot]:
    light = light_sources(None)[0]
    return [Shot(source, view, 0, camera, light, _RESOLUTION, samples=_SAMPLES) for view, camera in enumerate(_CAMERAS)]


def _write_object(source: ObjectSource, folder: Path, stem: str) -> dict[str, Any]:
    (folder / f"{stem}.glb").write_bytes(mesh_to_glb(source.load()))
    views = []
    for shot in _shots(source):
        [image] = render_inputs(shot, [()], Library())
        if isinstance(image, Exception):
            raise image
        views.append(f"{stem}-{shot.view}.png")
        (folder / views[-1]).write_bytes(encode_png(image))
    return {"name": source.name, "digest": source.digest, "mesh": f"{stem}.glb", "views": views}
