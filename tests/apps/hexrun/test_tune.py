"""`hexrun tune`, on a make-believe GPU."""

import signal
import subprocess

import numpy as np
import pytest

from support.c_code import with_and_without_isolation
from support.command import EMULATOR, normal
from support.deployments import save_config
from support.fake_gpus import fake_gpus
from support.onnx_graph import Graph


@pytest.fixture
def gpu(hexrun):
    return [*fake_gpus(hexrun, alpha="100"), "--device", "gpu"]


@pytest.fixture
def model(hexrun):
    """It has two partitions on the GPU, and one on the CPU between them."""
    g = Graph()
    product = g.op("MatMul", g.op("Neg", g.input(normal(2, 4))), normal(4, 3))
    return g.save(hexrun, g.op("Abs", product))


def plans(hexrun, *options):
    return hexrun(*options, "--device-option", "gpu.verbose=1").stderr


def test_the_report_has_each_layer_and_the_totals(hexrun, gpu, model):
    report = hexrun.json("tune", *model, *gpu)
    small, large = {"kernel": "small", "ms": 4}, {"kernel": "large", "ms": 1}
    same = {"device": "alpha:0", "candidates": 2, "default": small}
    assert report["layers"] == [
        {**same, "nodes": ["neg0"], "best": large},
        {**same, "nodes": ["abs2"], "best": small},
    ]
    assert (report["default_ms"], report["best_ms"]) == (8, 5)
    assert [row["layers"] for row in report["devices"]] == [2, 0]


def test_the_table_and_the_progress_bar(hexrun, gpu, model):
    result = hexrun("tune", *model, *gpu)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["neg0", "alpha:0", "2", "small", "4.000", "large", "1.000"] in rows
    assert "took 8.000 ms, and now take 5.000 ms" in result.stdout
    assert result.stderr.endswith(f"Tuning [{'#' * 30}] 2 of 2\n")


@with_and_without_isolation
def test_later_runs_find_the_winners_for_that_shape_and_cache(hexrun, gpu, model, isolation):
    run = [*model[:2], *gpu, *isolation, "--shape"]
    assert "plans 20 with small" in plans(hexrun, *run, "x0=5x4", "--cache-dir", "own")
    hexrun("tune", *model[:2], *gpu, "--shape", "x0=5x4", "--cache-dir", "own")
    assert "plans 20 with large" in plans(hexrun, *run, "x0=5x4", "--cache-dir", "own")
    assert "plans 24 with small" in plans(hexrun, *run, "x0=6x4", "--cache-dir", "own")
    assert "plans 20 with small" in plans(hexrun, *run, "x0=5x4")


def test_a_package_takes_the_winners_to_another_machine(hexrun, gpu, model):
    options = [*gpu, "--shape", "x0=5x4", "--cache-dir"]
    hexrun("tune", *model[:2], *options, "own")
    hexrun("compile", *model[:2], *options, "own", "--output", "m.hexrun")
    assert "plans 20 with large" in plans(hexrun, "--model", "m.hexrun", *options, "fresh")


def test_a_device_with_nothing_to_tune_says_so(hexrun, model):
    fake_gpus(hexrun)
    assert hexrun("tune", *model, "--device", "ref").stdout == (
        "ref has nothing to tune in this model.\n"
    )
    assert hexrun.json("tune", *model)["layers"] == []


def test_a_loop_s_body_is_tuned_once(hexrun, gpu):
    g, inner = Graph(), Graph(prefix="inner_")
    body = inner.body(["i", "c", "v"], "c", inner.op("Concat", "v", inner.op("Neg", "v"), axis=0))
    last = g.op("Loop", g.input(np.array(5)), "", g.input(normal(3)), body=body)
    layers = hexrun.json("tune", *g.save(hexrun, last), *gpu)["layers"]
    assert [row["nodes"] for row in layers] == [["inner_neg0"]]


def test_the_cache_must_be_writable(hexrun, gpu, model):
    assert "the cache is turned off" in hexrun.fails(2, "tune", *model, *gpu, "--cache-dir", "")
    message = hexrun.fails(2, "tune", *model, *gpu, "--cache-dir", "model.onnx/cache")
    assert "cannot write to the cache 'model.onnx/cache'" in message


def test_what_cannot_be_tuned_is_refused(hexrun, gpu, model):
    tune = ["tune", *model, *gpu]
    assert "'auto' cannot be tuned" in hexrun.fails(2, *tune[:-1], "auto")
    assert "has no option '--isolate'" in hexrun.fails(2, *tune, "--isolate")
    assert "the limit is 1" in hexrun.fails(4, *tune, "--device-option", "gpu.limit=1")
    message = hexrun.fails(5, *tune, "--device-option", "gpu.tuning=fail")
    assert "device 'alpha:0': the clock has stopped" in message


def test_a_deployment_s_isolation_and_timeout_do_not_apply(hexrun, gpu, model):
    entry = {"name": "m", "path": "model.onnx", "isolate": True}
    save_config(hexrun.folder, entry, timeout=0.001)
    result = hexrun("tune", "--config", "d.json", *model[2:], *gpu)
    assert "not isolated" in result.stderr and "now take 5.000 ms" in result.stdout


def test_ctrl_c_ends_it_and_keeps_the_winners_so_far(hexrun, gpu, model):
    command = [*EMULATOR, hexrun.program, "tune", *model, *gpu]
    with subprocess.Popen(
        [*command, "--device-option", "gpu.tuning=stall"],
        cwd=hexrun.folder,
        env=hexrun.environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert any(line.startswith("Tuning") for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()
        assert "tuning was interrupted" in process.stderr.read()
    assert "plans 8 with large" in plans(hexrun, *model, *gpu)
