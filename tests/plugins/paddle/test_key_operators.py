"""Transposed convolution, sequence_expand, proposals, reshape2 and the fused XPU operators."""

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.devices import check
from support.paddle_program import Pir, Program

X, W = normal(2, 4, 5, 4), normal(4, 3, 3, 3)


@pytest.mark.parametrize(
    ("attributes", "meaning"),
    [
        ({"paddings": [1, 0]}, {"pads": [1, 0, 1, 0]}),
        ({"paddings": [0, 1, 2, 3], "groups": 2}, {"pads": [0, 2, 1, 3], "group": 2}),
        (
            {"dilations": [2, 3], "output_padding": [1, 2]},
            {"dilations": [2, 3], "output_padding": [1, 2]},
        ),
        (
            {"paddings": [1, 1], "output_size": [10, 7], "output_padding": [0, 1]},
            {"pads": [1] * 4, "output_padding": [1, 0]},
        ),
        ({"padding_algorithm": "VALID", "paddings": [2, 2]}, {}),
        # The rows take (3 - 1) x 2 + 3 - 5 = 2 in all, and the columns (2 - 1) x 2 + 3 - 4 = 1.
        ({"padding_algorithm": "SAME", "dilations": [2, 2]}, {"pads": [1, 0, 1, 1]}),
    ],
    ids=str,
)
@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
def test_transposed_convolution(hexrun, attributes, meaning, layout):
    order = (0, 2, 3, 1) if layout == "NHWC" else (0, 1, 2, 3)
    bias = normal(3 * attributes.get("groups", 1))
    p = Program()
    y = p.op(
        "conv2d_transpose",
        "Output",
        Input=p.input(X.transpose(order)),
        Filter=W,
        Bias=bias,
        strides=[2, 2],
        data_format=layout,
        with_act=True,
        act_type="relu6",
        fuse_brelu_threshold=2.0,
        **attributes,
    )
    wanted = arithmetic.conv_transpose(X, W, bias, strides=[2, 2], **meaning)
    check(hexrun, p, {y: np.clip(wanted, 0, 2).transpose(order)})


def test_an_output_size_that_is_fed(hexrun):
    p = Pir()
    x = p.input(np.float32([[[[1, 2, 3]]]]))
    y = p.op(
        "depthwise_conv2d_transpose",
        x,
        np.float32([[[[1, 10, 100]]]]),
        p.input(np.int32([1, 6])),
        strides=[1, 2],
        paddings=[0, 1],
    )
    check(hexrun, p, {y: [[[[10, 102, 20, 203, 30, 300]]]]}, tuned=False)


def test_its_profile_row_has_the_remark_and_the_true_macs(hexrun):
    p = Program()
    y = p.op("conv2d_transpose", "Output", Input=p.input(X), Filter=W, strides=[2, 2])
    y = p.op("relu", X=p.op("elementwise_add", X=y, Y=normal(3), axis=1))
    rows = hexrun.json("run", *p.save(hexrun, y), "--profile")["profile"]
    assert [(row["remark"], row["macs"]) for row in rows if row["macs"]] == [
        ("3x3p0s2g1d1BiasRelu", X.size * 3 * 3 * 3)
    ]


@pytest.mark.parametrize(
    ("attributes", "words"),
    [
        ({"strides": [2, 2], "output_size": [13, 9]}, "from 11 to 12 on axis 0, but is [13,9]"),
        ({"strides": [2, 2], "output_padding": [2, 0]}, "output_padding"),
        ({"strides": [1, 1, 1]}, "2 values each"),
        ({"paddings": [1, 1, 1]}, "2 or 4 values"),
        ({"paddings": [-1, 0]}, "'paddings' must hold values from 0"),
        ({"groups": 3}, "weights [4,3,3,3], but is 3"),
        ({"padding_algorithm": "FULL"}, "VALID, but is 'FULL'"),
    ],
    ids=str,
)
def test_a_wrong_transposed_convolution(hexrun, attributes, words):
    p = Program()
    y = p.op("conv2d_transpose", "Output", Input=p.input(X), Filter=W, **attributes)
    assert words in hexrun.fails(3, *p.save(hexrun, y))


