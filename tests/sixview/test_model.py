"""The shipped networks through their servers, against answers known from geometry."""

import runpy
from contextlib import ExitStack

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from scipy.spatial import KDTree

from cuescope import harness, metrics, perturb
from cuescope.harness.clients import ModelEntry, known_models, open_service
from cuescope.scene.files import mesh_from_glb
from cuescope.scene.fusion.views import OrthoView
from cuescope.scene.images import encode_png
from cuescope.server import Setup
from support.command import harness as command

NETWORKS = ("sixview", "sixview-robust")
FOLDER = known_models()["sixview"].folder
surface_of = runpy.run_path(str(FOLDER / "meshing.py"))["surface_of"]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with ExitStack() as stack:
        logs = tmp_path_factory.mktemp("logs")
        services = {name: stack.enter_context(open_service(ModelEntry(name=name), logs)) for name in NETWORKS}
        yield lambda name, image: services[name].endpoints[0].generate(encode_png(image), 0)


@pytest.fixture
def adapter(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)

    def load(name):
        model = runpy.run_path(str(FOLDER / "model.py"))["Model"]()
        model.setup(Setup(known_models()[name].folder))
        return lambda image, surface="volume": model.generate(Image.fromarray(image), 0, {"surface": surface})

    return load


@pytest.fixture(scope="module")
def mug():
    camera = {"azimuth": 30, "elevation": 25}
    return perturb.samples(objects={"procedural": ["mug"]}, resolution=256, camera=camera)[0]


def ball(upper, lower):
    """Matt, and lit from the upper left."""
    y, x = np.mgrid[1.3:-1.3:256j, -1.3:1.3:256j]
    inside = x**2 + y**2 < 1
    light = 0.3 + 0.7 * (-0.4 * x + 0.55 * y + 0.73 * np.sqrt((1 - x**2 - y**2).clip(0))).clip(0)
    colour = np.where(y[..., None] > 0, upper, lower) * light[..., None] ** (1 / 2.2)
    return (np.dstack([colour, np.full_like(x, 255)]) * inside[..., None]).astype(np.uint8)


@pytest.mark.parametrize("name", NETWORKS)
def test_it_passes_verification_and_is_small(name):
    finished = command("verify", name)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert (known_models()[name].folder / "weights.onnx").stat().st_size <= 14e6


def test_a_shaded_disc_becomes_a_ball_whose_back_has_the_colours_of_its_front(ask):
    mesh = mesh_from_glb(ask("sixview", ball((220, 60, 40), (50, 90, 220))).mesh)
    points = mesh.vertices - (mesh.vertices.min(0) + mesh.vertices.max(0)) / 2
    radii = np.linalg.norm(points, axis=1)
    assert radii.std() < 0.06 * radii.mean()
    redness = mesh.vertex_colours[:, 0] - mesh.vertex_colours[:, 2]
    behind, height = points[:, 2] < -0.3 * radii, points[:, 1] / radii
    assert redness[behind & (height > 0.5)].mean() > 0.2 > -0.2 > redness[behind & (height < -0.5)].mean()


def test_a_mug_comes_out_hollow_closed_and_posed_as_it_was_seen(ask, mug):
    mesh = mesh_from_glb(ask("sixview", mug.image).mesh)
    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert solid.is_volume and solid.volume < 0.4 * solid.convex_hull.volume
    seen = (mug.truth.vertices @ mug.camera.axes.T, mug.truth.faces)
    assert metrics.score(mesh, seen, groups=["geometry"], align="none").values["chamfer"] < 0.07


def test_equal_inputs_give_equal_meshes_wherever_the_object_lies_in_the_frame(ask, adapter, mug):
    elsewhere = np.pad(mug.image, ((10, 134), (101, 43), (0, 0)))
    assert ask("sixview", mug.image).mesh == ask("sixview", elsewhere).mesh
    generate = adapter("sixview")
    here, there = generate(mug.image), generate(elsewhere)
    assert here.mesh.to_glb() == ask("sixview", mug.image).mesh
    assert here.received == there.received and here.received.size == (128, 128)
    assert np.subtract(there.crop, here.crop).tolist() == [101, 10, 101, 10]


def test_the_six_views_lie_on_the_volumes_surface_in_the_contracts_frames(adapter, mug):
    generate = adapter("sixview")
    surface, views = KDTree(generate(mug.image).mesh.vertices), generate(mug.image, "views").depth_views
    assert [view.name for view in views] == ["front", "back", "left", "right", "top", "bottom"]
    for view in views:
        rows, columns = np.nonzero(np.isfinite(view.depth))
        right, down = ((2 * np.array([columns, rows]) + 1) / len(view.depth) - 1) * view.half_width
        axes = OrthoView(view.name, np.asarray(view.colour), view.depth, view.half_width, view.distance).axes
        points = np.column_stack([right, -down, view.distance - view.depth[rows, columns]]) @ axes
        assert np.percentile(surface.query(points)[0], 90) < 0.05, view.name


def test_only_the_robust_network_crops_to_the_object_inside_a_rim(adapter, mug):
    rimmed = perturb.perturbed(mug.image, "silhouette/medium")
    plain, robust = map(adapter, NETWORKS)

    def side(result):
        return result.crop[2] - result.crop[0]

    assert side(plain(rimmed)) == pytest.approx(side(plain(mug.image)) + 30 / 0.89, abs=3)
    assert side(robust(rimmed)) == pytest.approx(side(plain(mug.image)), rel=0.06)


def test_it_beats_inflate_and_alone_suffers_without_shading(tmp_path, open3d):
    models = ["sixview", "inflate", {"name": "fused", "model": "sixview", "options": {"surface": "views"}}]
    study = {"objects": [{"procedural": 6}], "models": models, "cues": ["shading/gray"], "resolution": 192}
    results = harness.run({**study, "metrics": ["geometry"]}, out=tmp_path, workers=1).results
    assert set(results["status"]) == {"ok"}

    def chamfer(model, condition="original"):
        return results.filter(model=model, condition=condition)["chamfer"].mean()

    assert max(chamfer("sixview"), chamfer("fused")) < 0.8 * chamfer("inflate")
    assert chamfer("sixview", "shading/gray") > 1.1 * chamfer("sixview")
    assert chamfer("inflate", "shading/gray") == chamfer("inflate")


def test_a_ball_of_occupancy_gives_that_ball():
    centres = (2 * np.arange(64) + 1) / 64 - 1
    row, column, depth = np.meshgrid(centres, centres, centres, indexing="ij")
    half = 0.8 * (1 + 0.3 * depth)
    distance = np.sqrt((column * half - 0.2) ** 2 + (-row * half - 0.1) ** 2 + (-depth + 0.3) ** 2) - 0.4
    vertices, _ = surface_of(1 / (1 + np.exp(distance / 0.011)), window=0.8, perspective=0.3)
    assert np.linalg.norm(vertices - (0.2, 0.1, -0.3), axis=1) == pytest.approx(0.4, abs=0.01)


@given(arrays(float, (6, 6, 6), elements=st.floats(0.001, 1)))
def test_any_volume_gives_a_closed_surface(occupancy):
    mesh = trimesh.Trimesh(*surface_of(occupancy, 1.0, 0.0), process=False)
    assert mesh.is_watertight and mesh.is_winding_consistent
