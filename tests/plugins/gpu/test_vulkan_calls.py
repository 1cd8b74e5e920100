"""What reaches the driver, as seen by a loader that spies, poses as other devices, and fails."""

import collections
import json
import subprocess

import numpy as np
import pytest

from support.command import BUILD, TEST_PLUGINS, assert_close, normal
from support.devices import VALIDATION, new_driver
from support.onnx_graph import Graph

pytestmark = pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
X, W = normal(4000, 16), normal(16, 40)
OUT_OF_MEMORY, LOST, UNKNOWN = -2, -4, -13
DEVICES = ["poor", "discrete", "integrated", "v3dv"]
BARRIER = "vkCmdPipelineBarrier between shaders"


@pytest.fixture(autouse=True)
def spy(hexrun, gpu):
    """Puts the spy in the loader's place. Returns the environment, through which it is steered."""
    loader = subprocess.check_output(["cc", "-print-file-name=libvulkan.so.1"], text=True).strip()
    hexrun.environment |= {
        "LD_LIBRARY_PATH": str(TEST_PLUGINS / "vulkan"),
        "SPY_LOADER": loader,
        "SPY_DEVICE": "poor",
        "SPY_FAIL": "",
    }
    return hexrun.environment


@pytest.fixture
def validated(spy):
    """The spy over the newer lavapipe, whose layer also finds hazards between submissions."""
    driver = new_driver("vulkan")
    libraries = driver.pop("LD_LIBRARY_PATH")
    spy |= driver | VALIDATION | {"SPY_LOADER": f"{libraries}/libvulkan.so.1"}
    spy["LD_LIBRARY_PATH"] += f":{libraries}"
    return spy


def assert_valid(result):
    assert "Validation" not in result.stdout + result.stderr


def on_vulkan(hexrun, graph, *outputs):
    return [*graph.save(hexrun, *outputs), "--device", "vulkan"]


@pytest.fixture
def model(hexrun):
    g = Graph()
    return on_vulkan(hexrun, g, g.op("Softmax", g.op("MatMul", g.op("Relu", g.input(X)), W)))


def assert_right(hexrun, model):
    powers = np.exp(np.maximum(X, 0).astype(np.float64) @ W)
    assert_close(hexrun.outputs(*model)[0], powers / powers.sum(1, keepdims=True))


def trace(hexrun, *arguments, code=0):
    """The calls in order, each with its details, as in "vkQueueSubmit to 0.0"."""
    lines = hexrun(*arguments, code=code).stderr.splitlines()
    return [line.removeprefix("spy ") for line in lines if line.startswith("spy ")]


def calls(hexrun, *arguments):
    return collections.Counter(trace(hexrun, *arguments))


def warm_calls(hexrun, model):
    """The calls of one run after the first."""
    few, many = (calls(hexrun, "bench", *model, "--runs", runs) for runs in (1, 2))
    return many - few


def allocations(lines):
    """The memory type and the size of each attempt to allocate."""
    prefix = "vkAllocateMemory of type "
    details = (line.removeprefix(prefix) for line in lines if line.startswith(prefix))
    return [tuple(map(int, pair.split(": "))) for pair in details]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("more", [[], ["--profile"]])
def test_each_device_is_right(hexrun, spy, model, device, more):
    spy["SPY_DEVICE"] = device
    assert_right(hexrun, [*model, "--no-fallback", *more])


@pytest.mark.parametrize("device", DEVICES)
def test_sessions_break_no_rule_on_any_device(validated, device):
    """The cases of session_test.cpp keep outputs on the device, and make requests overlap."""
    command = [BUILD / "tests" / "gpu_session_test", "--gtest_filter=*/0"]
    environment = validated | {"SPY_DEVICE": device}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout
    assert "spy vkQueueSubmit" in result.stderr
    assert_valid(result)


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_v3dv_runs_the_operators_with_only_what_it_has(hexrun, validated, precision):
    validated["SPY_DEVICE"] = "v3dv"
    operators = ["conv", "matmul", "softmax", "layer_norm", "reduce_sum", "max_pool", "gather"]
    options = [f"--case={name}-[01]" for name in operators] + ["--precision", precision]
    result = hexrun("conform", "--device", "vulkan", "--count", 2, "--json", *options)
    assert_valid(result)
    report = json.loads(result.stdout)
    assert {row["op"] for row in report["cases"] if row["result"] == "passed"} == set(operators)


