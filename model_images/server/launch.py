"""Starts the model's process. It is run by path, so the interpreter need not have cuescope installed.

The workers of a pool run it too, under another name, and so get the runtime.
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

here = Path(__file__).resolve().parent
sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]  # upstreams have a `mesh` too
if "cuescope.server" not in sys.modules:
    if importlib.util.find_spec("cuescope") is None:
        sys.modules["cuescope"] = ModuleType("cuescope")
        sys.modules["cuescope"].__path__ = []
    spec = importlib.util.spec_from_file_location("cuescope.server", here / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])

if __name__ != "__main__":
    importlib.import_module("cuescope.server.witness").resume()
elif sys.argv[1].isdigit():
    importlib.import_module("cuescope.server.child").main(int(sys.argv[1]))
else:
    importlib.import_module("cuescope.server.child").debug(Path(sys.argv[1]))
