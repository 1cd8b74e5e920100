"""Convolutions, pools, norms, resampling and the markers of quantisation."""

import numpy as np

from recorded.case import Case, f32, i32, uniform, unit, whole

LINE, IMAGE, VOLUME = uniform(1, 2, 5), uniform(2, 4, 4, 5), uniform(1, 2, 3, 4, 3)
SMALL, WEIGHTS, M = uniform(1, 2, 3, 4), uniform(4, 2, 2, 3), uniform(3, 5)
AFFINE = {"Scale": uniform(4), "Bias": uniform(4, seed=1)}
DEFORMED = {
    "Input": IMAGE, "Filter": WEIGHTS, "Offset": uniform(2, 24, 4, 3), "strides": [1, 2],
    "paddings": [1, 1], "dilations": [2, 1], "groups": 2, "deformable_groups": 2, "im2col_step": 1,
}  # fmt: skip

WINDOWS = [
    Case("conv2d", "Output", Input=IMAGE, Filter=WEIGHTS, groups=2, strides=[2, 2],
         padding_algorithm="SAME"),
    Case("depthwise_conv2d", "Output", Input=SMALL, Filter=WEIGHTS[:, :1], groups=2,
         paddings=[0, 1, 2, 0]),
    Case("conv3d", "Output", Input=VOLUME, Filter=uniform(2, 3, 2, 2, 2), strides=[1, 1, 2],
         paddings=[1, 0, 1], dilations=[1, 2, 1], data_format="NDHWC"),
    Case("deformable_conv", "Output", Mask=unit(2, 12, 4, 3), **DEFORMED),
    Case("deformable_conv_v1", "Output", **DEFORMED),
    Case("pool3d", X=VOLUME, pooling_type="avg", ksize=[2, 3, 2], strides=[2, 2, 2],
         paddings=[0, 1, 0], ceil_mode=True),
    Case("pool3d", X=VOLUME, pooling_type="avg", ksize=[2, 3, 2], adaptive=True),
    Case("pool3d", X=VOLUME, pooling_type="avg", ksize=[1, 1, 1], global_pooling=True,
         data_format="NDHWC"),
    Case("max_pool2d_with_index", "Out Mask", X=IMAGE, ksize=[3, 2], strides=[2, 2],
         paddings=[1, 0]),
    Case("max_pool2d_with_index", "Out Mask", X=IMAGE, ksize=[3, 2], adaptive=True),
    Case("max_pool2d_with_index", "Out Mask", X=IMAGE, ksize=[1, 1], global_pooling=True),
    Case("max_pool3d_with_index", "Out Mask", X=VOLUME, ksize=[2, 2, 2], strides=[1, 2, 1]),
]  # fmt: skip

NORMS = [
    Case("affine_channel", X=IMAGE, data_layout="NCHW", **AFFINE),
    Case("affine_channel", X=SMALL, data_layout="AnyLayout", **AFFINE),
    Case("batch_norm", "Y", X=SMALL, Mean=uniform(4, seed=2), Variance=unit(4), is_test=True,
         data_layout="NHWC", **AFFINE),
    Case("group_norm", "Y Mean Variance", X=IMAGE, groups=2, epsilon=0.01, **AFFINE),
    Case("group_norm", "Y", X=SMALL, groups=2, data_layout="NHWC"),
    Case("instance_norm", "Y", X=IMAGE, epsilon=0.001, **AFFINE),
    Case("instance_norm", "Y", X=LINE),
    Case("lrn", X=IMAGE, n=3, k=1.5, alpha=0.2, beta=0.6),
    Case("lrn", X=SMALL, data_format="NHWC"),
]  # fmt: skip


def interpolations(method, x, **sizes):
    return [
        Case(f"{method}_interp{version}", X=x, interp_method=method, align_corners=corners,
             align_mode=mode, **sizes)
        for version in ("", "_v2")
        for corners, mode in [(True, 1), (False, 0), (False, 1)]
    ]  # fmt: skip


SAMPLING = [
    *interpolations("linear", LINE, out_w=8),
    *interpolations("nearest", SMALL, out_h=5, out_w=3),
    *interpolations("bicubic", SMALL, out_h=5, out_w=3),
    *interpolations("trilinear", VOLUME[:, :1], out_d=2, out_h=5, out_w=4),
    *(Case(f"{method}_interp_v2", X=SMALL, interp_method=method, scale=[1.7, 0.6], align_mode=0,
           align_corners=False) for method in ("bilinear", "bicubic", "nearest")),
    Case("bicubic_interp_v2", X=SMALL, interp_method="bicubic", OutSize=i32(3, 5),
         data_layout="NHWC", align_corners=False),
    Case("affine_grid", "Output", Theta=uniform(2, 2, 3), output_shape=[2, 1, 3, 4]),
    Case("affine_grid", "Output", Theta=uniform(1, 2, 3), OutputShape=i32(1, 1, 2, 3),
         align_corners=False),
    Case("affine_grid", "Output", Theta=uniform(1, 3, 4), output_shape=[1, 1, 2, 3, 2],
         align_corners=False),
    *(Case("grid_sampler", "Output", X=SMALL, Grid=uniform(1, 3, 3, 2), mode=mode,
           padding_mode=padding, align_corners=corners)
      for mode in ("bilinear", "nearest")
      for padding in ("zeros", "border", "reflection")
      for corners in (False, True)),
    Case("grid_sampler", "Output", X=VOLUME, Grid=uniform(1, 2, 2, 2, 3) / 2),
]  # fmt: skip

BYTES = whole(3, 5, low=-127, high=128)
SCALED = {"X": M, "InScale": f32(1.5), "is_test": True}
LINEAR = {"Scale": f32(1, 1.5, 3), "ZeroPoint": f32(0, 0, 0), "quant_axis": 0, "is_test": True}

QUANTIZATION = [
    Case("fake_quantize_abs_max", "Out OutScale", X=M, bit_length=6),
    Case("fake_quantize_dequantize_abs_max", X=M),
    Case("fake_quantize_range_abs_max", **SCALED),
    Case("fake_quantize_dequantize_moving_average_abs_max", bit_length=12, **SCALED),
    Case("fake_channel_wise_quantize_abs_max", "Out OutScale", X=M, quant_axis=1),
    Case("fake_channel_wise_quantize_dequantize_abs_max", X=WEIGHTS),
    Case("fake_dequantize_max_abs", X=np.float32(BYTES), Scale=f32(2), max_range=127.0),
    Case("fake_channel_wise_dequantize_max_abs", X=np.float32(BYTES), Scales=[unit(5)],
         quant_bits=[8], quant_axis=1),
    Case("fake_channel_wise_dequantize_max_abs", X=np.float32(BYTES), Scales=[unit(5), f32(3)],
         quant_bits=[8, 6]),
    *(Case("quantize_linear", "Y", X=M, round_type=rounding, **LINEAR) for rounding in (0, 1)),
    Case("quantize_linear", "Y", X=M, Scale=f32(1), ZeroPoint=f32(0), quant_axis=-1, is_test=True),
    Case("dequantize_linear", "Y", X=np.float32(BYTES), **LINEAR),
    Case("dequantize_log", X=np.int8(BYTES), Dict=unit(128)),
]  # fmt: skip

CASES = [*WINDOWS, *NORMS, *SAMPLING, *QUANTIZATION]
