"""Mitsuba, set to the variant that needs neither LLVM nor a GPU."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cuescope.scene.errors import PrerequisiteError


@contextmanager
def _native_stderr_muted() -> Iterator[None]:
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


try:
    with _native_stderr_muted():  # without LLVM, which we do not use, Dr.Jit prints that its start "failed"
        import drjit
    import mitsuba
except (ImportError, NameError) as error:  # Dr.Jit trips over its own ImportError while it words it
    raise PrerequisiteError(
        f"Mitsuba does not load: {error.__context__ or error}. If libatomic is what it lacks, install libatomic1 "
        "(Debian, Ubuntu), libatomic (Fedora, RHEL) or libgcc (conda)."
    ) from error

__all__ = ["mitsuba", "read_radiance", "second_thread"]

mitsuba.set_variant("scalar_rgb")
mitsuba.set_log_level(mitsuba.LogLevel.Error)  # it warns of every triangle without area
# Mitsuba's threads get in each other's way on a row of pixels. The harness runs a process for each core instead.
drjit.set_thread_count(1)


@contextmanager
def second_thread() -> Iterator[None]:
    """Mitsuba hands the work on an EXR file to a second thread, and waits for ever if there is none."""
    drjit.set_thread_count(2)
    try:
        yield
    finally:
        drjit.set_thread_count(1)


def read_radiance(data: bytes) -> NDArray[np.float32]:
    """Linear RGB from an HDR or EXR file."""
    with tempfile.NamedTemporaryFile() as copy, second_thread():  # from memory, a damaged image aborts the process
        copy.write(data)
        copy.flush()
        bitmap = mitsuba.Bitmap(copy.name)
    return np.array(bitmap.convert(mitsuba.Bitmap.PixelFormat.RGB, mitsuba.Struct.Type.Float32, srgb_gamma=False))
