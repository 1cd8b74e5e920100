"""`hexrun compile`, and the sessions that load what it writes."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from support.c_code import native_only
from support.command import BUILD, TEST_PLUGINS, assert_close, normal
from support.compiled import HEADER, split_package
from support.deployments import save_config
from support.devices import older_sets, require_device
from support.onnx_graph import Graph
from support.paddle_program import Program

X, FILTER, MATRIX = normal(2, 40, 6, 6), normal(70, 40, 1, 1), normal(6, 900)
WANTED = np.maximum(np.einsum("nchw,oc->nohw", X, FILTER[:, :, 0, 0]), 0) @ MATRIX
PACKAGE = ["--model", "m.hexrun"]


def compiled(hexrun, *options):
    """Returns the options that run the package. The model's file is gone."""
    g = Graph()
    run = g.save(hexrun, g.op("MatMul", g.op("Relu", g.op("Conv", g.input(X), FILTER)), MATRIX))
    hexrun.compiled = hexrun.json("compile", *run[:2], "--output", "m.hexrun", *options)
    (hexrun.folder / "model.onnx").unlink()
    return [*PACKAGE, *run[2:]]


def contents(hexrun):
    return (hexrun.folder / "m.hexrun").read_bytes()


def test_a_package_runs_with_no_notice_and_holds_the_weights_once(hexrun):
    run = compiled(hexrun)
    assert hexrun(*run).stderr == ""
    assert_close(hexrun.outputs(*run)[0], WANTED)
    assert hexrun.compiled["bytes"] == len(contents(hexrun))
    assert len(contents(hexrun)) < 1.35 * (FILTER.nbytes + MATRIX.nbytes)
    assert hexrun.json("inspect", *PACKAGE)["format"] == "package"


def test_the_same_model_gives_the_same_bytes(hexrun):
    compiled(hexrun)
    first = contents(hexrun)
    compiled(hexrun)
    assert contents(hexrun) == first


def test_the_schema_describes_every_field(hexrun):
    compiled(hexrun, "--buckets", "1,2", "--device-option", "cpu.cache_kb=256")
    manifest, _ = split_package(contents(hexrun))
    size = manifest.ByteSize()
    manifest.DiscardUnknownFields()
    assert manifest.ByteSize() == size
    (variant,) = manifest.variants
    assert [node.op for node in variant.graph.nodes] == [b"conv", b"relu", b"matmul"]
    assert (list(variant.placement), len(variant.blobs)) == ([0, 0, 0], 1)
    assert list(manifest.settings.buckets) == [1, 2]
    assert sum(bool(constant.excerpts) for constant in manifest.constants) == 2


def test_another_device_is_named_and_gets_the_weights_back(hexrun):
    run = [*compiled(hexrun), "--plugin", TEST_PLUGINS / "loops.so", "--device", "loops"]
    assert re.search(
        r"is for '\w+' \(.*\), and this is 'loops'; so it is compiled", hexrun(*run).stderr
    )
    assert_close(hexrun.outputs(*run)[0], WANTED)


def test_another_instruction_set_is_named_and_compiled_for(hexrun):
    if not older_sets():
        pytest.skip("this CPU has one instruction set")
    run = [*compiled(hexrun), "--device-option", f"cpu.isa={older_sets()[-1]}"]
    assert f"({older_sets()[-1]}, layout 1); so it is compiled again" in hexrun(*run).stderr
    assert_close(hexrun.outputs(*run)[0], WANTED)


def test_the_package_gives_its_devices_and_their_options(hexrun):
    assert_close(hexrun.outputs(*compiled(hexrun, "--device", "ref"))[0], WANTED)
    assert [row["device"] for row in hexrun.report["placement"]] == ["ref"]
    for option in older_sets():
        assert hexrun(*compiled(hexrun, "--device-option", f"cpu.isa={option}")).stderr == ""
        assert option in hexrun.compiled["graphs"][0]["placement"][0]["target"]


def test_a_deployment_loads_a_package(hexrun):
    run = compiled(hexrun, "--device", "ref")
    save_config(hexrun.folder, {"name": "m", "path": "m.hexrun"})
    assert_close(hexrun.outputs("--config", "d.json", *run[2:])[0], WANTED)
    assert hexrun.report["placement"][0]["device"] == "ref"


def test_a_fetch_is_compiled_for(hexrun):
    run = [*compiled(hexrun), "--fetch", "relu1"]
    assert "has no blob" in hexrun(*run).stderr
    y, inner = hexrun.outputs(*run)
    assert_close(y, WANTED)
    assert_close(inner @ MATRIX, WANTED)


def test_a_quantised_package_stays_quantised(hexrun):
    run = compiled(hexrun, "--precision", "int8")
    assert hexrun(*run).stderr == ""
    assert "quantized_conv" in {row["op"] for row in hexrun.json("explain", *run)["nodes"]}
    assert_close(hexrun.outputs(*run)[0], WANTED, 0.1)
    assert "is quantised to int8" in hexrun.fails(2, *run, "--precision", "fp32")


@pytest.mark.parametrize("device", ["cpu", "ref"])
def test_loops_and_what_they_capture_are_stored(hexrun, device):
    g, inner = Graph(), Graph(prefix="inner_")
    x, step = normal(3), normal(3, seed=1)
    twice = g.op("Add", g.input(x), "x0")
    body = inner.body(["i", "c", "y"], "c", inner.op("Add", inner.op("Mul", "y", twice), step))
    run = g.save(hexrun, g.op("Loop", np.int64(2), "", "x0", body=body))
    hexrun("compile", *run[:2], "--output", "m.hexrun", "--device", device)
    (y,) = hexrun.outputs(*PACKAGE, *run[2:], "--device", device)
    assert_close(y, (x * 2 * x + step) * 2 * x + step)


