"""CRM, along the path of its run.py."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import trimesh
from PIL.Image import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import on_background, square_around
from cuescope.server.kit.upstream import device_of, import_now, import_upstream, scratch_folder, weights_folder
from cuescope.server.kit.winding import facing_outwards

GREY = (127, 127, 127)
RECONSTRUCTION, COLOURS, COORDINATES = "CRM.pth", "pixel-diffusion.pth", "ccm-diffusion.pth"


class Model:
    def setup(self, setup: Setup) -> None:
        self.device = device_of(setup)
        upstream = import_upstream(setup)
        weights = weights_folder(setup, "Zhengyi/CRM", RECONSTRUCTION, COLOURS, COORDINATES)
        os.chdir(upstream)  # its configs name one another by relative paths
        import_now("inference", "kiui.mesh_utils")
        from pipelines import TwoStagePipeline

        self.network = _reconstruction_network(weights / RECONSTRUCTION).to(self.device)
        first = _stage("configs/nf7_v3_SNR_rd_size_stroke.yaml", weights / COLOURS)
        second = _stage("configs/stage2-v2-snr.yaml", weights / COORDINATES)
        self.diffusion = TwoStagePipeline(
            first.models, second.models, first.sampler, second.sampler, device=self.device, dtype=torch.float16
        )

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        from inference import generate3d

        crop = square_around(image, options["fill"])
        on_grey = on_background(image.crop(crop), GREY)
        stages = self.diffusion(on_grey, scale=options["guidance"], step=options["steps"])
        views, coordinates = stages["stage1_images"], stages["stage2_images"]
        with scratch_folder():
            _, archive = generate3d(self.network, np.hstack(views), np.hstack(coordinates), self.device)
            # The OBJ beside the archive is the original; upstream's GLB is made from it.
            mesh = Mesh.from_trimesh(trimesh.load(Path(archive).with_suffix(".obj"), process=False))
        return Result(
            mesh=facing_outwards(mesh.reframed(right="-x", up="+y", front="-z")),
            received=on_grey,
            crop=crop,
            views=views,
        )


def _reconstruction_network(checkpoint: Path) -> Any:
    from diffusers import DDIMScheduler
    from model import CRM

    # Upstream fetches this noise schedule from Stable Diffusion 2.1's repository, which has been withdrawn.
    schedule = DDIMScheduler(
        num_train_timesteps=1000, beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear"
    )
    with mock.patch.object(DDIMScheduler, "from_pretrained", return_value=schedule):
        network = CRM(json.loads(Path("configs/specs_objaverse_total.json").read_bytes()))
    network.load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True), strict=False)
    return network


def _stage(config: str, checkpoint: Path) -> Any:
    from omegaconf import OmegaConf

    stage = OmegaConf.load(config).config
    stage.models.resume = str(checkpoint)
    return stage
