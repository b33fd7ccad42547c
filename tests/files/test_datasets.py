import os
import pickle
import shutil
from collections import Counter

import numpy as np
import pytest
import trimesh
from pydantic import ValidationError

from cuescope.base.digest import FileChangedError
from cuescope.scene.colour import to_srgb_bytes
from cuescope.scene.datasets import PROCEDURAL_KINDS, DatasetEntry, open_dataset
from cuescope.scene.datasets.selection import is_trivial
from cuescope.scene.errors import InputError, MeshError
from cuescope.scene.files import find_meshes, fingerprint, mesh_from_memory
from support.mesh_files import Gltf, area, area_vectors, corners, gso_files, png, volume, write_files

BARE = "v 0 0 0\nv 1 0 0\nv 0 5 0\nf 1 2 3\n"


def opened(seed=0, **entry):
    return open_dataset(DatasetEntry(**entry), seed)


def names(objects):
    return [source.name for source in objects]


@pytest.fixture
def toys(tmp_path):
    counts = {"cat": 8, "cup": 3, "hat": 1}
    paths = [f"{kind}/{kind}_{n:03}/mesh.obj" for kind, count in counts.items() for n in range(count)]
    return write_files(tmp_path / "toys", dict.fromkeys(paths, BARE))


def test_names_in_every_layout(tmp_path):
    layout = {
        "Mug/meshes/model.obj": "Mug",
        "cat/cat_001/cat_001.blend": "cat_001",
        "cat/cat_002/mesh.obj": "cat_002",
        "cafe\u0301 1.10.GLB": "caf\u00e9 1.10",
        "deep/er/vase.ply": "vase",
        "model.stl": "model",
    }
    write_files(tmp_path, dict.fromkeys([*layout, "._a.glb", "__MACOSX/b.glb", ".git/c.glb", "cat/old.blend1"], "x"))
    (tmp_path / "deep/er/loop").symlink_to(tmp_path)
    assert find_meshes(tmp_path) == {name: tmp_path / path for path, name in layout.items()}
    assert list(find_meshes(tmp_path / "Mug")) == ["Mug"]


@pytest.mark.parametrize(
    ("files", "cause"),
    [(["a.obj", "b/a.glb"], "both named 'a'"), (["a\\..\\b.obj"], "cannot be a name"), (["a.txt"], "holds no meshes")],
)
def test_bad_folders(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        opened(folder=write_files(tmp_path, dict.fromkeys(files, BARE)))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({}, "exactly one"),
        ({"procedural": 1, "zeroverse": 1}, "exactly one"),
        ({"procedural": "0"}, "from 1 to"),
        ({"procedural": 1, "up": "z"}, "goes with `folder`"),
        ({"procedural": 1, "name": "../x"}, "cannot be a name"),
        ({"procedural": ["mugg"]}, "nearest is 'mug'"),
        ({"procedural": 2, "only": "chiar"}, "nearest is 'chair'"),
        ({"procedural": 1, "exclude": "mug"}, "leaves no objects"),
        ({"zeroverse": 1, "per_category": 1}, "needs categories"),
        ({"folder": "no such place"}, "does not exist"),
    ],
)
def test_bad_entries(entry, cause):
    with pytest.raises((InputError, ValidationError), match=cause):
        opened(**entry)


def test_defaults_suit_scans_and_other_files(tmp_path):
    write_files(tmp_path / "scan", gso_files(category="Shoe"))
    bare, scan = opened(folder=write_files(tmp_path, {"bare.obj": BARE})).pool
    assert (scan.scanned, scan.category, bare.scanned, bare.category) == (True, "Shoe", False, None)
    for mesh in (bare.load(), scan.load()):
        assert np.ptp(mesh.vertices, axis=0).argmax() == 1
        assert np.linalg.norm(mesh.vertices, axis=1).max() == pytest.approx(1)
    assert to_srgb_bytes(bare.load().materials[0].colour).tolist() == [128] * 3
    turned = opened(folder=tmp_path, up="Z").pool[0]
    assert np.ptp(turned.load().vertices, axis=0).argmax() == 2
    assert turned.digest != bare.digest


