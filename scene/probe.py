"""A handed, coloured test object, and how a generated mesh lies against it."""

import math
from dataclasses import replace

import numpy as np
import trimesh
from numpy.typing import NDArray
from PIL import Image

from cuescope.scene.camera import Camera
from cuescope.scene.colour import to_linear, to_srgb_bytes
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Floats, Mesh, Pixels
from cuescope.scene.sphere import normalised

CAMERA = Camera(azimuth=25, elevation=10)
_RESOLUTION, _OUTLINE_SIZE = 512, 64
_LIGHT = np.array([-0.3, 0.6, 0.74])
# A letter F with a foot that points at the viewer: opposite corners and colour of each block.
_BLOCKS = [
    ((0, 0, 0), (2, 10, 2), (0.85, 0.25, 0.2)),
    ((2, 8, 0), (8, 10, 2), (0.2, 0.4, 0.85)),
    ((2, 4, 0), (5, 6, 2), (0.25, 0.7, 0.3)),
    ((0, 0, 2), (2, 2, 7), (0.9, 0.75, 0.2)),
]


def probe_mesh() -> Mesh:
    blocks = trimesh.util.concatenate([trimesh.creation.box(bounds=[low, high]) for low, high, _ in _BLOCKS])
    colours = to_linear([colour for *_, colour in _BLOCKS]).repeat(8, axis=0)
    return normalised(Mesh(np.array(blocks.vertices), blocks.faces.astype(np.int32), vertex_colours=colours))


def probe_image() -> Pixels:
    mesh = probe_mesh()
    view = rasterise(mesh, CAMERA, _RESOLUTION)
    facing = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).face_normals @ _LIGHT
    colour = to_srgb_bytes(to_linear(view.colour / 255) * (0.35 + 0.65 * facing.clip(0))[view.faces, None])
    image: Pixels = np.dstack([colour, np.full(view.mask.shape, 255, np.uint8)]) * view.mask[..., None]
    return image


def with_wider_alpha(image: Pixels) -> Pixels:
    """The same red, green and blue, with a black block made opaque beside the object."""
    rows, columns = np.nonzero(image[..., 3])
    wider = image.copy()
    wider[(rows.min() + rows.max()) // 2 : rows.max(), columns.min() // 4 : int(columns.mean()), 3] = 255
    return wider


def outline_matches(mesh: Mesh, image: Pixels) -> dict[str, float]:
    """How well the mesh's outline overlaps the image's alpha, from 0 to 1, for each way in which the mesh may lie."""
    wanted, unit = _fitted(image[..., 3] > 127), normalised(mesh)
    cameras = {"": Camera(), " and seen from the side": Camera(90), " and seen from above": Camera(0, 90)}
    matches = {}
    for side, camera in cameras.items():
        mask = _fitted(rasterise(unit, replace(camera, orthographic=True, fill=1), 4 * _OUTLINE_SIZE).mask)
        for turns, turn in enumerate(["upright", "turned clockwise", "upside down", "turned anticlockwise"]):
            turned = np.rot90(mask, turns)
            for mirror, outline in (("", turned), (", with left and right swapped", turned[:, ::-1])):
                matches[f"{turn}{mirror}{side}"] = float((outline & wanted).sum() / (outline | wanted).sum())
    return matches


def tilt(transform: Floats) -> float:
    """The angle in degrees by which a similarity turns +Y."""
    up = transform[:3, 1]
    return math.degrees(math.acos(np.clip(up[1] / np.linalg.norm(up), -1, 1)))


def _fitted(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Cropped to a square around what it covers."""
    picture = Image.fromarray(mask)
    left, top, right, bottom = picture.getbbox() or (0, 0, 1, 1)
    x, y, half = (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top) / 2
    return np.asarray(picture.crop((x - half, y - half, x + half, y + half)).resize((_OUTLINE_SIZE,) * 2))
