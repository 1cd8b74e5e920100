"""--precision int8, and the calibration of its ranges."""

import json
import os

import numpy as np
import pytest
from PIL import Image

from support.command import assert_close, normal, validate
from support.deployments import ANY_PICTURE, save_config, save_model
from support.onnx_graph import Graph

X, W = normal(5, 40), normal(40, 6) * np.float32([1, 10, 0.1, 1, 0, 1])
INT8 = ["--precision", "int8"]


@pytest.fixture
def options(hexrun):
    g = Graph()
    return g.save(hexrun, g.op("MatMul", g.op("Neg", g.input(X)), W))


def quantized_product(low, high):
    """Bytes that span the range, times weights that have a scale for each column."""
    step = np.float32(high - low) / np.float32(255)
    zero = np.rint(-low / step)
    inputs = (np.clip(np.rint(-X / step) + zero, 0, 255) - zero) * step
    steps = np.maximum(abs(W).max(0) / np.float32(127), 1e-30)
    return inputs.astype(np.float64) @ (np.rint(W / steps) * steps)


@pytest.mark.parametrize("more", [[], ["--no-optimize"], ["--device", "ref"]])
def test_with_no_calibration_each_run_measures_its_ranges(hexrun, options, more):
    (got,) = hexrun.outputs(*options, *INT8, *more, "--profile", "--no-fallback")
    assert_close(got, quantized_product(-X.max(), -X.min()))
    assert "ref" in more or "int8 gemm" in [row["kernel"] for row in hexrun.report["profile"]]


def test_calibrated_ranges_span_all_the_samples(hexrun, options, tmp_path):
    (tmp_path / "samples").mkdir()
    np.save(tmp_path / "samples" / "a.npy", np.full((1, 40), 1, np.float32))
    np.save(tmp_path / "samples" / "b=é.npy", np.full((2, 40), -2, np.float32))
    (tmp_path / "samples" / ".DS_Store").write_bytes(b"\0")
    result = hexrun("calibrate", *options[:2], "--samples", "samples", "--calibration", "c.json")
    assert "2 of 2" in result.stderr
    stored = validate(json.loads((tmp_path / "c.json").read_bytes()), "calibration")
    assert stored["ranges"] == {"neg0": [-1, 2]}
    (got,) = hexrun.outputs(*options, "--calibration", "c.json")
    assert_close(got, quantized_product(-1, 2))


def test_the_terms_of_sums_and_poolings_have_ranges_if_they_are_finite(hexrun):
    g = Graph()
    x = g.input(np.float32([[[[1, -2], [3, 0]]]]))
    mask = g.input(np.float32([0, -np.inf]))
    pooled = g.op("MaxPool", g.op("Neg", x), kernel_shape=[1, 1])
    options = g.save(hexrun, g.op("Add", g.op("Abs", pooled), mask))
    document = hexrun.json("calibrate", *options, "--calibration", "c.json")
    assert document["ranges"] == {"neg0": [-3, 2], "abs2": [0, 3]}


def test_a_sample_of_several_inputs_is_a_folder(hexrun, tmp_path):
    g = Graph()
    model = g.save(hexrun, g.op("MatMul", g.op("Sub", g.input(X, "a"), g.input(X, "b")), W))[:2]
    for sample, values in enumerate([(5, 1), (0, 3)]):
        (tmp_path / "all" / str(sample)).mkdir(parents=True)
        for name, value in zip("ab", values, strict=True):
            np.save(tmp_path / "all" / str(sample) / f"{name}.npy", np.full_like(X, value))
    document = hexrun.json("calibrate", *model, "--samples", "all", "--calibration", "c.json")
    assert (document["samples"], document["ranges"]) == (2, {"sub0": [-3, 4]})


def test_a_bad_sample_is_named_and_no_file_is_lost(hexrun, options, tmp_path):
    np.save(tmp_path / "bad.npy", X * np.nan)
    (tmp_path / "c.json").write_text('{"ranges": {}}')
    arguments = ["calibrate", *options[:2], "--calibration", "c.json"]
    assert "sample 'bad.npy'" in hexrun.fails(3, *arguments, "--samples", "bad.npy")
    assert "no samples" in hexrun.fails(2, *arguments)
    assert (tmp_path / "c.json").read_text() == '{"ranges": {}}'


def test_calibrate_goes_on_past_bad_samples(hexrun, tmp_path):
    g = Graph()
    x = g.input(X)
    products = [g.op("MatMul", g.op(op, x), W) for op in ["Neg", "Sqrt"]]
    model = g.save(hexrun, *products)[:2]
    for folder, value in [("all", 1), ("apart", 4)]:
        (tmp_path / folder).mkdir()
        np.save(tmp_path / folder / "good.npy", np.full_like(X, value))
    # Its root is NaN, and its negation must then not count either.
    np.save(tmp_path / "all" / "bad.npy", np.full_like(X, -9))
    (tmp_path / "all" / "notes.txt").write_text("no tensor")
    os.mkfifo(tmp_path / "all" / "pipe")
    (tmp_path / "all" / "again").symlink_to(".")
    (tmp_path / "all" / "linked").symlink_to("../apart")
    result = hexrun("calibrate", *model, "--samples", "all", "--calibration", "c.json", code=3)
    for words in ["all/bad.npy", "all/notes.txt", "all/pipe", "all/again", "3 of 5 samples"]:
        assert words in result.stderr
    stored = json.loads((tmp_path / "c.json").read_bytes())
    assert (stored["samples"], sorted(stored["ranges"].values())) == (2, [[-4, -1], [1, 2]])


