"""The server under large requests, and with clients that are many, slow or gone."""

import contextlib
import gzip
import json
import re
import resource
import select
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from support.command import EMULATOR, SANITIZED
from support.deployments import Server, needs_server, save_model, serving
from support.onnx_graph import Graph

pytestmark = needs_server
native = pytest.mark.skipif(
    SANITIZED or bool(EMULATOR), reason="a sanitizer or an emulator takes memory of its own"
)

INFER = "/v2/models/m/infer"
RAW = {"Inference-Header-Content-Length": 0}
FOR_EVER = 2**60


def adder(hexrun):
    g = Graph()
    y = g.op("ReduceSum", g.input(np.float32([0]), "x"))
    return "--model", save_model(hexrun.folder, "m.onnx", g, y)


def filler(hexrun):
    """Gives as many floats as it is told."""
    g = Graph()
    y = g.op("Expand", np.float32(1 / 3), g.input(np.int64([0]), "n", fixed=True))
    return "--model", save_model(hexrun.folder, "m.onnx", g, y)


def looper(hexrun):
    """Turns as often as it is told."""
    g, inner = Graph(), Graph(prefix="inner_")
    n = g.input(np.array(0), "n")
    y = g.op("Loop", n, "", n, body=inner.body(["i", "c", "x"], "c", "x"))
    return "--model", save_model(hexrun.folder, "m.onnx", g, y)


def number(value):
    return struct.pack("<q", value)


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.address.split(":")[1])), timeout=120)


def begin(server, body, length=None, headers=""):
    client = connect(server)
    head = f"POST {INFER} HTTP/1.1\r\nInference-Header-Content-Length: 0\r\n{headers}"
    client.sendall(f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body)
    return client


def status_of(client):
    with client, client.makefile("rb") as reader:
        version, status = reader.readline().split(b" ")[:2]
    assert version == b"HTTP/1.1"
    return int(status)


def wait_for(server, running, waiting):
    lines = [f'{{state="running"}} {running}\n', f'{{state="waiting"}} {waiting}\n']
    deadline = time.monotonic() + 60
    while True:
        metrics = server.ask("/metrics")
        if all(line in metrics for line in lines):
            return metrics
        assert time.monotonic() < deadline, metrics
        time.sleep(0.01)


def counts_of(metrics):
    return {int(code): int(n) for code, n in re.findall(r'code="(\d+)".* (\d+)', metrics)}


