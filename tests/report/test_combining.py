from dataclasses import replace

import polars as pl
import pytest

from cuescope.harness.lock import LockedModel, protocol_hash
from cuescope.harness.report.combining import combine
from cuescope.harness.results import save_run
from cuescope.harness.statistics import effects_table
from cuescope.scene.errors import InputError
from support.command import harness
from support.synthetic_runs import COLUMNS, synthetic_run, with_status


def checkpoint(folder, effect, objects=40, **options):
    run = synthetic_run({"mine": {"cue": effect}}, objects, folder=folder, **options)
    run.lock.models[0].identity = str(effect)
    return run


def test_a_new_checkpoint_is_compared_with_an_old_one(tmp_path):
    save_run(checkpoint(tmp_path / "old", 0.03))
    save_run(checkpoint(tmp_path / "new", 0.0))

    done = harness("report", tmp_path / "old", tmp_path / "new", "--out", tmp_path / "both")

    assert done.returncode == 0, done.stderr
    differences = pl.read_csv(tmp_path / "both/statistics/model_differences.csv")
    row = differences.filter(condition="cue", metric="chamfer").row(0, named=True)
    assert (row["model"], row["against"], row["significant"]) == ("mine (new)", "mine (old)", True)
    assert row["low"] < -0.03 < row["high"]
    assert not (tmp_path / "old/effects.csv").exists()


def test_several_runs_need_a_folder_and_a_missing_run_is_named(tmp_path):
    for name in ("old", "new"):
        save_run(checkpoint(tmp_path / name, 0.01))
    without_out, missing = harness("report", tmp_path / "old", tmp_path / "new"), harness("report", tmp_path / "no")
    assert (without_out.returncode, missing.returncode) == (2, 2)
    assert "--out" in without_out.stderr and "is not a run's folder" in missing.stderr


def test_one_model_in_two_runs_is_merged_and_counted_once():
    whole = synthetic_run({"m": {"a": 0.01, "b": 0.02}}, 10, folder="x/run")
    first = with_status(whole, pl.col("condition") == "a", "pending")
    second = replace(
        whole, folder=whole.folder.parent / "y/run", results=whole.results.filter(pl.col("condition") != "b")
    )
    assert effects_table(combine([first, second]).run).equals(effects_table(whole))


def test_models_without_an_identity_are_kept_apart():
    runs = [synthetic_run({"m": {}}, 3, folder=folder) for folder in ("a/run", "b/run")]
    for run in runs:
        run.lock.models[0].identity = None
    assert [model.name for model in combine(runs).run.lock.models] == ["m (a/run)", "m (b/run)"]


def test_runs_may_differ_in_scores_conditions_and_what_they_call_a_data_set():
    first = synthetic_run({"one": {"a": 0.01}}, 10, folder="first", columns=COLUMNS[:2])
    second = synthetic_run({"two": {"b": 0.01}}, 10, folder="second")
    second.lock.datasets[0].name = "renamed"
    second = replace(second, results=second.results.with_columns(dataset=pl.lit("renamed")))
    effects = effects_table(combine([first, second]).run).filter(metric="visible_psnr")
    assert effects.select("dataset", "model", "condition", "n").rows() == [
        ("set", "one", "a", 0),
        ("set", "two", "b", 10),
    ]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda lock: lock.settings["camera"].update(fov=30), "camera.fov: 40 against 30"),
        (lambda lock: lock.datasets[0].objects.update(set_0001="edited"), "1 difference, such as set_0001"),
        (lambda lock: setattr(lock.datasets[0], "pool", "larger"), "the whole data set"),
        (lambda lock: lock.conditions[1].steps.append("version 2"), "condition.cue"),
        (lambda lock: setattr(lock.editors[0], "identity", "newer"), "editor.csgo"),
    ],
)
def test_runs_of_different_protocols_are_refused_with_the_difference_named(change, named):
    old, new = checkpoint("old", 0.01, 3), checkpoint("new", 0.02, 3)
    for run in (old, new):
        run.lock.editors.append(LockedModel(name="csgo", kind="editor", identity="first"))
    change(new.lock)
    new.lock.protocol_hash = protocol_hash(new.lock.settings, new.lock.datasets)
    with pytest.raises(InputError, match="different protocols") as refusal:
        combine([old, new])
    assert named in str(refusal.value)
