"""Writes a formula once, as both an ONNX graph and NumPy arithmetic in double precision."""

import dataclasses

import numpy as np

from support import arithmetic
from support.onnx_graph import Graph

FUNCTIONS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": np.divide,
    "Pow": np.power,
    "MatMul": np.matmul,
    "Clip": np.clip,
    "Erf": arithmetic.erf,
    "Exp": np.exp,
    "Reciprocal": np.reciprocal,
    "Sigmoid": arithmetic.sigmoid,
    "Softmax": lambda x: arithmetic.softmax(x, -1),
    "Sqrt": np.sqrt,
    "Tanh": np.tanh,
}


def operator(kind):
    return lambda self, other: self.op(kind, other)


@dataclasses.dataclass
class Formula:
    graph: Graph
    name: str
    value: np.ndarray

    def op(self, kind, *others):
        names = [o.name if isinstance(o, Formula) else np.float32(o) for o in others]
        values = [o.value if isinstance(o, Formula) else np.float32(o) for o in others]
        with np.errstate(invalid="ignore"):
            value = FUNCTIONS[kind](self.value, *values)
        return Formula(self.graph, self.graph.op(kind, self.name, *names), value)

    def reduce(self, kind, axis):
        value = getattr(np, kind.lower())(self.value, axis, keepdims=True)
        return Formula(self.graph, self.graph.op(f"Reduce{kind}", self.name, [axis]), value)

    def transposed(self):
        rank = self.value.ndim
        order = [*range(rank - 2), rank - 1, rank - 2]
        name = self.graph.op("Transpose", self.name, perm=order)
        return Formula(self.graph, name, self.value.transpose(order))

    __add__ = operator("Add")
    __sub__ = operator("Sub")
    __mul__ = operator("Mul")
    __truediv__ = operator("Div")
    __pow__ = operator("Pow")
    __matmul__ = operator("MatMul")


def formula_of(array, graph=None):
    """An input, of a new graph unless one is given."""
    graph = graph or Graph()
    return Formula(graph, graph.input(array), array.astype(np.float64))
