"""Derives the tolerance of a device that rounds to integers, by Monte Carlo arithmetic.

Such a device rounds the operands of a layer to a grid of `levels` steps on each side of zero:

    x' = x + e * max|x| / levels,  with |e| <= 1/2

How far that moves an output depends on the rest of the graph. So a twin of the graph adds the
largest such error, with a random sign, to every element that the device may round. The twin runs
on `ref`, and its distance from the exact result is the size of error that rounding explains.
"""

import copy
import dataclasses
import math

import numpy as np
from onnx import numpy_helper

LAYERS = frozenset({"Conv", "ConvTranspose", "MatMul"})
POOLINGS = frozenset({"MaxPool", "AveragePool", "GlobalAveragePool"})


@dataclasses.dataclass(frozen=True)
class IntegerArithmetic:
    levels: int
    operators: frozenset  # These have their input rounded, and their weights if they have any.


# docs/internals/xpu-backend.md and fpga-backend.md state these.
XPU_INT16 = IntegerArithmetic(32767, LAYERS)
FPGA_INT8 = IntegerArithmetic(127, LAYERS | POOLINGS)


def noisy_twin(grown, arithmetic, seed):
    """Returns a copy of a RandomGraph's graph, in which the operands carry rounding errors."""
    random = np.random.RandomState(seed)
    shapes = {tensor.name: tensor.shape for tensor in grown.tensors}
    constants = {item.name: numpy_helper.to_array(item) for item in grown.graph.initializers}
    twin = copy.deepcopy(grown.graph)
    nodes, twin.nodes, twin.prefix = twin.nodes, [], "noise_"

    def half_steps(shape):
        return np.float32(random.choice([-0.5, 0.5], shape) / arithmetic.levels)

    for node in nodes:
        # A product of two activations stays on the CPU.
        is_rounded = node.op_type in arithmetic.operators and set(node.input[1:]) <= set(constants)
        if is_rounded and math.prod(shapes[node.input[0]]) > 0:
            x = node.input[0]
            largest = twin.op("ReduceMax", twin.op("Abs", x), keepdims=0)
            node.input[0] = twin.op("Add", x, twin.op("Mul", largest, half_steps(shapes[x])))
            if node.op_type in LAYERS:
                weights = constants[node.input[1]]
                errors = np.abs(weights).max() * half_steps(weights.shape)
                node.input[1] = twin.operand(weights + errors)
        twin.nodes.append(node)
    return twin


def error_norms(got, exact):
    """The largest error finds one wrong element, and the root mean square a slight bias in all."""
    errors = np.abs(got.astype(np.float64) - exact)
    return np.array([errors.max(initial=0), math.sqrt((errors**2).sum() / max(errors.size, 1))])


def explained_errors(hexrun, grown, arithmetic, exact, draws=3):
    """Returns each output's `error_norms`, as the largest that any of several twins has."""
    norms = []
    for draw in range(draws):
        options = noisy_twin(grown, arithmetic, draw).save(hexrun, *grown.outputs)
        noisy = hexrun.outputs(*options, "--device", "ref", "--no-optimize")
        norms.append([error_norms(*pair) for pair in zip(noisy, exact, strict=True)])
    return np.max(norms, axis=0)
