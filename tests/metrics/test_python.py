"""`metrics.score` and `metrics.chamfer` on what a training loop holds."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

from cuescope import metrics, server
from cuescope.metrics import Measure, Settings, columns, score_group
from cuescope.scene.errors import InputError
from support.mesh_files import write_files
from support.solids import as_trimesh, ball, box, crank

EXACT = {"align": "none", "groups": "geometry", "points": 2000}
INNER, OUTER = ball(1.8, (5, 0, 0)), ball(2, (5, 0, 0))


def tensors(mesh, dtype):
    import torch

    return torch.tensor(mesh.vertices, requires_grad=True).to(getattr(torch, dtype)), torch.tensor(mesh.faces).long()


HELD_AS = {
    "arrays": lambda mesh: (mesh.vertices, mesh.faces),
    "lists": lambda mesh: [mesh.vertices.tolist(), mesh.faces.tolist()],
    "columns first": lambda mesh: (np.asfortranarray(mesh.vertices), np.asfortranarray(mesh.faces, np.uint16)),
    "tensors": lambda mesh: tensors(mesh, "float32"),
    "a server's": lambda mesh: server.Mesh(mesh.vertices, mesh.faces),
    "a server's, of tensors": lambda mesh: server.Mesh(*tensors(mesh, "float32")),
    "trimesh": as_trimesh,
}


@pytest.mark.parametrize("held", HELD_AS.values(), ids=HELD_AS)
def test_concentric_balls_are_a_tenth_of_the_radius_apart(held):
    values = metrics.score(held(INNER), held(OUTER), **EXACT).values
    assert values["surface_chamfer"] == pytest.approx(0.1, abs=5e-4)
    assert (values["surface_fscore@0.05"], values["surface_fscore@0.2"]) == (0, 1)


def test_a_tensor_may_have_a_precision_that_numpy_lacks():
    card = metrics.score(tensors(box((1, 2, 4)), "bfloat16"), box((1, 2, 4)), **EXACT)
    assert card.values["surface_chamfer"] < 1e-6


def test_colours_in_memory_are_srgb():
    mesh, count = box(), len(box().vertices)
    truth = (mesh.vertices, mesh.faces, np.full((count, 3), 100, np.uint8))
    for prediction in (
        (mesh.vertices, mesh.faces, np.full((count, 3), 110 / 255)),
        server.Mesh(mesh.vertices, mesh.faces, np.full((count, 4), 110, np.uint8)),
        server.Mesh(mesh.vertices, mesh.faces, uv=np.zeros((count, 2)), texture=Image.new("RGB", (2, 2), (110,) * 3)),
    ):
        card = metrics.score(prediction, truth, groups="appearance", lpips=False, align="none", resolution=32)
        assert card.values["masked_psnr"] == pytest.approx(20 * np.log10(255 / 10), abs=1e-3)


def test_a_gso_folder_is_its_mesh_with_z_up(tmp_path):
    obj = as_trimesh(tall := box((1, 1, 4))).export(file_type="obj")
    write_files(tmp_path, {"a/meshes/model.obj": obj, "b/meshes/model.obj": obj})
    assert np.ptp(metrics.load_truth(tmp_path / "a").mesh.vertices, axis=0).argmax() == 1
    assert metrics.score(tall, str(tmp_path / "a"), **EXACT).values["surface_chamfer"] < 1e-6
    assert metrics.score(tmp_path / "b", tmp_path / "a", **EXACT).values["surface_chamfer"] < 1e-6
    with pytest.raises(InputError, match="holds 2 meshes"):
        metrics.score(tall, tmp_path)


V, F = crank().vertices, crank().faces


@pytest.mark.parametrize(
    ("prediction", "message"),
    [
        (V, "metrics.chamfer"),
        ((F, V), r"order is \(vertices, faces\)"),
        ((V, F + 1), "from 0"),
        ((V, F - 1), "from -1"),
        ((V, F.astype(np.int64) + 2**32), "from 0"),
        ((V[None], F[None]), r"shape \(1, "),
        ((V, F[:, [0, 1, 2, 0]]), r"faces must be numbers of shape \(count, 3\)"),
        ((V, [[0, 1, 2], [0, 1]]), "several lengths"),
        ((V, []), "point cloud"),
        (([], []), "empty"),
        ((V * np.nan, F), "NaN"),
        ((V, F, V[:5]), "5 colours"),
        (server.Mesh(V, F + 1), "vertices it lacks"),
        (None, "not NoneType"),
    ],
)
def test_a_bad_mesh_is_refused_with_its_cause(prediction, message):
    with pytest.raises(InputError, match=message):
        metrics.score(prediction, box(), groups="visible")


@pytest.mark.parametrize("sizes", [(1, 1), (1, 40), (17, 16), (700, 1500)])
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e8)])
def test_chamfer_agrees_with_all_pairs(sizes, scale, shift):
    rng = np.random.default_rng(0)
    first, second = (rng.normal(size=(size, 3)) * scale + shift for size in sizes)
    distances = cdist(first, second)
    expected = (distances.min(axis=0).mean() + distances.min(axis=1).mean()) / 2
    assert metrics.chamfer(first, second) == pytest.approx(expected, rel=1e-9, abs=0)


def test_chamfer_neither_aligns_nor_squares():
    assert metrics.chamfer([[0, 0, 0]] * 99, [[3, 4, 0]]) == 5
    assert metrics.chamfer(tensors(box(), "float16")[0], box().vertices + np.array([0, 0, 0.25])) == 0.25
    assert metrics.chamfer([[1, 1, 1]], [[1, 1, 1]]) == 0


@pytest.mark.parametrize("points", [[], [[0, 0, np.nan]], [[0, 0]], np.zeros((2, 5, 3)), "a.ply"])
def test_chamfer_refuses_what_is_no_cloud(points):
    with pytest.raises(InputError, match="point"):
        metrics.chamfer(points, V)


def test_a_column_has_what_its_score_declares_whatever_its_name(monkeypatch):
    group = score_group(version=1, columns={"my_chamfer": False, "gap": Measure(False, 0, 2, 100, 1)})(dict)
    monkeypatch.setattr("cuescope.metrics.settings.find_group", lambda name: group)
    found = [(each.low, each.high, each.display_scale, each.decimals) for each in columns(Settings(groups="mine"))]
    assert found == [(None, None, 1, 3), (0, 2, 100, 1)]


def test_an_empty_list_of_groups_is_refused_in_one_sentence():
    with pytest.raises(InputError, match=r"^groups: .* at least 1 item after validation, not 0\.$"):
        metrics.load_truth(box(), groups=",")
