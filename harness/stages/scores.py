"""The truths that a worker keeps prepared, since hundreds of predictions are scored against each."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock

from cuescope import metrics
from cuescope.harness.study.recipes import Recipe
from cuescope.perturb import Library, Shot, Stage, truth_of

# The current object, its partners for the chance level, and the one before it, which another model may still need.
_OBJECTS_KEPT = 4
_VARIANTS_KEPT = 3


class _Recent:
    def __init__(self, size: int) -> None:
        self._size = size
        self._truths: OrderedDict[Hashable, metrics.Truth] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable, make: Callable[[], metrics.Truth]) -> metrics.Truth:
        with self._lock:
            if key not in self._truths:
                self._truths[key] = make()
            self._truths.move_to_end(key)
            if len(self._truths) > self._size:
                self._truths.popitem(last=False)
            return self._truths[key]


_objects, _variants = _Recent(_OBJECTS_KEPT), _Recent(_VARIANTS_KEPT)


def prepared_truth(shot: Shot, recipe: Recipe, settings: metrics.Settings) -> metrics.Truth:
    def plain() -> metrics.Truth:
        return _objects.get(
            (shot.source.digest, settings), lambda: metrics.Truth(truth_of(shot, (), Library()), settings)
        )

    def variant() -> metrics.Truth:
        mesh = truth_of(shot, recipe.steps, recipe.library)
        if any(step.cue.stage is Stage.SHAPE for step in recipe.steps):
            return metrics.Truth(mesh, settings)
        return plain().with_colour(mesh)

    return _variants.get((shot.source.digest, shot.seed, recipe.key, settings), variant) if recipe.steps else plain()
