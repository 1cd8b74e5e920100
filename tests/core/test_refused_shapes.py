"""A partition whose shapes a device refuses runs on the next devices."""

import json

import numpy as np
import pytest

from support.c_code import with_and_without_isolation
from support.command import SANITIZED, assert_close, normal
from support.deployments import save_config, save_model
from support.fake_gpus import devices_in, environment, fake_gpus, plugin_files
from support.onnx_graph import Graph
from support.package import run_script

REASON = "device 'alpha:0' declined: a tensor has 12 elements, and the limit is 10"


@pytest.fixture
def limited(hexrun):
    return [*fake_gpus(hexrun, alpha="100", beta="100"), "--device-option", "alpha.limit=10"]


def negation(hexrun, size=12):
    g = Graph()
    return g.save(hexrun, g.op("Neg", g.input(normal(size))))


@with_and_without_isolation
def test_the_request_runs_on_the_next_device_with_one_notice(hexrun, limited, isolation):
    options = [*negation(hexrun), *limited, "--device", "alpha", *isolation]
    assert_close(hexrun.outputs(*options, "--profile")[0], -normal(12))
    assert devices_in(hexrun.report) == ["cpu"]
    (cpu,) = {row["device"] for row in hexrun.report["profile"]}
    assert cpu != "alpha:0"
    notice = f"hexrun: {REASON}; requests of this shape fall back to {cpu}\n"
    assert hexrun(*options).stderr == notice


def test_other_shapes_stay_and_each_is_planned_once(hexrun, limited):
    shapes = ["--shape", "x0=4", "--shape", "x0=12", "--runs", 10, "--warmup", 1]
    options = [*negation(hexrun)[:2], *limited, "--device", "alpha", *shapes]
    result = hexrun("bench", *options, "--device-option", "alpha.verbose=1", "--json")
    report = json.loads(result.stdout)
    assert (devices_in(report), report["failovers"]) == (["alpha:0"], 6)
    assert [result.stderr.count(part) for part in ["plans 4 ", "plans 12 ", REASON]] == [1, 1, 1]


def three_partitions(hexrun, *sizes):
    """The device has no Concat, which joins an input to each partition's result for the next."""
    g = Graph()
    parts = [normal(size) for size in sizes]
    x = g.op("Neg", g.input(parts[0]))
    for part in parts[1:]:
        x = g.op("Neg", g.op("Concat", x, g.input(part), axis=0))
    return g.save(hexrun, x), np.concatenate([-parts[0], parts[1], -parts[2]])


@pytest.mark.parametrize(("sizes", "staying"), [((3, 3, 3), 3), ((3, 3, 6), 2), ((3, 9, 3), 1)])
def test_only_the_refused_partitions_move(hexrun, limited, sizes, staying):
    model, wanted = three_partitions(hexrun, *sizes)
    options = [*model, *limited, "--device", "alpha"]
    assert_close(hexrun.outputs(*options)[0], wanted)
    for report in [hexrun.report, hexrun.json("explain", *options)]:
        assert {row["device"]: row["nodes"] for row in report["placement"]}["alpha:0"] == staying
    assert hexrun(*options).stderr.count("declined") == (staying < 3)


def test_a_later_request_may_move_more(hexrun, monkeypatch):
    three_partitions(hexrun, 1, 1, 1)
    for key, value in environment({"alpha": "100"}).items():
        monkeypatch.setenv(key, value)
    script = f"""
options = {{"plugins": {plugin_files(["alpha"])!r}, "device_options": {{"alpha": {{"limit": 10}}}}}}
session = hexrun.Session("model.onnx", "alpha", **options)
for sizes in [(3, 3, 6), (3, 9, 3), (3, 3, 6), (3, 3, 3)]:
    feeds = {{f"x{{i}}": np.ones(size, np.float32) for i, size in enumerate(sizes)}}
    print(int(session.run(feeds)[0].sum()), session.explain()["failovers"])
"""
    assert run_script(hexrun.folder, script).stdout.splitlines() == ["-6 1", "3 2", "-6 3", "-3 3"]


def test_concurrent_requests_share_the_notice(hexrun, limited):
    options = [*negation(hexrun), *limited, "--device", "alpha", "--requests", 4, "--threads", 2]
    assert hexrun("bench", *options).stderr.count(REASON) == 1


@pytest.mark.parametrize(("limit", "used"), [(20, "beta:0"), (11, "cpu")])
def test_the_next_device_may_refuse_too(hexrun, limited, limit, used):
    options = ["--device", "alpha,beta", "--device-option", f"beta.limit={limit}"]
    result = hexrun("run", *negation(hexrun), *limited, *options, "--json")
    (row,) = json.loads(result.stdout)["placement"]
    assert devices_in({"placement": [row]}) == [used]
    takers = [line.split()[-1] for line in result.stderr.splitlines()]
    assert takers == list(dict.fromkeys(["beta:0", row["device"]]))


def test_with_no_fallback_only_a_listed_device_takes_over(hexrun, limited):
    options = [*negation(hexrun), *limited, "--no-fallback", "--device"]
    for command in ["run", "explain"]:
        assert REASON in hexrun.fails(4, command, *options, "alpha")
    assert devices_in(hexrun.json("run", *options, "alpha,beta")) == ["beta:0"]


@pytest.mark.parametrize(("size", "used"), [(10, "alpha:0"), (12, "cpu")])
def test_explain_tells_where_the_shapes_would_run(hexrun, limited, size, used):
    options = ["explain", *negation(hexrun, size), *limited, "--device", "alpha"]
    report = hexrun.json(*options)
    assert (devices_in(report), report["failovers"]) == ([used], 0)
    assert (REASON in hexrun(*options).stderr) == (used == "cpu")


