"""How alike a model's intermediate views are to DINOv2."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from PIL import Image

from cuescope.metrics.learned.device import best_device
from cuescope.metrics.learned.weights import DINO
from cuescope.scene.images import decode_image
from cuescope.scene.mesh import Floats, Pixels

_SIZE = 224
_MEAN, _DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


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
