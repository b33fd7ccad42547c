"""`perturb.perturbed` and `perturb.samples`."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from cuescope import metrics, perturb
from cuescope.harness.evidence import Evidence
from cuescope.harness.results import open_run
from cuescope.scene.errors import InputError
from cuescope.scene.kernels.raster import rasterise
from support.studies import Lab

SMALL = {"objects": {"procedural": 2}, "resolution": 64, "samples": 2}
IMAGE_CUES = [
    each.name
    for each in perturb.all_conditions()
    if each.steps and not each.scene_steps and not any(step.editor for step in each.steps)
]


def square(height=512, width=512):
    """Noise in a mask of 100 x 100, and a colour where it is transparent."""
    image = np.random.default_rng(0).integers(1, 256, (height, width, 4), np.uint8)
    image[..., 3] = 0
    image[100:200, 100:200, 3] = 255
    return image


@pytest.mark.parametrize("shape", [(512, 512), (300, 512), (512, 300)])
def test_the_strong_rim_is_sixty_pixels_wide(shape):
    image = square(*shape)
    grown = perturb.perturbed(image, "silhouette/strong", seed=0)
    assert np.flatnonzero(grown[150, :, 3]).tolist() == list(range(40, 260))
    assert (grown[..., 3] / 255).sum() == pytest.approx(100**2 + 4 * 100 * 60 + np.pi * 60**2, rel=0.005)
    assert np.array_equal(grown[..., :3], image[..., :3] * (image[..., 3:] > 0))
    assert np.array_equal(image, square(*shape))


@pytest.mark.parametrize("cue", IMAGE_CUES)
def test_every_image_cue_takes_an_image_of_any_shape_and_kind(cue):
    image = square(231, 700)
    expected = perturb.perturbed(image, cue, seed=3)
    assert expected.shape == image.shape
    assert not np.array_equal(expected, perturb.perturbed(image, "original"))
    assert np.array_equal(perturb.perturbed(np.asfortranarray(image), cue, np.int64(3)), expected)
    picture = perturb.perturbed(Image.fromarray(image), cue, seed=3)
    assert (picture.mode, picture.tobytes()) == ("RGBA", expected.tobytes())
    floats = perturb.perturbed(image / np.float32(255), cue, seed=3)
    assert floats.dtype == np.float32
    assert np.allclose(floats, expected / 255)


def test_the_seed_and_the_parameters_count():
    first, second = (perturb.perturbed(square(), "continuity/4", seed) for seed in (0, 1))
    assert not np.array_equal(first, second)
    grown = perturb.perturbed(square(), {"cue": "silhouette/grown", "pixels": 7, "rim": "red"})
    assert grown[150, 92:94].tolist() == [[0, 0, 0, 0], [255, 0, 0, 255]]


@pytest.mark.parametrize(
    ("image", "cue", "message"),
    [
        (square()[..., :3], "edges/soft", "must be RGBA"),
        (Image.new("RGB", (9, 9)), "edges/soft", "mode RGB has none"),
        (square().astype(float), "edges/soft", "floats in 0..1"),
        (square() * 0, "edges/soft", "wholly transparent"),
        (square(), "silhouette", "Choose from: silhouette/weak"),
        (square(), "silhouette/strng", "nearest is 'silhouette/strong'"),
        (square(), "texture/gray", "perturb.samples"),
        (square(), "filter/ink_wash", "needs the editor 'filter'"),
    ],
)
def test_what_cannot_be_done_to_an_image_is_refused(image, cue, message):
    with pytest.raises(InputError, match=message):
        perturb.perturbed(image, cue)


def test_samples_have_the_pixels_of_a_study(tmp_path, monkeypatch):
    cues = ["original", "occlusion/strong", "shading/checker + continuity/4", "perspective", "shape/cube"]
    keys = SMALL | {"cues": cues, "seed": 5, "views": 2, "camera": {"elevation": [10, 50]}}
    lab = Lab(tmp_path, **keys)
    lab.run()
    monkeypatch.setenv("CUESCOPE_CACHE", str(lab.cache))
    run, samples = open_run(lab.out), perturb.samples(**keys)
    assert len(samples) == len(run.results) == 20
    for sample in samples:
        row = run.results.filter(object=sample.object, view=sample.view, condition=sample.condition).row(0, named=True)
        assert np.array_equal(sample.image, Evidence(run).image(row))
        if sample.condition != "occlusion/strong":
            mask, alpha = rasterise(sample.truth, sample.camera, 64).mask, sample.image[..., 3]
            assert mask[alpha == 255].mean() > 0.99
            assert mask[alpha == 0].mean() < 0.01


def test_a_sample_works_with_the_other_functions_and_is_the_callers_own():
    samples = perturb.samples(**SMALL, cues=["original", "continuity/10"])
    plain, shuffled = samples[-2:]
    assert np.array_equal(perturb.perturbed(plain.image, "continuity/10", plain.seed), shuffled.image)
    assert metrics.score(plain.truth, shuffled.truth, camera=plain.camera).values["visible_coverage"] > 0.99
    plain.image[:], plain.truth.vertices[:] = 0, 0
    assert samples[-2].image.any()
    assert np.linalg.norm(samples[-2].truth.vertices, axis=1).max() == pytest.approx(1)
    assert [each.condition for each in perturb.samples(**SMALL, cues="edges/soft")] == ["edges/soft"] * 2


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_samples_feed_a_data_loader_with_several_workers(start):
    from torch.utils.data import DataLoader

    samples = perturb.samples(**SMALL, cues=["original", "occlusion/weak", "texture/gray"])
    expected = {(each.object, each.condition): each for each in samples}  # a fork comes after rendering, too
    for batch in DataLoader(samples, 3, shuffle=True, num_workers=2, multiprocessing_context=start, timeout=300):
        assert batch.image.shape == (3, 64, 64, 4)
        for index, key in enumerate(zip(batch.object, batch.condition, strict=True)):
            sample = expected.pop(key)
            assert np.array_equal(batch.image[index], sample.image)
            assert np.array_equal(batch.truth[index].vertices, sample.truth.vertices)
            assert batch.camera[index] == sample.camera
    assert not expected


def test_samples_and_scores_import_no_torch():
    script = f"""
import sys
from cuescope import metrics, perturb
sample = perturb.samples(**{SMALL})[0]
metrics.score(sample.truth, sample.truth, camera=sample.camera)
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resolutoin": 64}, "nearest is 'resolution'"),
        ({"objects": {"procedural": 2, "limt": 1}}, "nearest is 'limit'"),
        ({"objects": "nowhere"}, "nowhere does not exist"),
        ({"cues": "texture/photo"}, "needs photos"),
        ({"cues": "edges/hed"}, "needs the editor"),
    ],
)
def test_samples_are_refused_before_any_is_made(keys, message):
    with pytest.raises(InputError, match=message):
        perturb.samples(**SMALL | keys)


def test_a_broken_object_is_named(tmp_path):
    (tmp_path / "torn.obj").write_text("v 0 0 0\n")
    with pytest.raises(InputError, match="torn under original"):
        list(perturb.samples(tmp_path))
