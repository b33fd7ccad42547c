"""The request's seed, for upstream stages that fix their own."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from PIL.Image import Image


class _Reseeded:
    def __init__(self, pipeline: Any, seed: int) -> None:
        self._pipeline, self._seed = pipeline, seed
        self.images: list[Image] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pipeline, name)

    def __call__(self, *args: Any, generator: Any, **kwargs: Any) -> Any:
        torch.manual_seed(self._seed)
        output = self._pipeline(*args, generator=generator.manual_seed(self._seed), **kwargs)
        self.images.extend(output.images)
        return output


@contextmanager
def reseeded(stage: Any, seed: int) -> Iterator[list[Image]]:
    """Makes the diffusers pipeline in `stage.pipeline` draw from this seed. Yields a list that gathers its images."""
    pipeline = _Reseeded(stage.pipeline, seed)
    with mock.patch.object(stage, "pipeline", pipeline):
        yield pipeline.images
