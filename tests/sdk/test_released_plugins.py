"""The released plugins, as binaries, under today's host. `./dev full released` builds them."""

import os
from pathlib import Path

import numpy as np
import pytest

from support.command import assert_close, normal
from support.devices import cpu
from support.onnx_graph import Graph

FOLDER = Path(os.environ.get("HEXRUN_RELEASED_PLUGINS", ""))
X, FILTER = normal(2, 16, 6, 6), normal(24, 16, 1, 1)
WANTED = np.maximum(np.einsum("nchw,oc->nohw", X, FILTER[:, :, 0, 0]), 0)

pytestmark = pytest.mark.skipif(
    "HEXRUN_RELEASED_PLUGINS" not in os.environ, reason="'./dev full released' runs these"
)


def layer(hexrun):
    g = Graph()
    return g.save(hexrun, g.op("Relu", g.op("Conv", g.input(X), FILTER)))


def test_they_all_load_and_run_a_model_together(hexrun):
    rows = hexrun.json("plugins", "--plugin-dir", FOLDER)["plugins"]
    loaded = {Path(row["path"]).name for row in rows if row["abi"] == "1.1"}
    assert loaded == {path.name for path in FOLDER.glob("*.so") if ".extra" not in path.name}
    assert_close(hexrun.outputs(*layer(hexrun), "--plugin-dir", FOLDER)[0], WANTED)


def test_each_backend_runs_a_layer_and_a_package_of_it(hexrun):
    backends = {path.stem.removeprefix("backend-") for path in FOLDER.glob("backend-*.so")}
    rows = hexrun.json("devices", "--plugin-dir", FOLDER)
    devices = [
        row["name"] for row in rows if row["available"] and row["name"].split(":")[0] in backends
    ]
    assert len(devices) >= 5
    for device in devices:
        options = ["--plugin", FOLDER / f"backend-{device.split(':')[0]}.so", "--device", device]
        run = layer(hexrun)
        hexrun("compile", *run[:2], *options, "--output", "m.hexrun")
        for model in ["model.onnx", "m.hexrun"]:
            (y,) = hexrun.outputs("--model", model, *run[2:], *options, "--no-fallback")
            assert_close(y, WANTED, 0.1 if device.startswith(("xpu", "fpga")) else 1e-5)


@pytest.mark.parametrize("device", ["cpu", "xpu:emu", "fpga:sim"])
def test_a_backend_conforms(hexrun, device):
    backend = (cpu()["name"] if device == "cpu" else device).split(":")[0]
    options = ["--plugin", FOLDER / f"backend-{backend}.so", "--device", device, "--count", 2]
    report = hexrun.json("conform", *options)
    assert (report["plugin"]["abi"], report["failed"]) == ("1.1", 0)
