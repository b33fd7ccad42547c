"""A small learned generator. docs/sixview.md gives the method, and training/layout.py the frames."""

from __future__ import annotations

import math

import numpy as np
import onnxruntime
from meshing import VIEW_AXES, Floats, coloured, surface_of
from PIL import Image

from cuescope.server import DepthView, Mesh, Options, Result, Setup
from cuescope.server.kit.framing import Box, picture, square_around

_SIZE, _FILL = 128, 0.89
_WORTH_RECROPPING = 0.03  # of half the crop's side
_DISTANCE = 2.0


class Model:
    def setup(self, setup: Setup) -> None:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1  # the order of sums, and so the mesh, must not depend on the cores
        weights = (setup.weights or setup.folder / "weights.onnx").read_bytes()
        self._network = onnxruntime.InferenceSession(weights, settings, providers=["CPUExecutionProvider"])

    def generate(self, image: Image.Image, seed: int, options: Options) -> Result:
        if options["surface"] not in ("volume", "views"):
            raise ValueError(f"surface must be volume or views, not {options['surface']!r}")
        box = square_around(image, _FILL)
        received, (occupancy, views, camera, outline) = self._look(image, box)
        # Only a network that has met rims and occluders says that the object's own outline lies elsewhere.
        if np.abs(outline).max() > _WORTH_RECROPPING:
            box = _recropped(box, outline)
            received, (occupancy, views, camera, _) = self._look(image, box)
        if options["surface"] == "views":
            return Result(depth_views=list(map(_depth_view, VIEW_AXES, views)), received=received, crop=box)
        vertices, faces = surface_of(occupancy, window=camera[0], perspective=camera[1])
        return Result(Mesh(vertices, faces, coloured(vertices, faces, views)), received=received, crop=box)

    def _look(self, image: Image.Image, box: Box) -> tuple[Image.Image, list[Floats]]:
        premultiplied = image.crop(box).convert("RGBa").resize((_SIZE, _SIZE), Image.Resampling.BILINEAR)
        pixels = np.asarray(premultiplied, np.float32).transpose(2, 0, 1) / 255
        return premultiplied.convert("RGBA"), self._network.run(None, {"image": pixels})


def _recropped(box: Box, outline: Floats) -> Box:
    half = (box[2] - box[0]) / 2
    x, y, log_size = outline.clip(-1.5, 1.5).tolist()
    side = max(round(2 * half * math.exp(log_size)), 2)
    left, top = round(box[0] + half * (1 + x) - side / 2), round(box[1] + half * (1 + y) - side / 2)
    return left, top, left + side, top + side


def _depth_view(name: str, view: Floats) -> DepthView:
    depth = np.where(view[..., 1] > 0, _DISTANCE - view[..., 0], np.inf)
    return DepthView(name, picture(view[..., 2:]), depth, half_width=1.0, distance=_DISTANCE)
