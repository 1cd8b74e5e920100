"""Arithmetic in halves, doubles and small integers, and operators on bits."""

import numpy as np
import pytest
from onnx import TensorProto

from support import arithmetic
from support.command import assert_close, normal
from support.devices import check, configurations
from support.onnx_graph import Graph

A, B = normal(4, 4), normal(4, 4, seed=1)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def check_typed(hexrun, g, expected, tolerance=0):
    options = g.save(hexrun, *expected)
    for way in configurations()[:2]:
        results = hexrun.outputs(*options, *way)
        for got, (name, wanted) in zip(results, expected.items(), strict=True):
            assert got.dtype == wanted.dtype, name
            assert_close(got, wanted, tolerance)


def formulas(g, x, y, a, b):
    """The tensors `x` and `y` hold the doubles `a` and `b`."""
    return {
        g.op("Add", x, y): a + b,
        g.op("Mul", x, y): a * b,
        g.op("Div", x, y): a / b,
        g.op("Max", x, y): np.maximum(a, b),
        g.op("Mod", x, y, fmod=1): np.fmod(a, b),
        g.op("Exp", x): np.exp(a),
        g.op("Tan", x): np.tan(a),
        g.op("Erf", x): arithmetic.erf(a),
        g.op("Sigmoid", x): arithmetic.sigmoid(a),
        g.op("Softmax", x): arithmetic.softmax(a, 1),
        g.op("MatMul", x, y): a @ b,
        g.op("ReduceMean", x, [1]): a.mean(1, keepdims=True),
        g.op("CumSum", x, np.int64(0)): a.cumsum(0),
        g.op("Det", x): np.linalg.det(a),
    }


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 2**-10), (np.float64, 1e-14)])
def test_floats(hexrun, dtype, tolerance):
    a, b = ((x / np.float64([3])).astype(dtype) for x in (A, B))
    g = Graph()
    exact = formulas(g, g.input(a), g.input(b), np.float64(a), np.float64(b))
    check_typed(hexrun, g, {y: x.astype(dtype) for y, x in exact.items()}, tolerance)


def test_brain_floats(hexrun):
    """NumPy has no such type, so they come and go as f32."""
    a, b = ((x.view(np.uint32) & 0xFFFF0000).view(np.float32) for x in (A, B))
    g = Graph(22)
    x, y = (g.op("Cast", g.input(one), to=TensorProto.BFLOAT16) for one in (a, b))
    exact = formulas(g, x, y, np.float64(a), np.float64(b))
    expected = {g.op("CastLike", name, a): np.float32(one) for name, one in exact.items()}
    check_typed(hexrun, g, expected, 2**-8)


def test_halves_round_a_result_but_not_the_terms_of_a_sum(hexrun):
    g = Graph()
    ones = g.input(np.ones(4096, np.float16))
    big = g.input(np.float16([2048, 65504]))
    expected = {
        g.op("ReduceSum", ones): np.float16([4096]),
        g.op("MatMul", ones, ones): np.float16(4096),
        g.op("Add", big, np.float16([1, 16])): np.float16([2048, np.inf]),
    }
    check_typed(hexrun, g, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_wrap_and_keep_every_bit(hexrun, dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.max, limits.max - 1, limits.min, limits.min + 7, 100], dtype)
    b = np.array([2, 7, 3, 5, 1], dtype)
    g = Graph()
    x, y = g.input(a), g.input(b)
    expected = {
        g.op("Add", x, y): a + b,
        g.op("Sub", x, y): a - b,
        g.op("Mul", x, y): a * b,
        g.op("Div", x, y): (a - np.fmod(a, b)) // b,
        g.op("Mod", x, y): a % b,
        g.op("Mod", x, y, fmod=1): np.fmod(a, b),
        g.op("Min", x, y): np.minimum(a, b),
        g.op("Greater", x, y): a > b,
        g.op("Abs", x): abs(a),
        g.op("Sign", x): np.sign(a),
        g.op("Clip", x, b[0], a[1]): a.clip(b[0], a[1]),
        g.op("ReduceMax", x): a.max(keepdims=True),
        g.op("ArgMax", x, select_last_index=1): np.int64([0]),
        g.op("BitwiseAnd", x, y): a & b,
        g.op("BitwiseOr", x, y): a | b,
        g.op("BitwiseXor", x, y): a ^ b,
        g.op("BitwiseNot", x): ~a,
    }
    if limits.min == 0:
        expected[g.op("BitShift", x, y, direction="LEFT")] = a << b
        expected[g.op("BitShift", x, y, direction="RIGHT")] = a >> b
    check_typed(hexrun, g, expected)


