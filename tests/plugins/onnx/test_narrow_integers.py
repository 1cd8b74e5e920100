"""Tensors of 4-bit and 2-bit integers give the right numbers, or are refused."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import normal
from support.devices import check
from support.microsoft import NARROW_TYPES, MicrosoftGraph, codes, per_element

RANGES = {"uint4": (0, 15), "int4": (-8, 7), "uint2": (0, 3), "int2": (-2, 1)}


def operators(hexrun):
    return [node["op"] for node in hexrun.json("explain", "--model", "model.onnx")["nodes"]]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("kind", RANGES)
def test_constants_are_read_moved_and_widened(hexrun, kind, raw):
    g, stored, ids = MicrosoftGraph(25), codes(*RANGES[kind], 3, 7), np.int64([2, 0])
    x, zero = g.narrow(kind, stored, raw), g.narrow(kind, 1, raw)
    moved = g.op("Gather", g.op("Transpose", x), g.input(ids))
    expected = {
        g.op("Cast", x, to=TensorProto.INT32): stored,
        g.op("DequantizeLinear", x, np.float32(2), zero): (stored - 1) * 2.0,
        g.op("DequantizeLinear", moved, np.float32(2)): stored.T[ids] * 2.0,
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("kind", RANGES)
def test_quantisation_saturates_to_the_narrow_type(hexrun, kind):
    g, values, scale = (
        MicrosoftGraph(25),
        np.float32([-999, -9, -2.5, -1, 0.5, 1.5, 7, 15, 999]),
        np.float32(1),
    )
    x, zero = g.input(values), g.narrow(kind, 1)
    by_zero = g.op("QuantizeLinear", x, scale, zero)
    by_name = g.op("QuantizeLinear", x, scale, output_dtype=NARROW_TYPES[kind])
    expected = {
        g.op("DequantizeLinear", by_zero, scale, zero): np.clip(np.rint(values) + 1, *RANGES[kind])
        - 1,
        g.op("DequantizeLinear", by_name, scale): np.clip(np.rint(values), *RANGES[kind]),
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(
    ("k", "block", "n"), [(64, 32, 9), (75, 16, 9), (20, 32, 9), (256, 64, 200)]
)
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("kind", ["int4", "uint4", "int8"])
def test_weights_in_blocks_stay_packed(hexrun, kind, transposed, k, block, n, has_zeros):
    g, x, blocks, limits = (
        MicrosoftGraph(),
        normal(3, k),
        -(-k // block),
        RANGES.get(kind, (-128, 127)),
    )
    stored, scales = codes(*limits, k, n), normal(blocks, n)
    zeros = codes(*limits, blocks, n) * has_zeros
    weights = (stored - per_element(zeros, block, k, 0)) * per_element(scales, block, k, 0)
    if transposed:
        stored, scales, zeros = stored.T, scales.T, zeros.T
    stored, zeros = (g.narrow(kind, a) if kind in RANGES else np.int8(a) for a in (stored, zeros))
    operands = [stored, scales, zeros if has_zeros else ""]
    real = g.op("DequantizeLinear", *operands, axis=int(transposed), block_size=block)
    check(hexrun, g, {g.op("Gemm", g.input(x), real, transB=int(transposed)): x @ weights})
    assert operators(hexrun) == ["block_matmul"]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("shape", [(), (9,)])
def test_weights_with_a_scale_for_each_column_stay_packed(hexrun, shape, dtype):
    g, x, stored = MicrosoftGraph(), dtype(normal(2, 3, 50)), codes(-8, 7, 50, 9)
    scales = np.asarray(dtype(codes(1, 9, *shape) / 8))
    y = g.op("MatMul", g.input(x), g.op("DequantizeLinear", g.narrow("int4", stored), scales))
    tolerance = 2e-3 if dtype == np.float16 else 1e-5
    check(hexrun, g, {y: np.float64(x) @ stored * scales}, tuned=False, tolerance=tolerance)
    assert "block_matmul" in operators(hexrun)


def test_packed_weights_that_the_model_also_cuts_or_gives(hexrun):
    g, x, stored, scales = MicrosoftGraph(), normal(3, 64), codes(-8, 7, 64, 8), normal(4, 8)
    real = g.op("DequantizeLinear", g.narrow("int4", stored), scales, axis=0, block_size=16)
    weights = stored * per_element(scales, 16, 64, 0)
    expected = {real: weights}
    for start, end in [(0, 64), (0, 60), (0, 30), (4, 64)]:
        rows = g.op("Slice", real, [start], [end], [0])
        expected[g.op("MatMul", g.input(x[:, start:end]), rows)] = (
            x[:, start:end] @ weights[start:end]
        )
    for shape in [(128, 4), (32, 16)]:
        folded = g.op("Reshape", real, shape)
        expected[g.op("MatMul", g.input(normal(2, shape[0])), folded)] = normal(
            2, shape[0]
        ) @ weights.reshape(shape)
    check(hexrun, g, expected)


def branch(g, value):
    body = MicrosoftGraph()
    body.nodes.append(helper.make_node("Identity", [value], ["inner"]))
    graph = body.body([], "inner")
    return g.op("If", np.bool_(True), then_branch=graph, else_branch=graph)


@pytest.mark.parametrize(
    "use",
    [
        lambda g, x: g.op("Identity", x),
        lambda g, x: g.op("QuantizeLinear", normal(2), np.float32(1), g.narrow("int4", 0)),
        lambda g, x: g.op("CastLike", normal(2), x),
        lambda g, x: g.op("Cast", normal(2), to=NARROW_TYPES["int4"]),
        lambda g, x: g.op("Cast", g.op("Add", x, x), to=TensorProto.FLOAT),
        lambda g, x: g.op("Cast", branch(g, x), to=TensorProto.FLOAT),
    ],
)
def test_what_a_wider_type_would_change_is_refused(hexrun, use):
    g = MicrosoftGraph()
    y = use(g, g.narrow("int4", [7, -8]))
    assert "int4 is not implemented" in hexrun.fails(4, *g.save(hexrun, y))


def test_an_input_is_refused(hexrun):
    g = MicrosoftGraph()
    y = g.op("Cast", g.input(np.int8([1])), to=TensorProto.FLOAT)
    g.inputs[0].type.tensor_type.elem_type = NARROW_TYPES["int4"]
    assert "int4 is not implemented" in hexrun.fails(4, *g.save(hexrun, y))


@pytest.mark.parametrize("dims", [[9], [2**62, 4], [-1]])
def test_a_constant_with_too_few_bytes_is_refused(hexrun, dims):
    g = MicrosoftGraph()
    y = g.op("Cast", g.narrow("int4", [1, 2]), to=TensorProto.FLOAT)
    g.initializers[0].dims[:] = dims
    assert "'c0'" in hexrun.fails(3, *g.save(hexrun, y))
