"""The layers that SmolLM2 and Whisper share, as ONNX nodes on weights with Hugging Face's names."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

Weights = Mapping[str, NDArray[Any]]
Extents = Sequence[int | str]


class Transformer:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {}
        self.inputs: list[ValueInfoProto] = []
        self.outputs: list[ValueInfoProto] = []

    def input(self, name: str, extents: Extents, dtype: int = TensorProto.FLOAT) -> str:
        self.inputs.append(helper.make_tensor_value_info(name, dtype, extents))
        return name

    def output(self, name: str, extents: Extents) -> str:
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, extents))
        return name

    def constant(self, name: str, value: Any) -> str:
        self.constants[name] = np.asarray(value)
        return name

    def add(self, op: str, name: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def weight(self, name: str) -> str:
        """A weight keeps its own type in the file, which may be of 16 bits."""
        if name not in self.constants:
            stored = self.constant(name, self.weights[name])
            self.add("Cast", f"{name}.f32", stored, to=TensorProto.FLOAT)
        return f"{name}.f32"

    def embed(self, tokens: str, name: str) -> str:
        return self.add("Gather", name, self.weight(f"{name}.weight"), tokens)

    def matrix(self, name: str) -> str:
        """A weight is stored transposed, unless an embedding already has it in the file."""
        if name in self.constants:
            return self.add("Transpose", f"{name}.matrix", self.weight(name))
        stored = self.constant(name, self.weights[name].T)
        return self.add("Cast", f"{name}.matrix", stored, to=TensorProto.FLOAT)

    def linear(self, x: str, name: str, result: str = "") -> str:
        matrix = self.matrix(f"{name}.weight")
        if f"{name}.bias" not in self.weights:
            return self.add("MatMul", result or name, x, matrix)
        product = self.add("MatMul", f"{name}.product", x, matrix)
        return self.add("Add", result or name, product, self.weight(f"{name}.bias"))

    def causal_attention(self, name: str, qkv: Sequence[str], layer: int, **heads: int) -> str:
        """Adds the inputs and the outputs of the layer's KV cache too."""
        count = heads["kv_num_heads"]
        size = len(self.weights[f"{name}.k_proj.weight"]) // count
        kinds = [f"{layer}.key", f"{layer}.value"]
        past = [self.input(f"past_key_values.{k}", ["batch", count, "past", size]) for k in kinds]
        present = [self.output(f"present.{k}", ["batch", count, "total", size]) for k in kinds]
        self.add("Attention", name, *qkv, "", *past, is_causal=1, **heads)
        self.nodes[-1].output.extend(present)
        return name

    def logits(self, x: str, embedding: str) -> None:
        """Scores the tokens that may follow the last one, with the embedding's own weights."""
        bounds = {"starts": -1, "ends": np.iinfo(np.int64).max, "axes": 1}
        last = self.add("Slice", "last", x, *(self.constant(k, [v]) for k, v in bounds.items()))
        vocabulary = len(self.weights[f"{embedding}.weight"])
        self.output(self.linear(last, embedding, "logits"), ["batch", 1, vocabulary])

    def serialized(self, name: str) -> bytes:
        constants = [numpy_helper.from_array(v, key) for key, v in self.constants.items()]
        graph = helper.make_graph(self.nodes, name, self.inputs, self.outputs, constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 23)], ir_version=11)
        return bytes(model.SerializeToString())
