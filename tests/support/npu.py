"""The modelled NPU of the templates, and a small quantised network for it, with NumPy's answer."""

import numpy as np

from support.command import BUILD, normal
from support.onnx_graph import Graph
from support.quantized import integers, quantize, real

NPU = BUILD / "tests" / "sdk" / "npu.so"
BOARD = BUILD / "tests" / "sdk" / "npu-board.so"  # It has no compiler.
ON_NPU = ["--plugin", NPU, "--device", "npu:model"]


class Quantized:
    """Builds a QDQ graph, and computes it alongside. A tensor is its name and its real values."""

    def __init__(self, x):
        self.graph = Graph()
        self.x = self.rounded((self.graph.input(x, "x", fixed=True), x), 0.031, 128)
        self.graph.inputs[0].type.tensor_type.shape.dim[0].dim_param = "batch"

    def rounded(self, tensor, scale, zero):
        g, scale, zero = self.graph, np.float32(scale), np.uint8(zero)
        name = g.op("DequantizeLinear", g.op("QuantizeLinear", tensor[0], scale, zero), scale, zero)
        return name, real(quantize(tensor[1], scale, zero), scale, zero)

    def conv(self, x, outputs, seed):
        """It is pointwise."""
        weights = integers(np.int8, outputs, x[1].shape[1], 1, 1, seed=seed)
        scales = np.linspace(0.002, 0.004, outputs, dtype=np.float32)
        bias = normal(outputs, seed=seed)
        g = self.graph
        filters = g.op("DequantizeLinear", weights, scales, np.zeros(outputs, np.int8), axis=0)
        sums = np.einsum("nchw,oc->nohw", x[1], weights[:, :, 0, 0] * scales[:, None].astype(float))
        return g.op("Conv", x[0], filters, bias), sums + bias[:, None, None]

    def relu(self, x):
        return self.graph.op("Relu", x[0]), np.maximum(x[1], 0)

    def add(self, a, b):
        return self.graph.op("Add", a[0], b[0]), a[1] + b[1]


STEP = 0.043


def block(batch=1, with_detour=False):
    """Returns the graph, its output and that one's values, which lie on a grid of STEP.

    The detour is a sigmoid, which the NPU lacks, beside the convolutions.
    """
    q = Quantized(normal(batch, 8, 5, 6))
    first = q.rounded(q.relu(q.conv(q.x, 8, seed=1)), 0.023, 7)
    second = q.rounded(q.conv(first, 8, seed=2), 0.037, 120)
    if with_detour:
        second = q.graph.op("Sigmoid", second[0]), 1 / (1 + np.exp(-second[1]))
        second = q.rounded(q.conv(q.rounded(second, 1 / 256, 0), 8, seed=3), 0.037, 120)
    name, values = q.rounded(q.add(first, second), STEP, 100)
    return q.graph, name, values


def assert_on_grid(got, wanted):
    """A few sums may lie between two steps."""
    steps = np.rint(np.abs(got - wanted) / STEP)
    assert got.shape == wanted.shape
    assert steps.max() <= 1
    assert steps.mean() < 0.02
