"""Arithmetic, and operators that make, rearrange, index and reduce tensors."""

import numpy as np

from recorded.case import Case, f32, i32, i64, uniform, unit, whole

X, Y, M = uniform(2, 3, 4), uniform(2, 3, 4, seed=1), uniform(3, 5)
IMAGE = uniform(2, 4, 3, 4)
WHOLE, OTHER = whole(3, 4), whole(3, 4, seed=1)
REPEATS = i64(4, 2, 4, 7, 2, 2, -1)

ANYWHERE = [
    "asinh", "atan", "ceil", "cos", "cosh", "elu", "erf", "exp", "expm1", "floor", "gelu",
    "hard_sigmoid", "leaky_relu", "mish", "reciprocal", "round", "share_data", "sigmoid", "sign",
    "silu", "sin", "sinh", "softplus", "softsign", "square", "tan", "thresholded_relu",
    "fill_zeros_like", "mean", "is_empty", "log_softmax",
]  # fmt: skip
IN_UNIT = ["acos", "asin", "atanh", "log", "log1p", "rsqrt", "sqrt"]
COMPARISONS = ["equal", "not_equal", "greater_equal", "greater_than", "less_equal"]

ARITHMETIC = [
    *(Case(kind, X=M) for kind in ANYWHERE),
    *(Case(kind, X=unit(3, 5)) for kind in IN_UNIT),
    *(Case(kind, X=WHOLE // 4, Y=OTHER[0] // 4) for kind in COMPARISONS),
    *(Case(f"logical_{kind}", X=WHOLE > 0, Y=OTHER[0] > 0) for kind in ("and", "or", "xor")),
    *(Case(f"bitwise_{kind}", X=WHOLE, Y=OTHER) for kind in ("and", "or", "xor")),
    *(
        Case(f"elementwise_{kind}", X=X, Y=uniform(3), axis=1)
        for kind in ["mul", "div", "max", "min"]
    ),
    Case("bitwise_not", X=WHOLE),
    Case("bitwise_not", X=WHOLE > 0),
    Case("bitwise_xor", X=WHOLE > 0, Y=OTHER > 0),
    Case("elementwise_mod", X=WHOLE, Y=i64(3, -4, 5, -2)),
    Case("elementwise_pow", X=unit(3, 5), Y=M),
    Case("acosh", X=unit(7) + 1),
    Case("atan2", X1=X, X2=Y),
    Case("round", X=f32(0.5, 1.5, -2.5)),
    Case("elu", X=M, alpha=0.3),
    Case("gelu", X=M, approximate=True),
    Case("mish", X=M * 3, threshold=2.0),
    Case("softplus", X=M * 3, beta=2.0, threshold=3.0),
    Case("thresholded_relu", X=M, threshold=-0.5),
    Case("pow", X=unit(5), factor=-1.5),
    Case("pow", X=unit(5), FactorTensor=f32(3)),
    Case("clip", X=M, min=-1.0, max=0.5),
    Case("clip", X=M, Min=f32(0), min=-1.0, max=0.5),
    Case("increment", X=i64(4), step=3.0),
    Case("sum", X=[X, Y, X]),
    Case("print", In=f32(1), first_n=0, message="", summarize=1),
    Case("where", Condition=X > 0, X=X, Y=Y),
    Case("bmm", X=X, Y=uniform(2, 4, 2)),
    Case("inverse", "Output", Input=uniform(2, 4, 4) + 2 * np.eye(4, dtype=np.float32)[::-1]),
]

MAKING = [
    Case("assign_value", shape=[2, 2], dtype=2, int32_values=[1, 2, 3, 4]),
    Case("fill_any_like", X=M, value=2.0, dtype=3),
    Case("fill_constant_batch_size_like", Input=X, shape=[2, -1], input_dim_idx=2,
         output_dim_idx=1, value=1.5, dtype=5),
    Case("linspace", Start=f32(-1), Stop=f32(2), Num=i32(7), dtype=5),
    Case("linspace", Start=f32(3), Stop=f32(9), Num=i32(1), dtype=5),
    Case("linspace", Start=i32(0), Stop=i32(10), Num=i32(4), dtype=2),
    Case("meshgrid", "Out Out Out", X=[uniform(2), uniform(3), uniform(1)]),
    Case("sequence_mask", "Y", X=i64([1, 3], [0, 2]), maxlen=-1, out_dtype=5),
    Case("sequence_mask", "Y", X=i64(1, 3), MaxLenTensor=i32(5), out_dtype=0),
]  # fmt: skip

PATTERNS = [
    Case("transpose", X=X, axis=[1, 2, 0]),
    Case("transpose2", X=X, axis=[2, 0, 1]),
    Case("flatten2", X=X, axis=2),
    Case("stack", "Y", X=[X, Y], axis=-2),
    Case("unstack", "Y Y Y", X=X, axis=-2, num=3),
    Case("unbind", "Out Out", X=X, axis=0),
    Case("expand", X=M, expand_times=[2, 1]),
    Case("expand_v2", X=M[:, :1], shape=[2, -1, 3]),
    Case("expand_v2", X=M[:1], expand_shapes_tensor=[i32(2), i32(5)], shape=[-1, -1]),
    Case("expand_as_v2", X=uniform(3, 1), Y=X, target_shape=[2, 3, 4]),
    Case("tile", X=M, repeat_times=[2]),
    Case("tile", X=M[0], RepeatTimes=i32(2, 1, 2)),
    Case("tile", X=M, repeat_times_tensor=[i32(1), i32(2)], repeat_times=[-1, -1]),
    Case("flip", X=X, axis=[0, -1]),
    Case("roll", X=X, shifts=[-5, 2], axis=[2, 1]),
    Case("roll", X=X, shifts=[7], axis=[]),
    Case("roll", X=X, ShiftsTensor=i64(1), axis=[-1]),
    *(Case("tril_triu", X=X, diagonal=k, lower=low) for k in (-1, 2) for low in (False, True)),
    Case("crop", X=X, shape=[1, 2, 2], offsets=[1, 0, 2]),
    Case("crop", X=X, Y=uniform(2, 1, 3), Offsets=i32(0, 2, 1)),
    Case("crop_tensor", X=X, shape=[-1, 2, -1], offsets=[0, 1, 1]),
    Case("crop_tensor", X=X, Shape=i32(1, 2, 3), OffsetsTensor=[i32(1), i32(0), i32(1)],
         offsets=[-1, -1, -1]),
    Case("pad", X=M, paddings=[1, 0, 2, 3], pad_value=0.5),
    *(Case("pad3d", X=uniform(1, 2, 3, 2, 3), paddings=[1, 0, 0, 1, 1, 0], mode=mode, value=3.0,
           data_format=layout)
      for mode, layout in [("constant", "NCDHW"), ("reflect", "NDHWC"), ("replicate", "NCDHW"),
                           ("circular", "NDHWC")]),
    *(Case("pixel_shuffle", X=IMAGE, upscale_factor=2, data_format=f) for f in ("NCHW", "NHWC")),
    *(Case("temporal_shift", X=IMAGE, seg_num=2, shift_ratio=0.3, data_format=layout)
      for layout in ("NCHW", "NHWC")),
    Case("shuffle_channel", X=uniform(1, 6, 1, 2), group=2),
    Case("unfold", "Y", X=IMAGE[:1, :2], kernel_sizes=[2, 2], strides=[1, 2],
         paddings=[1, 0, 0, 2], dilations=[2, 1]),
]  # fmt: skip

INDICES = [
    Case("argsort", "Out Indices", X=X, axis=1, descending=True),
    Case("top_k", "Out Indices", X=M, k=2),
    Case("top_k_v2", "Out Indices", X=X, K=i32(2), axis=1, largest=False),
    Case("gather_nd", X=X, Index=i64([1, 2], [0, 0])),
    Case("index_select", X=X, Index=i32(3, 0, 3), dim=-1),
    Case("take_along_axis", "Result", Input=M, Index=whole(3, 2, low=0, high=5), Axis=1),
    Case("masked_select", "Y", X=X, Mask=Y > 0),
    Case("where_index", Condition=X > 1),
    Case("lookup_table_v2", W=M, Ids=i64([2, 1], [0, 1]), padding_idx=1),
    *(Case("scatter", X=M, Ids=i64(2, 0, 2), Updates=-M, overwrite=flag) for flag in (False, True)),
    Case("scatter_nd_add", X=X, Index=i64([1, 2], [0, 0], [1, 2]), Updates=Y[0]),
    Case("strided_slice", Input=X, axes=[1, 2], starts=[-1, 1], ends=[0, 99], strides=[-1, 2],
         infer_flags=[1, 1]),
    Case("strided_slice", Input=X, axes=[2], starts=[3], ends=[-9], strides=[-2], infer_flags=[1]),
    Case("strided_slice", Input=X, axes=[1], starts=[-2], ends=[-1], strides=[1], infer_flags=[1],
         decrease_axis=[1]),
    Case("unique", "Out Index", X=REPEATS, dtype=2),
    Case("unique", "Out Indices Index Counts", X=REPEATS, dtype=3, is_sorted=True,
         return_index=True, return_inverse=True, return_counts=True),
    Case("unique", "Out Index Counts", X=i64([2, 1, 2], [0, 5, 0]), dtype=3, is_sorted=True,
         axis=[1], return_inverse=True, return_counts=True),
    Case("unique_with_counts", "Out Index Count", X=REPEATS, dtype=2),
]  # fmt: skip

REDUCTIONS = [
    *(Case(f"reduce_{kind}", X=X, dim=[0, -1]) for kind in ("max", "min", "prod", "sum")),
    *(Case(f"reduce_{kind}", X=X > 0, dim=[0], keep_dim=True) for kind in ("all", "any")),
    Case("cumsum", X=X, axis=1, exclusive=True, reverse=True),
    Case("cumsum", X=WHOLE, flatten=True),
    *(Case("p_norm", X=X.clip(0), porder=p, axis=1) for p in (0.0, 1.0, 2.5, np.inf, -np.inf)),
    Case("p_norm", X=X, porder=2.0, asvector=True, keepdim=True),
    Case("norm", "Out Norm", X=X, axis=1, epsilon=0.1),
]

CASES = [*ARITHMETIC, *MAKING, *PATTERNS, *INDICES, *REDUCTIONS]
