"""The generators' adapters on the real packages that they use, with random weights. Run by ci/check-gpu-models."""

import json
import sys
import tempfile
from dataclasses import make_dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import yaml
from PIL import Image
from safetensors.torch import save_file

from support import probe
from support import tiny_diffusion as tiny
from support.adapters import assert_follows_seed, assert_shows_cutout, cutout, write

SHAPE_STAGE = {
    "model": (
        "models.Hunyuan3DDiT",
        {"in_channels": 8, "context_in_dim": tiny.WIDTH, "hidden_size": 32, "num_heads": 2, "axes_dim": [16]}
        | {"depth": 1, "depth_single_blocks": 1},
    ),
    "vae": (
        "models.ShapeVAE",
        {"num_latents": 8, "embed_dim": 8, "width": 16, "heads": 2, "num_decoder_layers": 1, "num_freqs": 2},
    ),
    "conditioner": (
        "models.SingleImageEncoder",
        {"main_image_encoder": {"type": "DinoImageEncoder", "kwargs": {"config": tiny.ENCODER, "image_size": 56}}},
    ),
    "scheduler": ("schedulers.FlowMatchEulerDiscreteScheduler", {}),
    "image_processor": ("preprocessors.ImageProcessorV2", {"size": 512, "border_ratio": 0.15}),
}


@pytest.fixture
def hunyuan3d2(bench):
    from hy3dgen.shapegen.pipelines import instantiate_from_config

    hunyuan = bench("hunyuan3d2")
    folder = hunyuan.weights("tencent/Hunyuan3D-2") / "hunyuan3d-dit-v2-0"
    config = {
        part: {"target": f"hy3dgen.shapegen.{kind}", "params": args} for part, (kind, args) in SHAPE_STAGE.items()
    }
    write(folder / "config.yaml", yaml.safe_dump(config))
    torch.manual_seed(0)
    networks = torch.nn.ModuleDict({part: instantiate_from_config(config[part]) for part in list(config)[:3]})
    networks["vae"].geo_decoder.output_proj.bias.data.zero_()
    save_file(networks.state_dict(), folder / "model.fp16.safetensors")
    # Paint needs a CUDA rasteriser, which the package lacks.
    hunyuan.module("hy3dgen.texgen", Hunyuan3DPaintPipeline=mock.MagicMock(), Hunyuan3DTexGenConfig=mock.Mock())
    return hunyuan.load()


def test_hunyuan3d2_shape(hunyuan3d2, monkeypatch, tmp_path_factory):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    quick = {"steps": 3, "octree_resolution": 24, "faces": 600, "paint": False}
    assert_follows_seed(lambda seed: hunyuan3d2.generate(cutout(), seed, **quick).mesh.vertices)
    result = hunyuan3d2.generate(cutout(), 1, **quick)
    assert_shows_cutout(result, background=255, fill=0.85)
    assert 100 < len(result.mesh.faces) <= 600 and result.mesh.to_glb().startswith(b"glTF")
    assert not list(Path(tempfile.tempdir).iterdir())


def test_hunyuan3d2_keeps_the_probe_through_extraction_cleaning_and_export(hunyuan3d2):
    hunyuan3d2.patch.delitem(sys.modules, "hy3dgen.texgen")
    from hy3dgen.texgen.differentiable_renderer.mesh_utils import save_mesh
    from hy3dgen.texgen.utils.uv_warp_utils import mesh_uv_wrap

    def field(queries, latents):
        seen = queries.float() / torch.tensor(probe.REACH, dtype=torch.float32)
        return torch.minimum(seen.min(dim=-1).values + 0.3, 1 - seen.clamp(min=0).norm(dim=-1))[..., None]

    def paint(mesh, image):
        """Colours the texels of each arm's tip, with rows counted from the top as upstream's renderer does."""
        mesh, texture = mesh_uv_wrap(mesh), Image.new("RGB", (512, 512))
        for tip, colour in zip(mesh.vertices.argmax(axis=0), probe.COLOURS, strict=False):
            u, v = mesh.visual.uv[tip]
            x, y = int(u * 512), int((1 - v) * 512)
            texture.paste(tuple(colour), (x - 1, y - 1, x + 2, y + 2))
        return save_mesh(mesh, texture)

    hunyuan3d2.model.shape.vae.geo_decoder.forward = field
    hunyuan3d2.model.paint.side_effect = paint
    probe.assert_is_probe(hunyuan3d2.generate(cutout(), steps=2, octree_resolution=64).mesh, tolerance=0.04)


