"""Grows seeded random graphs, out of the patterns that rewrites and fusion look for.

Every function is continuous and tensors stay near 1 in size, so that rounding cannot grow.
"""

import dataclasses
import math

import numpy as np

from support.onnx_graph import Graph

MOST_ELEMENTS = 60_000


@dataclasses.dataclass
class Tensor:
    name: str
    shape: tuple


class RandomGraph:
    def __init__(self, seed, steps=14):
        self.random = np.random.RandomState(seed)
        self.graph = Graph(20)
        self.fixed = seed % 2 == 0
        self.tensors = [self.input(self.first_shape())]
        growers = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        growers += [self.add_convolution] * 5 + [self.add_binary, self.add_activation]
        while len(self.tensors) <= steps:
            source = self.tensors[-1] if self.chance(0.8) else self.pick(self.tensors)
            grown = self.pick(growers)(source)
            if grown and len(grown.shape) <= 8 and math.prod(grown.shape) <= MOST_ELEMENTS:
                self.tensors.append(grown)
        read = {name for node in self.graph.nodes for name in node.input}
        last = self.tensors[-1]
        kept = [t for t in self.tensors if t is last or t.name not in read or self.chance(0.1)]
        self.outputs = [tensor.name for tensor in kept]

    def has_convolution(self):
        return any(node.op_type == "Conv" for node in self.graph.nodes)

    def pick(self, choices):
        return choices[self.random.randint(len(choices))]

    def chance(self, probability):
        return self.random.uniform() < probability

    def normal(self, shape, scale=1):
        return np.asarray(self.random.standard_normal(shape) * scale, np.float32)

    def first_shape(self):
        if self.chance(0.25):
            return tuple(self.pick([0, 1, 1, 2, 2, 2, 3, 3, 5]) for _ in range(self.pick(range(9))))
        channels = self.pick([1, 3, 8, 17, 32])
        return (self.pick([1, 1, 2]), channels, self.pick(range(1, 30)), self.pick(range(1, 30)))

    def input(self, shape):
        return Tensor(self.graph.input(self.normal(shape), fixed=self.fixed), shape)

    def op(self, kind, x, *operands, shape=None, **attributes):
        name = self.graph.op(kind, x.name, *operands, **attributes)
        return Tensor(name, x.shape if shape is None else tuple(shape))

    def axis_of(self, x):
        return self.random.randint(len(x.shape))

    def add_activation(self, x):
        kinds = ["Relu", "Relu", "Sigmoid", "Tanh", "HardSwish", "LeakyRelu", "Gelu", "Elu", "Sin"]
        return self.op(self.pick(kinds), x)

    def add_gate(self, x):
        gate = self.op(self.pick(["Sigmoid", "HardSigmoid", "Erf"]), x)
        return self.op("Mul", x, gate.name)

    def add_constant(self, x):
        shape = [self.pick([1, 1, n]) for n in x.shape[self.random.randint(len(x.shape) + 1) :]]
        return self.op(self.pick(["Add", "Mul", "Sub", "PRelu"]), x, self.normal(shape))

    def add_binary(self, x):
        other = self.pick([t for t in self.tensors if t.shape == x.shape])
        if other is x:
            other = self.input(tuple(self.pick([1, n, n]) for n in x.shape))
        return self.op(self.pick(["Add", "Add", "Add", "Max", "Sub"]), x, other.name)

    def window(self, x):
        """Its attributes, and the extents that it leaves."""
        size, stride = self.pick([1, 1, 2, 3, 3, 3, 5]), self.pick([1, 1, 1, 2])
        pads = [size // 2] * 4 if self.chance(0.7) else [self.pick(range(size)) for _ in range(4)]
        extents = [(x.shape[2 + i] + pads[i] + pads[2 + i] - size) // stride + 1 for i in (0, 1)]
        return {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": pads}, extents

    def add_convolution(self, x):
        if len(x.shape) != 4 or 0 in x.shape:
            return None
        attributes, extents = self.window(x)
        channels = x.shape[1]
        group = self.pick([1, 1, 1, channels, math.gcd(channels, 2)])
        count = channels if self.chance(0.5) else group * self.pick([1, 2, 8, 24])
        shape = (count, channels // group, *attributes["kernel_shape"])
        operands = [self.normal(shape, math.prod(shape[1:]) ** -0.5), self.normal(count)]
        result = (x.shape[0], count, *extents)
        return min(extents) > 0 and self.op(
            "Conv", x, *operands, shape=result, group=group, **attributes
        )

    def add_pooling(self, x):
        if len(x.shape) != 4 or 0 in x.shape:
            return None
        attributes, extents = self.window(x)
        kind = self.pick(["MaxPool", "AveragePool"])
        return min(extents) > 0 and self.op(kind, x, shape=(*x.shape[:2], *extents), **attributes)

    def add_upsampling(self, x):
        if len(x.shape) != 4 or 0 in x.shape:
            return None
        shape = (*x.shape[:2], 2 * x.shape[2], 2 * x.shape[3])
        if self.chance(0.3):
            weights = self.normal((x.shape[1], x.shape[1], 2, 2), x.shape[1] ** -0.5)
            return self.op("ConvTranspose", x, weights, shape=shape, strides=[2, 2])
        mode = self.pick(["nearest", "nearest", "linear"])
        return self.op("Resize", x, "", np.float32([1, 1, 2, 2]), shape=shape, mode=mode)

    def add_excitation(self, x):
        if len(x.shape) != 4 or 0 in x.shape:
            return None
        means = self.op("GlobalAveragePool", x)
        return self.op("Mul", x, self.op("Sigmoid", means).name)

    def add_product(self, x):
        if not x.shape:
            return None
        count = self.pick([1, 7, 16, 35])
        weights = self.normal((x.shape[-1], count), max(x.shape[-1], 1) ** -0.5)
        return self.op("MatMul", x, weights, shape=(*x.shape[:-1], count))

    def add_attention(self, x):
        rank = len(x.shape)
        if rank < 2:
            return None
        bounded = self.op("Tanh", x)
        keys = self.op("Transpose", bounded, perm=[*range(rank - 2), rank - 1, rank - 2])
        scores = self.op("Div", self.op("MatMul", bounded, keys.name), np.float32(4))
        return self.op("MatMul", self.op("Softmax", scores), x.name)

    def add_normalisation(self, x):
        if not x.shape:
            return None
        if self.chance(0.5):
            return self.op("Softmax", x, axis=self.axis_of(x))
        return self.op("LayerNormalization", x, self.normal(x.shape[-1:]), epsilon=0.5)

    def add_reduction(self, x):
        axes = [axis for axis, extent in enumerate(x.shape) if extent > 0 and self.chance(0.3)]
        shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
        return axes and self.op(self.pick(["ReduceMean", "ReduceMax"]), x, axes, shape=shape)

    def add_transpose(self, x):
        order = self.random.permutation(len(x.shape)).tolist()
        return order and self.op("Transpose", x, shape=[x.shape[i] for i in order], perm=order)

    def add_reshape(self, x):
        first = self.random.randint(len(x.shape) + 1)
        last = first + self.pick([0, 2, 2])
        shape = [*x.shape[:first], math.prod(x.shape[first:last]), *x.shape[last:]]
        return self.op("Reshape", x, shape, shape=shape, allowzero=1)

    def along_axis(self, x, change):
        """Calls `change(axis, extent)` for an operator, its operands and the new extent."""
        if not x.shape:
            return None
        axis = self.axis_of(x)
        kind, operands, extent, attributes = change(axis, x.shape[axis])
        shape = (*x.shape[:axis], extent, *x.shape[axis + 1 :])
        return self.op(kind, x, *operands, shape=shape, **attributes)

    def add_slice(self, x):
        def change(axis, extent):
            start, step = self.pick([0, 1, extent // 2]), self.pick([1, 1, 2])
            return "Slice", [[start], [extent], [axis], [step]], len(range(start, extent, step)), {}

        return self.along_axis(x, change)

    def add_concat(self, x):
        other = self.pick([t for t in self.tensors if t.shape == x.shape])
        return self.along_axis(x, lambda axis, n: ("Concat", [other.name], 2 * n, {"axis": axis}))

    def add_pad(self, x):
        def change(axis, extent):
            mode = self.pick(["constant", "reflect", "edge"]) if extent else "constant"
            return "Pad", [[1, 2], "", [axis]], extent + 3, {"mode": mode}

        return self.along_axis(x, change)
