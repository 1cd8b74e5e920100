"""Initializers that are sparse, or are the defaults of inputs."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.command import assert_close, normal
from support.deployments import needs_server, save_model, serving
from support.onnx_graph import Graph
from support.package import package, session_of

X, WEIGHTS = normal(2, 3), normal(3, 4)


def sparse(values, indices, dims):
    parts = numpy_helper.from_array(values, "s"), numpy_helper.from_array(np.asarray(indices))
    return helper.make_sparse_tensor(*parts, dims)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int8, bool])
@pytest.mark.parametrize("indices", [[1, 5], np.int8([1, 5]), [[0, 1], [1, 2]]])
def test_a_sparse_tensor(hexrun, dtype, indices):
    g, tensor = Graph(), sparse(np.array([3, 4]).astype(dtype), indices, [2, 3])
    model = g.proto(g.op("Identity", "s"), g.op("Constant", sparse_value=tensor))
    model.graph.sparse_initializer.append(tensor)
    (hexrun.folder / "m.onnx").write_bytes(model.SerializeToString())
    wanted = np.array([[0, 3, 0], [0, 0, 4]]).astype(dtype)
    for got in hexrun.outputs("--model", "m.onnx"):
        assert (got.dtype, got.tolist()) == (dtype, wanted.tolist())


@pytest.mark.parametrize(
    ("indices", "dims", "words"),
    [
        ([6], [2, 3], "the index 6 is out of range"),
        ([-1], [2, 3], "the index -1 is out of range"),
        ([[0, 3]], [2, 3], "the index 3 is out of range"),
        ([0, 1], [2, 3], "integers of [1] or [1,2]"),
        ([0], [2**20, 2**20], "which is the limit"),
    ],
)
def test_a_bad_sparse_tensor(hexrun, indices, dims, words):
    g = Graph()
    y = g.op("Constant", sparse_value=sparse(np.float32([1]), indices, dims))
    assert words in hexrun.fails(3, *g.save(hexrun, y))


def with_defaults():
    """x @ c0 / c1, in a branch. Both constants are inputs too."""
    g, inner = Graph(), Graph(prefix="inner_")
    product = g.op("MatMul", g.input(X), WEIGHTS)
    body = inner.body([], inner.op("Div", product, g.operand(np.float32(2))))
    for name, shape in [("c0", [3, None]), ("c1", [])]:
        g.inputs.insert(0, helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    return g, g.op("If", np.array(True), then_branch=body, else_branch=body)


def test_each_run_may_feed_any_of_the_optional_inputs(tmp_path):
    session = session_of(tmp_path, *with_defaults())
    assert [
        [port.name for port in ports] for ports in (session.inputs, session.optional_inputs)
    ] == [
        ["x0"],
        ["c0", "c1"],
    ]
    for fed in [{}, {"c1": 4.0}, {"c0": normal(3, 7)}, {"c0": -WEIGHTS, "c1": 8.0}, {}]:
        wanted = X @ fed.get("c0", WEIGHTS) / fed.get("c1", 2)
        assert_close(session.run({"x0": X, **fed})[0], wanted)
    with pytest.raises(package.InvalidError, match="input 'c0': the tensor has the shape"):
        session.run({"x0": X, "c0": X})


def test_an_idle_variant_makes_room_for_another(tmp_path):
    """The weights take 4 MB: once as they are, and once packed for each variant."""
    weights, x = normal(1000, 1000), normal(1, 1000)
    g = Graph()
    y = g.op("Add", g.op("Div", g.op("MatMul", g.input(x), weights), np.float32(2)), np.float32(1))
    g.inputs += [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, []) for name in ["c1", "c2"]
    ]
    session = session_of(tmp_path, g, y, memory_limit_mb=15, threads=1)
    for fed in [{"c1": 4.0}, {"c2": 3.0}, {"c1": 8.0, "c2": 5.0}]:
        wanted = x @ weights / fed.get("c1", 2) + fed.get("c2", 1)
        assert_close(session.run({"x0": x, **fed})[0], wanted)


def test_the_command_feeds_one_by_its_name(hexrun):
    g, y = with_defaults()
    options = g.save(hexrun, y)
    assert_close(hexrun.outputs(*options)[0], X @ WEIGHTS / 2)
    assert_close(hexrun.outputs(*options, "--input", "c1=f32:5")[0], X @ WEIGHTS / 5)


@needs_server
def test_a_request_may_feed_one(hexrun):
    g, y = with_defaults()
    save_model(hexrun.folder, "m.onnx", g, y)
    x = {"name": "x0", "datatype": "FP32", "shape": X.shape, "data": X.ravel().tolist()}
    divisor = {"name": "c1", "datatype": "FP32", "shape": [], "data": [5]}
    with serving(hexrun, "--model", "m.onnx") as server:
        for inputs, wanted in [([x], X @ WEIGHTS / 2), ([divisor, x], X @ WEIGHTS / 5)]:
            answer = server.ask("/v2/models/m/infer", {"inputs": inputs})
            assert_close(np.float32(answer["outputs"][0]["data"]), wanted.ravel())
        assert [row["name"] for row in server.ask("/v2/models/m")["inputs"]] == ["x0"]
        listed = server.ask("/v2/models/m/config")["input"]
        assert [row.get("optional", False) for row in listed] == [False, True, True]


def test_before_ir_version_4_they_are_constants(hexrun):
    g, y = with_defaults()
    save_model(hexrun.folder, "m.onnx", g, y)
    assert len(hexrun.json("inspect", "--model", "m.onnx")["optional_inputs"]) == 2
    model = g.proto(y)
    model.ir_version = 3
    (hexrun.folder / "m.onnx").write_bytes(model.SerializeToString())
    assert hexrun.json("inspect", "--model", "m.onnx")["optional_inputs"] == []
