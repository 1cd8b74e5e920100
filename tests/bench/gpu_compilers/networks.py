"""Short ONNX networks that have the layers of real ones, at their real sizes.

The weights are random, and a block that a real network repeats is here once or twice.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from .budgets import BIAS_RELU

WEIGHT_SCALE = np.float32(0.001)
ACTIVATION_SCALE = np.float32(0.05)


class Builder:
    """If `is_quantized`, the layers are in the QDQ form, with int8 weights for each channel."""

    def __init__(self, is_quantized: bool) -> None:
        self.is_quantized = is_quantized
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: ArrayLike) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def floats(self, *shape: int) -> str:
        return self.constant(self.random.random(shape, np.float32) - np.float32(0.5))

    def weights(self, *shape: int) -> str:
        if not self.is_quantized:
            return self.floats(*shape)
        values = self.constant(self.random.integers(-127, 128, shape, np.int8))
        scales = self.constant(np.full(shape[0], WEIGHT_SCALE))
        return self.node("DequantizeLinear", values, scales, axis=0)

    def bias(self, channels: int) -> str:
        if not self.is_quantized:
            return self.floats(channels)
        values = self.constant(self.random.integers(-999, 999, channels, np.int32))
        scales = self.constant(np.full(channels, WEIGHT_SCALE * ACTIVATION_SCALE))
        return self.node("DequantizeLinear", values, scales, axis=0)

    def rounded(self, x: str) -> str:
        if not self.is_quantized:
            return x
        grid = self.constant(ACTIVATION_SCALE), self.constant(np.uint8(128))
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *grid), *grid)

    def conv(self, x: str, shape: tuple[int, int, int], stride: int = 1, group: int = 1) -> str:
        """`shape` is the input channels, the output channels and the window's side."""
        inputs, outputs, side = shape
        weights = self.weights(outputs, inputs // group, side, side)
        window = {"strides": [stride] * 2, "pads": [side // 2] * 4}
        return self.node("Conv", x, weights, self.bias(outputs), group=group, **window)

    def relu(self, x: str) -> str:
        return self.rounded(self.node("Relu", x))

    def relu6(self, x: str) -> str:
        return self.node("Clip", x, self.constant(np.float32(0)), self.constant(np.float32(6)))

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.floats(inputs, outputs))
        return self.node("Add", product, self.floats(outputs))

    def projection(self, x: str, inputs: int, outputs: int, bits: int) -> str:
        """A layer with no bias, whose weights are fp32, or else codes in blocks of 32."""
        if bits == 32:
            return self.node("MatMul", x, self.floats(inputs, outputs))
        codes = self.random.integers(0, 256, (outputs, inputs // 32, 4 * bits), np.uint8)
        operands = x, self.constant(codes), self.floats(outputs, inputs // 32)
        sizes = {"K": inputs, "N": outputs, "bits": bits, "block_size": 32}
        return self.node("MatMulNBits", *operands, domain="com.microsoft", **sizes)

    def classifier(self, x: str, channels: int) -> str:
        features = self.node("Flatten", self.rounded(self.node("GlobalAveragePool", x)))
        weights = self.weights(1000, channels)
        scores = self.node("Gemm", self.rounded(features), weights, self.bias(1000), transB=1)
        return self.node("Softmax", self.rounded(scores))


def resnet50(net: Builder, x: str) -> str:
    x = net.relu(net.conv(net.rounded(x), (3, 64, 7), stride=2))
    x = net.rounded(net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4))
    channels = 64
    for width, stride in [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2)]:
        y = net.relu(net.conv(x, (channels, width, 1)))
        y = net.relu(net.conv(y, (width, width, 3), stride))
        y = net.rounded(net.conv(y, (width, 4 * width, 1)))
        if channels != 4 * width:
            x = net.rounded(net.conv(x, (channels, 4 * width, 1), stride))
        x = net.relu(net.node("Add", y, x))
        channels = 4 * width
    return net.classifier(x, channels)


def mobilenet_v2(net: Builder, x: str) -> str:
    x = net.relu6(net.conv(x, (3, 32, 3), stride=2))
    x = net.conv(net.relu6(net.conv(x, (32, 32, 3), group=32)), (32, 16, 1))
    channels = 16
    for outputs, stride in [(24, 2), (24, 1), (32, 2), (64, 2), (96, 1), (96, 1), (160, 2)]:
        wide = 6 * channels
        y = net.relu6(net.conv(x, (channels, wide, 1)))
        y = net.relu6(net.conv(y, (wide, wide, 3), stride, group=wide))
        y = net.conv(y, (wide, outputs, 1))
        x = net.node("Add", y, x) if outputs == channels else y
        channels = outputs
    return net.classifier(net.relu6(net.conv(x, (channels, 1280, 1))), 1280)


def minilm(net: Builder, x: str) -> str:
    width, heads, hidden = 384, 12, 1536

    def in_heads(order: list[int]) -> str:
        shape = net.constant([0, 0, heads, width // heads])
        split = net.node("Reshape", net.linear(x, width, width), shape)
        return net.node("Transpose", split, perm=order)

    def add_and_normalize(a: str, b: str) -> str:
        total = net.node("Add", a, b)
        return net.node("LayerNormalization", total, net.floats(width), net.floats(width))

    scores = net.node("MatMul", in_heads([0, 2, 1, 3]), in_heads([0, 2, 3, 1]))
    scores = net.node("Div", scores, net.constant(np.float32((width // heads) ** 0.5)))
    y = net.node("MatMul", net.node("Softmax", scores), in_heads([0, 2, 1, 3]))
    y = net.node("Transpose", y, perm=[0, 2, 1, 3])
    y = net.node("Reshape", y, net.constant([0, 0, width]))
    attended = add_and_normalize(net.linear(y, width, width), x)
    y = net.node("Gelu", net.linear(attended, width, hidden))
    return add_and_normalize(net.linear(y, hidden, width), attended)


def smollm2(net: Builder, x: str, bits: int = 32) -> str:
    width, size, hidden = 576, 64, 1536
    cosines, sines = net.floats(1, 1, 1, size), net.floats(1, 1, 1, size)

    def normalized(y: str) -> str:
        return net.node("RMSNormalization", y, net.floats(width))

    def in_heads(y: str, heads: int) -> str:
        y = net.projection(y, width, heads * size, bits)
        y = net.node("Reshape", y, net.constant([0, 0, heads, size]))
        return net.node("Transpose", y, perm=[0, 2, 1, 3])

    def turned(y: str) -> str:
        low, high = (
            net.node("Slice", y, *(net.constant([i]) for i in (start, start + size // 2, 3)))
            for start in (0, size // 2)
        )
        partners = net.node("Concat", net.node("Neg", high), low, axis=3)
        return net.node("Add", net.node("Mul", y, cosines), net.node("Mul", partners, sines))

    y = normalized(x)
    y = net.node("Attention", turned(in_heads(y, 9)), turned(in_heads(y, 3)), in_heads(y, 3))
    y = net.node("Transpose", y, perm=[0, 2, 1, 3])
    y = net.node("Reshape", y, net.constant([0, 0, width]))
    x = net.node("Add", net.projection(y, width, width, bits), x)
    y = normalized(x)
    gate, up = (net.projection(y, width, hidden, bits) for _ in range(2))
    y = net.node("Mul", net.node("Mul", gate, net.node("Sigmoid", gate)), up)
    return net.node("Add", net.projection(y, hidden, width, bits), x)


def bias_relu(net: Builder, x: str) -> str:
    return net.relu(net.node("Add", x, net.floats(256)))


@dataclass(frozen=True)
class Network:
    layers: Callable[[Builder, str], str]
    input_shape: list[int]  # Without the batch.
    is_quantized: bool = False

    def model(self) -> onnx.ModelProto:
        net = Builder(self.is_quantized)
        result = self.layers(net, "x")
        graph = helper.make_graph(
            net.nodes,
            "network",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", *self.input_shape])],
            [helper.make_tensor_value_info(result, onnx.TensorProto.FLOAT, None)],
            net.constants,
        )
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


NETWORKS = {
    "resnet50": Network(resnet50, [3, 224, 224]),
    "resnet50-int8": Network(resnet50, [3, 224, 224], is_quantized=True),
    "mobilenet-v2": Network(mobilenet_v2, [3, 224, 224]),
    "minilm": Network(minilm, [128, 384]),
    "smollm2": Network(smollm2, [1, 576]),
    "smollm2-int4": Network(partial(smollm2, bits=4), [1, 576]),
    "smollm2-prompt": Network(smollm2, [128, 576]),
    BIAS_RELU: Network(bias_relu, [3136, 256]),
}
