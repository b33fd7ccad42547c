"""Stable Fast 3D, along the path of its run.py."""

from __future__ import annotations

import torch
from PIL.Image import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import picture, square_around
from cuescope.server.kit.upstream import device_of, import_upstream, weights_folder

CONFIG, CHECKPOINT = "config.yaml", "model.safetensors"


class Model:
    def setup(self, setup: Setup) -> None:
        self.device = device_of(setup)
        import_upstream(setup)
        from sf3d.system import SF3D

        weights = weights_folder(setup, "stabilityai/stable-fast-3d", CONFIG, CHECKPOINT)
        self.network = SF3D.from_pretrained(str(weights), config_name=CONFIG, weight_name=CHECKPOINT)
        self.network.to(self.device).eval()

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        crop = square_around(image, options["fill"])
        framed = image.crop(crop)
        _, on_grey = self.network.prepare_image(framed)
        with torch.no_grad(), torch.autocast(self.device, dtype=torch.bfloat16):
            mesh, _ = self.network.run_image(framed, bake_resolution=options["texture_size"], remesh="none")
        return Result(
            # Upstream's GLB is upright, but has its back to the viewer.
            mesh=Mesh.from_trimesh(mesh).reframed(right="-x", up="+y", front="-z"),
            received=picture(on_grey.cpu()),
            crop=crop,
        )
