"""Where the networks run."""

import psutil
import torch

_SPARE_SHARE = 0.3


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_room(device: torch.device) -> bool:
    """Whether there is memory to spare, given that other workers and a generator may share it."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
    else:
        memory = psutil.virtual_memory()
        free, total = memory.available, memory.total
    return bool(free > _SPARE_SHARE * total)
