"""CSGO style transfer, along the path of its infer/infer_CSGO.py."""

from __future__ import annotations

from typing import Any

import torch
from PIL.Image import Image

from cuescope.server import Options, Setup
from cuescope.server.kit.framing import fitted_to, on_background
from cuescope.server.kit.upstream import device_of, import_upstream, scratch_folder, weights_folder

CHECKPOINT = "csgo_4_32.bin"  # 4 tokens of content, 32 of style
TILE_CHECKPOINT = "TTPLANET_Controlnet_Tile_realistic_v2_fp16.safetensors"
ENCODER = "sdxl_models/image_encoder"
DIFFUSERS_CHECKPOINT = "diffusion_pytorch_model.safetensors"


class Model:
    def setup(self, setup: Setup) -> None:
        self.device = device_of(setup)
        import_upstream(setup)
        from ip_adapter import CSGO
        from ip_adapter.utils import BLOCKS, controlnet_BLOCKS
        from transformers import BlipForConditionalGeneration, BlipProcessor

        checkpoint = weights_folder(setup, "InstantX/CSGO", CHECKPOINT) / CHECKPOINT
        encoder = weights_folder(setup, "h94/IP-Adapter", f"{ENCODER}/*.json", f"{ENCODER}/*.safetensors") / ENCODER
        self.csgo = CSGO(
            _sdxl(setup),
            str(encoder),
            str(checkpoint),
            self.device,
            num_content_tokens=4,
            num_style_tokens=32,
            target_content_blocks=BLOCKS["content"],
            target_style_blocks=BLOCKS["style"],
            controlnet_adapter=True,
            controlnet_target_content_blocks=controlnet_BLOCKS["content"],
            controlnet_target_style_blocks=controlnet_BLOCKS["style"],
            content_model_resampler=True,
            style_model_resampler=True,
        )
        blip = weights_folder(setup, "Salesforce/blip-image-captioning-large", "*.json", "*.txt", "*.safetensors")
        self.caption_processor = BlipProcessor.from_pretrained(blip)
        self.captioner = BlipForConditionalGeneration.from_pretrained(blip).to(self.device)

    def edit(self, image: Image, seed: int, options: Options, reference: Image | None) -> Image:
        from ip_adapter.utils import resize_content

        if reference is None:
            raise ValueError("csgo needs a reference image, as the exemplar of the style")
        on_white = on_background(image)
        width, height, content = resize_content(on_white)
        (styled,) = self.csgo.generate(
            pil_content_image=content,
            pil_style_image=on_background(reference),
            image=content,
            prompt=options["prompt"] or self._caption(on_white),
            negative_prompt=options["negative_prompt"],
            width=width,
            height=height,
            content_scale=options["content_scale"],
            style_scale=options["style_scale"],
            controlnet_conditioning_scale=float(options["controlnet_scale"]),  # diffusers refuses an integer
            guidance_scale=options["guidance"],
            num_inference_steps=options["steps"],
            num_samples=1,
            seed=seed,
        )
        return fitted_to(image, styled)

    def _caption(self, image: Image) -> str:
        (tokens,) = self.captioner.generate(**self.caption_processor(image, return_tensors="pt").to(self.device))
        return str(self.caption_processor.decode(tokens, skip_special_tokens=True))


def _sdxl(setup: Setup) -> Any:
    from diffusers import AutoencoderKL, ControlNetModel, StableDiffusionXLControlNetPipeline

    tile = weights_folder(setup, "TTPlanet/TTPLanet_SDXL_Controlnet_Tile_Realistic", "config.json", TILE_CHECKPOINT)
    with scratch_folder() as renamed:
        (renamed / "config.json").symlink_to(tile / "config.json")
        (renamed / DIFFUSERS_CHECKPOINT).symlink_to(tile / TILE_CHECKPOINT)
        controlnet = ControlNetModel.from_pretrained(renamed, torch_dtype=torch.float16, use_safetensors=True)
    vae = weights_folder(setup, "madebyollin/sdxl-vae-fp16-fix", "config.json", DIFFUSERS_CHECKPOINT)
    base = weights_folder(setup, "stabilityai/stable-diffusion-xl-base-1.0", "*.json", "*.txt", "*.fp16.safetensors")
    pipeline = StableDiffusionXLControlNetPipeline.from_pretrained(
        base,
        controlnet=controlnet,
        vae=AutoencoderKL.from_pretrained(vae, torch_dtype=torch.float16),
        torch_dtype=torch.float16,
        variant="fp16",
        add_watermarker=False,
    )
    pipeline.enable_vae_tiling()
    return pipeline
