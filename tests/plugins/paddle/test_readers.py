"""The three formats, the ways to name their files, and files that are not what they should be."""

import pickle

import numpy as np
import pytest

from support.command import assert_close, normal
from support.paddle_program import Pir, Program, record

X, W, BIAS = normal(2, 40), normal(40, 30), normal(30)
WANTED = np.maximum(X @ W + BIAS, 0)


def dense(names=("w.10", "w.2")):
    p = Program()
    product = p.op("mul", X=p.input(X), Y=p.weight(W, names[1]))
    return p, p.op("relu", X=p.op("elementwise_add", X=product, Y=p.weight(BIAS, names[0]), axis=1))


def write(hexrun, files):
    (hexrun.folder / "m").mkdir(exist_ok=True)
    for name, contents in files.items():
        (hexrun.folder / "m" / name).write_bytes(contents)


def assert_runs(hexrun, *options):
    np.save(hexrun.folder / "x.npy", X)
    assert_close(hexrun.outputs(*options, "--input", "x.npy")[0], WANTED)


@pytest.mark.parametrize(
    ("program", "weights"),
    [
        ("inference.pdmodel", "inference.pdiparams"),
        ("__model__", "__params__"),
        ("model", "params"),
    ],
)
def test_the_folder_the_program_or_the_weights_name_a_model(hexrun, program, weights):
    p, y = dense()
    write(
        hexrun,
        {program: p.program_desc(y), weights: p.combined_weights(), "labels.txt": b"\ncat\n"},
    )
    for path in ["m", f"m/{program}", f"m/{weights}"]:
        assert_runs(hexrun, "--model", path)


def test_weights_in_a_file_each_or_named_by_the_user(hexrun):
    p, y = dense()
    write(hexrun, {"__model__": p.program_desc(y), "odd.bin": p.combined_weights()})
    assert "--params" in hexrun.fails(3, "--model", "m")
    assert_runs(hexrun, "--model", "m", "--params", "m/odd.bin")
    write(hexrun, {name: record(array) for name, array in p.weights.items()})
    assert_runs(hexrun, "--model", "m")
    assert_runs(hexrun, "--model", "m/w.2")


def test_a_variables_name_never_leads_outside_the_folder(hexrun, tmp_path):
    p, y = dense(("b", "../secret"))
    write(hexrun, {"__model__": p.program_desc(y), "b": record(BIAS), "../secret": record(W)})
    assert "outside the model's folder" in hexrun.fails(3, "--model", "m")


def test_declared_extents_are_hints(hexrun):
    p, y = dense()
    model = p.save(hexrun, y)[:2]
    assert hexrun.json("inspect", *model)["inputs"][0]["shape"] == [2, 40]
    assert hexrun.outputs(*model, "--shape", "5x40")[0].shape == (5, 30)


def test_json_with_a_byte_order_mark(hexrun, tmp_path):
    p = Pir()
    model = p.save(hexrun, p.op("relu", p.op("add", p.op("matmul", p.input(X), W), BIAS)))[:2]
    assert_runs(hexrun, *model)
    (tmp_path / "m.json").write_bytes(
        b"\xef\xbb\xbf" + (tmp_path / "m.json").read_bytes() + b"\r\n"
    )
    assert_runs(hexrun, "--model", "m.pdiparams")
    assert hexrun.index[0]["name"] == "out0"


def test_unknown_json_operators_are_listed(hexrun):
    p = Pir()
    message = hexrun.fails(
        4, *p.save(hexrun, p.op("second_riddle", p.op("first_riddle", p.input(X))))
    )
    assert "pd_op.first_riddle" in message
    assert "pd_op.second_riddle" in message


def test_a_lite_file_reuses_names_and_fuses(hexrun):
    p = Program()
    x = p.input(X)
    p.op("io_copy", Input=x, into=x)
    p.op("fc", Input=x, W=p.op("io_copy_once", Input=W), Bias=BIAS, activation_type="relu", into=x)
    write(hexrun, {"model.nb": p.naive_buffer(x)})
    assert_runs(hexrun, "--model", "m")


