from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import cKDTree

from cuescope.metrics import Settings, Truth, columns, load_truth, score, score_prediction
from cuescope.metrics.pair import Pair
from cuescope.scene.camera import Camera
from cuescope.scene.errors import MeshError
from cuescope.scene.mesh import Material, Mesh
from support.solids import as_trimesh, ball, bent, box, can, crank, cup, joined, painted, pose, revolved

MIRROR = np.diag([-1.0, 1, 1, 1])


def geometry(prediction, truth, **settings):
    return score(prediction, truth, groups="geometry", **settings).values


def iou(prediction, truth, align="none"):
    return score(prediction, truth, groups="volume", align=align).values["iou"]


def test_concentric_spheres():
    values = score(ball(1.7), ball(2), groups="geometry,volume", align="none").values
    assert values["surface_chamfer"] == pytest.approx(0.15, abs=1e-3)
    assert values["chamfer"] == pytest.approx(0.151, abs=1e-3)
    assert [values[f"{kind}fscore@{t}"] for kind in ("", "surface_") for t in (0.1, 0.2)] == [0, 1, 0, 1]
    assert values["iou"] == pytest.approx(0.85**3, abs=0.005)
    assert values["mirrored"] is None


@pytest.mark.parametrize("points", [2_500, 10_000])
def test_the_floor_is_that_of_a_poisson_process(points):
    values, density = geometry(ball(), ball(), points=points), points / (4 * np.pi)
    assert values["chamfer_floor"] == pytest.approx(0.5 / np.sqrt(density), rel=0.03)
    assert values["fscore_floor@0.02"] == pytest.approx(1 - np.exp(-density * np.pi * 0.02**2), abs=0.02)
    assert values["chamfer"] == pytest.approx(values["chamfer_floor"], rel=0.03)


def test_chamfer_and_fscore_agree_with_scipy_on_the_same_points():
    truth = Truth(crank(), Settings(groups=["geometry"]))
    values = score_prediction(bent(crank()), truth).values
    pair = Pair(bent(crank()), truth, None, True, ())
    own, true = pair.prediction_points, pair.truth_points
    there, back = cKDTree(true).query(own)[0], cKDTree(own).query(true)[0]
    precision, recall = np.mean(there < 0.02), np.mean(back < 0.02)
    assert len(own) == len(true) == 10_000
    assert values["chamfer"] == pytest.approx((there.mean() + back.mean()) / 2, rel=1e-5)
    assert values["fscore@0.02"] == pytest.approx(2 / (1 / precision + 1 / recall), abs=1e-3)


def test_the_truth_itself_scores_perfectly():
    truth = painted(crank())
    card = score(truth.transformed(pose(3, 25, (9, 9, 9))), truth, groups="all", lpips=False, camera=Camera(40, 20))
    values = card.values
    assert list(values) == [column.name for column in columns(Settings(groups="all", lpips=False))]
    assert values["chamfer"] == pytest.approx(values["chamfer_floor"], rel=0.03)
    assert max(values[name] for name in ("surface_chamfer", "visible_chamfer", "absrel", "mirrored")) < 2e-4
    assert min(values[name] for name in ("surface_fscore@0.01", "iou", "ssim", "visible_coverage")) > 0.998
    assert values["back_roughness"] == pytest.approx(1, abs=0.01)
    assert min(values["psnr"], values["masked_psnr"], values["visible_psnr"]) > 40


def test_equal_shapes_get_the_same_bits_whatever_their_colours_and_order():
    shape = bent(can(), 0.01)
    order = np.random.default_rng(0).permutation(len(shape.faces))
    corners = shape.vertices[shape.faces[order]].reshape(-1, 3)
    shuffled = Mesh(corners, np.arange(len(corners), dtype=np.int32).reshape(-1, 3), materials=(Material((1, 0, 0)),))
    truth = Truth(painted(can()), Settings(groups="geometry,volume,visible,symmetry", resolution=32))
    cards = [
        score_prediction(shape, truth),
        score_prediction(painted(shape), truth, camera=Camera()),
        score_prediction(shuffled, truth.with_colour(can()), camera=Camera(90, 10)),
    ]
    names = [column.name for column in columns(truth.settings) if column.group != "visible"]
    assert len({tuple(card.values[name] for name in names) for card in cards}) == 1


