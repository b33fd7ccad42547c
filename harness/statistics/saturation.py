"""How far above chance a model starts. One that is near chance has little to lose, and looks robust."""

import numpy as np

from cuescope.harness.lock import Lock
from cuescope.harness.statistics.panel import Panel, mean_of_known, per_object

LEAST_HEADROOM = 1 / 3
METRIC, FLOOR = "chamfer", "chamfer_floor"


def headroom(panel: Panel, lock: Lock) -> float:
    """Where the `original` Chamfer distance lies between the chance level (0) and the floor (1); NaN if unknown."""
    if not {METRIC, FLOOR} <= {column.name for column in lock.columns}:
        return np.nan
    levels = np.stack([panel.chance(METRIC), per_object(panel.originals(METRIC)), per_object(panel.originals(FLOOR))])
    chance, original, floor = mean_of_known(levels[:, np.isfinite(levels).all(axis=0)], axis=1)
    return float((chance - original) / (chance - floor)) if chance > floor else np.nan