def of_process(server, key):
    return int(
        re.search(rf"{key}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]
    )


@native
def test_compressed_bodies_wait_as_they_came(hexrun):
    body = gzip.compress(bytes(12_000_000))
    with serving(hexrun, *adder(hexrun), "--memory-limit-mb", 30) as server:
        before = of_process(server, "VmHWM")
        clients = [begin(server, body, headers="Content-Encoding: gzip\r\n") for _ in range(16)]
        assert [status_of(client) for client in clients] == [200] * 16
        assert of_process(server, "VmHWM") - before < 90_000  # All at once would take 192 MB.


@native
def test_json_takes_no_more_than_its_text_and_its_tensor(hexrun):
    count = 4_000_000
    given = {"name": "x", "datatype": "FP32", "shape": [count], "data": [1] * count}
    with serving(hexrun, *adder(hexrun), "--memory-limit-mb", 30) as server:
        before = of_process(server, "VmHWM")
        assert server.ask(INFER, {"inputs": [given]})["outputs"][0]["data"] == [count]
        assert of_process(server, "VmHWM") - before < 60_000  # A tree would take 64 MB alone.


def test_a_request_that_can_never_fit(hexrun):
    def given(count, **more):
        x = {"name": "x", "datatype": "FP32", "shape": [count], "data": [0] * count}
        return json.dumps({"inputs": [x], **more}, separators=(",", ":")).encode()

    with serving(hexrun, *adder(hexrun), "--memory-limit-mb", 2) as server:
        for body, headers in [
            (bytes(2_400_000), RAW),
            (iter([bytes(2_400_000)]), RAW),
            (gzip.compress(bytes(2_400_000)), {**RAW, "Content-Encoding": "gzip"}),
            (given(400_000), {}),
            (given(1, other=[0] * 100_000), {}),
        ]:
            assert "the memory limit" in server.ask(INFER, body, headers, status=413)["error"]
        server.ask(INFER, bytes(1_900_000), RAW)


def test_a_response_counts_too(hexrun):
    with serving(hexrun, *filler(hexrun), "--memory-limit-mb", 2) as server:
        request = {"inputs": [{"name": "n", "datatype": "INT64", "shape": [1], "data": [300_000]}]}
        assert "its response" in server.ask(INFER, request, status=413)["error"]
        server.ask(INFER, number(300_000), RAW)


def test_bodies_that_wait_count(hexrun):
    with serving(hexrun, *adder(hexrun), "--memory-limit-mb", 2) as server:
        first = begin(server, bytes(1_199_999), 1_200_000)
        for _ in range(1000):  # The server reads a piece of the first between any two of these.
            if status_of(begin(server, b"", 1_000_000, "Expect: 100-continue\r\n")) == 503:
                break
        assert "other requests" in server.ask(INFER, bytes(1_000_000), RAW, status=503)["error"]
        server.ask(INFER, bytes(4), RAW)
        first.sendall(b"\0")
        assert status_of(first) == 200
        server.ask(INFER, bytes(1_000_000), RAW)


@pytest.mark.parametrize("resets", [True, False])
def test_work_stops_when_its_client_leaves(hexrun, resets):
    with serving(hexrun, *looper(hexrun), "--requests", 1) as server:
        clients = [begin(server, number(FOR_EVER)) for _ in range(4)]
        wait_for(server, running=1, waiting=3)
        assert server.ask("/v2/health/ready") == {"ready": True}
        for client in clients:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", resets, 0))
        for client in clients[1:]:
            client.close()
        wait_for(server, running=1, waiting=0)
        clients[0].close()
        server.ask(INFER, number(1), RAW)
        assert counts_of(wait_for(server, running=0, waiting=0)) == {200: 1, 499: 4}


def test_a_client_that_only_stops_sending_is_answered(hexrun):
    with serving(hexrun, *looper(hexrun), "--requests", 1) as server:
        with begin(server, number(FOR_EVER)):
            wait_for(server, running=1, waiting=0)
            patient = begin(server, number(1))
            patient.shutdown(socket.SHUT_WR)
            wait_for(server, running=1, waiting=1)
            server.ask("/v2/health/live")
        assert status_of(patient) == 200


def trickle(client):
    """Until the server answers."""
    for _ in range(1200):
        if select.select([client], [], [], 0.05)[0]:
            return status_of(client)
        client.sendall(b"a")
    pytest.fail("the server still waits")


def test_an_upload_has_a_deadline(hexrun):
    options = "--upload-timeout", 0.5, "--requests", 1, "--queue", 0
    with serving(hexrun, *adder(hexrun), *options) as server, connect(server) as idle:
        assert trickle(begin(server, b"", 4000)) == 408
        headers = connect(server)
        headers.sendall(b"GET /v2 HTTP/1.1\r\nA: ")
        assert trickle(headers) == 408
        server.ask(INFER, bytes(4), RAW)
        idle.sendall(b"GET /v2 HTTP/1.1\r\n\r\n")  # The time counts from a request's first byte.
        assert status_of(idle) == 200

        last = begin(server, b"", 4000, "Expect: 100-continue\r\n")
        assert last.recv(25, socket.MSG_WAITALL).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        assert trickle(last) == 408
        assert server.process.wait(60) == 0


def test_the_deadline_is_not_on_waiting_or_running(hexrun):
    with serving(hexrun, *looper(hexrun), "--upload-timeout", 0.2, "--requests", 1) as server:
        with begin(server, number(FOR_EVER)):
            wait_for(server, running=1, waiting=0)
            patient = begin(server, number(1))
            time.sleep(0.5)
            wait_for(server, running=1, waiting=1)
        assert status_of(patient) == 200


def test_a_response_that_is_not_read_has_a_deadline(hexrun):
    with serving(hexrun, *filler(hexrun), "--upload-timeout", 0.3) as server:
        with begin(server, number(10_000_000)) as deaf:
            deaf.recv(1)
            assert counts_of(wait_for(server, running=0, waiting=0)) == {499: 1}
        with begin(server, number(10_000_000)) as deaf:
            deaf.recv(1)
            server.process.terminate()
            assert server.process.wait(60) == 0


@contextlib.contextmanager
def serving_within(hexrun, limits, *options):
    hexrun.limits = limits
    command = [hexrun.program, "serve", "--port", "0", "--threads", "2", *options]
    with subprocess.Popen(
        command, cwd=hexrun.folder, stderr=subprocess.PIPE, text=True, preexec_fn=hexrun.set_limits
    ) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()
    assert process.returncode == 0


@native
def test_many_connections_in_little_address_space(hexrun):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    limits = {resource.RLIMIT_AS: 400 << 20}
    with serving_within(hexrun, limits, *adder(hexrun), "--requests", "16") as server:
        with contextlib.ExitStack() as stack:
            idle = [stack.enter_context(connect(server)) for _ in range(1000)]
            with ThreadPoolExecutor(64) as pool:
                statuses = set(pool.map(lambda _: status_of(begin(server, bytes(400))), range(128)))
            assert statuses == {200}
            assert of_process(server, "Threads") < 32
            idle[0].sendall(b"GET /v2 HTTP/1.1\r\n\r\n")
            assert status_of(idle[0]) == 200

        body = bytes(60_000_000)
        clients = [begin(server, body, len(body) + 4) for _ in range(8)]
        for client in clients:
            client.sendall(bytes(4))
        assert {status_of(client) for client in clients} == {200, 503}


@native
def test_idle_connections_give_way_when_files_run_out(hexrun):
    limits = {resource.RLIMIT_NOFILE: 64}
    with serving_within(hexrun, limits, *adder(hexrun)) as server, contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(server)) for _ in range(50)]
        server.ask(INFER, bytes(4), RAW)
        assert idle[0].recv(1) == b""
