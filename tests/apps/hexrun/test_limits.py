"""Past each stated limit the refusal is clear, and needs less than 2 GB."""

import json
import resource
import signal
import struct
import subprocess
import zlib

import numpy as np
import pytest
from onnx import helper

from support.command import EMULATOR, SANITIZED, normal
from support.deployments import needs_server, save_config, save_model, serving
from support.onnx_graph import Graph
from support.paddle_program import Pir, Program, field

X = normal(2, 3)


@pytest.fixture
def capped(hexrun):
    """A sanitizer or an emulator reserves more addresses than the cap."""
    if not SANITIZED and not EMULATOR:
        hexrun.limits[resource.RLIMIT_AS] = 2 * 10**9
    return hexrun


def filled(g, *shape):
    return g.op("Expand", np.float32(1), g.input(np.int64(shape)))


def endless_loop(g, limit=""):
    inner = Graph(prefix="inner_")
    return g.op("Loop", limit, "", g.input(X), body=inner.body(["i", "c", "x"], "c", "x"))


def test_the_rank(capped):
    g = Graph()
    y = g.op("Unsqueeze", g.input(X), np.arange(11))
    assert "rank 13, and the limit is 12" in capped.fails(4, *g.save(capped, y))


@pytest.mark.parametrize("shape", [(2**30 + 1,), (2**15, 2**15, 2), (0, 2**31)])
def test_the_bytes_of_a_tensor(capped, shape):
    g = Graph()
    assert "more than 4 GiB" in capped.fails(3, *g.save(capped, filled(g, *shape)))


def test_an_absurd_extent_in_an_attribute(capped):
    p = Program()
    y = p.op("bilinear_interp", X=p.input(normal(1, 1, 2, 2)), out_h=2, out_w=2**31 - 1)
    assert "more than 4 GiB" in capped.fails(3, *p.save(capped, y))


def test_memory_that_the_system_refuses(capped):
    if not capped.limits:
        pytest.skip("there is no cap")
    g = Graph()
    assert "not enough memory" in capped.fails(5, *g.save(capped, filled(g, 2**30)))


def test_the_nodes(capped):
    g = Graph()
    model = g.proto(g.op("Neg", g.input(X)))
    nodes = b"".join(field(1, field(2, f"n{i}") + field(4, "Neg")) for i in range(200_001))
    (capped.folder / "m.onnx").write_bytes(model.SerializeToString() + field(7, nodes))
    assert "more than 200000 nodes" in capped.fails(3, "--model", "m.onnx")


def test_the_tensors(capped):
    g = Graph()
    parts = g.op("Split", g.input(X), outputs=1_000_001)
    assert "more than 1000000 tensors" in capped.fails(3, *g.save(capped, parts[0]))


def doubling_functions(count, leaf):
    """Each calls the one before it twice."""
    nodes = [leaf]
    functions = []
    for level in range(count):
        opsets = [helper.make_opsetid("", 18)]
        functions.append(helper.make_function("local", f"F{level}", ["x"], ["y"], nodes, opsets))
        calls = [(["x"], ["h"]), (["h"], ["y"])]
        nodes = [helper.make_node(f"F{level}", *call, name="c", domain="local") for call in calls]
    return functions


@pytest.mark.parametrize(("padding", "words"), [(0, "200000 nodes"), (10**6, "more than 64 MiB")])
def test_functions_that_multiply(capped, padding, words):
    g = Graph()
    model = g.proto(g.op("F19", g.input(X), domain="local"))
    leaf = helper.make_node("Neg", ["x"], ["y"], doc_string=" " * padding)
    model.functions.extend(doubling_functions(20, leaf))
    (capped.folder / "m.onnx").write_bytes(model.SerializeToString())
    assert words in capped.fails(3, "--model", "m.onnx")


def test_the_nesting_of_graphs(capped):
    graph = b""
    for _ in range(1000):
        graph = field(1, field(4, "If") + field(5, field(6, graph)))
    (capped.folder / "m.onnx").write_bytes(field(1, 8) + field(7, graph))
    assert "nested more than 64 deep" in capped.fails(3, "--model", "m.onnx")


def test_the_nesting_of_json(capped):
    deep = "[" * 10**6 + "]" * 10**6
    (capped.folder / "m.json").write_text(f'{{"base_code": {{"magic": "pir"}}, "program": {deep}}}')
    assert "nested more than 512 deep" in capped.fails(3, "--model", "m.json")


def test_lists_of_lists_that_double(capped):
    p = Pir()
    value = p.input(X)
    for _ in range(40):
        p.entry.append(
            {"#": "0.combine", "I": [{"%": value}] * 2, "O": [{"%": (value := value + 1)}]}
        )
    assert "more than 1000000 operands" in capped.fails(3, *p.save(capped, value))


