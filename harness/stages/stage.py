"""The words in which the pipeline, the runner and the workers talk about work."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from cuescope.harness.store.blobs import Blobs
from cuescope.harness.store.index import Cost, Record

if TYPE_CHECKING:
    from cuescope.harness.clients import Endpoint

RENDER, CUE, EDIT, GENERATE, SHAPE, SCORE, COMPARE = "render", "cue", "edit", "generate", "shape", "score", "compare"
STAGES = (RENDER, CUE, EDIT, GENERATE, SHAPE, SCORE, COMPARE)


class RowFailedError(Exception):
    """Ends a row with a status. Failures are never cached, so the next run tries again."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


class Entry(NamedTuple):
    """A record as found in the cache."""

    key: str
    record: Record

    @property
    def files(self) -> dict[str, str]:
        files: dict[str, str] = self.record["files"]
        return files


class Product(NamedTuple):
    """A record and its files, not yet stored."""

    values: Mapping[str, Any] = {}
    files: Mapping[str, bytes | None] = {}


Products = Sequence[Product | RowFailedError]


class Task(NamedTuple):
    """Work for a worker. It gives a product or a failure for each key."""

    keys: tuple[str, ...]
    work: Callable[[Blobs], Products]
    inputs: tuple[Entry, ...] = ()


class Request(NamedTuple):
    """Work for a model's server."""

    keys: tuple[str]
    work: Callable[[Blobs, "Endpoint"], Product]
    inputs: tuple[Entry, ...]


class NeedsWorkError(Exception):
    """The next thing that a row lacks. The job is made on demand, because planning only counts."""

    def __init__(self, stage: str, key: str, job: Callable[[], Task | Request], server: str | None = None) -> None:
        self.stage, self.key, self.job, self.server = stage, key, job, server


class Outcome(NamedTuple):
    records: list[Record | RowFailedError]
    cost: Cost


def perform(work: Callable[[Blobs], Products], blobs: Blobs) -> Outcome:
    start = time.perf_counter()
    products = work(blobs)
    return stored(products, blobs, time.perf_counter() - start)


def stored(products: Products, blobs: Blobs, seconds: float) -> Outcome:
    records: list[Record | RowFailedError] = []
    size = 0
    for product in products:
        if isinstance(product, RowFailedError):
            records.append(product)
            continue
        files = {role: blobs.put(data) for role, data in product.files.items() if data is not None}
        size += sum(map(blobs.size, files.values()))
        records.append({**product.values, "files": files})
    return Outcome(records, Cost(len(records), seconds, size))
