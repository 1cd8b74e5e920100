"""Drives the servers of `doubler` and `bar_reader` with NVIDIA's client, and prints the lines."""

import json
import sys
from pathlib import Path

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException


def inputs(number, binary=True):
    x, n = triton.InferInput("x", [99, 99], "FP32"), triton.InferInput("n", [1], "INT64")
    x.set_data_from_numpy(np.full((99, 99), number, np.float32), binary)
    return [x, n.set_data_from_numpy(np.int64([number]), binary)]


def check(result, number):
    assert np.array_equal(result.as_numpy("add0"), np.full((99, 99), 2 * number))
    assert result.as_numpy("neg1").tolist() == [-number]


client = triton.InferenceServerClient(sys.argv[1], concurrency=64)
assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("twice", "1")
assert not client.is_model_ready("other")
assert client.get_server_metadata()["name"] == "hexrun"
assert client.get_model_metadata("twice")["inputs"][1]["datatype"] == "INT64"
assert client.get_model_config("twice")["max_batch_size"] == 0
for binary in [True, False]:
    wanted = [triton.InferRequestedOutput(name, binary) for name in ["neg1", "add0"]]
    check(client.infer("twice", inputs(3, binary), outputs=wanted, request_id="a"), 3)
odd = np.float32([[np.nan, np.inf, -np.inf]])
x = triton.InferInput("x", [1, 3], "FP32").set_data_from_numpy(odd, False)
result = client.infer(
    "twice", [x, inputs(0)[1]], outputs=[triton.InferRequestedOutput("add0", False)]
)
assert np.array_equal(result.as_numpy("add0"), odd, equal_nan=True)
for way in ["gzip", "deflate"]:
    compressed = {"request_compression_algorithm": way, "response_compression_algorithm": way}
    check(client.infer("twice", inputs(4), **compressed), 4)
for number, future in enumerate([client.async_infer("twice", inputs(n)) for n in range(640)]):
    check(future.get_result(), number)
try:
    client.infer("twice", inputs(0)[:1])
    sys.exit("a missing input was accepted")
except InferenceServerException as error:
    assert "'n' is missing" in error.message()

picture = triton.InferInput("picture", [1], "BYTES")
picture.set_data_from_numpy(np.array([Path("page.png").read_bytes()], object))
answer = triton.InferenceServerClient(sys.argv[2]).infer("d", [picture]).as_numpy("answer")[0]
print(*json.loads(answer)["lines"], sep="\n")
