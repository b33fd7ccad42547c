"""inflate, relief and retrieve, against answers known from geometry."""

import json
import runpy
from contextlib import ExitStack

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from cuescope.harness.clients import ModelEntry, ModelFailure, check_gallery, known_models, open_service
from cuescope.metrics.learned import DINO
from cuescope.perturb import Library, Shot, render_inputs
from cuescope.perturb.gallery import prepare_gallery
from cuescope.scene.camera import Camera
from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.datasets import DatasetEntry, open_dataset
from cuescope.scene.errors import InputError, PrerequisiteError
from cuescope.scene.files import mesh_from_glb, mesh_to_glb
from cuescope.scene.images import encode_png
from cuescope.scene.render.lighting import light_sources
from cuescope.server.kit.inflation import Silhouette
from support.needs import lacking

Y, X = np.mgrid[1.1:-1.1:256j, -1.1:1.1:256j]
DISC = X**2 + Y**2 < 1


def rgba(mask, colour):
    image = np.zeros((*mask.shape, 4), np.uint8)
    image[..., :3], image[..., 3] = colour, 255
    return image * mask[..., None]


@pytest.fixture(scope="module")
def generate(tmp_path_factory):
    with ExitStack() as stack:
        logs = tmp_path_factory.mktemp("logs")
        services = {
            name: stack.enter_context(open_service(ModelEntry(name=name), logs)) for name in ("inflate", "relief")
        }
        yield lambda name, image: mesh_from_glb(services[name].endpoints[0].generate(encode_png(image), 0).mesh)


def test_inflate_makes_a_coloured_sphere_of_a_disc(generate):
    colours = np.where((Y > 0)[..., None], (200, 30, 10), (5, 90, 250))
    mesh = generate("inflate", rgba(DISC, colours))
    radii = np.linalg.norm(mesh.vertices, axis=1)
    assert np.ptp(radii) < 0.02 * radii.mean()
    assert (to_srgb_bytes(mesh.vertex_colours[mesh.vertices[:, 1] > 0.1]) == (200, 30, 10)).all()
    assert (to_srgb_bytes(mesh.vertex_colours[mesh.vertices[:, 1] < -0.1]) == (5, 90, 250)).all()


def test_only_alpha_shapes_inflate_and_a_flat_image_gives_relief_the_same(generate):
    mask = DISC & ((X < 0) | (Y < 0))
    noisy = rgba(mask, np.random.default_rng(0).integers(0, 256, (256, 256, 3)))
    reference = generate("inflate", noisy)
    for name in ("inflate", "relief"):
        mesh = generate(name, rgba(mask, 180))
        assert np.array_equal(mesh.vertices, reference.vertices)
        assert np.array_equal(mesh.faces, reference.faces)
    assert not np.array_equal(generate("relief", noisy).vertices, reference.vertices)


@pytest.mark.parametrize("bump", [-0.12, 0, 0.12])
def test_relief_finds_a_bump_or_a_dent_from_its_shading(generate, bump):
    def change(x, y):
        return bump * np.exp(-((x - 0.1) ** 2 + y**2) / 0.08)

    rows, columns = np.gradient(np.sqrt((1 - X**2 - Y**2).clip(0)) + change(X, Y), 2.2 / 255)
    normals = np.dstack([-columns, rows, np.ones_like(X)])
    shading = 0.15 + 0.7 * (normals @ (0.4, 0.4, 0.82) / np.linalg.norm(normals, axis=2)).clip(0)
    image = rgba(DISC, to_srgb_bytes(shading)[..., None])
    inflated, found = (generate(name, image).vertices for name in ("inflate", "relief"))
    radius, front = inflated[:, 0].max(), inflated[:, 2] > 0
    wanted = change(*(inflated[front, :2].T / radius))
    moved = (found - inflated)[front, 2] / radius
    if bump:  # the light is unknown and takes up part of the change, so only its place and sign are certain
        assert np.corrcoef(moved, wanted)[0, 1] > 0.5
    else:
        assert np.abs(moved).max() < 0.002


@given(arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12))).filter(np.any), st.integers(4, 20))
def test_any_alpha_gives_a_closed_mesh_that_faces_outwards(alpha, cells):
    silhouette = Silhouette(Image.fromarray(np.dstack([alpha] * 4)), cells)
    mesh = silhouette.mesh(silhouette.heights(), silhouette.heights())
    assert trimesh.Trimesh(mesh.vertices, mesh.faces, process=False).is_volume


def test_an_empty_image_is_a_named_failure(generate):
    with pytest.raises(ModelFailure, match="wholly transparent"):
        generate("relief", np.zeros((64, 64, 4), np.uint8))


@pytest.fixture(scope="module")
def dino():
    try:
        return DINO.fetch()
    except PrerequisiteError:
        lacking("DINOv2's weights")


def test_our_dinov2_agrees_with_transformers(dino):
    import torch
    from transformers import Dinov2Model

    pixels = rgba(DISC, np.dstack([X, Y, X * Y]) * 100 + 120)[16:240, 16:240, :3]
    ours = runpy.run_path(known_models()["retrieve"].folder / "dinov2.py")["Dinov2"](dino)
    normalised = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.no_grad():
        batch = torch.tensor(normalised, dtype=torch.float32).permute(2, 0, 1)[None]
        token = Dinov2Model.from_pretrained(dino)(batch).pooler_output[0].numpy()
    assert ours.describe(Image.fromarray(pixels)) == pytest.approx(token / np.linalg.norm(token), abs=1e-4)


def test_retrieve_returns_a_gallery_object_exactly_from_a_new_view(dino, tmp_path):
    objects = open_dataset(DatasetEntry(procedural=3), 0).objects
    for source in objects:
        (tmp_path / f"{source.name}.glb").write_bytes(mesh_to_glb(source.load()))
    gallery = prepare_gallery(tmp_path)
    meshes = {item["name"]: gallery / item["mesh"] for item in json.loads((gallery / "gallery.json").read_bytes())}
    with open_service(ModelEntry(name="retrieve", gallery=tmp_path), tmp_path / "logs") as service:
        assert service.description.gallery.keys() == meshes.keys()
        for source in objects:
            shot = Shot(source, 0, 5, Camera(50, 15), light_sources(None)[1], 192, samples=4)
            reply = service.endpoints[0].generate(encode_png(render_inputs(shot, [()], Library())[0]), 0)
            assert reply.mesh == meshes[source.name].read_bytes()


def test_objects_in_the_gallery_are_refused_unless_allowed():
    procedural, others = (
        open_dataset(DatasetEntry(**entry), 0).objects for entry in ({"procedural": 2}, {"zeroverse": 2})
    )
    with pytest.raises(InputError, match="2 of the study's objects"):
        check_gallery(ModelEntry(name="retrieve"), procedural)
    check_gallery(ModelEntry(name="retrieve"), others)
    check_gallery(ModelEntry(name="retrieve", allow_gallery_overlap=True), procedural)
    check_gallery(ModelEntry(name="inflate"), procedural)
