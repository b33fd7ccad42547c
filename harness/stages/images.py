"""The stages from an object to the image that a model is sent."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from cuescope import perturb
from cuescope.harness.rows import RowFailedError, as_failure, blaming
from cuescope.harness.stages.stage import Artifact, Phase, Product, Question, Task, Urgency
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.store.index import Record
from cuescope.harness.study.recipes import Recipe, Subject
from cuescope.scene.images import decode_image, encode_png
from cuescope.scene.mesh import Pixels

if TYPE_CHECKING:
    from cuescope.harness.clients import Endpoint
    from cuescope.harness.study.plan import Plan
    from cuescope.metrics.likeness import Sketch


@dataclass
class _OfSubject(Task):
    heading, phase, urgency, blame = "cue", Phase.IMAGE, Urgency.QUICK, "cue_error"
    subject: Subject
    recipe: Recipe

    def identity(self) -> Sequence[object]:
        return self.subject.key, self.recipe.key


@dataclass
class Render(_OfSubject):
    name = heading = "render"
    urgency, bad_mesh = Urgency.FEEDS_MODELS, "object_error"
    alongside: Iterable[Recipe] = ()  # renders of one view share work

    @classmethod
    def cost_basis(cls, plan: "Plan", server: str | None) -> Sequence[object]:
        return plan.study.renderer, plan.study.resolution, plan.study.samples

    def batch(self) -> Sequence[Self]:
        return [type(self)(self.subject, recipe) for recipe in (self.recipe, *self.alongside)]

    @classmethod
    def work_on(cls, batch: Sequence[Self], blobs: Blobs) -> Sequence[Product | RowFailedError]:
        libraries = [render.recipe.library for render in batch]
        library = perturb.Library(
            objects=max((each.objects for each in libraries), key=len),
            textures=max((each.textures for each in libraries), key=len),
            styles=max((each.styles for each in libraries), key=len),
        )
        images = perturb.render_inputs(batch[0].subject.shot, [render.recipe.steps for render in batch], library)
        return [
            as_failure(each, cls.blame, cls.bad_mesh) if isinstance(each, Exception) else _png(each) for each in images
        ]


class NameContributors(_OfSubject):
    """The objects in a `shape` mix."""

    name, bad_mesh = "contributors", "object_error"

    def work(self, blobs: Blobs) -> Product:
        return Product({"names": list(perturb.contributors(self.subject.shot, self.recipe.steps, self.recipe.library))})


@dataclass
class ApplyCue(_OfSubject):
    name = "cue"
    image: Artifact

    def identity(self) -> Sequence[object]:
        return *super().identity(), [self.image.files["image"]]

    def work(self, blobs: Blobs) -> Product:
        (step,), library = self.recipe.steps, self.recipe.library
        return _png(perturb.apply_step(step, _pixels(self.image, blobs), self.subject.shot, library))


class PrepareEdit(ApplyCue):
    def work(self, blobs: Blobs) -> Product:
        (step,), library = self.recipe.steps, self.recipe.library
        request = perturb.edit_request(step, _pixels(self.image, blobs), self.subject.shot, library)
        reference = None if request.reference is None else encode_png(request.reference)
        files = {"image": encode_png(request.image), "reference": reference}
        return Product({"options": request.options, "seed": request.seed}, files)


@dataclass
class Edit(Question):
    name = heading = "edit"
    phase = Phase.IMAGE
    model_key: str
    prepared: Artifact
    server: str

    def identity(self) -> Sequence[object]:
        return self.model_key, self.prepared.record

    @property
    def question(self) -> Record:
        return self.prepared.record

    def asking(self, question: Record) -> Self:
        return replace(self, prepared=Artifact("", question))

    @staticmethod
    def sketch(answer: Product) -> "Sketch":
        from cuescope.metrics.likeness import sketch_image

        with blaming("cue_error"):
            return sketch_image(decode_image(answer.files["image"] or b""))

    def send(self, blobs: Blobs, endpoint: "Endpoint") -> Product:
        files, record = {role: blobs.get(digest) for role, digest in self.prepared.files.items()}, self.prepared.record
        edited = endpoint.edit(files["image"], record["seed"], record["options"], files.get("reference"))
        return Product(files={"image": edited})

    def blame(self, kind: str, message: str) -> RowFailedError:
        return RowFailedError("cue_error", f"the editor {self.server} failed ({kind}): {message}")


@dataclass
class FinishEdit(ApplyCue):
    edited: Artifact

    def identity(self) -> Sequence[object]:
        return self.subject.key, self.recipe.key, [self.image.files["image"], self.edited.files["image"]]

    def work(self, blobs: Blobs) -> Product:
        before, edited = _pixels(self.image, blobs), _pixels(self.edited, blobs)
        return _png(perturb.finish_edit(self.recipe.steps[0], before, edited, self.subject.shot))


def _pixels(image: Artifact, blobs: Blobs) -> Pixels:
    return decode_image(blobs.get(image.files["image"]))


def _png(image: Pixels) -> Product:
    return Product(files={"image": encode_png(image)})
