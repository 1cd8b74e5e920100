"""What the two APIs share: whole networks, fusion, fp16, the cache, and missing drivers."""

import json
import resource

import numpy as np
import pytest

from support.command import assert_close, normal
from support.devices import cpu, oclgrind
from support.long_sums import LONG_SUMS, spread
from support.onnx_graph import Graph

X, W, B = normal(2, 8, 6, 5), normal(12, 8, 1, 1), normal(12)
CONVOLVED = np.einsum("nchw,oc->nohw", X.astype(np.float64), W[:, :, 0, 0]) + B[:, None, None]


@pytest.fixture
def block(hexrun):
    """Two branches that are concatenated, and then averaged."""
    g = Graph()
    x = g.input(X)
    parts = [g.op("Relu", g.op("Conv", x, W, B)), g.op("Neg", g.op("Conv", x, -W, -B))]
    return g.save(hexrun, g.op("GlobalAveragePool", g.op("Concat", *parts, axis=1)))


AVERAGES = np.concatenate([np.maximum(CONVOLVED, 0), CONVOLVED], 1).mean((2, 3), keepdims=True)


def test_activations_are_fused_and_a_concatenation_is_written_in_place(hexrun, gpu, block):
    (got,) = hexrun.outputs(*block, "--device", gpu, "--no-fallback", "--profile")
    assert_close(got, AVERAGES)
    assert [row["partitions"] for row in hexrun.report["placement"]] == [1]
    kernels = [row["kernel"].split("_")[0] for row in hexrun.report["profile"]]
    assert [name for name in kernels if name != "elementwise"] == [
        "upload", "gemm", "gemm", "reduce", "download",
    ]  # fmt: skip
    assert all(row["ms"] > 0 for row in hexrun.report["profile"] if row["nodes"])


def test_fp16_is_stored_but_sums_are_kept_in_fp32(hexrun, gpu):
    """An fp16 sum of ones would stick at 2048. The weights round from 1 + 2^-12 to 1."""
    g = Graph()
    weights = np.full((4001, 4), 1 + 2**-12, np.float32)
    options = g.save(hexrun, g.op("MatMul", g.input(np.ones((1, 4001), np.float32)), weights))
    (got,) = hexrun.outputs(*options, "--device", gpu, "--precision", "fp16")
    assert got.tolist() == [[4001] * 4]


def test_a_huge_mask_stays_finite_in_fp16(hexrun, gpu):
    g = Graph()
    masked = g.op("Mul", g.input(np.ones((1, 4), np.float32)), np.float32(-3e38))
    options = g.save(hexrun, g.op("Softmax", masked))
    (got,) = hexrun.outputs(*options, "--device", gpu, "--precision", "fp16")
    assert got.tolist() == [[0.25] * 4]


def test_an_index_out_of_range_names_its_node(hexrun, gpu):
    g = Graph()
    indices = np.zeros(1000, np.int64)
    indices[700] = 2**32 + 1
    options = g.save(hexrun, g.op("Gather", normal(5, 4), g.input(indices)))
    said = hexrun.fails(3, *options, "--device", gpu, "--no-fallback")
    assert "node 'gather0': the index 4294967297 is out of range for an axis of 5" in said


def test_a_damaged_cache_entry_is_a_miss(hexrun, gpu, tmp_path):
    """PoCL keeps its own cache, so OpenCL runs on Oclgrind here."""
    if gpu == "opencl":
        hexrun.environment |= oclgrind()
    g = Graph()
    options = [*g.save(hexrun, g.op("Neg", g.input(X))), "--device", gpu, "--cache-dir", "kept"]
    hexrun(*options)
    (entry,) = (tmp_path / "kept").iterdir()
    written = entry.stat().st_ino
    hexrun(*options)
    assert entry.stat().st_ino == written
    for damage in (lambda good: good[:-1], lambda good: good[:-1] + bytes([good[-1] ^ 1])):
        entry.write_bytes(damaged := damage(entry.read_bytes()))
        assert_close(hexrun.outputs(*options)[0], -X)
        assert entry.read_bytes() != damaged
    assert "cannot write to the cache" in hexrun(*options[:-1], "model.onnx/below").stderr


def test_no_driver_is_an_error(hexrun, gpu, block):
    hexrun.environment |= {"VK_ICD_FILENAMES": "/none.json", "OCL_ICD_VENDORS": "/none.icd"}
    assert "is not available: no " in hexrun.fails(5, *block, "--device", gpu)
    assert "is not available: no " in hexrun.fails(5, "conform", "--device", gpu)
    assert_close(hexrun.outputs(*block, "--device", "auto")[0], AVERAGES)


