"""Scan."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X, Y, START = normal(4, 2, 3), normal(4, 2, 3, seed=1), normal(2, 3)


def sum_of_products():
    """Carries the sum, and collects both it and the product."""
    g = Graph(prefix="inner_")
    product = g.op("Mul", "x", "y")
    total = g.op("Add", "sum", product)
    body = g.body(["sum", "x", "y"], total, g.op("Identity", total), product)
    return {"body": body, "num_scan_inputs": 2, "outputs": 3}


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    ("axes", "directions"),
    [([0, 0, 0, 0], [0, 0, 0, 0]), ([1, -1, 2, -2], [0, 0, 0, 0]), ([0, 2, -1, 1], [1, 0, 0, 1])],
)
def test_axes_and_directions(hexrun, fixed, axes, directions):
    """Each list is for the two inputs, and then for the two collected outputs."""
    sums = START + np.cumsum(X * Y, 0)
    x, y, *collected = (
        np.ascontiguousarray(np.moveaxis(steps[::-1] if is_reversed else steps, 0, axis))
        for steps, axis, is_reversed in zip([X, Y, sums, X * Y], axes, directions, strict=True)
    )
    g = Graph(11)
    outputs = g.op(
        "Scan",
        *(g.input(one, fixed=fixed) for one in (START, x, y)),
        scan_input_axes=axes[:2],
        scan_output_axes=axes[2:],
        scan_input_directions=directions[:2],
        scan_output_directions=directions[2:],
        **sum_of_products(),
    )
    check(hexrun, g, dict(zip(outputs, [sums[-1], *collected], strict=True)), tuned=False)


def test_opset_8_has_a_batch(hexrun):
    start, products = normal(4, 3), X * Y[:, ::-1]
    sums = start[:, None] + products.cumsum(1)
    g = Graph(8)
    outputs = g.op("Scan", "", *map(g.input, (start, X, Y)), directions=[0, 1], **sum_of_products())
    check(hexrun, g, dict(zip(outputs, [sums[:, -1], sums, products], strict=True)), tuned=False)


def test_no_steps_leave_the_state(hexrun):
    attributes = sum_of_products()
    for output in attributes["body"].output:
        output.CopyFrom(helper.make_tensor_value_info(output.name, TensorProto.FLOAT, [2, 3]))
    g = Graph(9)
    state, sums, _ = g.op("Scan", *map(g.input, (START, X[:0], Y[:0])), **attributes)
    check(hexrun, g, {state: START, sums: X[:0]}, tuned=False)


def test_a_body_with_no_state_reads_an_outer_tensor(hexrun):
    g, inner = Graph(), Graph(prefix="inner_")
    body = inner.body(["x"], inner.op("Sub", "x", g.input(START)))
    check(hexrun, g, {g.op("Scan", g.input(X), body=body, num_scan_inputs=1): X - START}, False)


@pytest.mark.parametrize("inputs", [(START, X, Y[:3]), (START, X[:3], Y)])
def test_inputs_of_different_lengths_are_an_error(hexrun, inputs):
    g = Graph()
    outputs = g.op("Scan", *map(g.input, inputs), **sum_of_products())
    assert "scan0" in hexrun.fails(3, *g.save(hexrun, *outputs), "--device", "cpu,ref")
