"""The other operators of Paddle's models, against arithmetic that is written out here."""

import itertools

import numpy as np
import pytest

from support import arithmetic
from support.arithmetic import sigmoid
from support.command import assert_close, normal
from support.devices import check
from support.paddle_program import Program

X = normal(2, 3, 4, 6)


def test_activations_and_broadcasting(hexrun):
    p = Program()
    x, plane, slopes = p.input(X), normal(3, 4), normal(3)
    expected = {
        p.op("swish", X=x, beta=2.0): X * sigmoid(2 * X),
        p.op("hard_swish", X=x, offset=1.0, threshold=2.0, scale=4.0): X * np.clip(X + 1, 0, 2) / 4,
        p.op("prelu", X=x, Alpha=slopes, mode="channel"): np.where(
            X < 0, X * slopes[:, None, None], X
        ),
        p.op("dropout", X=x, dropout_prob=0.25): 0.75 * X,
        p.op("scale", X=x, scale=2.0, bias=1.0, bias_after_scale=False): 2 * (X + 1),
        p.op("elementwise_sub", X=plane, Y=x, axis=1): plane[..., None] - X,
        p.op("layer_norm", "Y", X=x, begin_norm_axis=2, epsilon=0.0): (
            X - X.mean((2, 3), keepdims=True)
        )
        / X.std((2, 3), keepdims=True),
        p.op(
            "fake_quantize_moving_average_abs_max",
            X=p.input(np.float32([0.5, -2.5, 200])),
            InScale=np.float32([127]),
        ): [1, -3, 127],
    }
    check(hexrun, p, expected)


def test_pooling_and_interpolation(hexrun):
    p = Program()
    x = p.input(X)
    expected = {
        p.op("pool2d", X=x, pooling_type="max", ksize=[5, 2], strides=[2, 2]): X.reshape(
            2, 3, 1, 4, 3, 2
        ).max((3, 5)),
        p.op(
            "pool2d", X=x, pooling_type="avg", ksize=[3, 3], paddings=[1, 1], exclusive=False
        ): arithmetic.pool(np.mean, X, [3, 3], pads=[1] * 4, fill=0),
        p.op("pool2d", X=x, pooling_type="avg", ksize=[2, 3], adaptive=True): X.reshape(
            2, 3, 2, 2, 3, 2
        ).mean((3, 5)),
        p.op("nearest_interp_v2", X=x, scale=[2.0, 0.5], align_corners=False): X.repeat(2, 2)[
            ..., ::2
        ],
        p.op("bilinear_interp", X=x, OutSize=p.input(np.int32([2, 2]))): X[..., ::3, ::5],
    }
    check(hexrun, p, expected, tuned=False)


def test_indexing(hexrun):
    p = Program()
    x, ids, table = p.input(X), p.input(np.int64([[2], [0]])), normal(3, 2)
    changed = X.copy()
    changed[:, 1] = X[:, 0, :1]
    _, rest = p.op("split", "Out Out", X=x, axis=-1, sections=[2, -1])
    expected = {
        rest: X[..., 2:],
        p.op("slice", Input=x, axes=[1], starts=[-1], ends=[0], decrease_axis=[1]): X[:, -1],
        p.op(
            "set_value",
            Input=x,
            ValueTensor=X[:, 0, :1],
            axes=[1],
            starts=[1],
            ends=[2],
            decrease_axes=[1],
        ): changed,
        p.op("squeeze2", X=p.op("unsqueeze2", X=x, axes=[0, 0]), axes=[0, 3]): X[None],
        p.op("concat", X=[x, x], AxisTensor=p.input(np.int32([2]))): np.concatenate([X, X], 2),
        p.op("flatten_contiguous_range", X=x, start_axis=1, stop_axis=2): X.reshape(2, 12, 6),
        p.op("arg_max", X=x, axis=1): X.argmax(1),
        p.op("lookup_table", Ids=ids, W=table, padding_idx=0): [table[2], [0, 0]],
        p.op("one_hot_v2", X=ids, depth=3): [[[0, 0, 1]], [[1, 0, 0]]],
        p.op("elementwise_floordiv", X=p.input(np.int64([-7, 7])), Y=np.int64([2])): [-4, 3],
        p.op("range", Start=np.int64([5]), End=p.input(np.int64([0])), Step=np.int64([-2])): [
            5,
            3,
            1,
        ],
    }
    check(hexrun, p, expected, tuned=False)


@pytest.mark.parametrize(("reverse", "origin"), [(False, False), (True, True)])
def test_gru_on_ragged_rows(hexrun, reverse, origin):
    x, gates, candidates, bias = normal(5, 27), normal(9, 18) / 3, normal(9, 9) / 3, normal(1, 27)
    wanted = np.zeros((5, 9))
    for rows in [[0, 1, 2], [3, 4]]:
        h = np.zeros(9)
        for row in rows[::-1] if reverse else rows:
            terms = x[row] + bias[0]
            update, reset = np.split(sigmoid(terms[:18] + h @ gates), 2)
            kept = update if origin else 1 - update
            h = wanted[row] = kept * h + (1 - kept) * np.tanh(terms[18:] + (reset * h) @ candidates)
    p = Program()
    weight = np.concatenate([gates.ravel(), candidates.ravel()]).reshape(9, 27)
    y = p.op(
        "gru",
        "Hidden",
        Input=p.input(x, [[0, 3, 3, 5]]),
        Weight=weight,
        Bias=bias,
        is_reverse=reverse,
        origin_mode=origin,
    )
    check(hexrun, p, {y: wanted}, tuned=False)
    assert hexrun.index[0]["lod"] == [[0, 3, 3, 5]]
    assert "ref" not in [row["device"] for row in hexrun.report["placement"]]


