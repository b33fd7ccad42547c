"""The editors' adapters on their makers' real packages, with random weights. Run by ci/check-gpu-models."""

from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image

from support import tiny_diffusion as tiny
from support.adapters import assert_follows_seed, assert_keeps_mask, cutout, write


@pytest.fixture(autouse=True)
def seeded_weights():
    torch.manual_seed(0)


def test_edges(bench):
    from controlnet_aux import hed, lineart, pidi

    edges = bench("edges")
    weights = edges.weights("lllyasviel/Annotators")
    torch.save(hed.ControlNetHED_Apache2().state_dict(), weights / "ControlNetHED.pth")
    torch.save({"state_dict": pidi.pidinet().state_dict()}, weights / "table5_pidinet.pth")
    for name in ("sk_model.pth", "sk_model2.pth"):
        torch.save(lineart.Generator(3, 1, 3).state_dict(), weights / name)
    edges.load()

    sent = cutout(100)
    drawings = [edges.edit(sent, detector=name, size=128) for name in ("hed", "lineart", "pidi")]
    assert len({drawing.tobytes() for drawing in drawings}) == 3
    for drawing in drawings:
        assert_keeps_mask(drawing, sent)
        assert not np.ptp(np.asarray(drawing)[..., :3], axis=-1).any()
    with pytest.raises(ValueError, match="hed, lineart, pidi, not 'canny'"):
        edges.edit(sent, detector="canny")

    # Networks that find no edge must give white. That of line art predicts paper, and the others predict ink.
    detectors = edges.model.detectors
    detectors["lineart"].model.model4[1].bias.data.fill_(1e4)
    detectors["pidi"].netNetwork.classifier.bias.data.fill_(-1e4)
    detectors["hed"].netNetwork.block1.projection.bias.data.fill_(-1e3)
    for name in detectors:
        assert edges.edit(sent, detector=name, size=128).getpixel((50, 50)) == (255, 255, 255, 255)


def test_delight(bench):
    from diffusers import StableDiffusionInstructPix2PixPipeline

    delight = bench("delight")
    pipeline = tiny.stable_diffusion(StableDiffusionInstructPix2PixPipeline, delight.folder, in_channels=8)
    pipeline.save_pretrained(delight.weights("tencent/Hunyuan3D-2") / "hunyuan3d-delight-v2-0")
    delight.load().model.remover.pipeline.to(torch.float32)  # float16 is slow on the CPU

    sent = cutout(512)
    edited = assert_follows_seed(lambda seed: delight.edit(sent, seed))
    assert_keeps_mask(edited, sent)
    assert edited.getpixel((260, 100)) != sent.getpixel((260, 100))
    top_edge = (202, 18, 320, 19)
    assert edited.crop(top_edge).tobytes() == sent.crop(top_edge).tobytes(), "upstream's white rim is left"
    hair = Image.new("RGBA", (512, 512))
    hair.paste((9, 9, 9, 255), (10, 10, 12, 500))
    with pytest.raises(ValueError, match="too thin"):
        delight.edit(hair)


def test_flux(bench):
    import diffusers
    from tokenizers import Tokenizer, models
    from transformers import T5Config, T5EncoderModel, T5TokenizerFast

    flux = bench("flux")
    sizes = {"in_channels": 16, "num_layers": 1, "num_single_layers": 1, "attention_head_dim": 16}
    sizes |= {"num_attention_heads": 1, "joint_attention_dim": tiny.WIDTH, "pooled_projection_dim": tiny.WIDTH}
    sizes |= {"axes_dims_rope": (4, 4, 8), "guidance_embeds": True}
    pieces = Tokenizer(models.Unigram([("<pad>", 0), ("</s>", 0), ("<unk>", 0), ("a", -1)], unk_id=2))
    diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=tiny.vae(shift_factor=0.1),
        text_encoder=tiny.text_encoder(),
        tokenizer=tiny.tokenizer(flux.folder),
        text_encoder_2=T5EncoderModel(T5Config(vocab_size=8, d_model=tiny.WIDTH, d_ff=8, num_layers=1, num_heads=1)),
        tokenizer_2=T5TokenizerFast(tokenizer_object=pieces, extra_ids=0),
        transformer=diffusers.FluxTransformer2DModel(**sizes),
    ).save_pretrained(flux.weights("black-forest-labs/FLUX.1-dev"))
    controlnet = diffusers.FluxControlNetModel(**sizes)
    for parameter in controlnet.parameters():  # its outputs start at zero
        torch.nn.init.normal_(parameter, std=0.3)
    controlnet.save_pretrained(flux.weights("promeai/FLUX.1-controlnet-lineart-promeai"))
    flux.load()

    sent, quick = cutout(100), {"size": 64, "steps": 2}
    shaded = assert_follows_seed(lambda seed: flux.edit(sent, seed, **quick))
    assert_keeps_mask(shaded, sent)
    assert flux.edit(sent, 1, **quick, invert=False) != shaded
    assert flux.edit(sent, 1, **quick, controlnet_scale=1) != shaded


