"""InstantMesh (large), along the path of its run.py."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import Box, alpha_box, on_background
from cuescope.server.kit.upstream import device_of, import_upstream, weights_folder
from cuescope.server.kit.winding import facing_outwards
from cuescope.server.mesh import InvalidMesh

UNET, RECONSTRUCTION = "diffusion_pytorch_model.bin", "instant_mesh_large.ckpt"
PREFIX = "lrm_generator."
FILL = 0.85
VIEW_SIZE = 320


class Model:
    def setup(self, setup: Setup) -> None:
        self.device = device_of(setup)
        upstream = import_upstream(setup)
        from src.utils.camera_util import get_zero123plus_input_cameras

        weights = weights_folder(setup, "TencentARC/InstantMesh", UNET, RECONSTRUCTION)
        zero123plus = weights_folder(setup, "sudo-ai/zero123plus-v1.2")
        self.diffusion = _diffusion(upstream, zero123plus, weights / UNET).to(self.device)
        self.network = _reconstruction_network(upstream, weights / RECONSTRUCTION).to(self.device).eval()
        self.network.init_flexicubes_geometry(torch.device(self.device), fovy=30.0)
        self.cameras = get_zero123plus_input_cameras(batch_size=1, radius=4.0).to(self.device)

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        framed, crop = _framed(image)
        on_white = on_background(framed)
        grid = self.diffusion(on_white, num_inference_steps=options["steps"], guidance_scale=options["guidance"])
        views = [
            grid.images[0].crop((left, top, left + VIEW_SIZE, top + VIEW_SIZE))
            for top in (0, VIEW_SIZE, 2 * VIEW_SIZE)
            for left in (0, VIEW_SIZE)
        ]
        pixels = torch.from_numpy(np.stack(views)).permute(0, 3, 1, 2)[None].contiguous() / 255
        with torch.no_grad():
            planes = self.network.forward_planes(pixels.to(self.device), self.cameras)
            # Upstream patches an empty field into a dummy shape, and only this penalty tells.
            _, _, empty_field_penalty, _ = self.network.get_sdf_deformation_prediction(planes)
            if empty_field_penalty.any():
                raise InvalidMesh("the distance field has no surface")
            vertices, faces, colours = self.network.extract_mesh(planes, use_texture_map=False)
        # From the raw arrays, as upstream's OBJ writer makes a mirror image.
        mesh = Mesh(vertices, faces, colours=colours).reframed(right="+y", up="+z", front="+x")
        return Result(mesh=facing_outwards(mesh), received=on_white, crop=crop, views=views)


def _framed(image: Image) -> tuple[Image, Box]:
    """The pixels of upstream's `resize_foreground`, which drops the object's last row and column, and their box."""
    left, top, right, bottom = alpha_box(image)
    longer = max(right - left, bottom - top)
    side = int(longer / FILL)
    x, y = ((longer - length) // 2 + (side - longer) // 2 for length in (right - left, bottom - top))
    framed = image.crop((left, top, right, bottom)).crop((-x, -y, side - x, side - y))
    return framed, (left - x, top - y, left - x + side, top - y + side)


def _diffusion(upstream: Path, zero123plus: Path, white_background_unet: Path) -> Any:
    from diffusers import DiffusionPipeline, EulerAncestralDiscreteScheduler

    pipeline = DiffusionPipeline.from_pretrained(
        str(zero123plus), custom_pipeline=str(upstream / "zero123plus"), torch_dtype=torch.float16
    )
    pipeline.scheduler = EulerAncestralDiscreteScheduler.from_config(
        pipeline.scheduler.config, timestep_spacing="trailing"
    )
    pipeline.unet.load_state_dict(torch.load(white_background_unet, map_location="cpu", weights_only=True))
    return pipeline


def _reconstruction_network(upstream: Path, checkpoint: Path) -> Any:
    from omegaconf import OmegaConf
    from src.utils.train_util import instantiate_from_config

    network = instantiate_from_config(OmegaConf.load(upstream / "configs/instant-mesh-large.yaml").model_config)
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)["state_dict"]
    network.load_state_dict({key.removeprefix(PREFIX): state[key] for key in state if key.startswith(PREFIX)})
    return network
