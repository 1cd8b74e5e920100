"""What reaches the driver, as seen by a loader that spies, and that makes the device fail."""

import collections
import subprocess

import numpy as np
import pytest

from support.command import TEST_PLUGINS, assert_close, normal
from support.onnx_graph import Graph

pytestmark = pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
X, W = normal(4000, 16), normal(16, 40)
OUT_OF_MEMORY, LOST, UNKNOWN = -2, -4, -13


@pytest.fixture
def model(hexrun, gpu):
    loader = subprocess.check_output(["cc", "-print-file-name=libvulkan.so.1"], text=True).strip()
    hexrun.environment |= {
        "LD_LIBRARY_PATH": str(TEST_PLUGINS / "vulkan"),
        "SPY_LOADER": loader,
        "SPY_FAIL": "",
    }
    g = Graph()
    scores = g.op("MatMul", g.op("Relu", g.input(X)), W)
    return [*g.save(hexrun, g.op("Softmax", scores)), "--device", gpu]


def calls(hexrun, *arguments):
    lines = hexrun(*arguments).stderr.splitlines()
    return collections.Counter(line[4:] for line in lines if line.startswith("spy "))


def assert_right(hexrun, model):
    powers = np.exp(np.maximum(X, 0).astype(np.float64) @ W)
    assert_close(hexrun.outputs(*model)[0], powers / powers.sum(1, keepdims=True))


def test_small_dispatches_and_memory_that_is_not_coherent(hexrun, model):
    assert_right(hexrun, model)


def test_a_warm_run_is_one_submission_and_nothing_else(hexrun, model):
    few, many = (calls(hexrun, "bench", *model, "--runs", runs) for runs in (1, 6))
    assert many - few == {"vkQueueSubmit": 5}


def test_a_new_shape_compiles_nothing_and_a_smaller_one_allocates_nothing(hexrun, model):
    options = ["bench", *model[:2], *model[-2:], "--runs", 3, "--shape", "x0=4000x16"]
    more = calls(hexrun, *options, "--shape", "x0=1x16", "--shape", "x0=70x16")
    assert set(more - calls(hexrun, *options)) == {"vkCmdDispatch", "vkAllocateDescriptorSets"}


@pytest.mark.parametrize(
    ("function", "first", "result", "words"),
    [
        ("vkQueueSubmit", 1, LOST, "the device was lost"),
        ("vkQueueSubmit", 2, LOST, "the device was lost"),
        ("vkAllocateDescriptorSets", 2, OUT_OF_MEMORY, "out of memory"),
        *[("vkAllocateMemory", n, OUT_OF_MEMORY, "out of memory") for n in (1, 2, 3, 4)],
    ],
)
def test_a_failing_device_is_an_error(hexrun, model, function, first, result, words):
    hexrun.environment["SPY_FAIL"] = f"{function} {first} {result}"
    assert words in hexrun(*model, code=5).stderr


def test_a_tensor_beyond_a_binding_is_an_error(hexrun, model):
    result = hexrun(*model[:2], *model[-2:], "--shape", "x0=7000x16", code=5)
    assert "binds at most 1048576" in result.stderr


def test_a_shader_that_the_driver_refuses_falls_back(hexrun, model):
    hexrun.environment["SPY_FAIL"] = f"vkCreateComputePipelines 2 {UNKNOWN}"
    assert "nodes fall back to " in hexrun(*model).stderr
    assert_right(hexrun, model)
    assert "cannot compile the shader" in hexrun(*model, "--no-fallback", code=4).stderr
