from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from cuescope.harness.lock import LockedColumn
from cuescope.harness.statistics.analysis import analyse
from cuescope.harness.statistics.comparisons import cues_of
from support.synthetic_runs import COLUMNS, lock_of, run_of_rows, synthetic_run, with_status

CHAMFER = COLUMNS[:2]
TWO_CUES = {"silhouette/strong": 0, "occlusion/strong": 0}


def only(table, **labels):
    (row,) = table.filter(**labels).to_dicts()
    return row


def scores(run, model, condition):
    return run.results.filter(model=model, condition=condition)["chamfer"].to_numpy()


def rho(run, baselines):
    return only(analyse(run).correlations, baselines=baselines, cue="silhouette", other="occlusion")["rho"]


def test_cells_of_different_sizes_are_compared_on_the_objects_that_they_share():
    run = synthetic_run({"long": TWO_CUES, "short": TWO_CUES}, 40, columns=CHAMFER)
    stopped = (pl.col("model") == "short") & (pl.col("object") >= "set_0020")
    stopped |= (pl.col("condition") == "occlusion/strong") & (pl.col("object") >= "set_0010")
    analysis = analyse(replace(run, results=run.results.filter(~stopped)))
    drops = {
        (model, cue): scores(run, model, cue) - scores(run, model, "original")
        for model in ("long", "short")
        for cue in TWO_CUES
    }

    mean = only(analysis.means, model="long", kind="original", metric="chamfer")
    difference = only(analysis.model_differences, condition="silhouette/strong")
    correlation = only(analysis.correlations, model="long", cue="silhouette", other="occlusion")

    assert only(analysis.effects, model="long", condition="silhouette/strong", metric="chamfer")["n"] == 40
    assert (mean["n"], mean["mean"]) == (20, pytest.approx(scores(run, "long", "original")[:20].mean()))
    assert only(analysis.means, model="long", kind="chance", metric="chamfer")["n"] == 20
    expected = (drops["short", "silhouette/strong"] - drops["long", "silhouette/strong"])[:20].mean()
    assert (difference["model"], difference["n"], difference["difference"]) == ("short", 20, pytest.approx(expected))
    expected = stats.spearmanr(*(drops["long", cue][:10] for cue in TWO_CUES)).statistic
    assert (correlation["n"], correlation["rho"]) == (10, pytest.approx(expected))


def test_a_model_with_nothing_finished_does_not_empty_the_others_means():
    run = synthetic_run({"done": {}, "waiting": {}}, 10, columns=CHAMFER)
    means = analyse(with_status(run, pl.col("model") == "waiting", "pending")).means
    assert means.filter(kind="original", metric="chamfer")["n"].to_list() == [10, 0]


def test_the_ceiling_is_a_reference_and_no_generator():
    run = synthetic_run({"model": TWO_CUES, "ceiling/4": {"original": 0.02}}, {"a": 10, "b": 10}, seeds=2)
    analysis = analyse(with_status(run, pl.col("object").eq("a_0000") & pl.col("model").eq("ceiling/4"), "score_error"))
    assert {name for name, table in analysis.tables.items() if "ceiling/4" in table["model"]} == {"means", "failures"}
    means = analysis.means.filter(dataset="a", metric="chamfer")
    assert dict(means.select("kind", "n").iter_rows()) == {"original": 10, "chance": 10, "ceiling": 9, "floor": 10}


def test_the_interval_of_a_mean_stays_within_the_scores_range():
    run = run_of_rows({"object": str(value), "fscore@0.01": value} for value in (0.01, 0.5, 0.99))
    mean = only(analyse(run).means, kind="original", metric="fscore@0.01")
    assert (mean["low"], mean["high"]) == (0, 1)


def test_interaction_is_the_joint_effect_less_the_sum_of_its_parts():
    effects = {"a": 0.01, "b": 0.02, "c": 0.01, "a + b": 0.06, "a + c": 0.02, "a + absent": 0.01}
    effects |= {"texture/gray": 0.0, "shading/original": 0.01, "shading/gray": 0.03}
    table = analyse(synthetic_run({"m": effects}, 300, columns=CHAMFER)).interactions
    assert table["parts"].to_list() == ["a + b", "a + c", "texture/gray + shading/original"]
    assert table["interaction"].to_list() == pytest.approx([0.03, 0, 0.02], abs=0.007)
    assert table["significant"].to_list() == [True, False, True]
    assert table["sum_of_parts"].to_list() == pytest.approx([0.03, 0.02, 0.01], abs=0.004)


