"""Open3D, which needs system libraries that many clusters lack."""

import re
from typing import Any

from cuescope.scene.errors import PrerequisiteError

# The loader names only the first library that it misses, so the advice covers them all.
_INSTALL = (
    "On Debian or Ubuntu, run `sudo apt-get install libegl1 libgl1 libusb-1.0-0 libx11-6 libidn2-0`; "
    "on Fedora or Red Hat, `sudo dnf install libglvnd-egl libglvnd-glx libusb1 libX11 libidn2`."
)


def require_open3d() -> Any:
    """The open3d module."""
    try:
        import open3d
    except ModuleNotFoundError as error:
        raise PrerequisiteError(f"fusion and refinement need Open3D ({error}). Run `pip install open3d`.") from error
    except (ImportError, OSError) as error:
        library = re.search(r"(\S+): cannot open shared object file", str(error))
        cause = f"lacks the system library {library[1]}" if library else f"cannot be loaded ({error})"
        raise PrerequisiteError(f"fusion and refinement need Open3D, which {cause}. {_INSTALL}") from error
    return open3d
