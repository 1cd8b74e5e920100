"""`hexrun serve`, on a port of the loopback that the system chooses."""

import base64
import contextlib
import gzip
import json
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.command import normal
from support.deployments import LINES, bar_reader, doubler, needs_server, serving
from support.paddle_program import Program

pytestmark = needs_server

INFER = "/v2/models/twice/infer"
LENGTH = "Inference-Header-Content-Length"
X = {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1, 0.1]]}
N = {"name": "n", "datatype": "INT64", "shape": [1], "data": [2**62 + 1]}
REQUEST = {"inputs": [N, X]}
BODY = json.dumps(REQUEST).encode()


@pytest.fixture
def server(hexrun):
    with serving(hexrun, "--model", doubler(hexrun.folder), "--max-body-mb", 1) as running:
        yield running


def with_binary(document, binary):
    head = json.dumps(document).encode()
    return head + binary, {LENGTH: len(head)}


def test_it_describes_itself(server):
    assert server.address.startswith("127.0.0.1:")
    assert "binary_tensor_data" in server.ask("/v2")["extensions"]
    assert server.ask("/v2/health/live") == {"live": True}
    assert server.ask("/v2/health/ready") == {"ready": True}
    assert server.ask("/v2/models/twice/versions/1/ready")["ready"]
    assert server.ask("/v2/models/twice")["inputs"][0] == {
        "name": "x",
        "datatype": "FP32",
        "shape": [-1, -1],
    }
    assert "did you mean 'twice'" in server.ask("/v2/models/twine", status=404)["error"]
    assert "POST" in server.ask(INFER, status=405)["error"]


def test_tensors_in_json(server):
    response = server.ask(INFER, {**REQUEST, "id": "7"})
    assert (response["id"], response["model_name"]) == ("7", "twice")
    assert response["outputs"] == [
        {"name": "add0", "datatype": "FP32", "shape": [1, 2], "data": [2, 0.2]},
        {"name": "neg1", "datatype": "INT64", "shape": [1], "data": [-(2**62) - 1]},
    ]
    assert (
        server.ask(INFER, gzip.compress(BODY), {"Content-Encoding": "gzip"})["outputs"]
        == response["outputs"]
    )


def test_binary_tensors(server):
    x = normal(300, 200)
    given = {
        "name": "x",
        "datatype": "FP32",
        "shape": x.shape,
        "parameters": {"binary_data_size": x.nbytes},
    }
    wanted = [{"name": "neg1"}, {"name": "add0", "parameters": {"binary_data": True}}]
    response = server.ask(
        INFER, *with_binary({"inputs": [given, N], "outputs": wanted}, x.tobytes())
    )
    assert ["data" in output for output in response["outputs"]] == [True, False]
    assert server.binary == (x + x).tobytes()


def test_offsets_travel_as_a_parameter(hexrun):
    p = Program()
    options = p.save(hexrun, p.op("relu", X=p.input(normal(3, 1))))[:2]
    given = {"name": "v0", "datatype": "FP32", "shape": [3, 1], "data": [1, -2, 3]}
    with serving(hexrun, *options) as server:
        name = server.ask("/v2/repository/index", b"")[0]["name"]
        request = {"inputs": [{**given, "parameters": {"lod": "[[0, 1, 3]]"}}]}
        (output,) = server.ask(f"/v2/models/{name}/infer", request)["outputs"]
    assert (output["data"], output["parameters"]["lod"]) == ([1, 0, 3], "[[0,1,3]]")


