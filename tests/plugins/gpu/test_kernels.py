"""Each form of the heavy kernels against NumPy, with the profile to show which form ran."""

import numpy as np
import pytest

from support.command import assert_close, normal
from support.devices import VALIDATION, new_driver
from support.onnx_graph import Graph

only_vulkan = pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)


def run(hexrun, gpu, graph, y, *more, **device_options):
    """Returns the output, and the kernel of each row of the profile that has nodes."""
    options = [f"--device-option={gpu}.{key}={value}" for key, value in device_options.items()]
    options += ["--device", gpu, "--no-fallback", "--profile", *more]
    (got,) = hexrun.outputs(*graph.save(hexrun, y), *options)
    assert [row["partitions"] for row in hexrun.report["placement"]] == [1]
    return got, [row["kernel"] for row in hexrun.report["profile"] if row["nodes"]]


def windows_of(x, taps, pad, stride=1):
    """As [batch, channel, y, x, tap y, tap x]."""
    padded = np.pad(np.float64(x), [(0, 0), (0, 0), (pad, pad), (pad, pad)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (2, 3))
    return windows[:, :, ::stride, ::stride]


def convolved(x, weights, pad, stride=1):
    windows = windows_of(x, weights.shape[-1], pad, stride)
    return np.tensordot(windows, np.float64(weights), [(1, 4, 5), (1, 2, 3)]).transpose(0, 3, 1, 2)


def rounded(x):
    return x.astype(np.float16).astype(np.float32)


@pytest.mark.parametrize(
    ("family", "m", "n", "kernel"),
    [
        ("generic", 1, 70, "gemv"),
        ("generic", 127, 61, "gemm_64x64"),
        ("generic", 65, 29, "gemm_64x32"),
        ("rdna", 255, 253, "gemm_128x128"),
        ("gcn", 255, 61, "gemm_128x64"),
        ("nvidia", 255, 29, "gemm_128x32"),
        ("intel", 127, 125, "gemm_64x64"),
        ("adreno", 63, 125, "gemm_direct_64x64"),
        ("adreno", 127, 29, "gemm_direct_128x32"),
        ("mali", 127, 13, "gemm_direct_64x16"),
    ],
)
def test_each_tile(hexrun, gpu, family, m, n, kernel):
    a, b, bias = normal(m, 75), normal(75, n), normal(n)
    g = Graph()
    y = g.op("Relu", g.op("Add", g.op("MatMul", g.input(a), b), bias))
    got, kernels = run(hexrun, gpu, g, y, family=family, busy_groups=1)
    assert kernels == [kernel]
    assert_close(got, np.maximum(np.float64(a) @ b + bias, 0))


@pytest.mark.parametrize("family", ["generic", "mali"])
def test_a_pictures_three_planes_are_padded_and_an_infinity_stays_one(hexrun, gpu, family):
    x, weights = normal(2, 3, 21, 18), np.abs(normal(10, 3, 7, 7)) + 0.1
    x[1, 2, 0, 0] = np.inf
    g = Graph()
    y = g.op("Conv", g.input(x), weights, pads=[3] * 4, strides=[2, 2])
    got, _ = run(hexrun, gpu, g, y, family=family)
    wanted = convolved(x, weights, 3, 2)
    assert np.array_equal(np.isposinf(got), np.isposinf(wanted))
    assert_close(got[np.isfinite(wanted)], wanted[np.isfinite(wanted)])


@only_vulkan
@pytest.mark.parametrize(
    ("without", "family", "kernel"),
    [
        ("dot_product", "generic", "gemm_matrix_"),
        ("cooperative_matrix", "generic", "_f16"),
        ("cooperative_matrix", "rdna", "_f16"),
        ("cooperative_matrix", "mali", "gemm_direct_32x32"),
    ],
)
def test_fp16_products(hexrun, gpu, without, family, kernel):
    """The operands are exact in fp16, so the result is as close as in fp32."""
    hexrun.environment |= new_driver(gpu) | VALIDATION
    x, weights = rounded(normal(1, 24, 13, 11)), rounded(normal(60, 24, 3, 3))
    g = Graph()
    y = g.op("Conv", g.input(x), weights, pads=[1] * 4)
    got, kernels = run(hexrun, gpu, g, y, "--precision", "fp16", without=without, family=family)
    assert kernel in kernels[0]
    assert_close(got, convolved(x, weights, 1), 1e-5)


@only_vulkan
@pytest.mark.parametrize("without", ["dot_product", "cooperative_matrix"])
def test_long_sums_of_fp16_products_are_kept_in_fp32(hexrun, gpu, without):
    """A sum in fp16 would stick at 2048."""
    hexrun.environment |= new_driver(gpu)
    g = Graph()
    y = g.op("MatMul", g.input(np.ones((40, 4001), np.float32)), np.full((4001, 32), 0.75, "f"))
    got, _ = run(hexrun, gpu, g, y, "--precision", "fp16", without=without, busy_groups=1)
    assert (got == 3000.75).all()


@only_vulkan
@pytest.mark.parametrize(
    ("without", "family"),
    [("dot_product", "generic"), *(("cooperative_matrix", f) for f in ["rdna", "adreno"])],
)
def test_fp16_products_may_be_beyond_fp16(hexrun, gpu, without, family):
    """512 * 256 is twice the largest fp16. Small integers keep every other sum exact."""
    hexrun.environment |= new_driver(gpu)
    x, weights = np.sign(normal(1, 22, 9, 7)), np.sign(normal(36, 22, 3, 3))
    x[0, 5, 4, 3], weights[7, 5] = 512, 256
    x[0, 20, 0, 0] = np.inf
    g = Graph()
    y = g.op("Conv", g.input(x), weights, pads=[1] * 4)
    got, _ = run(hexrun, gpu, g, y, "--precision", "fp16", without=without, family=family)
    assert np.array_equal(got, convolved(x, weights, 1))


@pytest.mark.parametrize(("taps", "stride"), [(3, 1), (3, 2), (5, 2), (7, 1)])
def test_depthwise(hexrun, gpu, taps, stride):
    x, weights = normal(2, 12, 9, 22), normal(12, 1, taps, taps)
    g = Graph()
    y = g.op("Conv", g.input(x), weights, group=12, pads=[taps // 2] * 4, strides=[stride] * 2)
    got, kernels = run(hexrun, gpu, g, y, busy_groups=1)
    assert kernels[0].startswith("depthwise_")
    windows = windows_of(x, taps, taps // 2, stride)
    assert_close(got, np.einsum("ncyxij,cij->ncyx", windows, weights[:, 0]))


@only_vulkan
def test_a_value_less_itself_is_nan_unless_it_is_finite(hexrun, gpu):
    """This driver's compiler would fold the difference to 0."""
    hexrun.environment |= new_driver(gpu)
    g = Graph()
    x = g.op("Neg", g.input(np.float32([np.inf, np.nan, 0, 2])))
    outputs = g.op("Sub", x, x), g.op("Div", x, x)
    got = hexrun.outputs(*g.save(hexrun, *outputs), "--device", gpu, "--no-fallback")
    assert_close(got[0], np.float32([np.nan, np.nan, 0, 0]))
    assert_close(got[1], np.float32([np.nan, np.nan, np.nan, 1]))


# Winograd

FILTER, BIAS = normal(126, 130, 3, 3) / 34, normal(126)


def winograd(hexrun, gpu, x, weights=FILTER):
    g = Graph()
    y = g.op("Conv", g.input(x), weights, BIAS, pads=[1] * 4)
    got, kernels = run(hexrun, gpu, g, y, busy_groups=1)
    with np.errstate(invalid="ignore"):
        return got, convolved(x, weights, 1) + BIAS[:, None, None], kernels


def test_winograd(hexrun, gpu):
    got, wanted, kernels = winograd(hexrun, gpu, normal(2, 130, 15, 31))
    assert kernels == ["winograd"]
    assert_close(got, wanted)


def test_outliers_reach_only_their_own_windows(hexrun, gpu):
    x = normal(2, 130, 15, 31)
    x[0, 5, 2, 3], x[0, 9, 9, 13], x[1, 0, 5, 20] = -3e30, np.nan, 1e5
    x[1, :, 8:, :9] = 0
    got, wanted, kernels = winograd(hexrun, gpu, x)
    assert kernels == ["winograd"]
    assert np.array_equal(np.isnan(got), np.isnan(wanted))
    assert (got[1, :, 9:, :8] == BIAS[:, None, None]).all(), "a window of zeros gives the bias"
    # An error is small beside the root of the sum of its own window's squared terms.
    scale = np.sqrt(convolved(np.float64(x) ** 2, np.float64(FILTER) ** 2, 1)) + 1
    assert np.nanmax(np.abs(got - wanted) / scale) < 2e-5


def test_a_filter_that_counts_stays_direct(hexrun, gpu):
    mask = np.float32(normal(2, 130, 15, 31) > 0)
    got, wanted, kernels = winograd(hexrun, gpu, mask, np.ones_like(FILTER) / 2 + 2**-8)
    assert kernels[0].startswith("gemm_")
    assert_close(got, wanted, 1e-7)


# Attention


@pytest.mark.parametrize(
    ("head", "family", "kernel"),
    [(64, "generic", "attention_"), (20, "mali", "attention_"), (132, "generic", "gem")],
)
def test_attention(hexrun, gpu, head, family, kernel):
    """The mask hides the whole first block of keys from some queries."""
    q, k, v = (normal(2, 3, rows, head, seed=seed) for seed, rows in enumerate((45, 70, 70)))
    mask = np.where(np.arange(70) < np.arange(45)[:, None], -np.inf, 0).astype(np.float32)
    g = Graph()
    keys = g.op("Transpose", g.input(k), perm=[0, 1, 3, 2])
    scores = g.op("Mul", g.op("MatMul", g.input(q), keys), np.float32(0.25))
    y = g.op("MatMul", g.op("Softmax", g.op("Add", scores, g.input(mask)), axis=-1), g.input(v))
    got, kernels = run(hexrun, gpu, g, y, family=family)
    assert len(kernels) == 1
    assert kernels[0].startswith(kernel)
    powers = np.exp(np.float64(q) @ k.swapaxes(2, 3) / 4 + mask)
    assert_close(got, powers / powers.sum(3, keepdims=True) @ v)


# Integers


@pytest.mark.parametrize(
    ("dtype", "zero", "options"),
    [
        (np.uint8, 200, {"busy_groups": 1}),
        (np.int8, -3, {"busy_groups": 384}),
        (np.uint8, 0, {"family": "mali"}),
    ],
)
def test_a_quantised_convolution_is_exact(hexrun, gpu, dtype, zero, options):
    """The scales are powers of two. Neither PoCL has the dot product, so OpenCL takes floats."""
    random = np.random.default_rng(0)
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = random.integers(least, most + 1, (1, 38, 9, 7)).astype(dtype)
    weights = random.integers(-128, 128, (21, 38, 3, 3)).astype(np.int8)
    scales = np.float32(2.0 ** -random.integers(8, 11, 21))
    g = Graph()
    real = g.op("DequantizeLinear", g.input(x), np.float32(0.5), dtype(zero))
    kernel = g.op("DequantizeLinear", weights, scales, np.zeros(21, np.int8), axis=0)
    y = g.op("Conv", real, kernel, pads=[1] * 4)
    y = g.op("QuantizeLinear", y, np.float32(4), dtype(least + 128))
    got, kernels = run(hexrun, gpu, g, y, **options)
    assert any(name.endswith("_i8") for name in kernels) == (gpu == "vulkan")
    sums = convolved(np.float64(x) - zero, weights, 1) * scales[:, None, None] / 8
    assert np.array_equal(got, np.clip(np.rint(sums) + least + 128, least, most))


@pytest.mark.parametrize("rows", [1, 50])
def test_a_matmul_that_is_quantised_on_each_run(hexrun, gpu, rows):
    a, b = normal(rows, 300), np.rint(normal(300, 70) * 30).clip(-127, 127).astype(np.int8)
    g = Graph()
    whole, scale, zero = g.op("DynamicQuantizeLinear", g.input(a), outputs=3)
    sums = g.op("Cast", g.op("MatMulInteger", whole, b, zero), to=1)
    got, _ = run(hexrun, gpu, g, g.op("Mul", sums, scale))
    step = (a.max() - a.min()) / np.float32(255)
    offset = np.rint(-a.min() / step)
    assert_close(got, ((np.rint(a / step) + offset).clip(0, 255) - offset) @ np.float64(b) * step)
