"""The operators of statically quantised models, against arithmetic on the same integers."""

import numpy as np

from support import arithmetic
from support.command import normal
from support.devices import check
from support.microsoft import MicrosoftGraph
from support.quantized import integers, quantize, real


def test_the_operators_of_onnx_runtimes_quantiser(hexrun):
    a, b = integers(np.uint8, 1, 4, 2, 2), integers(np.uint8, 1, 4, 2, 2, seed=1)
    pa, pb, py = ((np.float32(s), np.uint8(z)) for s, z in [(1 / 16, 128), (1 / 8, 9), (1 / 4, 60)])
    fine = (np.float32(1 / 256), np.uint8(0))
    ra, rb = real(a, *pa), real(b, *pb)
    w, bias = integers(np.int8, 5, 16), np.int32([1, -200, 3000, 0, 77])
    pw = (np.float32([1 / 64] * 4 + [1 / 32]), np.zeros(5, np.int8))
    product = ra.reshape(1, 16) @ real(w.T, *pw) + bias * pa[0] * pw[0]

    g = MicrosoftGraph(18)
    qa, qb = (g.input(a), *pa), (g.input(b), *pb)
    op = g.microsoft
    flat = (g.op("Flatten", qa[0]), *pa)
    expected = {
        op("QLinearAdd", *qa, *qb, *py): quantize(ra + rb, *py),
        op("QLinearMul", *qa, *qb, *py): quantize(ra * rb, *py),
        op("QLinearLeakyRelu", *qa, *py, alpha=0.5): quantize(np.maximum(ra, ra / 2), *py),
        op("QLinearSigmoid", *qa, *fine): quantize(arithmetic.sigmoid(ra), *fine),
        op("QLinearSoftmax", *qa, *fine, axis=1, opset=13): quantize(
            arithmetic.softmax(ra, 1), *fine
        ),
        op("QLinearConcat", *py, *qa, *qb, axis=-1): quantize(np.concatenate([ra, rb], 3), *py),
        op("QLinearWhere", [True, False], *qa, *qb, *py): quantize(np.where([1, 0], ra, rb), *py),
        op("QLinearAveragePool", *qa, *py, kernel_shape=[1, 2]): quantize(
            ra.mean(3, keepdims=True), *py
        ),
        op("QLinearGlobalAveragePool", *qa, *py, channels_last=1): quantize(
            ra.mean((1, 2), keepdims=True), *py
        ),
        op("QGemm", *flat, w, *pw, bias, transB=1): product,
        op("QGemm", *flat, w, *pw, bias, *py, transB=1): quantize(product, *py),
    }
    check(hexrun, g, expected)


def test_quantising_and_back(hexrun):
    g, x, scales, zeros = MicrosoftGraph(), normal(2, 3), np.float32([0.1, 0.2]), np.int8([3, -3])
    stored = g.microsoft("QuantizeLinear", g.input(x), scales, zeros, axis=0)
    restored = g.microsoft("DequantizeLinear", stored, scales, zeros, axis=0)
    wanted = quantize(x.T, scales, zeros)
    check(hexrun, g, {stored: wanted.T, restored: real(wanted, scales, zeros).T}, tuned=False)


def test_channels_that_come_last(hexrun):
    x, w = integers(np.uint8, 1, 3, 6, 5), integers(np.int8, 4, 3, 2, 2) // 2
    px, pw, py = (
        (np.float32(s), z)
        for s, z in [(1 / 16, np.uint8(99)), (1 / 64, np.int8(0)), (1 / 4, np.uint8(99))]
    )
    g, last = MicrosoftGraph(), (0, 2, 3, 1)
    image = g.input(np.ascontiguousarray(x.transpose(last)))
    convolved = g.microsoft("QLinearConv", image, *px, w, *pw, *py, channels_last=1, strides=[2, 1])
    sums = arithmetic.conv(real(x, *px), real(w, *pw), strides=[2, 1])
    pooled = g.microsoft("NhwcMaxPool", image, kernel_shape=[2, 1], strides=[2, 1])
    largest = np.maximum(x[:, :, ::2], x[:, :, 1::2])
    expected = {convolved: quantize(sums, *py).transpose(last), pooled: largest.transpose(last)}
    check(hexrun, g, expected, tuned=False)
