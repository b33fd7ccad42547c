import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from cuescope.harness.statistics import effects_table
from cuescope.harness.statistics.stopping import looks, narrow_enough, settled_conditions
from support.synthetic_runs import synthetic_run, with_status


def settled(run, width, metric="chamfer"):
    return settled_conditions(run.results, run.contributors, metric, width, seed=0)


@given(st.integers(2, 100), st.integers(1, 2000), st.integers(0, 2000))
def test_looks_rise_from_the_minimum_and_a_larger_data_set_only_extends_them(minimum, total, more):
    counts = looks(minimum, total)
    assert counts == sorted(set(counts))
    assert (counts[0], counts[-1]) == (min(minimum, total), total)
    assert set(counts[:-1]) <= set(looks(minimum, total + more))


def test_a_tighter_precision_never_stops_earlier():
    values = np.random.default_rng(0).lognormal(size=(30, 400))
    stops = []
    for width in (2, 1, 0.7, 0.5):
        done = np.array([narrow_enough(list(values[:, :count]), width, 0) for count in looks(20, 400)])
        done[-1] = True
        stops.append(done.argmax(axis=0))
    assert (np.diff(stops, axis=0) >= 0).all()
    assert stops[0].sum() < stops[-1].sum()


def test_a_cell_settles_exactly_when_its_reported_interval_is_narrow_enough():
    run = synthetic_run({"m": {"small": 0.001, "large": 0.04, "shape/cube": 0.01}}, 50, views=2, failure_rate=0.05)
    for row in effects_table(run).filter(metric="chamfer").to_dicts():
        width = row["high"] - row["low"]
        assert row["condition"] in settled(run, width * 1.0001)
        assert row["condition"] not in settled(run, width * 0.9999)


def test_a_few_survivors_do_not_settle_a_cell():
    run = synthetic_run({"m": {"cue": 0}}, 50, noise=0)
    assert settled(run, 0.001) == {"cue"}
    failing = (pl.col("condition") == "cue") & (pl.col("object") > "set_0002")
    assert settled(with_status(run, failing, "timeout"), 0.001) == set()


def test_a_condition_to_which_the_score_does_not_apply_is_settled():
    run = synthetic_run({"m": {"style/ink_wash": 0.02, "cue": 0.02}}, 50)
    assert settled(with_status(run, pl.col("condition") == "style/ink_wash", "ok"), 1e-6) == {"style/ink_wash"}


def test_the_rule_saves_half_the_generations_and_keeps_its_coverage(benchmark_script):
    saving, coverage, _ = benchmark_script("stopping_rule")["measure"](10, spread=1.0, noise=0.2, width=0.01)
    assert saving >= 2
    assert coverage >= 0.93
