"""`harness doctor`: what this machine has and lacks. Nothing is installed or downloaded."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import typer

from cuescope.base.extras import Extra, has_extra, install_command
from cuescope.base.storage import cache_folder

_RENDERER = "import mitsuba; mitsuba.set_variant('scalar_rgb')"
_OPEN3D = "from cuescope.scene.fusion.native import require_open3d; require_open3d()"
_EXTRAS: dict[Extra, tuple[str, str]] = {
    "learned": ("PyTorch", "LPIPS, view_consistency"),
    "fusion": ("Open3D", "ceiling, refine, depth views"),
    "cluster": ("Dask", "--scheduler"),
}


@dataclass(frozen=True)
class Need:
    name: str
    purpose: str
    met: bool
    detail: str  # what was found, or how to get it
    essential: bool = False


def register(app: typer.Typer) -> None:
    app.command()(doctor)


def doctor() -> None:
    """Say what this machine lacks, and how to get it."""
    from rich.console import Console
    from rich.table import Column, Table

    needs = list(_needs())
    table = Table(
        Column("", overflow="fold"), "state", Column("needed for", max_width=18), Column("", overflow="fold"), box=None
    )
    for need in needs:
        table.add_row(need.name, "ok" if need.met else "missing", need.purpose, need.detail)
    Console(markup=False, highlight=False).print(table)
    for extra in _EXTRAS:
        if not has_extra(extra):
            print(f"\nTo install the extra `{extra}`:\n  {install_command(extra)}")
    raise typer.Exit(2 if any(need.essential and not need.met for need in needs) else 0)


def _needs() -> Iterator[Need]:
    yield _cache()
    problem = _failure_of(_RENDERER)
    yield Need("Mitsuba", "input images", not problem, f"{problem} Reinstall it with pip." if problem else "", True)
    for extra, (name, purpose) in _EXTRAS.items():
        problem = "" if has_extra(extra) else f"The extra `{extra}`: see below."
        if extra == "fusion":  # it also needs libraries of the system
            problem = problem or _failure_of(_OPEN3D)
        yield Need(name, purpose, not problem, problem)
    yield from _containers_and_gpus()
    yield from _hub()


def _cache() -> Need:
    folder = cache_folder()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        return Need("cache", "every study", False, f"{folder} cannot be written. Set CUESCOPE_CACHE.", True)
    return Need("cache", "every study", True, f"{folder}, {shutil.disk_usage(existing).free / 1e9:.0f} GB free", True)


def _failure_of(code: str) -> str:
    """In a process of its own, since a native library can abort."""
    finished = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, errors="replace")
    if not finished.returncode:
        return ""
    last = (finished.stderr.strip() or "It crashed.").splitlines()[-1]
    return last.partition("PrerequisiteError: ")[2] or last


def _containers_and_gpus() -> Iterator[Need]:
    from cuescope.harness.clients.images import docker_engine, engine_problem
    from cuescope.harness.clients.launcher import available_gpus, output_of

    problem = engine_problem()
    advice = f"{problem}. See https://docs.docker.com/engine/install, or use `harness serve`."
    yield Need("Docker", "models in images", not problem, advice if problem else "")
    compose = output_of("docker", "compose", "version", "--short")
    advice = "See https://docs.docker.com/compose/install. `harness build` and `harness run` do without."
    yield Need("Compose v2", "docker compose up", bool(compose), compose or advice)
    gpus = available_gpus()
    advice = "nvidia-smi shows none to use. A study can reach a GPU host by `address:`."
    yield Need("NVIDIA GPU", "GPU models", bool(gpus), f"numbered {', '.join(gpus)}" if gpus else advice)
    if gpus and not problem:
        with docker_engine() as engine:
            runtimes = engine.info().get("Runtimes", {})
        found = bool(shutil.which("nvidia-container-runtime-hook")) or "nvidia" in runtimes
        advice = "Install the NVIDIA Container Toolkit, and restart Docker."
        yield Need("GPUs in Docker", "GPU models in images", found, "" if found else advice)


def _hub() -> Iterator[Need]:
    from huggingface_hub import try_to_load_from_cache

    from cuescope.harness.clients import known_models
    from cuescope.metrics.learned import DINO, VGG

    for weights in (VGG, DINO):
        files = (try_to_load_from_cache(weights.repo, name, revision=weights.revision) for name in weights.files)
        cached = all(isinstance(file, str) for file in files)
        advice = f"Fetched on first use, or by `hf download {weights.repo} --revision {weights.revision}`."
        yield Need(weights.repo, weights.purpose, cached, "" if cached else advice)
    gated = ", ".join(card.name for card in known_models().values() if any(item.gated for item in card.weights))
    has_token = bool(os.environ.get("HF_TOKEN"))
    advice = "Accept the terms that `harness models NAME` links to, and set it to a read token."
    yield Need("HF_TOKEN", f"gated weights: {gated}", has_token, "" if has_token else advice)
