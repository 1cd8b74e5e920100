"""The FPGA backend as a user meets it: float and calibrated models, limits, and the profile."""

import signal
import subprocess

import numpy as np
import pytest

from support import arithmetic
from support.command import EMULATOR, assert_close, normal
from support.compiled import split_package
from support.npu import block as quantised_block
from support.onnx_graph import Graph

SIM = ["--device", "fpga:sim"]
ONLY_SIM = [*SIM, "--no-fallback"]
SAME = {"pads": [1] * 4}


def as_measured(x):
    """Rounds each sample to the 256 values that span it and 0."""
    each = {"axis": tuple(range(1, x.ndim)), "keepdims": True, "initial": 0}
    least = x.min(**each)
    step = (x.max(**each) - least) / np.float32(255)
    zero = np.rint(-least / step)
    return (np.clip(np.rint(x / step) + zero, 0, 255) - zero) * step.astype(np.float64)


def as_packed(w):
    steps = np.abs(w).max(tuple(range(1, w.ndim)), keepdims=True).astype(np.float64) / 127
    return np.rint(w / steps) * steps


def relative_error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def kernels(hexrun):
    return [row["kernel"] for row in hexrun.report["profile"]]


def one_conv(hexrun, x, w, **attributes):
    g = Graph()
    return g.save(hexrun, g.op("Conv", g.input(x), w, **attributes))


def test_a_float_layer_is_quantised_by_its_own_range(hexrun):
    g = Graph()
    x, w, bias = normal(2, 20, 9, 9), normal(24, 20, 3, 3), normal(24)
    term = normal(2, 24, 9, 9)
    y = g.op("Relu", g.op("Add", g.op("Conv", g.input(x), w, bias, **SAME), g.input(term)))
    (got,) = hexrun.outputs(*g.save(hexrun, y), *ONLY_SIM)
    exact = arithmetic.conv(as_measured(x), as_packed(w), bias, **SAME)
    assert_close(got, np.maximum(exact + term, 0))


def unlike_samples(*shape):
    """They differ in their sizes and in their signs, and the last holds a NaN."""
    x = normal(4, *shape)
    x[0], x[1] = 1000 * np.abs(x[0]), x[1] - 2
    x[3].flat[0] = np.nan
    return x


@pytest.mark.parametrize(
    ("op", "shape", "filters", "attributes"),
    [
        ("Conv", (20, 5, 4), (8, 20, 3, 3), SAME),
        ("Conv", (20, 5, 4), (8, 20, 1, 1), {}),
        ("Conv", (3, 6, 7), (8, 3, 3, 3), SAME),
        ("ConvTranspose", (20, 3, 4), (20, 8, 3, 2), {"strides": [2, 3], "pads": [1, 0, 0, 1]}),
        ("MatMul", (40,), (40, 5), {}),
    ],
)
def test_each_sample_has_its_own_scale(hexrun, op, shape, filters, attributes):
    x, w = unlike_samples(*shape), normal(*filters)
    exact = {"Conv": arithmetic.conv, "ConvTranspose": arithmetic.conv_transpose}.get(op, np.matmul)
    g = Graph()
    (got,) = hexrun.outputs(*g.save(hexrun, g.op(op, g.input(x), w, **attributes)), *ONLY_SIM)
    for own, wanted in zip(got[:3], exact(x[:3], w, **attributes), strict=True):
        assert relative_error(own, wanted) < 0.03
    assert np.isnan(got[3]).all()


def test_a_tensor_that_is_read_as_images_and_as_rows(hexrun):
    x, w, matrix = normal(1, 16, 2, 16), normal(4, 16, 1, 1), normal(16, 4)
    x[0, 0, 0] *= 1000
    g = Graph()
    given = g.input(x)
    results = g.op("Conv", given, w), g.op("MatMul", given, matrix)
    images, rows = hexrun.outputs(*g.save(hexrun, *results), *ONLY_SIM)
    assert_close(images, arithmetic.conv(as_measured(x), as_packed(w)))
    assert_close(rows.reshape(32, 4), as_measured(x.reshape(32, 16)) @ as_packed(matrix.T).T)


