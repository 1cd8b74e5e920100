"""Inputs that override an attribute, and the legacy forms of operators that Paddle 3 also has."""

import numpy as np

from recorded.case import Case, f32, i32, i64, ragged, uniform, unit, whole

X, M, M2, IMAGE = uniform(2, 3, 4), uniform(3, 4), uniform(3, 4, seed=1), uniform(2, 2, 3, 4)
SQUARE = uniform(3, 3) + 4 * np.eye(3, dtype=np.float32)
LABELS, IDS = i64(2, 0, 1), whole(3, 4, low=0, high=3)
SLICE = {"Input": X, "axes": [1, 2], "starts": [0, 0], "ends": [1, 1], "infer_flags": [-1, -1]}
RESIZE = {"X": IMAGE, "out_h": 9, "out_w": 9, "align_corners": False}
BOXES = f32([0, 0, 2, 1], [0.6, 0.4, 9, 9], [-3, 1, -2, 2])

OVERRIDES = [
    Case("expand", X=M, ExpandTimes=i32(2, 1), expand_times=[1, 1]),
    Case("expand", X=M, expand_times_tensor=[i32(1), i32(2)], expand_times=[-1, -1]),
    Case("expand_v2", X=M[:1], Shape=i32(2, 3, -1), shape=[-1, -1, -1]),
    Case("one_hot_v2", X=LABELS, depth_tensor=i32(5), depth=3),
    Case("reshape2", X=X, Shape=i32(4, -1), shape=[6, 4]),
    Case("reshape2", X=X, ShapeTensor=[i32(-1), i32(2)], Shape=i32(4, 6), shape=[6, 4]),
    Case("unsqueeze2", X=M, AxesTensor=i32(0, 3), axes=[]),
    Case("unsqueeze2", X=M, AxesTensorList=[i32(1), i32(-1)], axes=[]),
    Case("concat", X=[M, M2], AxisTensor=i32(1), axis=0),
    Case("split", "Out Out", X=X, AxisTensor=i32(2), num=2, axis=0),
    Case("split", "Out Out", X=X, SectionsTensorList=[i32(1), i32(-1)], sections=[-1, -1], axis=1),
    Case("gather", X=M, Index=LABELS, Axis=i32(1), axis=0),
    Case("slice", StartsTensor=i32(1, -3), EndsTensor=i32(3, 9), **SLICE),
    Case("slice", StartsTensorList=[i32(0), i32(1)], EndsTensorList=[i32(2), i32(3)], **SLICE),
    Case("strided_slice", StartsTensor=i32(0, 3), EndsTensor=i32(3, 0), StridesTensor=i32(2, -1),
         strides=[1, 1], **SLICE),
    Case("fill_constant", ShapeTensor=i32(2, 3), ValueTensor=f32(4), shape=[], value=1.0, dtype=5),
    Case("fill_constant", ShapeTensorList=[i32(2), i32(1)], shape=[-1, -1], value=1.0, dtype=3),
    Case("scale", X=M, ScaleTensor=f32(3), scale=2.0, bias=1.0),
    Case("clip", X=M, Max=f32(0), min=-1.0, max=0.5),
    Case("top_k", "Out Indices", X=M, K=i32(3), k=1),
    Case("pad3d", X=IMAGE[None], Paddings=i32(1, 0, 0, 2, 1, 0), paddings=[0] * 6),
    Case("crop_tensor", X=X, ShapeTensor=[i32(1), i32(2), i32(2)], Offsets=i32(1, 0, 2),
         shape=[-1] * 3),
    Case("bilinear_interp_v2", Scale=f32(2), scale=[3.0, 3.0], **RESIZE),
    Case("bilinear_interp", Scale=f32(2), OutSize=i32(2, 5), **RESIZE),
    Case("nearest_interp_v2", SizeTensor=[i32(2), i32(5)], OutSize=i32(4, 4),
         interp_method="nearest", **RESIZE),
    Case("batch_norm", "Y", X=IMAGE, Scale=unit(2), Bias=uniform(2), Mean=uniform(2, seed=1),
         Variance=unit(2, seed=1), MomentumTensor=f32(0.5), is_test=True),
    Case("dropout", X=M, Seed=i32(7), dropout_prob=0.25, is_test=True),
    Case("roi_pool", X=IMAGE, ROIs=BOXES, RoisNum=i32(1, 2), pooled_height=2, pooled_width=3),
    Case("roi_pool", X=IMAGE, ROIs=ragged(BOXES, [0, 2, 3]), spatial_scale=0.5),
]  # fmt: skip

UNARY = [
    "brelu", "celu", "hard_shrink", "isfinite_v2", "isinf_v2", "isnan_v2", "logsigmoid", "mode",
    "softshrink", "stanh", "tanh_shrink", "trunc",
]  # fmt: skip
BINARY = ["dist", "dot", "elementwise_fmax", "elementwise_heaviside", "equal_all", "kron"]

LEGACY = [
    *(Case(kind, X=M) for kind in UNARY),
    *(Case(kind, X=M, Y=M2) for kind in BINARY),
    *(Case(kind, Input=SQUARE) for kind in ["determinant", "diag_embed", "diagonal", "trace"]),
    Case("size", Input=X),
    Case("selu", X=M, scale=1.5, alpha=2.0),
    Case("logit", X=unit(5), eps=0.2),
    Case("arg_min", X=X, axis=1, dtype=3),
    Case("reduce_amax", X=X, dim=[1]),
    Case("logsumexp", X=X, axis=[0, 2], keepdim=True),
    Case("frobenius_norm", X=X, dim=[1, 2]),
    Case("cumprod", X=M, dim=1),
    Case("kthvalue", "Out Indices", X=M, k=2),
    Case("diag_v2", X=M[0], offset=1),
    Case("eye", num_rows=2, num_columns=-1, dtype=3),
    Case("cross", X=M.T.copy(), Y=M2.T.copy()),
    Case("addmm", Input=SQUARE, X=M, Y=M2.T.copy(), Alpha=2.0, Beta=0.5),
    Case("einsum", Operands=[X, M], equation="bij,kj->bik"),
    Case("solve", X=SQUARE, Y=M),
    Case("lerp", X=M, Y=M2, Weight=f32(0.25)),
    Case("isclose", Input=M, Other=M2, rtol="0.5", atol="1e-1"),
    Case("allclose", Input=M, Other=M2, rtol="0", atol="9"),
    Case("index_sample", X=M, Index=IDS),
    Case("repeat_interleave", X=M, RepeatsTensor=LABELS, dim=0),
    Case("put_along_axis", "Result", Input=M, Index=IDS, Value=M2, Axis=1, Reduce="add"),
    Case("searchsorted", SortedSequence=f32(-1, 0, 1), Values=M),
    Case("maxout", X=IMAGE, groups=2),
    Case("softmax_with_cross_entropy", "Softmax Loss", Logits=M, Label=LABELS[:, None]),
]

CASES = [*OVERRIDES, *LEGACY]
