"""Once it is made, a session depends on no file."""

import numpy as np
import onnx
import pytest

from support.command import assert_close, normal
from support.onnx_graph import Graph
from support.package import package

X, WEIGHTS = normal(3, 64), normal(64, 96)


def product(g, x):
    return g.op("MatMul", x, g.op("Neg", -WEIGHTS))  # Its weights are a recipe.


def plain(g, x):
    return g.op("MatMul", x, WEIGHTS)


def in_a_branch(g, x):
    then, other = Graph(prefix="then_"), Graph(prefix="else_")
    bodies = {"then_branch": then.body([], plain(then, x)), "else_branch": other.body([], x)}
    return g.op("If", g.input(np.array(True)), **bodies)


def after_a_loop(g, x):
    body = Graph().body(["i", "c", "v"], "c", "v")
    return product(g, g.op("Loop", g.input(np.array(1)), "", x, body=body))


def with_a_fed_default(g, x):
    y = plain(g, g.op("Mul", x, np.float32(5)))
    g.inputs.append(onnx.helper.make_tensor_value_info("c0", onnx.TensorProto.FLOAT, []))
    g.feeds["c0"] = np.array(1, np.float32)
    return y


@pytest.mark.parametrize("device", ["cpu", "ref"])
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("build", [plain, in_a_branch, after_a_loop, with_a_fed_default])
def test_its_files_may_be_cut_short(tmp_path, build, external, device):
    g = Graph()
    model = g.proto(build(g, g.input(X)))
    onnx.save(model, str(tmp_path / "m.onnx"), save_as_external_data=external, location="weights")
    session = package.Session(tmp_path / "m.onnx", device)
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert_close(session.run(g.feeds)[0], X @ WEIGHTS)


def test_inspect_lists_them(hexrun, tmp_path):
    g = Graph()
    model = g.proto(plain(g, g.input(X)))
    onnx.save(model, str(tmp_path / "m.onnx"), save_as_external_data=True, location="weights")
    files = hexrun.json("inspect", "--model", "m.onnx")["files"]
    assert {(tmp_path / name).resolve() for name in files} == set(tmp_path.iterdir())