def test_bad_requests_are_explained_and_counted(server):
    faults = {
        "'x' is missing": [N],
        "did you mean 'x'": [N, {**X, "name": "X"}],
        "given twice": [N, X, X],
        "takes 4": [N, {**X, "shape": [2, 2]}],
        "-1 is no extent": [N, {**X, "shape": [-1, 2]}],
        "too many elements": [N, {**X, "shape": [2**40, 2**40]}],
        "'FLOAT' is none of": [N, {**X, "datatype": "FLOAT"}],
        "the model needs f32": [N, {**X, "datatype": "FP64"}],
        "element 0 is no i64": [{**N, "data": [0.5]}, X],
        "'shape' not found": [N, {"name": "x", "datatype": "FP32"}],
        "only 0 bytes are left": [N, {**X, "parameters": {"binary_data_size": 8}}],
        "no shared memory": [N, {**X, "parameters": {"shared_memory_region": "r"}}],
    }
    for words, inputs in faults.items():
        assert words in server.ask(INFER, {"inputs": inputs}, status=400)["error"]
    assert "too deep" in server.ask(INFER, b"[" * 99999, status=400)["error"]
    assert "body's length" in server.ask(INFER, BODY, {LENGTH: 9999}, status=400)["error"]
    assert (
        "belong to no input" in server.ask(INFER, *with_binary(REQUEST, b"ab"), status=400)["error"]
    )
    server.ask(INFER, BODY)
    metrics = server.ask("/metrics")
    assert f'hexrun_requests_total{{code="400",model="twice"}} {len(faults) + 3}\n' in metrics
    assert 'hexrun_run_seconds_count{model="twice"} 1\n' in metrics


def test_a_large_body_is_refused_however_it_comes(server):
    large = b" " * 1_000_000 + BODY
    assert "--max-body-mb" in server.ask(INFER, large, status=413)["error"]
    server.ask(INFER, iter([large]), status=413)
    server.ask(INFER, gzip.compress(large), {"Content-Encoding": "gzip"}, status=413)


def test_a_picture_by_each_way(hexrun, tmp_path):
    with serving(hexrun, "--config", bar_reader(tmp_path)) as server:
        file = (tmp_path / "page.png").read_bytes()
        assert server.ask("/answer", file)["lines"] == LINES
        assert "PNG" in server.ask("/answer", b"no picture", status=400)["error"]

        picture = {"name": "picture", "datatype": "BYTES", "shape": [1]}
        route = "/v2/models/d/infer"
        for body in [
            [{"inputs": [{**picture, "data": [base64.b64encode(file).decode()]}]}],
            with_binary(
                {"inputs": [{**picture, "parameters": {"binary_data_size": 4 + len(file)}}]},
                struct.pack("<I", len(file)) + file,
            ),
        ]:
            assert json.loads(server.ask(route, *body)["outputs"][0]["data"][0])["lines"] == LINES
        server.ask(route, file, {LENGTH: 0})
        assert json.loads(server.binary[4:])["lines"] == LINES


def test_64_connections_each_get_their_own_answers(server):
    def client(number):
        with contextlib.closing(server.connect()) as connection:
            for value in range(100 * number, 100 * number + 20):
                connection.request(
                    "POST", INFER, json.dumps({"inputs": [X, {**N, "data": [value]}]})
                )
                assert json.load(connection.getresponse())["outputs"][1]["data"] == [-value]

    with ThreadPoolExecutor(64) as pool:
        list(pool.map(client, range(64)))


def half_sent(server):
    connection = server.connect()
    connection.request("POST", INFER, BODY[:9], {"Content-Length": len(BODY)})
    while 'in_flight{state="waiting"} 1' not in server.ask("/metrics"):
        time.sleep(0.01)
    return contextlib.closing(connection)


def test_a_full_queue_answers_429_and_stays_healthy(hexrun):
    options = ["--model", doubler(hexrun.folder), "--requests", 1, "--queue", 0]
    with serving(hexrun, *options) as server, half_sent(server) as first:
        assert "queue is full" in server.ask(INFER, BODY, status=429)["error"]
        server.ask("/v2/health/ready")
        first.send(BODY[9:])
        assert first.getresponse().status == 200


def test_sigterm_finishes_what_is_in_flight(server):
    with contextlib.closing(server.connect()) as idle, half_sent(server) as first:

        def readiness():
            idle.request("GET", "/v2/health/ready")
            with idle.getresponse() as response:
                response.read()
                return response.status

        assert readiness() == 200
        server.process.terminate()
        while (status := readiness()) == 200:
            time.sleep(0.01)
        assert status == 503
        first.send(BODY[9:])
        assert json.load(first.getresponse())["outputs"][0]["data"] == [2, 0.2]
    assert server.process.wait(60) == 0


def test_a_port_that_is_taken(hexrun, server):
    port = server.address.split(":")[1]
    assert "already in use" in hexrun.fails(2, "serve", "--model", "twice.onnx", "--port", port)
