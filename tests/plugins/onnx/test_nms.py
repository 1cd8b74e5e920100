"""NonMaxSuppression of boxes that have no area, whose intersection over union is not a number."""

import numpy as np
import pytest

from support.devices import check
from support.onnx_graph import Graph

SQUARE = [5, 5, 4, 4]


@pytest.mark.parametrize(
    ("boxes", "kept"),
    [
        ([SQUARE, SQUARE], [0]),
        ([[5, 5, 0, 0], [5, 5, 0, 0]], [0, 1]),
        ([SQUARE, [5, 5, 0, 2]], [0, 1]),
        ([SQUARE, [5, 5, -3, -3]], [0, 1]),
        ([[5, 5, -3, -3], SQUARE], [0, 1]),
        ([SQUARE, [np.nan, 5, 4, 4]], [0, 1]),
    ],
    ids=["equal", "points", "line", "negative", "negative first", "NaN"],
)
def test_only_boxes_with_a_common_area_suppress_each_other(hexrun, boxes, kept):
    g = Graph()
    operands = g.input(np.float32([boxes])), g.input(np.float32([[[0.9, 0.8]]]))
    y = g.op("NonMaxSuppression", *operands, [9], np.float32([0.1]), center_point_box=1)
    check(hexrun, g, {y: [[0, 0, box] for box in kept]}, tuned=False)