def test_a_pinned_node_moves_too(hexrun, limited):
    inputs = negation(hexrun)[2:]
    model = {"name": "m", "path": "model.onnx", "pins": {"operators": {"Neg": "alpha"}}}
    save_config(hexrun.folder, model)
    assert devices_in(hexrun.json("run", "--config", "d.json", *inputs, *limited)) == ["cpu"]


@pytest.mark.parametrize(("iterations", "stays"), [(2, True), (4, False)])
def test_a_tensor_may_outgrow_the_device_in_a_loop(hexrun, limited, iterations, stays):
    g, inner = Graph(), Graph(prefix="inner_")
    doubled = inner.op("Concat", "v", inner.op("Neg", "v"), axis=0)
    body = inner.body(["i", "c", "v"], "c", doubled)
    last = g.op("Loop", g.input(np.array(iterations)), "", g.input(normal(3)), body=body)
    wanted = normal(3)
    for _ in range(iterations):
        wanted = np.concatenate([wanted, -wanted])
    assert_close(hexrun.outputs(*g.save(hexrun, last), *limited, "--device", "alpha")[0], wanted)
    assert ("alpha:0" in devices_in(hexrun.report)) == stays


@pytest.mark.parametrize("is_large", [False, True])
def test_only_the_branch_that_is_taken_counts(hexrun, limited, is_large):
    g, then, other = Graph(), Graph(prefix="then_"), Graph(prefix="else_")
    large, small = g.input(normal(12)), g.input(normal(3))
    bodies = then.body([], then.op("Neg", large)), other.body([], other.op("Neg", small))
    y = g.op("If", g.input(np.array(is_large)), then_branch=bodies[0], else_branch=bodies[1])
    got = hexrun.outputs(*g.save(hexrun, y), *limited, "--device", "alpha")[0]
    assert_close(got, -normal(12 if is_large else 3))
    assert ("alpha:0" in devices_in(hexrun.report)) != is_large


def test_refusals_in_a_graph_and_in_its_branch_leave_the_rest_on_the_device(hexrun, limited):
    g, then, other = Graph(), Graph(prefix="then_"), Graph(prefix="else_")
    small = g.op("Neg", g.input(normal(3)))
    large = g.op("Neg", g.op("Concat", small, g.input(normal(9)), axis=0))
    bodies = then.body([], then.op("Abs", large)), other.body([], other.op("Neg", large))
    y = g.op("If", g.input(np.array(True)), then_branch=bodies[0], else_branch=bodies[1])
    options = [*g.save(hexrun, y), *limited, "--device", "alpha"]
    assert_close(hexrun.outputs(*options)[0], np.abs(np.concatenate([normal(3), normal(9)])))
    assert {row["device"]: row["nodes"] for row in hexrun.report["placement"]}["alpha:0"] == 1
    assert hexrun(*options).stderr.count(REASON) == 1


def test_auto_leaves_the_device_out(hexrun, limited):
    result = hexrun(*negation(hexrun), *limited, "--device", "auto")
    assert f"auto leaves out alpha:0: {REASON}" in result.stderr


def test_the_checks_do_not_take_the_cpu_s_answer_for_the_device_s(hexrun, limited):
    assert "fell back" in hexrun.fails(
        5, "verify", *negation(hexrun), *limited, "--device", "alpha"
    )
    options = [*limited[:-1], "alpha.limit=0", "--device", "alpha", "--case", "neg-0"]
    (case,) = hexrun.json("conform", *options, code=4)["cases"]
    assert case["result"] == "declined" and "shapes that the device refuses" in case["detail"]


@pytest.fixture
def run_with_weights(tmp_path, monkeypatch):
    """Runs a script that has `make(device)`, for a model with 64 MB of weights, and `rows`."""
    g = Graph()
    weights = np.ones((4096, 4096), np.float32)
    save_model(tmp_path, "m.onnx", g, g.op("MatMul", g.op("Neg", g.input(normal(1, 1))), weights))
    for key, value in environment({"alpha": "100"}).items():
        monkeypatch.setenv(key, value)
    prelude = f"""
def make(device):
    options = {{"gpu": {{"limit": 4096}}}} if device == "gpu" else None
    plugins = {plugin_files(["alpha"])!r}
    return hexrun.Session("m.onnx", device, plugins=plugins, device_options=options)

def rows(count):
    return {{"x0": np.ones((count, 4096), np.float32)}}
"""
    return lambda script: run_script(tmp_path, prelude + script).stdout


@pytest.mark.skipif(SANITIZED, reason="the sanitizer has memory of its own")
def test_a_session_that_meets_no_refusal_holds_its_weights_once(run_with_weights):
    script = "session = make({!r}); session.run(rows(1)); print(megabytes('VmRSS'))"
    gpu, cpu = (int(run_with_weights(script.format(device))) for device in ["gpu", "cpu"])
    assert gpu < cpu + 32


@pytest.mark.parametrize(
    "change", ["os.remove('m.onnx')", "open('new', 'w').close(); os.rename('new', 'm.onnx')"]
)
def test_the_model_s_file_may_be_gone_by_then(run_with_weights, change):
    script = f"session = make('gpu'); {change}; print(session.run(rows(2))[0].max())"
    assert float(run_with_weights(script)) == -4096


def test_a_file_that_was_written_to_fails_only_the_refused_request(run_with_weights):
    script = """
session = make("gpu")
open("m.onnx", "w").close()
try:
    session.run(rows(2))
except hexrun.UnsupportedError as error:
    print(error)
print(session.run(rows(1))[0].max())
"""
    message, result = run_with_weights(script).splitlines()
    assert "the limit is 4096" in message and "has been written to" in message
    assert float(result) == -4096
