"""Writes small.onnx and small-int8.onnx: a tiny classifier with seeded weights, and its QDQ form.

It has a convolution, a pooling, a residual block, a global pooling and a dense layer. The models
are installed beside this script, so you need run it only to change them. It needs the package onnx.
"""

from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper


class Network:
    def __init__(self, is_quantized: bool) -> None:
        self.is_quantized = is_quantized
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.random = np.random.RandomState(0)

    def constant(self, array: np.ndarray) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def rounded(self, x: str) -> str:
        if not self.is_quantized:
            return x
        grid = self.constant(np.array(0.04, np.float32)), self.constant(np.array(128, np.uint8))
        return self.op("DequantizeLinear", self.op("QuantizeLinear", x, *grid), *grid)

    def weights(self, *shape: int) -> str:
        whole = self.random.randint(-127, 128, shape).astype(np.int8)
        scale = np.array(1 / 64 / np.sqrt(whole[0].size), np.float32)
        if not self.is_quantized:
            return self.constant(whole * scale)
        values = self.constant(whole)
        grid = self.constant(scale), self.constant(np.array(0, np.int8))
        return self.op("DequantizeLinear", values, *grid)

    def conv(self, x: str, inputs: int) -> str:
        bias = self.constant(self.random.uniform(-0.2, 0.2, 8).astype(np.float32))
        return self.op("Conv", x, self.weights(8, inputs, 3, 3), bias, pads=[1, 1, 1, 1])

    def model(self) -> ModelProto:
        x = self.rounded(self.op("Relu", self.conv(self.rounded("image"), 3)))
        x = self.rounded(self.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
        x = self.rounded(self.op("Relu", self.op("Add", self.rounded(self.conv(x, 8)), x)))
        x = self.rounded(self.op("Flatten", self.rounded(self.op("GlobalAveragePool", x))))
        scores = self.rounded(self.op("Gemm", x, self.weights(4, 8), transB=1))
        image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 16, 16])
        output = helper.make_tensor_value_info(scores, TensorProto.FLOAT, ["batch", 4])
        graph = helper.make_graph(self.nodes, "small", [image], [output], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7)


Path("small.onnx").write_bytes(Network(False).model().SerializeToString())
Path("small-int8.onnx").write_bytes(Network(True).model().SerializeToString())
