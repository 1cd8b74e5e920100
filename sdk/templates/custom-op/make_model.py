"""Writes example.onnx, which uses both operators of `com.example`. It needs the package `onnx`."""

import onnx
from onnx import TensorProto, helper


def main() -> None:
    nodes = [
        helper.make_node("Snake", ["x"], ["wavy"], domain="com.example", alpha=2.0),
        helper.make_node("RunningMax", ["wavy"], ["y"], domain="com.example"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n"]) for name in "xy")
    imports = [helper.make_opsetid("", 17), helper.make_opsetid("com.example", 1)]
    graph = helper.make_graph(nodes, "example", [x], [y])
    onnx.save(helper.make_model(graph, opset_imports=imports), "example.onnx")


if __name__ == "__main__":
    main()
