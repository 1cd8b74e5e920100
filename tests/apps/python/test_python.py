"""The Python package, as the build folder holds it."""

import contextlib
import gc
import inspect
import io
import json
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto
from PIL import Image

from support.command import SCHEMAS, normal
from support.deployments import LINES, answer_of, bar_reader, doubler, save_config, save_model
from support.onnx_graph import Graph
from support.package import package, session_of
from support.paddle_program import Program

X = normal(3, 4)
N = np.int64([5])


@pytest.fixture
def session(tmp_path):
    return package.Session(tmp_path / doubler(tmp_path), device="cpu")


class OtherTensor:
    def __dlpack__(self, **options):
        return X.__dlpack__(**options)

    def __dlpack_device__(self):
        return X.__dlpack_device__()


def test_outputs_have_names_and_indices_and_outlive_the_session(tmp_path):
    session = package.Session(tmp_path / doubler(tmp_path))
    assert session.inputs[0] == package.Port("x", np.dtype(np.float32), (None, None))
    first = session.run({"n": N, "x": X})
    session.run({"n": N, "x": -X})
    del session
    gc.collect()
    assert list(first) == ["add0", "neg1"]
    assert np.array_equal(np.from_dlpack(first["add0"]), X + X)
    assert first[1].tolist() == [-5]


@pytest.mark.parametrize(
    "given",
    [
        np.asfortranarray(X),
        X.astype(">f4"),
        np.repeat(X, 2, axis=1)[:, ::2],
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
        X.tolist(),
        OtherTensor(),
    ],
    ids=["Fortran", "big-endian", "strided", "unaligned", "list", "DLPack"],
)
def test_kinds_of_array(session, given):
    assert np.array_equal(session.run({"x": given, "n": [5]})[0], X + X)


@pytest.mark.parametrize("letter", "?bhilBHILefd")
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 3)])
def test_each_type_comes_back(tmp_path, letter, shape):
    array = np.full(shape, 7).astype(letter)
    g = Graph()
    got = package.Session(tmp_path / save_model(tmp_path, "m.onnx", g, g.input(array))).run(
        {"x0": array}
    )[0]
    assert (got.dtype, got.shape, got.tolist()) == (array.dtype, shape, array.tolist())
    assert not np.shares_memory(got, array)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ([1.0, -2.5, np.inf, np.nan], [1, -2.5, np.inf, np.nan]),
        ([1, 300], [1, 300]),
        # A bfloat16 has 8 significant bits. Ties go to the even one, and nothing is rounded twice.
        ([257, 259, 257 + 2**-30, 3 * 2.0**-134], [256, 260, 258, 2.0**-132]),
        (np.uint16([0x3F80]), [1]),
    ],
)
def test_a_list_for_bfloat16_holds_numbers(tmp_path, given, wanted):
    g = Graph()
    y = g.op("Cast", g.input(X[0], "x"), to=TensorProto.FLOAT)
    g.inputs[0].type.tensor_type.elem_type = TensorProto.BFLOAT16
    np.testing.assert_array_equal(session_of(tmp_path, g, y).run({"x": given})[0], wanted)


@pytest.mark.parametrize(
    ("dtype", "fits", "spills"),
    [
        (np.uint64, [2**63 + 1, 1], [-1]),
        (np.int64, [2**62 + 1, 2.0], [2**63]),
        (np.float16, [65504, np.inf], [1e5]),
        (np.bool_, [True, 0], [2]),
        (np.int8, [-128, 127.0], [np.nan]),
    ],
)
def test_a_list_keeps_its_values_or_is_refused(tmp_path, dtype, fits, spills):
    g = Graph()
    session = session_of(tmp_path, g, g.input(np.zeros(1, dtype), "x"))
    assert session.run({"x": fits})[0].tolist() == fits
    with pytest.raises(package.InvalidError, match="do not fit"):
        session.run({"x": spills})


def test_float64_is_narrowed_aloud(session):
    with pytest.warns(UserWarning, match="converted to float32"):
        assert np.array_equal(session.run({"x": np.float64(X), "n": N})[0], X + X)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({"x": X}, "'n' is missing"),
        ({"xx": X, "n": N}, "did you mean 'x'"),
        ({"x": X, "n": np.int32([5])}, "the array is int32, but the model needs int64"),
        ({"x": X, "n": [0.5]}, "do not fit int64"),
        ({"x": X[0], "n": N}, "the tensor has the shape"),
        ({"x": "text", "n": N}, "needs float32"),
        (X, "must be a dict"),
    ],
)
def test_bad_inputs(session, inputs, words):
    with pytest.raises(package.InvalidError, match=words):
        session.run(inputs)


def test_each_failure_has_its_exception(tmp_path):
    model = tmp_path / doubler(tmp_path)
    g = Graph()
    unknown = tmp_path / save_model(tmp_path, "m.onnx", g, g.op("Novelty", g.input(X)))
    with pytest.raises(package.InvalidError, match="没有"):
        package.Session(tmp_path / "没有.onnx")
    with pytest.raises(package.UsageError, match="precision"):
        package.Session(model, precision="fp8")
    with pytest.raises(package.DeviceError, match="abacus"):
        package.Session(model, device="abacus")
    with pytest.raises(package.UnsupportedError, match="Novelty"):
        package.Session(unknown)
    with pytest.raises(MemoryError, match="memory limit"):
        package.Session(model, memory_limit_mb=1).run({"x": normal(999, 999), "n": N})


