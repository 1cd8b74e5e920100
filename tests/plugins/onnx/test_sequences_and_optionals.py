"""Sequences and optionals inside a model, and SequenceMap."""

import numpy as np
import pytest
from onnx import TensorProto

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

A, B, C = normal(2, 3), normal(1, 3), normal(5, 3)


def joined(g, sequence):
    return g.op("ConcatFromSequence", sequence, axis=0)


@pytest.mark.parametrize("known", [False, True])
def test_editing(hexrun, known):
    """Positions that are known at load need no sequence at run time."""
    g = Graph()

    def at(position):
        return np.int64(position) if known else g.input(np.array(position))

    a, b, c = map(g.input, (A, B, C))
    two = g.op("SequenceConstruct", a, b)
    three = g.op("SequenceInsert", two, c, at(-1))
    expected = {
        joined(g, three): np.vstack([A, C, B]),
        joined(g, g.op("SequenceInsert", two, c)): np.vstack([A, B, C]),
        joined(g, g.op("SequenceInsert", two, c, at(2))): np.vstack([A, B, C]),
        joined(g, g.op("SequenceErase", three)): np.vstack([A, C]),
        joined(g, g.op("SequenceErase", three, at(-3))): np.vstack([C, B]),
        joined(g, g.op("SequenceInsert", g.op("SequenceEmpty", dtype=1), b, at(0))): B,
        g.op("SequenceAt", three, at(1)): C,
        g.op("Neg", g.op("SequenceAt", g.op("Identity", three), at(-1))): -B,
        g.op("SequenceLength", three): 3,
        g.op("SequenceLength", g.op("SequenceEmpty")): 0,
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.float64, bool])
def test_splitting_and_joining(hexrun, fixed, dtype):
    values = (4 * C).astype(dtype)
    g = Graph()
    x, last = g.input(values, fixed=fixed), np.int64(-1)
    columns = g.op("SplitToSequence", x, axis=-1, keepdims=0)
    expected = {
        g.op("SequenceAt", columns, last): values[:, 2],
        g.op("ConcatFromSequence", columns, axis=0, new_axis=1): values.T,
        g.op("ConcatFromSequence", columns, axis=-1, new_axis=1): values,
        g.op("ConcatFromSequence", g.op("SplitToSequence", x), axis=1): values.reshape(1, -1),
        g.op("SequenceAt", g.op("SplitToSequence", x, np.int64(2)), last): values[4:],
        g.op("SequenceAt", g.op("SplitToSequence", x, [1, 0, 2], axis=1), last): values[:, 1:],
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("taken", [False, True])
def test_a_branch_gives_a_sequence(hexrun, taken):
    g, then, other = Graph(), Graph(prefix="then_"), Graph(prefix="else_")
    two = g.op("SequenceConstruct", g.input(A), B)
    sequence = g.op(
        "If",
        g.input(np.array(taken)),
        then_branch=then.body([], then.op("SequenceInsert", two, C)),
        else_branch=other.body([], other.op("SequenceErase", two)),
    )
    check(hexrun, g, {joined(g, sequence): np.vstack([A, B, C]) if taken else A}, tuned=False)


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_grows_a_sequence(hexrun, count):
    values = np.int32([5, 6, 7])
    g, inner = Graph(), Graph(prefix="inner_")
    head = inner.op("Slice", g.input(values), [0], inner.op("Unsqueeze", "i", [0]))
    body = inner.body(["i", "c", "items"], "c", inner.op("SequenceInsert", "items", head))
    empty = g.op("SequenceEmpty", dtype=TensorProto.INT32)
    items = g.op("Loop", g.input(np.array(count)), "", empty, body=body)
    expected = {
        g.op("SequenceLength", items): count,
        joined(g, g.op("SequenceInsert", items, np.int32([9]))): [5, 5, 6, 9] if count else [9],
    }
    check(hexrun, g, expected, tuned=False)


def test_thousands_of_edits_give_what_a_python_list_does(hexrun):
    """Each iteration inserts two items and erases one. The first sequence must stay as it was."""
    count, random, wanted, places = 3000, np.random.RandomState(0), [-1], []
    for i in range(count):
        places.append([random.randint(len(wanted) + 1 + extra) for extra in (0, 1, 1)])
        wanted.insert(places[-1][0], i)
        wanted.insert(places[-1][1], 2 * i)
        del wanted[places[-1][2]]
    g, inner = Graph(), Graph(prefix="inner_")
    row = inner.op("Gather", g.input(np.int64(places)), "i")
    first, second, erased = (inner.op("Gather", row, np.int64(k)) for k in range(3))
    items = inner.op("SequenceInsert", "items", "i", first)
    items = inner.op("SequenceInsert", items, inner.op("Add", "i", "i"), second)
    body = inner.body(["i", "c", "items"], "c", inner.op("SequenceErase", items, erased))
    start = g.op(
        "SequenceInsert", g.op("SequenceEmpty", dtype=7), np.int64(-1), g.input(np.array(0))
    )
    loops = [g.op("Loop", np.int64(n), "", start, body=body) for n in (1, count)]
    outputs = [g.op("ConcatFromSequence", one, axis=0, new_axis=1) for one in (start, *loops)]
    unchanged, once, edited = hexrun.outputs(*g.save(hexrun, *outputs))
    assert (unchanged.tolist(), len(once), edited.tolist()) == ([-1], 2, wanted)


@pytest.mark.parametrize("position", ["", np.int64(0)], ids=["back", "front"])
def test_a_long_sequence_is_not_copied_by_each_step(hexrun, position):
    """Copying it each time would move over a terabyte, and so meet the deadline."""
    count, item = 10_000, np.ones(8192, np.float32)
    g, fill, drain = Graph(), Graph(prefix="fill_"), Graph(prefix="drain_")
    body = fill.body(["i", "c", "items"], "c", fill.op("SequenceInsert", "items", item, position))
    items = g.op("Loop", g.input(np.array(count)), "", g.op("SequenceEmpty"), body=body)
    total = drain.op("Add", "sum", drain.op("SequenceAt", "left", np.int64(0)))
    body = drain.body(
        ["i", "c", "sum", "left"], "c", total, drain.op("SequenceErase", "left", position)
    )
    total, _ = g.op(
        "Loop", g.op("SequenceLength", items), "", 0 * item, items, body=body, outputs=2
    )
    assert np.all(hexrun.outputs(*g.save(hexrun, total), "--timeout", 100)[0] == count)


def test_an_edit_that_is_dropped_leaves_no_copy_to_the_next(hexrun):
    """Each turn edits the same outer sequence. Copying it each time would move over a terabyte."""
    count, g, inner = 20_000, Graph(), Graph(prefix="inner_")
    rows = g.op("Expand", g.input(np.float32([1])), [count, 1024])
    items = g.op("SplitToSequence", rows, keepdims=0)
    left = inner.op("SequenceLength", inner.op("SequenceErase", items, "i"))
    lengths = g.op("Loop", np.int64(count), "", body=inner.body(["i", "c"], "c", left))
    assert np.all(hexrun.outputs(*g.save(hexrun, lengths), "--timeout", 100)[0] == count - 1)


def test_a_map_takes_sequences_and_tensors(hexrun):
    g, inner = Graph(), Graph(prefix="inner_")
    sums = inner.op("Add", inner.op("Mul", "item", "factor"), "whole")
    body = inner.body(["item", "whole", "factor"], sums, inner.op("Shape", "item"))
    items = g.op("SequenceConstruct", g.input(A), g.input(C))
    factors = g.op("SplitToSequence", g.input(np.float32([2, 3])))
    sums, shapes = g.op("SequenceMap", items, g.input(B), factors, body=body, outputs=2)
    expected = {
        joined(g, sums): np.vstack([2 * A, 3 * C]) + B,
        joined(g, shapes): [2, 3, 5, 3],
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("lengths", [(1, 2), (2, 1)])
def test_a_map_refuses_sequences_of_unlike_lengths(hexrun, lengths):
    g, inner = Graph(), Graph(prefix="inner_")
    sequences = [g.op("SplitToSequence", g.input(A[:length])) for length in lengths]
    mapped = g.op("SequenceMap", *sequences, body=inner.body(["a", "b"], inner.op("Add", "a", "b")))
    assert "position 1" in hexrun.fails(3, *g.save(hexrun, joined(g, mapped)), "--device", "ref")


def test_a_map_of_nothing_is_empty(hexrun):
    g, inner = Graph(), Graph(prefix="inner_")
    nothing = g.op("SplitToSequence", g.input(A[:0]))
    mapped = g.op("SequenceMap", nothing, body=inner.body(["item"], inner.op("Neg", "item")))
    check(hexrun, g, {g.op("SequenceLength", mapped): 0}, tuned=False)


def test_optionals(hexrun):
    g = Graph()
    x = g.input(A)
    full, listed = g.op("Optional", x), g.op("Optional", g.op("SequenceConstruct", x, B))
    expected = {
        g.op("OptionalHasElement", full): True,
        g.op("OptionalHasElement", x): True,
        g.op("OptionalHasElement", g.op("Optional")): False,
        g.op("OptionalHasElement", ""): False,
        g.op("OptionalHasElement", g.op("Optional", g.op("SequenceEmpty"))): True,
        g.op("Neg", g.op("OptionalGetElement", full)): -A,
        joined(g, g.op("OptionalGetElement", listed)): np.vstack([A, B]),
    }
    check(hexrun, g, expected, tuned=False)


def element_or(g, optional, default):
    then, other = Graph(prefix="full_"), Graph(prefix="empty_")
    return g.op(
        "If",
        g.op("OptionalHasElement", optional),
        then_branch=then.body([], then.op("OptionalGetElement", optional)),
        else_branch=other.body([], other.op("Identity", default)),
    )


@pytest.mark.parametrize("taken", [False, True])
def test_a_branch_gives_an_optional(hexrun, taken):
    g, then, other = Graph(), Graph(prefix="then_"), Graph(prefix="else_")
    optional = g.op(
        "If",
        g.input(np.array(taken)),
        then_branch=then.body([], then.op("Optional", g.input(A))),
        else_branch=other.body([], other.op("Optional")),
    )
    check(hexrun, g, {element_or(g, optional, B): A if taken else B}, tuned=False)


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_fills_an_optional(hexrun, count):
    g, inner = Graph(), Graph(prefix="inner_")
    more = inner.op("Add", element_or(inner, "sum", B), g.input(A))
    body = inner.body(["i", "c", "sum"], "c", inner.op("Optional", more))
    total = g.op("Loop", g.input(np.array(count)), "", g.op("Optional"), body=body)
    check(hexrun, g, {element_or(g, total, C): B + 3 * A if count else C}, tuned=False)
