"""What ONNX's operators mean, in the versions and types that the backends' tests do not reach."""

import math

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 3, 4)


def test_attributes_of_old_versions(hexrun):
    g = Graph(opset=9)
    x = g.input(X)
    expected = {
        g.op("Clip", x, min=-0.5): np.maximum(X, -0.5),
        g.op("Softmax", x, axis=1): arithmetic.softmax(X.reshape(2, 12), 1).reshape(X.shape),
        g.op("ReduceMean", x, axes=[-1], keepdims=0): X.mean(-1),
        g.op("Slice", x, starts=[1, 1], ends=[9, -1]): X[1:, 1:-1],
        g.op("Squeeze", g.op("Unsqueeze", x, axes=[1, 2]), axes=[1]): X[:, None],
    }
    expected |= zip(
        g.op("Split", x, axis=2, split=[1, 3], outputs=2), np.split(X, [1], 2), strict=True
    )
    check(hexrun, g, expected)


def test_gemm(hexrun):
    a, b, c = normal(5, 3), normal(4, 5), normal(3, 1)
    g = Graph()
    y = g.op("Gemm", g.input(a), b, c, transA=1, transB=1, alpha=0.5, beta=2.0)
    check(hexrun, g, {y: 0.5 * a.T @ b.T + 2 * c})


def test_a_transposed_convolution_crops_to_the_size_that_is_asked(hexrun):
    x, w = normal(1, 2, 4, 4), normal(2, 3, 3, 3)
    full = arithmetic.conv_transpose(x, w, strides=[2, 2])
    g = Graph()
    operands = (g.input(x), w)
    expected = {
        g.op("ConvTranspose", *operands, strides=[2, 2], auto_pad="SAME_UPPER"): full[..., :8, :8],
        g.op("ConvTranspose", *operands, strides=[2, 2], auto_pad="SAME_LOWER"): full[..., 1:, 1:],
        g.op("ConvTranspose", *operands, strides=[2, 2], output_shape=[6, 9]): full[..., 2:8, :],
    }
    check(hexrun, g, expected)


def test_reference_functions(hexrun):
    g = Graph()
    x, zero = g.input(X), np.float32(0)
    expected = {
        g.op("Floor", x): np.floor(X),
        g.op("Ceil", x): np.ceil(X),
        g.op("Log", g.op("Abs", x)): np.log(np.abs(X)),
        g.op("Erf", x): np.vectorize(math.erf)(X),
        g.op("Pow", x, np.int64(3)): X**3,
        g.op("Sum", x, x, x): 3 * X,
        g.op("Clip", x, "", g.input(np.array(0.5, np.float32))): np.minimum(X, 0.5),
        g.op("Where", g.op("Greater", x, zero), x, zero): np.maximum(X, 0),
        g.op("And", g.op("Less", x, zero), g.op("GreaterOrEqual", x, np.float32(-1))): (X < 0)
        & (X >= -1),
        g.op("Or", g.op("Not", g.op("Equal", x, x)), g.op("LessOrEqual", x, zero)): X <= 0,
        g.op("Gather", x, [[-1, 0]], axis=1): X[:, [[-1, 0]]],
        g.op("GlobalMaxPool", x): X.max(2, keepdims=True),
        g.op("NonZero", g.op("Relu", x)): np.array(np.nonzero(X > 0)),
    }
    check(hexrun, g, expected, tuned=False)


def test_constants_and_shapes(hexrun):
    g = Graph()
    shape = g.op("Shape", g.input(X), start=-2)
    seven = numpy_helper.from_array(np.int32([7]))
    expected = {
        shape: [3, 4],
        g.op("ConstantOfShape", shape, value=seven): np.full((3, 4), 7),
        g.op("Constant", value_floats=[1.5, 2.0]): [1.5, 2],
        g.op("Constant", value_int=-3): -3,
        g.op("Identity", g.op("Constant", value=seven)): [7],
    }
    check(hexrun, g, expected, tuned=False)


def test_integers_are_defined_at_their_limits(hexrun):
    least, most = -(2**31), 2**31 - 1
    g = Graph()
    expected = {
        g.op("Div", g.input(np.int32([-7, 7, least])), np.int32([2, -2, -1])): [-3, -3, least],
        g.op("Cast", g.input(np.float32([-1.9, 1e20, -np.inf, np.nan])), to=TensorProto.INT32): [
            -1,
            most,
            least,
            0,
        ],
        g.op("Pow", g.input(np.int64([3])), np.int64([39])): [3**39],
        g.op("Slice", g.input(np.int64([1, 2, 3])), [-1], [-(2**63)], [0], [-1]): [3, 2, 1],
    }
    check(hexrun, g, expected, tuned=False)


def test_all_that_is_unsupported_is_listed_at_once(hexrun):
    g = Graph()
    x = g.input(X)
    inner = Graph()
    body = inner.proto(inner.op("InsideABody", x)).graph
    outputs = [
        g.op("SecondMystery", g.op("FirstMystery", g.op("FirstMystery", x), domain="com.example")),
        g.op("Relu", x, sharpness=2),
        g.op("Resize", x, "", "", [2, 3, 8], mode="lanczos"),
        g.op("WithABody", x, body=body),
    ]
    options = g.save(hexrun, *outputs)
    message = hexrun.fails(4, *options)
    for words in [
        "onnx.FirstMystery",
        "op set 'com.example'",
        "SecondMystery",
        "'sharpness'",
        "'lanczos'",
        "InsideABody",
    ]:
        assert words in message
    assert len(hexrun.json("inspect", *options, code=4)["unsupported"]) == 7


@pytest.mark.parametrize(
    ("opset", "words"), [(6, "oldest implemented is 7"), (999, "newest implemented")]
)
def test_an_opset_that_is_not_known_is_refused(hexrun, opset, words):
    g = Graph(opset)
    assert words in hexrun.fails(4, *g.save(hexrun, g.op("Sin", g.input(X))))


@pytest.mark.parametrize(
    ("op", "operands"),
    [("BatchNormalization", [normal(2)] * 4), ("Gemm", [normal(1, 1), normal(3, 2)])],
)
def test_an_operand_never_enlarges_a_result_of_known_shape(hexrun, op, operands):
    g = Graph()
    y = g.op(op, g.input(normal(3, 1), fixed=True), *operands)
    assert y in hexrun.fails(3, *g.save(hexrun, y))


def test_a_large_integer_exponent_keeps_its_parity(hexrun):
    g = Graph()
    check(hexrun, g, {g.op("Pow", g.input(np.float32([-1])), [2**24 + 1]): [-1]}, tuned=False)
