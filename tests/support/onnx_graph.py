"""Builds ONNX models a node at a time."""

import numpy as np
from onnx import helper, mapping, numpy_helper


class Graph:
    """Tensors are names. An array given as an operand becomes an initializer."""

    def __init__(self, opset=18, prefix=""):
        """A body's `prefix` keeps its names apart from those around it."""
        self.opset, self.prefix = opset, prefix
        self.nodes, self.initializers, self.inputs = [], [], []
        self.feeds = {}

    def input(self, array, name=None, fixed=False):
        """Unless it is `fixed`, the model leaves its extents open."""
        name = name or f"x{len(self.inputs)}"
        shape = array.shape if fixed else [None] * array.ndim
        element = mapping.NP_TYPE_TO_TENSOR_TYPE[array.dtype]
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        self.feeds[name] = array
        return name

    def operand(self, value):
        if isinstance(value, str):
            return value
        name = f"{self.prefix}c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind, *operands, outputs=1, **attributes):
        name = f"{self.prefix}{kind.lower()}{len(self.nodes)}"
        names = [name] if outputs == 1 else [f"{name}_{i}" for i in range(outputs)]
        inputs = [self.operand(value) for value in operands]
        self.nodes.append(helper.make_node(kind, inputs, names, name, **attributes))
        return name if outputs == 1 else names

    def body(self, inputs, *outputs):
        taken, given = (map(helper.make_empty_tensor_value_info, x) for x in (inputs, outputs))
        return helper.make_graph(self.nodes, "body", list(taken), list(given), self.initializers)

    def proto(self, *outputs):
        graph = self.body([], *outputs)
        graph.input.extend(self.inputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)])

    def save(self, hexrun, *outputs):
        """Returns the options that run it on its inputs."""
        (hexrun.folder / "model.onnx").write_bytes(self.proto(*outputs).SerializeToString())
        return ["--model", "model.onnx", *hexrun.feed(self.feeds)]
