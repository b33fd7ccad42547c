import pytest

from cuescope.base.text import read_text
from cuescope.scene.errors import InputError
from cuescope.scene.files import load_mesh
from cuescope.scene.files.fingerprint import mesh_digest
from support.mesh_files import png

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]
TRIANGLES = {
    "obj": "v 0 0 0\nv 2 0 0\nv 0 3 0\nf 1 2 3\n",
    "off": "OFF\n3 1 0\n0 0 0\n2 0 0\n0 3 0\n3 0 1 2\n",
    "ply": "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    "element face 1\nproperty list uchar int vertex_indices\nend_header\n0 0 0\n2 0 0\n0 3 0\n3 0 1 2\n",
}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    (tmp_path / "a").write_text("é: 椅子\nb\n", encoding, newline=line_end)
    assert read_text(tmp_path / "a") == "é: 椅子\nb\n"


def test_text_that_cannot_be_read_is_refused_with_its_cause(tmp_path):
    with pytest.raises(InputError, match="a cannot be read: No such file"):
        read_text(path := tmp_path / "a")
    path.write_text("café", "latin-1")
    with pytest.raises(InputError, match="a is not UTF-8"):
        read_text(path)
    with pytest.raises(InputError, match="a is larger than"):
        read_text(path, most_bytes=3)
    assert read_text(path, most_bytes=4, errors="replace") == "caf\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kind", TRIANGLES)
def test_a_mesh_reads_the_same_in_any_encoding(tmp_path, kind, encoding):
    (path := tmp_path / f"a.{kind}").write_text(TRIANGLES[kind], encoding, newline="\r\n")
    mesh = load_mesh(path)
    assert mesh.vertices[mesh.faces].tolist() == [[[0, 0, 0], [2, 0, 0], [0, 3, 0]]]


def test_the_texture_of_a_utf_16_obj_is_read_and_hashed(tmp_path):
    obj = "mtllib é.mtl\nusemtl m\nvt 0 0\n" + TRIANGLES["obj"].replace("1 2 3", "1/1 2/1 3/1")
    (path := tmp_path / "a.obj").write_text(obj, "utf-16")
    (tmp_path / "é.mtl").write_text("newmtl m\nmap_Kd skin.png\n", "utf-16")
    digests = set()
    for colour in ((1, 2, 3), (4, 5, 6)):
        (tmp_path / "skin.png").write_bytes(png(colour))
        assert tuple(load_mesh(path).materials[0].texture[0, 0]) == colour
        digests.add(mesh_digest(path))
    assert len(digests) == 2
