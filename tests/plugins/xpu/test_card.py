"""The card engine, against doubles of the vendor's libraries that share our reading of them."""

import numpy as np
import pytest

from support.command import TEST_PLUGINS, assert_close, normal
from support.onnx_graph import Graph

DOUBLES = TEST_PLUGINS / "xpu"
CARD = ["--device", "xpu:0"]
WRONG = 99
AFTER_THE_SELF_TEST = 40


def install(hexrun, operators="later", runtime="libxpurt.so.1", **settings):
    folder = hexrun.folder / "vendor"
    folder.mkdir()
    (folder / runtime).symlink_to(DOUBLES / "libxpurt.so.1")
    (folder / "libxpuapi.so").symlink_to(DOUBLES / f"{operators}.so")
    hexrun.environment |= {"LD_LIBRARY_PATH": str(folder), **settings}


@pytest.fixture
def model(hexrun):
    """It makes every device call. Its first output comes of exact steps alone."""
    g = Graph()
    x = g.op("Relu", g.op("Conv", g.input(normal(2, 3, 9, 8)), normal(8, 3, 3, 2), normal(8)))
    x = g.op("Add", g.op("Conv", x, normal(8, 4, 3, 3), pads=[1] * 4, group=2), x)
    x = g.op("MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
    exact = g.op("Add", g.op("ConvTranspose", x, normal(8, 9, 3, 3), strides=[2, 2]), normal(7))
    x = g.op("Flatten", g.op("GlobalAveragePool", exact))
    x = g.op("Tanh", g.op("Gemm", x, normal(9, 5) / 99, normal(5)))
    return g.save(hexrun, exact, g.op("Softmax", x))


def reasons(hexrun, model):
    """Why nodes left the card, by operator. The results must still be right."""
    hexrun("verify", *model, *CARD)
    nodes = hexrun.json("explain", *model, *CARD)["nodes"]
    return {row["op"]: row["reason"] for row in nodes if "declined" in row["reason"]}


@pytest.mark.parametrize("operators", ["older", "later"])
def test_each_set_of_signatures_agrees_with_the_emulator(hexrun, model, operators):
    install(hexrun, operators, XPU_CARDS="2")
    emulated = hexrun.outputs(*model, "--device", "xpu:emu")
    (notice,) = hexrun(*model, "--device", "xpu", "--no-fallback").stderr.splitlines()
    assert "xpu:0 computes in int16" in notice
    got = hexrun.outputs(*model, "--device", "xpu:1", "--no-fallback")
    assert [(row["device"], row["emulated"]) for row in hexrun.report["placement"]] == [
        ("xpu:1", False)
    ]
    np.testing.assert_array_equal(got[0], emulated[0])
    assert_close(got[1], emulated[1])
    hexrun("bench", *model, *CARD, "--requests", 3, "--runs", 9)
    assert "Kunlunxin R300" in hexrun("devices").stdout


def test_it_conforms(hexrun):
    install(hexrun)
    assert hexrun.json("conform", *CARD, "--count", 2)["passed"] > 0


def test_with_no_library_it_says_where_it_looked(hexrun, model):
    hexrun.environment["LD_LIBRARY_PATH"] = "/nowhere"
    message = hexrun.fails(5, *model, *CARD)
    assert all(word in message for word in ["/nowhere", "libxpurt.so.1", "xpu:emu"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"XPU_CARDS": "0"}, "found no card: libxpurt reports none"),
        ({"XPU_FAULT": "xpu_device_count 1 -13"}, "Permission denied"),
        ({"XPU_FAULT": "xpu_memcpy 1 1"}, "came back changed"),
        ({"XPU_FAULT": "xpu_malloc 1 705"}, "the card is out of memory"),
        ({"XPU_VERSION": "5"}, "xpu.xre5=1"),
    ],
)
def test_a_card_that_cannot_be_opened(hexrun, model, settings, words):
    install(hexrun, **settings)
    assert words in hexrun.fails(5, *model, *CARD)


def test_the_newest_runtime_at_the_users_risk(hexrun, model):
    install(hexrun, runtime="libxpurt.so.2")
    assert "XRE 5" in hexrun.fails(5, *model, *CARD)
    hexrun(*model, *CARD, "--no-fallback", "--device-option", "xpu.xre5=1")


def test_the_vendors_simulator_is_reported(hexrun, model):
    install(hexrun, XPU_SIMULATOR_MODE="1")
    assert "XPU_SIMULATOR_MODE is set" in hexrun(*model, *CARD).stderr
    assert hexrun.json("run", *model, *CARD)["placement"][0]["emulated"]


def test_a_missing_symbol_is_not_offered(hexrun, model):
    install(hexrun, "lacking")
    assert "does not offer softmax" in hexrun(*model, *CARD).stderr
    assert "softmax" in reasons(hexrun, model)


@pytest.mark.parametrize(
    ("fault", "op", "words"),
    [
        (f"conv2d_fusion 1 {WRONG}", "conv", "differ from the emulator's"),
        (f"fc_fusion 1 {WRONG}", "matmul", "differ from the emulator's"),
        (f"max_pool2d 1 {WRONG}", "max_pool", "differ from the emulator's"),
        (f"avg_pool2d 1 {WRONG}", "reduce_mean", "differ from the emulator's"),
        (f"broadcast_add 1 {WRONG}", "add", "differ from the emulator's"),
        (f"softmax 1 {WRONG}", "softmax", "differ from the emulator's"),
        ("activation3 1 1", "tanh", "activation 3"),
        ("fc_fusion 1 1", "matmul", "an argument is invalid"),
    ],
)
def test_what_fails_the_self_test_is_not_offered(hexrun, model, fault, op, words):
    install(hexrun, XPU_FAULT=fault)
    assert words in reasons(hexrun, model)[op]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (f"xpu_wait {AFTER_THE_SELF_TEST} -714", "a kernel faulted"),
        (f"conv2d_fusion {AFTER_THE_SELF_TEST} 3", "too little workspace"),
        (f"xpu_memcpy {10 * AFTER_THE_SELF_TEST} 719", "the card is too hot"),
    ],
)
def test_a_fault_in_a_run_is_an_error(hexrun, model, fault, words):
    install(hexrun, XPU_FAULT=fault)
    assert words in hexrun.fails(5, "bench", *model, *CARD, "--runs", 50, "--requests", 2)
