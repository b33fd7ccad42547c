"""The type of a stage, and the look-up of its result. Workers import the stages, so those import little."""

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from cuescope.base.digest import digest_of
from cuescope.harness.rows import PENDING, RowFailedError, RowPendingError, blaming
from cuescope.harness.store.blobs import Blobs
from cuescope.harness.store.index import Cost, Index, Record

if TYPE_CHECKING:
    from cuescope.harness.study.plan import Plan
    from cuescope.metrics.likeness import Sketch

_LONGEST_MESSAGE = 2000
_MOST_ANSWERS_NOTED = 100
Stored = Record | RowFailedError


class Phase(IntEnum):
    IMAGE = 0
    MESH = 1
    SCORE = 2


class Urgency(IntEnum):
    """Workers first take what feeds the generators, and quick work before slow."""

    QUICK = 0
    FEEDS_MODELS = 1
    CAN_WAIT = 2


class Product(NamedTuple):
    """What a stage makes: plain JSON values, and files by role."""

    values: Mapping[str, Any] = {}
    files: Mapping[str, bytes | None] = {}


class Artifact(NamedTuple):
    """A product as the cache holds it, with hashes in place of its files."""

    key: str
    record: Record

    @property
    def files(self) -> dict[str, str]:
        files: dict[str, str] = self.record["files"]
        return files


class Stage(ABC):
    """One cached step of a row. A stage is a dataclass of its inputs, and either a `Task` or a `Request`.

    A field that is an `Artifact` is made again if one of its files proves to be gone.
    """

    name: ClassVar[str]
    version: ClassVar[int | None] = None  # raise it when the product changes; None if `identity` holds the versions
    heading: ClassVar[str]  # under which work.csv and `harness cache` count it
    phase: ClassVar[Phase]
    server: str | None = None

    @abstractmethod
    def identity(self) -> Sequence[object]:
        """Plain JSON for everything that decides the product."""

    @property
    def key(self) -> str:
        return digest_of(self.name, *([] if self.version is None else [self.version]), *self.identity())

    @classmethod
    def cost_basis(cls, plan: "Plan", server: str | None) -> Sequence[object]:
        """Work with the same basis costs about the same, so earlier studies inform later estimates."""
        entries = (*plan.study.models, *plan.study.editors)
        return plan.study.resolution, server, [each.model_dump(mode="json") for each in entries if each.name == server]

    def batch(self) -> Sequence[Self]:
        """This first, and then whatever is cheaper to make along with it."""
        return [self]


class Task(Stage):
    """Done by a worker."""

    urgency: ClassVar[Urgency] = Urgency.CAN_WAIT
    blame: ClassVar[str] = "score_error"  # the row's status if the work raises, or kills its worker
    bad_mesh: ClassVar[str | None] = None  # its status if the cause is an unusable mesh

    def work(self, blobs: Blobs) -> Product:
        raise NotImplementedError

    @classmethod
    def work_on(cls, batch: Sequence[Self], blobs: Blobs) -> Sequence[Product | RowFailedError]:
        """A task with a `batch` defines this, in place of `work`."""
        return [task.work(blobs) for task in batch]


class Request(Stage):
    """Sent to one of the endpoints of the model that `server` names."""

    @abstractmethod
    def send(self, blobs: Blobs, endpoint: Any) -> Product: ...

    @abstractmethod
    def blame(self, kind: str, message: str) -> RowFailedError:
        """The row's failure if the model fails."""


class Question(Request):
    """A request that can be put again, to check that the model still answers as it did."""

    model_key: str  # of its identity and options

    @property
    @abstractmethod
    def question(self) -> Record:
        """All that is sent."""

    @abstractmethod
    def asking(self, question: Record) -> Self:
        """Another request to the same model."""

    @staticmethod
    @abstractmethod
    def sketch(answer: Product) -> "Sketch":
        """Runs on a worker."""


class NeedsWorkError(Exception):
    """The next thing that a row lacks."""

    def __init__(self, stage: Stage, key: str) -> None:
        self.stage, self.key = stage, key


class Artifacts:
    """Answers for stages: from the cache, from this run's failures, or a demand for the work."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._failures: dict[str, tuple[str, str]] = {}
        self.shortcuts: dict[Hashable, Artifact] = {}  # to the ends of chains that many rows follow
        # Some of each model's cached questions and answers, by the model's key and then their own.
        self.answers: defaultdict[str, dict[str, tuple[Record, Record]]] = defaultdict(dict)

    def need(self, stage: Stage) -> Artifact:
        key = stage.key
        if key in self._failures:
            status, message = self._failures[key]
            raise RowPendingError(message) if status == PENDING else RowFailedError(status, message)
        record = self._index.get(key)
        if record is None:
            raise NeedsWorkError(stage, key)
        if stage.server and isinstance(stage, Question) and len(self.answers[stage.model_key]) < _MOST_ANSWERS_NOTED:
            self.answers[stage.model_key][key] = stage.question, record
        return Artifact(key, record)

    def label(self, meshes: Sequence[Artifact], model: str) -> None:
        """So that pruning can pick a model by its name."""
        for mesh in meshes:
            self._index.label(mesh.key, model)

    def lacks(self, key: str) -> bool:
        return key not in self._failures and self._index.get(key) is None

    def fail(self, key: str, failure: RowFailedError) -> None:
        self._failures[key] = failure.status, failure.message[:_LONGEST_MESSAGE]

    def forget(self, key: str) -> None:
        self._index.forget(key)
        self.shortcuts.clear()


def perform(batch: Sequence[Task], blobs: Blobs) -> tuple[list[Stored], Cost]:
    """What a worker is asked to do."""
    first, start = batch[0], time.perf_counter()
    with blaming(first.blame, first.bad_mesh):
        products = first.work_on(batch, blobs)
    return store(products, blobs, time.perf_counter() - start)


def store(products: Sequence[Product | RowFailedError], blobs: Blobs, seconds: float) -> tuple[list[Stored], Cost]:
    results: list[Stored] = []
    items = size = 0
    for product in products:
        if isinstance(product, RowFailedError):
            results.append(product)
            continue
        files = {role: blobs.put(data) for role, data in product.files.items() if data is not None}
        items, size = items + 1, size + sum(map(blobs.size, files.values()))
        results.append({**product.values, "files": files})
    return results, Cost(items, seconds, size)