def test_lite_int8_kernels_and_quantised_weights(hexrun):
    p = Program()
    kernel = "__@kernel_type_attr@__"
    x = p.input(np.float32([[1.25, -0.75, 100]]))
    whole = p.op("calib", Input=x, scale=0.5, **{kernel: "calib/fp32_to_int8/4/2/1"})  # 3, -2, 127
    weights = p.weight(np.int8([[1, 2], [3, 4], [0, 1]]), "w")
    scales = {"Input0_scale": [0.5], "W0_scale": [2.0, 0.5], "Out0_scale": [2.0]}
    int8 = p.op(
        "fc", Input=whole, W=weights, enable_int8=1, **scales, **{kernel: "fc/int8out/4/2/1"}
    )
    weight_only = p.op("fc", Input=x, W=weights, w_quant_scale=[2.0, 0.5])
    write(hexrun, {"model.nb": p.naive_buffer(int8, weight_only)})
    got = hexrun.outputs("--model", "m", *hexrun.feed(p.feeds), "--profile")
    assert "int8 gemm" in [row["kernel"] for row in hexrun.report["profile"]]
    assert got[0].tolist() == [[-2, 16]]  # (3 - 6) x 1 / 2, and (6 - 8 + 127) x 0.25 / 2, rounded.
    assert got[1].tolist() == [[(1.25 - 2.25) * 2, (2.5 - 3 + 100) * 0.5]]


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        (record(normal(31)) + record(W), "weights of another model"),
        (record(BIAS) + record(W) + record(W), "weights of another model"),
        (record(BIAS), "truncated or belongs to another model"),
        ((record(BIAS) + record(W))[:-1], "truncated"),
        (pickle.dumps({"w": [1]}), "training checkpoint"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_weights(hexrun, weights, words):
    p, y = dense()
    write(hexrun, {"m.pdmodel": p.program_desc(y), "m.pdiparams": weights})
    assert words in hexrun.fails(3, "--model", "m")


def test_raw_weights_in_the_folder_are_no_second_model(hexrun):
    p, y = dense()
    weights = np.float32([229 / 16384, 0]).tobytes()  # The bytes 0, 0 and "e" come first.
    write(hexrun, {"m.nb": p.naive_buffer(y), "m.data": weights})
    assert hexrun.json("inspect", "--model", "m")["outputs"]


def test_what_is_no_inference_model(hexrun):
    p, y = dense()
    write(hexrun, {"best.pdparams": pickle.dumps({}), "old.nb": p.naive_buffer(y, version=1)})
    assert "training checkpoint" in hexrun.fails(3, "--model", "m/best.pdparams")
    assert "older layout" in hexrun.fails(3, "--model", "m/old.nb")
    assert "training program" in hexrun.fails(3, *p.save(hexrun))


@pytest.mark.parametrize("name", ["m.pdmodel", "m.nb", "m.json"])
def test_a_truncated_program(hexrun, tmp_path, name):
    p, y = dense()
    p.save(hexrun, y)
    (tmp_path / "m.nb").write_bytes(p.naive_buffer(y))
    pir = Pir()
    pir.save(hexrun, pir.input(X))
    whole = (tmp_path / name).read_bytes()
    for size in np.linspace(20, len(whole) - 1, 12, dtype=int):
        (tmp_path / name).write_bytes(whole[:size])
        assert "truncated" in hexrun.fails(3, "--model", name)


def test_a_lite_file_that_lacks_its_maxima(hexrun):
    p = Program()
    y = p.op(
        "__xpu__resnet50",
        "Output",
        Input=p.input(X),
        MaxFilter=p.variable(name="conv1_weights_max"),
    )
    write(hexrun, {"model.nb": p.naive_buffer(y)})
    assert "without its _max tensors" in hexrun.fails(3, "--model", "m")
