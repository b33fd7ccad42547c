"""The training code on the CPU. It is no part of the package, and runs from the repository's root."""

import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest
import torch

from cuescope.scene.fusion.views import VIEW_NAMES, OrthoView
from support.studies import Lab


@pytest.fixture(scope="module")
def training(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(pytestconfig.rootpath)
        for name in ("export", "losses", "scenes"):
            import_module(f"training.{name}")
    return sys.modules["training"]


@pytest.fixture(scope="module")
def two_balls(training):
    """Seen from +Z: a red ball of radius 0.5 at the origin, and one of 0.2 above it, to the right and nearer."""
    at, shape = training.layout, training.shape.Shape("")
    shape.blob((0, 0, 0), (0.5, 0.5, 0.5))
    shape.blob((0.7, 0.6, 0.4), (0.2, 0.2, 0.2))
    table = shape.finished()
    table[at.CAMERA, : at.CENTRE], table[at.CAMERA, at.PERSPECTIVE] = np.eye(3).ravel(), 0.3
    table[at.MATERIALS, :3], table[at.SKY, at.UNLIT] = (0.9, 0.05, 0.05), 1
    torch.manual_seed(0)
    scenes = torch.from_numpy(table[None])
    samples = training.samples.render(scenes)[1]
    camera = scenes[0, at.CAMERA].numpy()

    def distance(points):
        world = points * camera[at.HALF] + camera[at.CENTRE : at.HALF]
        return np.minimum(np.linalg.norm(world, axis=1) - 0.5, np.linalg.norm(world - (0.7, 0.6, 0.4), axis=1) - 0.2)

    return samples, distance


def test_the_front_is_the_true_surface_and_the_outline_fills_the_image(two_balls):
    samples, distance = two_balls
    rows, columns = np.nonzero(samples.front[0, ..., 0].numpy())
    height, (log_window, perspective) = samples.front[0, rows, columns, 4].numpy(), samples.camera[0].numpy()
    right, down = ((2 * np.array([columns, rows]) + 1) / 64 - 1) * np.exp(log_window) * (1 - perspective * height)
    assert np.abs(distance(np.column_stack([right, -down, height]))).max() < 0.005
    assert max(np.ptp(rows), np.ptp(columns)) + 1 == pytest.approx(0.89 * 64, abs=2.5)


@pytest.mark.parametrize("slide", [0.0, 0.06])
def test_the_views_show_the_true_shape_slid_along_the_rays(training, two_balls, slide):
    samples, distance = two_balls
    targets = training.losses.view_targets(samples, torch.full((1, 64, 64), slide), samples.camera)
    for name, view in zip(VIEW_NAMES, training.export.as_seen(targets[0]).numpy(), strict=False):
        rows, columns = np.nonzero(view[..., 1])
        right, down = (2 * np.array([columns, rows]) + 1) / 64 - 1
        x, y, z = (np.column_stack([right, -down, view[rows, columns, 0]]) @ OrthoView(name, None, None, 1, 1).axes).T
        spread = (1 - 0.3 * (z - slide)) / (1 - 0.3 * z)
        assert np.abs(distance(np.column_stack([x * spread, y * spread, z - slide]))).max() < 0.02, name
        assert np.median(view[rows, columns, 2:], axis=0) == pytest.approx([0.955, 0.248, 0.248], abs=0.01)


def test_a_seed_fixes_the_scenes(training):
    first, again, other = (training.scenes.draw_scenes(seed, 300) for seed in ("a", "a", "b"))
    assert np.isfinite(first).all() and np.array_equal(first, again) and not np.array_equal(first, other)


def test_one_command_lowers_the_loss_resumes_and_gives_weights_that_a_study_runs(pytestconfig, tmp_path):
    def train(*options):
        command = [sys.executable, "-m", "training", "--out", tmp_path, "--batch=8", "--steps=16", "--robust-steps=2"]
        finished = subprocess.run([*command, *options], cwd=pytestconfig.rootpath, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        lines = re.findall(r"^(\S+ \d+) at \d+ s: (.*)", finished.stdout, re.MULTILINE)
        return {step: sum(map(float, re.findall(r"\d+\.\d+", terms))) for step, terms in lines}

    first, rest = train("--minutes=0"), train()
    assert list(first) == ["sixview 1"] and list(rest) == ["sixview 16", "sixview-robust 1", "sixview-robust 2"]
    assert rest["sixview 16"] < 0.9 * first["sixview 1"]
    assert rest["sixview-robust 1"] < 0.75 * first["sixview 1"]

    weights = tmp_path / "sixview-robust.onnx"
    assert weights.stat().st_size <= 14e6 and str(pytestconfig.rootpath).encode() not in weights.read_bytes()
    lab = Lab(tmp_path / "lab", models=["sixview", {"name": "new", "model": "sixview", "weights": str(weights)}])
    lab.run()
    shipped, new = (lab.results.filter(model=name)["chamfer"].mean() for name in ("sixview", "new"))
    assert shipped < new