def expansion(hexrun, rows, own, other, **attributes):
    p = Program()
    x = p.input(np.arange(rows)[:, None], own)
    y = p.input(normal(other[-1][-1] if other else 1, 1), other)
    return p.save(hexrun, p.op("sequence_expand", X=x, Y=y, **attributes))


@pytest.mark.parametrize(
    ("rows", "own", "other", "level", "wanted", "lod"),
    [
        (3, [[0, 2, 3]], [[0, 2, 5]], -1, [0, 1, 0, 1, 2, 2, 2], [[0, 2, 4, 5, 6, 7]]),
        (3, [[0, 2, 3]], [[0, 0, 2]], 0, [2, 2], [[0, 1, 2]]),
        (3, [], [[0, 1, 1, 4]], -1, [0, 2, 2, 2], []),
        (2, [], [[0, 2, 3], [0, 3, 4, 6]], 0, [0, 0, 1], []),
        (1, [[0, 1]], [[0, 0]], 0, [], [[0]]),
    ],
)
def test_sequence_expand(hexrun, rows, own, other, level, wanted, lod):
    (got,) = hexrun.outputs(*expansion(hexrun, rows, own, other, ref_level=level))
    assert (got.ravel().tolist(), hexrun.index[0]["lod"]) == (wanted, lod)


@pytest.mark.parametrize(
    ("own", "other", "words"),
    [
        ([], [], "'Y' has no LoD"),
        ([], [[0, 1, 2]], "3 rows, but the LoD of Y has 2 sequences"),
        ([[0, 1], [0, 3]], [[0, 1]], "one LoD level, but has 2"),
        ([[2, 1]], [[0, 1]], "holds lengths, but must hold offsets: [0,2,3]"),
        ([[0, 2, 1, 3]], [[0, 1]], "decrease"),
        ([[0, 1, 4]], [[0, 1]], "ends at 4, but the tensor has 3 rows"),
        ([[1, 3]], [[0, 1]], "does not start at 0"),
        ([[0, 3], [0, 1, 3]], [[0, 1]], "the next level has 2 sequences"),
    ],
    ids=str,
)
def test_wrong_offsets(hexrun, own, other, words):
    assert words in hexrun.fails(3, *expansion(hexrun, 3, own, other))


ANCHORS = np.float32([[0, 0, 9, 9], [0, 2, 9, 11], [10, 10, 29, 29], [4, 4, 5, 5]])
KEPT = [[0, 0, 9, 9], [0, 2, 9, 11], [12, 10, 19, 19]]


def proposals(hexrun, images, kind="generate_proposals", **attributes):
    p = Program()
    deltas = np.zeros((len(images), 16, 1, 1), np.float32)
    deltas[:, 8] = 0.1
    size = {"ImShape" if kind.endswith("v2") else "ImInfo": p.input(np.float32(images))}
    scores = np.tile(np.float32([0.9, 0.8, 0.7, 0.95]), (len(images), 1))[..., None, None]
    settings = {
        "pre_nms_topN": 0,
        "post_nms_topN": 0,
        "nms_thresh": 0.7,
        "min_size": 3.0,
    } | attributes
    outputs = p.op(
        kind,
        "RpnRois RpnRoiProbs RpnRoisNum",
        Scores=p.input(scores),
        BboxDeltas=p.input(deltas),
        Anchors=ANCHORS,
        Variances=np.ones_like(ANCHORS),
        **size,
        **settings,
    )
    return p.save(hexrun, *outputs)


