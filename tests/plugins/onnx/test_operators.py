"""Activations, normalisations, indexing and patterns, against their formulas."""

import numpy as np
import pytest
from onnx import TensorProto

from support import arithmetic
from support.command import normal
from support.devices import check
from support.onnx_graph import Graph

X = normal(2, 6, 4, 5)


def test_activations(hexrun):
    values = np.concatenate([3 * normal(50), np.float32([0, -1e-6, 100, -100])])
    wide = values.astype(np.float64)
    softplus = np.logaddexp(wide, 0)
    elu = np.where(wide > 0, wide, 0.5 * np.expm1(wide))
    g = Graph(24)
    x = g.input(values)
    expected = {
        g.op("Elu", x, alpha=0.5): elu,
        g.op("Selu", x, alpha=0.5, gamma=2.0): 2 * elu,
        g.op("Celu", x, alpha=2.0): np.where(wide > 0, wide, 2 * np.expm1(wide / 2)),
        g.op("Softplus", x): softplus,
        g.op("Mish", x): wide * np.tanh(softplus),
        g.op("Softsign", x): wide / (1 + abs(wide)),
        g.op("Swish", x, alpha=0.5): wide * arithmetic.sigmoid(wide / 2),
        g.op("Gelu", x): arithmetic.gelu(wide),
        g.op("Gelu", x, approximate="tanh"): arithmetic.gelu_tanh(wide),
        g.op("PRelu", x, normal(54)): np.where(wide < 0, wide * normal(54), wide),
        g.op("Dropout", x, np.float32(0.5)): wide,
    }
    check(hexrun, g, expected, tolerance=1e-6)


def test_functions_that_compare(hexrun):
    values = np.float32([-np.inf, -2.5, 0, 1.5, np.inf, np.nan])
    integers = np.int32([-7, 7, 6])
    g = Graph()
    x = g.input(values)
    expected = {
        g.op("Sign", x): np.sign(values),
        g.op("Round", x): [-np.inf, -2, 0, 2, np.inf, np.nan],
        g.op("ThresholdedRelu", x, alpha=1.5): [0, 0, 0, 0, np.inf, 0],
        g.op("Xor", g.op("IsNaN", x), g.op("IsInf", x, detect_negative=0)): [0, 0, 0, 0, 1, 1],
        g.op("Mod", g.input(integers), np.int32(-3)): [-1, -2, 0],
        g.op("Mod", g.input(integers), np.int32(-3), fmod=1): [-1, 1, 0],
        g.op("Mod", g.input(np.float32([-7, 7])), np.float32(3), fmod=1): [-1, 1],
    }
    check(hexrun, g, expected, tuned=False)


def test_casts_to_halves_round_to_even(hexrun):
    values = np.float32(
        [1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 2**-25, 3 * 2**-25, -0.1, np.nan]
    )
    g = Graph()
    half = g.op("Cast", g.input(values), to=TensorProto.FLOAT16)
    brain = g.op("Cast", g.input(np.float32([257, 259, 3.4e38])), to=TensorProto.BFLOAT16)
    with np.errstate(over="ignore"):
        expected = {
            g.op("CastLike", half, values): values.astype(np.float16),
            g.op("CastLike", brain, values): [256, 260, np.inf],
        }
    check(hexrun, g, expected, tuned=False, tolerance=0)


def test_normalisations(hexrun):
    scale, shift = normal(6), normal(6, seed=1)

    def per_channel(y):
        return y * scale[:, None, None] + shift[:, None, None]

    grouped = arithmetic.layer_norm(X.reshape(2, 3, -1), 2).reshape(X.shape)
    g = Graph(23)
    x = g.input(X)
    expected = {
        g.op("LayerNormalization", x, normal(4, 5), axis=2): arithmetic.layer_norm(X, (2, 3))
        * normal(4, 5),
        g.op("RMSNormalization", x, normal(5)): X
        / np.sqrt((X**2).mean(3, keepdims=True) + 1e-5)
        * normal(5),
        g.op("InstanceNormalization", x, scale, shift): per_channel(
            arithmetic.layer_norm(X, (2, 3))
        ),
        g.op("GroupNormalization", x, scale, shift, num_groups=3): per_channel(grouped),
        g.op("LogSoftmax", x, axis=1): np.log(arithmetic.softmax(X, 1)),
    }
    check(hexrun, g, expected)