def follower(folder):
    """'find' finds one box, whose pixels in p.png are from 51 to 102. The others are 0 or 255."""
    g = Graph()
    g.input(ANY_PICTURE)
    save_model(folder, "find.onnx", g, g.op("Identity", np.float32([[4, 4, 12, 12, 0.9, 0]])))
    g = Graph()
    rows = g.op("Reshape", g.op("Neg", g.input(normal(1, 3, 8, 8), fixed=True)), [1, 192])
    save_model(folder, "name.onnx", g, g.op("MatMul", rows, normal(192, 2)))
    pixels = np.zeros((16, 16, 3), np.uint8)
    pixels[0] = 255
    pixels[2:14, 2:14] = [51, 60, 102]
    Image.fromarray(pixels).save(folder / "p.png")
    np.save(folder / "p.npy", pixels)
    return {"name": "name", "path": "name.onnx", "each": "find", "calibration": "c.json"}


@pytest.mark.parametrize("sample", [["--samples", "p.png"], ["--input", "p.npy"]])
def test_a_model_that_follows_another_is_calibrated_on_what_that_finds(hexrun, tmp_path, sample):
    finder = {"name": "find", "path": "find.onnx", "after": {"boxes": {"layout": "corners"}}}
    config = save_config(tmp_path, finder, follower(tmp_path))
    arguments = ["calibrate", "--config", config, "--model", "name", "--calibration", "c.json"]
    (found,) = hexrun.json(*arguments, *sample)["ranges"].values()
    assert found == pytest.approx([-102 / 255, -51 / 255])
    hexrun("--config", config, "--input", "p.png")

    finder["after"]["boxes"]["threshold"] = 0.95
    save_config(tmp_path, finder, follower(tmp_path))
    assert "'find' found nothing" in hexrun(*arguments, *sample, code=3).stderr


def test_calibrate_replaces_only_a_calibration(hexrun, options, tmp_path):
    (tmp_path / "all").mkdir()
    np.save(tmp_path / "all" / "x.npy", X)
    arguments = ["calibrate", *options[:2], "--samples", "all", "--calibration"]
    assert "not replaced" in hexrun.fails(2, *arguments, options[1])
    assert "not replaced" in hexrun.fails(2, *arguments, "all/x.npy")
    assert "folder does not exist" in hexrun.fails(2, *arguments, "none/c.json")
    for _ in range(2):
        assert hexrun.json(*arguments, "all/c.json")["samples"] == 1


def test_a_range_holds_through_the_reshape_of_a_lowering(hexrun, tmp_path):
    g = Graph()
    options = g.save(hexrun, g.op("MatMul", g.op("Neg", g.input(X[0])), W))
    np.save(tmp_path / "x.npy", np.linspace(-2, 1, 40, dtype=np.float32))
    hexrun("calibrate", *options[:2], "--samples", "x.npy", "--calibration", "c.json")
    (got,) = hexrun.outputs(*options, *INT8, "--calibration", "c.json")
    assert_close(got, quantized_product(-1, 2)[0])


def test_a_product_that_gets_no_range_is_named(hexrun):
    g = Graph()
    options = g.save(hexrun, g.op("Gemm", g.input(X.T.copy()), W, transA=1))
    assert "each run measures" in hexrun("calibrate", *options, "--calibration", "c.json").stderr


def test_weights_that_are_not_finite_stay_floats(hexrun):
    g = Graph()
    options = g.save(hexrun, g.op("MatMul", g.input(abs(X)), np.full_like(W, np.inf)))
    assert np.isposinf(hexrun.outputs(*options, *INT8)[0]).all()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format": "other"}, "not written by 'hexrun calibrate'"),
        ({"version": 2}, "version 2"),
        ({"ranges": {"neg0": [1]}}, "two numbers"),
        ({"ranges": {"neg0": [2, 1]}}, "least first"),
        ({"ranges": {"other": [0, 1]}}, "another model"),
    ],
)
def test_a_calibration_that_cannot_be_used(hexrun, options, tmp_path, change, words):
    document = {"format": "hexrun-calibration", "version": 1, "ranges": {}} | change
    (tmp_path / "c.json").write_text(json.dumps(document))
    assert words in hexrun.fails(2, *options, *INT8, "--calibration", "c.json")


def test_options_that_do_not_go_together(hexrun, options):
    wrong = ["--calibration", "c.json", "--precision", "fp32"]
    assert "needs --precision int8" in hexrun.fails(2, *options, *wrong)
    assert "'int4' is none of" in hexrun.fails(2, *options, "--precision", "int4")
