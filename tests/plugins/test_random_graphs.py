"""Whatever the graph, no backend and no optimisation changes its results beyond rounding.

The oracle is `ref` without optimisation. HEXRUN_RANDOM_GRAPHS sets how many graphs the CPU meets,
and each other device meets a fixed share of that number.
"""

import itertools
import os

import numpy as np
import pytest

from support.command import assert_close
from support.devices import GPUS, cpu, require_device
from support.random_graphs import RandomGraph
from support.rounding_noise import FPGA_INT8, XPU_INT16, error_norms, explained_errors

COUNT = int(os.environ.get("HEXRUN_RANDOM_GRAPHS", 150))

# A sum of K terms in fp32 is off by at most K * 2^-24 of its terms' size, whatever their order. The
# graphs' longest sums have one or two thousand terms.
FP32_TOLERANCE = 1e-4

# A twin's errors are of half a step, and real ones of 0.29 steps as a root mean square, so a device
# is typically 0.6 times as far off as a twin. The margin is for outputs of only a few elements.
NOISE_MARGIN = 3


def exact_outputs(hexrun, grown):
    """Returns the options that run the graph, and the oracle's outputs."""
    options = grown.graph.save(hexrun, *grown.outputs)
    return options, hexrun.outputs(*options, "--device", "ref", "--no-optimize")


def assert_all_close(outputs, exact):
    for got, wanted in zip(outputs, exact, strict=True):
        assert_close(got, wanted, FP32_TOLERANCE)


def assert_ran_on(hexrun, device):
    """What a device declines falls back to another, so agreeing with `ref` proves nothing alone."""
    placement = hexrun.report["placement"]
    assert any(row["device"].startswith(device) and row["nodes"] > 0 for row in placement), (
        placement
    )


def graph_with_convolution(index):
    """Every backend takes convolutions. Each index has a range of seeds to itself."""
    graphs = map(RandomGraph, itertools.count(101 * index))
    return next(filter(RandomGraph.has_convolution, graphs))


@pytest.mark.parametrize("seed", range(COUNT))
def test_the_cpu_and_the_rewrites(hexrun, seed):
    grown = RandomGraph(seed)
    options, exact = exact_outputs(hexrun, grown)
    tiny_cache = ["--device-option", f"cpu.cache_kb={1 << seed % 4}", "--threads", 1 + seed % 3]
    tiny_cache += ["--device-option", f"cpu.least_tasks={1 + seed % 5}"]
    assert_all_close(hexrun.outputs(*options, "--device", "ref"), exact)
    for way in (["--no-optimize"], [], tiny_cache):
        assert_all_close(hexrun.outputs(*options, *way), exact)
        if grown.has_convolution():
            assert_ran_on(hexrun, cpu()["name"])


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("seed", range(0, COUNT, 3))
def test_a_gpu(hexrun, gpu, seed):
    require_device(gpu)
    grown = RandomGraph(seed)
    options, exact = exact_outputs(hexrun, grown)
    # How many workgroups keep the GPU busy decides the tile sizes and split-K.
    occupancy = ["--device-option", f"{gpu}.busy_groups={4 ** (seed % 5)}"]
    assert_all_close(hexrun.outputs(*options, "--device", gpu, *occupancy), exact)
    if grown.has_convolution():
        assert_ran_on(hexrun, gpu)


@pytest.mark.parametrize(
    ("device", "arithmetic"), [("xpu:emu", XPU_INT16), ("fpga:sim", FPGA_INT8)], ids=["xpu", "fpga"]
)
@pytest.mark.parametrize("index", range(COUNT // 5))
def test_an_integer_device(hexrun, device, arithmetic, index):
    require_device(device)
    grown = graph_with_convolution(index)
    options, exact = exact_outputs(hexrun, grown)
    outputs = hexrun.outputs(*options, "--device", device)
    assert_ran_on(hexrun, device)
    explained = explained_errors(hexrun, grown, arithmetic, exact)
    for name, got, wanted, noise in zip(grown.outputs, outputs, exact, explained, strict=True):
        assert got.shape == wanted.shape, name
        sizes = error_norms(np.zeros_like(wanted), wanted)
        allowed = NOISE_MARGIN * noise + FP32_TOLERANCE * sizes
        assert (error_norms(got, wanted) <= allowed).all(), name
