from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree

from cuescope.metrics import Settings, Truth, load_truth, score, score_prediction
from cuescope.metrics.pair import Pair
from cuescope.scene.camera import Camera
from cuescope.scene.sphere import normalised
from support.solids import ball, bent, box, can, crank, cup, degrees_turned, joined, painted, pose

VIEW = Camera(30, 20)


@pytest.fixture(scope="module")
def upright():
    truth = load_truth(painted(crank()), groups="all", lpips=False, resolution=96)
    return truth, score(bent(painted(crank())), truth, camera=VIEW).values


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([1e-3, 1, 1e3]))
def test_units_place_and_turn_do_not_matter(upright, seed, scale):
    truth, expected = upright
    turned = bent(painted(crank())).transformed(pose(seed, scale, np.array([40, -3, 8]) * scale))
    for name, value in score(turned, truth, camera=VIEW).values.items():
        if expected[name] is not None:
            tolerance = {"abs": 0.3} if "psnr" in name else {"rel": 0.03} if "chamfer" in name else {"abs": 0.03}
            assert value == pytest.approx(expected[name], **tolerance), name


def test_open3d_icp_from_the_true_pose_does_no_better(open3d):
    truth = Truth(crank(), Settings(groups=["geometry"]))
    pair = Pair(bent(crank()).transformed(pose(7)), truth, None, False, ())
    start = pose(7).T @ np.eye(4)
    clouds = [pair.surface.samples.points, pair.truth_points]
    found = open3d.pipelines.registration.registration_icp(
        *(open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points)) for points in clouds), 2.0, start
    ).transformation

    def chamfer(matrix):
        moved = clouds[0] @ matrix[:3, :3].T + matrix[:3, 3]
        return cKDTree(moved).query(clouds[1])[0].mean() + cKDTree(clouds[1]).query(moved)[0].mean()

    assert degrees_turned(pair.shape_pose @ np.linalg.inv(found)) < 3
    assert chamfer(pair.shape_pose) <= 1.005 * chamfer(found)


def test_each_setting_forgives_its_own_kind_of_error():
    truth = normalised(crank())
    spiked = joined(truth, box((1.2, 0.002, 0.002), (1.0, -0.2, 0)))  # its sphere is larger, so its body is shrunk
    stretched = truth.transformed(np.diag([0.8, 1.35, 1.1, 1]))

    def errors(mesh):
        cards = [
            score(mesh.transformed(pose(2)), truth, groups="geometry,volume", align=a)
            for a in ("rigid", "uniform", "axes")
        ]
        return [card.values["surface_chamfer"] < 0.002 and card.values["iou"] > 0.98 for card in cards]

    assert errors(spiked) == [False, True, True]
    assert errors(stretched) == [False, False, True]


def test_the_transform_lays_the_prediction_on_the_normalised_truth():
    prediction = crank().transformed(pose(4, 7, (1, 2, 3)))
    card = score(prediction, crank(), groups="geometry")
    assert prediction.transformed(card.transform).vertices == pytest.approx(normalised(crank()).vertices, abs=1e-3)


def test_no_alignment_keeps_the_shared_frame_whatever_is_up():
    values = score(crank(), crank(), groups="geometry", align="none", up="z").values
    assert values["surface_chamfer"] < 1e-6
    assert score(crank().transformed(pose(0)), crank(), groups="geometry", align="none").values["chamfer"] > 0.1


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [ball(), can(), cup(), box(subdivisions=4), box((1, 0.6, 0.3), subdivisions=4)])
def test_colour_chooses_among_poses_that_shape_cannot(shape, seed):
    truth = painted(shape)
    card = score(truth.transformed(pose(seed)), truth, groups="appearance", lpips=False, resolution=64)
    assert degrees_turned(card.transform @ pose(seed)) < 0.5
    assert card.values["psnr"] > 35


def test_the_same_triangles_with_their_pattern_turned_are_turned_back():
    cube, quarter = box(subdivisions=4), np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    prediction = replace(cube, vertex_colours=painted(cube.transformed(quarter)).vertex_colours)
    card = score(prediction, painted(cube), groups="appearance", lpips=False, resolution=32)
    assert degrees_turned(card.transform @ quarter.T) < 0.5


def test_colour_outvotes_a_slightly_better_shape():
    truth = painted(box((1, 0.6, 0.62), subdivisions=4))
    prediction = replace(truth, vertices=truth.vertices * [1, 0.62 / 0.6, 0.6 / 0.62])
    card = score(prediction, truth, groups="appearance", lpips=False, resolution=32)
    assert degrees_turned(card.shape_transform) > 80
    assert degrees_turned(card.transform) < 2


def test_colour_does_not_outvote_a_clearly_better_shape():
    truth = painted(box((1, 0.3, 0.7), subdivisions=3))
    prediction = replace(truth, vertices=truth.vertices * [1, 0.7 / 0.3, 0.3 / 0.7])
    assert degrees_turned(score(prediction, truth, groups="appearance", lpips=False, resolution=32).transform) > 80


def test_without_colour_the_input_view_chooses_and_the_colour_scores_are_empty():
    dented = box((1, 0.7, 0.4), subdivisions=4)
    x, y, z = dented.vertices.T
    dented.vertices[:, 2] -= 0.08 * (z > 0.19) * np.clip(1 - 10 * (x**2 + y**2), 0, 1)
    truth = Truth(painted(box((1, 0.7, 0.4))), Settings(groups="visible,appearance", lpips=False, resolution=64))
    for azimuth in (0, 180):
        values = score_prediction(painted(dented), truth, camera=Camera(azimuth), use_colour=False).values
        assert values["absrel"] < 2e-3  # with the dent in view it is 8e-3
        assert [values[name] for name in ("psnr", "ssim", "masked_psnr", "visible_psnr", "visible_ssim")] == [None] * 5
