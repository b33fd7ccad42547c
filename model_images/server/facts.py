"""Facts about a model's surroundings, named `kind:place`: which of them count, and what each is now."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from cuescope.proto.secrets import is_secret_file, remember_file
from cuescope.server.hashes import NOT_THE_MODEL, Hashes, digest_of, names_in, stamp_of

ABSENT = "absent"
RUNTIME = Path(__file__).resolve().parent
IN_IMAGE = RUNTIME.is_relative_to("/opt/cuescope/cuescope") and Path("/opt/model").is_dir()

_PACKAGE = re.compile(r"/(?:site|dist)-packages/([^/.]+)")
_SYSTEM = ("/bin/", "/sbin/", "/lib", "/usr/bin/", "/usr/sbin/", "/usr/lib", "/usr/share/")
_VOLATILE = re.compile(
    r"^/(etc|run|var/run)/(?!media/)|/lib(cuda|nvidia-[^/]*)\.so|/nvidia-[a-z-]+$"  # the machine and its driver
    r"|/(__pycache__|\.git|\.nv|\.triton|\.cupy|\.locks|\.no_exist|torch_extensions|torchinductor_[^/]*)(/|$)"
    r"|/\.cache/(matplotlib|fontconfig|numba|warp)(/|$)|/xet(/|$)|\.(lock|incomplete)$"
    r"|/\.cache/huggingface/download/|\.(dist|egg)-info(/|$)"
    r"|-packages/([^/]*\.pth$|__editable__|_distutils_hack|_virtualenv)"  # read at every start, whatever is imported
)
_IN_HUB_CACHE = re.compile(r"/models--[^/]+(/|$)")
_FIND_MODULES = """
import importlib.util, json, sys
sys.version_info >= (3, 9) or sys.exit("it is older than Python 3.9")
folder, names = json.load(sys.stdin)
sys.path = [entry for entry in sys.path if entry] + [folder]
found = {}
for name in names:
    try:
        found[name] = importlib.util.find_spec(name).origin
    except Exception:
        pass
