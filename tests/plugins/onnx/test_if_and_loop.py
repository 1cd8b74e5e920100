"""If and Loop."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 3)


def branches(x, taken):
    """One squeezes an axis that is not 1, so it fails if it is ever compiled."""
    good, bad = Graph(prefix="good_"), Graph(prefix="bad_")
    bodies = [bad.body([], bad.op("Squeeze", x, [0])), good.body([], good.op("Mul", x, X))]
    return {"else_branch": bodies[not taken], "then_branch": bodies[bool(taken)]}


@pytest.mark.parametrize("taken", [False, True])
def test_only_the_taken_branch_runs(hexrun, taken):
    g = Graph()
    y = g.op("If", g.input(np.array(taken)), **branches(g.op("Neg", g.input(X)), taken))
    check(hexrun, g, {g.op("Abs", y): X * X})


def test_a_branch_that_shapes_decide_is_compiled_at_load(hexrun):
    g = Graph()
    x = g.input(X, fixed=True)
    is_wide = g.op("Equal", g.op("Gather", g.op("Shape", x), np.int64(1)), np.int64(3))
    y = g.op("Abs", g.op("If", is_wide, **branches(x, True)))
    check(hexrun, g, {y: X * X})
    (placed,) = hexrun.json("explain", *g.save(hexrun, y))["placement"]
    assert (placed["partitions"], placed["nodes"]) == (1, 2)


def doubling(g, limit, condition):
    """Doubles its value, collects the count, and goes on while that is under 2."""
    inner = Graph(prefix="inner_")
    holds = inner.op("Less", "count", np.int64(2))
    body = inner.body(["count", "held", "value"], holds, inner.op("Add", "value", "value"), "count")
    body.output[2].CopyFrom(helper.make_tensor_value_info("count", TensorProto.INT64, []))
    return g.op("Loop", limit, condition, g.input(X), body=body, outputs=2)


@pytest.mark.parametrize(
    ("limit", "condition", "count"),
    [
        (9, True, 3),
        (2, True, 2),
        (None, True, 3),
        (5, None, 3),
        (2, None, 2),
        (9, False, 0),
        (0, None, 0),
    ],
)
def test_a_loop_ends_by_its_limit_or_its_condition(hexrun, limit, condition, count):
    g = Graph()
    given = ["" if one is None else g.input(np.array(one)) for one in (limit, condition)]
    value, counts = doubling(g, *given)
    check(hexrun, g, {value: X * 2**count, counts: np.arange(count)}, tuned=False)


@pytest.mark.parametrize("shape", [[], [1]])
@pytest.mark.parametrize("given", [True, [True]])
def test_a_body_gets_its_index_and_condition_as_it_declares_them(hexrun, shape, given):
    g = Graph()
    body = Graph().body([], "c", "i", "c")
    kinds = {"i": TensorProto.INT64, "c": TensorProto.BOOL}
    body.input.extend(helper.make_tensor_value_info(*kind, shape) for kind in kinds.items())
    counts, held = g.op("Loop", np.int64(2), g.input(np.array(given)), body=body, outputs=2)
    expected = {counts: np.reshape([0, 1], [2, *shape]), held: np.full([2, *shape], True)}
    check(hexrun, g, expected, tuned=False)


def test_a_loop_that_never_turns_collects_its_body_s_types(hexrun):
    g, inner, nested = Graph(), Graph(prefix="inner_"), Graph(prefix="nested_")
    branch = nested.body([], nested.op("Cast", "value", to=TensorProto.INT8))
    collected = [
        "i",
        inner.op("Transpose", inner.op("Less", "value", g.input(X))),
        inner.op("Neg", inner.op("If", "c", then_branch=branch, else_branch=branch)),
    ]
    body = inner.body(["i", "c", "value"], "c", "value", *collected)
    outputs = g.op("Loop", g.input(np.array(0)), "", X, body=body, outputs=4)
    assert [(one.dtype, one.shape) for one in hexrun.outputs(*g.save(hexrun, *outputs[1:]))] == [
        (np.int64, (0,)),
        (bool, (0, 3, 2)),
        (np.int8, (0, 2, 3)),
    ]


def test_a_carried_value_may_grow_but_a_collected_one_may_not(hexrun):
    inner = Graph(prefix="inner_")
    longer = inner.op("Concat", "value", "outer", axis=0)
    g = Graph()
    operands = (np.int64(3), "", g.input(X, "outer"))
    grown = g.op("Loop", *operands, body=inner.body(["i", "c", "value"], "c", longer))
    check(hexrun, g, {grown: np.tile(X, (4, 1))}, tuned=False)

    body = inner.body(["i", "c", "value"], "c", longer, longer)
    _, collected = g.op("Loop", *operands, body=body, outputs=2)
    message = hexrun.fails(3, *g.save(hexrun, collected), "--device", "cpu,ref")
    assert "cannot stack f32[6,3] on f32[4,3]" in message


def test_a_body_that_does_not_fit_is_an_error(hexrun):
    g = Graph()
    y = g.op("Loop", np.int64(1), "", g.input(X), body=Graph().body(["i"], "i"))
    assert "body must take the index" in hexrun.fails(3, *g.save(hexrun, y))
