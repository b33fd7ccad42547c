"""Mitsuba, set to the variant that needs neither LLVM nor a GPU."""

import os

import drjit
import mitsuba

__all__ = ["mitsuba"]

mitsuba.set_variant("scalar_rgb")
if (_threads := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
    drjit.set_thread_count(int(_threads))
