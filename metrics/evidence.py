"""What lets a person check a score: the aligned mesh, and a picture of where the error lies."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cuescope.metrics.align.rotations import inverse
from cuescope.metrics.scorecard import MeshLike, Scorecard, as_mesh
from cuescope.metrics.surface import PREDICTION_SEED, Surface
from cuescope.metrics.surface.sampling import normals_of
from cuescope.metrics.truth import Truth
from cuescope.scene.camera import Camera
from cuescope.scene.errors import MeshError
from cuescope.scene.kernels.nearest import nearest
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Floats, Mesh, Pixels

_LARGEST_ERROR = 0.1  # the same in every picture, so that pictures compare
_TILE, _LEGEND = 384, 56
_CAMERAS = [
    Camera(azimuth, elevation, fill=0.85) for azimuth, elevation in ((30, 25), (120, 25), (210, 25), (300, -25))
]


def aligned_mesh(prediction: MeshLike, truth: Truth, card: Scorecard) -> Mesh:
    """The prediction in the truth's own frame and units, so that the two files overlay in a viewer."""
    try:
        mesh = as_mesh(prediction, colour=True)
    except MeshError:  # a texture that no score needed is missing
        mesh = as_mesh(prediction, colour=False)
    return mesh.transformed(inverse(truth.to_unit) @ card.transform)


def error_picture(prediction: MeshLike, truth: Truth, card: Scorecard) -> Pixels:
    """RGB: four views of each surface, coloured by its distance from the other, in the pose of `geometry`."""
    mesh, target = as_mesh(prediction, colour=False).transformed(card.shape_transform), truth.surface
    own = Surface(mesh, truth.settings.points, PREDICTION_SEED, truth.settings.remove_inner)
    picture = Image.new("RGB", (_TILE * len(_CAMERAS), 2 * _TILE + _LEGEND), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(16)
    rows = (
        ("Prediction: distance to the truth", mesh, target, np.zeros(3), 1.0),
        ("Truth: distance to the prediction", target.mesh, own, own.centre, own.radius),
    )
    for row, (title, shown, other, centre, radius) in enumerate(rows):
        for column, camera in enumerate(_CAMERAS):
            view = rasterise(shown, camera, _TILE)
            errors = nearest(other.tree, (view.points() - centre) / radius).distances * radius
            light = 0.6 + 0.4 * np.abs(normals_of(shown, view.faces[view.mask]) @ camera.axes[2])
            tile = np.full((_TILE, _TILE, 3), 255, np.uint8)
            tile[view.mask] = _ramp(errors / _LARGEST_ERROR) * light[:, None]
            picture.paste(Image.fromarray(tile), (column * _TILE, row * _TILE))
        pen.text((12, row * _TILE + 8), title, "black", font)

    bar = np.tile(_ramp(np.linspace(0, 1, 2 * _TILE)).astype(np.uint8), (14, 1, 1))
    picture.paste(Image.fromarray(bar), (_TILE, 2 * _TILE + 6))
    for step, label in enumerate(("0", f"{_LARGEST_ERROR / 2:g}", f"{_LARGEST_ERROR:g} radii or more"), 1):
        pen.text((step * _TILE, 2 * _TILE + 24), label, "black", font, "ma")
    return np.asarray(picture)


def _ramp(shares: np.ndarray) -> Floats:
    from matplotlib import colormaps

    return np.asarray(colormaps["viridis"](np.clip(shares, 0, 1))[:, :3] * 255)
