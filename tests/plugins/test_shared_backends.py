"""Real backends that share a model give what NumPy does, and so what each does alone."""

import asyncio

import pytest

from support.cards import layers
from support.command import assert_close, normal
from support.devices import require_device
from support.onnx_graph import Graph
from support.package import session_of


@pytest.mark.parametrize(("devices", "tolerance"), [("vulkan+opencl", 1e-5), ("xpu:emu+cpu", 2e-3)])
def test_a_stream_of_requests_and_a_split_batch(tmp_path, devices, tolerance):
    for device in devices.split("+"):
        require_device(device)
    g, x = Graph(), normal(24, 32)
    y, wanted = layers(g, g.input(x), x, ["Relu", "Tanh"], 32)
    session = session_of(tmp_path, g, y, device=devices)

    def runs():
        return [share["runs"] for share in session.explain()["shares"]]

    assert_close(session.run({"x0": x})[y], wanted, tolerance)
    assert runs() == [1, 1]

    async def stream():
        return await asyncio.gather(*(session.run_async({"x0": row[None]}) for row in x))

    for outputs, row in zip(asyncio.run(stream()), wanted, strict=True):
        assert_close(outputs[y][0], row, tolerance)
    assert sum(runs()) == 2 + len(x) and min(runs()) > 1
