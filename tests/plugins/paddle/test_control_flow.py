"""Loops, branches and tensor arrays, in the legacy form and in JSON."""

import numpy as np
import pytest

from support.command import assert_close, normal
from support.devices import check
from support.paddle_program import ARRAY, Pir, Program, pir_type

X, W = normal(2, 3), normal(3, 3)


def integer(p, value):
    return p.op("fill_constant", shape=[1], dtype=3, str_value=str(value))


def repeat(p, times, step):
    """Adds a loop that calls `step(counter)` `times` times."""
    counter = integer(p, 0)
    condition = p.op("less_than", X=counter, Y=times)

    def body():
        step(counter)
        p.op("scale", X=counter, bias=1.0, into=counter)
        p.op("less_than", X=counter, Y=times, into=condition)

    p.op("while", "", Condition=condition, sub_block=p.body(body))


@pytest.mark.parametrize("times", [0, 1, 3])
def test_a_loop_writes_outer_variables_whose_shapes_may_grow(hexrun, times):
    p = Program()
    state = p.op("assign", X=p.input(X))
    history = p.op("assign", X=state)

    def step(_):
        p.op("matmul_v2", X=state, Y=W, into=state)
        p.op("concat", X=[history, state], into=history)

    repeat(p, p.input(np.int64([times])), step)
    powers = [X @ np.linalg.matrix_power(W, n) for n in range(times + 1)]
    check(hexrun, p, {state: powers[-1], history: np.concatenate(powers)}, tuned=False)
    assert (
        sum(row["macs"] for row in hexrun.report["placement"] if row["device"] != "ref")
        == times * 18
    )


def test_nested_loops_fill_an_array_that_keeps_offsets(hexrun):
    p = Program()
    x = p.input(X, [[0, 0, 2]])
    array = p.variable(ARRAY)

    def append(_):
        p.op("scale", X=x, scale=2.0, into=x)
        p.op("write_to_array", X=x, I=p.op("lod_array_length", X=array), into=array)

    repeat(p, integer(p, 2), lambda _: repeat(p, integer(p, 2), append))
    stacked, _ = p.op("tensor_array_to_tensor", "Out OutIndex", X=array, axis=1, use_stack=True)
    third = p.op("read_from_array", X=array, I=p.input(np.int64([2])))
    check(
        hexrun,
        p,
        {stacked: np.stack([2 * X, 4 * X, 8 * X, 16 * X], 1), third: 8 * X, x: 16 * X},
        tuned=False,
    )
    assert [entry["lod"] for entry in hexrun.index] == [[], [[0, 0, 2]], [[0, 0, 2]]]
    beyond = p.op("read_from_array", X=array, I=integer(p, 4))
    assert "index 4 is out of range for an array of 4" in hexrun.fails(3, *p.save(hexrun, beyond))


def when(p, condition, make):
    """A variable that is set only if the condition holds."""
    result = p.variable()
    block = p.body(lambda: p.op("assign", X=make(), into=result))
    p.op("conditional_block", "", Cond=condition, is_scalar_condition=True, sub_block=block)
    return result


@pytest.mark.parametrize("index", [1, 7])
def test_a_skipped_branch_is_never_run_or_needed(hexrun, index):
    p = Program()
    x, place = p.input(X), p.input(np.int64([index]))
    fits = p.op("less_than", X=place, Y=integer(p, 2))
    row = when(p, fits, lambda: p.op("gather", X=x, Index=place))
    otherwise = when(p, p.op("logical_not", X=fits), lambda: integer(p, -1))
    y = p.op("select_input", X=[otherwise, row], Mask=p.op("cast", X=fits, out_dtype=2))
    check(hexrun, p, {y: X[[1]] if index == 1 else [-1]}, tuned=False)
    unset = otherwise if index == 1 else row
    assert "branch that sets it was skipped" in hexrun.fails(3, *p.save(hexrun, unset))
    assert "nothing has set" in hexrun.fails(3, *p.save(hexrun, p.op("abs", X=unset)))
    assert "out of range for 1 choices" in hexrun.fails(
        3, *p.save(hexrun, p.op("select_input", X=[x], Mask=place))
    )


@pytest.mark.parametrize("rows", [0, 2])
def test_a_condition_that_is_not_scalar_asks_for_elements(hexrun, rows):
    p = Program()
    x, y = p.input(X[:rows]), integer(p, 5)
    p.op(
        "conditional_block",
        "",
        Cond=x,
        Input=x,
        sub_block=p.body(lambda: p.op("scale", X=y, scale=2.0, into=y)),
    )
    check(hexrun, p, {y: [10 if rows else 5]}, tuned=False)


@pytest.mark.parametrize(
    ("block", "words"),
    [
        (0, "must be a block from 1 to 1"),
        (9, "must be a block from 1 to 1"),
        (1, "contains itself"),
    ],
)
def test_a_body_must_be_another_block(hexrun, block, words):
    p = Program()
    flag = p.input(np.array([True]))
    p.op(
        "while",
        "",
        Condition=flag,
        sub_block=p.body(lambda: p.op("while", "", Condition=flag, sub_block=block)),
    )
    assert words in hexrun.fails(3, *p.save(hexrun, flag))


@pytest.mark.parametrize("flag", [False, True])
def test_if_in_json(hexrun, flag):
    p = Pir()
    x = p.input(X)
    regions = [
        p.region(lambda: [p.op("matmul", x, W)]),
        p.region(lambda: [p.op("reshape", x, p.ints(-1))]),
    ]
    y = p.op("relu", p.op("if", p.input(np.array(flag)), regions=regions))
    check(hexrun, p, {y: np.maximum(X @ W if flag else X.ravel(), 0)})


def test_while_in_json_swaps_its_values_and_appends_in_place(hexrun):
    p = Pir()
    limit = p.input(np.float32([30]))
    array = p.op(
        "create_array", results=[{"#": "1.t_dense_tensor_array", "D": pir_type()["D"][:3]}]
    )
    one = p.op("full", shape=[1], value=1.0, dtype="float32")

    def body(a, b):
        p.op("array_write_", array, a, p.op("array_length", array))
        total = p.op("add", a, b)
        return [p.op("less_than", total, limit), b, total]

    _, last = p.op(
        "while",
        p.op("less_than", one, limit),
        one,
        one,
        results=[None] * 2,
        regions=[p.region(body, 2)],
    )
    numbers, _ = p.op("array_to_tensor", array, results=[None] * 2, axis=0, use_stack=False)
    got = hexrun.outputs(*p.save(hexrun, numbers, last))
    assert_close(got[0], [1, 1, 2, 3, 5, 8, 13])
    assert_close(got[1], [34])