# Memory and queues


@pytest.mark.parametrize("device", ["poor", "v3dv"])
def test_unified_memory_needs_no_copy_and_a_warm_run_is_one_submission(hexrun, spy, model, device):
    spy["SPY_DEVICE"] = device
    assert "vkCmdCopyBuffer" not in calls(hexrun, *model)
    assert warm_calls(hexrun, model) == {"vkQueueSubmit to 0.0": 1, "vkWaitForFences": 1}


def test_memory_that_the_host_does_not_cache_is_read_through_a_copy(hexrun, spy, model):
    spy["SPY_DEVICE"] = "integrated"
    assert warm_calls(hexrun, model)["vkCmdCopyBuffer"] == 1


def test_a_warm_run_on_a_card_copies_only_its_input_and_its_output(hexrun, spy, model):
    """The family 3 is the one that only computes."""
    spy["SPY_DEVICE"] = "discrete"
    assert warm_calls(hexrun, model) == {
        "vkQueueSubmit to 3.0": 1,
        "vkCmdCopyBuffer": 2,
        "vkWaitForFences": 1,
    }


def test_a_full_heap_is_passed_over(hexrun, spy, model):
    """The types 0 and 1 are local, and 3 is the one that the host caches."""
    spy["SPY_DEVICE"] = "discrete"
    assert [kind for kind, _ in allocations(trace(hexrun, *model))] == [0, 1, 3] * 2


@pytest.mark.parametrize(
    ("device", "queues"), [("discrete", ["2.0", "3.0", "2.0"]), ("integrated", ["0.0", "0.1"])]
)
def test_large_copies_have_a_queue_of_their_own(hexrun, validated, device, queues):
    validated["SPY_DEVICE"] = device
    x = normal(512, 1024)
    g = Graph()
    options = on_vulkan(hexrun, g, g.op("Neg", g.input(x)))
    assert_close(hexrun.outputs(*options)[0], -x)
    assert_valid(hexrun("bench", *options, "--runs", 2))
    lines = trace(hexrun, *options)
    assert [line.split()[-1] for line in lines if line.startswith("vkQueueSubmit")] == queues


def test_weights_go_up_in_a_few_batches_of_bounded_size(hexrun, spy):
    """Forty weights of 1 MiB make three batches."""
    spy["SPY_DEVICE"] = "discrete"
    tables = [normal(1024, 256, seed=seed) for seed in range(40)]
    rows = np.int64([0, 1023])
    g = Graph()
    indices = g.input(rows)
    options = on_vulkan(hexrun, g, *(g.op("Gather", table, indices) for table in tables))
    for got, table in zip(hexrun.outputs(*options), tables, strict=True):
        assert_close(got, table[rows])
    lines = trace(hexrun, *options)
    assert lines.count("vkQueueSubmit to 2.0") == 3
    assert max(size for kind, size in allocations(lines) if kind == 3) == 16 << 20


def test_a_new_shape_compiles_nothing_and_a_smaller_one_allocates_nothing(hexrun, model):
    options = ["bench", *model[:2], *model[-2:], "--runs", 3, "--shape", "x0=4000x16"]
    more = calls(hexrun, *options, "--shape", "x0=1x16", "--shape", "x0=70x16")
    assert set(more - calls(hexrun, *options)) <= {
        "vkCmdDispatch", "vkAllocateDescriptorSets", BARRIER,
    }  # fmt: skip


