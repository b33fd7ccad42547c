from dataclasses import replace

import polars as pl
import pytest
from rich.console import Console

from cuescope.harness.cli.effects import effects_view
from cuescope.harness.statistics import effects_table
from support.synthetic_runs import run_of_rows, synthetic_run, with_status


def rows(condition, scores, **more):
    """A string stands for a status."""
    return [
        {"object": name, "condition": condition, **more}
        | ({"status": score} if isinstance(score, str) else {"chamfer": score, "fscore@0.01": 1 - score})
        for name, score in zip("abcdef", scores, strict=False)
    ]


def effect(run, condition="cue", metric="chamfer"):
    return effects_table(run).filter(condition=condition, metric=metric).row(0, named=True)


def printed(run):
    console = Console(width=80)
    with console.capture() as capture:
        console.print(effects_view(run, effects_table(run)))
    return capture.get()


def test_columns_start_as_documented():
    table = effects_table(synthetic_run({"m": {"cue": 0.01}}, 3))
    assert table.columns[:8] == ["dataset", "model", "condition", "metric", "n", "effect", "low", "high"]


def test_pairs_share_object_view_and_seed_and_each_object_counts_once():
    first_view = rows("original", [0.1, 0.5]) + rows("cue", [0.2, 0.9])
    second_view = rows("original", [0.3, 0.7], view=1) + rows("cue", [0.6, "cue_error"], view=1)
    found = effect(run_of_rows(first_view + second_view))
    assert (found["n"], found["pairs"], found["lost"], found["failed"]) == (2, 3, 1, 0)
    assert found["effect"] == pytest.approx(((0.1 + 0.3) / 2 + 0.4) / 2)
    assert (found["original"], found["mean"]) == pytest.approx((0.35, 0.65))


def test_failures_count_as_the_worse_of_chance_and_the_original():
    results = rows("original", [0.1, 0.1, 0.5, "timeout", 0.1, 0.1])
    results += rows("cue", [0.1, "crashed", "invalid_mesh", "timeout", "pending", "score_error"])
    chance = rows("original", [0.3, 0.2, 0.3], partner="x") + rows("original", [0.3, 0.4, 0.3], partner="y")
    run = run_of_rows(results, chance)

    found = effect(run)

    assert (found["n"], found["effect"], found["n_with_failures"]) == (1, 0, 3)
    assert found["effect_with_failures"] == pytest.approx((0 + 0.2 + 0) / 3)
    assert effect(run, metric="fscore@0.01")["effect_with_failures"] == pytest.approx(-0.2 / 3)
    assert found["failure_rate"] == pytest.approx(2 / 3)
    assert [found[name] for name in ("failed", "original_failed", "pending", "lost")] == [2, 1, 1, 1]


def test_a_model_that_always_fails_does_not_look_robust():
    results = rows("original", [0.1] * 3) + rows("cue", ["timeout"] * 3)
    found = effect(run_of_rows(results, rows("original", [0.4] * 3, partner="x")))
    assert (found["effect"], found["failure_rate"]) == (None, 1)
    assert found["effect_with_failures"] == pytest.approx(0.3)


def test_without_a_chance_level_failures_leave_the_second_estimate_empty():
    found = effect(run_of_rows(rows("original", [0.1] * 3) + rows("cue", [0.1, 0.1, "timeout"])))
    assert (found["effect"], found["effect_with_failures"]) == (0, None)


def test_a_score_that_does_not_apply_stays_empty_even_for_failures():
    results = rows("original", [0.1] * 3, visible_psnr=20.0) + rows("cue", [0.1, 0.1, "timeout"])
    run = run_of_rows(results, rows("original", [0.4] * 3, partner="x", visible_psnr=10.0))
    found = effect(run, metric="visible_psnr")
    assert (found["n"], found["effect"], found["effect_with_failures"], found["significant"]) == (0, None, None, None)


def test_a_mix_is_compared_with_its_contributors():
    results = rows("original", [0.1, 0.2, 0.3]) + rows("shape/cube", [0.5, 0.5, 0.5])
    own = [row | {"partner": row["object"]} for row in rows("shape/cube", [0.1, 0.2, 0.3])]
    found = effect(run_of_rows(results, [], own + rows("shape/cube", [0.3, 0.6, "timeout"], partner="z")), "shape/cube")
    assert (found["n"], found["original_failed"]) == (2, 1)
    assert found["effect"] == pytest.approx((0.3 + 0.1) / 2)


def test_noise_and_unseen_cues():
    results = rows("original", [0.2, 0.2]) + rows("repeat", [0.1, 0.5], input_change=0.0)
    run = run_of_rows(
        results + rows("cue", [0.2, 0.2], input_change=1e-5) + rows("seen", [0.2, 0.2], input_change=0.01)
    )
    assert effect(run)["noise"] == pytest.approx(0.2)
    assert [effect(run, name)["unseen"] for name in ("cue", "seen", "repeat")] == [True, False, None]


@pytest.mark.parametrize(("original", "saturated"), [(0.09, True), (0.03, False)])
def test_a_model_near_chance_is_marked(original, saturated):
    results = rows("original", [original] * 2, chamfer_floor=0.01) + rows("cue", [0.1] * 2)
    found = effect(run_of_rows(results, rows("original", [0.11] * 2, partner="x")))
    assert found["headroom"] == pytest.approx((0.11 - original) / 0.1)
    assert found["saturated"] is saturated


def test_true_effects_are_found_and_corrected_within_one_model():
    table = effects_table(synthetic_run({"a": {"real": 0.02, "none": 0}, "b": {"real": 0.02}}, 200))
    real, none, alone = table.filter(metric="chamfer").to_dicts()
    assert real["low"] < 0.02 < real["high"]
    assert (real["significant"], none["significant"], real["too_few"]) == (True, False, False)
    assert (real["p_holm"], alone["p_holm"]) == (2 * real["p"], alone["p"])


def test_the_order_of_rows_changes_nothing():
    run = synthetic_run({"m": {"cue": 0.01, "shape/cube": 0.01}}, views=2, seeds=2, failure_rate=0.1)
    tables = {
        name: getattr(run, name).sample(fraction=1, shuffle=True, seed=0)
        for name in ("results", "chance", "contributors")
    }
    assert effects_table(replace(run, **tables)).equals(effects_table(run))


def test_the_terminal_shows_effects_in_80_columns():
    effects = {"silhouette/blocky_strong": 0.1}
    run = synthetic_run({"[bold]one": effects, "two": effects, "three": effects, "ceiling/6": {"original": 0.02}}, 25)
    text, table = printed(run), effects_table(run).filter(metric="chamfer")
    assert table["model"].to_list() == ["[bold]one", "two", "three"]
    for row in table.to_dicts():
        assert f"+{1000 * row['effect']:.1f} [{1000 * row['low']:.1f}, {1000 * row['high']:.1f}]*" in text
    assert "[bold]one" in text and "ceiling/6 (the truth's own views, fused)" in text
    assert text.rstrip().endswith(run.lock.protocol_hash)


def test_the_terminal_says_when_a_run_is_small_or_unfinished():
    run = synthetic_run({"m": {"cue": 0.01}}, 4)
    assert "too few" in printed(run)
    assert "not finished" in printed(with_status(run, pl.lit(True), "pending"))