@pytest.mark.parametrize("edited", [*gso_files(), "meshes/texture.png"])
def test_the_digest_follows_contents_and_not_place_or_time(tmp_path, monkeypatch, edited):
    monkeypatch.setattr(fingerprint, "_SETTLED_NANOSECONDS", -1)
    folder = write_files(tmp_path / "a/scan", gso_files())
    (source,) = opened(folder=folder).pool
    assert source.digest == opened(folder=shutil.copytree(folder, tmp_path / "b/other")).pool[0].digest
    path, before = folder / edited, (folder / "meshes/model.obj").stat()
    if edited.endswith(".png"):
        path.write_bytes(png((1, 2, 3)))
    else:
        path.write_bytes(path.read_bytes().replace(b" ", b"\t"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert opened(folder=folder).pool[0].digest != source.digest
    with pytest.raises(FileChangedError, match="changed or gone since the study began"):
        pickle.loads(pickle.dumps(source)).load()


def test_a_glbs_outside_texture_is_in_its_digest_and_a_broken_file_fails_only_on_loading(tmp_path):
    write_files(tmp_path, {"a.glb": Gltf().textured("t.png").glb(), "t.png": png((0, 0, 0)), "b.glb": "glTF, not"})
    before = [source.digest for source in opened(folder=tmp_path).pool]
    whole, broken = opened(folder=write_files(tmp_path, {"t.png": png((0, 0, 1))})).pool
    assert (whole.digest != before[0], broken.digest) == (True, before[1])
    with pytest.raises(MeshError, match=r"b\.glb"):
        broken.load()


def test_draws_are_seeded_and_nested(toys):
    everything = names(opened(folder=toys).objects)
    small = opened(folder=toys, limit=4)
    assert (names(small.objects), names(small.pool)) == (everything[:4], sorted(everything))
    assert names(opened(1, folder=toys).objects) != everything
    assert names(open_dataset(DatasetEntry(folder=toys, seed=0), 1).objects) == everything
    shutil.rmtree(toys / "hat")
    assert names(opened(folder=toys).objects) == [name for name in everything if name != "hat_000"]


def test_caps_lists_and_exclusions(toys):
    capped = opened(folder=toys, per_category=2)
    assert Counter(source.category for source in capped.objects) == {"cat": 2, "cup": 2, "hat": 1}
    assert opened(folder=toys, per_category=2, limit=3).objects == capped.objects[:3]
    listing = write_files(toys, {"list.txt": "\ufeffcup_001 \r\n# a note\r\n\r\nhat_000"}) / "list.txt"
    listed = opened(folder=toys, only_from=listing, exclude=["cat_000"])
    assert (sorted(names(listed.objects)), len(listed.pool)) == (["cup_001", "hat_000"], 11)


def test_trivial_shapes(tmp_path):
    make = trimesh.creation
    sheet = trimesh.Trimesh([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], [[0, 1, 2], [1, 3, 2]])
    for shape in (make.box((3, 0.2, 1)), make.icosphere(), make.cylinder(1, 3), sheet):
        assert is_trivial(mesh_from_memory(shape))
    assert not is_trivial(mesh_from_memory(make.annulus(0.8, 1, 0.01)))
    make.box().export(tmp_path / "box.stl")
    make.torus(1, 0.3).export(tmp_path / "ring.stl")
    for _ in range(2):
        assert names(opened(folder=tmp_path, drop_trivial=True).objects) == ["ring"]
    assert len(opened(procedural=12, drop_trivial=True).objects) == 12


def assert_sound_solid(mesh):
    assert np.linalg.norm(mesh.vertices, axis=1).max() == pytest.approx(1)
    assert np.allclose(area_vectors(mesh).sum(axis=0), 0, atol=1e-6)  # closed
    assert volume(mesh) > 0.005
    assert np.einsum("fi,fci->", area_vectors(mesh), mesh.normals[mesh.faces]) / 3 > 0.9 * area(mesh)
    assert all(material.texture.std() > 0 for material in mesh.materials)


def test_procedural_objects_are_sound_and_all_differ():
    objects = opened(procedural="36").objects
    assert names(objects)[:13] == [*PROCEDURAL_KINDS, "mug_2"]
    meshes = [source.load() for source in objects]
    for mesh in meshes:
        assert_sound_solid(mesh)
    assert len({round(volume(mesh), 9) for mesh in meshes}) == len({source.digest for source in objects}) == 36
    chosen = opened(5, procedural=["snail_3", "mug"])
    assert (chosen.objects, len(chosen.pool)) == ((objects[31], objects[0]), 13)
    assert np.array_equal(corners(chosen.objects[0].load()), corners(meshes[31]))


def test_zeroverse_shapes_are_sound_and_photos_change_only_their_colour(tmp_path):
    objects = opened(zeroverse=30).objects
    meshes = [source.load() for source in objects]
    for mesh in meshes:
        assert_sound_solid(mesh)
    assert len({round(volume(mesh), 9) for mesh in meshes}) == 30
    painted = opened(7, zeroverse=5, textures=write_files(tmp_path, {"a.png": png((1, 2, 3))})).objects
    for source, plain, mesh in zip(painted, objects, meshes, strict=False):
        assert source.digest != plain.digest
        assert np.array_equal(corners(source.load()), corners(mesh))
        assert all(material.texture[0, 0].tolist() == [1, 2, 3] for material in source.load().materials)
