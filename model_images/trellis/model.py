"""TRELLIS (image-large), along the path of its example.py."""

from __future__ import annotations

import os
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image

from cuescope.server import Mesh, Options, Result, Setup
from cuescope.server.kit.framing import Box, alpha_box
from cuescope.server.kit.upstream import checkout, device_of, import_now, import_upstream, stand_in, weights_folder
from cuescope.server.mesh import InvalidMesh

DINOV2_COMMIT = "7764ea0f912e53c92e82eb78a2a1631e92725fc8"
SOLID_ALPHA = 204
MARGIN = 1.2
SIZE = 518


class Model:
    def setup(self, setup: Setup) -> None:
        device = device_of(setup)
        import_upstream(setup)
        os.environ.update(ATTN_BACKEND="xformers", SPCONV_ALGO="native")  # read on import; "auto" picks by timing
        # FlexiCubes takes one assertion from kaolin, whose wheels are tied to each build of torch.
        stand_in("kaolin.utils.testing", check_tensor=_has_shape)
        import_now("trellis.utils.postprocessing_utils", "diff_gaussian_rasterization", "utils3d.torch")
        from trellis.pipelines import TrellisImageTo3DPipeline

        weights = weights_folder(setup, "microsoft/TRELLIS-image-large", "pipeline.json", "ckpts/*")
        # Upstream takes the encoder's code from the head of its repository, on every load.
        load_pinned = partial(torch.hub.load, str(checkout(DINOV2_COMMIT, "dinov2")), source="local")
        with mock.patch.object(torch.hub, "load", lambda _, *args, **kwargs: load_pinned(*args, **kwargs)):
            self.pipeline = TrellisImageTo3DPipeline.from_pretrained(str(weights))
        self.pipeline.to(torch.device(device))

    def generate(self, image: Image.Image, seed: int, options: Options) -> Result:
        from trellis.utils.postprocessing_utils import to_glb

        on_black, crop = _preprocessed(image)
        outputs = self.pipeline.run(
            on_black,
            seed=seed,
            sparse_structure_sampler_params=options["structure_sampler"],
            slat_sampler_params=options["latent_sampler"],
            formats=["mesh", "gaussian"],
            preprocess_image=False,
        )
        (surface,), (gaussians,) = outputs["mesh"], outputs["gaussian"]
        if not surface.success:
            raise InvalidMesh("the decoder found no surface")
        # This fits the texture by gradient descent, so gradients must be on. It returns glTF's frame.
        mesh = to_glb(
            gaussians, surface, simplify=options["simplify"], texture_size=options["texture_size"], verbose=False
        )
        return Result(mesh=Mesh.from_trimesh(mesh), received=on_black, crop=crop)


def _preprocessed(image: Image.Image) -> tuple[Image.Image, Box]:
    """The pixels of upstream's `preprocess_image`, which would send an opaque image to rembg, and their box."""
    left, top, right, bottom = alpha_box(image, above=SOLID_ALPHA)
    x, y, reach = (left + right) / 2, (top + bottom) / 2, int(max(right - left, bottom - top) * MARGIN) // 2
    crop = round(x - reach), round(y - reach), round(x + reach), round(y + reach)
    rgba = np.asarray(image.crop(crop).resize((SIZE, SIZE), Image.Resampling.LANCZOS), dtype=np.float32) / 255
    return Image.fromarray((rgba[..., :3] * rgba[..., 3:] * 255).astype(np.uint8)), crop


def _has_shape(tensor: Any, shape: tuple[int | None, ...], *, throw: bool) -> bool:
    """FlexiCubes passes `throw=False`, and asserts on the answer."""
    return tensor.ndim == len(shape) and all(wanted in (None, size) for wanted, size in zip(shape, tensor.shape))