def test_a_transformers_new_lengths_compile_nothing(hexrun):
    """The mask is cut from a constant, and its rows are whole vec4s only at some lengths."""
    g = Graph()
    x = g.input(normal(1, 8, 32))
    length = g.op("Slice", g.op("Shape", x), np.int64([1]), np.int64([2]))
    ends = g.op("Concat", length, length, axis=0)
    mask = g.op("Slice", normal(64, 64), np.int64([0, 0]), ends)
    q = g.op("MatMul", x, normal(32, 32))
    scores = g.op("Add", g.op("MatMul", q, g.op("Transpose", q, perm=[0, 2, 1])), mask)
    y = g.op("MatMul", g.op("Softmax", scores, axis=-1), q)
    options = on_vulkan(hexrun, g, y, g.op("Exp", mask))
    options = ["bench", *options[:2], *options[-2:], "--runs", 3, "--shape", "x0=1x8x32"]
    more = calls(hexrun, *options, "--shape", "x0=1x9x32", "--shape", "x0=3x61x32")
    assert (
        more["vkCreateComputePipelines"] == calls(hexrun, *options)["vkCreateComputePipelines"] > 0
    )


# Barriers and submissions


def test_only_a_dispatch_that_depends_on_another_waits(hexrun):
    g = Graph()
    x = g.input(normal(8, 64))
    apart = calls(hexrun, *on_vulkan(hexrun, g, g.op("Neg", x), g.op("Abs", x), g.op("Exp", x)))
    assert (apart["vkCmdDispatch"], apart[BARRIER]) == (3, 0)
    g = Graph()
    chain = g.op("Softmax", g.op("Softmax", g.op("Softmax", g.input(normal(8, 64)))))
    in_turn = calls(hexrun, *on_vulkan(hexrun, g, chain))
    assert (in_turn["vkCmdDispatch"], in_turn[BARRIER]) == (3, 2)


def test_the_layer_would_notice_a_missing_barrier(hexrun, validated, model):
    assert_valid(hexrun(*model))
    validated["SPY_FAIL"] = f"vkCmdPipelineBarrier 1 {UNKNOWN}"
    assert "SYNC-HAZARD-READ-AFTER-WRITE" in hexrun(*model).stdout


@pytest.fixture
def long_work(hexrun):
    g = Graph()
    pooled = g.op("Softmax", g.op("AveragePool", g.input(normal(1, 4, 12000)), kernel_shape=[4000]))
    return [*on_vulkan(hexrun, g, pooled), "--device-option", "vulkan.busy_groups=1"]


def test_long_work_is_cut_and_each_piece_is_queued_before_the_last_ends(hexrun, long_work):
    letters = {"vkQueueSubmit to 0.0": "s", "vkWaitForFences": "w"}
    order = "".join(letters.get(line, "") for line in trace(hexrun, *long_work))
    assert order.count("s") > 2
    assert order == "s" + "sw" * (order.count("s") - 1) + "w"


@pytest.mark.parametrize("more", [[], ["--profile"]])
def test_pieces_break_no_rule(hexrun, validated, long_work, more):
    validated["SPY_DEVICE"] = "discrete"
    assert_valid(hexrun(*long_work, *more))


def test_a_failure_between_pieces_waits_for_those_in_flight(hexrun, spy, long_work):
    spy["SPY_FAIL"] = f"vkQueueSubmit 3 {OUT_OF_MEMORY}"
    lines = trace(hexrun, *long_work, code=5)
    assert lines[-2:] == ["vkQueueSubmit to 0.0", "vkWaitForFences"]


# Failures


@pytest.mark.parametrize(
    ("function", "first", "result", "words"),
    [
        ("vkQueueSubmit", 1, LOST, "the device was lost"),
        ("vkQueueSubmit", 2, LOST, "the device was lost"),
        ("vkWaitForFences", 2, LOST, "the device was lost"),
        ("vkAllocateDescriptorSets", 2, OUT_OF_MEMORY, "out of memory"),
        ("vkCreateComputePipelines", 1, OUT_OF_MEMORY, "out of memory"),
        *[("vkAllocateMemory", n, OUT_OF_MEMORY, "out of memory") for n in (2, 3, 5, 6)],
    ],
)
def test_a_failing_device_is_an_error(hexrun, spy, model, function, first, result, words):
    spy |= {"SPY_DEVICE": "discrete", "SPY_FAIL": f"{function} {first} {result}"}
    assert words in hexrun(*model, code=5).stderr