def test_a_residual_may_turn_out_to_broadcast(hexrun):
    g = Graph()
    x, w, term = normal(1, 16, 1, 5), normal(8, 16, 1, 1), normal(3, 1, 4, 1)
    y = g.op("Add", g.input(term), g.op("Conv", g.input(x), w))
    (got,) = hexrun.outputs(*g.save(hexrun, y), *ONLY_SIM)
    assert_close(got, arithmetic.conv(as_measured(x), as_packed(w)) + term)


def dequantized(g, x):
    return g.op("DequantizeLinear", g.input(x), np.float32(1), np.uint8(0))


def test_a_mean_of_more_pixels_than_the_buffer_holds(hexrun):
    g = Graph()
    x = np.random.RandomState(0).randint(0, 256, (2, 3, 100, 101), np.uint8)
    (got,) = hexrun.outputs(
        *g.save(hexrun, g.op("GlobalAveragePool", dequantized(g, x))), *ONLY_SIM
    )
    assert_close(got, x.mean((2, 3), keepdims=True))


def test_the_maximum_of_nothing_but_padding_is_minus_infinity(hexrun):
    g = Graph()
    x = dequantized(g, np.uint8([[[255]]]))
    y = g.op("MaxPool", x, kernel_shape=[2], dilations=[2], pads=[1, 1])
    assert hexrun.outputs(*g.save(hexrun, y), *ONLY_SIM)[0].tolist() == [[[-np.inf]]]


def test_poolings_that_find_peaks_skip_masks_or_normalise_stay_exact(hexrun):
    g = Graph()
    mask = np.float32(normal(1, 4, 9) > 0) * -1e4
    y = g.op("Conv", g.input(normal(1, 16, 9)), normal(4, 16, 1))
    peaks = g.op("Equal", g.op("MaxPool", y, kernel_shape=[3], pads=[1, 1]), y)
    masked = g.op("MaxPool", g.op("Add", y, g.input(mask)), kernel_shape=[9])
    centred = g.op("Sub", y, g.op("ReduceMean", y, np.int64([2])))
    y, peaks, masked, centred = hexrun.outputs(*g.save(hexrun, y, peaks, masked, centred), *SIM)
    np.testing.assert_array_equal(peaks, arithmetic.pool(np.nanmax, y, [3], pads=[1, 1]) == y)
    assert_close(masked, (y + mask).max(2, keepdims=True))
    assert_close(centred, y - y.mean(2, keepdims=True))


def test_a_bias_that_cancels_a_large_sum_leaves_no_error(hexrun):
    g = Graph()
    one, zero = np.float32(1), np.int8(0)
    x, w = g.input(np.full((1, 16, 1, 1), 255, np.uint8)), np.full((1, 16, 1, 1), 127, np.int8)
    scale, bias = np.float32(1.37), np.int32([-255 * 127 * 16])
    y = g.op("QLinearConv", x, one, np.uint8(0), w, one, zero, scale, np.uint8(100), bias)
    y = g.op("DequantizeLinear", y, scale, np.uint8(100))
    assert hexrun.outputs(*g.save(hexrun, y), *ONLY_SIM)[0].item() == 0


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_input_that_no_scale_spans_gives_nan(hexrun, bad):
    x = normal(1, 16, 3, 3)
    x[0, 0, 0, 0] = bad
    (got,) = hexrun.outputs(*one_conv(hexrun, x, normal(4, 16, 1, 1)), *ONLY_SIM)
    assert np.isnan(got).all()


@pytest.fixture
def block(hexrun):
    """A stem, a pooling, a depthwise block with a projected shortcut, and a classifier."""
    g = Graph()
    x = g.op("Conv", g.input(normal(2, 3, 16, 16)), normal(24, 3, 3, 3) / 5, **SAME)
    x = g.op("MaxPool", g.op("Relu", x), kernel_shape=[2, 2], strides=[2, 2])
    y = g.op("Conv", x, normal(24, 1, 3, 3) / 3, group=24, **SAME)
    y = g.op("Clip", g.op("Relu", y), np.float32(0), np.float32(6))
    y = g.op("Conv", y, normal(40, 24, 1, 1) / 5)
    y = g.op("Relu", g.op("Add", y, g.op("Conv", x, normal(40, 24, 1, 1, seed=1) / 5)))
    y = g.op("Flatten", g.op("GlobalAveragePool", y))
    return g.save(hexrun, g.op("Gemm", y, normal(40, 10), normal(10)))


