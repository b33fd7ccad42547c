import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cuescope.harness.statistics import interval
from cuescope.harness.statistics.bootstrap import estimate, estimate_unpaired, with_holm

samples = st.lists(st.integers(-1000, 1000).map(lambda value: value / 7), min_size=2, max_size=40).map(np.array)


@pytest.fixture(scope="module")
def simulation(benchmark_script):
    return benchmark_script("interval_coverage")


def test_agrees_with_a_plain_studentised_bootstrap():
    rng = np.random.default_rng(0)
    values = rng.gamma(1.5, size=60)
    draws = rng.choice(values, (40_000, len(values)))
    pivots = (draws.mean(axis=1) - values.mean()) / stats.sem(draws, axis=1)
    plain_high = values.mean() - np.quantile(pivots, 0.025) * stats.sem(values)
    student = stats.ttest_1samp(values, 0).confidence_interval()

    low, high = interval(values)

    assert high == pytest.approx(plain_high, abs=0.15 * stats.sem(values))
    assert high > student.high
    assert low == pytest.approx(student.low)


@given(samples)
def test_interval_holds_the_mean_and_follows_order_sign_and_units(values):
    low, high = interval(values)
    assert low - 1e-9 <= values.mean() <= high + 1e-9
    assert interval(values[::-1]) == (low, high)
    assert interval(-values) == pytest.approx((-high, -low), abs=1e-6)
    assert interval(1e-9 * values) == pytest.approx((1e-9 * low, 1e-9 * high), abs=1e-12)


@given(samples)
def test_a_small_p_value_means_an_interval_without_zero(values):
    result = estimate([values])
    assert result.p[0] >= 0.05 or result.low[0] * result.high[0] > 0


@pytest.mark.parametrize("value", [0.0, 0.1, -1e-17])
def test_constant_values_give_exactly_that_value(value):
    assert interval([value] * 7) == (value, value)


def test_too_few_values_give_no_interval():
    assert np.isnan([interval([]), interval([1.0]), interval([1.0, np.nan])]).all()
    assert interval([1.0, 2.0]) == pytest.approx(tuple(stats.ttest_1samp([1.0, 2.0], 0).confidence_interval()))


@pytest.mark.parametrize("jitter", [0, 1e-12])
def test_one_unusual_value_gives_about_the_exact_binomial_limit(jitter):
    values = np.append(jitter * np.random.default_rng(0).normal(size=19), 1)
    assert interval(values)[1] == pytest.approx(stats.binomtest(1, 20).proportion_ci().high, abs=0.01)


def test_a_few_equal_differences_are_no_proof():
    assert estimate([np.ones(4), np.zeros(4), np.ones(12)]).p.tolist() == [1 / 8, 1, 2**-11]


def test_a_result_is_the_same_alone_in_a_batch_and_on_any_number_of_threads():
    batch = list(np.random.default_rng(0).lognormal(size=(300, 400)))
    together = estimate(batch, seed=3)
    assert interval(batch[17], seed=3) == (together.low[17], together.high[17]) != interval(batch[17], seed=4)
    script = (
        "import numpy as np; from cuescope.harness.statistics.bootstrap import estimate;"
        "print(estimate(list(np.random.default_rng(0).lognormal(size=(300, 400))), 3).high.tobytes().hex())"
    )
    printed = subprocess.check_output([sys.executable, "-P", "-c", script], env={"OPENBLAS_NUM_THREADS": "1"})
    assert printed.decode().strip() == together.high.tobytes().hex()


def test_unpaired_interval_is_close_to_welchs_for_normal_values():
    rng = np.random.default_rng(0)
    first, second = rng.normal(1, 3, 150), rng.normal(0, 1, 400)
    result = estimate_unpaired([first], [second])
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert (result.low[0], result.high[0]) == pytest.approx(tuple(welch), abs=0.04)


def test_holm_corrects_within_each_family():
    table = pl.DataFrame({"family": [*"aaaaab"], "p": [0.01, 0.04, None, 0.03, 0.005, 0.04]})
    corrected = with_holm(table, ["family"])
    assert corrected["p_holm"].to_list() == pytest.approx([0.03, 0.06, None, 0.06, 0.02, 0.04])
    assert corrected["significant"].to_list() == [True, False, None, False, True, True]


@pytest.mark.parametrize("objects", [50, 200])
@pytest.mark.parametrize("errors", ["log-normal (skew 6.2)", "exponential (skew 2)", "difference of log-normals"])
def test_coverage_with_skewed_errors(simulation, errors, objects):
    assert 0.93 <= simulation["paired"](simulation["ERRORS"][errors], objects, 4000) <= 0.97


def test_coverage_between_data_sets(simulation):
    assert 0.93 <= simulation["unpaired"](50, 3000) <= 0.97


def test_coverage_of_mixes_needs_their_widening(simulation):
    assert simulation["mixes"](50, 1000, 8, widened=False) < 0.9
    assert 0.93 <= simulation["mixes"](50, 1000, 8) <= 0.97


def test_a_study_with_no_effect_rarely_reports_one(simulation):
    assert simulation["false_alarms"](50, 200) <= 0.05
