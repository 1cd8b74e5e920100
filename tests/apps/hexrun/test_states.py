"""--state, with which `run` and `bench` take the steps of a stream."""

import json

import numpy as np
import pytest

from support.command import assert_close, normal, validate
from support.onnx_graph import Graph

CHUNKS = [normal(3, seed=seed) for seed in range(12)]
SUM = ["--model", "model.onnx", "--state", "total=next"]
CACHE = ["--model", "model.onnx", "--state", "past.*=present.*"]


def named(g, value, name):
    g.op("Identity", value)
    g.nodes[-1].output[0] = name
    return name


@pytest.fixture
def running_sum(hexrun):
    """next = total + x, and y = gain * next. The state comes first among the inputs."""
    g = Graph()
    total, x, gain = (g.input(CHUNKS[0], name, fixed=True) for name in ("total", "x", "gain"))
    after = g.op("Add", total, x)
    g.save(hexrun, named(g, after, "next"), named(g, g.op("Mul", after, gain), "y"))


@pytest.fixture
def cache(hexrun):
    """Two states that grow. A run fails unless the mask is as long as they have become."""
    g = Graph()
    x, mask = g.input(normal(1, 2), "x"), g.input(np.ones((1, 2), np.int64), "mask")
    presents = [
        named(g, g.op("Concat", g.input(normal(1, 0), f"past.{n}"), x, axis=1), f"present.{n}")
        for n in "ab"
    ]
    both = g.op("Concat", presents[0], g.op("Cast", mask, to=1), axis=0)
    g.save(hexrun, named(g, both, "y"), *presents)


def inputs(name, *values):
    return [word for value in values for word in ("--input", f"{name}={value}")]


def literals(*numbers):
    return [f"3xf32:{number}" for number in numbers]


def first_values(document):
    return [step["outputs"][0]["first_values"][0] for step in document["steps"]]


@pytest.mark.usefixtures("running_sum")
def test_a_repeated_input_makes_steps_and_a_single_one_serves_them_all(hexrun):
    options = [*SUM, *inputs("x", *literals(1, 2, 4)), "--input", "3xf32:10"]
    document = hexrun.json("run", *options)
    assert first_values(document) == [10, 30, 70]
    assert [row["name"] for row in document["steps"][0]["outputs"]] == ["y"]
    assert document["run_ms"] == pytest.approx(sum(step["run_ms"] for step in document["steps"]))
    assert "Step 2 took" in hexrun(*options, "--profile").stdout


@pytest.mark.usefixtures("running_sum")
def test_an_input_for_a_state_is_its_first_value(hexrun):
    options = [*inputs("x", *literals(1, 2)), "--input", "gain=3xf32:1"]
    document = hexrun.json("run", *SUM, *options, "--input", "total=3xf32:100")
    assert first_values(document) == [101, 103]


@pytest.mark.usefixtures("running_sum")
def test_a_folder_goes_by_its_numbers_and_each_step_is_saved(hexrun, tmp_path):
    (tmp_path / "chunks").mkdir()
    for step, chunk in enumerate(CHUNKS):
        np.save(tmp_path / "chunks" / f"part{step}.npy", chunk)
    hexrun(*SUM, "--input", "x=chunks", "--input", "gain=3xf32:1", "--output-dir", "out")
    for step, wanted in enumerate(np.cumsum(CHUNKS, 0)):
        folder = tmp_path / "out" / str(step)
        (row,) = validate(json.loads((folder / "outputs.json").read_bytes()), "outputs")
        assert_close(np.load(folder / row["file"]), wanted)


@pytest.mark.usefixtures("running_sum")
def test_the_only_other_input_needs_no_name(hexrun):
    steps = [word for value in literals(1, 2) for word in ("--input", value)]
    assert first_values(hexrun.json("run", *SUM, "--state", "gain=next", *steps)) == [0, 3]


