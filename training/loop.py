"""The training loop, and the stream of samples that feeds it."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from training.damage import render_damaged
from training.kernels import ON_GPU
from training.losses import SHAPE_TERMS, VIEW_TERMS, shape_losses, view_losses, view_targets
from training.network import Network
from training.optimiser import Optimiser
from training.samples import COLOURED_EVERY, Samples, render
from training.scenes import draw_scenes

DEVICE = "cuda" if ON_GPU else "cpu"
TERMS = (*SHAPE_TERMS, *VIEW_TERMS)

_BATCHES_AT_ONCE = 4 if ON_GPU else 1
_WARM_UP = 100

Step = Callable[[Samples], Tensor]


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    rate: float
    decay: float  # the share of the steps, at the end, over which the rate falls to nothing
    damaged: bool = False


def batches(seed: str, size: int, damaged: bool) -> Iterator[Samples]:
    """Each scene is used twice, the second time in a mirror."""
    workers = max(len(os.sched_getaffinity(0)) - 3, 1)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"))
    jobs = (pool.submit(draw_scenes, f"{seed}/{index}", size * _BATCHES_AT_ONCE) for index in count())
    waiting = deque(next(jobs) for _ in range(2 * workers))
    try:
        for job in jobs:
            waiting.append(job)
            scenes = torch.from_numpy(waiting.popleft().result())
            scenes = scenes.pin_memory().cuda(non_blocking=True) if ON_GPU else scenes
            samples = render_damaged(scenes) if damaged else render(scenes)[1]
            yield from samples.split(_BATCHES_AT_ONCE)
            yield from samples.mirrored().split(_BATCHES_AT_ONCE)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _recorded(step: Step, example: Samples) -> Step:
    """The step as one CUDA graph, since Python launches its kernels more slowly than the GPU runs them."""
    inputs, graph, stream = Samples(*map(torch.clone, example)), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):  # compiles it; the rate is still 0
            step(inputs)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph, stream=stream):
        terms = step(inputs)

    def replay(samples: Samples) -> Tensor:
        for held, field in zip(inputs, samples, strict=True):
            held.copy_(field)
        graph.replay()
        return terms.clone()

    return replay


class Trainer:
    def __init__(self, seed: int, batch: int) -> None:
        torch.manual_seed(seed)
        self._seed, self._batch = seed, batch
        self.network = network = Network().to(DEVICE, memory_format=torch.channels_last)
        if ON_GPU:
            torch.backends.cudnn.benchmark = True
            torch.set_float32_matmul_precision("high")
            for module in (network.encoder, *network.blocks, network.decoder, network.views):
                module.compile(dynamic=False)
        self._shape_losses = torch.compile(shape_losses, dynamic=False, disable=not ON_GPU)
        self._view_targets = torch.compile(view_targets, dynamic=False, disable=not ON_GPU)

    def losses(self, samples: Samples) -> Tensor:
        some = slice(None, None, COLOURED_EVERY)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=ON_GPU):
            predicted = self.network(samples.image)
            logits, front, camera = (
                part.detach()[some] for part in (predicted.logits, predicted.front, predicted.camera)
            )
            views = self.network.views(samples.image[some], logits, front[..., 3], predicted.features[some], camera)
        shape_terms, slide = self._shape_losses(predicted, samples)
        targets = self._view_targets(samples, slide.detach()[some], camera)
        return torch.cat([shape_terms, view_losses(views, targets, samples.aligned[some])])

    def train(self, phase: Phase, first_step: int = 0) -> Iterator[Tensor]:
        """Takes one step for each value that is asked of it: the terms of the loss before that step."""
        optimiser, warm_up = Optimiser(self.network), min(_WARM_UP, phase.steps // 4 + 1)
        stream = batches(f"{self._seed}/{phase.name}/{first_step}", self._batch, phase.damaged)

        def learn(samples: Samples) -> Tensor:
            terms = self.losses(samples)
            terms.sum().backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
            optimiser.step()
            self.network.zero_grad()
            return terms.detach()

        take_step: Step = learn
        for step, samples in zip(range(first_step, phase.steps), stream, strict=False):
            if ON_GPU and step == first_step:
                take_step = _recorded(learn, samples)
            remaining = (1 - step / phase.steps) / phase.decay
            optimiser.rate.fill_(phase.rate * min((step - first_step + 1) / warm_up, 1, remaining))
            yield take_step(samples)

    def save(self, path: Path, step: int) -> None:
        weights = {name: weight.half().cpu() for name, weight in self.network.state_dict().items()}
        torch.save({"step": step, "weights": weights}, partial := path.with_suffix(".partial"))
        partial.replace(path)

    def load(self, path: Path) -> int:
        """Returns the number of steps that those weights have had in their phase."""
        stored = torch.load(path)
        self.network.load_state_dict(stored["weights"])
        return int(stored["step"])
