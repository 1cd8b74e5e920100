"""`hexrun conform` on each API, and under its checker. HEXRUN_CONFORM=30 tries more cases."""

import json
import os

import pytest

from support.devices import VALIDATION, new_driver, oclgrind

COUNT = int(os.environ.get("HEXRUN_CONFORM", 1))

# Every case but the full-size layers `layer_*`, which are slow on a software driver.
SMALL = ["[!l]*", "l[!a]*", "layer_norm-*"]

# A case of each kind of shader. Each variant takes a software driver about a second to compile.
SAMPLE = ["conv-[01]", "matmul-[01]", "attention-0", "softmax-0", "layer_norm-0", "reduce_sum-0"]
SAMPLE += ["max_pool-0", "gather-0", "resize-0", "quantize-0", "add-0", "slice-0"]
SAMPLE += ["cached_attention-[01]", "block_matmul-[01]", "gated_block_mlp-0"]


def passed_operators(hexrun, gpu, cases, *options):
    """Every case must pass, and neither a driver nor a checker may print anything."""
    hexrun.timeout = 900 * COUNT
    names = [f"--case={name}" for name in cases]
    result = hexrun("conform", "--device", gpu, "--count", COUNT, "--json", *names, *options)
    assert [line for line in result.stderr.splitlines() if not line.startswith("Testing ")] == []
    assert result.stdout.startswith("{"), result.stdout[:2000]
    report = json.loads(result.stdout)
    if not cases:
        assert report["untested"] == []
    return {row["op"] for row in report["cases"] if row["result"] == "passed"}


def test_the_tiles_and_splits_of_a_large_gpu(hexrun, gpu):
    options = [f"--device-option={gpu}.{option}" for option in ("busy_groups=384", "family=rdna")]
    passed = passed_operators(hexrun, gpu, [], "--seed", 1, *options)
    assert {"conv", "conv_transpose", "matmul", "attention", "resize", "top_k", "pad"} <= passed


def test_fp16(hexrun, gpu):
    cases = SMALL if COUNT > 1 else SAMPLE
    assert {"conv", "attention"} <= passed_operators(hexrun, gpu, cases, "--precision", "fp16")


def test_the_form_without_shared_memory(hexrun, gpu):
    cases = ["conv-*", "conv_transpose-0", "matmul-[0-3]", "attention-0"]
    options = ["--device-option", f"{gpu}.family=mali"]
    assert {"conv", "matmul"} <= passed_operators(hexrun, gpu, cases, *options)


@pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_the_validation_layer_is_silent(hexrun, gpu, precision):
    """This driver has every feature, cooperative matrices among them."""
    hexrun.environment |= new_driver(gpu) | VALIDATION | {"VK_LOADER_DEBUG": "layer"}
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in hexrun("devices").stderr
    del hexrun.environment["VK_LOADER_DEBUG"]
    cases = SMALL if COUNT > 1 or precision == "fp32" else [*SAMPLE, "conv*", "quantized_*-0"]
    passed = passed_operators(hexrun, gpu, cases, "--precision", precision)
    assert {"conv", "quantized_conv", "quantized_matmul", "softmax"} <= passed


@pytest.mark.parametrize("gpu", ["opencl"], indirect=True)
def test_the_subgroups_of_opencl(hexrun, gpu):
    hexrun.environment |= new_driver(gpu)
    cases = ["softmax-*", "layer_norm-*", "reduce_max-*", "attention-0"]
    assert len(passed_operators(hexrun, gpu, cases)) == len(cases)


@pytest.mark.parametrize("gpu", ["opencl"], indirect=True)
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_oclgrind_finds_no_bad_access_and_no_race(hexrun, gpu, precision):
    """It is slow, so by default it sees few cases."""
    hexrun.environment |= oclgrind()
    assert "Oclgrind" in hexrun("devices").stdout
    few = ["conv-0", "max_pool-0", "softmax-1", "reduce_sum-0", "gather-0", "resize-0", "slice-?"]
    many = ["[!l]*-0", "l[!a]*-0", "layer_norm-0"]
    options = ["--cache-dir", "", "--precision", precision]
    assert "conv" in passed_operators(hexrun, gpu, few if COUNT == 1 else many, *options)