def test_a_recoloured_truth_shares_work_only_if_its_shape_is_the_same():
    truth = load_truth(crank())
    assert truth.with_colour(painted(crank())).surface is truth.surface
    assert truth.with_colour(bent(crank())).surface is not truth.surface


def test_a_mirror_image_is_flagged_and_not_reflected():
    card = score(crank().transformed(pose(1) @ MIRROR), crank(), groups="geometry")
    assert card.values["mirrored"] == 1
    assert card.values["chamfer"] > 3 * card.values["chamfer_floor"]
    assert np.linalg.det(card.transform) > 0
    assert geometry(bent(crank()).transformed(MIRROR), crank())["mirrored"] == 1
    assert geometry(bent(crank()), crank())["mirrored"] == 0
    assert geometry(cup().transformed(MIRROR), cup())["mirrored"] == 0


@pytest.mark.parametrize("inner_radius", [0.5, 0.99])
def test_a_hidden_shell_is_removed_from_either_mesh(inner_radius):
    double = joined(ball(), ball(inner_radius))
    for meshes, share in (((double, ball()), inner_radius**2 / (1 + inner_radius**2)), ((ball(), double), 0)):
        values = score(*meshes, groups="geometry,volume").values
        assert values["inner_share"] == pytest.approx(share, abs=0.015)
        assert values["chamfer"] == pytest.approx(0.0177, rel=0.03)
        assert values["surface_chamfer"] < 5e-4
        assert values["iou"] > 0.995


def test_nothing_is_measured_against_a_hidden_shell():
    assert geometry(joined(ball(), ball(0.5)), ball(0.5), align="none")["surface_chamfer"] == pytest.approx(1, abs=0.01)
    assert geometry(joined(ball(), ball(0.5)), ball(), remove_inner=False)["surface_chamfer"] > 0.04


def test_buried_parts_of_faces_are_removed_and_hollows_are_kept():
    overlapping = joined(box(), box((1, 0.5, 0.5), (0.5, 0, 0)))
    assert geometry(overlapping, overlapping)["inner_share"] == pytest.approx(1.5 / 8.5, abs=0.015)
    assert geometry(cup(), cup())["inner_share"] < 0.005


def test_a_far_speck_is_scored_but_does_not_move_the_body():
    speck = ball(0.04, (0, 30, 0), 1)
    card, clean = (score(mesh, crank(), groups="geometry,volume") for mesh in (joined(crank(), speck), crank()))
    assert card.transform == pytest.approx(clean.transform, abs=1e-3)
    assert card.values["surface_fscore@0.01"] > 0.99
    assert card.values["chamfer"] > clean.values["chamfer"] + 0.01
    with pytest.raises(MeshError, match=r"the prediction: .* away from its body"):
        geometry(
            joined(crank(), Mesh(np.array([[1e12, 0, 0], [1e12, 0.01, 0], [1e12, 0, 0.01]]), np.array([[0, 1, 2]]))),
            crank(),
        )


def test_offset_boxes():
    assert iou(box(centre=(0.25, 0, 0)), box()) == pytest.approx(0.75 / 1.25, abs=0.005)
    assert iou(box(centre=(0.5, 0.5, 0.5)), box()) == pytest.approx(1 / 15, abs=0.003)
    assert iou(box(centre=(50, 0, 0)), box()) == 0
    assert iou(box((1000, 1000, 1000)), box()) == pytest.approx(0, abs=1e-4)
    assert iou(box((2, 2, 2)), box()) == pytest.approx(1 / 8, abs=0.003)
    assert iou(box((1, 1, 0.01)), box((1, 1, 0.02))) == pytest.approx(0.5, abs=0.02)


