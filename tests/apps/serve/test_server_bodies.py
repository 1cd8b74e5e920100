"""What the server reads and writes: numbers in JSON, content codings, and HTTP's framing."""

import gzip
import http.client
import json
import socket
import zlib

import numpy as np
import pytest
from onnx import TensorProto

from support.deployments import (
    ANY_PICTURE,
    bar_reader,
    needs_server,
    save_config,
    save_model,
    serving,
)
from support.onnx_graph import Graph

pytestmark = needs_server

INFER = "/v2/models/same/infer"
RAW = {"Inference-Header-Content-Length": 0}
DATATYPES = {
    "BOOL": np.bool_,
    "INT8": np.int8,
    "INT64": np.int64,
    "UINT64": np.uint64,
    "FP16": np.float16,
    "FP32": np.float32,
    "FP64": np.float64,
}


def identity(hexrun, datatype="FP32"):
    g = Graph()
    x = g.input(np.zeros(1, DATATYPES.get(datatype, np.float32)), "x")
    if datatype == "BF16":
        g.inputs[0].type.tensor_type.elem_type = TensorProto.BFLOAT16
    return serving(
        hexrun, "--model", save_model(hexrun.folder, "same.onnx", g, g.op("Identity", x))
    )


def request_of(data, count, datatype="FP32"):
    """`data` is text, and comes before the type, as it may."""
    given = f'"data": {data}, "name": "x", "datatype": "{datatype}", "shape": [{count}]'
    return f'{{"inputs": [{{{given}}}]}}'.encode()


def echo(server, *request):
    return server.ask(INFER, request_of(*request))["outputs"][0]["data"]


@pytest.mark.parametrize("datatype", ["FP16", "BF16", "FP32", "FP64"])
def test_floats_that_are_not_finite(hexrun, datatype):
    with identity(hexrun, datatype) as server:
        data = echo(server, "[NaN, Infinity, -Infinity, Inf, -0.0, -1e999, 1e-999, 2]", 8, datatype)
    assert json.dumps(data) == "[NaN, Infinity, -Infinity, Infinity, -0.0, -Infinity, 0.0, 2.0]"


@pytest.mark.parametrize("datatype", DATATYPES)
def test_each_value_comes_back_exactly(hexrun, datatype):
    dtype = DATATYPES[datatype]
    x = np.frombuffer(np.random.default_rng(0).bytes(40_000), dtype)
    if dtype == np.bool_:
        x = x.view(np.uint8) > 127
    elif x.dtype.kind == "f":
        limits = np.finfo(dtype)
        rounded_twice = np.uint32(0x15AE43FD).view(np.float32)  # Its digits are 7.038531e-26.
        edges = np.array([limits.max, limits.smallest_subnormal, rounded_twice], dtype)
        x = np.append(x[~np.isnan(x)], edges)
    else:
        x = np.append(x, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype))
    with identity(hexrun, datatype) as server:
        data = echo(server, json.dumps(x.tolist()), x.size, datatype)
    assert np.array(data, dtype).tobytes() == x.tobytes()


def test_the_grammar_of_data(hexrun):
    with identity(hexrun, "INT8") as server:
        assert echo(server, "[ [1,\n-0], [], [[-128]]\t]", 3, "INT8") == [1, 0, -128]
        assert echo(server, "5", 1, "INT8") == [5]
        assert echo(server, "[]", 0, "INT8") == []
        for data in [
            "128",
            "1.0",
            "NaN",
            "null",
            '"1"',
            "true",
            "1x",
            "{}",
            "1,",
            ",1",
            "[1",
            "1]",
        ]:
            server.ask(INFER, request_of(f"[{data}]", 1, "INT8"), status=400)
        for data in ["[1 2]", "[1,,2]", "[[1][2]]", "[1,2] 3", "[" * 13 + "1,2" + "]" * 13]:
            server.ask(INFER, request_of(data, 2, "INT8"), status=400)

        name = [{"data": [1]}, '\\"inputs":[{"data":[']
        body = f'{{"id": {json.dumps(name)}, '.encode() + request_of("[3]", 1, "INT8")[1:]
        response = server.ask(INFER, body.replace(b'"data": [3]', rb'"d\u0061ta" : [3]'))
        assert (response["id"], response["outputs"][0]["data"]) == (name, [3])


