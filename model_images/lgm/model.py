"""LGM, along the path of its infer.py (image to Gaussians) and convert.py (Gaussians to a mesh)."""

from __future__ import annotations

import os
import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import trimesh
from numpy.typing import NDArray
from PIL.Image import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import picture, recentred_crop
from cuescope.server.kit.upstream import (
    device_of,
    import_now,
    import_upstream,
    load_every_weight,
    scratch_folder,
    weights_folder,
)
from cuescope.server.kit.winding import facing_outwards

CHECKPOINT = "model_fp16_fixrot.safetensors"
BORDER = 0.2
VIEW_ORDER = [1, 2, 3, 0]  # ImageDream's second frame is the front
IMAGENET_MEAN, IMAGENET_DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class Model:
    def setup(self, setup: Setup) -> None:
        self.device = device_of(setup)
        self.upstream = import_upstream(setup)
        import_now("mcubes", "nerfacc.cuda._backend", "nvdiffrast.torch", "kiui.mesh_utils")
        from core.models import LGM
        from core.options import config_defaults
        from mvdream.pipeline_mvdream import MVDreamPipeline

        # No LPIPS network, which only training needs, and no OpenGL.
        self.config = replace(config_defaults["big"], lambda_lpips=0, force_cuda_rast=True)
        self.network = LGM(self.config)
        load_every_weight(self.network, weights_folder(setup, "ashawkey/LGM", CHECKPOINT) / CHECKPOINT)
        # This checkpoint was trained so. Early code normalised along another axis, and a mismatch raises nothing.
        self.network.rot_act = partial(torch.nn.functional.normalize, dim=-1)
        self.network.half().to(self.device).eval()
        self.rays = self.network.prepare_default_rays(self.device)

        imagedream = weights_folder(setup, "ashawkey/imagedream-ipmv-diffusers")
        self.diffusion = MVDreamPipeline.from_pretrained(str(imagedream), torch_dtype=torch.float16).to(self.device)

        # kiui compiles this on import, for the GPU at hand. A kept folder could hold the lock of a killed compiler.
        with scratch_folder() as build, mock.patch.dict(os.environ, TORCH_EXTENSIONS_DIR=str(build)):
            import_now("kiui.gridencoder")

    def generate(self, image: Image, seed: int, options: Options) -> Result:
        from kiui.op import recenter

        crop = recentred_crop(image, BORDER)
        sent = np.asarray(image)
        rgba = recenter(sent, sent[..., 3] > 0, border_ratio=BORDER).astype(np.float32) / 255
        on_white = rgba[..., :3] * rgba[..., 3:] + (1 - rgba[..., 3:])
        frames = self.diffusion(
            "", on_white, guidance_scale=options["guidance"], num_inference_steps=options["steps"], elevation=0
        )
        views = frames[VIEW_ORDER]
        with scratch_folder() as scratch:
            self._write_gaussians(views, scratch / "object.ply")
            mesh = self._convert(scratch / "object.ply")
        return Result(
            mesh=facing_outwards(mesh), received=picture(on_white), crop=crop, views=[picture(view) for view in views]
        )

    def _write_gaussians(self, views: NDArray[Any], path: Path) -> None:
        normalised = torch.from_numpy((views - IMAGENET_MEAN) / IMAGENET_DEVIATION).float().permute(0, 3, 1, 2)
        pixels = torch.cat([normalised.to(self.device), self.rays], dim=1)[None].contiguous()
        with torch.no_grad():
            with torch.autocast(self.device, dtype=torch.float16):
                gaussians = self.network.forward_gaussians(pixels)
            self.network.gs.save_ply(gaussians, str(path))

    def _convert(self, gaussians: Path) -> Mesh:
        # The script cannot be imported without running. It fits by gradient descent, so gradients must be on.
        with mock.patch("tyro.cli", return_value=replace(self.config, test_path=str(gaussians))):
            runpy.run_path(str(self.upstream / "convert.py"), run_name="__main__")
        (mesh,) = trimesh.load(gaussians.with_suffix(".glb"), process=False).geometry.values()
        return Mesh.from_trimesh(mesh)