@pytest.mark.parametrize(("first_failure", "stays"), [(3, False), (4, False), (99, True)])
def test_a_refused_request_needs_no_memory_on_the_device(hexrun, spy, first_failure, stays):
    """The second product is beyond a binding. The first then needs new weights and an arena."""
    spy["SPY_FAIL"] = f"vkAllocateMemory {first_failure} {OUT_OF_MEMORY}"
    g = Graph()
    on_cpu = g.op("Neg", g.op("Cast", g.op("MatMul", g.input(X), W), to=11))
    y = g.op("MatMul", g.op("Cast", on_cpu, to=1), normal(40, 80))
    assert_close(hexrun.outputs(*on_vulkan(hexrun, g, y))[0], -X @ W @ normal(40, 80))
    assert ("vulkan:0" in [row["device"] for row in hexrun.report["placement"]]) == stays


def test_a_tensor_beyond_a_binding_goes_to_the_next_device(hexrun, model):
    assert "1048576" in hexrun(*model[:2], *model[-2:], "--shape", "x0=7000x16").stderr


def test_an_arena_beyond_an_allocation_goes_to_the_next_device(hexrun):
    """Each tensor just fits a binding, and the device allocates eight times as much at once."""
    x = normal(256, 1024)
    g = Graph()
    first = g.input(x)
    options = on_vulkan(hexrun, g, *(g.op("Mul", first, np.float32(n)) for n in range(2, 12)))
    assert "allocates at most 8388608" in hexrun(*options).stderr
    assert_close(hexrun.outputs(*options)[-1], 11 * x)


def test_another_tile_takes_the_place_of_one_that_the_driver_refuses(hexrun, spy):
    g = Graph()
    options = [*on_vulkan(hexrun, g, g.op("MatMul", g.input(X), W)), "--no-fallback"]
    options += ["--threads", 1]
    spy["SPY_FAIL"] = f"vkCreateComputePipelines 1 {UNKNOWN} 1"
    assert hexrun(*options).stderr.count("another shader takes its place") == 1
    assert_close(hexrun.outputs(*options)[0], X.astype(np.float64) @ W)


def test_a_partition_whose_shaders_are_all_refused_goes_to_the_next_device(hexrun, spy, model):
    spy["SPY_FAIL"] = f"vkCreateComputePipelines 1 {UNKNOWN}"
    assert "cannot compile the shader" in hexrun(*model).stderr
    assert_right(hexrun, model)
    assert "cannot compile the shader" in hexrun(*model, "--no-fallback", code=4).stderr


# Tuning


@pytest.fixture
def product(hexrun, spy):
    spy["SPY_DEVICE"] = "integrated"
    g = Graph()
    y = g.op("MatMul", g.input(normal(96, 64)), normal(64, 80))
    return [*on_vulkan(hexrun, g, y), "--cache-dir", "kept"]


def kernels(hexrun, *options):
    return [row["kernel"] for row in hexrun.json("run", *options, "--profile")["profile"]]


def test_later_runs_use_the_winner_until_it_is_tuned_away(hexrun, spy, product):
    untuned = kernels(hexrun, *product)
    spy["SPY_FAST_LIST"] = "2"
    (layer,) = hexrun.json("tune", *product)["layers"]
    assert layer["best"]["kernel"] != layer["default"]["kernel"]
    assert kernels(hexrun, *product) != untuned
    assert kernels(hexrun, *product, "--device-option", "vulkan.busy_groups=33") == untuned

    spy["SPY_FAST_LIST"] = "0"
    (again,) = hexrun.json("tune", *product)["layers"]
    assert again["best"] == again["default"] == layer["default"]
    assert kernels(hexrun, *product) == untuned


def test_a_device_with_no_clock_cannot_be_tuned(hexrun, spy, product):
    spy["SPY_DEVICE"] = "poor"
    assert "has no clock" in hexrun("tune", *product, code=4).stderr