@pytest.mark.usefixtures("running_sum")
def test_an_output_is_expected_at_each_step_or_at_the_last(hexrun):
    options = [*SUM, *inputs("x", *literals(1, 2, 4)), "--input", "gain=3xf32:1"]

    def expect(*numbers):
        return [word for value in literals(*numbers) for word in ("--expect", value)]

    hexrun(*options, *expect(1, 3, 7))
    hexrun(*options, *expect(7))
    assert "step 1: output 'y'" in hexrun(*options, *expect(1, 4, 7), code=1).stderr
    assert "given 2 times" in hexrun.fails(2, *options, *expect(1, 3))


@pytest.mark.usefixtures("running_sum")
def test_a_step_s_output_does_not_replace_an_input(hexrun, tmp_path):
    (tmp_path / "out" / "1").mkdir(parents=True)
    np.save(tmp_path / "out" / "1" / "0.npy", CHUNKS[0])
    for given in ("out/1/0.npy", "out/1"):
        options = [*inputs("x", "3xf32:1", given), "--input", "gain=3xf32:1", "--output-dir", "out"]
        assert "would replace an input" in hexrun.fails(2, *SUM, *options)
    assert not (tmp_path / "out" / "0").exists()


@pytest.mark.usefixtures("running_sum")
@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--state", "total"], 2, "is not INPUT=OUTPUT"),
        (["--state", "=next"], 2, "is not INPUT=OUTPUT"),
        (["--state", "totl=next"], 2, "matches no input"),
        (["--state", "x=after"], 2, "matches no output"),
        (["--state", "t*=next"], 2, "the same number of stars"),
        (["--input", "x=3xf32:1"], 3, "input 'gain' (f32[3]) is missing"),
        ([*inputs("x", *literals(1, 2, 3)), *inputs("gain", *literals(1, 2))], 2, "given 2 times"),
        (inputs("total", *literals(1, 2)), 2, "takes only its first value"),
        (["--input", "3xf32:1"] * 3, 2, "name it each time"),
        (["--shape", "x=3", "--input", "x=3xf32:1"], 2, "given twice"),
        (["--input", "x=empty"], 3, "has no files"),
        (["--input", "empty"], 2, "needs a name"),
        ([*inputs("x", "3xf32:1", "4xf32:1"), "--input", "gain=3xf32:1"], 3, "step 1: "),
    ],
)
def test_bad_use(hexrun, tmp_path, options, code, words):
    (tmp_path / "empty").mkdir()
    assert words in hexrun.fails(code, *SUM, *options)


@pytest.mark.usefixtures("cache")
def test_shapes_go_in_order_and_the_last_one_stays(hexrun):
    shapes = ["--shape", "x=1x4", "--shape", "x=1x1", "--shape", "mask=1x4..9"]
    steps = hexrun.json("run", *CACHE, *shapes)["steps"]
    assert [step["outputs"][0]["shape"] for step in steps] == [[2, n] for n in range(4, 10)]


@pytest.mark.usefixtures("cache")
def test_integers_are_filled_with_ones(hexrun, tmp_path):
    hexrun(*CACHE, "--shape", "x=1x40", "--shape", "mask=1x40", "--output-dir", "out")
    assert np.load(tmp_path / "out" / "0" / "0.npy")[1].tolist() == [1] * 40


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize(("last", "runs"), [(9, 50), (104, 100)])
def test_bench_starts_again_when_the_shapes_run_out(hexrun, last, runs):
    shapes = ["--shape", "x=1x4", "--shape", "x=1x1", "--shape", f"mask=1x4..{last}"]
    document = hexrun.json("bench", *CACHE, *shapes, "--profile")
    assert (document["runs"], document["shapes"]) == (runs, last - 3)
    assert document["profile"]


@pytest.mark.usefixtures("cache")
def test_bench_carries_the_states_from_run_to_run(hexrun):
    """With no range, the last shapes go on, so the cache soon outgrows the mask."""
    shapes = ["--shape", "x=1x1", "--shape", "mask=1x1", "--shape", "mask=1x2"]
    assert "step 2: " in hexrun.fails(3, "bench", *CACHE, *shapes)


@pytest.mark.usefixtures("running_sum")
def test_bench_fills_only_the_other_inputs_and_has_one_request(hexrun):
    assert "'total'" not in hexrun("bench", *SUM).stderr
    assert "--requests is for" in hexrun.fails(2, "bench", *SUM, "--requests", 2)
