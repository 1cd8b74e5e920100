"""What each command reports. The fixture checks every JSON document against its schema."""

import jsonschema
import numpy as np
import pytest

from support import arithmetic
from support.command import SCHEMAS, assert_close, normal, validate
from support.onnx_graph import Graph

X, W = normal(1, 3, 8, 8), normal(4, 3, 3, 3)
CONV = arithmetic.conv(X, W, pads=[1] * 4)
MACS = 8 * 8 * 4 * 3 * 3 * 3


@pytest.fixture
def model(hexrun):
    """The options that give a model, and then its input."""
    g = Graph()
    return g.save(hexrun, g.op("Floor", g.op("Relu", g.op("Conv", g.input(X), W, pads=[1] * 4))))


@pytest.fixture
def classifier(hexrun):
    g = Graph()
    return g.save(hexrun, g.input(np.log(np.float32([[1, 6, 3], [8, 1, 1]]))))


def test_run_describes_and_writes_outputs_and_fetched_tensors(hexrun, model):
    floor, conv = hexrun.outputs(*model, "--fetch", "conv0")
    assert_close(floor, np.floor(np.maximum(CONV, 0)))
    assert_close(conv, CONV)
    assert hexrun.index[1] == {
        "name": "conv0",
        "file": "1.npy",
        "dtype": "f32",
        "shape": [1, 4, 8, 8],
        "lod": [],
    }
    summary = hexrun.report["outputs"][1]
    assert (summary["min"], summary["max"], summary["first_values"][0]) == (
        conv.min(),
        conv.max(),
        conv.flat[0],
    )
    assert "floor2  f32[1,4,8,8]" in hexrun(*model).stdout


def test_the_profile_has_fused_rows_unless_told_not_to(hexrun, model):
    rows = hexrun.json("run", *model, "--profile")["profile"]
    assert [(r["nodes"], r["remark"], r["macs"]) for r in rows if r["macs"]] == [
        (["conv0", "relu1", "floor2"], "3x3p1s1g1d1ReluFloor", MACS)
    ]
    rows = hexrun.json("run", *model, "--profile", "--no-optimize")["profile"]
    assert [row["nodes"] for row in rows if row["nodes"]] == [["conv0"], ["relu1"], ["floor2"]]
    assert "GFLOP/s" in hexrun(*model, "--profile").stdout


def test_expect(hexrun, tmp_path, model):
    wanted = CONV.astype(np.float32)
    options = [*model, "--fetch", "conv0", "--expect", "conv0=wanted.npy"]
    np.save(tmp_path / "wanted.npy", wanted)
    assert hexrun.json("run", *options)["comparisons"][0]["matches"]
    wanted[0, 1, 2, 3] += 0.01
    np.save(tmp_path / "wanted.npy", wanted)
    assert "1 of 256 values differ; at [0,1,2,3]" in hexrun(*options, code=1).stderr
    hexrun(*options, "--atol", 0.02)
    assert "but f32[1] is expected" in hexrun(*model, "--expect", "1xf32:0", code=1).stderr
    assert "no output 'ghost'" in hexrun.fails(3, *model, "--expect", "ghost=wanted.npy")


def test_expect_tells_nan_and_large_integers_apart(hexrun):
    g = Graph()
    options = g.save(hexrun, g.input(np.float32([np.nan, np.inf])), g.input(np.int64([2**62])))
    report = hexrun.json("run", *options, "--expect", "2xf32:nan,inf", "--expect", f"1xi64:{2**62}")
    assert report["outputs"][0]["first_values"] == ["nan", "inf"]
    hexrun(*options, "--expect", "2xf32:0,inf", code=1)
    hexrun(*options, "--expect", f"x1=1xi64:{2**62 + 1}", code=1)


@pytest.mark.parametrize("text", ["ant\nbée\ncat", "\ufeffant\r\nbée \r\ncat\r\n\r\n"])
def test_top_classes_with_labels(hexrun, tmp_path, classifier, text):
    (tmp_path / "labels").write_bytes(text.encode())
    top = hexrun.json("run", *classifier, "--top", 2, "--labels", "labels")["top"]
    assert [[row["label"] for row in item] for item in top] == [["bée", "cat"], ["ant", "bée"]]
    assert [row["probability"] for row in top[0]] == pytest.approx([0.6, 0.3])
    assert "60.0%" in hexrun(*classifier, "--labels", "labels").stdout


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum()


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


@pytest.mark.parametrize(
    ("last", "activation", "wanted"),
    [
        ("Sigmoid", None, sigmoid),
        ("Softmax", None, softmax),
        ("Abs", None, softmax),
        ("Abs", "none", abs),
        ("Abs", "sigmoid", sigmoid),
        ("Sigmoid", "softmax", lambda scores: softmax(sigmoid(scores))),
    ],
)
def test_the_graph_and_not_the_sum_says_what_scores_are(hexrun, last, activation, wanted):
    scores = np.float32([[0.7, 0.2, 0.1]])  # They sum to 1, and their sigmoids do not.
    g = Graph(13)
    options = [*g.save(hexrun, g.op(last, g.input(scores))), "--top", 3]
    (top,) = hexrun.json("run", *options, *(["--activation", activation] if activation else []))[
        "top"
    ]
    assert [row["probability"] for row in top] == pytest.approx(wanted(scores[0]), rel=1e-5)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"a\nb\n", "2 lines, but the output has 3"),
        (b"a\nb\xe9e\nc", "line 2 is not UTF-8"),
        ("a\nb\nc".encode("utf-16"), "line 1 is not UTF-8"),
    ],
)
def test_labels_that_do_not_fit(hexrun, tmp_path, classifier, contents, words):
    (tmp_path / "labels").write_bytes(contents)
    assert words in hexrun.fails(3, *classifier, "--labels", "labels")


