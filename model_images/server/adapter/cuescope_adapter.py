"""Stands on the search path for a model's model.py, so that the workers of a `spawn` pool can import it too.

The name is not `model`, as upstreams have one of their own.
"""

import importlib.util
import os
import runpy
import sys
from pathlib import Path

runpy.run_path(str(Path(__file__).parents[1] / "launch.py"))
_spec = importlib.util.spec_from_file_location(__name__, os.environ["CUESCOPE_ADAPTER"])
assert _spec and _spec.loader
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
