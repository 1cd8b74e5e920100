"""What Paddle 2.6 cannot be asked: operators of Paddle 1 and Paddle-Lite, and random numbers."""

import numpy as np
import pytest

from support.command import assert_close, normal
from support.devices import check
from support.paddle_program import ARRAY, Program

X, Y = normal(2, 3, 4, 5), normal(2, 3, 4, 5, seed=1)


def test_shapes_and_pads(hexrun):
    p = Program()
    x, column = p.input(X), p.input(np.int64([[2], [0]]))
    rim, pads, tiled = (1, 2), (0, 3), p.variable()
    slots = {"X": [column], "target_tensor": [p.weight(normal(4, 3))]}
    p.block.append(("expand_as", slots, {"Out": [tiled]}, {}))
    expected = {
        p.op("flatten", X=x, axis=2): X.reshape(6, 20),
        p.op("unsqueeze", X=x, axes=[1, -1]): X[:, None, ..., None],
        p.op("squeeze", X=column, axes=[1]): [2, 0],
        tiled: np.tile([[2], [0]], (2, 3)),
        p.op("one_hot", X=column, depth=3): np.float32([[0, 0, 1], [1, 0, 0]]),
        p.op("pad2d", X=x, paddings=[*rim, *pads], mode="reflect"): np.pad(
            X, [(0, 0), (0, 0), rim, pads], "reflect"
        ),
        p.op("pad2d", X=x, Paddings=np.int32([*rim, *pads]), mode="edge", data_format="NHWC"): (
            np.pad(X, [(0, 0), rim, pads, (0, 0)], "edge")
        ),
    }
    check(hexrun, p, expected, tuned=False)


def test_fused_arithmetic_and_transfers(hexrun):
    p = Program()
    x, y = p.input(X), p.input(Y)
    results = {
        "fusion_elementwise_add_activation": X + Y,
        "fusion_elementwise_sub_activation": X - Y,
        "fusion_elementwise_mul_activation": X * Y,
        "fusion_elementwise_div_activation": X / Y,
        "fusion_elementwise_max_activation": np.maximum(X, Y),
        "fusion_elementwise_min_activation": np.minimum(X, Y),
    }
    expected = {p.op(kind, X=x, Y=y, act_type="relu"): z.clip(0) for kind, z in results.items()}
    kernel = {"__@kernel_type_attr@__": "calib_once/int8_to_fp32/4/2/1"}
    expected[p.op("calib_once", Input=np.int8([3, -4]), scale=0.5, **kernel)] = [1.5, -2]
    expected[p.op("layout_once", Input=x)] = X
    check(hexrun, p, expected, tuned=False)


def test_norms_and_similarity(hexrun):
    p = Program()
    x, row = p.input(X[0, 0]), Y[0, 0, :1]
    mean, scale, bias = normal(3, 5)
    statistics = {"Mean": mean, "Variance": np.float32([4] * 5), "Scale": scale, "Bias": bias}
    lengths = np.linalg.norm(X[0, 0], axis=1, keepdims=True) * np.linalg.norm(row)
    expected = {
        p.op("cos_sim", X=x, Y=row): X[0, 0] @ row.T / lengths,
        p.op("sync_batch_norm", "Y", X=x, epsilon=0.0, **statistics): (
            (X[0, 0] - mean) / 2 * scale + bias
        ),
    }
    check(hexrun, p, expected, tuned=False)


def test_the_perspective_of_an_upright_rectangle_is_a_crop(hexrun):
    p = Program()
    corners = p.input(np.float32([[2, 2, 8, 2, 8, 6, 2, 6]]), [[0, 0, 1]])
    sizes = {"transformed_height": 3, "transformed_width": 4, "spatial_scale": 0.5}
    out = p.op("roi_perspective_transform", X=p.input(X), ROIs=corners, **sizes)
    assert_close(hexrun.outputs(*p.save(hexrun, out))[0], X[1:, :, 1:4, 1:5])


def test_decoding_follows_each_beam_back_and_puts_the_best_first(hexrun):
    """The second step's 7 and 8 both continue the first step's 6."""
    p = Program()
    steps = [([5, 6], [0.1, 0.2], [[0, 1], [0, 2]]), ([7, 8], [0.3, 0.9], [[0, 2], [0, 0, 2]])]
    ids, scores = p.variable(ARRAY), p.variable(ARRAY)
    for index, (words, values, lod) in enumerate(steps):
        for array, column in (ids, np.int64(words)), (scores, np.float32(values)):
            p.op("write_to_array", X=p.input(column[:, None], lod), I=np.int64([index]), into=array)
    results = p.op(
        "beam_search_decode", "SentenceIds SentenceScores", Ids=ids, Scores=scores, end_id=0
    )
    got = hexrun.outputs(*p.save(hexrun, *results))
    assert got[0].tolist() == [6, 8, 6, 7]
    assert_close(got[1], [0.2, 0.9, 0.2, 0.3])
    assert hexrun.index[0]["lod"] == [[0, 2], [0, 2, 4]]


def test_random_numbers_have_their_moments(hexrun):
    """The bounds are five standard errors of 40,000 draws."""
    p = Program()
    shape = p.input(np.int64([200, 200]))
    chances = np.tile(np.float32([0.25, 0, 0.75]), (40000, 1))
    outputs = [
        p.op("uniform_random", ShapeTensor=shape, min=1.0, max=3.0, seed=1),
        p.op("gaussian_random", ShapeTensor=shape, mean=1.0, std=2.0, seed=2),
        p.op("sampling_id", X=chances, seed=3),
        p.op("empty", shape=[2, 3], dtype=3),
    ]
    even, bell, classes, empty = hexrun.outputs(*p.save(hexrun, *outputs))
    assert even.shape == bell.shape == (200, 200)
    assert (even.min(), even.mean(), even.max()) == pytest.approx((1, 2, 3), abs=0.015)
    assert (bell.mean(), bell.std()) == pytest.approx((1, 2), abs=0.05)
    assert np.bincount(classes) / 40000 == pytest.approx([0.25, 0, 0.75], abs=0.011)
    assert (empty.dtype, empty.shape) == (np.int64, (2, 3))


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("matmul", {"Y": normal(5, 2), "head_number": 5}),
        ("bilinear_interp_v2", {"out_h": 2, "out_w": 2, "interp_method": "nearest"}),
        ("uniform_random", {"shape": [2, 2], "diag_num": 1}),
    ],
)
def test_a_value_that_is_not_implemented_is_refused_by_name(hexrun, kind, arguments):
    p = Program()
    model = p.save(hexrun, p.op(kind, X=p.input(X), **arguments))
    assert [*arguments][-1] in hexrun.fails(4, *model)