def test_a_models_names_stay_text(hexrun):
    g = Graph()
    options = g.save(hexrun, g.input(X, "../{}\x1b[2J"))
    assert "../{}\\x1b[2J" in hexrun(*options).stdout
    hexrun.outputs(*options)
    assert (hexrun.index[0]["name"], hexrun.index[0]["file"]) == ("../{}\x1b[2J", "0.npy")


def test_inspect(hexrun, model):
    report = hexrun.json("inspect", *model[:2])
    assert (report["format"], report["parameters"], report["macs"]) == ("onnx", W.size, None)
    assert report["outputs"][0]["shape"] == [None, 4, None, None]
    assert [row["op"] for row in report["operators"]] == ["Conv", "Floor", "Relu"]
    assert hexrun.json("inspect", *model[:2], "--shape", "2x3x8x8")["macs"] == 2 * MACS
    assert "MACs: 6.91 k" in hexrun("inspect", *model).stdout


def test_explain(hexrun):
    g = Graph()
    relu = g.op("Relu", g.op("Conv", g.input(X), W, pads=[1] * 4))
    model = g.save(hexrun, g.op("Unique", g.op("Flatten", relu), axis=0))
    report = hexrun.json("explain", *model)
    assert [(row["nodes"], row["macs"]) for row in report["placement"]] == [(4, MACS), (1, 0)]
    assert report["placement"][1]["device"] == "ref"
    assert report["copies"][0]["tensor"] == {"name": "flatten2", "dtype": "f32", "shape": [1, 256]}
    assert hexrun.json("explain", *model[:2])["placement"][0]["macs"] is None
    assert "declined: the backend has no unique" in hexrun("explain", *model, "--nodes").stdout
    assert "Unique" in hexrun.fails(4, "explain", *model, "--no-fallback")


def test_bench(hexrun, model):
    report = hexrun.json("bench", *model, "--runs", 9, "--requests", 3, "--threads", 2, "--profile")
    assert (report["runs"], report["requests"], report["threads"]) == (9, 3, 2)
    assert (
        0
        < report["latency_ms"]["min"]
        <= report["latency_ms"]["median"]
        <= report["latency_ms"]["p99"]
    )
    assert sum(row["macs"] for row in report["profile"]) == report["placement"][0]["macs"] == MACS
    assert "Throughput" in hexrun("bench", *model).stdout


def test_bench_moves_ranges_together(hexrun):
    g = Graph()
    model = g.save(hexrun, g.op("Add", g.input(normal(1)), g.input(normal(1))))[:2]
    report = hexrun.json("bench", *model, "--shape", "x0=2..101", "--shape", "x1=2..101")
    assert (report["shapes"], report["runs"]) == (100, 100)
    assert "move together" in hexrun.fails(
        2, "bench", *model, "--shape", "x0=2..4", "--shape", "x1=2..5"
    )
    # Only the second shape of the cycle is wrong.
    assert "[3] and [2]" in hexrun.fails(
        3, "bench", *model, "--shape", "x0=2", "--shape", "x0=3", "--shape", "x1=2"
    )


def test_inventories(hexrun):
    assert "ref" in [device["name"] for device in hexrun.json("devices") if device["available"]]
    assert ["onnx"] in [plugin["formats"] for plugin in hexrun.json("plugins")["plugins"]]
    ops = {(row["domain"], row["name"]): row for row in hexrun.json("ops")}
    assert (ops["onnx", "Conv"]["kind"], ops["base", "silu"]["kind"]) == ("lowered", "composite")
    assert all("ref" in row["backends"] for row in ops.values() if row["kind"] == "primitive")
    for command, word in [("devices", "ref"), ("plugins", "opset-base"), ("ops", "conv_transpose")]:
        assert word in hexrun(command).stdout


def test_the_schemas_are_valid_and_can_refuse():
    for schema in SCHEMAS.values():
        jsonschema.Draft7Validator.check_schema(schema)
    with pytest.raises(jsonschema.ValidationError):
        validate({"threads": 1, "placement": [{"device": "ref"}]}, "result")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "--help"),
        (["walk"], "unknown command 'walk'"),
        (["run"], "--model is missing"),
        (["--model", "m", "--thread", "2"], "'--thread'"),
        (["--model", "m", "--threads", "0"], "--threads '0'"),
        (["--model", "m", "--runs", "2"], "'--runs'"),
        (["--model", "m", "stray"], "'stray' belongs to no option"),
        (["--model", "m", "--mean", "1,2"], "one number, or three"),
        (["--model", "m", "--std", "0"], "--std '0': a number cannot be 0"),
    ],
)
def test_wrong_usage(hexrun, arguments, words):
    assert words in hexrun.fails(2, *arguments)


def test_an_output_folder_that_cannot_be_made(hexrun, classifier):
    assert "'model.onnx'" in hexrun.fails(2, *classifier, "--output-dir", "model.onnx")


def test_an_unnamed_expectation_takes_an_output_that_is_left(hexrun):
    g = Graph()
    x = g.input(np.float32([1]))
    hexrun(*g.save(hexrun, x, g.op("Neg", x)), "--expect", "1xf32:-1", "--expect", "x0=1xf32:1")


def test_a_guessed_batch_that_does_not_work_is_dropped(hexrun):
    g = Graph()
    model = g.save(hexrun, g.op("Reshape", g.input(normal(2)), [-1, 2]))[:2]
    assert hexrun.json("inspect", *model)["inputs"][0]["assumed_shape"] == [None]
    hexrun.json("explain", *model)