def test_instantmesh_loads_a_custom_pipeline_and_its_unet(bench):
    from diffusers import StableDiffusionPipeline

    instantmesh = bench("instantmesh")
    folder, weights = instantmesh.weights("sudo-ai/zero123plus-v1.2"), instantmesh.weights("TencentARC/InstantMesh")
    tiny.stable_diffusion(StableDiffusionPipeline, instantmesh.folder).save_pretrained(folder)
    write(
        instantmesh.checkout / "zero123plus/pipeline.py",
        "import diffusers\nclass Zero123PlusPipeline(diffusers.StableDiffusionPipeline): pass\n",
    )
    white_background = tiny.unet().half()
    torch.save(white_background.state_dict(), weights / "diffusion_pytorch_model.bin")
    torch.save({"state_dict": {}}, weights / "instant_mesh_large.ckpt")
    write(instantmesh.checkout / "configs/instant-mesh-large.yaml", "model_config: {}")
    instantmesh.module("src.utils.camera_util", get_zero123plus_input_cameras=mock.Mock())
    instantmesh.module("src.utils.train_util", instantiate_from_config=mock.Mock())

    diffusion = instantmesh.load().model.diffusion
    assert type(diffusion).__name__ == "Zero123PlusPipeline"
    assert diffusion.scheduler.config.timestep_spacing == "trailing"
    assert torch.equal(diffusion.unet.conv_in.weight, white_background.conv_in.weight)


def test_lgm_loads_the_unet_code_that_comes_with_its_weights(bench):
    from diffusers import StableDiffusionPipeline

    lgm = bench("lgm")
    folder = lgm.weights("ashawkey/imagedream-ipmv-diffusers")
    tiny.stable_diffusion(StableDiffusionPipeline, lgm.folder).save_pretrained(folder)
    index = json.loads((folder / "model_index.json").read_text()) | {"unet": ["mv_unet", "MultiViewUNetModel"]}
    write(folder / "model_index.json", json.dumps(index))
    write(
        folder / "unet/mv_unet.py", "import diffusers\nclass MultiViewUNetModel(diffusers.UNet2DConditionModel): pass\n"
    )
    save_file({}, lgm.weights("ashawkey/LGM") / "model_fp16_fixrot.safetensors")
    network = mock.Mock(**{"return_value.load_state_dict.return_value.missing_keys": []})
    options = make_dataclass("Options", ["lambda_lpips", "force_cuda_rast"])
    lgm.module("core.models", LGM=network)
    lgm.module("core.options", config_defaults={"big": options(1, False)})
    lgm.module("mvdream.pipeline_mvdream", MVDreamPipeline=StableDiffusionPipeline)
    lgm.unused("kiui.gridencoder", "nerfacc.cuda._backend", "nvdiffrast.torch")
    assert type(lgm.load().model.diffusion.unet).__name__ == "MultiViewUNetModel"


@pytest.mark.parametrize("model", ["crm", "lgm"])
def test_the_pinned_kiui_removes_floaters(model):
    import trimesh
    from kiui.mesh_utils import clean_mesh

    body, speck = trimesh.creation.icosphere(3), trimesh.creation.icosphere(0, radius=0.05).apply_translation((2, 0, 0))
    mesh = body + speck
    vertices, _ = clean_mesh(mesh.vertices.astype(np.float32), mesh.faces.astype(np.int32), repair=False, remesh=False)
    assert np.linalg.norm(vertices, axis=1).max() == pytest.approx(1, abs=0.01)