def test_bit_casts_and_packed_codes(hexrun):
    """The packed words are the examples in ONNX's schemas, and one in base 3."""
    rows, words = np.uint8([[1, 2, 3], [31, 0, 16]]), np.uint8([[65, 12], [31, 64]])
    digits, ternary = np.uint8([2, 1, 0, 1, 2, 2]), {"radix": 3, "group_size": 5}
    groups = np.uint8([2 + 3 + 27 + 2 * 81, 2])
    g = Graph(29)
    expected = {
        g.op("BitCast", g.input(A), to=TensorProto.INT32): A.view(np.int32),
        g.op("BitCast", g.input(np.uint16([0x3C00])), to=TensorProto.FLOAT16): np.float16([1]),
        g.op("Pack", g.input(rows), bits=5): words,
        g.op("Pack", g.input(rows.T.copy()), bits=5, axis=0): words.T,
        g.op("Pack", g.input(rows[0]), bits=5, output_type=TensorProto.UINT32): np.uint32([3137]),
        g.op("Pack", g.input(digits), **ternary): groups,
        g.op("Unpack", g.input(words), np.int64(3), bits=5): rows,
        g.op("Unpack", g.input(np.uint32([3137])), np.int64(3), bits=5): rows[0],
        g.op("Unpack", g.input(groups), g.input(np.array(6)), **ternary): digits,
    }
    check_typed(hexrun, g, expected)


def test_a_scattered_mean_of_integers_rounds_down_and_does_not_wrap(hexrun):
    g = Graph(29)
    x, updates = g.input(np.int8([1, -1, 127, 9])), np.int8([2, -2, 127, 126])
    places = np.int64([0, 1, 2, -2])
    wanted = np.int8([1, -2, 126, 9])
    expected = {
        g.op("ScatterElements", x, places, updates, reduction="mean"): wanted,
        g.op("ScatterND", x, places[:, None], updates, reduction="mean"): wanted,
    }
    check_typed(hexrun, g, expected)


def test_functions_that_keep_small_and_large_values(hexrun):
    tiny = np.float32([1e-8, -1e-8, 1e-20])
    large = np.float32([[-np.inf, -np.inf, 1000, 1000, -5], [0, 1, np.inf, np.inf, 2]])
    g = Graph(29)
    expected = {
        g.op("Div", g.op("Expm1", g.input(tiny)), tiny): np.ones(3),
        g.op("Div", g.op("Log1p", g.input(tiny)), tiny): np.ones(3),
        g.op("Expm1", g.input(A)): np.expm1(A),
        g.op("Log1p", g.input(abs(A))): np.log1p(abs(A)),
        g.op("LogCumSumExp", g.input(large), axis=-1): np.logaddexp.accumulate(large, 1),
        g.op("LogCumSumExp", g.input(A)): np.log(np.exp(A).cumsum(0)),
        g.op("CumProd", g.input(A), np.int64(0)): A.cumprod(0),
        g.op("CumProd", g.input(np.int32([0, 2, 3])), np.int64(0), exclusive=1, reverse=1): [
            6,
            3,
            1,
        ],
    }
    check(hexrun, g, expected, tuned=False)