def test_reductions(hexrun):
    squares = np.pad(X**2, [(0, 0), (1, 2), (0, 0), (0, 0)])
    neighbours = sum(squares[:, i : i + 6] for i in range(4))
    g = Graph()
    x = g.input(X)
    expected = {
        g.op("ReduceProd", x, [0, 2], keepdims=0): X.prod((0, 2)),
        g.op("ReduceL1", x, [1], keepdims=0): abs(X).sum(1),
        g.op("ReduceL2", x, keepdims=0): np.linalg.norm(X),
        g.op("ReduceLogSumExp", g.input(np.float32([[1e3, 1e3], [-np.inf] * 2])), [1]): [
            [1e3 + np.log(2)],
            [-np.inf],
        ],
        g.op("CumSum", x, np.int32(-1), exclusive=1, reverse=1): X.sum(3, keepdims=True)
        - X.cumsum(3),
        g.op("LpNormalization", x, axis=1): X / np.linalg.norm(X, axis=1, keepdims=True),
        g.op("LRN", x, size=4, alpha=2.0): X / (1 + neighbours / 2) ** 0.75,
        g.op("Size", x): X.size,
    }
    check(hexrun, g, expected, tuned=False)


def test_rankings_break_ties_by_place(hexrun):
    g = Graph()
    x = g.input(np.float32([[3, 1, 3, 1, 2]]))
    expected = {
        g.op("ArgMax", x, axis=1): [[0]],
        g.op("ArgMin", x, axis=1, keepdims=0, select_last_index=1): [3],
        g.op("TopK", x, g.input(np.int64([3])), outputs=2)[1]: [[0, 2, 4]],
        g.op("TopK", x, [3], largest=0, outputs=2)[0]: [[1, 1, 2]],
        g.op("TopK", x, [0], outputs=2)[0]: np.zeros((1, 0)),
    }
    image = g.input(np.float32([[[[1, 9, 2], [9, 3, 8]]]]))
    for order, indices in enumerate([[1, 1], [2, 2]]):
        pooled = g.op("MaxPool", image, kernel_shape=[2, 2], storage_order=order, outputs=2)
        expected[pooled[1]] = [[[indices]]]
    check(hexrun, g, expected, tuned=False)


def test_indexing(hexrun):
    places = np.random.RandomState(0).randint(-4, 4, (2, 3, 7, 5))
    g = Graph()
    x = g.input(X)
    expected = {
        g.op("GatherElements", x, places, axis=2): np.take_along_axis(X[:, :3], places, 2),
        g.op("GatherND", x, [[[5, -1]], [[0, 2]]], batch_dims=1): [[X[0, 5, -1]], [X[1, 0, 2]]],
        g.op("Compress", x, [False, True, True], axis=1): X[:, 1:3],
        g.op("Trilu", x, np.int64(1), upper=0): np.tril(X, 1),
        g.op("Range", g.input(np.array(7)), np.int64(-1), np.int64(-3)): [7, 4, 1],
        g.op("OneHot", g.input(np.int64([-1, 0, 9])), np.int64(2), np.float32([3, 4]), axis=0): [
            [3, 4, 3],
            [4, 3, 3],
        ],
    }
    check(hexrun, g, expected, tuned=False)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_wider_than_the_tensor_and_negative_ones(hexrun, mode):
    fill = {"constant_values": 7} if mode == "constant" else {}
    g = Graph(19)
    x = g.op("Transpose", g.input(X), perm=[0, 2, 3, 1])
    y = g.op("Pad", x, [9, -2, 1, 11], np.float32(7), [1, -1], mode=mode)
    kept = X.transpose(0, 2, 3, 1)[..., 2:]
    wanted = np.pad(kept, [(0, 0), (9, 1), (0, 0), (0, 11)], mode, **fill)
    if mode == "wrap":  # Before 1.25, NumPy's own loses its period in pads as wide as these.
        wanted = kept.take(range(-9, 5), 1, mode=mode).take(range(15), 3, mode=mode)
    check(hexrun, g, {y: wanted})


