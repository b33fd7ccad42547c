"""What `keep_meshes` and `harness cache prune` remove, and who may read the cache."""

import pytest
import trimesh

from cuescope import harness
from support.command import harness as command
from support.workbench import Workbench

pytestmark = pytest.mark.usefixtures("in_lab")


def meshes_in_cache(lab, results):
    return [lab.has_file(mesh) for mesh in results["mesh"]]


def test_keep_meshes_leaves_the_equal_bytes_of_another_study(tmp_path):
    lab = Workbench(tmp_path, models=[])
    box, cone = trimesh.creation.box(), trimesh.creation.cone(1, 2)
    theirs = harness.run(lab.file, "theirs", models={"a": lambda *_: box}).results
    lab.edit(keep_meshes=0)
    ours = harness.run(lab.file, "ours", models={"b": lambda *_: box, "c": lambda *_: cone}).results
    assert set(theirs["mesh"]) == set(ours.filter(model="b")["mesh"])
    assert meshes_in_cache(lab, ours) == [True] * 4 + [False] * 4


def test_keep_meshes_removes_what_a_killed_run_made(tmp_path):
    lab = Workbench(tmp_path, objects=[{"procedural": 4}], keep_meshes=0)
    blobs = lab.cache / "store-1" / "blobs"
    assert lab.watched(blobs, 7).returncode < 0
    left = {path.name for path in blobs.glob("*/*")}
    results = harness.run(lab.file, lab.out).results
    assert left & set(results["mesh"])
    assert not any(meshes_in_cache(lab, results))
    assert all(map(lab.has_file, results["image"]))


def test_a_killed_runs_meshes_stay_once_another_study_keeps_them(tmp_path):
    lab = Workbench(tmp_path, objects=[{"procedural": 4}], keep_meshes=0)
    assert lab.watched(lab.cache / "store-1" / "blobs", 7).returncode < 0
    theirs = harness.run(lab.study | {"keep_meshes": 1}, "theirs").results
    before = meshes_in_cache(lab, theirs)
    harness.run(lab.file, lab.out)
    assert meshes_in_cache(lab, theirs) == before


def test_pruning_has_a_dry_run_and_picks_a_model(tmp_path):
    lab = Workbench(tmp_path)
    lab.edit(models=[*lab.study["models"], "inflate"])
    results = harness.run(lab.file, lab.out).results
    assert "inflate (7), mine (7)" in lab.command("cache")  # each has three samples for the check
    assert "nearest is 'mine'" in lab.command("cache", "prune", "--model", "mien", status=2)
    assert "7 results stay" in lab.command("cache", "prune", "--model", "mine")

    planned = lab.command("cache", "prune", "--model", "mine", "--unused", 0, "--dry-run")
    assert "Would remove 7 results" in planned
    assert "Would remove" in lab.command("cache", "prune", "--unused", 0, "--dry-run")
    assert all(meshes_in_cache(lab, results))
    assert lab.command("cache", "prune", "--model", "mine", "--unused", 0) == planned.replace("Would remove", "Removed")
    assert meshes_in_cache(lab, results) == [False] * 4 + [True] * 4

    again = harness.run(lab.file, lab.out)
    assert [str(each) for each in again.changes] == ["the cache lacks finished work: 4 rows will be made again"]
    assert again.work.select("stage", "server", "items").rows() == [("generate", "mine", 4)]


@pytest.mark.parametrize("exists", [False, True])
def test_the_default_cache_is_its_owners_alone(tmp_path, exists):
    folder = tmp_path / "home" / "cuescope"
    if exists:
        folder.mkdir(0o755, parents=True)
    assert str(folder) in command("cache", env={"CUESCOPE_CACHE": "", "XDG_CACHE_HOME": folder.parent}).stdout
    assert folder.stat().st_mode & 0o777 == 0o700
