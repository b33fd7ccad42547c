"""Scores of a predicted mesh against the true one. See docs/scoring.md for the interface."""

from cuescope.metrics.groups import Column, Measure, group_names, score_group
from cuescope.metrics.pair import Pair
from cuescope.metrics.scorecard import Scorecard, chamfer, load_truth, score, score_prediction
from cuescope.metrics.settings import Settings, columns
from cuescope.metrics.truth import Truth

__all__ = [
    "Column",
    "Measure",
    "Pair",
    "Scorecard",
    "Settings",
    "Truth",
    "chamfer",
    "columns",
    "group_names",
    "load_truth",
    "score",
    "score_group",
    "score_prediction",
]