print("\\n" + json.dumps([found, "%d.%d" % sys.version_info[:2], [sys.prefix, sys.base_prefix]]))
"""


class Surroundings:
    """A place is an absolute path, or one that begins with its role, such as folder/net.py, and so may move."""

    def __init__(self, folder: Path, python: str, inputs: Mapping[str, Path], hashes: Hashes) -> None:
        self._python, self._hashes = python, hashes
        self._roots = {**inputs, "runtime": RUNTIME, "folder": folder}
        self._prefixes = [(f"{form}/", role) for role, root in self._roots.items() for form in (root, root.resolve())]
        self._libraries: tuple[str, ...] = ()  # the interpreter's own folders
        self._origins: dict[str, str] = {}

    def place_of(self, path: str) -> str:
        for prefix, role in self._prefixes:
            if f"{path}/".startswith(prefix):
                return f"{role}/{path[len(prefix) :]}".rstrip("/")
        return path

    def path_of(self, place: str) -> str:
        role, slash, rest = place.partition("/")
        return f"{self._roots.get(role, '/' + role)}{slash}{rest}" if role else place

    def is_installed(self, place: str) -> bool:
        if not self._libraries:
            self.find_modules(())
        return place.startswith("/") and bool(_PACKAGE.search(place) or place.startswith(self._libraries + _SYSTEM))

    def counts(self, kind: str, place: str, card: Mapping[str, Any]) -> bool:
        if kind == "import":
            return card.get("watch_packages", True) and not place.startswith(("__", "cuescope", "_distutils", "_virt"))
        if place.startswith("runtime") or place in ("folder/model.py", "folder/model.yaml") or _VOLATILE.search(place):
            return False
        if self.is_installed(place):
            is_system = place.startswith(_SYSTEM) and not _PACKAGE.search(place)
            return kind == "file" and card.get("watch_packages", True) and (IN_IMAGE or not is_system)
        if self._is_ignored(place, card) or (kind != "file" and (_IN_HUB_CACHE.search(place) or place.endswith(".md"))):
            return False
        if kind in ("file", "exists") and is_secret_file(path := Path(self.path_of(place))):
            remember_file(path)
            return ".env" in path.name  # which holds settings too
        return True

    def _is_ignored(self, place: str, card: Mapping[str, Any]) -> bool:
        path, folder = Path(self.path_of(place)), self._roots["folder"]
        for pattern in card.get("ignore", ()):
            if pattern.startswith(("/", "~")):
                if any(fnmatch(str(each), str(Path(pattern).expanduser())) for each in (path, *path.parents)):
                    return True
                continue
            for root in (folder, *((folder / Path(name).expanduser()).resolve() for name in card.get("watch", ()))):
                if path.is_relative_to(root) and any(fnmatch(part, pattern) for part in path.relative_to(root).parts):
                    return True
        return False

    def value(self, fact: str, made: Collection[str], ignore: Iterable[str] = ()) -> str:
        """For an import, as `find_modules` last found it."""
        kind, _, place = fact.partition(":")
        if kind in ("import", "python"):
            return self._origins.get(place, ABSENT)
        path = self.path_of(place)
        try:
            if kind == "file":
                return self._hashes.of_file(path) or ABSENT
            if kind == "list":
                names = names_in(Path(path), [*(each for each in NOT_THE_MODEL if each != "runs"), *ignore])
                return digest_of(
                    [name for name in names if f"{place}/{name}" not in made and not _holds_only_runs(path, name)]
                )
            if kind == "link":
                return str(Path(path).readlink())
            if kind == "exists":
                return "present" if Path(path).exists() else ABSENT
        except OSError:
            return ABSENT
        return path if kind == "where" else digest_of(stamp_of(path))

    def is_restorable(self, place: str, made: Collection[str]) -> bool:
        """Whether the model would get the same file again if it were missing."""
        return place in made or bool(_IN_HUB_CACHE.search(place) and "/refs/" not in place)

    def find_modules(self, names: Iterable[str]) -> None:
        """Asks a new interpreter where it would import these from. It imports none of them."""
        names = sorted(names)
        question = json.dumps([str(self._roots["folder"]), names])
        entries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in entries)}
        command = [self._python, "-c", _FIND_MODULES]
        finished = subprocess.run(command, input=question, capture_output=True, text=True, cwd=os.sep, env=environment)
        if finished.returncode:
            raise OSError(f"{self._python} cannot run a model: {finished.stderr.strip()}")
        found, self._origins[""], prefixes = json.loads(finished.stdout.splitlines()[-1])
        self._origins.update({name: self.place_of(found.get(name) or ABSENT) for name in names})
        self._libraries = tuple(f"{prefix}/{part}/" for prefix in prefixes for part in ("lib", "lib64", "bin"))

    def version_of(self, module: str) -> str | None:
        """Of the installed package that has this module's name."""
        if not (found := _PACKAGE.search(origin := self._origins.get(module, ""))):
            return None
        notes = sorted(Path(origin[: found.start(1)]).glob(f"{module}-*.dist-info"))
        return notes[-1].stem.partition("-")[2] if notes else None

    def label(self, fact: str) -> str:
        """A short name for people."""
        kind, _, place = fact.partition(":")
        if kind == "import":
            return f"package {place}"
        if kind in ("python", "where", "image"):
            return {"python": "Python", "where": "its folder's place", "image": "its image"}[kind]
        if self.is_installed(place):
            return f"package {found[1]}" if (found := _PACKAGE.search(place)) else Path(place).name
        name = "." if place == "folder" else place.removeprefix("folder/")
        return f"the files in {name}" if kind == "list" else name

    @property
    def is_ours(self) -> bool:
        return self._python == sys.executable


def _holds_only_runs(folder: str, name: str) -> bool:
    """As `runs` does when the harness has made it."""
    return name == "runs" and Path(folder, name).is_dir() and not names_in(Path(folder, name), NOT_THE_MODEL)