def test_data_sets_are_compared_unpaired():
    run = synthetic_run({"m": {}}, {"gso": 60, "zeroverse": 30}, columns=CHAMFER)
    harder = pl.col("chamfer") + 0.03 * (pl.col("dataset") == "zeroverse")
    found = only(analyse(replace(run, results=run.results.with_columns(harder))).dataset_differences, metric="chamfer")
    assert [found[key] for key in ("dataset", "n", "n_against", "paired")] == ["zeroverse", 30, 60, False]
    assert 0 < found["low"] < 0.03 < found["high"]


@pytest.mark.parametrize(("conditions", "seeds"), [({}, 3), ({"repeat": 0}, 1)])
def test_variance_is_split_among_objects_views_and_seeds(conditions, seeds):
    run = synthetic_run({"m": conditions}, 600, views=3, seeds=seeds, noise=0.004, view_noise=0.008, columns=CHAMFER)
    found = only(analyse(run).variance)
    expected = [0.05 / 3, 0.008, 0.004, 0.008 / np.sqrt(600)]
    names = ("sd_objects", "sd_views", "sd_seeds", "sd_of_mean_views")
    assert [found[name] for name in names] == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize(("baselines", "design"), [("repeat", {}), ("seeds", {"seeds": 2}), ("views", {"views": 2})])
def test_noise_alone_correlates_only_through_a_shared_baseline(baselines, design):
    effects = TWO_CUES | ({"repeat": 0} if baselines == "repeat" else {})
    run = synthetic_run({"m": effects}, 2000, columns=CHAMFER, **design)
    assert rho(run, "shared") == pytest.approx(0.5, abs=0.06)
    assert rho(run, baselines) == pytest.approx(0, abs=0.05)


def test_independent_baselines_keep_a_true_correlation():
    run = synthetic_run({"m": TWO_CUES | {"repeat": 0}}, 300, columns=CHAMFER)
    sensitive = pl.col("object").rank("dense") / 3000 * pl.col("condition").is_in(list(TWO_CUES))
    assert rho(replace(run, results=run.results.with_columns(pl.col("chamfer") + sensitive)), "repeat") > 0.9


def test_a_seed_that_changes_nothing_is_no_second_baseline():
    effects = dict.fromkeys(TWO_CUES, 0.01) | {"repeat": 0}
    run = synthetic_run({"m": effects}, 30, seeds=2, noise=0, columns=CHAMFER)
    assert set(analyse(run).correlations["baselines"]) == {"shared"}


def test_cues_are_the_papers_variants_where_those_were_run():
    names = ["silhouette/weak", "silhouette/strong", "edges/canny", "edges/hed", "repeat", "edges/hed + texture/gray"]
    expected = {"silhouette": ["silhouette/strong"], "edges": ["edges/canny", "edges/hed"]}
    assert cues_of(lock_of({}, [], names)) == expected


def test_symmetry_f1_and_false_positives():
    outcomes = [(1, 1)] * 6 + [(1, 0)] * 3 + [(0, 1)] * 1 + [(0, 0)] * 10
    run = run_of_rows(
        {"object": str(index), "symmetric": float(predicted), "truth_symmetric": float(true)}
        for index, (predicted, true) in enumerate(outcomes)
    )
    found = only(analyse(run).symmetry)
    assert (found["f1"], found["false_positives"]) == (pytest.approx(12 / 16), 3)
    assert found["f1_low"] < 0.75 < found["f1_high"] < 1
    wilson = stats.binomtest(3, 13).proportion_ci(method="wilson")
    rate = [found[f"false_positive_{name}"] for name in ("rate", "low", "high")]
    assert rate == pytest.approx([3 / 13, *wilson])


def test_failures_are_grouped_by_cause():
    errors = ["cannot allocate 2.5 GiB for 'x'", "no surface", "cannot allocate 12 GiB for 'y'"]
    rows = [{"object": str(index), "status": "model_error", "error": error} for index, error in enumerate(errors)]
    rows += [{"object": "a", "status": "pending"}, {"object": "b", "status": "object_error", "error": "cut off"}]
    failures = analyse(run_of_rows(rows)).failures
    expected = [(2, errors[0], True), (1, "no surface", True), (1, "cut off", False)]
    assert failures.select("rows", "example", "model_at_fault").rows() == expected


def test_a_declared_range_clips_whatever_the_scores_name():
    run = run_of_rows({"object": str(value), "fscore@0.01": value} for value in (0.01, 0.5, 0.99))
    declared = LockedColumn(name="fscore@0.01", group="mine", higher_is_better=True, low=-0.25, high=1.5, decimals=3)
    run.lock.columns = [declared if each.name == declared.name else each for each in run.lock.columns]
    mean = only(analyse(run).means, kind="original", metric="fscore@0.01")
    assert (mean["low"], mean["high"]) == (-0.25, 1.5)
