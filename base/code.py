"""The hash of a plug-in's code. Nobody raises a version while trying one out, and the cache would not notice."""

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from cuescope.base.digest import digest_file, digest_of


def digest_code(module: str, file: Path) -> str:
    """Of a module and all that it imports at any remove, also inside functions, but for other installed packages."""
    home = module.partition(".")[0]
    files, waiting = {module: file}, [module]
    while waiting:
        importer = waiting.pop()
        for name in _imports(importer, files[importer]):
            if name not in files and (found := _own_file(name, home)):
                files[name] = found
                waiting.append(name)
    digests = {name: digest_file(path) for name, path in files.items()}
    return digests[module] if len(digests) == 1 else digest_of(digests)


def _imports(module: str, file: Path) -> Iterator[str]:
    """Names that may be modules."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    yield package
    with suppress(SyntaxError, ValueError):  # a compiled module, or one that is never really imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with suppress(ImportError):
                    source = resolve_name("." * node.level + (node.module or ""), package)
                    yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


def _own_file(name: str, home: str) -> Path | None:
    top = name.partition(".")[0]
    if not top or top in ("cuescope", "__main__", *sys.stdlib_module_names):
        return None
    outermost, spec = _find(top), _find(name)
    if not (outermost and spec and spec.origin and Path(spec.origin).is_file()):
        return None
    folders = outermost.submodule_search_locations or ()
    is_installed = any(_holds_packages(Path(folder).parent) for folder in folders)
    return Path(spec.origin) if top == home or not is_installed else None


@cache
def _holds_packages(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


def _find(name: str) -> ModuleSpec | None:
    """Imports nothing."""
    with suppress(ImportError, ValueError, KeyError):
        if not (package := name.rpartition(".")[0]):
            return find_spec(name)
        if (parent := _find(package)) and parent.submodule_search_locations:
            return PathFinder.find_spec(name, list(parent.submodule_search_locations))
    return None
