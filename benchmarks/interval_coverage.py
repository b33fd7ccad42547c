"""Simulates how often intervals hold the true effect, and how often a study with no effect reports one."""

import argparse

import numpy as np
from scipy.sparse import csr_array

from cuescope.harness.statistics.bootstrap import Samples, estimate, estimate_unpaired, with_holm
from cuescope.harness.statistics.panel import widening

# Each has mean zero.
ERRORS = {
    "normal": lambda rng, size: rng.normal(size=size),
    "log-normal (skew 6.2)": lambda rng, size: rng.lognormal(size=size) - np.exp(0.5),
    "exponential (skew 2)": lambda rng, size: rng.exponential(size=size) - 1,
    "difference of log-normals": lambda rng, size: rng.lognormal(size=size) - rng.lognormal(size=size),
    "1 in 10 collapses": lambda rng, size: rng.normal(size=size) + 8 * ((rng.random(size) < 0.1) - 0.1),
}
SIZES = (6, 20, 50, 200, 500)
SEEDS = 10  # of the bootstrap, over which the trials are spread
CONDITIONS = 40


def covered(estimates):
    return np.mean((estimates.low <= 0) & (estimates.high >= 0))


def paired(errors, objects, trials):
    rng = np.random.default_rng(objects)
    return np.mean([covered(estimate(errors(rng, (trials // SEEDS, objects)), seed)) for seed in range(SEEDS)])


def unpaired(objects, trials):
    """Exponential errors against log-normal ones on twice as many objects."""
    rng, size = np.random.default_rng(objects), trials // SEEDS
    first, second = ERRORS["exponential (skew 2)"], ERRORS["log-normal (skew 6.2)"]
    sides = ((first(rng, (size, objects)), second(rng, (size, 2 * objects))) for _ in range(SEEDS))
    return np.mean([covered(estimate_unpaired(*each, seed)) for seed, each in enumerate(sides)])


def mixes(objects, trials, parts, widened=True):
    """Mixes whose scores owe nothing to their contributors', which is the case in which sharing matters most."""
    rng = np.random.default_rng(objects)
    owners = np.repeat(np.arange(objects), parts)
    samples, widen = [], []
    for _ in range(trials):
        partners = rng.integers(objects, size=(objects, parts))
        partners[:, 0] = np.arange(objects)
        weights = csr_array((np.full(owners.size, 1 / parts), (owners, partners.ravel())), shape=(objects, objects))
        samples.append(rng.gamma(4, size=objects) - weights @ rng.gamma(4, size=objects))
        widen.append(widening(samples[-1], weights) if widened else 1)
    return covered(estimate(samples, 0, np.array(widen)))


def false_alarms(objects, studies):
    """The share of studies with a significant effect, when all conditions are draws of one log-normal score."""
    rng, samples = np.random.default_rng(objects), Samples("study")
    for study in range(studies):
        original, *conditions = rng.lognormal(size=(CONDITIONS + 1, objects))
        for scores in conditions:
            samples.add([str(study)], scores - original)
    table = with_holm(samples.table("effect", 0), ["study"])
    return table.filter("significant")["study"].n_unique() / studies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10_000)
    trials = parser.parse_args().trials
    rows = {name: [paired(errors, size, trials) for size in SIZES] for name, errors in ERRORS.items()}
    rows["unpaired, skewed"] = [unpaired(size, trials) for size in SIZES]
    rows["mixes of 2"] = [mixes(size, trials // 4, 2) for size in SIZES]
    rows["mixes of 8"] = [mixes(size, trials // 4, 8) for size in SIZES]
    rows["mixes of 8, not widened"] = [mixes(size, trials // 4, 8, widened=False) for size in SIZES]
    rows[f"false alarms in {CONDITIONS} conditions"] = [false_alarms(size, trials // 20) for size in SIZES]
    print(f"{'objects':32}", *(f"{size:6}" for size in SIZES))
    for name, shares in rows.items():
        print(f"{name:32}", *(f"{share:6.1%}" for share in shares))


if __name__ == "__main__":
    main()
