import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuescope.scene.errors import MeshError
from cuescope.scene.files import load_mesh, parsing
from cuescope.scene.files.parsing import triangulated
from cuescope.scene.mesh import Mesh
from support.mesh_files import area, area_vectors, corners, gso_files, png, write_files

POINTS = "v 0 0 0\nv 2 0 0\nv 2 1 0\nv 0 1 0\n"
UV = "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
QUAD = f"mtllib a.mtl\n{POINTS}{UV}vn 0 0 1\nusemtl red\nf 1/1/1 2/2/1 3/3/1 4/4/1\n"
LIBRARY = "newmtl other\nKd 0 1 0\nnewmtl red\nKd 0.2 0.2 0.2\nmap_Kd red.png\n"


def load(folder, obj, files=None, **options):
    return load_mesh(write_files(folder, {"a.obj": obj} | (files or {})) / "a.obj", **options)


SAVED_AS = {
    "plain": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs and indents": lambda text: text.replace(" ", " \t").replace("\n", " \n\n  "),
    "comments": lambda text: "# é v 9 9 9 \\\n" + text.replace("0\n", "0 # note\n"),
    "continued": lambda text: text.replace("2/2/1 ", "2/2/1 \\\n"),
    "no last line break": str.rstrip,
    "negative": lambda text: text.replace("1/1/1 2/2/1 3/3/1 4/4/1", "-4/-4/-1 -3/-3/-1 -2/-2/-1 -1/-1/-1"),
    "exponents and weights": lambda text: text.replace("v 2 1 0", "v +2E0 10e-1 -0. 1").replace("vt 1 1", "vt 1 1 0"),
    "lines and groups": lambda text: text.replace("vn 0", "o x\ng y\ns off\nl 1 2\nvp 0.5\nvn 0"),
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_a_textured_quad_however_it_was_saved(tmp_path, style):
    mesh = load(tmp_path, SAVED_AS[style](QUAD), {"a.mtl": SAVED_AS[style](LIBRARY), "red.png": png((255, 0, 0))})
    assert area_vectors(mesh).tolist() == [[0, 0, 1], [0, 0, 1]]
    assert np.array_equal(mesh.uv, mesh.vertices[:, :2] * [0.5, -1] + [0, 1])
    (material,) = mesh.materials
    assert material.colour == (1, 1, 1)
    assert material.texture[0, 0].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("my café.png", "my café.png"),
        ("caf\u00e9.png", "cafe\u0301.png"),
        ("Maps\\RED.PNG", "maps/red.png"),
        ("C:\\Users\\someone\\red.png", "textures/red.png"),
        ("-bm 0.5 -blendu on 1 red.png", "1 red.png"),
    ],
)
def test_textures_named_on_other_machines(tmp_path, written, stored):
    mesh = load(tmp_path, QUAD, {"a.mtl": f"newmtl red\nmap_Kd {written}\n", stored: png((9, 8, 7))})
    assert mesh.materials[0].texture[0, 0].tolist() == [9, 8, 7]


def test_texture_options(tmp_path):
    files = {"a.mtl": "newmtl red\nmap_Kd -s 2 3 1 -o 0.5 0 -clamp on red.png\n", "red.png": png((9, 8, 7))}
    mesh = load(tmp_path, QUAD, files)
    assert np.allclose(mesh.uv, mesh.vertices[:, :2] * [1, -3] + [0.5, 1])
    assert mesh.materials[0].wrap == ("clamp", "clamp")


@pytest.mark.parametrize("lost", ["materials/textures/texture.png", "meshes/model.mtl"])
def test_a_missing_texture_matters_only_for_colour(tmp_path, lost):
    (write_files(tmp_path, gso_files()) / lost).unlink()
    assert len(load_mesh(tmp_path / "meshes/model.obj", colour=False).faces) == 4
    with pytest.raises(MeshError, match=f"model.obj: .*{lost.split('/')[-1]}.* missing"):
        load_mesh(tmp_path / "meshes/model.obj")


@pytest.mark.parametrize("block", [8, 2**20])
def test_materials_and_relative_indices_across_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr(parsing, "_BLOCK_BYTES", block)
    parts = [
        f"v 0 0 {z}\nv 1 0 {z}\nv 1 1 {z}\nv 0 1 {z}\nusemtl {name}\nf -4 -3 -2 -1\n" for z, name in enumerate("aba")
    ]
    mesh = load(tmp_path, "mtllib a.mtl\n" + "".join(parts), {"a.mtl": "newmtl a\nKd 1 0 0\nnewmtl b\nKd 0 0 1\n"})
    assert corners(mesh)[:, 0, 2].tolist() == [0, 0, 1, 1, 2, 2]
    assert [mesh.materials[index].colour[0] for index in mesh.face_materials] == [1, 1, 0, 0, 1, 1]


def test_corners_of_every_form_and_a_seam(tmp_path):
    mesh = load(tmp_path, f"{POINTS}{UV}vn 0 0 -1\nf 1/2 2/2 3/2\nf 1/4/1 3/4/1 4/4/1\nf 1//1 2//1 4//1\nf 2 3 4\n")
    assert mesh.uv[mesh.faces[:2]].tolist() == [[[1, 1]] * 3, [[0, 0]] * 3]
    assert mesh.normals[mesh.faces][:, 0, 2].tolist() == [1, -1, -1, 1]


@given(st.lists(st.floats(0.2, 3), min_size=4, max_size=14), st.integers(0, 1000))
def test_concave_polygons_are_covered_exactly(radii, seed):
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    x, y = radii * np.cos(angles), radii * np.sin(angles)
    frame = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))[0]
    vertices = np.column_stack([x, y, 0 * x]) @ frame + 5
    mesh = Mesh(vertices, triangulated(vertices, np.arange(len(x)), np.array([len(x)])))
    assert area(mesh) == pytest.approx((x * np.roll(y, -1) - y * np.roll(x, -1)).sum() / 2)
    assert (area_vectors(mesh) @ np.cross(frame[0], frame[1]) > -1e-9).all()


@pytest.mark.parametrize(
    ("obj", "cause"),
    [
        ("", "empty"),
        ("# nothing\n", "empty"),
        (POINTS, "point cloud"),
        (POINTS + "f 1 2 5\n", "beyond the 4"),
        (POINTS + "f 0 1 2\n", "beyond the 4"),
        (POINTS + "f 1 2 4294967299\n", "beyond the 4"),
        (POINTS + "f 1 2 3\nf 1 2\n", "fewer than three"),
        (POINTS + "f 1 2 3", "no line break"),
        ("# Faces: 2\n" + POINTS + "f 1 2 3\n", "states 2 faces"),
        (POINTS + UV + "f 1/1 2/2 3/9\n", "texture coordinate"),
        (POINTS + "f 1 1 2\n", "zero area"),
        (POINTS.replace("2 1 0", "2 nan 0") + "f 1 2 3 4\n", "1 of its vertices are NaN"),
        (POINTS.replace("2 1 0", "2,5 1 0") + "f 1 2 3\n", "'2,5' stands where a number should"),
        (POINTS.replace("2 1 0", "2 1") + "f 1 2 3\n", "too few numbers"),
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_bad_files_name_file_and_cause(tmp_path, obj, cause):
    with pytest.raises(MeshError, match=f"a.obj: .*{cause}"):
        load(tmp_path, obj)
