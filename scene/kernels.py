"""How hot loops are compiled: once, on one thread, and without reordering arithmetic."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, DTypeLike, NDArray

_njit: Any = njit  # its annotations leave out some options
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """A loop that Python calls. It checks no bounds, and division by zero gives infinity."""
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
