"""DINOv2's forward pass in NumPy, which spares a CPU image the gigabytes of torch. A test holds it to transformers."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image
from safetensors.numpy import load_file
from scipy.special import erf, softmax

SIZE = 224
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], dtype=np.float32)

Array = NDArray[Any]


class Dinov2:
    def __init__(self, folder: Path) -> None:
        self._config = json.loads((folder / "config.json").read_bytes())
        if self._config["model_type"] != "dinov2" or self._config["use_swiglu_ffn"]:
            raise ValueError(f"{folder} does not hold the small, base or large DINOv2")
        self._weights: dict[str, Array] = load_file(folder / "model.safetensors")
        self._patch = self._config["patch_size"]
        self._side = SIZE // self._patch
        first, *rest = self._weights["embeddings.position_embeddings"][0]
        planes = np.transpose(rest).reshape(len(first), -1, self._config["image_size"] // self._patch)
        resized = [cv2.resize(plane, (self._side,) * 2, interpolation=cv2.INTER_CUBIC).ravel() for plane in planes]
        self._positions = np.vstack([first, np.transpose(resized)])

    def describe(self, image: Image) -> Array:
        """The class token of an RGB image of SIZE x SIZE, at unit length."""
        pixels = (np.asarray(image, dtype=np.float32) / 255 - _MEAN) / _DEVIATION
        patches = pixels.reshape(self._side, self._patch, self._side, self._patch, 3).transpose(0, 2, 4, 1, 3)
        tokens = self._linear("embeddings.patch_embeddings.projection", patches.reshape(self._side**2, -1))
        tokens = np.vstack([self._weights["embeddings.cls_token"][0], tokens]) + self._positions
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._attend(f"{layer}.attention", self._norm(f"{layer}.norm1", tokens))
            tokens += attended * self._weights[f"{layer}.layer_scale1.lambda1"]
            hidden = self._linear(f"{layer}.mlp.fc1", self._norm(f"{layer}.norm2", tokens))
            hidden *= (1 + erf(hidden * 0.5**0.5)) / 2
            tokens += self._linear(f"{layer}.mlp.fc2", hidden) * self._weights[f"{layer}.layer_scale2.lambda1"]
        token = self._norm("layernorm", tokens[0])
        return np.asarray(token / np.linalg.norm(token))

    def _linear(self, name: str, tokens: Array) -> Array:
        weight = self._weights[f"{name}.weight"]
        return np.asarray(tokens @ weight.reshape(len(weight), -1).T + self._weights[f"{name}.bias"])

    def _norm(self, name: str, tokens: Array) -> Array:
        deviation = np.sqrt(tokens.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        standard = (tokens - tokens.mean(axis=-1, keepdims=True)) / deviation
        return np.asarray(standard * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"])

    def _attend(self, name: str, tokens: Array) -> Array:
        heads = (len(tokens), self._config["num_attention_heads"], -1)
        query, key, value = (
            self._linear(f"{name}.attention.{part}", tokens).reshape(heads).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        mixed = softmax(query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5, axis=-1) @ value
        return self._linear(f"{name}.output.dense", mixed.swapaxes(0, 1).reshape(tokens.shape))
