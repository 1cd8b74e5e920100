"""Operators that the recorded versions of Paddle cannot run on a CPU, against their formulas."""

import numpy as np

from support.command import assert_close, normal
from support.paddle_program import Pir, Program


def test_rms_norm(hexrun):
    x, scale, p = normal(2, 3, 4), normal(3, 4), Pir()
    y = p.op("rms_norm", p.input(x), scale, normalized_shape=[3, 4], epsilon=0.5)
    wanted = x / np.sqrt((x * x).mean((1, 2), keepdims=True) + 0.5) * scale
    assert_close(*hexrun.outputs(*p.save(hexrun, y)), wanted)


def test_a_depthwise_convolution_with_its_own_bias(hexrun):
    x, weights, bias, p = normal(1, 2, 3, 3), normal(2, 1, 1, 1), normal(2), Pir()
    y = p.op("depthwise_conv2d_bias", p.input(x), weights, bias, groups=2)
    assert_close(*hexrun.outputs(*p.save(hexrun, y)), x * weights[:, 0] + bias[:, None, None])


def test_the_first_one_hot_takes_its_depth_from_a_tensor(hexrun):
    p = Program()
    y = p.op("one_hot", X=p.input(np.int64([[3], [0]])), depth=2)
    p.block[-1][1]["depth_tensor"] = [p.input(np.int32([4]))]
    assert_close(*hexrun.outputs(*p.save(hexrun, y)), np.eye(4)[[3, 0]])


def test_boxes_take_their_images_from_a_tensor_of_offsets(hexrun):
    images = np.float32([5, 7]).reshape(2, 1, 1, 1).repeat(4, 2).repeat(4, 3)
    boxes, p = np.float32([[0, 0, 2, 2]] * 3), Program()
    y = p.op("roi_align", X=p.input(images), ROIs=p.input(boxes), RoisLod=np.int64([0, 1, 3]))
    assert_close(hexrun.outputs(*p.save(hexrun, y))[0].ravel(), [5, 7, 7])


def test_the_logarithm_of_a_determinant_that_no_double_holds(hexrun):
    x, p = normal(40, 40) * 1e20, Pir()
    y = p.op("slogdet", p.input(x))
    assert_close(*hexrun.outputs(*p.save(hexrun, y)), np.linalg.slogdet(x.astype(np.float64)))
