"""The ONNX reader: the ways in which a model may be stored, and files that are not whole."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import assert_close, normal
from support.onnx_graph import Graph

WEIGHTS = normal(2000)


def scaling_model():
    g = Graph()
    return g.proto(g.op("Neg", g.op("Mul", g.input(normal(1), fixed=True), WEIGHTS)))


def write(path, contents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(contents if isinstance(contents, bytes) else contents.SerializeToString())


def external(location, offset=0):
    model = scaling_model()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=str(location))
    tensor.external_data.add(key="offset", value=str(offset))
    return model


def assert_scales(hexrun, path):
    assert_close(hexrun.outputs("--model", path, "--input", "1xf32:2")[0], -2 * WEIGHTS)


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data_at_any_alignment(hexrun, tmp_path, offset):
    write(tmp_path / "模型 1/data/w.bin", bytes(offset) + WEIGHTS.tobytes())
    write(tmp_path / "模型 1/m.onnx", external("data/w.bin", offset))
    assert_scales(hexrun, "模型 1/m.onnx")


def test_a_download_caches_links_load(hexrun, tmp_path):
    write(tmp_path / "blobs/aa", external("w.bin"))
    write(tmp_path / "blobs/bb", WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/m.onnx").symlink_to("../blobs/aa")
    (tmp_path / "snapshot/w.bin").symlink_to("../blobs/bb")
    assert_scales(hexrun, "snapshot")


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "link.bin", "{root}/w.bin"])
def test_external_data_never_comes_from_outside_the_folder(hexrun, tmp_path, location):
    write(tmp_path / "w.bin", WEIGHTS.tobytes())
    write(tmp_path / "model/m.onnx", external(location.format(root=tmp_path)))
    (tmp_path / "model/link.bin").symlink_to("../w.bin")
    assert "outside the model's folder" in hexrun.fails(3, "--model", "model/m.onnx")


def test_external_data_that_is_missing_or_short(hexrun, tmp_path):
    write(tmp_path / "m.onnx", external("w.bin"))
    assert "cannot read 'w.bin': No such file" in hexrun.fails(3, "--model", "m.onnx")
    write(tmp_path / "w.bin", WEIGHTS.tobytes()[:-1])
    assert "has only 7999" in hexrun.fails(3, "--model", "m.onnx")


def test_typed_fields(hexrun):
    values = {
        TensorProto.FLOAT: np.float32([1.5, -2]),
        TensorProto.DOUBLE: np.float64([1e300, 0]),
        TensorProto.INT8: np.int8([-128, 127]),
        TensorProto.INT64: np.int64([-(2**63), 5]),
        TensorProto.UINT64: np.uint64([2**64 - 1, 0]),
        TensorProto.BOOL: np.array([True, False]),
        TensorProto.FLOAT16: np.float16([0.5, -3]),
    }
    g = Graph()
    g.initializers = [
        helper.make_tensor(f"t{kind}", kind, [2], v.tolist()) for kind, v in values.items()
    ]
    outputs = hexrun.outputs(*g.save(hexrun, *(f"t{kind}" for kind in values)))
    for got, wanted in zip(outputs, values.values(), strict=True):
        assert (got.dtype, got.tolist()) == (wanted.dtype, wanted.tolist())


def test_unsorted_nodes_and_initializers_among_the_inputs(hexrun, tmp_path):
    model = scaling_model()
    model.graph.node.reverse()
    model.graph.input.append(helper.make_tensor_value_info("c0", TensorProto.FLOAT, [2000]))
    write(tmp_path / "no-extension", model)
    assert_scales(hexrun, "no-extension")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda graph: graph.node[0].input.__setitem__(0, "neg1"), "cycle"),
        (
            lambda graph: graph.node[0].input.__setitem__(0, "ghost"),
            "nothing defines the tensor 'ghost'",
        ),
        (lambda graph: graph.node[0].output.__setitem__(0, "x0"), "defined twice|cycle"),
        (lambda graph: graph.initializer[0].dims.append(2), "the file holds 8000"),
        (lambda graph: graph.initializer[0].dims.append(-1), "negative"),
        (lambda graph: graph.ClearField("output"), "no graph with outputs"),
    ],
)
def test_a_graph_that_makes_no_sense(hexrun, tmp_path, damage, words):
    model = scaling_model()
    damage(model.graph)
    write(tmp_path / "m.onnx", model)
    message = hexrun.fails(3, "--model", "m.onnx")
    assert any(word in message for word in words.split("|"))


def test_a_file_cut_anywhere_is_refused(hexrun, tmp_path):
    whole = scaling_model().SerializeToString()
    for size in [*range(1, 70, 3), 4000, *range(len(whole) - 60, len(whole))]:
        write(tmp_path / "m.onnx", whole[:size])
        assert "truncated" in hexrun.fails(3, "--model", "m.onnx")


@pytest.mark.parametrize(
    ("name", "contents", "words"),
    [
        ("m.onnx", b"", "the file is empty"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("m.onnx", b"<!DOCTYPE html><html>", "web page"),
        ("m.onnx", b"\xff" * 64, "not an ONNX model"),
        ("m.pt", b"PK\x03\x04", "not a model in any of the installed formats"),
    ],
)
def test_a_foreign_file(hexrun, tmp_path, name, contents, words):
    write(tmp_path / name, contents)
    message = hexrun.fails(3, "--model", name)
    assert f"'{name}'" in message
    assert words in message


def test_a_folder_must_hold_one_model(hexrun, tmp_path):
    assert "No such file" in hexrun.fails(3, "--model", "models")
    write(tmp_path / "models/input_0.pb", scaling_model().graph.initializer[0])
    write(tmp_path / "models/a.onnx", scaling_model())
    assert_scales(hexrun, "models")
    write(tmp_path / "models/b.onnx", scaling_model())
    assert "several models (a.onnx, b.onnx)" in hexrun.fails(3, "--model", "models")
