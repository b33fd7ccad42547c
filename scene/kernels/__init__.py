"""How hot loops are compiled: once, on one thread, and without reordering arithmetic."""

import inspect
import math
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event
from numpy.typing import ArrayLike, DTypeLike, NDArray

from cuescope.base import deadline
from cuescope.base.digest import digest_bytes

_njit: Any = njit  # its annotations leave out some options
_CACHE_LINE = 64
unsigned: Any = np.uint32  # as an index, it spares a kernel the check for a negative one
Function = TypeVar("Function", bound=Callable[..., Any])


class _Compiling(event.Listener):
    """Compiling, or loading what was compiled, counts against no deadline."""

    def on_start(self, event: object) -> None:
        deadline.pause()

    def on_end(self, event: object) -> None:
        deadline.resume()


event.register("numba:compiler_lock", _Compiling())


def kernel(function: Function) -> Function:
    """A loop that Python calls. It checks no bounds, and division by zero gives infinity."""
    # Numba's cache watches only the kernel's own file, and names its entries after the function.
    function.__qualname__ += f"_{_digest_of_imports(function.__module__)}"
    return cast(Function, _njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))


@cache
def _digest_of_imports(module: str) -> str:
    """Of the package's files from which a module takes functions, at any remove."""
    package, found, waiting = module.partition(".")[0], {module}, [module]
    while waiting:
        sources = {getattr(value, "__module__", None) for value in vars(sys.modules[waiting.pop()]).values()}
        new = {name for name in sources - found if isinstance(name, str) and name.startswith(f"{package}.")}
        found |= new
        waiting += new
    return digest_bytes(b"".join(Path(inspect.getfile(sys.modules[name])).read_bytes() for name in sorted(found)))[:8]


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
