"""Measures what the Python package and the server add to a run."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import numpy as np
import onnx.parser
import tritonclient.http as triton

import hexrun

COMMAND = [sys.executable, "-m", "hexrun"]
TINY = """<ir_version: 8, opset_import: ["" : 18]>
tiny (float[1, 8] x) => (float[1, 8] y) { y = Relu(x) }"""


def python_overhead(rounds: int = 5, runs: int = 20_000) -> None:
    """Beside `hexrun bench`, which times the C API, on a model that does next to nothing."""
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        onnx.save(onnx.parser.parse_model(TINY), file.name)
        session = hexrun.Session(file.name)
        feed = {"x": np.ones((1, 8), np.float32)}
        bench = [*COMMAND, "bench", "--model", file.name, "--runs", str(runs), "--json"]
        ours, native = [], []
        for _ in range(rounds):
            start = time.perf_counter()
            for _ in range(runs):
                session.run(feed)
            ours.append((time.perf_counter() - start) / runs * 1e6)
            report = json.loads(subprocess.check_output(bench, stderr=subprocess.DEVNULL))
            native.append(report["latency_ms"]["median"] * 1e3)
    python, c = statistics.median(ours), statistics.median(native)
    print(f"Python: {python:.1f} us a call, of which {python - c:.1f} us are over the C API's")


def seconds_so_far(address: str) -> np.ndarray:
    with urllib.request.urlopen(f"http://{address}/metrics") as response:
        metrics = response.read().decode()
    sums = dict(re.findall(r"^hexrun_(\w+)_seconds_sum\S* (\S+)", metrics, re.MULTILINE))
    return np.array([float(sums["request"]), float(sums["run"])])


def server_overhead(model: Path, runs: int = 500) -> None:
    """The same requests, timed by tritonclient and by the server's own metrics."""
    serve = [*COMMAND, "serve", "--model", str(model), "--port", "0"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            address = next(line for line in server.stderr if "http://" in line).split("//")[1]
            client = triton.InferenceServerClient(address.strip())
            name = client.get_model_repository_index()[0]["name"]
            port = client.get_model_metadata(name)["inputs"][0]
            array = np.ones(np.abs(port["shape"]), np.float32)
            given = triton.InferInput(port["name"], array.shape, "FP32").set_data_from_numpy(array)
            for _ in range(20):
                client.infer(name, [given])
            before, start = seconds_so_far(address.strip()), time.perf_counter()
            for _ in range(runs):
                client.infer(name, [given])
            trip = (time.perf_counter() - start) / runs * 1e3
            request, run = (seconds_so_far(address.strip()) - before) / runs * 1e3
        finally:
            server.terminate()
    print(
        f"Server: the model takes {run:.2f} ms, the server adds {request - run:.2f} ms, and with "
        f"the client and the socket a request takes {trip - run:.2f} ms more than the model"
    )


def main() -> None:
    parser = argparse.ArgumentParser("./dev bench --interfaces", description=__doc__)
    parser.add_argument("model", type=Path, help="of one f32 input")
    model = parser.parse_args().model
    python_overhead()
    server_overhead(model)


if __name__ == "__main__":
    main()
