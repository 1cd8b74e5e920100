"""A device that computes on integers says so, and gets no work at an explicit fp32."""

import pytest

from support.command import assert_close, normal
from support.devices import require_device
from support.onnx_graph import Graph

X, WEIGHTS = normal(2, 64), normal(64, 4)


@pytest.mark.parametrize(("device", "arithmetic"), [("xpu:emu", "int16"), ("fpga:sim", "int8")])
def test_an_integer_device(hexrun, device, arithmetic):
    require_device(device)
    g = Graph()
    options = [*g.save(hexrun, g.op("MatMul", g.input(X), WEIGHTS)), "--device", device]
    for precision in ([], ["--precision", "fp16"]):
        notices = hexrun(*options, *precision, "--no-fallback").stderr
        assert f"{device} computes in {arithmetic}" in notices
        assert "fp32" not in notices

    assert_close(hexrun.outputs(*options, "--precision", "fp32")[0], X @ WEIGHTS)
    assert device not in {row["device"] for row in hexrun.report["placement"]}
    message = hexrun.fails(4, *options, "--precision", "fp32", "--no-fallback")
    assert f"the device computes in {arithmetic}, and the precision is fp32" in message
