"""Simulates `precision:` on the effects of the paper's Table 5: generations saved, and the coverage that is left.

The paper gives no variances, so they are assumed. An object's difference is the published effect times a gamma
variable with mean 1 and standard deviation `spread`, plus the difference of two log-normal errors (sigma 0.6) whose
standard deviation is `noise` times the model's published baseline.

The fixed design is given its best case: the count at which a normal interval with the known variance of the worst cell
has the wanted width. Both designs pay for their `original` generations.
"""

import argparse
import math

import numpy as np
import polars as pl

from cuescope.harness.report.published import published_values
from cuescope.harness.statistics.bootstrap import estimate
from cuescope.harness.statistics.stopping import DEFAULT_MINIMUM, looks, narrow_enough

SIGMA = 0.6
SCENARIOS = [(1.0, 0.2, 0.005), (1.0, 0.2, 0.010), (1.5, 0.2, 0.010), (1.0, 0.35, 0.010), (0.5, 0.35, 0.005)]


def table_5(dataset):
    """Baselines (model,) and effects (model, condition)."""
    values = published_values().filter(dataset=dataset, metric="chamfer")
    baselines = values.filter(condition="original")["published"].to_numpy()
    scores = values.filter(pl.col("table") == 5)["published"].to_numpy().reshape(len(baselines), -1)
    return baselines, scores - baselines[:, None]


def simulate(rng, dataset, spread, noise, width, minimum):
    """One study: the generations of the rule and of the fixed design, and whether each cell's interval covers."""
    baselines, effects = table_5(dataset)
    deviations = np.hypot(spread * effects, noise * baselines[:, None])
    fixed = math.ceil((2 * 1.96 * deviations.max() / width) ** 2)
    available = 3 * fixed  # so that no cell ends for want of objects
    errors = rng.lognormal(0, SIGMA, (len(baselines), effects.shape[1] + 1, available))
    errors *= noise * baselines[:, None, None] / math.sqrt(2 * math.expm1(SIGMA**2) * math.exp(SIGMA**2))
    sensitivity = rng.gamma(spread**-2, spread**2, (*effects.shape, available))
    differences = (effects[..., None] * sensitivity + errors[:, 1:] - errors[:, :1]).reshape(effects.size, -1)
    seed, used = int(rng.integers(1 << 31)), np.zeros(effects.size, int)
    going = np.arange(effects.size)
    for count in looks(minimum, available):
        used[going] = count
        going = going[~np.array(narrow_enough(list(differences[going, :count]), width, seed), bool)]
    final = estimate([values[:count] for values, count in zip(differences, used, strict=True)], seed)
    covers = (final.low <= effects.ravel()) & (effects.ravel() <= final.high)
    generations = used.sum() + used.reshape(effects.shape).max(axis=1).sum()
    return generations, fixed * (effects.size + len(baselines)), covers, effects.ravel()


def measure(studies, spread, noise, width, minimum=DEFAULT_MINIMUM):
    """The saving, the coverage of all cells, and that of the quarter with the largest effects."""
    rng = np.random.default_rng(0)
    runs = [simulate(rng, ("gso", "toys4k")[each % 2], spread, noise, width, minimum) for each in range(studies)]
    adaptive, fixed, covers, effects = map(np.array, zip(*runs, strict=True))
    return fixed.sum() / adaptive.sum(), covers.mean(), covers[effects > np.quantile(effects, 0.75)].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--studies", type=int, default=40, help="of 196 cells each, for each scenario")
    parser.add_argument("--minimum", type=int, default=DEFAULT_MINIMUM)
    arguments = parser.parse_args()
    print("spread  noise  width x 1000  saving  coverage  coverage of the largest quarter")
    for spread, noise, width in SCENARIOS:
        saving, coverage, of_largest = measure(arguments.studies, spread, noise, width, arguments.minimum)
        print(f"{spread:6}  {noise:5}  {1000 * width:12g}  {saving:6.1f}  {coverage:8.1%}  {of_largest:8.1%}")


if __name__ == "__main__":
    main()
