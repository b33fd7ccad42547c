"""The versions of the libraries that make images and scores."""

import platform
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import distributions

_LIBRARIES = ("cuescope", "mitsuba", "numba", "numpy", "open3d", "scipy", "torch", "trimesh")
_UNRECORDED = dict.fromkeys(("python", *_LIBRARIES), "unknown") | {"cuescope": "0.1.0"}


@cache
def installed_versions() -> dict[str, str]:
    installed = {name: each.version for name in _LIBRARIES for each in list(distributions(name=name))[:1]}
    return {"python": platform.python_version()} | installed


def versions_behind(origins: Iterable[Mapping[str, str] | None], earlier: Mapping[str, str]) -> dict[str, str]:
    """Each library with every version among `origins`, as "2.4.6, 2.5.0".

    The first release recorded none in the cache, so for its records only an `earlier` lock file can tell.
    """
    found: dict[str, set[str]] = {name: set() for name in _UNRECORDED}
    for origin in list(origins) or [installed_versions()]:
        for name, versions in (origin or earlier or _UNRECORDED).items():
            found.setdefault(name, set()).update(versions.split(", "))
    return {name: ", ".join(sorted(versions)) for name, versions in found.items() if versions}
