"""The check behind a model's identity: before it adds answers to cached ones, it is asked a cached question again.

Native code and remote servers read files that no identity sees.
"""

import asyncio
import io
import json
import zipfile
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, islice, product
from typing import Any

import numpy as np

from cuescope.base.digest import digest_of
from cuescope.harness.clients import ServerUnavailable
from cuescope.harness.engine.workers import WorkerCrashedError
from cuescope.harness.rows import PENDING, RowFailedError
from cuescope.harness.stages.stage import Artifacts, Product, Question
from cuescope.harness.store.blobs import MissingBlobError
from cuescope.harness.store.cache import Store
from cuescope.harness.store.index import Record
from cuescope.metrics.likeness import Sketch, differences
from cuescope.scene.errors import PrerequisiteError

HEADING = "check"
SAMPLES = 3  # questions and answers that are kept for each model
_LEAST_ROUNDS, _LEAST_ANSWERS = 5, 10  # before a model is called changed
_CLEARLY = 1.5  # times the widest difference between its present answers
_MOST_FAILURES = 6


class ModelChangedError(PrerequisiteError):
    """A model no longer gives its cached answers, although its identity is the same. Its argument is the name."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} no longer gives the answers that are cached for it, although its identity is the same: "
            "something that it reads unseen has changed. Nothing was added to them. Undo the change, or make them "
            f"all again with `harness run STUDY --fresh {self.args[0]}`."
        )


@dataclass(eq=False)
class _Sample:
    request: Question
    cached: Product
    sketch: Sketch = field(default_factory=list)
    present: list[Sketch] = field(default_factory=list)

    def noise(self) -> Any:
        return np.max([differences(*pair) for pair in combinations(self.present, 2)] or [np.zeros(1)], axis=0)

    def differs(self) -> bool:
        least = np.min([differences(self.sketch, each) for each in self.present], axis=0)
        return bool((least > np.maximum(1, _CLEARLY * self.noise())).any())


class Recheck:
    """The samples are copies of a model's first answers, so they outlast `keep_meshes`, and serve every study."""

    def __init__(
        self,
        cache: Store,
        artifacts: Artifacts,
        send: Callable[[Question, bool], Awaitable[Product]],  # and whether to a fresh process
        on_worker: Callable[..., Awaitable[Sketch]],
    ) -> None:
        self._cache, self._artifacts, self._send, self._on_worker = cache, artifacts, send, on_worker
        self._checks: dict[str, asyncio.Task[None]] = {}
        self._kept: Counter[str] = Counter()

    async def passed(self, request: Question) -> None:
        """Returns once the request may be sent."""
        if request.model_key not in self._checks:
            self._checks[request.model_key] = check = asyncio.create_task(self._check(request))
            check.add_done_callback(lambda done: done.cancelled() or done.exception())
        await asyncio.shield(self._checks[request.model_key])

    def keep(self, request: Question, answer: Product) -> None:
        if (number := self._kept[request.model_key]) < SAMPLES:
            self._kept[request.model_key] += 1
            files = {**request.question["files"], "answer": self._cache.blobs.put(_packed(answer))}
            key = _key(request.model_key, number)
            self._cache.index.forget(key)
            self._cache.index.put(HEADING, {key: {**request.question, "files": files}})
            self._cache.index.label(key, str(request.server))  # so that it is pruned with the model's meshes

    def mark_used(self) -> None:
        """So that pruning keeps the samples for as long as it keeps the answers that they vouch for."""
        for model_key, number in product(self._artifacts.answers, range(SAMPLES)):
            self._cache.index.get(_key(model_key, number))

    def cancel(self) -> None:
        for check in self._checks.values():
            check.cancel()

    async def _check(self, request: Question) -> None:
        for source in (self._kept_samples, self._answers_in_use):
            samples = list(islice(source(request), SAMPLES))
            if samples and await self._has_changed(samples):
                raise ModelChangedError(request.server)
            for sample in samples:
                self.keep(sample.request, sample.cached)
            if samples:
                return

    def _kept_samples(self, request: Question) -> Iterator[_Sample]:
        for number in range(SAMPLES):
            if record := self._cache.index.get(_key(request.model_key, number)):
                with suppress(MissingBlobError):
                    answer = _unpacked(self._cache.blobs.get(record["files"].pop("answer")))
                    yield self._sample(request, record, answer)

    def _answers_in_use(self, request: Question) -> Iterator[_Sample]:
        for question, record in self._artifacts.answers[request.model_key].values():
            with suppress(MissingBlobError):
                files = {role: self._cache.blobs.get(digest) for role, digest in record["files"].items()}
                yield self._sample(request, question, Product(record, files))

    def _sample(self, request: Question, question: Record, answer: Product) -> _Sample:
        for digest in question["files"].values():
            self._cache.blobs.get(digest)
        return _Sample(request.asking(question), answer)

    async def _has_changed(self, samples: list[_Sample]) -> bool:
        """One answer settles it for a steady model, and mostly two for a noisy one. A stop takes many.

        Later rounds have a fresh process each, since part of a model's noise is settled when it loads.
        Samples that prove to be no valid answers are removed.
        """
        rounds = max(_LEAST_ROUNDS, _LEAST_ANSWERS // len(samples))
        turns = [(samples[0], False)] + [
            (each, n > 0 and each is samples[0]) for n in range(rounds) for each in samples
        ]
        failures = 0
        for sample, afresh in turns:
            try:
                answer = await self._send(sample.request, afresh)
                if not any(each.present for each in samples) and _is_same(answer, sample.cached):
                    return False
                if not sample.sketch:
                    try:
                        sample.sketch = await self._on_worker(sample.request.sketch, sample.cached)
                    except (RowFailedError, WorkerCrashedError):  # it was no valid answer, so no row rests on it
                        samples.remove(sample)
                        return bool(samples) and await self._has_changed(samples)
                sample.present.append(await self._on_worker(sample.request.sketch, answer))
            except (RowFailedError, WorkerCrashedError) as error:
                failures += 1
                is_put_off = isinstance(error, RowFailedError) and error.status == PENDING
                if is_put_off or (failures >= _MOST_FAILURES and not any(each.present for each in samples)):
                    raise ServerUnavailable(f"it fails on what it once answered: {error.args[-1]}") from error
                continue
            answered = [each for each in samples if each.present]
            is_noisy = any((each.noise() > 1).any() for each in answered)
            # A steady model has changed if any answer has. A noisy one's rare answer may be the cached one.
            if not (all if is_noisy else any)(each.differs() for each in answered):
                return False
        if max(len(each.present) for each in samples) < _LEAST_ROUNDS // 2 + 1:
            raise ServerUnavailable("it fails too often to be compared with its cached answers")
        return True


def _key(model_key: str, number: int) -> str:
    return digest_of(HEADING, model_key, number)


def _is_same(first: Product, second: Product) -> bool:
    return _present(first) == _present(second)


def _present(answer: Product) -> dict[str, bytes]:
    return {role: data for role, data in answer.files.items() if data is not None}


def _packed(answer: Product) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for role, data in {**_present(answer), "values": json.dumps(answer.values).encode()}.items():
            archive.writestr(zipfile.ZipInfo(role), data)
    return packed.getvalue()


def _unpacked(data: bytes) -> Product:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        files = {role: archive.read(role) for role in archive.namelist()}
    return Product(json.loads(files.pop("values")), files)