@pytest.mark.parametrize(
    ("image", "attributes", "boxes"),
    [
        ([20, 20, 1], {}, KEPT),
        (
            [20, 20, 1],
            {"eta": 0.9},
            [KEPT[0], KEPT[2]],
        ),  # The second overlaps by 2/3, over 0.7 x 0.9.
        ([20, 20, 0.5], {}, [[4, 4, 5, 5], *KEPT]),
        ([20, 20, 1], {"pre_nms_topN": 2}, KEPT[:1]),  # The best is then found too small.
        ([20, 20, 1], {"post_nms_topN": 2}, KEPT[:2]),
        ([20, 20, 1], {"nms_thresh": 0.0, "post_nms_topN": 1}, KEPT),
        (
            [20, 20],
            {"kind": "generate_proposals_v2", "pixel_offset": False},
            [*KEPT[:2], [11.9, 10, 20, 20]],
        ),
    ],
    ids=str,
)
def test_proposals(hexrun, image, attributes, boxes):
    assert_close(hexrun.outputs(*proposals(hexrun, [image], **attributes))[0], np.float32(boxes))


def test_an_image_with_no_proposal_gives_one_empty_box(hexrun):
    boxes, scores, counts = hexrun.outputs(*proposals(hexrun, [[2, 2, 1], [20, 20, 1]]))
    assert_close(boxes, np.float32([[0, 0, 0, 0], *KEPT]))
    assert_close(scores.ravel(), [0, 0.9, 0.8, 0.7])
    assert (counts.dtype, counts.tolist(), hexrun.index[0]["lod"]) == (
        np.int32,
        [1, 3],
        [[0, 1, 4]],
    )
    assert "input 'ImInfo' must have rank 2 and the shape [1,3]" in hexrun.fails(
        3, *proposals(hexrun, [[20, 20]])
    )


@pytest.mark.parametrize(
    ("shape", "target", "wanted"),
    [
        ((2, 3, 8), [0, -1], (2, 24)),
        ((2, 3, 8), [-1, 0, 4], (4, 3, 4)),
        ((1, 2, 3, 4, 5), [0, 0, -1], (1, 2, 60)),
        ((1, 1), [], ()),
        ((0, 4), [-1, 2, 2], (0, 2, 2)),
        ((0, 4), [3, 2, 0], (3, 2, 0)),
        ((2, 3, 8), [5, -1], None),
        ((2, 3, 8), [2, 3, 8, 0], None),
        ((0, 4), [0, -1], None),
    ],
    ids=str,
)
def test_reshape(hexrun, shape, target, wanted):
    x = normal(*shape)
    p = Program()
    y, _ = p.op("reshape2", "Out XShape", X=p.input(x), shape=target)
    if wanted is None:
        assert "reshape2" in hexrun.fails(3, *p.save(hexrun, y))
    else:
        check(hexrun, p, {y: x.reshape(wanted)})


def test_reshape_takes_its_target_from_tensors_first_and_keeps_fitting_offsets(hexrun):
    p = Program()
    x = p.input(normal(4, 6), [[0, 1, 4]])
    fed = p.input(np.int32([4, 3, 2]))
    by_list = p.op(
        "reshape2", X=x, ShapeTensor=[p.input(np.array(2)), np.int32([-1])], Shape=fed, shape=[24]
    )
    outputs = hexrun.outputs(*p.save(hexrun, by_list, p.op("reshape2", X=x, Shape=fed, shape=[24])))
    assert [output.shape for output in outputs] == [(2, 12), (4, 3, 2)]
    assert [entry["lod"] for entry in hexrun.index] == [[], [[0, 1, 4]]]


