"""Writes the network as ONNX, with a byte for each large weight."""

import copy
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from training import layout as at
from training.network import Network

_QUANTISED_FROM = 40_000  # smaller matrices hold few bytes, and include the heads, where rounding would show


class Generator(nn.Module):
    """One image to what the adapter needs, with the views as the contract lays them out."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        found = self.network(image[None])
        views = self.network.views(image[None], found.logits, found.front[..., 3], found.features, found.camera)
        camera = torch.stack([found.camera[0, 0].exp(), found.camera[0, 1].clamp(0.0, 0.5)])
        return found.logits[0].sigmoid(), as_seen(views[0]), camera, found.outline[0]


def as_seen(views: Tensor) -> Tensor:
    """Front, back, left, right, top and bottom, with row 0 at the top, and the depth as a height towards the camera."""
    (left, right), (bottom, top), (back, front) = views
    front, back = front.transpose(0, 1).flip(0), back.transpose(0, 1).flip(0, 1)
    turned = torch.stack([front, back, left.flip(0), right.flip(0, 1), top, bottom.flip(0)])
    towards = torch.tensor([1.0, -1, -1, 1, 1, -1])[:, None, None, None]
    return torch.cat([turned[..., :1] * towards, turned[..., 1:]], -1)


def write_onnx(network: Network, path: Path) -> None:
    generator = Generator(copy.deepcopy(network).cpu()).eval()
    names = ["occupancy", "views", "camera", "outline"]
    with torch.no_grad():
        program = torch.onnx.export(
            generator,
            (torch.zeros(4, at.IMAGE, at.IMAGE),),
            input_names=["image"],
            output_names=names,
            opset_version=20,
            verbose=False,
        )
    assert program
    model = program.model_proto
    graph = model.graph
    for annotated in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        annotated.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
    graph.ClearField("value_info")
    _quantise(graph)
    onnx.checker.check_model(model)
    onnx.save(model, path)


def _quantise(graph: onnx.GraphProto) -> None:
    """Each output channel gets a scale. ONNX Runtime multiplies it back in as it loads, and computes in floats."""
    operators = {node.input[1]: node.op_type for node in graph.node if node.op_type in ("Conv", "MatMul")}
    for weight in list(graph.initializer):
        values, name = numpy_helper.to_array(weight), weight.name
        if values.size < _QUANTISED_FROM or name not in operators:
            continue
        scale = np.abs(values).max((1, 2, 3) if operators[name] == "Conv" else 0, keepdims=True) / 127
        weight.CopyFrom(numpy_helper.from_array(np.rint(values / scale).astype(np.int8), f"{name}.bytes"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.floats", f"{name}.scale"], [name]))
        graph.node.insert(0, helper.make_node("Cast", [f"{name}.bytes"], [f"{name}.floats"], to=onnx.TensorProto.FLOAT))
