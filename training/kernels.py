"""Compiles one Python function for the GPU where there is one, and for the CPU otherwise. Also vectors, as tuples."""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
import numpy as np
import torch

ON_GPU = torch.cuda.is_available()
cuda: Any = import_module("numba.cuda") if ON_GPU else None

Array = Any
Vector = tuple[float, float, float]
Routine = TypeVar("Routine", bound=Callable[..., Any])

_THREADS = 128

# Numba's casts, typed as the Python numbers that they stand for.
single = cast(Callable[[float], float], np.float32)
signed = cast(Callable[[float], int], np.int32)
unsigned = cast(Callable[[float], int], np.uint32)


def _narrowed(constant: Any) -> Any:
    if isinstance(constant, tuple):
        return tuple(map(_narrowed, constant))
    return np.float32(constant) if isinstance(constant, float) else constant


def routine(function: Routine) -> Routine:
    """Float literals become single precision: one double would spread to every later step, and slow the GPU."""
    function.__code__ = function.__code__.replace(co_consts=_narrowed(function.__code__.co_consts))
    compiler = cuda.jit(device=True, fastmath=True) if ON_GPU else numba.njit(fastmath=True, error_model="numpy")
    return cast(Routine, compiler(function))


def kernel(function: Callable[[Array, int, Array], None]) -> Callable[[torch.Tensor, int, torch.Tensor], torch.Tensor]:
    """Calls `function(scene, item, out)` for so many items of each scene, with that scene's part of `out`."""
    work = routine(function)

    def on_gpu(scenes: Array, items: int, out: Array) -> None:
        item = cuda.blockIdx.x * _THREADS + cuda.threadIdx.x
        if item < items:
            work(scenes[cuda.blockIdx.y], item, out[cuda.blockIdx.y])

    def on_cpu(scenes: Array, items: int, out: Array) -> None:
        for index in range(len(scenes)):
            for item in range(items):
                work(scenes[index], item, out[index])

    compiled: Any = cuda.jit(fastmath=True, max_registers=96)(on_gpu) if ON_GPU else numba.njit(on_cpu)

    def launch(scenes: torch.Tensor, items: int, out: torch.Tensor) -> torch.Tensor:
        if ON_GPU:
            blocks = (math.ceil(items / _THREADS), len(scenes))
            compiled[blocks, _THREADS](cuda.as_cuda_array(scenes), items, cuda.as_cuda_array(out))
        else:
            compiled(scenes.numpy(), items, out.numpy())
        return out

    return launch


@routine
def vector(row: Array, column: int) -> Vector:
    return row[column], row[column + 1], row[column + 2]


@routine
def moved(start: Vector, step: Vector, times: float) -> Vector:
    return start[0] + step[0] * times, start[1] + step[1] * times, start[2] + step[2] * times


@routine
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@routine
def mixed(a: Vector, b: Vector, share: float) -> Vector:
    return moved(a, moved(b, a, -1.0), share)


@routine
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@routine
def unit(a: Vector) -> Vector:
    return scaled(a, 1.0 / math.sqrt(dot(a, a) + 1e-20))


@routine
def into(axes: Array, a: Vector) -> Vector:
    """Coordinates along three axes."""
    return dot(vector(axes, 0), a), dot(vector(axes, 3), a), dot(vector(axes, 6), a)


@routine
def out_of(axes: Array, a: Vector) -> Vector:
    return moved(moved(scaled(vector(axes, 0), a[0]), vector(axes, 3), a[1]), vector(axes, 6), a[2])


@routine
def length(x: float, y: float) -> float:
    return math.sqrt(x * x + y * y)


@routine
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@routine
def fraction(value: float) -> float:
    return value - single(math.floor(value))
