"""The optional parts of an installation, and the command that adds one."""

import shlex
import sys
from importlib import metadata
from importlib.util import find_spec
from typing import Literal

from packaging.requirements import Requirement

from cuescope.scene.errors import PrerequisiteError

Extra = Literal["learned", "fusion", "cluster"]
_MODULES: dict[Extra, tuple[str, ...]] = {
    "learned": ("torch", "lpips", "transformers"),
    "fusion": ("open3d",),
    "cluster": ("distributed",),
}


def has_extra(extra: Extra) -> bool:
    """Imports nothing, as torch alone takes seconds."""
    return all(map(find_spec, _MODULES[extra]))


def require_extra(extra: Extra, purpose: str) -> None:
    if not has_extra(extra):
        raise PrerequisiteError(f"{purpose} needs the extra cuescope[{extra}]. Install it:\n  {install_command(extra)}")


def install_command(extra: Extra) -> str:
    """Names the extra's packages and not cuescope, which is on no index, and whose wheel or clone may have gone."""
    requirements = map(Requirement, metadata.requires("cuescope") or ())
    packages = [
        f"{each.name}{each.specifier}"
        for each in requirements
        if each.marker and each.marker.evaluate({"extra": extra})
    ]
    if find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *packages])  # uv's environments lack pip
