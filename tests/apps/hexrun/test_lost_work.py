"""No output replaces what a command reads, or another output. A refusal changes no file."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest

from support.command import TEST_PLUGINS, normal
from support.deployments import bar_reader, save_config
from support.onnx_graph import Graph

X, W = normal(1, 40), normal(40, 3)


def contents_of(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def refusal(hexrun, *arguments):
    before = contents_of(hexrun.folder)
    message = hexrun.fails(2, *arguments)
    assert contents_of(hexrun.folder) == before
    return message


@pytest.fixture
def options(hexrun, tmp_path):
    """Of a run that reads every kind of file."""
    g = Graph()
    (tmp_path / "m").mkdir()
    onnx.save(
        g.proto(g.op("MatMul", g.input(X, "x"), W)),
        str(tmp_path / "m" / "model.onnx"),
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    np.save(tmp_path / "x=1.npy", X)
    np.save(tmp_path / "wanted.npy", X @ W)
    (tmp_path / "labels").write_text("a\nb\nc\n")
    calibration = {"format": "hexrun-calibration", "version": 1, "ranges": {}}
    (tmp_path / "c.json").write_text(json.dumps(calibration))
    (tmp_path / "plugins").mkdir()
    shutil.copy(TEST_PLUGINS / "faulty.so", tmp_path / "plugins")
    return [
        *["--model", "m", "--input", "x=x=1.npy", "--expect", "wanted.npy", "--labels", "labels"],
        *["--calibration", "c.json", "--plugin-dir", "plugins", "--atol", 1],
    ]


@pytest.mark.parametrize(
    "file",
    ["m/model.onnx", "m/weights", "x=1.npy", "wanted.npy", "labels", "c.json", "plugins/faulty.so"],
)
def test_no_output_replaces_a_file_that_is_read(hexrun, tmp_path, options, file):
    assert f"--trace: '{file}' would replace" in refusal(hexrun, *options, "--trace", file)
    (tmp_path / "out").mkdir()
    for name in ["0.npy", "outputs.json"]:
        (tmp_path / "out" / name).symlink_to(tmp_path / file)
        assert "would replace" in refusal(hexrun, *options, "--output-dir", "out")
        (tmp_path / "out" / name).unlink()


def test_other_names_of_a_file(hexrun, tmp_path, options):
    os.link(tmp_path / "wanted.npy", tmp_path / "hard")
    (tmp_path / "here").symlink_to(".")
    for name in ["hard", "here/here/wanted.npy", "m/..//./wanted.npy", tmp_path / "wanted.npy"]:
        assert "an expected file" in refusal(hexrun, *options, "--trace", name)
    through_new = ["--output-dir", "new", "--trace", "new/../wanted.npy"]
    assert "an expected file" in refusal(hexrun, *options, *through_new)


def test_a_file_beside_the_outputs_is_no_obstacle(hexrun, tmp_path, options):
    (tmp_path / "out").mkdir()
    shutil.copy(tmp_path / "x=1.npy", tmp_path / "out" / "1.npy")
    run = ["--model", "m", "--input", "out/1.npy", "--output-dir", "out"]
    for _ in range(2):
        hexrun(*run, "--trace", "out/t.json")
    assert "an input" in refusal(hexrun, *run, "--fetch", "x")


def test_an_expected_file_is_never_the_run_s_own_output(hexrun, options):
    run = [*options[:4], "--expect", "out/0.npy", "--output-dir", "out"]
    assert "cannot read 'out/0.npy'" in hexrun.fails(3, *run)


def test_two_outputs_do_not_share_a_file(hexrun, tmp_path, options):
    for trace in ["out/0.npy", "out/outputs.json", "out"]:
        both = ["--output-dir", "out", "--trace", trace]
        assert "another output" in refusal(hexrun, *options, *both)
    (tmp_path / "link").symlink_to("r")
    conform = ["conform", "--case", "relu-0"]
    assert "another output" in refusal(hexrun, *conform, "--junit", "r", "--report", "link")
    hexrun(*conform, "--junit", "/dev/null", "--report", "/dev/null")


def test_an_output_that_cannot_be_written_is_refused_before_the_work(hexrun):
    assert "folder does not exist" in refusal(hexrun, "conform", "--report", "none/r.md")
    assert "the path is a folder" in refusal(hexrun, "conform", "--junit", ".")


@pytest.mark.parametrize("file", ["d.json", "find.onnx", "read.onnx", "letters.txt", "page.png"])
def test_every_command_keeps_off_a_deployment_s_files(hexrun, tmp_path, file):
    given = ["--config", bar_reader(tmp_path), "--input", "page.png"]
    (tmp_path / "drawn.png").symlink_to(file)
    assert "would replace" in refusal(hexrun, *given, "--draw", "drawn.png")
    one = [*given, "--model", "find"]
    assert "would replace" in refusal(hexrun, "explain", *one, "--dot", file)
    assert "would replace" in refusal(hexrun, "bench", *one, "--trace", file)
    assert "not replaced" in refusal(hexrun, "calibrate", *one, "--calibration", file)
    assert "not replaced" in refusal(hexrun, "init", "--model", "find.onnx", "--config", file)


def test_the_files_of_a_deployment_s_other_models_are_kept(hexrun, tmp_path, options):
    g = Graph()
    given = g.save(hexrun, g.op("Neg", g.input(X)))
    other = {"name": "other", "path": "m", "calibration": "c.json"}
    config = save_config(tmp_path, {"name": "own", "path": given[1]}, other)
    own = ["--config", config, "--model", "own", *given[2:]]
    assert "a file of the model" in refusal(hexrun, *own, "--trace", "m/weights")
    assert "the deployment" in refusal(hexrun, "calibrate", *own, "--calibration", "c.json")


def test_conform_keeps_off_its_plugin(hexrun, options):
    toy = ["--plugin", "plugins/faulty.so", "--device", "toy"]
    assert "a plugin" in refusal(hexrun, "conform", *toy, "--junit", "plugins/faulty.so")
