"""Real files, against the answers that their sources state."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from cuescope.scene.base_colour import base_colour
from cuescope.scene.errors import MeshError
from cuescope.scene.files import find_meshes, load_mesh, mesh_from_glb, mesh_from_memory, mesh_to_glb
from support.mesh_files import area, corners, volume

FACES = {
    "formats/draco_carbon-sphere.glb": 215579,
    "formats/meshopt_pirate.glb": 5010,
    "formats/quads_pirate.obj": 5010,
    "formats/gpu_instancing.glb": 1500,
    "formats/texture_transform/TextureTransformTest.gltf": 24,
    "formats/negative_scale_alien.glb": 292,
    "formats/vertex_colors_cube.obj": 12,
    "formats/float_color_triangle.ply": 1,
    "formats/blend_mob/mob.glb": 2020,
    "toys/vehicle-truck-red/vehicle-truck-red.glb": 946,
    "toys/character/character.glb": 550,
    "toys/cakeBirthday.glb": 1332,
    "toys/alien.glb": 292,
    "toys/Fox.glb": 576,
    "generated/trellis_elephant/mesh.glb": 8736,
    "generated/trellis_tiger/mesh.glb": 5078,
    "generated/trellis_platypus/mesh.glb": 5158,
}


def centre_colours(mesh):
    return base_colour(mesh, np.arange(len(mesh.faces), dtype=np.int32), np.full((len(mesh.faces), 2), 1 / 3, "f4"))


@pytest.mark.parametrize("name", FACES)
def test_face_counts_and_equal_shapes_with_and_without_colour(data, name):
    coloured, bare = load_mesh(data / name), load_mesh(data / name, colour=False)
    assert len(coloured.faces) == FACES[name]
    assert not bare.has_colour
    assert np.array_equal(corners(coloured), corners(bare))


@pytest.mark.parametrize("name", [name for name in FACES if name.startswith(("toys", "generated")) or "draco" in name])
def test_shapes_agree_with_trimesh(data, name):
    ours, theirs = load_mesh(data / name, colour=False), trimesh.load_scene(data / name, process=False).to_mesh()
    assert area(ours) == pytest.approx(theirs.area, rel=1e-4)
    assert KDTree(theirs.vertices).query(ours.vertices)[0].max() < 1e-4 * theirs.scale


@pytest.mark.parametrize("name", ["generated/trellis_tiger/mesh.glb", "toys/Fox.glb"])
def test_a_trimesh_scene_has_the_files_colours(data, name):
    converted = mesh_from_memory(trimesh.load_scene(data / name, process=False))
    assert np.abs(centre_colours(converted).astype(int) - centre_colours(load_mesh(data / name))).max() <= 1


def test_every_scan_has_its_texture(data):
    paths = find_meshes(data / "gso")
    assert len(paths) == 20
    for path in paths.values():
        (material,) = load_mesh(path).materials
        assert material.texture.shape in ((256, 256, 3), (1024, 1024, 3))


@pytest.mark.parametrize("name", ["Magnifying_Glassassrt", "SCHOOL_BUS"])
def test_a_scans_corners_agree_with_trimesh(data, name):
    path = data / "gso" / name / "meshes/model.obj"
    ours, theirs = load_mesh(path), trimesh.load_mesh(path, process=False)
    assert np.array_equal(corners(ours), theirs.triangles)
    assert np.allclose(ours.uv[ours.faces] * [1, -1] + [0, 1], theirs.visual.uv[theirs.faces], atol=1e-6)
    with pytest.raises(MeshError, match="did not find its texture"):
        mesh_from_memory(theirs)


def test_the_packed_pirate_is_the_plain_one(data):
    packed, plain = (load_mesh(data / "formats" / name) for name in ("meshopt_pirate.glb", "quads_pirate.obj"))
    assert KDTree(plain.vertices).query(packed.vertices)[0].max() < 2e-4
    assert area(packed) == pytest.approx(area(plain), rel=0.01)


def test_instances_are_125_cubes_in_their_own_places(data):
    cubes = corners(load_mesh(data / "formats/gpu_instancing.glb")).reshape(125, 36, 3)
    assert len(np.unique(cubes.mean(axis=1).round(3), axis=0)) == 125


def test_negative_scale_mirrors_and_keeps_the_volume(data):
    mirrored, plain = load_mesh(data / "formats/negative_scale_alien.glb"), load_mesh(data / "toys/alien.glb")
    assert np.allclose(mirrored.vertices * [-1, 1, 1], plain.vertices)
    assert np.allclose(mirrored.normals * [-1, 1, 1], plain.normals, atol=1e-6)
    assert volume(mirrored) == pytest.approx(volume(plain))
    assert volume(plain) > 0


def test_every_arrow_points_at_the_green_mark(data):
    mesh = load_mesh(data / "formats/texture_transform/TextureTransformTest.gltf")
    quads = corners(mesh).reshape(12, 6, 3)
    uv = mesh.uv[mesh.faces].reshape(12, 6, 2)
    centres = quads.mean(axis=1)
    colours = np.array([mesh.materials[index].texture.mean(axis=(0, 1)) for index in mesh.face_materials[::2]])
    marks = np.ptp(quads[..., 0], axis=1) < 0.5
    green = centres[marks & (colours[:, 1] > colours[:, 0] + 50)]
    arrows = np.flatnonzero(~marks & (centres[:, 1] < 0))
    assert len(green) == len(arrows) == 3
    for arrow in arrows:  # the arrow runs along the texture's diagonal
        to_world = np.linalg.lstsq(np.column_stack([uv[arrow], np.ones(6)]), quads[arrow, :, :2], rcond=None)[0]
        tail, direction = to_world[2], to_world[0] + to_world[1]
        mark = green[np.abs(green[:, 0] - centres[arrow, 0]).argmin(), :2] - tail
        assert mark @ direction / np.linalg.norm(mark) / np.linalg.norm(direction) > 0.998


def test_vertex_colours(data):
    cube = load_mesh(data / "formats/vertex_colors_cube.obj")
    assert volume(cube) == pytest.approx(1)
    assert len(np.unique(cube.vertex_colours, axis=0)) == 8
    assert centre_colours(load_mesh(data / "formats/float_color_triangle.ply")).tolist() == [[0, 0, 255]]


def test_a_point_cloud_is_refused(data):
    with pytest.raises(MeshError, match=r"point_cloud_pond\.ply: a point cloud \(70,051 points"):
        load_mesh(data / "formats/point_cloud_pond.ply")


@pytest.mark.parametrize("name", ["toys/cakeBirthday.glb", "toys/character/character.glb"])
def test_a_written_glb_keeps_shape_and_colour(data, name):
    mesh = load_mesh(data / name)
    again = mesh_from_glb(mesh_to_glb(mesh))
    order = slice(None) if mesh.face_materials is None else np.argsort(mesh.face_materials, kind="stable")
    assert np.allclose(corners(again), corners(mesh)[order], atol=1e-6)
    assert np.array_equal(centre_colours(again), centre_colours(mesh)[order])


@pytest.mark.parametrize("name", ["gso/SCHOOL_BUS/meshes/model.obj", "gso/Magnifying_Glassassrt/meshes/model.obj"])
def test_a_scan_cut_off_anywhere_is_refused(data, tmp_path, name):
    whole = (data / name).read_bytes()
    for end in np.random.default_rng(0).integers(1, 0.98 * len(whole), 25):
        (tmp_path / "cut.obj").write_bytes(whole[:end].rstrip(b"\n"))
        with pytest.raises(MeshError, match=r"cut\.obj: .*(cut off|point cloud)"):
            load_mesh(tmp_path / "cut.obj", colour=False)
