"""The parts of a diffusers pipeline, tiny and with random weights."""

import json
import string

from support.adapters import write

WIDTH = 16
ENCODER = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": 2, "num_attention_heads": 2}
UNET = {
    "block_out_channels": (8, 8, 8, 8),
    "layers_per_block": 1,
    "down_block_types": ("DownBlock2D",) * 3 + ("CrossAttnDownBlock2D",),
    "norm_num_groups": 4,
    "attention_head_dim": 2,
    "cross_attention_dim": WIDTH,
}


def tokenizer(folder):
    from transformers import CLIPTokenizer

    letters = [letter + ending for letter in string.ascii_lowercase for ending in ("", "</w>")]
    tokens = ["<|startoftext|>", "!", "<|endoftext|>", *letters]
    write(folder / "vocab.json", json.dumps({token: index for index, token in enumerate(tokens)}))
    write(folder / "merges.txt", "#version: 0.2\n")
    return CLIPTokenizer(folder / "vocab.json", folder / "merges.txt", model_max_length=77)


def text_encoder(kind="CLIPTextModel"):
    import transformers

    config = transformers.CLIPTextConfig(**ENCODER, vocab_size=64, projection_dim=WIDTH, bos_token_id=0, eos_token_id=2)
    return getattr(transformers, kind)(config)


def vae(**changes):
    from diffusers import AutoencoderKL

    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
    return AutoencoderKL(**blocks, block_out_channels=(2,) * 4, norm_num_groups=1, sample_size=1024, **changes)


def unet(**changes):
    from diffusers import UNet2DConditionModel

    up_blocks = ("CrossAttnUpBlock2D",) + ("UpBlock2D",) * 3
    return UNet2DConditionModel(**{**UNET, "up_block_types": up_blocks, "sample_size": 64, **changes})


def stable_diffusion(kind, folder, **unet_changes):
    from diffusers import EulerAncestralDiscreteScheduler

    return kind(
        vae=vae(),
        text_encoder=text_encoder(),
        tokenizer=tokenizer(folder),
        unet=unet(**unet_changes),
        scheduler=EulerAncestralDiscreteScheduler(steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
