"""Writes ResNet-50 as an ONNX model, from weights that have torchvision's names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

BLOCKS_PER_LAYER = (3, 4, 6, 3)
NORM_PARAMETERS = ("weight", "bias", "running_mean", "running_var")


class Network:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Mapping[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.nodes: list[NodeProto] = []

    def add(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def conv_norm(self, x: str, conv: str, norm: str, stride: int = 1) -> str:
        pad = self.weights[f"{conv}.weight"].shape[-1] // 2
        x = self.add("Conv", conv, x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        return self.add("BatchNormalization", norm, x, *(f"{norm}.{p}" for p in NORM_PARAMETERS))

    def relu(self, x: str) -> str:
        return self.add("Relu", f"{x}.relu", x)

    def bottleneck(self, x: str, name: str, stride: int) -> str:
        y = self.relu(self.conv_norm(x, f"{name}.conv1", f"{name}.bn1"))
        y = self.relu(self.conv_norm(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self.conv_norm(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self.weights:
            x = self.conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.relu(self.add("Add", name, y, x))


def write_resnet50(weights: Mapping[str, NDArray[np.float32]]) -> bytes:
    net = Network(weights)
    x = net.relu(net.conv_norm("image", "conv1", "bn1", stride=2))
    x = net.add("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer, blocks in enumerate(BLOCKS_PER_LAYER, start=1):
        for block in range(blocks):
            x = net.bottleneck(x, f"layer{layer}.{block}", 2 if layer > 1 and block == 0 else 1)
    x = net.add("Flatten", "features", net.add("GlobalAveragePool", "avgpool", x))
    net.add("Gemm", "logits", x, "fc.weight", "fc.bias", transB=1)

    used = sorted({name for node in net.nodes for name in node.input} & weights.keys())
    graph = helper.make_graph(
        net.nodes,
        "resnet50",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(weights[name], name) for name in used],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
