"""Starts the model's process. It is run by path, so the interpreter need not have cuescope installed."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]  # upstreams have a `mesh` too
    if importlib.util.find_spec("cuescope") is None:
        sys.modules["cuescope"] = ModuleType("cuescope")
        sys.modules["cuescope"].__path__ = []
    spec = importlib.util.spec_from_file_location("cuescope.server", here / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    importlib.import_module("cuescope.server.child").main(int(sys.argv[1]))