def test_an_answer_keeps_what_is_not_finite(hexrun):
    bar_reader(hexrun.folder)
    g = Graph(13)
    zero = g.op("Mul", g.op("ReduceMax", g.input(ANY_PICTURE), keepdims=0), np.float32(0))
    model = save_model(hexrun.folder, "m.onnx", g, g.op("Div", np.float32([-1, 1, 0]), zero))
    config = save_config(hexrun.folder, {"name": "m", "path": model, "before": {}})
    file = (hexrun.folder / "page.png").read_bytes()
    with serving(hexrun, "--config", config) as server:
        answers = [server.ask("/answer", file)]
        server.ask("/v2/models/d/infer", file, RAW)
        answers.append(json.loads(server.binary[4:]))
    for answer in answers:
        (output,) = answer["results"]["m"].values()
        assert json.dumps(output["data"]) == "[-Infinity, Infinity, NaN]"


def test_content_codings(hexrun):
    x = np.arange(50_000, dtype=np.float32).tobytes()
    packed = gzip.compress(x)
    members = b"".join(map(gzip.compress, [x[:16], b"", x[16:]]))
    with identity(hexrun) as server:
        for coding, body in [
            ("gzip", members),
            ("GZIP", packed),
            ("x-gzip", packed),
            ("Deflate", zlib.compress(x)),
            ("Identity", x),
            ("", x),
            ("deflate ,, identity,gzip", gzip.compress(zlib.compress(x))),
        ]:
            server.ask(INFER, body, {**RAW, "Content-Encoding": coding})
            assert server.binary == x
        for coding, body, status, words in [
            ("gzip", packed + b"more", 400, "4 bytes after"),
            ("gzip", packed + packed[:1], 400, "1 bytes after"),
            ("deflate", zlib.compress(x) * 2, 400, "bytes after"),
            ("gzip", members[:-1], 400, "ends too soon"),
            ("gzip", b"", 400, "ends too soon"),
            ("gzip", packed[:-8] + bytes(4) + packed[-4:], 400, "incorrect data check"),
            ("gzip, br", packed, 415, "'br'"),
            ("gzip," * 5, packed, 415, "more than 4 times"),
        ]:
            headers = {**RAW, "Content-Encoding": coding}
            assert words in server.ask(INFER, body, headers, status=status)["error"]


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.address.split(":")[1])), timeout=120)


def read_response(reader, has_body=True):
    status = int(reader.readline().split()[1])
    length = int(http.client.parse_headers(reader).get("Content-Length", 0))
    return status, reader.read(length if has_body else 0)


def test_requests_that_share_a_connection(hexrun):
    post = b"POST /v2/models/s%61me/infer?a=b HTTP/1.1\r\ninference-header-content-length: 0\r\n"
    chunked = post + b"Transfer-Encoding: chunked\r\n\r\n"
    requests = [
        b"HEAD /v2 HTTP/1.1\r\n\r\n",
        post + b"Content-Length: 4\r\n\r\nabcd\r\n",
        chunked + b"0\r\n\r\n",
        chunked + b"1\r\ne\r\n3;x\r\nfgh\r\n0\r\nContent-Encoding: gzip\r\n\r\n",
    ]
    whole = b"".join(requests)
    with identity(hexrun) as server, connect(server) as client, client.makefile("rb") as reader:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for step in [len(whole), 7, 1]:
            for start in range(0, len(whole), step):
                client.sendall(whole[start : start + step])
                server.ask("/v2/health/live")  # By now the server has read that piece alone.
            assert read_response(reader, has_body=False) == (200, b"")
            for ending in [b"abcd", b"}]}", b"efgh"]:
                status, body = read_response(reader)
                assert status == 200 and body.endswith(ending)

        client.sendall(post + b"Expect: 100-Continue\r\nContent-Length: 4\r\n\r\n")
        assert read_response(reader) == (100, b"")
        client.sendall(b"ijkl")
        assert read_response(reader)[1].endswith(b"ijkl")


def test_requests_after_which_a_connection_closes(hexrun):
    post = f"POST {INFER} HTTP/1.1\r\n".encode()
    with identity(hexrun) as server:
        for request, status in [
            (b"GET /v2 HTTP/1.0\r\n\r\n", 200),
            (b"GET /v2 HTTP/1.1\r\nConnection: close\r\n\r\n", 200),
            (b"\x16\x03\x01 no HTTP", 400),
            (post + b"Content-Length: -1\r\n\r\n", 400),
            (post + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400),
            (post + b"Transfer-Encoding: gzip\r\n\r\n", 501),
            (post + b"Expect: 100-continue\r\nContent-Length: 9999999999\r\n\r\n", 413),
            (b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n", 431),
            (post + b"A: b\r\n" * 20_000, 431),
            (post + b"Transfer-Encoding: chunked\r\n\r\n1;" + b"x" * 99_999, 431),
        ]:
            with connect(server) as client, client.makefile("rb") as reader:
                client.sendall(request)
                assert read_response(reader)[0] == status
                assert reader.read() == b""
