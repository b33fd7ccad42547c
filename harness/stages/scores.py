"""The stages that measure: a mesh against its truth, and what a network received against its original."""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from cachetools import LRUCache

from cuescope import metrics, perturb
from cuescope.base.deadline import deadline
from cuescope.base.digest import FileChangedError, digest_of
from cuescope.harness.rows import blaming
from cuescope.harness.stages.meshes import read_prediction
from cuescope.harness.stages.stage import Artifact, Phase, Product, Task, Urgency
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.study.recipes import Recipe, Subject
from cuescope.perturb.change import CHANGE_VERSION, input_change
from cuescope.scene.camera import Camera
from cuescope.scene.files import READER_VERSION
from cuescope.scene.images import decode_image

if TYPE_CHECKING:
    from cuescope.harness.study.plan import Plan


def key_of(settings: metrics.Settings) -> str:
    """With the code of plug-ins as this process has imported it."""
    return digest_of(settings.identity(), [column.name for column in metrics.columns(settings)], READER_VERSION)


@dataclass
class Score(Task):
    name = heading = "score"
    phase, bad_mesh = Phase.SCORE, "invalid_mesh"
    answer: Artifact
    mesh: Artifact  # the answer, or what was made of it
    views: Sequence[str]
    truth: Subject
    recipe: Recipe  # of the truth
    camera: Camera
    use_colour: bool
    settings: metrics.Settings
    settings_key: str
    truths_kept: int

    def identity(self) -> Sequence[object]:
        digest = self.truth.shot.source.digest
        against = (digest, self.recipe.key, self.truth.key) if self.recipe.steps else digest
        return self.settings_key, self.mesh.files["mesh"], self.views, against, vars(self.camera), self.use_colour

    @classmethod
    def cost_basis(cls, plan: Plan, server: str | None) -> Sequence[object]:
        return [plan.scoring.identity()]

    def work(self, blobs: Blobs) -> Product:
        if key_of(self.settings) != self.settings_key:
            raise FileChangedError("the code of a score plug-in")
        with deadline(self.settings.seconds_to_prepare):
            return self._score(blobs)

    def _score(self, blobs: Blobs) -> Product:
        with blaming("score_error", "object_error"):
            truth = self._prepared_truth(self.recipe.steps)
            truth.check()  # now, so that an unusable truth is not blamed on the model
        prediction = read_prediction(blobs.get(self.mesh.files["mesh"]))
        with blaming("invalid_mesh"):
            views = [decode_image(blobs.get(view)) for view in self.views]
        card = metrics.score_prediction(prediction, truth, camera=self.camera, use_colour=self.use_colour, views=views)
        values = [card.values[column.name] for column in metrics.columns(self.settings)]
        transform = json.dumps([float(f"{each:.9g}") for each in card.transform.flat], separators=(",", ":"))
        return Product({"values": values, "transform": transform})

    def _prepared_truth(self, steps: Sequence[perturb.Step]) -> metrics.Truth:
        """A worker keeps its recent truths, since hundreds of predictions are scored against each."""
        shot = self.truth.shot
        key = shot.source.digest, (shot.seed, self.recipe.key) if steps else None, self.settings
        truths = _recent_truths(bool(steps), self.truths_kept)
        if key not in truths:
            mesh = perturb.truth_of(shot, steps, self.recipe.library)
            same_shape = steps and all(step.cue.stage is not perturb.Stage.SHAPE for step in steps)
            truths[key] = (
                self._prepared_truth(()).with_colour(mesh) if same_shape else metrics.Truth(mesh, self.settings)
            )
        return truths[key]


@cache
def _recent_truths(changed: bool, count: int) -> LRUCache[Hashable, metrics.Truth]:
    return LRUCache(count)


@dataclass
class CompareInputs(Task):
    name = heading = "compare"
    version, phase, urgency = CHANGE_VERSION, Phase.SCORE, Urgency.QUICK
    answer: Artifact
    original: Artifact
    resolution: int

    def identity(self) -> Sequence[object]:
        return [(each.files["received"], each.record["crop"]) for each in (self.answer, self.original)], self.resolution

    def work(self, blobs: Blobs) -> Product:
        image, original = (decode_image(blobs.get(each.files["received"])) for each in (self.answer, self.original))
        crop, original_crop = self.answer.record["crop"], self.original.record["crop"]
        return Product({"share": float(input_change(image, crop, original, original_crop, self.resolution))})
