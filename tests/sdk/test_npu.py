"""The modelled NPU: fixed shapes, buckets, int8 borders, device memory and packages."""

import re

import numpy as np
import pytest

from support.c_code import native_only, with_and_without_isolation
from support.command import TEST_PLUGINS, assert_close, normal
from support.deployments import save_config
from support.npu import BOARD, NPU, ON_NPU, assert_on_grid, block
from support.onnx_graph import Graph

ON_BOARD = ["--plugin", BOARD, "--model", "m.hexrun"]


def saved(hexrun, **options):
    g, y, hexrun.wanted = block(**options)
    return g.save(hexrun, y)


def on_npu(report):
    return [row for row in report["partitions"] if row["device"] == "npu:model"]


def border_types(partitions):
    return {one["dtype"] for row in partitions for one in row["inputs"] + row["outputs"]}


@with_and_without_isolation
def test_an_open_batch_is_fixed_at_the_first_run(hexrun, isolation):
    run = [*saved(hexrun, batch=2), *ON_NPU, "--no-fallback", *isolation]
    assert "fall back" not in hexrun(*run).stderr
    assert_on_grid(hexrun.outputs(*run)[0], hexrun.wanted)
    report = hexrun.json("explain", *run)
    assert [row["op"] for row in report["nodes"]] == [
        *("quantize", "int8.conv", "int8.conv", "int8.add", "dequantize")
    ]
    assert [row["source_op"] for row in report["nodes"][1:4]] == ["Conv", "Conv", "Add"]
    assert border_types(on_npu(report)) == {"u8"}


def test_no_fallback_is_announced_for_shapes_that_never_run(hexrun):
    assert "fall back" not in hexrun(*saved(hexrun), *ON_NPU).stderr


@with_and_without_isolation
def test_only_bytes_pass_between_its_partitions(hexrun, isolation):
    run = [*saved(hexrun, with_detour=True), *ON_NPU, *isolation]
    assert "(DequantizeLinear" not in hexrun(*run).stderr
    assert_on_grid(hexrun.outputs(*run)[0], hexrun.wanted)
    partitions = on_npu(hexrun.json("explain", *run))
    assert (len(partitions), border_types(partitions)) == (2, {"u8"})
    assert "Sigmoid" in hexrun.fails(4, *run, "--no-fallback")


def test_the_dump_shows_the_graph_that_the_backend_is_given(hexrun):
    hexrun("explain", *saved(hexrun), *ON_NPU, "--dump", "graph.txt")
    dump = (hexrun.folder / "graph.txt").read_text()
    assert "on npu:model\n  inputs %0: u8[1,8,5,6]\n" in dump
    assert re.search(
        r"= int8.conv\(%0, constant i8\[8,8,1,1\].* output_zero=7 .*bounds=0,inf", dump
    )


@with_and_without_isolation
def test_a_package_is_made_without_the_chip_and_runs_without_the_compiler(hexrun, isolation):
    run = saved(hexrun)
    report = hexrun.json(
        "compile", *run[:2], "--plugin", NPU, "--device", "npu", "--output", "m.hexrun"
    )
    (graph,) = report["graphs"]
    assert (graph["placement"][0]["device"], graph["placement"][0]["absent"]) == ("npu:0", True)
    (y,) = hexrun.outputs(*ON_BOARD, *run[2:], "--no-fallback", *isolation)
    assert_on_grid(y, hexrun.wanted)
    assert "npu:model" in {row["device"] for row in hexrun.report["placement"]}


def test_a_board_says_why_it_cannot_take_other_shapes(hexrun):
    hexrun("compile", *saved(hexrun)[:2], *ON_NPU, "--output", "m.hexrun")
    run = [*ON_BOARD, *saved(hexrun, batch=3)[2:]]
    assert "the plugin has no compiler" in hexrun.fails(4, *run, "--no-fallback")
    assert "the plugin has no compiler" in hexrun(*run).stderr
    assert_on_grid(hexrun.outputs(*run)[0], hexrun.wanted)


