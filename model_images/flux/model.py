"""FLUX.1 [dev] with a line art ControlNet: shades a drawing of black lines on white."""

from __future__ import annotations

import torch
from PIL import ImageOps
from PIL.Image import Image

from cuescope.server import Options, Setup
from cuescope.server.kit.framing import fitted_to, on_background
from cuescope.server.kit.upstream import device_of, weights_folder


class Model:
    def setup(self, setup: Setup) -> None:
        device = device_of(setup)
        from diffusers import FluxControlNetModel, FluxControlNetPipeline

        # The gated repository first, so that a missing token shows at once. Its top folder holds a second copy.
        base = weights_folder(setup, "black-forest-labs/FLUX.1-dev", "model_index.json", "*/*")
        line_art = weights_folder(
            setup, "promeai/FLUX.1-controlnet-lineart-promeai", "config.json", "diffusion_pytorch_model.safetensors"
        )
        controlnet = FluxControlNetModel.from_pretrained(line_art, torch_dtype=torch.bfloat16)
        self.pipeline = FluxControlNetPipeline.from_pretrained(base, controlnet=controlnet, torch_dtype=torch.bfloat16)
        self.pipeline.to(device).set_progress_bar_config(disable=True)

    def edit(self, image: Image, seed: int, options: Options, reference: Image | None) -> Image:
        drawing = on_background(image)
        (shaded,) = self.pipeline(
            prompt=options["prompt"],
            control_image=ImageOps.invert(drawing) if options["invert"] else drawing,
            width=options["size"],
            height=options["size"],
            num_inference_steps=options["steps"],
            guidance_scale=options["guidance"],
            controlnet_conditioning_scale=float(options["controlnet_scale"]),
            generator=torch.Generator().manual_seed(seed),
        ).images
        return fitted_to(image, shaded)
