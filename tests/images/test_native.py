"""TRELLIS's and Hunyuan3D-2's adapters, on stand-ins that answer with the probe in upstream's own frame."""

from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image

from cuescope.server.mesh import InvalidMesh
from support import probe
from support.adapters import assert_follows_seed, assert_shows_cutout, cutout, write


def to_glb(gaussians, mesh, simplify, texture_size, verbose):
    assert torch.is_grad_enabled() and (simplify, texture_size) == (0.95, 1024)
    # Upstream's objects face -Y with +Z up, and it exports (x, z, -y).
    x, y, z = probe.seen_from((0, -2, 0), up=(0, 0, 1)).T
    return probe.textured(np.column_stack([x, z, -y]))


@pytest.fixture
def trellis(bench):
    def from_pretrained(path):
        pipeline = mock.Mock(encoder=torch.hub.load("facebookresearch/dinov2", "encoder", pretrained=True))
        pipeline.run.return_value = {"mesh": [SimpleNamespace(success=True)], "gaussian": [None]}
        return pipeline

    trellis = bench("trellis")
    dinov2 = trellis.add_checkout("dinov2", "7764ea0f912e53c92e82eb78a2a1631e92725fc8")
    write(dinov2 / "hubconf.py", "def encoder(pretrained):\n    return 'pinned'\n")
    trellis.unused("kaolin.utils.testing", "diff_gaussian_rasterization", "utils3d.torch")
    trellis.module("trellis.pipelines", TrellisImageTo3DPipeline=SimpleNamespace(from_pretrained=from_pretrained))
    trellis.module("trellis.utils.postprocessing_utils", to_glb=to_glb)
    return trellis.load()


def test_trellis(trellis):
    result = trellis.generate(cutout(), seed=7)
    probe.assert_is_probe(result.mesh)
    assert_shows_cutout(result, background=0, fill=1 / 1.2)
    call = trellis.model.pipeline.run.call_args
    assert call.args == (result.received,) and result.received.size == (518, 518)
    assert (call.kwargs["seed"], call.kwargs["preprocess_image"]) == (7, False)
    assert trellis.model.pipeline.encoder == "pinned"


def test_trellis_frames_by_solid_pixels_and_keeps_an_opaque_image(trellis):
    faint = cutout()
    faint.putpixel((2, 250), (9, 9, 9, 204))
    assert trellis.generate(faint).crop == trellis.generate(cutout()).crop
    opaque = trellis.generate(Image.new("RGBA", (101, 101), (200, 100, 50, 255)))
    assert opaque.crop == (-10, -10, 110, 110)
    assert opaque.received.getpixel((259, 259)) == (200, 100, 50)


def test_trellis_reports_an_empty_surface(trellis):
    trellis.model.pipeline.run.return_value["mesh"][0].success = False
    with pytest.raises(InvalidMesh, match="no surface"):
        trellis.generate(cutout())


def test_trellis_checks_shapes_without_kaolin(trellis):
    from kaolin.utils.testing import check_tensor

    answers = [check_tensor(torch.zeros(shape), (None, 3), throw=False) for shape in ((5, 3), (5, 4), (3,))]
    assert answers == [True, False, False]


class Paint:
    """Like upstream's, it gives each of its two stages a fixed seed."""

    def __init__(self, config):
        assert [Path(path).name for path in config[:2]] == ["hunyuan3d-delight-v2-0", config[2]]
        self.models = {name: SimpleNamespace(pipeline=self._diffuse) for name in ("delight_model", "multiview_model")}

    def _diffuse(self, generator):
        return SimpleNamespace(images=[torch.cat([torch.rand(1, generator=generator), torch.rand(1)])])

    def __call__(self, mesh, image):
        self.delit = self.models["delight_model"].pipeline(generator=torch.manual_seed(42)).images
        self.models["multiview_model"].pipeline(generator=torch.Generator().manual_seed(0))
        return probe.textured(mesh.vertices)


def test_hunyuan3d2_paints_with_the_requests_seed(bench):
    hunyuan = bench("hunyuan3d2")
    shape = mock.Mock(return_value=[probe.textured(probe.seen_from((0, 0, 1), up=(0, 1, 0)))])
    shape.image_processor = mock.Mock(border_ratio=0.15, return_value={"image": torch.ones(1, 3, 8, 8)})
    cleaners = dict.fromkeys(("FloaterRemover", "DegenerateFaceRemover", "FaceReducer"), lambda: lambda mesh, **_: mesh)
    pipeline = SimpleNamespace(from_pretrained=lambda *args, **kwargs: shape)
    hunyuan.module("hy3dgen.shapegen", Hunyuan3DDiTFlowMatchingPipeline=pipeline, **cleaners)
    hunyuan.module("hy3dgen.texgen", Hunyuan3DPaintPipeline=Paint, Hunyuan3DTexGenConfig=lambda *config: config)
    hunyuan.load()

    probe.assert_is_probe(hunyuan.generate(cutout()).mesh)
    assert_follows_seed(lambda seed: hunyuan.generate(cutout(), seed).views[0])
    assert_follows_seed(lambda seed: hunyuan.generate(cutout(), seed) and hunyuan.model.paint.delit[0])
    assert hunyuan.generate(cutout(), paint=False).mesh.texture is None
    shape.return_value = [None]
    with pytest.raises(InvalidMesh, match="no surface"):
        hunyuan.generate(cutout())