def test_a_bidirectional_lstm_stops_at_each_length(hexrun):
    x, first, lengths = normal(4, 2, 3), normal(2, 2, 5), [4, 2]
    matrices = [normal(20, size, seed=i) for i, size in enumerate([3, 5, 3, 5])]
    biases = [normal(20, seed=i) for i in range(4)]
    wanted, last = np.zeros((4, 2, 2, 5)), np.zeros((2, 2, 5))
    for item, way in itertools.product(range(2), range(2)):
        h = c = first[way, item]
        for t in range(lengths[item])[:: 1 - 2 * way]:
            terms = (
                matrices[2 * way] @ x[t, item]
                + matrices[2 * way + 1] @ h
                + biases[2 * way]
                + biases[2 * way + 1]
            )
            entry, forget, candidate, output = np.split(terms, 4)
            c = last[way, item] = sigmoid(forget) * c + sigmoid(entry) * np.tanh(candidate)
            h = wanted[t, item, way] = sigmoid(output) * np.tanh(c)
    p = Program()
    y, _, cells = p.op(
        "rnn",
        "Out State State",
        Input=p.input(x),
        PreState=[first, first],
        WeightList=matrices + biases,
        SequenceLength=p.input(np.int32(lengths)),
        mode="LSTM",
        is_bidirec=True,
    )
    check(hexrun, p, {y: wanted.reshape(4, 2, 10), cells: last}, tuned=False)


def test_sequence_operators(hexrun):
    emission, transition = normal(5, 3), normal(5, 3, seed=1)

    def best_path(rows):
        def score(path):
            steps = sum(transition[2 + a, b] for a, b in itertools.pairwise(path))
            return (
                transition[0, path[0]]
                + transition[1, path[-1]]
                + steps
                + emission[rows, path].sum()
            )

        return max(itertools.product(range(3), repeat=len(rows)), key=score)

    p = Program()
    x = p.input(emission, [[0, 4, 5]])
    column = p.op("lod_reset", X=p.input(emission[:, :1]), target_lod=[0, 2, 5])
    expected = {
        p.op("crf_decoding", "ViterbiPath", Emission=x, Transition=transition): np.c_[
            [*best_path([0, 1, 2, 3]), *best_path([4])]
        ],
        p.op("sequence_pool", X=x, pooltype="SQRT"): [emission[:4].sum(0) / 2, emission[4]],
        p.op("sequence_softmax", X=column): np.concatenate(
            [arithmetic.softmax(part, 0) for part in np.split(emission[:, :1], [2])]
        ),
    }
    check(hexrun, p, expected, tuned=False)


def test_boxes_from_priors_to_detections(hexrun):
    p = Program()
    features = p.input(normal(1, 1, 1, 2))
    priors, _ = p.op(
        "prior_box",
        "Boxes Variances",
        Input=features,
        Image=p.input(normal(1, 3, 10, 20)),
        min_sizes=[4.0],
        variances=[1.0] * 4,
        clip=False,
    )
    anchors, _ = p.op(
        "anchor_generator",
        "Anchors Variances",
        Input=features,
        anchor_sizes=[8.0],
        aspect_ratios=[1.0],
        stride=[4.0, 4.0],
        variances=[1.0] * 4,
    )
    deltas = np.float32([[[1, 0, 0, 0], [0, 0, np.log(2), 0]]])
    boxes = p.op(
        "box_coder",
        "OutputBox",
        PriorBox=p.op("reshape2", X=priors, shape=[-1, 4]),
        TargetBox=deltas,
        code_type="decode_center_size",
    )
    found = p.op(
        "multiclass_nms",
        BBoxes=boxes,
        Scores=np.float32([[[0.9, 0.9], [0.1, 0.6]]]),
        score_threshold=0.5,
    )
    expected = {
        priors: [[[[0.15, 0.3, 0.35, 0.7]], [[0.65, 0.3, 0.85, 0.7]]]],
        anchors: [[[[-2, -2, 5, 5]], [[2, -2, 9, 5]]]],
        boxes: [[[0.35, 0.3, 0.55, 0.7], [0.55, 0.3, 0.95, 0.7]]],
        found: [[1, 0.6, 0.55, 0.3, 0.95, 0.7]],
    }
    check(hexrun, p, expected, tuned=False)


def test_regions_through_a_pyramid(hexrun):
    regions = np.float32([[0, 0, 8, 8], [1, 1, 3, 3], [2, 0, 4, 2]])
    ramps = (
        np.arange(10, dtype=np.float32)
        + np.float32([0, 100]).reshape(2, 1, 1, 1)
        + np.zeros((10, 1), np.float32)
    )
    p = Program()
    best = p.op(
        "collect_fpn_proposals",
        "FpnRois",
        MultiLevelRois=p.input(regions, [[0, 2, 3]]),
        MultiLevelScores=np.float32([[1], [2], [3]]),
        post_nms_topN=3,
    )
    small, _, order = p.op(
        "distribute_fpn_proposals",
        "MultiFpnRois MultiFpnRois RestoreIndex",
        FpnRois=best,
        min_level=2,
        max_level=3,
        refer_level=3,
        refer_scale=8,
    )
    pooled = p.op("roi_align", X=p.input(ramps), ROIs=small, pooled_height=1, pooled_width=2)
    got = hexrun.outputs(*p.save(hexrun, best, order, pooled))
    assert_close(got[0], regions[[1, 0, 2]])
    assert_close(got[1], [[0], [2], [1]])
    assert_close(got[2].reshape(2, 2), [[1.5, 2.5], [102.5, 103.5]])  # The centres of the bins.
