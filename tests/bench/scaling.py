"""Measures how the time and the memory to load and first run a model grow with its nodes."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

SIZES = (5_000, 50_000)
MOST_GROWTH = 2.0  # Of the cost of one node. Anything quadratic has 10.
Graph = tuple[list[NodeProto], list[str]]


def node(kind: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(kind, inputs, [output], **attributes)


def chain(count: int, kinds: list[str]) -> Graph:
    """Each node reads the one before it, and some a weight of their own or the input."""
    nodes, last = [], "x"
    for index in range(count):
        kind = kinds[index % len(kinds)]
        others = {"Conv": [f"w{index}"], "Add": ["x"]}.get(kind, [])
        nodes.append(node(kind, [last, *others], last := f"t{index}"))
    return nodes, [last]


def fan(count: int) -> Graph:
    nodes = [node("Conv", ["x", f"w{index}"], f"t{index}") for index in range(count)]
    return nodes, [one.output[0] for one in nodes]


def joined(count: int, kind: str, **attributes: int) -> Graph:
    nodes, outputs = fan(count - 1)
    return [*nodes, node(kind, outputs, "y", **attributes)], ["y"]


def branches(count: int) -> Graph:
    """Each waits for the one before it, and only a run tells which way it goes."""
    nodes = [node("ReduceSum", ["x"], "sum", keepdims=0), node("Cast", ["sum"], "taken", to=9)]
    last = "x"
    for index in range(count // 3):
        result = [helper.make_empty_tensor_value_info("r")]
        body = helper.make_graph([node("Neg", [last], "r")], "body", [], result)
        last = f"t{index}"
        nodes.append(helper.make_node("If", ["taken"], [last], then_branch=body, else_branch=body))
    return nodes, [last]


GRAPHS: dict[str, Callable[[int], Graph]] = {
    "deep": lambda count: chain(count, ["Conv", "Relu", "Add"]),
    "deep, elementwise": lambda count: chain(count, ["Add", "Tanh"]),
    "deep, on two devices": lambda count: chain(count, ["Conv", "Sin"]),
    "deep, of branches": branches,
    "wide, all outputs": fan,
    "wide, concatenated": lambda count: joined(count, "Concat", axis=1),
    "wide, summed": lambda count: joined(count, "Sum"),
}


def model_of(nodes: list[NodeProto], outputs: list[str]) -> ModelProto:
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.random((8, 8, 1, 1), np.float32) / 8, one.input[1])
        for one in nodes
        if one.op_type == "Conv"
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 8, 4, 4])
    results = [helper.make_empty_tensor_value_info(name) for name in outputs]
    graph = helper.make_graph(nodes, "graph", [x], results, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def measure(command: list[str], model: ModelProto) -> tuple[float, float]:
    """Milliseconds to the first result, the least of three; and peak megabytes."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        Path(file.name).write_bytes(model.SerializeToString())
        bench = [*command, "--model", file.name, "--warmup", "0", "--runs", "1", "--json"]
        runs = [subprocess.run(bench, capture_output=True, check=True) for _ in range(3)]
    reports = [json.loads(run.stdout) for run in runs]
    return min(r["load_ms"] + r["first_run_ms"] for r in reports), reports[0]["peak_rss_mb"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench --scaling", description=__doc__)
    parser.add_argument("--hexrun", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--graph", choices=GRAPHS, action="append")
    options = parser.parse_args()
    command = [options.hexrun, "bench", "--device", options.device]
    print(
        "| Graph | ms, 5,000 nodes | ms, 50,000 | MB, 5,000 | MB, 50,000 |\n|---|---|---|---|---|"
    )
    is_linear = True
    for name in options.graph or GRAPHS:
        times, sizes = zip(
            *(measure(command, model_of(*GRAPHS[name](n))) for n in SIZES), strict=True
        )
        print(f"| {name} |", *(f"{figure:,.0f} |" for figure in (*times, *sizes)), flush=True)
        growth = max(times[1] / times[0], sizes[1] / sizes[0]) * SIZES[0] / SIZES[1]
        is_linear &= growth <= MOST_GROWTH
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
