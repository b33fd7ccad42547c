"""The stages from an object to the image that a model is sent."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

from cuescope.base.digest import digest_of
from cuescope.harness.stages import meshes as requests
from cuescope.harness.stages import tasks
from cuescope.harness.stages.memo import Memo
from cuescope.harness.stages.stage import CUE, EDIT, RENDER, Entry, Products, Request, Task
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.study.plan import Plan
from cuescope.harness.study.recipes import Recipe, Subject
from cuescope.perturb import Condition, Step


class Inputs:
    def __init__(self, plan: Plan, memo: Memo, editor_keys: Mapping[str, str]) -> None:
        self._plan, self._memo, self._editor_keys = plan, memo, editor_keys
        self._recipe = cache(plan.recipe)
        self._found: dict[tuple[str, str], Entry] = {}
        memo.on_forgetting(self._found.clear)

    def image(self, subject: Subject, condition: Condition, batch: Sequence[Condition]) -> Entry:
        """`batch` names the conditions worth rendering along with this one, since renders share work."""
        place = subject.dataset + subject.key, condition.name
        if place not in self._found:
            image = self._rendered(subject, condition, batch)
            for step in condition.image_steps(subject.shot.source):
                image = self._edited(subject, step, image) if step.editor else self._changed(subject, step, image)
            self._found[place] = image
        return self._found[place]

    def _rendered(self, subject: Subject, condition: Condition, batch: Sequence[Condition]) -> Entry:
        def keyed(each: Condition) -> tuple[str, Recipe]:
            recipe = self._recipe(subject.dataset, tuple(each.scene_steps))
            return digest_of(RENDER, subject.key, recipe.key), recipe

        wanted = keyed(condition)[0]

        def task() -> Task:
            recipes = dict(map(keyed, (condition, *batch)))
            missing = {key: recipe for key, recipe in recipes.items() if key == wanted or self._memo.lacks(key)}
            return Task(tuple(missing), partial(tasks.render, subject.shot, tuple(missing.values())))

        return self._memo.need(RENDER, wanted, task)

    def _changed(self, subject: Subject, step: Step, image: Entry) -> Entry:
        return self._step(tasks.apply_cue, subject, step, image)

    def _edited(self, subject: Subject, step: Step, image: Entry) -> Entry:
        assert step.editor
        request = self._step(tasks.prepare_edit, subject, step, image)
        key = digest_of(EDIT, self._editor_keys[step.editor], request.record)
        work = partial(requests.edit, step.editor, request.record)
        edited = self._memo.need(EDIT, key, lambda: Request((key,), work, (request,)), step.editor)
        return self._step(tasks.finish_edit, subject, step, image, edited)

    def _step(self, task: Callable[..., Products], subject: Subject, step: Step, *images: Entry) -> Entry:
        recipe = self._recipe(subject.dataset, (step,))
        digests = [image.files["image"] for image in images]
        work: Callable[[Blobs], Products] = partial(task, subject.shot, recipe, *digests)
        return self._memo.task(CUE, digest_of(CUE, subject.key, recipe.key, digests), work, *images)
