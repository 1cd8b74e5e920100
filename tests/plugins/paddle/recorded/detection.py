"""Anchors, box decoders and suppression."""

import numpy as np

from recorded.case import Case, f32, i32, ragged, uniform, unit


def boxes(*shape, seed=0):
    corners = unit(*shape, 2, seed=seed) * 8
    return np.concatenate([corners, corners + 6 + unit(*shape, 2, seed=seed + 1) * 8], -1)


NMS = {
    "BBoxes": boxes(2, 9), "Scores": unit(2, 3, 9), "score_threshold": 0.2, "nms_top_k": 7,
    "keep_top_k": 6, "background_label": 1,
}  # fmt: skip
YOLO = {
    "ImgSize": i32([60, 90]), "anchors": [10, 13, 30, 16], "class_num": 2, "conf_thresh": 0.3,
    "downsample_ratio": 16,
}  # fmt: skip
PRIORS = {
    "Input": uniform(1, 1, 2, 2), "Image": uniform(1, 1, 16, 20), "fixed_sizes": [4.0, 9.0],
    "fixed_ratios": [1.0, 2.0], "densities": [2, 1], "variances": [0.1, 0.1, 0.2, 0.2],
}  # fmt: skip

CASES = [
    Case("box_clip", "Output", Input=ragged(boxes(5) * 2 - 3, [0, 2, 5]),
         ImInfo=f32([20, 30, 2], [21, 12, 1])),
    Case("density_prior_box", "Boxes Variances", **PRIORS),
    Case("density_prior_box", "Boxes", clip=False, flatten_to_2d=True, step_w=7.0, step_h=6.0,
         offset=0.25, **PRIORS),
    Case("polygon_box_transform", "Output", Input=uniform(2, 4, 2, 3)),
    Case("yolo_box", "Boxes Scores", X=uniform(1, 14, 2, 3), **YOLO),
    Case("yolo_box", "Boxes Scores", X=uniform(1, 16, 2, 2), iou_aware=True, iou_aware_factor=0.4,
         scale_x_y=1.2, clip_bbox=False, **YOLO),
    Case("nms", "KeepBoxesIdxs", Boxes=boxes(9), iou_threshold=0.3),
    Case("multiclass_nms2", "Out Index", nms_threshold=0.7, nms_eta=0.8, **NMS),
    Case("multiclass_nms3", "Out Index NmsRoisNum", nms_threshold=0.3, normalized=False, **NMS),
    Case("matrix_nms", "Out Index RoisNum", post_threshold=0.3, **NMS),
    Case("matrix_nms", "Out Index", post_threshold=0.1, use_gaussian=True, gaussian_sigma=1.5,
         normalized=False, **NMS),
    Case("retinanet_detection_output", BBoxes=[uniform(2, n, 4) / 8 for n in (6, 3)],
         Scores=[unit(2, n, 2) for n in (6, 3)], Anchors=[boxes(n) for n in (6, 3)],
         ImInfo=f32([20, 24, 1], [30, 30, 2]), score_threshold=0.3, nms_top_k=5, keep_top_k=6,
         nms_threshold=0.4, nms_eta=1.0),
]  # fmt: skip
