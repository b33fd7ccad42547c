"""Shape mixes share contributors, so their differences are not independent from object to object."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from cuescope.scene.mesh import Floats


def mixing_weights(contributors: pl.DataFrame, objects: Sequence[str]) -> csr_array:
    """(object, contributor): each contributor's share of each mix's baseline, from one condition's rows."""
    rows = contributors.select(
        share=1 / pl.len().over("object"),
        mix=pl.col("object").cast(pl.Enum(objects)).to_physical(),
        part=pl.col("partner").rank("dense") - 1,
    )
    shares, mixes, parts = (column.to_numpy() for column in rows)
    return csr_array((shares, (mixes, parts)), shape=(len(objects), parts.max(initial=0) + 1))


def widening(differences: Floats, weights: csr_array) -> float:
    """The factor by which the standard error of the mean exceeds that of independent values.

    Each difference is taken as its own noise plus the weighted mean of one random term for each contributor.
    The two variances are fitted to the products of residuals (Haseman and Elston's regression).
    """
    known = np.flatnonzero(np.isfinite(differences))
    count = len(known)
    if count < 3 or np.ptp(differences[known]) == 0:
        return 1.0
    residuals = differences[known] - differences[known].mean()
    weights = weights[known] if count < len(differences) else weights
    overlap = weights @ weights.T
    sums = overlap.sum(axis=1)
    mean_overlap, total = sums.sum() / count**2, np.square(residuals).sum()
    # The trace and the squared norm of `overlap` once its rows and columns are centred.
    trace = overlap.trace() - count * mean_overlap
    norm = np.square(overlap.data).sum() - 2 * np.square(sums).sum() / count + (count * mean_overlap) ** 2
    unevenness = norm - trace**2 / (count - 1)
    if unevenness < 1e-9:
        return 1.0
    explained = np.square(weights.T @ residuals).sum()
    # The fit is noisy, and taken as it is would cover 93%; half its standard error is added to make up for that.
    margin = total / (count - 1) * np.sqrt(2 / unevenness) / 2
    common = np.clip((explained - trace * total / (count - 1)) / unevenness + margin, 0, total / trace)
    own = (total - common * trace) / (count - 1)
    return float(np.sqrt(max(1, (common * mean_overlap + own / count) / (total / (count - 1) / count))))