def test_a_ragged_tensor_keeps_its_offsets(hexrun):
    p, x = Program(), normal(5, 2)
    run = p.save(hexrun, p.op("relu", X=p.input(x, lod=[[0, 2, 5]])))
    hexrun("compile", *run[:2], "--output", "m.hexrun")
    (y,) = hexrun.outputs(*PACKAGE, *run[2:])
    assert_close(y, np.maximum(x, 0))
    assert hexrun.index[0]["lod"] == [[0, 2, 5]]
    assert len(hexrun.json("inspect", *PACKAGE)["outputs"]) == 1


def test_damage_anywhere_is_refused(hexrun):
    run, whole = compiled(hexrun), contents(hexrun)
    for place in [*range(0, 72, 7), *range(99, len(whole), len(whole) // 17), len(whole) - 1]:
        damaged = bytearray(whole)
        damaged[place] ^= 0x10
        (hexrun.folder / "m.hexrun").write_bytes(damaged)
        assert re.search(r"'m.hexrun': .*(damaged|truncated|version)", hexrun.fails(3, *run)), place


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda whole: b"", "the file is empty"),
        (lambda whole: whole[:5], "truncated"),
        (lambda whole: whole[: len(whole) // 2], "truncated"),
        (lambda whole: whole[:-1], "truncated"),
        (lambda whole: whole + b"\n", "damaged"),
        (lambda whole: whole.replace(b"\n", b"\r\n"), "damaged"),
        (lambda whole: whole[:8] + b"\2" + whole[9:], "format version 2, and this Hexrun reads"),
        (lambda whole: whole[:8] + bytes(HEADER.size), "damaged"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_a_file_that_is_not_whole_is_refused_by_name(hexrun, change, words):
    run = compiled(hexrun)
    (hexrun.folder / "m.hexrun").write_bytes(change(contents(hexrun)))
    assert re.search(f"cannot load 'm.hexrun': .*{words}", hexrun.fails(3, *run))


def test_a_package_is_known_under_any_name(hexrun):
    run = compiled(hexrun)
    (hexrun.folder / "m.hexrun").rename(hexrun.folder / "m.bin")
    assert_close(hexrun.outputs("--model", "m.bin", *run[2:])[0], WANTED)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ([], 2, "--output is missing"),
        (["--output", "model.onnx"], 2, "model"),
        (["--output", "nowhere/m.hexrun"], 2, "nowhere"),
        (["--output", "/dev/null"], 2, "needs a regular file"),
        (["--output", "m.hexrun", "--device", "auto"], 2, "'auto'"),
        (["--output", "m.hexrun", "--shape", "z=1"], 3, "no input 'z'"),
        (["--output", "m.hexrun", "--shape", "x0=3x3"], 3, "the model needs"),
        (["--output", "m.hexrun", "--buckets", "0"], 2, "--buckets"),
    ],
)
def test_a_failure_leaves_every_file_as_it_was(hexrun, options, code, words):
    g = Graph()
    g.save(hexrun, g.op("Neg", g.input(normal(2))))
    (hexrun.folder / "m.hexrun").write_text("an earlier one")
    before = {path: path.read_bytes() for path in hexrun.folder.iterdir()}
    assert words in hexrun.fails(code, "compile", "--model", "model.onnx", *options)
    assert {path: path.read_bytes() for path in hexrun.folder.iterdir()} == before


@native_only
@pytest.mark.parametrize("device", ["opencl:0", "vulkan:0"])
def test_a_gpu_finds_its_kernels_in_the_package(hexrun, device):
    require_device(device)
    g = Graph()
    run = g.save(hexrun, g.op("MatMul", g.input(normal(64, 6), fixed=True), MATRIX))
    options = [*run[:2], "--device", device, "--cache-dir", "tuned"]
    hexrun("tune", *options)
    assert hexrun.json("compile", *options, "--output", "m.hexrun")["cache_entries"] > 0
    (y,) = hexrun.outputs(*PACKAGE, *run[2:], "--cache-dir", "fresh")
    assert_close(y, normal(64, 6) @ MATRIX)
    assert not list(hexrun.folder.glob("fresh/*"))  # It would store whatever it had to make.


@native_only
def test_two_processes_share_the_pages_of_the_weights(hexrun):
    pytest.importorskip("support.package")
    g, matrix = Graph(), normal(1024, 8192)  # Far more than the 4 MB that any session takes.
    g.save(hexrun, g.op("MatMul", g.input(normal(1, 1024)), matrix))
    hexrun("compile", "--model", "model.onnx", "--output", "m.hexrun")
    script = """
import hexrun, json, numpy as np, re
def kilobytes(page, key):
    return int(re.search(key + r":\\s+(\\d+)", page)[1])
def anonymous():
    return kilobytes(open("/proc/self/smaps_rollup").read(), "Anonymous")
before = anonymous()
session = hexrun.Session("m.hexrun", threads=1)
session.run({"x0": np.ones((1, 1024), np.float32)})
print(flush=True), input()
own = open("/proc/self/smaps").read().split("m.hexrun")[1]
print(json.dumps([kilobytes(own, "Rss"), kilobytes(own, "Pss"), anonymous() - before]), flush=True)
input()
"""
    environment = os.environ | {"PYTHONPATH": str(BUILD / "apps" / "python")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-B", "-c", script]
    both = [subprocess.Popen(command, cwd=hexrun.folder, env=environment, **pipes) for _ in "ab"]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write("\n")
        resident, share, anonymous = json.loads(process.stdout.readline())
        assert resident >= matrix.nbytes / 1024
        assert share <= 0.55 * resident
        assert anonymous < resident / 4
    for process in both:
        process.communicate("\n")