def test_a_missing_loader_matters_only_to_those_who_ask_for_its_device(
    hexrun, gpu, block, tmp_path
):
    """An empty file in the loader's place makes `dlopen` fail, as a missing one does."""
    loader = {"vulkan": "libvulkan.so.1", "opencl": "libOpenCL.so.1"}[gpu]
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / loader).touch()
    hexrun.environment["LD_LIBRARY_PATH"] = str(tmp_path / "lib")
    assert hexrun(*block).stderr == ""
    (row,) = (row for row in hexrun.json("devices") if row["name"].startswith(gpu))
    assert not row["available"]
    assert row["reason"].startswith("no driver is installed: ")
    assert loader in row["reason"]
    assert loader in hexrun.fails(5, *block, "--device", gpu)


def test_a_tensor_beyond_the_device_is_an_error_only_with_no_fallback(hexrun, gpu):
    g = Graph()
    column, row = (g.input(np.ones(shape, np.float32)) for shape in [(2**15, 1), (1, 2**15)])
    options = [*g.save(hexrun, g.op("ReduceMax", g.op("Add", column, row))), "--no-fallback"]
    assert "the device binds at most" in hexrun.fails(4, *options, "--device", gpu)


def test_a_trace_has_a_lane_for_each_device(hexrun, gpu, tmp_path):
    g = Graph()
    options = g.save(hexrun, g.op("Sin", g.op("Cast", g.op("Conv", g.input(X), W, B), to=11)))
    assert "profile" not in hexrun.json("run", *options, "--device", gpu, "--trace", "t.json")
    events = json.loads((tmp_path / "t.json").read_bytes())["traceEvents"]
    lanes = {event["args"]["name"]: event["tid"] for event in events if event["ph"] == "M"}
    devices = {lane for lane in lanes if not lane.startswith(("queue of", "copies from"))}
    assert devices == {f"{gpu}:0", cpu()["name"]}
    starts = {
        name: [event["ts"] for event in events if event["ph"] == "X" and event["tid"] == lane]
        for name, lane in lanes.items()
    }
    assert max(starts[f"{gpu}:0"]) < min(starts[cpu()["name"]])


@pytest.mark.parametrize("make", LONG_SUMS)
def test_a_long_sum_does_not_drift(hexrun, gpu, make):
    g = Graph()
    y, wanted = make(g)
    (got,) = hexrun.outputs(*g.save(hexrun, y), "--device", gpu, "--no-fallback")
    assert_close(got, wanted, 5e-5)


@pytest.mark.parametrize("more", [[], ["--profile"]])
def test_long_work_is_right_in_several_submissions(hexrun, gpu, more):
    x = normal(1, 4, 3000)
    g = Graph()
    options = g.save(hexrun, g.op("Neg", g.op("AveragePool", g.input(x), kernel_shape=[2000])))
    more = [*more, "--device-option", f"{gpu}.busy_groups=1", "--timeout", 600]
    (got,) = hexrun.outputs(*options, "--device", gpu, "--no-fallback", *more)
    assert_close(got, -np.lib.stride_tricks.sliding_window_view(np.float64(x), 2000, 2).mean(3))


def test_a_deadline_ends_a_long_shader(hexrun, gpu):
    """It would take minutes on a software driver, and is killed after 60 s of the CPU's time."""
    g = Graph()
    x = spread(g, np.ones((1, 1, 1), np.float32), 1, 1, 20_000_000)
    options = g.save(hexrun, g.op("AveragePool", x, kernel_shape=[16_000]))
    hexrun.limits = {resource.RLIMIT_CPU: 60}
    assert "time limit" in hexrun.fails(5, *options, "--device", gpu, "--timeout", 0.3)


def test_the_table_of_a_resize_counts_against_the_limit(hexrun, gpu):
    """The result takes 8 MB, and the table 72."""
    g = Graph()
    y = g.op("Resize", g.input(normal(1, 1, 9)), "", "", np.int64([1, 1, 2_000_000]), mode="cubic")
    options = [*g.save(hexrun, y), "--device", gpu, "--no-fallback"]
    assert "memory" in hexrun.fails(5, *options, "--memory-limit-mb", 50)


def test_a_wrong_option(hexrun, gpu, block):
    option = ["--device-option", f"{gpu}.busy_groups=many"]
    assert "must be from 1" in hexrun.fails(2, *block, "--device", gpu, *option)


def test_whole_powers_and_quotients_are_exact(hexrun, gpu):
    bases, exponents = np.float32([10, 5, 7, 2, -3, 0]), np.float32([2, 3, 2, 31, 5, 4])
    numbers = np.arange(1, 200, dtype=np.float32)
    g = Graph()
    powers = g.op("Pow", g.input(bases), g.input(exponents))
    quotients = g.op("Div", g.input(7 * numbers), g.input(numbers))
    got = hexrun.outputs(*g.save(hexrun, powers, quotients), "--device", gpu, "--no-fallback")
    assert got[0].tolist() == [100, 125, 49, 2**31, -243, 0]
    assert (got[1] == 7).all()
