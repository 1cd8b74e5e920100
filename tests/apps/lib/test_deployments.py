"""The deployment file: its settings, its faults, folders of inputs, and `hexrun init`."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from support.command import ROOT, normal, validate
from support.deployments import (
    LINES,
    answer_of,
    bar_reader,
    doubler,
    save_config,
    save_model,
)
from support.onnx_graph import Graph

FEEDS = ["--input", "1x2xf32:1,2", "--input", "1xi64:3"]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"devcies": []}, "unknown key models[0].devcies; did you mean 'devices'?"),
        (
            {"before": {"resize": {"mode": "leterbox"}}},
            'models[0].before.resize.mode is "leterbox"',
        ),
        ({"before": {"resize": {"mode": "stretch"}}}, "models[0].before.resize.size is missing"),
        ({"before": {"std": [1, 0, 1]}}, "models[0].before.std cannot be 0"),
        ({"fallback": "no"}, 'models[0].fallback is "no", but must be of the type boolean'),
        ({"after": {"classes": {"top": 0}}}, "models[0].after.classes.top"),
        ({"after": {"boxes": {}}}, "layout"),
        ({"each": "other"}, "models[0].each: no earlier model"),
        ({"pins": {"nodes": {"ad0": "ref"}}}, "no node 'ad0' to pin; did you mean 'add0'?"),
    ],
)
def test_a_fault_names_its_key(hexrun, tmp_path, settings, words):
    config = save_config(tmp_path, {"path": doubler(tmp_path), **settings})
    assert words in hexrun.fails(2, "--config", config, *FEEDS)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b'{"version": 2, "novelty": 1}', "upgrade Hexrun"),
        (b'{"threads": 1, "threads": 2}', '"threads" is given twice'),
        (b'{\n"threads": 1,\n}', "line 3"),
        ("{}".encode("utf-16"), "save it as UTF-8"),
        (b"[" * 99999, "nested too deeply"),
        (b"[]", "the top level"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read(hexrun, tmp_path, contents, words):
    (tmp_path / "d.json").write_bytes(contents)
    assert words in hexrun.fails(2, "--config", "d.json", *FEEDS)


def test_files_as_windows_saves_them_in_another_folder(hexrun, tmp_path):
    folder = tmp_path / "我的 模型"
    folder.mkdir()
    config = folder / bar_reader(folder)
    config.write_bytes(b"// Bars.\n/* More. */" + config.read_bytes())
    for file in [config, folder / "letters.txt"]:
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert answer_of(hexrun, folder / "page.png", config="我的 模型/d.json")["lines"] == LINES


@pytest.mark.parametrize(
    ("letters", "words"),
    [
        ("红\nG\nB".encode("gbk"), "line 1 is not UTF-8"),
        (b"R\nG", "the list has 2 lines"),
        (b"R\n\nB", "line 2 is empty"),
    ],
)
def test_a_dictionary_that_would_misread(hexrun, tmp_path, letters, words):
    config = bar_reader(tmp_path)
    (tmp_path / "letters.txt").write_bytes(letters)
    assert words in hexrun.fails(3, "--config", config, "--input", "page.png")


def test_options_override_the_file(hexrun, tmp_path):
    options = ["--config", bar_reader(tmp_path, threads=4), "--model", "read", "--device", "ref"]
    config = validate(
        json.loads(hexrun(*options, "--threads", 1, "--print-config").stdout), "deployment"
    )
    assert config["threads"] == 1
    assert [model.get("devices") for model in config["models"]] == [None, ["ref"]]


@pytest.mark.parametrize("pins", [{"nodes": {"relu1": "ref"}}, {"operators": {"Relu": "ref"}}])
def test_a_pin_moves_its_node_alone(hexrun, tmp_path, pins):
    g = Graph()
    product = g.op("MatMul", g.input(normal(2, 2), fixed=True), np.float32([[1, 0], [0, -1]]))
    config = save_config(
        tmp_path, {"path": save_model(tmp_path, "m.onnx", g, g.op("Relu", product)), "pins": pins}
    )
    options = ["--config", config, "--input", "2x2xf32:1,2,3,-4", "--profile"]
    assert hexrun.outputs(*options)[0].tolist() == [[1, 0], [3, 4]]
    assert [row["device"].startswith("ref") for row in hexrun.report["profile"]] == [False, True]


def test_the_memory_limit_and_the_warm_up(hexrun, tmp_path):
    path = doubler(tmp_path)
    config = save_config(tmp_path, {"path": path}, memory_limit_mb=2)
    assert (
        hexrun.outputs("--config", config, "--shape", "x=100x1000", "--shape", "n=1")[0].size
        == 100_000
    )
    assert "memory limit" in hexrun.fails(
        5, "--config", config, "--shape", "x=1000x1000", "--shape", "n=1"
    )
    warm = {"path": path, "warm_up": [{"x": [1000, 1000]}], "after": {"classes": {}}}
    config = save_config(tmp_path, warm, memory_limit_mb=2)
    assert "warm_up[0]: the inputs pass" in hexrun.fails(5, "--config", config, "--input", config)


def test_a_folder_goes_on_past_a_bad_file(hexrun, tmp_path):
    config = bar_reader(tmp_path)
    (tmp_path / "in" / "c 子").mkdir(parents=True)
    for name in ["a.png", "c 子/d.png"]:
        shutil.copy(tmp_path / "page.png", tmp_path / "in" / name)
    (tmp_path / "in" / "b.png").write_text("no picture")
    (tmp_path / "in" / ".DS_Store").touch()
    result = hexrun("--config", config, "--input", "in", "--draw", "out", code=3)
    answers = [validate(json.loads(line), "answer") for line in result.stdout.splitlines()]
    assert [(one["input"], one.get("lines")) for one in answers] == [
        ("in/a.png", LINES),
        ("in/b.png", None),
        ("in/c 子/d.png", LINES),
    ]
    assert "picture" in answers[1]["error"]
    assert "1 of 3 files failed" in result.stderr
    assert Image.open(tmp_path / "out" / "c 子" / "d.png").width >= 160
    assert "would replace an input" in hexrun.fails(
        2, "--config", config, "--input", "in", "--draw", "in"
    )


def test_float64_is_narrowed_aloud(hexrun, tmp_path):
    g = Graph()
    path = save_model(tmp_path, "m.onnx", g, g.input(normal(1, 2)))
    np.save(tmp_path / "x.npy", np.asfortranarray([[1.0, 3.0]], ">f8"))
    config = save_config(tmp_path, {"path": path, "after": {"classes": {"top": 1}}})
    assert answer_of(hexrun, "x.npy", config=config)["results"]["model"][0]["score"] == 3
    assert "converted" in hexrun("--model", path, "--input", "x.npy").stderr


@pytest.mark.parametrize(
    ("tasks", "kinds"),
    [("regions", [["regions"], []]), ("boxes, text", [["boxes"], ["text"]])],
)
def test_init_takes_a_task_for_each_model(hexrun, tasks, kinds):
    """These models declare no shapes to guess from."""
    bar_reader(hexrun.folder)
    init = ["init", "--model", "find.onnx", "--labels", "letters.txt", "--task"]
    models = hexrun.json(*init, tasks, "--then", "read.onnx")["deployment"]["models"]
    assert [[*model.get("after", {})] for model in models] == kinds
    assert "more kinds than models" in hexrun.fails(2, *init, "regions,text")


@pytest.mark.parametrize("name", ["classify", "detect", "ocr"])
def test_the_examples_are_valid(hexrun, name):
    printed = hexrun("--config", ROOT / "docs/examples" / f"{name}.json", "--print-config").stdout
    assert validate(json.loads(printed), "deployment")["name"] == name
