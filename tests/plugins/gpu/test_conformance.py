"""`hexrun conform` on each API, and under its checker. HEXRUN_CONFORM=30 tries more cases."""

import os
from pathlib import Path

import pytest

COUNT = int(os.environ.get("HEXRUN_CONFORM", 2))
OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")


def complaints(hexrun, *options):
    """Whatever a driver or a checker printed. Every case must pass."""
    result = hexrun("conform", *options)
    assert " 0 passed" not in result.stdout
    return [line for line in result.stderr.splitlines() if not line.startswith("Testing ")]


def test_the_tiles_and_splits_of_a_large_gpu(hexrun, gpu):
    options = ["--device-option", f"{gpu}.busy_groups=384", "--seed", 1]
    report = hexrun.json("conform", "--device", gpu, "--count", COUNT, *options)
    passed = {row["op"] for row in report["cases"] if row["result"] == "passed"}
    assert {"conv", "conv_transpose", "matmul", "resize", "gather", "softmax", "pad"} <= passed
    assert report["untested"] == []


def test_fp16(hexrun, gpu):
    assert complaints(hexrun, "--device", gpu, "--count", COUNT // 2, "--precision", "fp16") == []


@pytest.mark.parametrize("gpu", ["vulkan"], indirect=True)
def test_the_validation_layer_is_silent(hexrun, gpu):
    hexrun.environment |= {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
        "VK_LOADER_DEBUG": "layer",
    }
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in hexrun("devices").stderr
    del hexrun.environment["VK_LOADER_DEBUG"]
    assert complaints(hexrun, "--device", gpu, "--count", COUNT) == []


@pytest.mark.skipif(not OCLGRIND.exists(), reason="Oclgrind is not installed")
@pytest.mark.parametrize("gpu", ["opencl"], indirect=True)
def test_oclgrind_finds_no_bad_access_and_no_race(hexrun, gpu):
    """It cannot run what its optimiser makes. It is slow, so by default it sees few cases."""
    hexrun.environment |= {
        "OCL_ICD_VENDORS": str(OCLGRIND),
        "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
        "OCLGRIND_CHECK_API": "1",
        "OCLGRIND_DATA_RACES": "1",
    }
    assert "Oclgrind" in hexrun("devices").stdout
    few = ["conv-0", "max_pool-0", "softmax-0", "reduce_sum-0", "gather-0", "resize-0", "slice-?"]
    # The first case of each kind, less the full-size layers `layer_*`, which it cannot finish.
    many = ["[!l]*-0", "l[!a]*-0", "layer_norm-0"]
    cases = [f"--case={name}" for name in (few if COUNT == 2 else many)]
    assert complaints(hexrun, "--device", gpu, "--cache-dir", "", "--count", 1, *cases) == []
