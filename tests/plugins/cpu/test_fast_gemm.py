"""The fast GEMM takes fewer multiplies, and is as accurate as the plain one in every row."""

import numpy as np
import pytest

from support import arithmetic
from support.command import assert_close, normal
from support.devices import instruction_set
from support.onnx_graph import Graph

FAST = ["--device-option", "cpu.fast_gemm=on"]
FAST_KERNELS = {"fast gemm", "strassen"}


@pytest.fixture(autouse=True)
def needs_avx():
    if not instruction_set().startswith("avx"):
        pytest.skip("the fast GEMM needs AVX2")


def run(hexrun, graph, y, *options):
    """Returns the result, and the fast kernels that made it."""
    options = [*graph.save(hexrun, y), *FAST, *options]
    ran = {row["kernel"] for row in hexrun.json("run", *options, "--profile")["profile"]}
    return hexrun.outputs(*options)[0], ran & FAST_KERNELS


def multiply(hexrun, a, b, *options):
    g = Graph()
    return run(hexrun, g, g.op("MatMul", g.input(a), b), *options)


def assert_right_for_each_sum(got, a, b):
    """An error is measured against the terms of its own sum."""
    a, b = np.float64(a), np.float64(b)
    assert (np.abs(got - a @ b) <= 2e-5 * np.sqrt(a**2 @ b**2)).all()


@pytest.mark.parametrize(("m", "k", "n"), [(400, 768, 768), (301, 1031, 517), (1000, 384, 1530)])
def test_a_matmul_with_its_epilogue(hexrun, m, k, n):
    a, b, bias, residual = normal(m, k), normal(k, n) / 32, normal(n), normal(m, n, seed=1)
    g = Graph()
    sums = g.op("Add", g.op("MatMul", g.input(a), b), bias)
    y = g.op("Relu", g.op("Add", sums, g.input(residual)))
    got, ran = run(hexrun, g, y)
    assert_close(got, np.maximum(np.float64(a) @ b + bias + residual, 0))
    assert ran


def test_a_strided_convolution(hexrun):
    x, w, b = normal(1, 128, 41, 39), normal(384, 128, 3, 3), normal(384)
    attributes = {"strides": [2, 2], "pads": [1, 1, 1, 1]}
    g = Graph()
    got, ran = run(hexrun, g, g.op("Conv", g.input(x), w, b, **attributes))
    assert_close(got, arithmetic.conv(x, w, b, **attributes))
    assert ran


def test_rows_and_columns_of_unlike_sizes_do_not_spoil_each_other(hexrun):
    a, b = normal(400, 768), normal(768, 768)
    a *= np.float32(10.0) ** np.resize(np.arange(-12, 13, dtype=np.float32), (400, 1))
    b *= np.float32(10.0) ** np.resize(np.arange(-5, 6, dtype=np.float32), 768)
    a[::7, 5] *= 1e4
    a[3] = 0
    b[:, 9] = 0
    got, ran = multiply(hexrun, a, b)
    assert_right_for_each_sum(got, a, b)
    assert ran


@pytest.mark.parametrize("outlier", [100, 1e3, -9999, 1e6, 1e15])
def test_an_outlier_does_not_reach_a_result_that_gives_it_no_weight(hexrun, outlier):
    a, b = normal(400, 768), normal(768, 768)
    a[::3, 40] = outlier
    b[40, :20] = 0
    got, ran = multiply(hexrun, a, b)
    assert_right_for_each_sum(got, a, b)
    assert ran


@pytest.mark.parametrize("masked", [12, 32, 90])
def test_many_large_inputs_do_not_reach_results_that_mask_them(hexrun, masked):
    a, b = normal(400, 768), normal(768, 768)
    a[::3, :masked] *= 1e6
    b[:masked, :100] = 0
    got, ran = multiply(hexrun, a, b)
    assert_right_for_each_sum(got, a, b)
    assert ran


def test_a_large_input_with_small_weights_does_not_spoil_its_row(hexrun):
    a, b = normal(400, 768), normal(768, 768)
    a[:, 11] *= 1e5
    b[11] /= 1e5
    assert_right_for_each_sum(multiply(hexrun, a, b)[0], a, b)


@pytest.mark.parametrize("odd", [np.inf, np.nan])
def test_what_is_not_finite_reaches_only_its_own_row(hexrun, odd):
    a, b = normal(400, 768), normal(768, 768)
    a[17, 40] = odd
    got, ran = multiply(hexrun, a, b)
    assert_close(got, np.float64(a) @ b)
    assert ran


def test_weights_of_few_bits_still_count_exactly(hexrun):
    a, b = np.round(normal(400, 768) * 100), np.sign(normal(768, 768))
    got, _ = multiply(hexrun, a, b)
    np.testing.assert_array_equal(got, np.float64(a) @ b)


def test_one_strong_column_does_not_hide_that_the_others_count(hexrun):
    a, b = np.round(normal(400, 768) * 100), np.sign(normal(768, 768))
    b[:, -1] = normal(768) * 1e5
    got, _ = multiply(hexrun, a, b)
    np.testing.assert_array_equal(got[:, :-1], np.float64(a) @ b[:, :-1])


def test_threads_do_not_change_the_result(hexrun):
    a, b = normal(400, 768), normal(768, 768)
    (one, _), (two, ran) = (multiply(hexrun, a, b, "--threads", count) for count in (1, 2))
    np.testing.assert_array_equal(one, two)
    assert ran


@pytest.mark.parametrize("option", [["--no-optimize"], ["--device-option", "cpu.fast_gemm=off"]])
def test_it_can_be_turned_off(hexrun, option):
    assert not multiply(hexrun, normal(400, 768), normal(768, 768), *option)[1]