def test_a_calibrated_model_is_one_job(hexrun, block):
    (wanted,) = hexrun.outputs(*block, "--device", "ref")
    hexrun("calibrate", *block, "--calibration", "c.json")
    (got,) = hexrun.outputs(*block, *ONLY_SIM, "--calibration", "c.json", "--profile")
    assert relative_error(got, wanted) < 0.02
    on_device = [
        "conv",
        "max pool",
        "depthwise",
        "copy",
        "conv",
        "conv",
        "global average",
        "matmul",
    ]
    before, after = ["host: quantize", "host: im2col"], ["host: dequantize sums", "host: copy"]
    assert kernels(hexrun) == before + on_device + after


@pytest.mark.parametrize("options", [[], ["--no-optimize"], ["--precision", "int8"]])
def test_a_model_with_no_calibration_multiplies_on_the_device(hexrun, block, options):
    (wanted,) = hexrun.outputs(*block, "--device", "ref")
    (got,) = hexrun.outputs(*block, *SIM, *options)
    assert relative_error(got, wanted) < 0.02
    assert {row["device"] for row in hexrun.report["placement"] if row["macs"]} == {"fpga:sim"}


def test_bytes_that_leave_the_device_are_rounded_as_onnx_says(hexrun):
    """Half of these sums lie halfway between two results."""
    g = Graph()
    x = np.arange(64, dtype=np.uint8).reshape(1, 1, 8, 8)
    one, w = np.float32(1), np.ones((1, 1, 1, 1), np.int8)
    operands = (g.input(x), one, np.uint8(0), w, one, np.int8(0), np.float32(2), np.uint8(0))
    (got,) = hexrun.outputs(*g.save(hexrun, g.op("QLinearConv", *operands)), *ONLY_SIM)
    np.testing.assert_array_equal(got, np.rint(x / 2))


def test_a_weight_of_minus_128_is_quantised_again_with_a_notice(hexrun):
    g = Graph()
    x, w = np.full((1, 2), 100, np.int8), np.int8([[-128, -128], [-128, 5]])
    operands = (g.op("DequantizeLinear", v, np.float32(1), np.int8(0)) for v in (g.input(x), w))
    options = [*g.save(hexrun, g.op("MatMul", *operands)), *ONLY_SIM]
    assert "from -127 to 127" in hexrun(*options).stderr
    assert_close(hexrun.outputs(*options)[0], [[-25600, 100 * (-127 + 5) * 128 / 127]])


@pytest.mark.parametrize(
    ("shape", "attributes", "reason"),
    [
        ((1, 1, 32, 32), {}, "at most 1023 taps"),
        ((1, 1, 3, 3), {"dilations": [1, 1500], "pads": [0, 1500] * 2}, "this window needs 9003"),
    ],
)
def test_a_window_too_large_is_declined(hexrun, shape, attributes, reason):
    options = one_conv(hexrun, normal(1, 1, 32, 32), normal(*shape), **attributes)
    assert reason in hexrun.fails(4, *options, *ONLY_SIM)


def test_weights_that_do_not_fit_fall_back_with_a_notice(hexrun):
    options = one_conv(hexrun, normal(1, 1024, 1, 1), normal(1024, 1024, 1, 1))
    notices = hexrun(*options, *SIM, "--device-option", "fpga.memory_mb=1").stderr
    assert "do not fit the engine's 1 MB" in notices
    assert "fall back" in notices


def test_tensors_that_do_not_fit_are_an_error(hexrun):
    options = one_conv(hexrun, normal(1, 16, 128, 128), normal(16, 16, 1, 1))
    assert "need 2 MB" in hexrun.fails(5, *options, *SIM, "--device-option", "fpga.memory_mb=1")


