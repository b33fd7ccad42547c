import numpy as np
import pytest

from cuescope.metrics import load_truth, score
from cuescope.scene.camera import Camera
from cuescope.scene.errors import MeshError
from cuescope.scene.files import load_mesh
from support.solids import as_trimesh, box, pose

SCAN = "gso/{}/meshes/model.obj".format


@pytest.mark.parametrize(
    "name",
    [
        SCAN("Womens_Bluefish_2Eye_Boat_Shoe_in_Tan"),
        SCAN("Room_Essentials_Salad_Plate_Turquoise"),
        SCAN("Diamond_Visions_Scissors_Red"),
        "toys/Fox.glb",
        "toys/cakeBirthday.glb",
        "generated/trellis_tiger/mesh.glb",
    ],
)
def test_a_turned_copy_scores_perfectly(data, name):
    truth = load_truth(data / name, groups="all", lpips=False, resolution=96)
    values = score(load_mesh(data / name).transformed(pose(1, 40, (3, 2, 1))), truth, camera=Camera(50, 20)).values
    assert values["chamfer"] == pytest.approx(values["chamfer_floor"], rel=0.03)
    assert values["surface_chamfer"] < 1e-4
    assert values["iou"] > 0.99
    assert values["psnr"] > 40
    assert values["mirrored"] == 0


def test_a_left_shoe_is_not_a_right_shoe(data):
    path = data / SCAN("Womens_Bluefish_2Eye_Boat_Shoe_in_Tan")
    values = score(load_mesh(path).transformed(np.diag([1.0, 1, -1, 1])), path).values
    assert (values["mirrored"], values["truth_symmetric"]) == (1, 0)


def test_the_volume_of_a_scanned_mug_is_that_of_its_walls(data):
    mug = load_mesh(data / SCAN("Room_Essentials_Mug_White_Yellow"))
    bounds = as_trimesh(mug).bounding_box
    values = score(mug, box(bounds.extents, bounds.centroid), groups="volume", align="none").values
    assert values["iou"] == pytest.approx(as_trimesh(mug).volume / bounds.volume, rel=0.02)


def test_one_model_in_two_formats(data):
    values = score(data / "formats/meshopt_pirate.glb", data / "formats/quads_pirate.obj").values
    assert values["surface_chamfer"] < 5e-4


def test_a_point_cloud_is_refused(data):
    with pytest.raises(MeshError, match=r"point_cloud_pond\.ply.*point cloud"):
        score(data / "formats/point_cloud_pond.ply", data / "toys/Fox.glb")
