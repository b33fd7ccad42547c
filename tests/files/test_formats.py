"""PLY, STL and OFF, and what all formats share."""

import struct

import numpy as np
import pytest
import trimesh

from cuescope.scene.colour import to_linear, to_srgb_bytes
from cuescope.scene.errors import InputError, MeshError
from cuescope.scene.files import load_mesh, mesh_from_memory
from support.mesh_files import TRIANGLE, Gltf, area, corners, png, volume, write_files

COLOURS = np.uint8([[255, 128, 0], [10, 60, 200], [1, 1, 1]])
XYZ = "property float x\nproperty float y\nproperty float z\n"
HOUSE = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (0, 2, 0), (1, 3, 0)]


def load(folder, name, data, **options):
    return load_mesh(write_files(folder, {name: data}) / name, **options)


def test_one_coloured_mesh_in_every_format(tmp_path):
    source = trimesh.Trimesh(TRIANGLE, [[0, 1, 2]], vertex_colors=COLOURS)
    document = Gltf()
    document.primitive["attributes"]["COLOR_0"] = document.accessor(to_linear(COLOURS / 255))
    rows = "".join(
        " ".join(map(str, [*point, *colour])) + "\n" for point, colour in zip(TRIANGLE, COLOURS, strict=True)
    )
    files = {
        "a.obj": source.export(file_type="obj"),
        "bytes.obj": "".join(f"v {row}\n" for row in rows.splitlines()) + "f 1 2 3\n",
        "a.PLY": source.export(file_type="ply"),
        "text.ply": source.export(file_type="ply", encoding="ascii").replace(b"\n", b"\r\n"),
        "a.off": f"COFF\n3 1 0\n{rows}3 0 1 2",
        "a.glb": document.glb(),
    }
    for mesh in [mesh_from_memory(source), *(load(tmp_path, name, data) for name, data in files.items())]:
        assert np.array_equal(to_srgb_bytes(mesh.vertex_colours), COLOURS)
        assert not mesh.materials


@pytest.mark.parametrize("kind", ["stl", "stl_ascii", "off", "ply", "obj", "glb"])
def test_bare_meshes_and_their_cut_off_files(tmp_path, kind):
    sphere = trimesh.creation.icosphere(2)
    data, name = sphere.export(file_type=kind), f"a.{kind[:3]}"
    mesh = load(tmp_path, name, data)
    assert np.allclose(corners(mesh), sphere.triangles, atol=1e-6)
    assert not mesh.has_colour
    with pytest.raises(MeshError, match=f"{name}: .*cut off"):
        load(tmp_path, name, data[: len(data) * 2 // 3].rstrip())


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_with_mixed_polygons_and_face_colours(tmp_path, encoding):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex 5\n{XYZ}element face 2\nproperty list uchar int vertex_index\n"
    )
    header += "property uchar red\nproperty uchar green\nproperty uchar blue\nend_header\n"
    values = [*np.ravel(HOUSE), 3, 3, 2, 4, 255, 0, 0, 4, 0, 1, 2, 3, 0, 0, 255]
    packed = struct.pack((">" if "big" in encoding else "<") + "15fB3i3BB4i3B", *values)
    mesh = load(
        tmp_path, "a.ply", header.encode() + (" ".join(map(str, values)).encode() if encoding == "ascii" else packed)
    )
    assert area(mesh) == 5
    assert mesh.vertex_colours[mesh.faces[:, 0]].tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]


def test_ply_with_a_texture(tmp_path):
    text = f"ply\nformat ascii 1.0\ncomment TextureFile my map.png\nelement vertex 3\n{XYZ}element face 1\n"
    text += "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    text += "0 0 0\n1 0 0\n0 1 0\n3 0 1 2 6 0 0 1 0 0 0.25\n"
    with pytest.raises(MeshError, match=r"'my map\.png' is named in a\.ply, but is missing"):
        load(tmp_path, "a.ply", text)
    mesh = load(write_files(tmp_path, {"my map.png": png((7, 8, 9))}), "a.ply", text)
    assert mesh.uv.tolist() == [[0, 1], [1, 1], [0, 0.75]]
    assert mesh.materials[0].texture[0, 0].tolist() == [7, 8, 9]


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_the_up_axis_becomes_y_without_a_mirror(tmp_path, up):
    box = trimesh.creation.box()
    box.apply_translation(np.eye(3)["xyz".index(up[-1])] * (-5 if "-" in up else 5))
    mesh = load(tmp_path, "a.stl", box.export(file_type="stl"), up=up)
    assert np.allclose((mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2, [0, 5, 0])
    assert volume(mesh) == pytest.approx(1)


def test_refusals(tmp_path):
    with (tmp_path / "huge.obj").open("wb") as file:
        file.truncate(2**30 + 1)
    with (tmp_path / "line.obj").open("wb") as file:
        file.truncate(2**26)
    many = f"ply\nformat ascii 1.0\nelement vertex 3\n{XYZ}element face 10000001\nend_header\n"
    write_files(tmp_path, {"a.fbx": "x", "many.ply": many, "page.glb": "<!DOCTYPE html>", "folder.obj/a": "x"})
    causes = {
        "huge.obj": "limit is 1,073,741,824",
        "line.obj": "bytes in one line",
        "many.ply": "limit is 10,000,000",
        "a.fbx": "unknown mesh format '.fbx'",
        "page.glb": "not a glTF file",
        "folder.obj": "not a file",
        "absent.glb": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(MeshError, match=f"{name}: .*{cause}"):
            load_mesh(tmp_path / name)
    with pytest.raises(InputError, match="unknown up axis 'w'"):
        load_mesh(tmp_path / "a.fbx", up="w")
    with pytest.raises(MeshError, match="point cloud"):
        mesh_from_memory(trimesh.PointCloud(TRIANGLE))


def test_a_trimesh_scene_is_flattened():
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box(), transform=np.diag([-2.0, 1, 1, 1]))
    scene.add_geometry(trimesh.creation.box(), transform=trimesh.transformations.translation_matrix([9, 0, 0]))
    mesh = mesh_from_memory(scene)
    assert (volume(mesh), mesh.vertices[:, 0].max()) == pytest.approx((3, 9.5))
