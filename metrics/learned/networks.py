"""LPIPS with the VGG16 backbone, and how alike a model's intermediate views are to DINOv2."""

import importlib.util
import io
import threading
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import torch
from PIL import Image
from safetensors import safe_open
from torch.nn import functional

from cuescope.base.digest import digest_bytes
from cuescope.metrics.learned import DINO, VGG
from cuescope.scene.errors import PrerequisiteError
from cuescope.scene.images import decode_image
from cuescope.scene.mesh import Floats, Pixels

_SPARE_SHARE = 0.3
# The numbers of the convolutions in torchvision's VGG16, by the stage whose output LPIPS compares.
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
_HEADS_DIGEST = "a78928a0af1e5f0fcb1f3b9e8f8c3a2a"
_GPU_BATCH = 4
_TINY = 1e-10
Features = list[torch.Tensor]
_SIZE = 224
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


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


class Lpips:
    """Half precision on a GPU, and single on the CPU."""

    def __init__(self, backbone: Mapping[str, torch.Tensor], heads: Sequence[torch.Tensor], device: torch.device):
        self._device, on_gpu = device, device.type == "cuda"
        self._dtype, self._batch = (torch.float16, _GPU_BATCH) if on_gpu else (torch.float32, 1)
        self._layers = {name: tensor.to(device, self._dtype) for name, tensor in backbone.items()}
        for name, tensor in self._layers.items():
            if tensor.ndim == 4:
                self._layers[name] = tensor.contiguous(memory_format=torch.channels_last)
        self._heads = [head.flatten().to(device, self._dtype) for head in heads]
        self._shift, self._scale = (torch.tensor(values, device=device) for values in (_SHIFT, _SCALE))
        self._lock = threading.Lock()
        self._kept: weakref.WeakKeyDictionary[object, dict[int, tuple[Sequence[Pixels], Features]]]
        self._kept = weakref.WeakKeyDictionary()

    def __call__(self, images: Sequence[Pixels], references: Sequence[Pixels], owner: object) -> torch.Tensor:
        """One distance for each pair, without waiting for a GPU to finish them.

        The references' features stay in memory while calls name the same `owner`, and there is room.
        """
        with self._lock, torch.inference_mode():
            if owner not in self._kept:
                self._kept.clear()
            kept = self._kept.setdefault(owner, {})
            distances = []
            for start in range(0, len(images), self._batch):
                batch = references[start : start + self._batch]
                key = id(batch[0])  # unique, as the entry keeps the image alive
                true = kept[key][1] if key in kept else self._unit_features(batch)
                if key not in kept and has_room(self._device):
                    kept[key] = batch, true
                distances.append(self._distances(self._unit_features(images[start : start + self._batch]), true))
            return torch.cat(distances)

    def _unit_features(self, images: Sequence[Pixels]) -> Features:
        """For each stage (images, height, width, channels), with length one at every pixel."""
        staged = torch.empty((len(images), *images[0].shape), dtype=torch.uint8, pin_memory=self._device.type == "cuda")
        np.stack(images, out=staged.numpy())
        pixels = staged.to(self._device, non_blocking=True)
        values = ((pixels / 127.5 - 1 - self._shift) / self._scale).to(self._dtype).permute(0, 3, 1, 2)
        features: Features = []
        for stage in STAGES:
            if features:
                values = functional.max_pool2d(values, 2)
            for number in stage:
                weight, bias = (self._layers[f"features.{number}.{part}"] for part in ("weight", "bias"))
                values = functional.conv2d(values, weight, bias, padding=1).relu_()
            by_pixel = values.permute(0, 2, 3, 1)
            lengths = torch.linalg.vector_norm(by_pixel, dim=3, keepdim=True)
            features.append(by_pixel / (lengths + _TINY).clamp_min(torch.finfo(self._dtype).tiny))
        return features

    def _distances(self, own: Features, true: Features) -> torch.Tensor:
        return sum(
            (a.sub_(b).square_() @ head).mean(dim=(1, 2), dtype=torch.float32)
            for a, b, head in zip(own, true, self._heads, strict=True)
        )


def vgg_backbone() -> dict[str, torch.Tensor]:
    names = [f"features.{number}.{part}" for stage in STAGES for number in stage for part in ("weight", "bias")]
    with safe_open(VGG.fetch() / VGG.files[0], "pt") as file:
        return {name: file.get_tensor(name) for name in names}


def lpips_heads() -> list[torch.Tensor]:
    """The linear layers that the lpips package ships. Its file is a pickle, so only the known bytes are loaded."""
    package = importlib.util.find_spec("lpips")
    data = (Path(package.origin).parent / "weights/v0.1/vgg.pth").read_bytes() if package and package.origin else b""
    if digest_bytes(data) != _HEADS_DIGEST:
        raise PrerequisiteError("LPIPS needs the linear layers of lpips 0.1.4: pip install lpips==0.1.4")
    layers = torch.load(io.BytesIO(data), map_location="cpu", weights_only=False)  # too old a format for True
    return [layers[f"lin{stage}.model.1.weight"] for stage in range(len(STAGES))]


@cache
def shared_lpips() -> Lpips:
    return Lpips(vgg_backbone(), lpips_heads(), best_device())


def view_consistency(views: Sequence[Pixels | bytes]) -> float:
    """The mean cosine between the class tokens of every two views."""
    batch = torch.from_numpy(np.stack([_prepared(view) for view in views])).float().permute(0, 3, 1, 2)
    with torch.inference_mode():
        tokens = _network()(pixel_values=batch.to(best_device())).pooler_output
        directions = torch.nn.functional.normalize(tokens, dim=1).cpu().numpy()
    return float((directions @ directions.T)[np.triu_indices(len(views), 1)].mean())


def _prepared(view: Pixels | bytes) -> Floats:
    image = Image.fromarray(decode_image(view) if isinstance(view, bytes) else view).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    values: Floats = (np.asarray(on_white.resize((_SIZE, _SIZE), Image.Resampling.BICUBIC)) / 255 - _MEAN) / _DEVIATION
    return values


@cache
def _network() -> Any:
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    return Dinov2Model.from_pretrained(DINO.fetch(), use_safetensors=True).to(best_device()).eval()
