"""Files that change, or are away, between the plan of a run and its workers' reading of them."""

import shutil
from functools import partial

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image

from cuescope import harness
from cuescope.base.digest import FileChangedError, as_planned
from cuescope.scene.files import load_mesh
from cuescope.scene.files.fingerprint import mesh_digest
from support.studies import SMALL


def paint(path, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(1, 256, (8, 16, 3), np.uint8)
    cv2.imwrite(str(path), pixels.astype(np.float32)) if path.suffix == ".hdr" else Image.fromarray(pixels).save(path)


def textured(path, seed):
    paint(path.with_suffix(".png"), seed)
    path.with_suffix(".mtl").write_text(f"newmtl a\nKd 1 1 1\nmap_Kd {path.stem}.png\n")
    box = trimesh.creation.box((1, 1 + seed / 4, 2))
    lines = [f"mtllib {path.stem}.mtl", "usemtl a", "vt 0 0", "vt 1 0", "vt 0 1"]
    lines += [f"v {x} {y} {z}" for x, y, z in box.vertices] + [f"f {a}/1 {b}/2 {c}/3" for a, b, c in box.faces + 1]
    path.write_text("\n".join(lines))


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """The data, the study, and its results when nothing disturbs it."""
    folder = tmp_path_factory.mktemp("world")
    for name in ("lights/sky.hdr", "photos/wood.png", "styles/ink_wash/ink.png"):
        paint(folder / name, 0)
    for seed, name in enumerate(("chosen", "other", "third")):
        textured(folder / f"objects/{name}.obj", seed)
    study = SMALL | {
        "objects": [{"folder": str(folder / "objects"), "only": ["chosen"]}],
        "lighting": str(folder / "lights"),
        "textures": str(folder / "photos"),
        "cues": ["texture/photo", "occlusion/medium", "shape/left_right"],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUESCOPE_CACHE", str(folder / "cache"))
        return folder, study, harness.run(study, folder / "out", workers=1).results


def disturbed(study, out, paths, change):
    """The results of a run during which the files are changed, and those of the next, with the files put back."""
    saved = {path: path.read_bytes() for path in paths}
    waiting = list(paths)

    def once_planned(progress):
        while waiting:
            change(waiting.pop())

    try:
        first = harness.run(study, out, workers=1, on_progress=once_planned).results
    finally:
        for path, data in saved.items():
            path.write_bytes(data)
    assert set(first["status"]) <= {"ok", "pending"}
    assert all("has changed or gone since the study began" in each for each in first.filter(status="pending")["error"])
    return first, harness.run(study, out, workers=1).results


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path / "cache"))


def remove(path):
    path.unlink()


@pytest.mark.parametrize(
    ("names", "change", "unharmed"),
    [
        (["lights/sky.hdr"], partial(paint, seed=1), set()),
        (["photos/wood.png"], partial(paint, seed=1), {"original", "occlusion/medium", "shape/left_right"}),
        (["objects/chosen.obj"], remove, set()),
        (["objects/chosen.png"], partial(paint, seed=9), set()),
        (["objects/other.obj", "objects/third.mtl"], remove, {"original", "texture/photo"}),
    ],
    ids=["light", "photo", "object", "side file", "occluders and partners"],
)
def test_only_the_rows_that_need_the_file_wait_and_the_next_run_is_right(world, tmp_path, names, change, unharmed):
    folder, study, right = world
    first, second = disturbed(study, tmp_path / "out", [folder / name for name in names], change)
    assert set(first.filter(status="ok")["condition"]) == unharmed
    assert second.equals(right)


def test_a_style_exemplar(world, tmp_path):
    from cuescope.perturb import Library, edit_request, load_styles, resolve_conditions
    from cuescope.perturb.shot import ImageSettings
    from cuescope.scene.datasets import DatasetEntry, open_dataset
    from cuescope.scene.render.lighting import light_sources

    styles = shutil.copytree(world[0] / "styles", tmp_path / "styles")
    shot = ImageSettings().shot(open_dataset(DatasetEntry(procedural=1), 0).objects[0], 0, light_sources(None))
    step, image = resolve_conditions(["style/ink_wash"])[1].steps[-1], np.full((8, 8, 4), 255, np.uint8)
    request = partial(edit_request, step, image, shot, Library(styles=load_styles(styles)))
    assert request().reference.shape == (8, 16, 4)
    paint(styles / "ink_wash/ink.png", 1)
    with pytest.raises(FileChangedError, match=r"ink\.png"):
        request()


def test_an_answer(tmp_path):
    study = SMALL | {"objects": [{"procedural": 1}], "cues": []}
    harness.export(study, tmp_path / "inputs", workers=1)
    (answers := tmp_path / "answers").mkdir()
    trimesh.creation.box().export(answer := answers / f"{next((tmp_path / 'inputs').glob('*.png')).stem}.glb")
    study["models"] = [{"name": "elsewhere", "meshes": str(answers)}]
    first, second = disturbed(study, tmp_path / "out", [answer], trimesh.creation.icosphere(1).export)
    assert first["status"].to_list() == ["pending"]
    shutil.rmtree(tmp_path / "cache")
    assert second.equals(harness.run(study, tmp_path / "again", workers=1).results)


@pytest.mark.parametrize("suffix", [".obj", ".mtl", ".png"])
@pytest.mark.parametrize("change", [remove, lambda path: path.write_bytes(path.read_bytes() + b"\n")])
def test_a_change_that_begins_after_the_hash_is_taken_is_noticed_by_the_read_itself(tmp_path, suffix, change):
    textured(path := tmp_path / "a.obj", 0)
    with as_planned(path, mesh_digest(path), partial(mesh_digest, path)):
        load_mesh(path)
        change(path.with_suffix(suffix))
        with pytest.raises(FileChangedError):
            load_mesh(path)