class Csgo:
    """CSGO is no package. This leaves out its image prompts, and passes on to diffusers what upstream's class does."""

    def __init__(self, pipeline, encoder, checkpoint, device, **settings):
        self.pipeline = pipeline.to(device, torch.float32)  # the pinned torch lacks float16 on the CPU

    def generate(self, pil_content_image, pil_style_image, content_scale, style_scale, num_samples, seed, **rest):
        assert pil_content_image.mode == pil_style_image.mode == "RGB" and num_samples == 1
        self.prompt = rest["prompt"]
        return self.pipeline(generator=torch.Generator().manual_seed(seed), **rest).images


def test_csgo(bench):
    import diffusers
    import transformers

    csgo = bench("csgo")
    sdxl = {"addition_embed_type": "text_time", "addition_time_embed_dim": 2, "cross_attention_dim": 2 * tiny.WIDTH}
    sdxl["projection_class_embeddings_input_dim"] = 6 * 2 + tiny.WIDTH
    diffusers.StableDiffusionXLPipeline(
        vae=tiny.vae(),
        text_encoder=tiny.text_encoder(),
        text_encoder_2=tiny.text_encoder("CLIPTextModelWithProjection"),
        tokenizer=tiny.tokenizer(csgo.folder),
        tokenizer_2=tiny.tokenizer(csgo.folder),
        unet=tiny.unet(**sdxl),
        scheduler=diffusers.EulerDiscreteScheduler(),
    ).save_pretrained(csgo.weights("stabilityai/stable-diffusion-xl-base-1.0"), variant="fp16")
    tiny.vae().save_pretrained(csgo.weights("madebyollin/sdxl-vae-fp16-fix"))
    tile = csgo.weights("TTPlanet/TTPLanet_SDXL_Controlnet_Tile_Realistic")
    diffusers.ControlNetModel(**tiny.UNET | sdxl).save_pretrained(tile)
    (tile / "diffusion_pytorch_model.safetensors").rename(
        tile / "TTPLANET_Controlnet_Tile_realistic_v2_fp16.safetensors"
    )

    blip = csgo.weights("Salesforce/blip-image-captioning-large")
    write(blip / "vocab.txt", "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "cup", ""]))
    text = {**tiny.ENCODER, "vocab_size": 6, "bos_token_id": 2, "sep_token_id": 3}
    captioner = transformers.BlipForConditionalGeneration(transformers.BlipConfig(text, tiny.ENCODER))
    captioner.text_decoder.cls.predictions.bias.data[5] = 100
    captioner.save_pretrained(blip)
    words = transformers.BertTokenizer(blip / "vocab.txt")
    transformers.BlipProcessor(transformers.BlipImageProcessor(), words).save_pretrained(blip)

    csgo.module("ip_adapter", CSGO=Csgo)
    blocks = dict.fromkeys(("BLOCKS", "controlnet_BLOCKS"), mock.MagicMock())
    csgo.module("ip_adapter.utils", resize_content=lambda image: (64, 64, image.resize((64, 64))), **blocks)
    csgo.load()

    sent = cutout(100)
    styled = assert_follows_seed(lambda seed: csgo.edit(sent, seed, sent, steps=2, controlnet_scale=1))
    assert_keeps_mask(styled, sent)
    assert csgo.model.csgo.prompt.startswith("cup cup")
    csgo.edit(sent, 1, sent, steps=2, prompt="a shoe")
    assert csgo.model.csgo.prompt == "a shoe"
    with pytest.raises(ValueError, match="needs a reference"):
        csgo.edit(sent)
