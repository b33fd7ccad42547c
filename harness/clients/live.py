"""A Python function as a model's endpoint. Its answers are packed by the code that packs an adapter's."""

import gc
import random
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import Any

import numpy as np

from cuescope.harness.clients.patience import patiently
from cuescope.harness.clients.replies import Assembly, ModelFailure, Reply, ServerUnavailable, TemporaryFailure
from cuescope.proto import model_pb2 as pb
from cuescope.server import Mesh, Result, child

GenerateFunction = Callable[[Any, int, Mapping[str, Any]], Any]  # of a PIL image, a seed and options


class LiveEndpoint:
    """The function runs in the thread that reads `inbox`: the caller's, where its `no_grad` and CUDA device hold."""

    gpu: str | None = None
    has_identity = False

    def __init__(self, generate: GenerateFunction, inbox: SimpleQueue[Any]) -> None:
        self._generate, self._inbox = generate, inbox
        self._replies: SimpleQueue[Reply | Exception] = SimpleQueue()
        self._cancelled = threading.Event()

    def generate(self, png: bytes, seed: int) -> Reply:
        return patiently(lambda: self._ask(png, seed), gc.collect, self._cancelled.wait)  # it has no process to renew

    def _ask(self, png: bytes, seed: int) -> Reply:
        self._inbox.put(lambda: self._replies.put(self._call(png, seed)))
        if isinstance(reply := self._replies.get(), Exception):
            raise reply
        return reply

    def cancel(self) -> None:
        self._cancelled.set()
        self._replies.put(ServerUnavailable("the run was stopped"))

    def unload(self) -> None:
        """The function's memory is its owner's."""

    def _call(self, png: bytes, seed: int) -> Reply | ModelFailure | TemporaryFailure:
        image, files = child.decode(png), Assembly()
        try:
            with _seeded(seed):
                answer = child.pack(_as_result(self._generate(image.copy(), seed, {})), image, png)
            for part, contents in answer.pop("files").items():
                for index, data in enumerate(contents):
                    files.add(pb.Chunk(part=part, index=index, data=data))
            return files.reply(pb.Outcome(**answer))
        except ModelFailure as failure:
            return failure
        except Exception as error:
            described = child.failure(error)["failure"]
            if described["kind"] == "TEMPORARY":
                return TemporaryFailure(f"it cannot answer for now: {described['message']}")
            return ModelFailure(described["kind"].lower(), described["message"])


def _as_result(answer: Any) -> Result:
    if isinstance(answer, tuple | list):
        return Result(Mesh(*map(_as_array, answer)))
    if answer is None:
        raise TypeError("`generate` returned None, and not a Result, a mesh or (vertices, faces)")
    return answer if isinstance(answer, Result) else Result(answer)


def _as_array(values: Any) -> Any:
    if not hasattr(values, "detach"):
        return values
    return (values.float() if values.is_floating_point() else values).detach().cpu().numpy()


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators as for an adapter, and then puts them back, so that training draws as it would."""
    torch = sys.modules.get("torch")
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        random.seed(seed)
        np.random.seed(seed)
        for generator in (torch.default_generator, *torch.cuda.default_generators) if torch else ():
            stack.callback(generator.set_state, generator.get_state())
            generator.manual_seed(seed)
        yield