def test_an_exception_has_the_parts_of_its_failure(tmp_path):
    g = Graph()
    picked = g.op("Gather", g.input(X, "x"), g.input(N, "n"))
    session = session_of(tmp_path, g, picked, device="ref")
    with pytest.raises(package.InvalidError) as raised:
        session.run({"x": X, "n": N})
    error = raised.value
    assert (error.node, error.device, error.file) == ("gather0", "ref", None)
    assert "5" in error.reason and "gather0" not in error.reason
    assert error.reason in str(error)
    assert vars(pickle.loads(pickle.dumps(error))) == vars(error)

    for wrong in [X[0], X.astype(np.int32)]:  # The core refuses one, and the package the other.
        with pytest.raises(package.InvalidError) as raised:
            session.run({"x": wrong, "n": N})
        assert (raised.value.input, raised.value.node) == ("x", None)

    (tmp_path / "cut.onnx").write_bytes((tmp_path / "model.onnx").read_bytes()[:-9])
    with pytest.raises(package.InvalidError) as raised:
        package.Session(tmp_path / "cut.onnx")
    assert raised.value.file == str(tmp_path / "cut.onnx")


def test_a_session_takes_each_key_of_a_deployment_that_applies_to_it():
    schema = SCHEMAS["deployment.schema.json"]
    keys = {*schema["properties"], *schema["definitions"]["model"]["properties"]}
    of_files = {"$schema", "format", "version", "name", "models"}
    of_deployments = {"before", "after", "each", "warm_up"}
    keywords = set(inspect.signature(package.Session).parameters)
    assert keywords - {"model", "device"} == keys - of_files - of_deployments - {"path", "devices"}


def test_offsets_go_in_and_come_out(hexrun, tmp_path):
    p = Program()
    path = p.save(hexrun, p.op("relu", X=p.input(X)))[1]
    session = package.Session(tmp_path / path)
    assert session.run({"v0": X}, lod={"v0": [[0, 1, 3]]}).lod == {"v1": [[0, 1, 3]]}
    with pytest.raises(package.InvalidError, match="list of levels"):
        session.run({"v0": X}, lod={"v0": [0, 1, 3]})


def test_other_threads_go_on_during_a_run(session):
    """With so long an interval, the main thread gets the GIL back only if a run lets it go."""
    feed, has_noticed, interval = {"x": X, "n": N}, threading.Event(), sys.getswitchinterval()

    def runs_until_noticed():
        return any(session.run(feed) and has_noticed.is_set() for _ in range(200_000))

    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            noticed = pool.submit(runs_until_noticed)
            has_noticed.set()
            assert noticed.result()
    finally:
        sys.setswitchinterval(interval)


def test_a_deployment_answers_as_the_command_does(hexrun, tmp_path):
    deployment = package.Deployment(tmp_path / bar_reader(tmp_path))
    wanted = answer_of(hexrun, "page.png")
    assert (wanted.pop("input"), wanted["lines"]) == ("page.png", LINES)
    page = tmp_path / "page.png"
    pictures = [
        page,
        str(page),
        page.read_bytes(),
        Image.open(page).copy(),
        np.asfortranarray(Image.open(page)),
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(deployment.run, pictures * 4)) == [wanted] * 20
    assert Image.open(io.BytesIO(deployment.draw(page))).width >= wanted["width"]

    finder = deployment.models["find"]
    del deployment
    gc.collect()
    assert finder.run({"x0": np.zeros((1, 3, 1, 1), np.float32)})[0].item() == 1


def test_a_deployment_of_tensors_from_a_dict(tmp_path):
    save_config(tmp_path, {"path": str(tmp_path / doubler(tmp_path)), "after": {"classes": {}}})
    deployment = package.Deployment(json.loads((tmp_path / "d.json").read_bytes()))
    assert deployment.run({"x": [[1, 3, 2]], "n": N})["results"]["model"][0]["class"] == 1


def test_the_devices_are_those_of_the_command(hexrun):
    assert package.devices() == hexrun.json("devices")


def counting_loop(folder, **options):
    """Its output is its input, the count of its iterations."""
    g, inner = Graph(), Graph(prefix="inner_")
    body = inner.body(["i", "c", "sum"], "c", inner.op("Add", "sum", np.int64(1)))
    total = g.op("Loop", g.input(np.array(0), "n"), "", np.int64(0), body=body)
    return package.Session(folder / save_model(folder, "m.onnx", g, total), **options)


def test_a_late_run_raises_a_timeout(tmp_path):
    session = counting_loop(tmp_path, timeout=0.2)
    with pytest.raises(TimeoutError, match="the time limit is 200 ms"):
        session.run({"n": np.array(10**9)})
    assert session.run({"n": np.array(3)})[0] == 3


@contextlib.contextmanager
def interrupted(handler):
    earlier = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, earlier)


def test_ctrl_c_stops_a_run(tmp_path):
    session = counting_loop(tmp_path)
    with interrupted(signal.default_int_handler), pytest.raises(KeyboardInterrupt) as raised:
        session.run({"n": np.array(10**9)})
    assert raised.value.__context__ is None  # It did not wait for the limit on iterations.
    assert session.run({"n": np.array(3)})[0] == 3


def test_a_run_ends_well_if_the_handler_of_ctrl_c_raises_nothing(tmp_path):
    session, heard = counting_loop(tmp_path), []
    with interrupted(lambda *_: heard.append(True)):
        assert session.run({"n": np.array(100_000)})[0] == 100_000
    assert heard == [True]