def test_the_xpus_convolution_and_dense_layer(hexrun):
    w, bias, matrix = normal(4, 4, 3, 3), normal(4), normal(80, 6)
    p = Program()
    x = p.input(X)
    y = p.op(
        "__xpu__conv2d",
        "Output OutputMax",
        Input=x,
        Filter=w,
        Bias=bias,
        Branch=x,
        paddings=[1] * 4,
        groups=[1],
        act_type=[5],
        act_param=[0.25],
    )[0]
    z = p.op(
        "__xpu__fc",
        "Output",
        Input=y,
        Filter=matrix,
        Bias=bias[[0] * 6],
        alpha=0.5,
        act_type=1,
        in_num_col_dims=1,
    )
    summed = arithmetic.conv(X, w, bias, pads=[1] * 4) + X
    leaky = np.where(summed < 0, summed / 4, summed)
    check(hexrun, p, {y: leaky, z: np.maximum(0.5 * leaky.reshape(2, -1) @ matrix + bias[0], 0)})


def fused_resnet(variant):
    """Every filter is 0 but for one weight, 1, that carries channel 0; the last bias adds 1."""
    shapes = [(32, 3, 3, 3), (32, 32, 3, 3), (64, 32, 3, 3)] if variant else [(64, 3, 7, 7)]
    channels = 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            shapes += [(width, channels, 1, 1), (width, width, 3, 3), (4 * width, width, 1, 1)]
            shapes += [(4 * width, channels, 1, 1)] * (block == 0)
            channels = 4 * width
    filters = [np.zeros(shape, np.int16) for shape in shapes]
    for one in filters:
        one[0, 0, one.shape[2] // 2, one.shape[3] // 2] = 32767
    biases = [np.zeros(shape[0], np.float32) for shape in shapes]
    biases[-1][:] = 1
    return {
        "Filter": filters,
        "Bias": biases,
        "MaxFilter": [np.ones(4, np.float32) for _ in shapes],
    }


@pytest.mark.parametrize("variant", ["", "_d"])
@pytest.mark.parametrize("device", ["cpu", "xpu:emu"])
def test_the_fused_resnets(hexrun, variant, device):
    p = Program()
    y = p.op(
        f"__xpu__resnet50{variant}",
        "Output",
        Input=p.input(np.ones((1, 3, 40, 33), np.float32)),
        **fused_resnet(variant),
    )
    wanted = np.ones((1, 2048, 1, 1))
    wanted[0, 0] += 2**16  # Each of the 16 blocks adds its main path to its shortcut.
    (got,) = hexrun.outputs(*p.save(hexrun, y), "--no-fallback", "--device", device, "--profile")
    assert_close(got, wanted)
    kernels = [row["kernel"] for row in hexrun.report["profile"]]
    assert (f"__xpu__resnet50{variant}" in kernels) == (device != "cpu")


@pytest.mark.parametrize(("variant", "macs"), [("", 4_087_136_256), ("_d", 4_326_776_832)])
def test_the_fused_resnets_count_their_macs(hexrun, variant, macs):
    p = Program()
    image = p.input(np.ones((1, 3, 224, 224), np.float32))
    y = p.op(f"__xpu__resnet50{variant}", "Output", Input=image, **fused_resnet(variant))
    (row,) = hexrun.json("explain", *p.save(hexrun, y), "--device", "xpu:emu")["placement"]
    assert row["macs"] == macs


@pytest.mark.parametrize(
    ("slot", "height", "words"),
    [("Out", 8, "'Output' must have one tensor"), ("Output", 0, "a height and a width above 0")],
)
def test_a_malformed_fused_resnet_is_refused_by_name(hexrun, slot, height, words):
    p = Program()
    y = p.op("__xpu__resnet50", slot, Input=p.input(normal(1, 3, height, 8)), **fused_resnet(""))
    message = hexrun.fails(3, *p.save(hexrun, y), "--device", "xpu:emu")
    assert "__xpu__resnet50" in message
    assert words in message


def test_a_fused_resnet_with_the_other_variants_lists(hexrun):
    p = Program()
    y = p.op("__xpu__resnet50_d", "Output", Input=p.input(normal(1, 3, 8, 8)), Filter=[W] * 53)
    assert "'Filter' must have 55 tensors, but has 53" in hexrun.fails(3, *p.save(hexrun, y))
