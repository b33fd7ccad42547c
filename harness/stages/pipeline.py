"""The way of a row, written as if every result were in the cache.

Where one is not, `NeedsWorkError` says what is missing. Planning counts those; running does the work and asks again.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cuescope.harness.rows import OK, Reference, Row, RowFailedError
from cuescope.harness.stages.images import ApplyCue, Edit, FinishEdit, NameContributors, PrepareEdit, Render
from cuescope.harness.stages.meshes import FuseAnswer, Refine
from cuescope.harness.stages.scores import CompareInputs, Score, key_of
from cuescope.harness.stages.sources import Source
from cuescope.harness.stages.stage import Artifact, Artifacts, Phase, Stage
from cuescope.harness.study.plan import Plan
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition, camera_of

CHANCE_PARTNERS = 2
# The current object, its partners for the chance level, and the one before it, which another model may still need.
_TRUTHS_KEPT = 4
_TRUTHS_KEPT_BETWEEN_CALLS = 32


class Trial(NamedTuple):
    """What one row is about."""

    source: Source
    subject: Subject
    position: int  # of the object in its data set's order
    condition: Condition
    replicate: int
    batch: Sequence[Condition]  # the conditions that run alongside


class Pipeline:
    def __init__(self, plan: Plan, artifacts: Artifacts, editor_keys: Mapping[str, str]) -> None:
        self.plan, self.artifacts, self._editor_keys, self._need = plan, artifacts, editor_keys, artifacts.need
        self.subject = cache(lambda dataset, name, view: plan.subject(dataset, plan.sources[dataset][name], view))
        conditions = {condition.name: condition for condition in plan.conditions}
        self._recipe = cache(plan.recipe)
        self._truth_recipe = cache(lambda dataset, name: plan.truth_recipe(dataset, conditions[name]))
        self._original = plan.conditions[0]
        self._uses_views = any(column.name == "view_consistency" for column in plan.columns)
        settings_key = key_of(plan.scoring)
        self._scoring = plan.scoring, settings_key, _TRUTHS_KEPT_BETWEEN_CALLS if plan.given_models else _TRUTHS_KEPT

    def row(self, trial: Trial) -> Row:
        image = None
        try:
            image = self.image(trial.subject, trial.condition, trial.batch)
            meshes = self.meshes(trial)
            scores = self._scores(trial, meshes, trial.subject)
            return Row(
                status=OK,
                values=scores.record["values"],
                transform=scores.record["transform"],
                input_change=self._input_change(trial, meshes[0]),
                image=image.files["image"],
                received=meshes[0].files.get("received"),
                mesh=meshes[-1].files["mesh"],
                chance=list(self._chance(trial, meshes)),
                contributors=list(self._contributors(trial)),
            )
        except RowFailedError as failure:
            return Row(failure.status, failure.message, image=image.files["image"] if image else None)

    def image(self, subject: Subject, condition: Condition, batch: Sequence[Condition]) -> Artifact:
        place = subject.dataset, subject.key, condition.name
        if image := self.artifacts.shortcuts.get(place):
            return image
        alongside = (self._recipe(subject.dataset, each.scene_steps) for each in batch)
        image = self._need(Render(subject, self._recipe(subject.dataset, condition.scene_steps), alongside))
        for step in condition.image_steps(subject.shot.source):
            recipe = self._recipe(subject.dataset, (step,))
            if step.editor:
                prepared = self._need(PrepareEdit(subject, recipe, image))
                edited = self._need(Edit(self._editor_keys[step.editor], prepared, step.editor))
                image = self._need(FinishEdit(subject, recipe, image, edited))
            else:
                image = self._need(ApplyCue(subject, recipe, image))
        self.artifacts.shortcuts[place] = image
        return image

    def question(self, trial: Trial) -> Stage:
        """The stage that asks the source for its mesh."""
        image = self.image(trial.subject, trial.condition, trial.batch)
        return trial.source.answer(trial.subject, trial.condition, trial.replicate, image)

    def meshes(self, trial: Trial) -> list[Artifact]:
        """The answer, and then each mesh that is made of it."""
        meshes = [answer := self._need(self.question(trial))]
        if "mesh" not in answer.files:
            meshes.append(self._need_from(answer, FuseAnswer(answer)))
        if faces := self.plan.study.refine:
            meshes.append(self._need_from(answer, Refine(meshes[-1], faces)))
        self.artifacts.label(meshes, trial.source.name)
        return meshes

    def partners(self, subject: Subject, mix: Condition) -> list[Subject]:
        """The objects in a `shape` mix."""
        names = self._need(NameContributors(subject, self._truth_recipe(subject.dataset, mix.name))).record["names"]
        return [self.subject(subject.dataset, name, subject.shot.view) for name in names]

    def stages_after(self, stage: Stage, source: Source) -> Iterator[tuple[type[Stage], str | None]]:
        """What a row that lacks `stage` may go on to need, with its server. That cannot be looked up yet."""
        if stage.phase < Phase.MESH:
            yield source.stage, source.name if source.endpoints else None
        if stage.phase < Phase.SCORE:
            yield Score, None

    def _need_from(self, answer: Artifact, stage: Stage) -> Artifact:
        """An answer that proves broken leaves the cache, so that the next run asks the model again."""
        try:
            return self._need(stage)
        except RowFailedError as failure:
            if failure.status == "invalid_mesh":
                self.artifacts.fail(answer.key, failure)
                self.artifacts.forget(answer.key)
            raise

    def _scores(self, trial: Trial, meshes: Sequence[Artifact], truth: Subject) -> Artifact:
        answer, condition, shot = meshes[0], trial.condition, trial.subject.shot
        count = answer.record.get("views", 0) if self._uses_views else 0
        views = [answer.files[f"view {index}"] for index in range(count)]
        recipe = self._truth_recipe(truth.dataset, condition.name)
        camera = camera_of(shot, condition.scene_steps) if condition.scene_steps else shot.camera
        score = Score(answer, meshes[-1], views, truth, recipe, camera, condition.uses_colour, *self._scoring)
        return self._need_from(answer, score)

    def _input_change(self, trial: Trial, answer: Artifact) -> float | None:
        if "received" not in answer.files:
            return None
        if trial.condition is self._original:
            return 0.0
        place, shortcuts = (trial.source, trial.subject.key, trial.replicate), self.artifacts.shortcuts
        with suppress(RowFailedError):
            if place not in shortcuts:
                shortcuts[place] = self._need(self.question(trial._replace(condition=self._original)))
            if "received" in shortcuts[place].files:
                comparison = self._need(CompareInputs(answer, shortcuts[place], trial.subject.shot.resolution))
                return float(comparison.record["share"])
        return None

    def _chance(self, trial: Trial, meshes: Sequence[Artifact]) -> Iterator[Reference]:
        """Partners are the next objects in the seeded order: a fair draw, whose truths are about to be needed."""
        if trial.condition is not self._original or not trial.source.sees_image:
            return
        objects = self.plan.datasets[trial.subject.dataset].objects
        for step in range(1, min(CHANCE_PARTNERS + 1, len(objects))):
            name = objects[(trial.position + step) % len(objects)].name
            partner = self.subject(trial.subject.dataset, name, trial.subject.shot.view)
            try:
                yield Reference(name, OK, self._scores(trial, meshes, partner).record["values"])
            except RowFailedError as failure:
                yield Reference(name, failure.status, None)

    def _contributors(self, trial: Trial) -> Iterator[Reference]:
        if not trial.condition.changes_shape:
            return
        for partner in self.partners(trial.subject, trial.condition):
            name = partner.shot.source.name
            control = trial._replace(subject=partner, condition=self._original, batch=())
            try:
                yield Reference(name, OK, self._scores(control, self.meshes(control), partner).record["values"])
            except RowFailedError as failure:
                yield Reference(name, failure.status, None)
