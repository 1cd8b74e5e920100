"""Packages, buckets, plugins from packages, and tensors that stay on a device."""

import gc

import numpy as np
import pytest

from support.command import BUILD, TEST_PLUGINS
from support.npu import BOARD, NPU, assert_on_grid, block
from support.onnx_graph import Graph
from support.package import package, run_script, session_of
from support.quantized import integers

ON_NPU = {"device": "npu:model", "plugins": [NPU], "fallback": False}
X = integers(np.int8, 2, 5) // 8


def summing(folder, **options):
    """y = x + total, on one grid of i8, so that the sum is exact."""
    g, grid = Graph(), (np.float32(0.5), np.int8(0))
    terms = [
        g.op("DequantizeLinear", g.input(X, name, fixed=True), *grid) for name in ["x", "total"]
    ]
    total = g.op("QuantizeLinear", g.op("Add", *terms), *grid)
    return session_of(folder, g, total, **ON_NPU, **options), total


@pytest.fixture(params=[False, True], ids=["in process", "isolated"])
def isolate(request):
    return request.param


def test_bytes_stay_on_the_device_between_runs(tmp_path, isolate):
    session, _ = summing(tmp_path, isolate=isolate)
    total = X
    for _ in range(3):
        total = session.run({"x": X, "total": total}, keep_on_device=True)[0]
    assert isinstance(total, package.DeviceTensor)
    assert (total.device, total.dtype, total.shape) == ("npu:model", np.int8, (2, 5))
    other, _ = summing(tmp_path, isolate=isolate)
    np.testing.assert_array_equal(other.run({"x": X, "total": total})[0], 5 * X)
    del session, other
    gc.collect()
    for read in [np.asarray, np.from_dlpack, package.DeviceTensor.numpy]:
        np.testing.assert_array_equal(read(total), 4 * X)


def test_dlpack_lends_the_memory_itself(tmp_path):
    kept = summing(tmp_path)[0].run({"x": X, "total": X}, keep_on_device=True)[0]
    first, second = np.from_dlpack(kept), np.from_dlpack(kept)
    assert np.shares_memory(first, second)
    kept.__dlpack__()  # Nobody takes this one.
    with pytest.raises(BufferError, match="only to the host"):
        kept.__dlpack__(dl_device=(2, 0))
    del kept
    gc.collect()
    np.testing.assert_array_equal(first, 2 * X)


def test_a_kept_tensor_is_checked_as_any_input_is(tmp_path):
    kept = summing(tmp_path)[0].run({"x": X, "total": X}, keep_on_device=True)[0]
    g = Graph()
    with pytest.raises(package.InvalidError, match="type i8, but the model needs f32"):
        session_of(tmp_path, g, g.op("Neg", g.input(X.astype(np.float32)))).run({"x0": kept})
    g = Graph()
    negated = session_of(tmp_path, g, g.op("Neg", g.input(X))).run({"x0": kept})
    np.testing.assert_array_equal(negated[0], -2 * X)


def test_a_state_of_bytes_stays_on_the_device(tmp_path, isolate):
    session, total = summing(tmp_path, isolate=isolate)
    stream = session.stream({"total": total})
    for _ in range(3):
        stream.run({"x": X})
    np.testing.assert_array_equal(stream.copy().states()["total"], 3 * X)


def test_the_memory_of_the_allocator_serves_both_ways_and_outlives_its_session(tmp_path):
    session, total = summing(tmp_path)
    x, y = (session.empty(X.shape, np.int8) for _ in "xy")
    x[:] = X
    session.run({"x": x, "total": x}, out={total: y})
    with pytest.raises(package.UsageError, match="complex"):
        session.empty([1], np.complex64)
    with pytest.raises(package.InvalidError, match="negative"):
        session.empty([-1])
    del session
    gc.collect()
    np.testing.assert_array_equal(y, 2 * X)


def test_a_device_reaches_the_tensors_at_its_borders(tmp_path, isolate):
    g = Graph()
    y = g.op("Cos", g.op("Neg", g.op("Sin", g.input(np.zeros(1, np.float32)))))
    (tmp_path / "m.onnx").write_bytes(g.proto(y).SerializeToString())
    script = f"""
plugins = [{str(TEST_PLUGINS / "pinning.so")!r}]
session = hexrun.Session("m.onnx", device="pinning", plugins=plugins, isolate={isolate})
for size in [10, 50_000, 10, 500_000]:
    x = np.linspace(0, 3, size, dtype=np.float32)
    try:
        np.testing.assert_allclose(session.run({{"x0": x}})[0], np.cos(np.sin(x)), 1e-5)
    except hexrun.Error as error:
        print(size, error)
del session
"""
    result = run_script(tmp_path, script)
    # Its allocator has no limit, but it refuses to pin the last tensors, and then fails on them.
    assert ("it pins at most 1 MB" in result.stderr) == isolate
    assert (result.stdout + result.stderr).count("out of the device's reach") == isolate
    assert "closed with 0 blocks" in result.stderr


def test_a_package_is_compiled_and_loaded(tmp_path):
    g, y, wanted = block(batch=3)
    model, output = tmp_path / "m.onnx", tmp_path / "m.hexrun"
    model.write_bytes(g.proto(y).SerializeToString())
    report = package.compile(
        model, output, "npu", plugins=[NPU], buckets=[2], shapes=[{"x": [1, 8, 5, 6]}]
    )
    assert report["graphs"][0]["inputs"][0]["shape"] == [2, 8, 5, 6]
    session = package.Session(output, plugins=[BOARD], fallback=False)
    package.compile(model, output)  # The session still has the file that this one replaces.
    assert_on_grid(session.run(g.feeds)[0], wanted)
    with pytest.raises(package.UsageError, match="is a file of the model"):
        package.compile(model, model)


def test_an_entry_point_leads_python_and_the_command_to_a_plugin(tmp_path):
    (tmp_path / "vendor").mkdir()
    (tmp_path / "vendor" / "__init__.py").write_text("raise SystemExit('it is never imported')")
    (tmp_path / "vendor" / "npu.so").symlink_to(NPU)
    (tmp_path / "vendor-1.dist-info").mkdir()
    (tmp_path / "vendor-1.dist-info" / "METADATA").write_text("Name: vendor")
    entries = "[hexrun.plugins]\nnpu = vendor\nstale = gone.away\n"
    (tmp_path / "vendor-1.dist-info" / "entry_points.txt").write_text(entries)
    script = f"""
assert "npu:model" in [row["name"] for row in hexrun.devices()]
from hexrun.__main__ import main
execv, sys.argv = os.execv, ["hexrun", "devices"]
os.execv = lambda _, words: execv({str(BUILD / "apps/hexrun/hexrun")!r}, words)
main()
"""
    result = run_script(tmp_path, script)
    assert "npu:model" in result.stdout
    assert "the plugin 'stale' names 'gone.away', which is no package" in result.stderr