def test_a_block_that_two_operators_share(capped):
    p = Program()
    x, condition = p.input(X), p.input(np.array([True]))
    block = p.body(lambda: p.op("relu", into=x, X=x))
    for _ in range(2):
        p.block.append(("while", {"Condition": [condition]}, {}, {"sub_block": block}))
    assert "body of two operators" in capped.fails(3, *p.save(capped, x))


def test_flat_buffer_tables_that_share_their_parts(capped):
    """A thousand blocks are one table, whose thousand operators are one table: the same."""
    vtable = struct.pack("<6H", 12, 8, 4, 0, 0, 4)

    def table_and_list():
        offsets = [4 * (1000 - i) + len(vtable) for i in range(1000)]
        return vtable + struct.pack("<iII1000I", len(vtable), 4, 1000, *offsets)

    program = (
        struct.pack("<I", 16) + table_and_list() * 2 + struct.pack("<6Hi", 4, 4, 0, 0, 0, 0, 12)
    )
    header = struct.pack("<H16sQ", 2, b"v2.10", len(program))
    (capped.folder / "m.nb").write_bytes(header + program)
    assert "same bytes too often" in capped.fails(3, "--model", "m.nb")


@pytest.mark.skipif(SANITIZED or bool(EMULATOR), reason="a million iterations would take minutes")
def test_the_iterations_of_all_loops_together(capped):
    g, middle, inner = Graph(), Graph(prefix="middle_"), Graph(prefix="inner_")
    once = inner.body(["j", "d", "z"], "d", "z")
    last = middle.op("Loop", np.int64(2000), "", "y", body=once)
    y = g.op("Loop", np.int64(2000), "", g.input(X), body=middle.body(["i", "c", "y"], "c", last))
    assert "1000000 iterations" in capped.fails(3, *g.save(capped, y))


def test_the_size_of_a_picture(capped):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 16385, 100_000, 8, 2, 0, 0, 0))
    picture = b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", b"") + chunk(b"IEND", b"")
    (capped.folder / "vast.png").write_bytes(picture)
    g = Graph()
    model = save_model(capped.folder, "m.onnx", g, g.op("Neg", g.input(normal(1, 3, 2, 2))))
    assert "16384 pixels" in capped.fails(3, "--model", model, "--input", "vast.png")


def test_a_long_chain_of_branches(capped):
    """Each adds its number. Only a run compiles what follows a branch."""
    g = Graph()
    y, taken = g.input(np.int64([0])), g.input(np.array(True))
    for number in range(2000):
        inner = Graph(prefix=f"b{number}_")
        body = inner.body([], inner.op("Add", y, np.int64(number)))
        y = g.op("If", taken, then_branch=body, else_branch=body)
    (total,) = capped.outputs(*g.save(capped, y), "--device", "ref")
    assert total.tolist() == [1999 * 2000 // 2]


def test_the_memory_limit(hexrun):
    g = Graph()
    options = g.save(hexrun, filled(g, 1000, 1000))
    hexrun(*options, "--memory-limit-mb", 5)
    assert "the memory limit is 3000000 bytes" in hexrun.fails(5, *options, "--memory-limit-mb", 3)


def test_the_time_limit(hexrun):
    g = Graph()
    options = [*g.save(hexrun, endless_loop(g)), "--timeout", 0.05]
    assert "the work was cancelled (the time limit is 50 ms)" in hexrun.fails(5, *options)
    assert json.loads(hexrun(*options, "--print-config").stdout)["timeout"] == 0.05


@needs_server
def test_a_server_goes_on_after_a_request_is_late(hexrun):
    g = Graph()
    model = save_model(hexrun.folder, "m.onnx", g, endless_loop(g, g.input(np.array(0), "n")))
    config = save_config(hexrun.folder, {"name": "m", "path": model}, timeout=0.5)

    def request(count):
        x = {"name": "x1", "datatype": "FP32", "shape": [1, 1], "data": [7]}
        return {"inputs": [{"name": "n", "datatype": "INT64", "shape": [], "data": [count]}, x]}

    with serving(hexrun, "--config", config) as server:
        late = server.ask("/v2/models/m/infer", request(10**9), status=504)
        assert "the time limit is 500 ms" in late["error"]
        assert server.ask("/v2/models/m/infer", request(2))["outputs"][0]["data"] == [7]


def test_ctrl_c_stops_a_run(hexrun):
    """The notice of the seeded input comes just before the run, which has 2e12 multiply-adds."""
    g = Graph()
    x = g.input(normal(1, 1), fixed=True)
    wide = g.op("Expand", x, np.int64([4096, 4096]))
    for _ in range(30):
        wide = g.op("MatMul", wide, wide)
    model = save_model(hexrun.folder, "m.onnx", g, wide)
    command = ["env", "--default-signal=INT", *EMULATOR, hexrun.program, "--model", model]
    with subprocess.Popen(
        [*command, "--output-dir", "out"], cwd=hexrun.folder, stderr=subprocess.PIPE
    ) as run:
        assert b"seeded values" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == -signal.SIGINT
    assert not (hexrun.folder / "out").exists()
