"""How far LPIPS on the GPU, in half precision, is from LPIPS on the CPU. usage: lpips_devices.py DATA"""

import sys
from pathlib import Path

import numpy as np
import torch
from mesh_pairs import load_upright, warped

from cuescope.metrics import Settings, Truth
from cuescope.metrics.groups.appearance import ring
from cuescope.metrics.learned.networks import Lpips, lpips_heads, vgg_backbone
from cuescope.scene.files import find_meshes


def main():
    networks = [Lpips(vgg_backbone(), lpips_heads(), torch.device(name)) for name in ("cpu", "cuda")]
    for index, (name, path) in enumerate(find_meshes(Path(sys.argv[1]) / "gso").items()):
        truth = Truth(load_upright(path))
        prediction = warped(truth.mesh, np.random.default_rng(index), (0.002, 0.02, 0.1)[index % 3])
        images = [[picture.colour for picture in ring(mesh, Settings())[::4]] for mesh in (prediction, truth.mesh)]
        cpu, gpu = (network(*images, truth).cpu().numpy() for network in networks)
        print(f"{name[:40]:40} CPU {cpu.mean():.6f}  GPU {gpu.mean():.6f}  largest gap {np.abs(cpu - gpu).max():.1e}")


if __name__ == "__main__":
    main()