def test_a_cup_holds_no_volume_in_its_hollow():
    filled = revolved([(0, 0), (0.5, 0), (0.5, 1.4), (0, 1.4)])
    assert iou(cup(), filled) == pytest.approx(1 - 0.4**2 * 1.3 / (0.5**2 * 1.4), abs=0.01)


def test_holes_flipped_doubled_and_overlapping_faces_leave_the_volume():
    whole, rng = cup(), np.random.default_rng(0)
    flipped = np.where(rng.random((len(whole.faces), 1)) < 0.5, whole.faces, whole.faces[:, ::-1])
    assert iou(replace(whole, faces=flipped), whole) > 0.995
    assert geometry(replace(whole, faces=flipped), whole)["surface_chamfer"] < 5e-4
    assert iou(replace(whole, faces=whole.faces[rng.random(len(whole.faces)) > 0.05]), whole) > 0.97
    assert iou(joined(whole, whole), whole) > 0.995
    assert iou(replace(box(), faces=box().faces[as_trimesh(box()).face_normals[:, 1] < 0.5]), box()) > 0.97
    assert iou(joined(box(), box(centre=(0.5, 0, 0))), box((1.5, 1, 1), (0.25, 0, 0))) > 0.995


def test_open_parts_that_overlap_keep_their_shared_volume():
    parts, rng = joined(ball(), ball(centre=(0.6, 0, 0))), np.random.default_rng(0)
    assert iou(replace(parts, faces=parts.faces[rng.random(len(parts.faces)) > 0.1]), parts) > 0.98


def test_a_cup_whose_inner_wall_is_flipped_stays_hollow():
    whole = cup()
    centres = whole.vertices[whole.faces].mean(axis=1)
    is_inner = (np.hypot(*centres[:, :2].T) < 0.401) & (centres[:, 2] > 0.05)
    assert iou(replace(whole, faces=np.where(is_inner[:, None], whole.faces[:, ::-1], whole.faces)), whole) > 0.99


def test_a_sheet_has_no_volume():
    sheet = Mesh(np.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0]]), np.array([[0, 1, 2]]))
    assert (iou(sheet, box(), "rigid"), iou(box(), sheet, "rigid")) == (0, None)
    assert geometry(sheet.transformed(pose(0)), sheet)["surface_chamfer"] < 1e-3


@pytest.mark.parametrize(
    ("mesh", "expected"),
    [
        (ball(), 1),
        (cup(), 1),
        (box((1, 2, 3)), 1),
        (joined(box((2, 0.4, 0.3)), box((0.3, 1.2, 0.2), (0.8, 0.6, 0))), 1),
        (trimesh.creation.cone(1, 1.3, sections=5), 1),
        (crank(), 0),
        (joined(crank(), crank().transformed(np.diag([-1.0, -1, -1, 1]))), 0),  # symmetric about a point only
        (joined(crank(), crank().transformed(np.diag([-1.0, -1, 1, 1]))), 0),  # and about an axis only
    ],
)
def test_known_symmetry(mesh, expected):
    turned = mesh.transformed(pose(5)) if isinstance(mesh, Mesh) else mesh.copy().apply_transform(pose(5))
    values = score(turned, mesh, groups="symmetry").values
    assert values["symmetric"] == values["truth_symmetric"] == expected
    assert values["asymmetry"] == pytest.approx(values["truth_asymmetry"], rel=0.15, abs=1e-3)


def test_a_mesh_that_is_nearly_all_inner_surface_is_refused():
    onion = joined(*(ball(radius, subdivisions=1) for radius in np.linspace(0.5, 1, 600)))
    with pytest.raises(MeshError, match="hidden inside"):
        geometry(onion, ball(), points=1000)
