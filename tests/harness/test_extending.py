"""A stage, and a source, that the package has never heard of. Each is one file in support/."""

import pytest
import trimesh

from cuescope import harness
from cuescope.scene.errors import InputError
from support.new_source import FixedShape
from support.new_stage import Extrude, Extruder
from support.studies import SMALL

STUDY = SMALL | {"models": []}


def items(work):
    return dict(work.select("stage", "items").rows())


def test_a_new_stage_is_estimated_run_cached_versioned_and_blamed(tmp_path, monkeypatch):
    def run(depth):
        return harness.run(STUDY, tmp_path, models={"box": Extruder(depth)}, workers=1)

    assert items(harness.estimate(STUDY, models={"box": Extruder(0.5)}).work)["extrude"] == 6
    first = run(0.5)
    assert (items(first.work)["extrude"], set(first.results["status"])) == (6, {"ok"})
    assert (first.effects.filter(metric="chamfer")["effect"] != 0).item()
    assert items(run(0.5).work) == {}
    monkeypatch.setattr(Extrude, "version", 2)
    assert items(run(0.5).work) == {"extrude": 6}

    raised = run(0).results
    assert raised.select("status", "error").unique().rows() == [
        ("model_error", "ZeroDivisionError: float division by zero")
    ]
    one_row = STUDY | {"objects": [{"procedural": 1}], "cues": []}
    crashed = harness.run(one_row, tmp_path / ".crash", models={"box": Extruder(-1)}).results
    assert (crashed["status"].item(), "died" in crashed["error"].item()) == ("model_error", True)


def test_a_new_source_is_checked_locked_and_scored_beside_the_studys_own(tmp_path):
    path, out = tmp_path / "shape.ply", tmp_path / "out"
    with pytest.raises(InputError, match="is not there"):
        harness.run(SMALL, out, models={"fixed": FixedShape(path)})
    runs = []
    for shape in (trimesh.creation.icosphere(), trimesh.creation.cone(1, 3)):
        shape.export(path)
        runs.append(harness.run(SMALL, out, models={"fixed": FixedShape(path)}, workers=1))
    ball, cone = (run.results.filter(model="fixed") for run in runs)
    assert ball.select("condition", "status").rows() == [("original", "ok")] * 3
    assert (ball["chamfer"] != cone["chamfer"]).all()
    assert items(runs[1].work) == {"shape": 1, "score": 3}
    assert runs[0].lock.models[1].identity != runs[1].lock.models[1].identity
    assert set(runs[1].chance["model"]) == {"inflate"}
    assert runs[1].report().is_file()
