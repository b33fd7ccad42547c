"""OpenLRM 1.1, along the path of `LRMInferrer.infer_single`."""

from __future__ import annotations

import json

import numpy as np
import torch
from PIL.Image import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import picture, square_around
from cuescope.server.kit.upstream import device_of, import_now, import_upstream, load_every_weight, weights_folder
from cuescope.server.kit.winding import facing_outwards
from cuescope.server.mesh import InvalidMesh

CHECKPOINTS = ("model.safetensors", "pytorch_model.bin")  # upstream's loader takes either
DEMO_SIZE = 512  # upstream's demo recentres into this; the resize after it has no antialiasing
FOCAL_LENGTH, PRINCIPAL_POINT = 0.75, 0.5


class Model:
    def setup(self, setup: Setup) -> None:
        self.device = device_of(setup)
        import_upstream(setup)
        import_now("mcubes")
        from accelerate import PartialState
        from torch import _dynamo

        # As upstream's runner does: its model is marked for compiling, and logs through accelerate.
        _dynamo.config.disable = True
        PartialState()
        from openlrm.models.modeling_lrm import ModelLRM

        weights = weights_folder(setup, "zxhezexin/openlrm-mix-base-1.1", "config.json", *CHECKPOINTS)
        self.network = ModelLRM(**json.loads((weights / "config.json").read_bytes()))
        current, older = (weights / name for name in CHECKPOINTS)
        load_every_weight(self.network, current if current.exists() else older)
        self.network.to(self.device).eval()

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        crop = square_around(image, options["fill"])
        rgba = torch.from_numpy(np.array(image.crop(crop).resize((DEMO_SIZE, DEMO_SIZE)))).permute(2, 0, 1)[None] / 255
        on_white = rgba[:, :3] * rgba[:, 3:] + (1 - rgba[:, 3:])
        size = options["source_size"]
        pixels = torch.nn.functional.interpolate(on_white, (size, size), mode="bicubic", align_corners=True).clamp(0, 1)
        with torch.no_grad():
            planes = self.network.forward_planes(pixels.to(self.device), self._camera(options["camera_distance"]))
            mesh = self._surface(planes, options["mesh_size"], options["threshold"])
        return Result(
            mesh=facing_outwards(mesh.reframed(right="+x", up="+z", front="-y")),
            received=picture(pixels[0].permute(1, 2, 0)),
            crop=crop,
        )

    def _camera(self, distance: float) -> torch.Tensor:
        to_world = [1, 0, 0, 0, 0, 0, -1, -distance, 0, 1, 0, 0]  # three rows of four: on -Y, with +Z up
        intrinsics = [FOCAL_LENGTH, FOCAL_LENGTH, PRINCIPAL_POINT, PRINCIPAL_POINT]
        return torch.tensor([to_world + intrinsics], dtype=torch.float32, device=self.device)

    def _surface(self, planes: torch.Tensor, size: int, threshold: float) -> Mesh:
        import mcubes

        field = self.network.synthesizer
        density = field.forward_grid(planes=planes, grid_size=size)["sigma"][0, ..., 0]
        indices, faces = mcubes.marching_cubes(density.cpu().numpy(), threshold)
        if not len(faces):
            raise InvalidMesh("the density field has no surface")
        vertices = indices / (size - 1) * 2 - 1
        points = torch.tensor(vertices[None], dtype=torch.float32, device=self.device)
        return Mesh(vertices, faces, colours=field.forward_points(planes, points)["rgb"][0].cpu().numpy())
