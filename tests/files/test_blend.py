import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from cuescope.scene.base_colour import base_colour
from cuescope.scene.datasets import DatasetEntry, open_dataset
from cuescope.scene.errors import MeshError, PrerequisiteError
from cuescope.scene.files import load_mesh
from cuescope.scene.render.blender import BlenderError, require_blender, run_script
from support import mesh_files
from support.mesh_files import area, corners, png, volume, write_files

ROW = "toys/row/row_000"


@pytest.fixture(scope="module")
def blends(blender, tmp_path_factory):
    folder = tmp_path_factory.mktemp("blénd files")
    run_script(Path(mesh_files.__file__).with_name("make_blends.py"), folder)
    return write_files(folder, {f"{ROW}/maps/skin.png": png((10, 20, 30))})


def around(mesh, x, reach=0.9):
    near = np.abs(corners(mesh)[..., 0].mean(axis=1) - x) < reach
    return replace(mesh, faces=mesh.faces[near], face_materials=mesh.face_materials[near])


def colours(mesh):
    weights = np.full((len(mesh.faces), 2), (0.1, 0.2), np.float32)
    return set(map(tuple, base_colour(mesh, np.arange(len(mesh.faces), dtype=np.int32), weights).tolist()))


def test_a_toy_is_read_as_blender_would_render_it(blends):
    mesh = load_mesh(blends / ROW / "row_000.blend")
    assert (mesh.vertices[:, 0].min(), np.ptp(mesh.vertices[:, 1])) == pytest.approx((-0.5, 9))
    assert colours(around(mesh, 0)) == {(255, 0, 0)}
    assert colours(around(mesh, 2)) == {(0, 255, 0)}
    assert colours(around(mesh, 4)) == {(10, 20, 30)}
    assert colours(around(mesh, 6)) == {(255, 0, 0), (0, 0, 255)}
    assert (volume(around(mesh, 8.5, 1.5)), volume(around(mesh, 12))) == pytest.approx((2, 1))
    assert area(around(mesh, 14)) == pytest.approx(np.pi / 4, rel=0.01)


def test_toys4k_opens_upright_and_is_converted_once_wherever_it_lies(blends, tmp_path, monkeypatch):
    (toy,) = open_dataset(DatasetEntry(folder=blends / "toys"), 0).objects
    assert (toy.name, toy.category, toy.scanned) == ("row_000", "row", False)
    mesh = toy.load()
    assert np.ptp(mesh.vertices, axis=0).argsort().tolist() == [2, 1, 0]
    monkeypatch.delattr("cuescope.scene.render.blender.run_script")
    (copy,) = open_dataset(DatasetEntry(folder=shutil.copytree(blends / "toys", tmp_path / "a"), up="z"), 0).objects
    assert np.array_equal(copy.load().vertices, mesh.vertices)


def test_an_edited_or_missing_texture_is_noticed(blends, tmp_path):
    folder = write_files(shutil.copytree(blends / ROW, tmp_path / "a"), {"maps/skin.png": png((30, 20, 10))})
    assert colours(around(load_mesh(folder / "row_000.blend"), 4)) == {(30, 20, 10)}
    shutil.rmtree(folder / "maps")
    with pytest.raises(MeshError, match=r"skin\.png' is missing"):
        load_mesh(folder / "row_000.blend")
    assert not load_mesh(folder / "row_000.blend", colour=False).has_colour


def test_scripts_and_drivers_in_a_file_do_not_run(blends):
    assert (blends / "script ran when allowed").exists()
    assert len(load_mesh(blends / "scripted.blend").faces) == 12
    assert not (blends / "script ran").exists()


def test_a_cut_off_file_is_an_error(blends, tmp_path):
    for name in ("scripted.blend", f"{ROW}/row_000.blend"):
        whole = (blends / name).read_bytes()
        with pytest.raises(MeshError, match=r"cut\.blend: "):
            load_mesh(write_files(tmp_path, {"cut.blend": whole[: len(whole) // 2]}) / "cut.blend")


def test_a_real_file_matches_the_export_beside_it(blender, data):
    ours, theirs = (load_mesh(data / "formats/blend_mob" / name) for name in ("mob.blend", "mob.glb"))
    assert len(ours.faces) == 2020
    assert KDTree(theirs.vertices).query(ours.vertices)[0].max() < 1e-5
    assert colours(ours) == colours(theirs)


def test_a_script_that_fails_or_hangs(blender, tmp_path):
    write_files(tmp_path, {"fails.py": "raise ValueError('the cause')", "hangs.py": "import time; time.sleep(60)"})
    with pytest.raises(BlenderError, match="the cause"):
        run_script(tmp_path / "fails.py")
    with pytest.raises(BlenderError, match="did not finish"):
        run_script(tmp_path / "hangs.py", timeout=0.2)


def test_an_install_that_cannot_be_made_says_so_and_is_not_taken_for_done(tmp_path, monkeypatch):
    monkeypatch.setenv("CUESCOPE_BLENDER", str(tmp_path))
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setattr("cuescope.scene.render.blender.BPY_VERSION", "0.0.0")
    monkeypatch.setattr("cuescope.scene.render.blender._PYTHON_VERSION", "{}.{}".format(*sys.version_info))
    for _ in range(2):
        with pytest.raises(PrerequisiteError, match="could not be installed"):
            require_blender()