def test_patterns(hexrun):
    image = normal(1, 8, 2, 3)
    by_depth = image.reshape(1, 2, 2, 2, 2, 3).transpose(0, 3, 4, 1, 5, 2).reshape(1, 2, 4, 6)
    by_column = image.reshape(1, 2, 2, 2, 2, 3).transpose(0, 1, 4, 2, 5, 3).reshape(1, 2, 4, 6)
    deep = normal(2, 1, 2, 1, 1, 2, 1, 3)
    g = Graph()
    expected = {
        g.op("DepthToSpace", g.input(image), blocksize=2): by_depth,
        g.op("DepthToSpace", g.input(image), blocksize=2, mode="CRD"): by_column,
        g.op("SpaceToDepth", g.input(by_depth), blocksize=2): image,
        g.op("Tile", g.input(deep), [1, 2, 1, 1, 3, 2, 1, 2]): np.tile(
            deep, [1, 2, 1, 1, 3, 2, 1, 2]
        ),
        g.op("Tile", g.input(image), [1, 0, 2, 1]): np.zeros((1, 0, 4, 3)),
    }
    check(hexrun, g, expected)


def test_resize_to_a_region_or_a_ratio(hexrun):
    ramp = np.float32([[0, 10, 20, 30, 40]])
    g = Graph()
    x = g.input(ramp)
    crop = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": -1.0}
    asymmetric = {"coordinate_transformation_mode": "asymmetric", "mode": "linear"}
    expected = {
        g.op("Resize", x, np.float32([0.5, 1.25]), "", [4], axes=[1], mode="linear", **crop): [
            [20, 30, 40, -1]
        ],
        g.op("Resize", x, "", "", [2, 99], keep_aspect_ratio_policy="not_larger"): np.tile(
            ramp.repeat(2), (2, 1)
        ),
        g.op("Resize", g.input(np.uint8([0, 10])), "", "", [6], **asymmetric): [
            0,
            3,
            7,
            10,
            10,
            10,
        ],
    }
    check(hexrun, g, expected, tuned=False)


def test_resize_leaves_an_axis_of_scale_one_alone(hexrun):
    g = Graph(11)
    modes = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "ceil"}
    y = g.op("Resize", g.input(np.float32([[1, 2], [3, 4]])), "", np.float32([1, 2]), **modes)
    check(hexrun, g, {y: [[2, 2, 2, 2], [4, 4, 4, 4]]})


def test_a_fed_delta_of_zero_is_an_error(hexrun):
    g = Graph()
    y = g.op("Range", np.int64(5), np.int64(1), g.input(np.array(0)))
    assert "by zero" in hexrun.fails(3, *g.save(hexrun, y), "--device", "cpu,ref")


def test_an_uneven_split_needs_opset_18(hexrun):
    g = Graph(13)
    parts = g.op("Split", g.input(X), axis=3, outputs=2)
    assert "cannot split 5" in hexrun.fails(3, *g.save(hexrun, *parts))


def test_upsample_is_asymmetric(hexrun):
    g = Graph(7)
    y = g.op("Upsample", g.input(np.float32([[0, 10]])), mode="linear", scales=[1.0, 2.0])
    check(hexrun, g, {y: [[0, 5, 10, 10]]})


def test_suppression(hexrun):
    # The second box covers 4/5 of the first, and the third has its corners the other way round.
    boxes = np.float32([[[0, 0, 1, 5], [0, 1, 1, 5], [3, 3, 2, 2], [5, 5, 6, 6]]])
    scores = np.float32([[[0.8, 0.9, 0.5, 0.1], [0.9, 0.8, 0.1, 0.1]]])
    g = Graph()
    operands = (g.input(boxes), g.input(scores))
    expected = {
        g.op("NonMaxSuppression", *operands, [9], np.float32([0.7]), np.float32([0.1])): [
            [0, 0, 1],
            [0, 0, 2],
            [0, 1, 0],
        ],
        g.op("NonMaxSuppression", *operands, [2], np.float32([0.9])): [
            [0, 0, 1],
            [0, 0, 0],
            [0, 1, 0],
            [0, 1, 1],
        ],
        g.op("NonMaxSuppression", *operands): np.zeros((0, 3)),
    }
    check(hexrun, g, expected, tuned=False)
