"""What a model's author uses, and the runtime that serves it. Runs on Python 3.9 and later.

A model is a folder whose `model.py` holds a class named `Model`: see `Generator` and `Editor`.
"""

from cuescope.server.interface import Crop, DepthView, Editor, Generator, Options, Result, Setup, TemporaryError
from cuescope.server.mesh import Mesh

__all__ = ["Crop", "DepthView", "Editor", "Generator", "Mesh", "Options", "Result", "Setup", "TemporaryError"]
