"""`conform` and `verify` find a backend's faults, and a session steps round those that it can."""

import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from support.command import EMULATOR, TEST_PLUGINS, assert_close, normal
from support.devices import older_sets
from support.onnx_graph import Graph

X = normal(3, 4)
FAULTY = ["--plugin", TEST_PLUGINS / "faulty.so"]
TOY = [*FAULTY, "--device", "toy"]


@pytest.fixture
def model(hexrun):
    g = Graph()
    return g.save(hexrun, g.op("Exp", g.op("Neg", g.op("Neg", g.op("Abs", g.input(X))))))


def test_a_sound_backend_conforms(hexrun):
    report = hexrun.json("conform", *TOY, "--count", 8)
    assert (report["device"], report["passed"], report["failed"]) == ("toy:0", 8, 0)


@pytest.mark.parametrize("is_older", [False, True])
def test_the_cpu_conforms(hexrun, is_older):
    options = ["--device-option", f"cpu.isa={older_sets()[0]}", "--seed", 1] if is_older else []
    report = hexrun.json("conform", "--count", 5, *options)
    assert report["passed"] > 5 * report["declined"]
    # The operators of other domains run their op sets' own kernels, as on `ref`.
    assert [op for op in report["untested"] if "." not in op] == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("wrong", "the value is 12345"),
        ("unwritten", "nan"),
        ("overrun", "the backend wrote beyond the end of output 0"),
        ("input", "the backend wrote to input 0"),
        ("crash", "the process crashed: Aborted"),
    ],
)
def test_a_fault_is_named_with_a_command_that_repeats_it(hexrun, tmp_path, fault, words):
    hexrun.environment["FAULT"] = fault
    (tmp_path / "it's <here>.so").symlink_to(FAULTY[1])
    options = ["--plugin", "it's <here>.so", "--device", "toy", "--count", 8, "--case", "neg-*"]
    report = hexrun.json("conform", *options, "--junit", "r.xml", code=1)
    failed = [row for row in report["cases"] if row["result"] == "failed"]
    assert len(report["cases"]) == 8
    assert (report["passed"] > 0) == (fault == "crash")
    assert words in failed[0]["detail"]
    assert [one.text for one in ElementTree.parse(tmp_path / "r.xml").iter("failure")] == [
        row["repeat"] for row in failed
    ]
    command = [*EMULATOR, *shlex.split(failed[0]["repeat"])]
    again = subprocess.run(command, cwd=tmp_path, env=hexrun.environment, capture_output=True)
    assert b"0 passed, 0 declined, 1 failed" in again.stdout


def test_a_hang_is_a_failure(hexrun):
    hexrun.environment["FAULT"] = "hang"
    report = hexrun.json("conform", *TOY, "--case", "neg-0", "--timeout", 5, code=1)
    assert "the process hung" in report["cases"][0]["detail"]


def test_conform_refuses_what_it_cannot_test(hexrun):
    assert "no device 'toy'" in hexrun.fails(5, "conform", "--device", "toy")
    assert "no such case" in hexrun.fails(2, "conform", *TOY, "--case", "conv-0")
    assert "'ngg-*'" in hexrun.fails(2, "conform", *TOY, "--case", "neg-0", "--case", "ngg-*")


def test_a_device_that_took_no_case_does_not_conform(hexrun):
    rows = hexrun.json("conform", "--count", 2, "--case", "[a-c]*")["cases"]
    declined = next(row["name"] for row in rows if row["result"] == "declined")
    result = hexrun("conform", "--count", 2, "--case", declined, code=4)
    assert "0 passed, 1 declined" in result.stdout
    assert "nothing was tested" in result.stderr


def test_a_device_that_ran_no_node_is_not_verified(hexrun, model):
    hexrun.environment["FAULT"] = "compile"
    assert "no node ran on toy" in hexrun("verify", *model, *TOY, code=4).stderr
    assert "no node ran on toy" in hexrun("verify", *model, *FAULTY, "--device", "toy,cpu").stderr


@pytest.mark.parametrize(("fault", "node"), [("wrong", "neg1"), ("fused", "neg2")])
def test_verify_names_the_first_node_that_diverges(hexrun, model, fault, node):
    assert hexrun.json("verify", *model, *TOY)["first_diverging"] is None
    hexrun.environment["FAULT"] = fault
    first = hexrun.json("verify", *model, *TOY, code=1)["first_diverging"]
    assert (first["node"], first["op"]) == (node, "Neg")
    assert first["only_when_fused"] == (fault == "fused")


def test_a_partition_that_does_not_compile_falls_back(hexrun, model):
    hexrun.environment["FAULT"] = "compile"
    said = hexrun(*model, *TOY).stderr
    assert f"its compiler gave up (plugin '{FAULTY[1]}'); its 2 nodes fall back to" in said
    assert_close(hexrun.outputs(*model, *TOY)[0], 2.718281828 ** abs(X))
    assert "toy:0" not in [row["device"] for row in hexrun.report["placement"]]
    hexrun.environment["FAULT"] = "memory"
    assert "its compiler gave up" in hexrun.fails(5, *model, *TOY)


def test_auto_times_the_real_devices_once(hexrun, model):
    hexrun.environment["FAULT"] = "slow"
    options = [*model, *FAULTY, "--device", "auto", "--cache-dir", "kept"]
    first = hexrun(*options).stderr
    assert "auto takes" in first and "toy:0 " in first and "takes toy" not in first
    assert "was the fastest" in hexrun(*options).stderr
    assert "was the fastest" not in hexrun(*options, "--no-optimize").stderr
    assert "cannot be listed" in hexrun.fails(2, *model, "--device", "auto,cpu")


def test_auto_passes_over_an_emulator(hexrun, model):
    emulator = ["--plugin", TEST_PLUGINS / "toy-accelerator.so"]
    assert "toy" not in hexrun(*model, *emulator, "--device", "auto").stderr


def test_halves_on_a_device_without_them_are_announced(hexrun, model):
    assert "has no fp16" in hexrun(*model, "--precision", "fp16", "--device", "ref").stderr


def test_the_partitions_are_drawn(hexrun, tmp_path):
    g = Graph()
    options = g.save(hexrun, g.op("Sin", g.op("Neg", g.input(X, 'a"b\\'))))
    hexrun("explain", *options, *TOY, "--dot", "g.dot")
    drawing = (tmp_path / "g.dot").read_text()
    assert 'host -> p0 [label="a\\"b\\\\ f32[3,4]"];' in drawing
    assert 'p0 -> p1 [label="neg0 f32[3,4]"];' in drawing
