"""Runs in the model's process and its Python children, and writes down what system calls alone do not tell."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cuescope.server import syscalls

_JOURNAL, _TRACED = "CUESCOPE_JOURNAL", "CUESCOPE_TRACED"
# They list the search path, where a new name matters only if it is imported.
_SEARCHERS = re.compile(r"importlib[._]_?(bootstrap|metadata)|importlib/metadata|pkg_resources|pkgutil")


def begin(journal: str, supervisor: str | None) -> bool:
    """Returns whether the server sees the system calls. If not, Python's own opening of files is written down."""
    is_traced = bool(supervisor and syscalls.submit(supervisor))
    os.environ.update({_JOURNAL: journal, _TRACED: "1" if is_traced else ""})
    resume()
    return is_traced


def resume() -> None:
    if _JOURNAL in os.environ and not any(isinstance(finder, _Imports) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Imports())
        sys.addaudithook(_on_listing if os.environ[_TRACED] else _on_listing_or_opening)
        for name, module in list(sys.modules.items()):
            if name != "cuescope" and (file := getattr(module, "__dict__", {}).get("__file__")):
                _write("import", name.partition(".")[0])
                _write("open", file)
        _write_mapped_files()


def after_work() -> None:
    if _JOURNAL in os.environ and not os.environ[_TRACED]:
        _write_mapped_files()


def _write_mapped_files() -> None:
    with contextlib.suppress(OSError):
        for path in set(re.findall(rb" (/.*)", Path("/proc/self/maps").read_bytes())):
            _write("open", path)


class _Imports:
    """Finds nothing. It notes where a module is looked for, since Python does that in listings that it keeps."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        if path is None:
            _write("import", name)
        for folder in sys.path if path is None else path:
            if (
                isinstance(folder, str)
                and "-packages" not in folder
                and not folder.startswith(sys.base_prefix + "/lib")
            ):
                for ending in (".py", "/__init__.py"):
                    _write("look", f"{folder or '.'}/{name.rpartition('.')[2]}{ending}")


def _on_listing(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("os.listdir", "os.scandir"):
        caller = sys._getframe().f_back
        while caller and caller.f_code.co_filename == __file__:
            caller = caller.f_back
        if not (caller and _SEARCHERS.search(caller.f_code.co_filename)):
            _write("list", arguments[0] or ".")


def _on_listing_or_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int) and arguments[0] != os.environ.get(_JOURNAL):
        is_new = arguments[2] & os.O_CREAT and not os.path.lexists(arguments[0])
        _write("new" if is_new else "open", arguments[0], arguments[2])
    elif event in ("os.rename", "os.symlink", "os.mkdir"):
        target = arguments[event != "os.mkdir"]
        _write("write" if os.path.lexists(target) else "new", target)
    else:
        _on_listing(event, arguments)


_journals: list[int] = []


def _write(kind: str, name: Any, flags: int = 0) -> None:
    with contextlib.suppress(OSError, TypeError, KeyError):  # a descriptor, or a working folder that has gone
        text = os.fsdecode(name)
        if kind != "import" and not text.startswith("/"):
            text = f"{Path.cwd()}/{text}"
        if not _journals:
            _journals.append(os.open(os.environ[_JOURNAL], os.O_WRONLY | os.O_APPEND))
        os.write(_journals[0], json.dumps([kind, text, flags]).encode() + b"\n")
