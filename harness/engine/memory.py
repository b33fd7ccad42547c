"""How many workers this machine has room for."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psutil

from cuescope.metrics import Settings

if TYPE_CHECKING:
    from cuescope.harness.study.plan import Plan

_GB = 10**9
_MOST_WORKERS = 16  # each holds its own truths
_SHARE_TAKEN = 0.8  # the rest is for the harness and the models
_BARE, _PER_PIXEL = 0.5 * _GB, 160  # 3.2 GB at 4096 x 4096
_NETWORKS, _NETWORKS_PER_PIXEL = 1 * _GB, 4600  # 2.2 GB at 512 x 512
# For each version of control groups: the controller, its folder, the limit, the use, and what of that can be freed.
_CGROUPS = (
    ("", "", "memory.max", "memory.current", "{}_file"),
    ("memory", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_{}_file"),
)


class Needs(NamedTuple):
    """Of one worker, in bytes."""

    memory: float = _BARE
    networks: float = 0  # on the GPU, if there is one
    gpu_reserved: float = 0  # for a model that may share the GPU


def needs_of(scoring: Settings, resolution: int = 0, models_gpu_gb: float = 0) -> Needs:
    has_networks = scoring.uses_lpips or "diagnostics" in scoring.groups
    networks = _NETWORKS + _NETWORKS_PER_PIXEL * scoring.resolution**2 * scoring.uses_lpips if has_networks else 0
    memory = _BARE + _PER_PIXEL * max(resolution, scoring.resolution) ** 2 + _NETWORKS * has_networks
    return Needs(memory, networks, models_gpu_gb * _GB)


def default_workers(needs: Needs | None = None) -> int:
    needs = needs or Needs()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    counts: list[float] = [cores, _MOST_WORKERS]
    if needs.networks and (free := _free_gpu_memory()) is not None:
        counts += [_SHARE_TAKEN * free_memory() / needs.memory, (free - needs.gpu_reserved) / needs.networks]
    else:
        counts.append(_SHARE_TAKEN * free_memory() / (needs.memory + needs.networks))
    return max(1, int(min(counts)))


def workers_for(plan: "Plan") -> int:
    cards = (card for entry in plan.study.models if not (entry.address or entry.meshes) and (card := entry.card()))
    most = max((card.gpu_memory_gb or 0 for card in cards), default=0)
    return default_workers(needs_of(plan.scoring, plan.study.resolution, most))


def free_memory(root: Path = Path("/")) -> int:
    """Within the limits of a container or a Slurm job."""
    return min([int(psutil.virtual_memory().available), *_room_in_cgroups(root)])


def _room_in_cgroups(root: Path) -> Iterator[int]:
    with suppress(OSError):
        lines = [line.split(":", 2) for line in (root / "proc/self/cgroup").read_text().splitlines()]
        for controller, mount, limit, use, cached in _CGROUPS:
            for own in (Path(path.lstrip("/")) for _, names, path in lines if controller in names.split(",")):
                for group in (root / "sys/fs/cgroup" / mount / each for each in (own, *own.parents)):
                    with suppress(OSError, ValueError):  # no such level is mounted, or its limit is "max"
                        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                        freeable = sum(int(counts.get(cached.format(kind), 0)) for kind in ("active", "inactive"))
                        yield int((group / limit).read_text()) - int((group / use).read_text()) + freeable


def _free_gpu_memory() -> int | None:
    """Of the GPU that the scores' networks use."""
    from cuescope.harness.clients.launcher import available_gpus, output_of  # `harness score` needs no gRPC

    for gpu in available_gpus()[:1]:
        free = output_of("nvidia-smi", f"--id={gpu}", "--query-gpu=memory.free", "--format=csv,noheader,nounits")
        if free and free.isdigit():
            return int(free) << 20
    return None
