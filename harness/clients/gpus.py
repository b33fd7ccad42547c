"""The GPUs that the harness may use."""

import os
import subprocess


def available_gpus() -> list[str]:
    """Indices or UUIDs, as nvidia-smi counts them. Slurm and users narrow them with CUDA_VISIBLE_DEVICES."""
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    try:
        present = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return present
    names = (name.strip() for name in chosen.split(","))
    return [name for name in names if name in present or name.startswith(("GPU-", "MIG-"))]
