from dataclasses import replace

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from cuescope.metrics import Settings, Truth, score, score_prediction
from cuescope.metrics.groups.appearance import Picture, compare
from cuescope.metrics.learned import DINO, VGG
from cuescope.scene.camera import Camera
from cuescope.scene.errors import PrerequisiteError
from cuescope.scene.images import encode_png
from cuescope.scene.kernels.raster import rasterise
from cuescope.scene.mesh import Material
from cuescope.scene.sphere import normalised
from support.needs import lacking
from support.solids import ball, bent, box, crank, painted

RING = [Camera(azimuth, elevation) for elevation in (0, 30) for azimuth in range(0, 360, 45)]
TRUTH = painted(normalised(crank()))
PREDICTION = bent(TRUTH)


def ssim(first, second):
    return structural_similarity(first, second, channel_axis=2, gaussian_weights=True, use_sample_covariance=False)


def renders(cameras, size):
    return [[rasterise(mesh, camera, size).colour for mesh in (PREDICTION, TRUTH)] for camera in cameras]


def fetched(weights):
    try:
        return weights.fetch()
    except PrerequisiteError:
        lacking(f"the weights {weights.repo}")


@pytest.mark.parametrize("region", [np.s_[:, :], np.s_[20:31, 3:40], np.s_[0:1, 46:47], np.s_[30:31, 20:21]])
def test_psnr_and_ssim_agree_with_scikit_image(region):
    mask = np.zeros((53, 47), bool)
    mask[region] = True
    images = np.where(
        mask[..., None], np.random.default_rng(0).integers(0, 256, (2, 53, 47, 3), np.uint8), np.uint8(255)
    )
    likeness = compare(Picture(images[0], mask), Picture(images[1], mask))
    assert likeness.ssim == pytest.approx(ssim(*images), abs=1e-5)
    assert likeness.psnr == pytest.approx(peak_signal_noise_ratio(*images), abs=1e-4)
    assert likeness.masked_psnr == pytest.approx(peak_signal_noise_ratio(*images[:, mask]), abs=1e-4)


def test_the_groups_average_the_ring_and_use_the_input_view():
    camera = Camera(71, 13)
    values = score(
        PREDICTION, TRUTH, groups="appearance,visible", align="none", lpips=False, resolution=96, camera=camera
    ).values
    *ring, seen = renders([*RING, camera], 96)
    assert values["ssim"] == pytest.approx(np.mean([ssim(*both) for both in ring]), abs=1e-4)
    assert values["psnr"] == pytest.approx(np.mean([peak_signal_noise_ratio(*both) for both in ring]), abs=0.01)
    assert values["visible_ssim"] == pytest.approx(ssim(*seen), abs=1e-4)
    assert values["visible_psnr"] == pytest.approx(peak_signal_noise_ratio(*seen), abs=0.01)


def test_a_recoloured_truth_is_the_new_reference():
    red, blue = (replace(box(), materials=(Material(colour),)) for colour in ((1, 0, 0), (0, 0, 1)))
    truth = Truth(red, Settings(groups="appearance,visible", align="none", lpips=False, resolution=32))
    assert score_prediction(red, truth, camera=Camera()).values["masked_psnr"] == 100
    values = score_prediction(red, truth.with_colour(blue), camera=Camera()).values
    assert values["masked_psnr"] == pytest.approx(10 * np.log10(3 / 2))
    assert values["visible_psnr"] < 10


def test_visible_scores_of_offset_boxes():
    camera, truth = Camera(orthographic=True), normalised(box())
    side = 2 / np.sqrt(3)

    def visible(centre):
        return score(box((side,) * 3, centre), truth, groups="visible", align="none", camera=camera).values

    behind = visible((0, 0, -0.15))
    assert behind["visible_chamfer"] == pytest.approx(0.15, abs=1e-5)
    assert behind["absrel"] == pytest.approx(0.15 / (camera.distance - side / 2), abs=1e-5)
    assert (behind["visible_fscore@0.1"], behind["visible_fscore@0.2"], behind["visible_coverage"]) == (0, 1, 1)
    assert behind["visible_psnr"] is None
    assert visible((side / 4, 0, 0))["visible_coverage"] == pytest.approx(0.75, abs=0.01)
    unseen = visible((9, 0, 0))
    assert [unseen[name] for name in ("visible_coverage", "visible_fscore@0.2", "visible_chamfer")] == [0, 0, None]


def test_back_roughness_sees_only_the_back():
    smooth = ball(subdivisions=5)
    bumps = 1 + 0.02 * np.sin(40 * smooth.vertices).prod(axis=1, keepdims=True)
    bumpy = replace(smooth, vertices=smooth.vertices * bumps)
    front_only = replace(smooth, vertices=np.where(smooth.vertices[:, 2:] > 0, bumpy.vertices, smooth.vertices))
    front, back = (
        score(front_only, bumpy, groups="diagnostics", align="none", camera=Camera(azimuth)).values
        for azimuth in (0, 180)
    )
    assert front["back_roughness"] < 0.2
    assert back["back_roughness"] == pytest.approx(1, abs=0.01)
    assert front["view_consistency"] is None


def test_lpips_agrees_with_the_lpips_package():
    import lpips
    import torch
    from safetensors.torch import load_file

    backbone = load_file(fetched(VGG) / "model.safetensors")
    reference = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    reference.net.load_state_dict(
        {key: backbone[f"features.{key.split('.', 1)[1]}"] for key in reference.net.state_dict()}
    )
    # The package's own loader fails on recent versions of torch.
    heads = torch.load(f"{lpips.__path__[0]}/weights/v0.1/vgg.pth", map_location="cpu", weights_only=False)
    assert not reference.load_state_dict(heads, strict=False).unexpected_keys

    camera = Camera(71, 13)
    images = torch.from_numpy(np.array(renders([*RING, camera], 48))).permute(1, 0, 4, 2, 3) / 255
    with torch.no_grad():
        expected = reference(*images, normalize=True).flatten()
    truth = Truth(TRUTH, Settings(groups="appearance,visible", align="none", resolution=48))
    for _ in range(2):  # the second time from the truth's kept features
        values = score_prediction(PREDICTION, truth, camera=camera).values
        assert values["lpips"] == pytest.approx(expected[:16].mean().item(), abs=2e-4)
        assert values["visible_lpips"] == pytest.approx(expected[16].item(), abs=2e-4)
    assert score_prediction(PREDICTION, truth.with_colour(PREDICTION)).values["lpips"] < values["lpips"]


def test_view_consistency_agrees_with_the_transformers_pipeline():
    import torch
    from transformers import AutoModel, BitImageProcessor

    network = AutoModel.from_pretrained(fetched(DINO))
    views = [rasterise(mesh, Camera(30, 20), 224) for mesh in (TRUTH, PREDICTION, painted(ball()))]
    statistics = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    processor = BitImageProcessor(do_resize=False, do_center_crop=False, **statistics)
    with torch.no_grad():
        tokens = network(**processor([view.colour for view in views], return_tensors="pt")).last_hidden_state[:, 0]
    expected = np.mean([torch.cosine_similarity(tokens[a], tokens[b], dim=0) for a, b in ((0, 1), (0, 2), (1, 2))])

    cut_out = [
        np.dstack([view.colour, np.full_like(view.faces, 255, np.uint8)]) * view.mask[..., None] for view in views
    ]
    truth = Truth(TRUTH, Settings(groups=["diagnostics"], align="none"))
    values = score_prediction(TRUTH, truth, views=[encode_png(cut_out[0]), *cut_out[1:]]).values
    assert values["view_consistency"] == pytest.approx(expected, abs=1e-3)