@native_only
@pytest.mark.parametrize(("old", "new"), [(b"model-1\0", b"model-2\0"), (b"0.1\0", b"0.2\0")])
def test_a_blob_for_another_chip_or_version_is_named(hexrun, old, new):
    run = saved(hexrun)
    hexrun("compile", *run[:2], *ON_NPU, "--output", "m.hexrun")
    for plugin in [NPU, BOARD]:
        assert plugin.read_bytes().count(old) == 1
        (hexrun.folder / plugin.name).write_bytes(plugin.read_bytes().replace(old, new))
    words = rf"is for 'npu' \(version 0.1, model-1\), and this is 'npu' \(.*{new[:-1].decode()}"
    run = ["--model", "m.hexrun", *run[2:], "--no-fallback"]
    assert re.search(words + ".*compiled again", hexrun(*run, "--plugin", NPU.name).stderr)
    assert re.search(words + ".*no compiler", hexrun.fails(4, *run, "--plugin", BOARD.name))


@pytest.mark.parametrize("batch", [1, 2, 3, 4, 5, 11])
def test_a_batch_is_split_and_padded_to_the_buckets_of_a_package(hexrun, batch):
    run = saved(hexrun, batch=batch)
    report = hexrun.json("compile", *run[:2], *ON_NPU, "--buckets", "2,4", "--output", "m.hexrun")
    assert [graph["inputs"][0]["shape"][0] for graph in report["graphs"]] == [2, 4]
    assert_on_grid(hexrun.outputs(*ON_BOARD, *run[2:], "--no-fallback")[0], hexrun.wanted)


def test_a_package_takes_the_shapes_of_the_warm_up(hexrun):
    run = saved(hexrun, batch=3)
    model = {
        "name": "m",
        "path": "model.onnx",
        "warm_up": [{"x": [3, 8, 5, 6]}, {"x": [5, 8, 5, 6]}],
    }
    save_config(hexrun.folder, model)
    report = hexrun.json("compile", "--config", "d.json", *ON_NPU, "--output", "m.hexrun")
    assert [graph["inputs"][0]["shape"][0] for graph in report["graphs"]] == [3, 5]
    assert_on_grid(hexrun.outputs(*ON_BOARD, *run[2:], "--no-fallback")[0], hexrun.wanted)


def test_samples_that_meet_are_never_padded(hexrun):
    g, x = Graph(), normal(3, 4)
    run = [*g.save(hexrun, g.op("Softmax", g.input(x), axis=0)), "--buckets", "4"]
    assert "runs whole, and not in buckets" in hexrun(*run).stderr
    assert_close(hexrun.outputs(*run)[0], np.exp(x) / np.exp(x).sum(0))


def test_buckets_need_an_open_batch(hexrun):
    g = Graph()
    run = g.save(hexrun, g.op("Neg", g.input(normal(3, 4), fixed=True)))
    assert "open first axis" in hexrun.fails(2, *run, "--buckets", "4")


def test_a_device_on_f16_has_only_halves_at_its_borders(hexrun):
    g, x, matrix = Graph(), normal(3, 8), normal(8, 8)
    first = g.op("Relu", g.op("MatMul", g.input(x), matrix))
    run = g.save(hexrun, g.op("Add", g.op("Sin", first), first))
    run += ["--plugin", TEST_PLUGINS / "halves.so", "--device", "halves"]
    partitions = [
        row for row in hexrun.json("explain", *run)["partitions"] if row["device"] == "halves"
    ]
    assert (len(partitions), border_types(partitions)) == (2, {"f16"})
    assert "1 of " in hexrun(*run).stderr
    wanted = np.sin(np.maximum(x @ matrix, 0)) + np.maximum(x @ matrix, 0)
    assert_close(hexrun.outputs(*run)[0], wanted, 5e-3)
    assert_close(hexrun.outputs(*run, "--precision", "fp32")[0], wanted)
