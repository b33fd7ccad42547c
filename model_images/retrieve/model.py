"""Recognition without reconstruction: answers with the gallery object that looks most like the image."""

from __future__ import annotations

import json

import numpy as np
from dinov2 import SIZE, Dinov2
from PIL import Image

from cuescope.server import Crop, Options, Result, Setup
from cuescope.server.kit.framing import on_background, square_around
from cuescope.server.kit.upstream import weights_folder

_FILL = 0.85


class Model:
    def setup(self, setup: Setup) -> None:
        if setup.gallery is None:
            raise FileNotFoundError("retrieve needs a gallery: a folder written by `harness gallery`")
        self._network = Dinov2(weights_folder(setup, "facebook/dinov2-small", "config.json", "model.safetensors"))
        objects = json.loads((setup.gallery / "gallery.json").read_bytes())
        self._meshes = [setup.gallery / item["mesh"] for item in objects for _ in item["views"]]
        views = (Image.open(setup.gallery / view).convert("RGBA") for item in objects for view in item["views"])
        self._features = np.stack([self._network.describe(_framed(view)[0]) for view in views])

    def generate(self, image: Image.Image, seed: int, options: Options) -> Result:
        received, crop = _framed(image)
        nearest = int(np.argmax(self._features @ self._network.describe(received)))
        return Result(self._meshes[nearest].read_bytes(), received=received, crop=crop)


def _framed(image: Image.Image) -> tuple[Image.Image, Crop]:
    box = square_around(image, _FILL)
    return on_background(image.crop(box)).resize((SIZE, SIZE), Image.Resampling.BICUBIC), box
