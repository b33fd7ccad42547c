"""Answers that were made elsewhere count only for the images that their model was given."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import trimesh
from PIL import Image

from cuescope import harness
from cuescope.harness.study.document import read_document
from cuescope.harness.study.plan import open_study
from cuescope.scene import render
from cuescope.scene.errors import InputError
from support.models import write_model
from support.studies import SMALL

pytestmark = pytest.mark.usefixtures("in_lab")
STUDY = SMALL | {"objects": [{"procedural": 2}], "models": [{"name": "theirs", "meshes": "answers"}]}
EDITOR = """
from PIL import Image

class Model:
    def setup(self, setup):
        pass

    def edit(self, image, seed, options, reference=None):
        return Image.new("RGB", image.size, options["paint"])
"""


def answer(inputs="inputs", skip=0):
    """Returns the names of the images that had no answer yet."""
    Path("answers").mkdir(exist_ok=True)
    names = [Path(name).stem for name in pl.read_csv(f"{inputs}/inputs.csv")["image"]]
    new = [name for name in names if not Path(f"answers/{name}.ply").exists()]
    for name in new[skip:]:
        width = 0.5 + np.asarray(Image.open(f"{inputs}/{name}.png")).mean() / 99
        trimesh.creation.box((width, 1, 1)).export(f"answers/{name}.ply")
    return new


def statuses(run):
    return {name: sorted(rows["status"]) for (name,), rows in run.results.group_by("condition")}


def test_a_cue_that_was_never_exported_is_pending_until_it_is_answered():
    harness.export(STUDY, "inputs")
    answer()
    first = harness.run(STUDY, "out")
    grown = STUDY | {"cues": ["silhouette/strong", "continuity/4"]}
    for _ in ("before the export", "before the answers"):
        run = harness.run(grown, "out")
        assert statuses(run) == statuses(first) | {"continuity/4": ["pending"] * 2}
        assert "harness export" in run.results.filter(status="pending")["error"][0]
        assert (run.effects["failed"].sum(), run.folder, run.earlier) == (0, Path("out"), [])
        harness.export(grown, "inputs")
    assert len(answer(skip=1)) == 2
    assert statuses(harness.run(grown, "out"))["continuity/4"] == ["model_error", "ok"]


def test_the_partners_of_a_shape_mix_are_exported_too():
    study = STUDY | {"objects": [{"procedural": 6, "limit": 2}], "cues": ["shape/left_right"]}
    made = harness.export(study, "inputs").made
    answer()
    run = harness.run(study, "out")
    assert made == 2 + run.contributors["partner"].n_unique() > 4
    assert (set(run.results["status"]), set(run.contributors["status"]), len(run.strays)) == ({"ok"}, {"ok"}, 0)


def test_a_larger_export_for_another_model_brings_no_blame():
    grown = STUDY | {"cues": ["silhouette/strong", "continuity/4"]}
    harness.export(grown, "a larger one")
    harness.export(STUDY, "inputs")
    answer()
    assert statuses(harness.run(grown, "out"))["continuity/4"] == ["pending"] * 2


def test_a_data_file_outside_the_limit_blames_nobody_and_strays_are_listed():
    Path("things").mkdir()
    for number in range(3):
        trimesh.creation.cone(1, 1 + number).export(f"things/cone{number}.ply")
    study = STUDY | {"objects": [{"folder": "things", "limit": 2}], "cues": ["occlusion"]}
    harness.export(study, "inputs")
    answer()
    first = harness.run(study, "out")
    for name in "abcdefgh":
        trimesh.creation.box((1, 2, 3)).export(f"things/{name}.ply")
        if list(open_study(study).datasets["things"].objects) == [
            open_study(study).sources["things"][each] for each in first.lock.datasets[0].objects
        ]:
            break
        Path(f"things/{name}.ply").unlink()
    trimesh.creation.box().export("answers/notes.ply")
    run = harness.run(study, "again")
    assert run.lock.datasets[0].pool != first.lock.datasets[0].pool
    assert set(run.results["status"]) == {"ok", "pending"}
    assert set(run.results.filter(status="ok").rows()) < set(first.results.rows())
    assert len(run.strays) == 1 + len(run.results.filter(status="pending"))
    assert str(Path("answers/notes.ply").resolve()) in pl.read_csv("again/strays.csv")["file"]


def test_answers_outlast_an_upgrade_of_the_renderer_that_moves_no_pixel(monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(render, "_MITSUBA", "3.0.0")
        harness.export(STUDY, "inputs")
    answer(skip=1)
    run = harness.run(STUDY, "out")
    assert sorted(run.results["status"]) == ["model_error", "ok", "ok", "ok"]
    assert run.strays.is_empty()
    harness.export(STUDY, "inputs")
    assert len(answer()) == 1


def test_answers_to_an_editors_earlier_image_are_not_matched(tmp_path):
    write_model(tmp_path / "filter", EDITOR, "kind: editor\noptions: {style: x, paint: red}")

    def study(paint):
        editor = {"name": "filter", "folder": "filter", "options": {"paint": paint}}
        return STUDY | {"cues": ["filter/line_art"], "editors": [editor]}

    harness.export(study("red"), "inputs")
    answer()
    assert set(harness.run(study("red"), "red").results["status"]) == {"ok"}
    for out in ("before the export", "after it"):
        run = harness.run(study("blue"), out)
        assert (statuses(run), len(run.strays)) == ({"original": ["ok"] * 2, "filter/line_art": ["pending"] * 2}, 2)
        harness.export(study("blue"), "inputs")
    assert len(answer()) == 2
    assert set(harness.run(study("blue"), "blue").results["status"]) == {"ok"}


def test_with_an_empty_cache_the_manifest_is_found_nearby_or_named(tmp_path, monkeypatch):
    harness.export(STUDY, "inputs")
    answer(skip=1)

    def unanswered(study, out):
        monkeypatch.setenv("CUESCOPE_CACHE", str(tmp_path / f"cache of {out}"))
        return harness.run(study, out).results.filter(pl.col("status") != "ok")["status"].item()

    assert unanswered(STUDY, "nearby") == "model_error"
    shutil.move("inputs", "far/away")
    assert unanswered(STUDY, "lost") == "pending"
    assert unanswered(STUDY | {"models": [STUDY["models"][0] | {"inputs": "far/away"}]}, "named") == "model_error"
    with pytest.raises(InputError, match="no folder of `harness export`"):
        unanswered(STUDY | {"models": [STUDY["models"][0] | {"inputs": "far"}]}, "wrong")


def test_a_folder_that_the_first_release_exported_is_matched_by_its_images():
    """That release wrote no manifest, and named an editor's image without regard to its pixels."""
    shutil.copytree(Path(__file__).with_name("exported_by_0.1.0"), ".", dirs_exist_ok=True)
    study = read_document(Path("study.yaml")).content
    harness.export(study, "today")
    shutil.rmtree("cache/store-1/exports")
    today = {path.name: path.read_bytes() for path in Path("today").glob("*.png")}
    shutil.rmtree("today")
    (edited,) = (path for path in Path("inputs").glob("*.png") if path.name not in today)
    (now,) = (png for name, png in today.items() if not Path("inputs", name).exists())
    answer()
    for png, status in ((now + b"another image", "pending"), (now, "ok")):  # another processor may move a pixel
        edited.write_bytes(png)
        shutil.rmtree("cache/store-1/exports", ignore_errors=True)
        found = statuses(harness.run(study, status))
        assert found == {"original": ["ok"], "occlusion/weak": ["ok"], "filter/line_art": [status]}


def test_an_export_and_a_study_file_past_their_limits_are_refused_before_any_work(monkeypatch):
    with pytest.raises(InputError, match="20,000,000 rows or more; the limit is 10,000,000"):
        harness.export(STUDY | {"objects": [{"procedural": 10}], "views": 1_000_000}, "inputs")
    assert not Path("inputs").exists()
    Path("study.yaml").write_text(f"cues: [{'1, ' * 2_000_000}]")
    monkeypatch.delattr("yaml.compose")  # which takes half a minute
    with pytest.raises(InputError, match="500,000 values"):
        harness.estimate("study.yaml")
