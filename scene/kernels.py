"""How hot loops are compiled: once, on one thread, and without reordering arithmetic."""

import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, DTypeLike, NDArray

_njit: Any = njit  # its annotations leave out some options
_CACHE_LINE = 64
unsigned: Any = np.uint32  # as an index, it spares a kernel the check for a negative one
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """A loop that Python calls. It checks no bounds, and division by zero gives infinity.

    Its cache follows its own file alone: after editing a piece that it takes from another, delete `__pycache__`.
    """
    return cast(Function, _njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def inlined(function: Function) -> Function:
    """A piece of a kernel, which Python cannot call."""
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, _njit(error_model="numpy", **options)(function))


def frozen(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """A contiguous, read-only view, since every other layout would have a kernel compiled again."""
    view = np.ascontiguousarray(values, dtype=dtype).view()
    view.flags.writeable = False
    return view


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line, where sixteen numbers load and store at twice the speed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)
