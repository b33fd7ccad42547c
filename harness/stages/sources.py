"""The three sources of meshes: a server, a folder of answers, and the fused views of the truth."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cuescope.base.digest import digest_of
from cuescope.harness.stages import meshes as requests
from cuescope.harness.stages import tasks
from cuescope.harness.stages.memo import Memo
from cuescope.harness.stages.stage import GENERATE, SHAPE, Entry, Request, RowFailedError
from cuescope.harness.study.plan import Plan, generator_seed
from cuescope.harness.study.recipes import Subject
from cuescope.perturb import Condition
from cuescope.scene.files import READER_VERSION
from cuescope.scene.fusion import FUSION_VERSION

_CONTRACT_VERSION = 1


@dataclass(frozen=True)
class Maker(ABC):
    name: str

    @abstractmethod
    def answer(self, memo: Memo, subject: Subject, condition: Condition, replicate: int, image: Entry) -> Entry: ...


@dataclass(frozen=True)
class Served(Maker):
    key: str  # of its identity and options

    def answer(self, memo: Memo, subject: Subject, condition: Condition, replicate: int, image: Entry) -> Entry:
        request = self.request(subject, condition, replicate, image)
        return memo.need(GENERATE, request.keys[0], lambda: request, self.name)

    def request(self, subject: Subject, condition: Condition, replicate: int, image: Entry) -> Request:
        digest, seed = image.files["image"], generator_seed(subject, condition, replicate)
        key = digest_of(GENERATE, _CONTRACT_VERSION, self.key, digest, seed)
        return Request((key,), partial(requests.generate, digest, seed), (image,))


@dataclass(frozen=True)
class Ready(Maker):
    plan: Plan
    meshes: dict[str, tuple[Path, str]]  # exported name -> file and its hash

    def answer(self, memo: Memo, subject: Subject, condition: Condition, replicate: int, image: Entry) -> Entry:
        name = exported_name(self.plan, subject, condition, replicate)
        if name not in self.meshes:
            raise RowFailedError("model_error", f"the folder holds no mesh for the input {name}.png")
        path, digest = self.meshes[name]
        colour = self.plan.scoring.uses_colour  # otherwise a missing texture is no fault
        key = digest_of("import", READER_VERSION, digest, colour)
        return memo.task(SHAPE, key, partial(tasks.import_mesh, path, colour))


@dataclass(frozen=True)
class Ceiling(Maker):
    views: int

    def answer(self, memo: Memo, subject: Subject, condition: Condition, replicate: int, image: Entry) -> Entry:
        shot = subject.shot
        key = digest_of("ceiling", FUSION_VERSION, shot.source.digest, self.views, shot.resolution)
        return memo.task(SHAPE, key, partial(tasks.fuse_truth, shot, self.views))


def exported_name(plan: Plan, subject: Subject, condition: Condition, replicate: int) -> str:
    """A name that tells a model nothing. It hashes the recipe, not the pixels, so it holds on any machine."""
    recipe = plan.recipe(subject.dataset, (*condition.scene_steps, *condition.image_steps(subject.shot.source)))
    return digest_of("export", subject.key, recipe.key, generator_seed(subject, condition, replicate))[:16]
