"""Nodes that are not implemented, or cannot work, are refused by name."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import normal
from support.onnx_graph import Graph

M, CUBE, IMAGE = normal(2, 3), normal(2, 4, 6), normal(1, 2, 4, 4)
ROWS, ONE = np.int64([[0, 1, 0]]), np.int64(1)
HEADS = {"q_num_heads": 2, "kv_num_heads": 2}
GRAMS = {
    "min_gram_length": 1,
    "max_gram_length": 1,
    "max_skip_count": 0,
    "ngram_indexes": [0],
    "pool_int64s": [1],
}


def words_only(value):
    return value if isinstance(value, str) else ""


def refusal(hexrun, g, y):
    message = hexrun.fails(3, *g.save(hexrun, y), "--device", "cpu,ref")
    assert f"'{y}'" in message
    return message


def one_node(op, operands, attributes, fixed=False):
    g = Graph(29)
    return g, g.op(op, *(g.input(np.asarray(x), fixed=fixed) for x in operands), **attributes)


@pytest.mark.parametrize(
    ("op", "operands", "attributes", "words"),
    [
        ("GridSample", [IMAGE, normal(1, 2, 2, 2)], {"mode": "quintic"}, "quintic"),
        ("GridSample", [IMAGE, normal(1, 2, 2, 2)], {"padding_mode": "wrap"}, "wrap"),
        ("ScatterElements", [M, ROWS, M[:1]], {"reduction": "xor"}, "xor"),
        ("TensorScatter", [CUBE, CUBE], {"mode": "spiral"}, "spiral"),
        ("BitShift", [np.uint8([1]), np.uint8([1])], {"direction": "UP"}, "UP"),
        ("LinearAttention", [CUBE] * 3, {"update_rule": "hebb", "outputs": 2, **HEADS}, "hebb"),
        ("Einsum", [M], {"equation": "ij", "colour": 1}, "colour"),
        ("Gelu", [M], {"approximate": "sigmoid"}, "sigmoid"),
        ("StringNormalizer", [M], {}, "StringNormalizer"),
    ],
    ids=words_only,
)
def test_what_is_not_implemented(hexrun, op, operands, attributes, words):
    g, y = one_node(op, operands, attributes)
    assert words in hexrun.fails(4, *g.save(hexrun, *np.atleast_1d(y)), "--device", "cpu,ref")


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize(
    ("op", "operands", "attributes", "words"),
    [
        ("Einsum", [M, M], {"equation": "ij,jk"}, "cannot multiply"),
        ("Einsum", [M, M], {"equation": "ij"}, "each of the 2 inputs, but has 1"),
        ("Einsum", [M], {"equation": "ijk"}, "a label for each axis"),
        ("Einsum", [M], {"equation": "ii"}, "cannot reshape"),
        ("Einsum", [M], {"equation": "ij->ik"}, "one that no input has"),
        ("Einsum", [M], {"equation": "i.j"}, "the term 'i.j'"),
        ("Einsum", [M, M.T], {"equation": "ij,ij->"}, "broadcast"),
        ("DFT", [CUBE], {}, "[2,4,6]"),
        ("Det", [M], {}, "square matrices"),
        ("DFT", [normal(1, 4, 2), np.int64(-1)], {}, "cannot pad"),
        ("STFT", [normal(1, 8, 1), 0 * ONE, normal(4)], {}, "by zero"),
        ("STFT", [normal(1, 8, 1), ONE, normal(12)], {}, "negative extent"),
        ("HannWindow", [-ONE], {}, "negative extent"),
        ("ScatterElements", [M, ROWS + 1, M[:1]], {}, "index 2 is out of range"),
        ("ScatterElements", [M, ROWS, M], {}, "updates must be [1,3]"),
        ("ScatterND", [M, [[0, -4]], normal(1)], {}, "index -4 is out of range"),
        ("ScatterND", [M, ROWS, normal(1)], {}, "indices are [1,3]"),
        ("TensorScatter", [CUBE, CUBE[:, :2], [0, 3]], {}, "index 4 is out of range"),
        ("MaxUnpool", [M[None], [[[0, 1, 2], [3, 4, 99]]]], {"kernel_shape": [2]}, "index 99"),
        (
            "MaxRoiPool",
            [IMAGE, np.float32([[1, 0, 0, 1, 1]])],
            {"pooled_shape": [1, 1]},
            "image 1, but the batch has 1",
        ),
        ("MaxRoiPool", [IMAGE, M], {"pooled_shape": [1, 1]}, "four corners"),
        ("RoiAlign", [IMAGE, normal(1, 4), [5]], {}, "image 5"),
        ("GridSample", [IMAGE, normal(1, 2, 2, 3)], {}, "[1,2,2,3]"),
        ("DeformConv", [IMAGE, normal(1, 2, 2, 2), normal(1, 6, 3, 3)], {}, "[1,6,3,3]"),
        ("Attention", [IMAGE, IMAGE[..., :3], IMAGE], {}, "must have one size"),
        ("Attention", [normal(1, 3, 4, 4), IMAGE, IMAGE], {}, "must be a multiple"),
        ("Attention", [CUBE] * 3, {**HEADS, "q_num_heads": 4}, "cannot reshape"),
        ("RotaryEmbedding", [IMAGE, normal(3, 2), normal(3, 2), [[0, 1, 2, 3]]], {}, "index 3"),
        ("GroupedMatMul", [M, normal(2, 3, 4), [[0], [2]]], {}, "index 2 is out of range"),
        ("GroupedMatMul", [M, CUBE, [[0], [1]]], {}, "[groups, K, N]"),
        ("NegativeLogLikelihoodLoss", [M, [0, 3]], {}, "index 3 is out of range"),
        ("ReverseSequence", [M, [1, 1, 9]], {}, "out of range"),
        ("BitCast", [M], {"to": TensorProto.INT64}, "cannot read the bits"),
        ("BitwiseAnd", [M, M], {}, "needs integers"),
        ("Pack", [np.uint8([1])], {"bits": 9}, "out of range"),
        ("Unpack", [np.uint8([1]), np.int64(9)], {"bits": 4}, "out of range"),
        ("Multinomial", [CUBE], {}, "needs a matrix"),
        ("RandomUniform", [], {"shape": [-2]}, "negative extent"),
        ("GroupedMatMul", [M, normal(2, 3, 4), M * np.nan], {}, "must hold integers"),
        ("ReduceSum", [M, np.zeros(13, np.int64)], {}, "at most 12 entries"),
        ("ConvTranspose", [IMAGE, IMAGE], {"kernel_shape": [4]}, "must match the weights"),
        (
            "TfIdfVectorizer",
            [ROWS],
            {**GRAMS, "ngram_counts": [2**63 - 1]},
            "offsets into the pool",
        ),
        ("SequenceLength", [M], {}, "needs a sequence"),
        ("SequenceLength", [np.full((2, 1, 1, 1, 1, 1, 1, 1), 99)], {}, "needs a sequence"),
    ],
    ids=words_only,
)
def test_what_cannot_work(hexrun, fixed, op, operands, attributes, words):
    assert words in refusal(hexrun, *one_node(op, operands, attributes, fixed))


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(
    ("op", "operands", "words"),
    [
        ("SequenceAt", [np.int64(2)], "position 2 is out of range for a sequence of 2"),
        ("SequenceErase", [np.int64(-3)], "position -3 is out of range"),
        ("SequenceInsert", [M, np.int64(3)], "position 3 is out of range"),
        ("SequenceAt", [np.int64([0, 1])], "must be one number"),
        ("SequenceAt", [np.float32("nan")], "must hold integers"),
    ],
    ids=words_only,
)
def test_a_position_outside_a_sequence(hexrun, known, op, operands, words):
    g = Graph()
    given = operands if known else [g.input(np.asarray(x)) for x in operands]
    y = g.op(op, g.op("SequenceConstruct", g.input(M), M), *given)
    result = y if op == "SequenceAt" else g.op("SequenceLength", y)
    message = hexrun.fails(3, *g.save(hexrun, result), "--device", "cpu,ref")
    assert f"'{y}'" in message
    assert words in message


@pytest.mark.parametrize(
    ("op", "shape", "constants", "attributes", "words"),
    [
        ("Add", (2, 3, 4), [normal(5)], {}, "[2,3,4] and [5] cannot be broadcast"),
        ("Add", (2, 3, 4), [np.int64(1)], {}, "differ in type"),
        ("Relu", (2, 3, 4), [normal(1)], {}, "2 inputs, but its operator takes at most 1"),
        ("Conv", (2, 3, 4), [normal(2, 4, 1)], {}, "weights need 4 channels"),
        ("Conv", (2, 3, 4), [normal(2, 3, 1)], {"strides": [0]}, "strides [0] are out of range"),
        ("Conv", (2, 3, 4), [normal(2, 3, 5)], {}, "window spans 5"),
        ("Conv", (2, 3, 4), [normal(2, 3, 1), normal(3)], {}, "2 output channels"),
        ("MatMul", (2, 3, 4), [normal(3, 2)], {}, "cannot multiply"),
        ("Reshape", (2, 3, 4), [[5, -1]], {}, "cannot reshape [2,3,4] to [5,-1]"),
        ("Transpose", (2, 3, 4), [], {"perm": [0, 0, 1]}, "twice"),
        ("Concat", (2, 3, 4), [normal(2, 3, 5)], {"axis": 0}, "cannot join"),
        ("Gather", (2, 3, 4), [[2]], {}, "index 2 is out of range"),
        ("Expand", (2, 3, 4), [[2**40, 2**40, 1, 1, 1]], {}, "too many elements"),
        ("GatherElements", (2, 6, 4, 5), [np.full((1, 1, 1, 1), 2)], {}, "index 2 is out of range"),
        (
            "GatherElements",
            (2, 6, 4, 5),
            [np.zeros((1, 7, 1, 1), np.int64)],
            {},
            "but are [1,7,1,1]",
        ),
        ("GatherND", (2, 6, 4, 5), [[[0, -7]]], {}, "index -7 is out of range"),
        ("Pad", (2, 6, 4, 5), [[0, 0, 0, -6, 0, 0, 0, 0]], {}, "cannot pad 5 by -6"),
        ("Pad", (2, 6, 4, 5), [[1, 1]], {}, "a start and an end for each axis"),
        ("Tile", (2, 6, 4, 5), [[1, 1, 1, -1]], {}, "cannot pad"),
        ("DepthToSpace", (2, 6, 4, 5), [], {"blocksize": 2}, "cannot reshape"),
        ("Slice", (2, 6, 4, 5), [[0], [1], [0], [0]], {}, "step is 0"),
        ("Tile", (2, 6, 4, 5), [[1, 1, 2**62 + 1, 1]], {}, "cannot pad"),
        ("Clip", (2, 6, 4, 5), [normal(5)], {}, "cannot reshape [5] to []"),
        ("OneHot", (2, 6, 4, 5), [np.int64(2), normal(3)], {}, "cannot reshape [3] to [2]"),
        ("ConvTranspose", (2, 6, 4, 5), [normal(6, 1, 2, 2)], {"pads": [-1, 0, 0, 0]}, "pads"),
        ("PRelu", (2, 6, 4, 5), [normal(3)], {}, "cannot broadcast"),
        (
            "GroupNormalization",
            (2, 6, 4, 5),
            [normal(4), normal(4)],
            {"num_groups": 0},
            "must be positive",
        ),
    ],
    ids=words_only,
)
def test_constants_that_do_not_suit_the_input(hexrun, op, shape, constants, attributes, words):
    g = Graph()
    y = g.op(op, g.input(normal(*shape)), *constants, **attributes)
    message = refusal(hexrun, g, y)
    assert f"node '{y}'" in message
    assert words in message


def test_a_split_makes_a_million_parts_at_most(hexrun):
    g = Graph()
    parts = g.op("SplitToSequence", g.input(np.zeros((2**24, 0), np.float32)))
    assert "at most 1000000 parts" in hexrun.fails(
        3, *g.save(hexrun, g.op("SequenceLength", parts))
    )


def test_nothing_comes_out_of_what_is_empty(hexrun):
    g = Graph()
    assert "is empty" in refusal(hexrun, g, g.op("OptionalGetElement", g.op("Optional")))
    g = Graph()
    assert "no tensors to join" in refusal(
        hexrun, g, g.op("ConcatFromSequence", g.op("SequenceEmpty"), axis=0)
    )


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_model_takes_and_gives_no_sequence(hexrun, side):
    g = Graph()
    y = g.op("SequenceLength", "items") if side == "input" else g.op("SplitToSequence", M)
    model = g.proto(y)
    name = "items" if side == "input" else y
    model.graph.ClearField(side)
    getattr(model.graph, side).append(
        helper.make_tensor_sequence_value_info(name, TensorProto.FLOAT, None)
    )
    (hexrun.folder / "model.onnx").write_bytes(model.SerializeToString())
    assert f"'{name}'" in hexrun.fails(4, "--model", "model.onnx")


def test_a_constant_has_no_unknown_extent(hexrun):
    g = Graph()
    y = g.op("Reshape", IMAGE, [-(2**63), 2, 4, 4])
    assert "does not follow" in hexrun.fails(3, *g.save(hexrun, g.op("Slice", y, [0], [1], [2])))