@pytest.mark.parametrize("option", ["stalls=", "stalls=1x", "memory_mb=0", "speed=2"])
def test_a_bad_option_is_named(hexrun, option):
    options = one_conv(hexrun, normal(1, 1, 1, 1), normal(1, 1, 1, 1))
    message = hexrun.fails(2, *options, *SIM, "--device-option", f"fpga.{option}")
    assert option.split("=")[0] in message


def test_with_no_board_only_the_bare_name_takes_the_simulator(hexrun):
    if any(row["name"] == "fpga:0" and row["available"] for row in hexrun.json("devices")):
        pytest.skip("this machine has a board")
    options = one_conv(hexrun, normal(1, 1, 1, 1), normal(1, 1, 1, 1))
    assert "fpga:sim" in hexrun(*options, "--device", "fpga").stderr
    assert "found no board" in hexrun.fails(5, *options, "--device", "fpga:0")


def test_the_counters_show_loads_hiding_behind_compute(hexrun):
    """At 6 bytes a cycle, loading these weights takes two thirds as long as using them."""
    options = one_conv(hexrun, normal(1, 128, 8, 8), normal(256, 128, 3, 3), **SAME)

    def counted(*more):
        hexrun.outputs(*options, *ONLY_SIM, "--profile", *more)
        return next(row for row in hexrun.report["profile"] if "cycles" in row)

    steps = 8 * 8 * 9 * 8 * 16
    fast, slow = counted(), counted("--device-option", "fpga.bytes_per_cycle=2")
    assert fast["macs"] == steps * fast["macs_per_cycle"]
    assert steps < fast["cycles"] < 1.1 * steps
    assert slow["cycles"] > 256 * 128 * 9 / 2
    for row in fast, slow:
        assert 0 <= row["cycles"] - row["load_stalls"] - row["store_stalls"] - steps < 0.01 * steps
    assert f"{100 * steps / fast['cycles']:.1f}%" in hexrun(*options, *SIM, "--profile").stdout


def test_a_long_simulation_shows_progress_and_can_be_interrupted(hexrun):
    options = one_conv(hexrun, normal(8, 256, 64, 64), normal(256, 256, 3, 3))
    # A shell's background job ignores the signal, and its children would too.
    command = ["env", "--default-signal=INT", *EMULATOR, hexrun.program, *options, *SIM]
    with subprocess.Popen(command, cwd=hexrun.folder, stderr=subprocess.PIPE, text=True) as run:
        assert "computes in int8" in run.stderr.readline()
        progress = run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == -signal.SIGINT
    assert "4 million cycles, and is at node 'conv0'" in progress


def test_conformance(hexrun):
    report = hexrun.json("conform", *SIM, "--count", 1, "--device-option", "fpga.stalls=1")
    passed = {row["op"] for row in report["cases"] if row["result"] == "passed"}
    assert {"conv", "conv_transpose", "quantized_conv", "matmul", "max_pool"} <= passed


@pytest.mark.parametrize("is_quantized", [False, True])
def test_a_package_for_an_absent_board_runs_on_an_engine_with_other_addresses(hexrun, is_quantized):
    g, y, wanted = quantised_block()
    if not is_quantized:
        g, x, filters = Graph(), normal(1, 20, 5, 6), normal(18, 20, 1, 1)
        y = g.op("Conv", g.input(x, fixed=True), filters)
        wanted = np.einsum("nchw,oc->nohw", x, filters[:, :, 0, 0])
    run = g.save(hexrun, y)
    report = hexrun.json("compile", *run[:2], "--device", "fpga", "--output", "m.hexrun")
    assert report["graphs"][0]["placement"][0]["absent"]
    manifest, sections = split_package((hexrun.folder / "m.hexrun").read_bytes())
    commands = sections[manifest.variants[-1].blobs[0].sections[-4]]
    assert bool(commands) == is_quantized
    loaded = ["--model", "m.hexrun", *run[2:], "--device-option", "fpga.memory_mb=64"]
    assert "compiled again" not in hexrun(*loaded).stderr
    (got,) = hexrun.outputs(*loaded)
    np.testing.assert_array_equal(got, hexrun.outputs(*run, "--device", "fpga:sim")[0])
    assert_close(got, wanted, 0.06)
