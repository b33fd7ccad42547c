"""Mitsuba, set to the variant that needs neither LLVM nor a GPU."""

import os
from pathlib import Path

import drjit
import mitsuba
import numpy as np
from numpy.typing import NDArray

__all__ = ["mitsuba", "read_radiance"]

mitsuba.set_variant("scalar_rgb")
mitsuba.set_log_level(mitsuba.LogLevel.Error)  # it warns of every triangle without area
if (_threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
    drjit.set_thread_count(int(_threads))


def read_radiance(path: Path) -> NDArray[np.float32]:
    """Linear RGB from an HDR or EXR file."""
    threads = drjit.thread_count()
    # The EXR reader hands its work to a second thread, and waits for ever if there is none.
    drjit.set_thread_count(max(threads, 2))
    try:
        bitmap = mitsuba.Bitmap(str(path))
    finally:
        drjit.set_thread_count(threads)
    return np.array(bitmap.convert(mitsuba.Bitmap.PixelFormat.RGB, mitsuba.Struct.Type.Float32, srgb_gamma=False))
