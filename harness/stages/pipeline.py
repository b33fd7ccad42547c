"""The stages from an image to a row, written as if every result were in the cache.

Where one is not, `NeedsWorkError` says what is missing. Planning counts those; running does the work and asks again.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from cuescope.base.digest import digest_of
from cuescope.harness.results import OK
from cuescope.harness.stages import tasks
from cuescope.harness.stages.images import Inputs
from cuescope.harness.stages.memo import Memo
from cuescope.harness.stages.sources import Ceiling, Maker
from cuescope.harness.stages.stage import COMPARE, CUE, SCORE, SHAPE, Entry, RowFailedError
from cuescope.harness.study.plan import Plan
from cuescope.harness.study.recipes import Recipe, Subject
from cuescope.perturb import Condition, camera_of
from cuescope.perturb.change import CHANGE_VERSION
from cuescope.scene.files import READER_VERSION
from cuescope.scene.fusion import FUSION_VERSION, REFINE_VERSION

CHANCE_PARTNERS = 2
Values = Sequence[float | None]


class Item(NamedTuple):
    maker: Maker
    subject: Subject
    position: int  # of the object in its data set's order
    condition: Condition
    replicate: int
    batch: Sequence[Condition]  # the conditions that run alongside


class Reference(NamedTuple):
    partner: str
    status: str
    values: Values | None


class Row(NamedTuple):
    status: str
    error: str | None = None
    input_change: float | None = None
    values: Values | None = None
    image: str | None = None
    received: str | None = None
    mesh: str | None = None
    transform: str | None = None
    chance: Sequence[Reference] = ()
    contributors: Sequence[Reference] = ()
    made: Sequence[Entry] = ()  # the answer, then any mesh derived from it


class Pipeline:
    def __init__(self, plan: Plan, memo: Memo, inputs: Inputs) -> None:
        self.plan, self.memo, self.inputs = plan, memo, inputs
        self.subject = cache(lambda dataset, name, view: plan.subject(dataset, plan.sources[dataset][name], view))
        conditions = {condition.name: condition for condition in plan.conditions}
        self._truth_recipe = cache(lambda dataset, name: plan.truth_recipe(dataset, conditions[name]))
        self._original = plan.conditions[0]
        self._last_original: dict[tuple[str, str, int], Entry] = {}
        memo.on_forgetting(self._last_original.clear)
        self._scoring_key = digest_of(plan.scoring.identity(), [column.name for column in plan.columns], READER_VERSION)
        self._uses_views = any(column.name == "view_consistency" for column in plan.columns)

    def row(self, item: Item) -> Row:
        image = None
        try:
            image = self.image(item)
            made = self._made(item, image)
            scores = self._scores(item, made, item.subject)
            return Row(
                status=OK,
                input_change=self._input_change(item, made[0]),
                values=scores.record["values"],
                image=image.files["image"],
                received=made[0].files.get("received"),
                mesh=made[-1].files["mesh"],
                transform=scores.record["transform"],
                chance=list(self._chance(item, made)),
                contributors=list(self._contributors(item)),
                made=made,
            )
        except RowFailedError as failure:
            return Row(failure.status, failure.message, image=image.files["image"] if image else None)

    def image(self, item: Item) -> Entry:
        return self.inputs.image(item.subject, item.condition, item.batch)

    def _answer(self, item: Item, image: Entry) -> Entry:
        return item.maker.answer(self.memo, item.subject, item.condition, item.replicate, image)

    def _made(self, item: Item, image: Entry) -> list[Entry]:
        made = [answer := self._answer(item, image)]
        try:
            if "mesh" not in answer.files:
                key = digest_of("fuse", FUSION_VERSION, answer.record)
                made.append(self.memo.task(SHAPE, key, partial(tasks.fuse_answer, answer.record), answer))
            if faces := self.plan.study.refine:
                mesh = made[-1].files["mesh"]
                key = digest_of("refine", REFINE_VERSION, mesh, faces)
                made.append(self.memo.task(SHAPE, key, partial(tasks.refine, mesh, faces), made[-1]))
        except RowFailedError as failure:
            self._reject(answer, failure)
            raise
        return made

    def _scores(self, item: Item, made: Sequence[Entry], truth: Subject) -> Entry:
        answer, mesh, condition = made[0], made[-1].files["mesh"], item.condition
        count = answer.record.get("views", 0) if self._uses_views else 0
        views = [answer.files[f"view {index}"] for index in range(count)]
        recipe: Recipe = self._truth_recipe(truth.dataset, condition.name)
        steps, use_colour, shot = condition.scene_steps, condition.uses_colour, truth.shot
        camera = camera_of(item.subject.shot, steps) if steps else item.subject.shot.camera
        against = (shot.source.digest, recipe.key, truth.key) if recipe.steps else shot.source.digest
        key = digest_of(SCORE, self._scoring_key, mesh, views, against, vars(camera), use_colour)
        work = partial(tasks.score, mesh, views, shot, recipe, camera, use_colour, self.plan.scoring)
        try:
            return self.memo.task(SCORE, key, work, *made)
        except RowFailedError as failure:
            self._reject(answer, failure)
            raise

    def _reject(self, answer: Entry, failure: RowFailedError) -> None:
        """A broken answer leaves the cache, so that the next run asks the model again."""
        if failure.status == "invalid_mesh":
            self.memo.fail(answer.key, failure)
            self.memo.forget(answer.key)

    def _input_change(self, item: Item, answer: Entry) -> float | None:
        if "received" not in answer.files:
            return None
        if item.condition is self._original:
            return 0.0
        try:
            original = self._original_answer(item)
            if "received" not in original.files:
                return None
            seen = [(each.files["received"], each.record["crop"]) for each in (answer, original)]
            resolution = item.subject.shot.resolution
            key = digest_of(COMPARE, CHANGE_VERSION, seen, resolution)
            work = partial(tasks.compare_inputs, (answer.record, original.record), resolution)
            share: float = self.memo.task(COMPARE, key, work, answer, original).record["share"]
        except RowFailedError:
            return None
        return share

    def _original_answer(self, item: Item) -> Entry:
        """Kept for the next row, which is nearly always another condition of the same view."""
        view = item.maker.name, item.subject.key, item.replicate
        if view not in self._last_original:
            control = item._replace(condition=self._original)
            answer = self._answer(control, self.image(control))
            self._last_original.clear()
            self._last_original[view] = answer
        return self._last_original[view]

    def _chance(self, item: Item, made: Sequence[Entry]) -> Iterator[Reference]:
        """Partners are the next objects in the seeded order: a fair draw, whose truths are about to be needed."""
        if item.condition is not self._original or isinstance(item.maker, Ceiling):
            return
        objects = self.plan.datasets[item.subject.dataset].objects
        for step in range(1, min(CHANCE_PARTNERS + 1, len(objects))):
            name = objects[(item.position + step) % len(objects)].name
            partner = self.subject(item.subject.dataset, name, item.subject.shot.view)
            try:
                yield Reference(name, OK, self._scores(item, made, partner).record["values"])
            except RowFailedError as failure:
                yield Reference(name, failure.status, None)

    def _contributors(self, item: Item) -> Iterator[Reference]:
        if not item.condition.changes_shape:
            return
        subject = item.subject
        recipe = self._truth_recipe(subject.dataset, item.condition.name)
        key = digest_of("contributors", subject.key, recipe.key)
        for name in self.memo.task(CUE, key, partial(tasks.name_contributors, subject.shot, recipe)).record["names"]:
            partner = self.subject(subject.dataset, name, subject.shot.view)
            control = item._replace(subject=partner, condition=self._original, batch=())
            try:
                made = self._made(control, self.image(control))
                yield Reference(name, OK, self._scores(control, made, partner).record["values"])
            except RowFailedError as failure:
                yield Reference(name, failure.status, None)
