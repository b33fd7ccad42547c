"""Scores of a predicted mesh against the true one. See docs/scoring.md for the interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cuescope.metrics.groups import Column, group_names, score_group
from cuescope.metrics.settings import Settings, columns

if TYPE_CHECKING:
    from cuescope.metrics.pair import Pair
    from cuescope.metrics.scorecard import Scorecard, load_truth, score, score_prediction
    from cuescope.metrics.truth import Truth

__all__ = [
    "Column",
    "Pair",
    "Scorecard",
    "Settings",
    "Truth",
    "columns",
    "group_names",
    "load_truth",
    "score",
    "score_group",
    "score_prediction",
]

# These bring in the compiled kernels, which checking a study file or drawing a report does not need.
_HOMES = {
    "Pair": "pair",
    "Scorecard": "scorecard",
    "Truth": "truth",
    "load_truth": "scorecard",
    "score": "scorecard",
    "score_prediction": "scorecard",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
