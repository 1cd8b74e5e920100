"""An option either acts, or is refused by its name."""

import json

import numpy as np
import pytest

from support.command import normal, validate
from support.deployments import ANY_PICTURE, bar_reader, doubler, save_config, save_model
from support.onnx_graph import Graph

FEEDS = ["--input", "1x2xf32:1,2", "--input", "1xi64:3"]


@pytest.mark.parametrize(
    "option",
    [
        ["--labels", "/nonexistent"],
        ["--top", 2],
        ["--params", "weights"],
        ["--model", "read"],
        ["--isolate-timeout", 1],
        ["--seed", 1],
        ["--rtol", 1],
        ["--fetch", "x"],
        ["--profile"],
        ["--output-dir", "out"],
    ],
    ids=lambda option: option[0],
)
def test_options_that_ocr_has_no_use_for(hexrun, tmp_path, option):
    given = ["--config", bar_reader(tmp_path), "--input", "page.png"]
    assert hexrun.fails(2, *given, *option).startswith(f"hexrun: {option[0]} ")


@pytest.mark.parametrize(
    ("command", "option"),
    [
        (["run", *FEEDS], ["--atol", 1]),
        (["run", *FEEDS], ["--seed", 1]),
        (["run", *FEEDS], ["--activation", "none"]),
        (["run", *FEEDS], ["--draw", "out"]),
        (["explain"], ["--timeout", 1]),
        (["explain", "--shape", "n=1"], ["--shape", "x=1x2..3"]),
        (["inspect"], ["--shape", "x=1x2..3"]),
        (["calibrate", "--calibration", "c.json", *FEEDS], ["--fetch", "x"]),
        (["calibrate", "--calibration", "c.json", *FEEDS], ["--precision", "int8"]),
        (["calibrate", "--calibration", "c.json", *FEEDS[:2]], ["--shape", "n=1..2"]),
        (["serve", "--port", 0], ["--fetch", "x"]),
        (["serve", "--port", 0], ["--json"]),
    ],
    ids=lambda words: words[0],
)
def test_options_that_a_command_has_no_use_for(hexrun, tmp_path, command, option):
    assert option[0] in hexrun.fails(2, *command, "--model", doubler(tmp_path), *option)


def test_explain_does_not_drop_a_shape_for_want_of_another(hexrun, tmp_path):
    given = ["explain", "--model", doubler(tmp_path)]
    assert "input 'x' (f32[?,?]) is missing" in hexrun.fails(3, *given, "--shape", "n=5")


def test_picture_options_are_not_dropped_for_a_tensor(hexrun, tmp_path):
    g = Graph()
    path = save_model(tmp_path, "m.onnx", g, g.op("Flatten", g.input(ANY_PICTURE)))
    np.save(tmp_path / "x.npy", ANY_PICTURE)
    given = ["--config", save_config(tmp_path, {"path": path, "after": {"classes": {}}})]
    hexrun(*given, "--input", "x.npy")
    assert "--mean" in hexrun.fails(2, *given, "--input", "x.npy", "--mean", 1)


def test_the_activation_reaches_a_deployment_s_text(hexrun, tmp_path):
    given = ["--config", bar_reader(tmp_path), "--activation", "sigmoid"]
    _, reader = json.loads(hexrun(*given, "--print-config").stdout)["models"]
    assert reader["after"]["text"]["activation"] == "sigmoid"
    finder_alone = [*given, "--model", "find", "--input", "page.png"]
    assert "--activation is for classes and text" in hexrun.fails(2, *finder_alone)


def test_labels_go_to_one_kind_of_model(hexrun, tmp_path):
    finder = {"name": "find", "path": "a", "after": {"boxes": {"layout": "corners"}}}
    namer = {"name": "name", "path": "b", "each": "find", "after": {"classes": {}}}
    given = ["--config", save_config(tmp_path, finder, namer), "--labels", "l", "--print-config"]
    assert "--labels would go to models of different kinds" in hexrun.fails(2, *given)
    models = json.loads(hexrun(*given, "--model", "name").stdout)["models"]
    assert ["labels" in json.dumps(model["after"]) for model in models] == [False, True]


@pytest.mark.parametrize("command", ["run", "bench", "verify", "explain", "inspect", "calibrate"])
def test_a_command_for_one_model_does_not_take_the_first_of_several(hexrun, tmp_path, command):
    g = Graph()
    second = save_model(tmp_path, "m.onnx", g, g.op("Neg", g.input(normal(2))))
    models = [{"name": "first", "path": doubler(tmp_path)}, {"name": "second", "path": second}]
    given = [command, "--config", save_config(tmp_path, *models), "--input", "2xf32:1"]
    given += ["--calibration", "c.json"] if command == "calibrate" else []
    assert "pick one with --model: first, second" in hexrun.fails(2, *given)
    hexrun(*given, "--model", "second")


def test_a_precision_is_set_only_where_one_is_chosen(hexrun, tmp_path):
    def chosen(*arguments):
        printed = hexrun(*arguments, "--model", "m", "--print-config").stdout
        return json.loads(printed)["models"][0].get("precision")

    assert chosen("run") is chosen("serve") is chosen("calibrate") is None
    assert chosen("run", "--precision", "fp32") == "fp32"


def printed_deployment(hexrun, *arguments):
    return validate(json.loads(hexrun(*arguments, "--print-config").stdout), "deployment")


@pytest.mark.parametrize(
    ("option", "path", "value"),
    [
        (["--threads", 3], ["threads"], 3),
        (["--timeout", 0.5], ["timeout"], 0.5),
        (["--memory-limit-mb", 7], ["memory_limit_mb"], 7),
        (["--cache-dir", ""], ["cache"], ""),
        (["--plugin", "/p.so"], ["plugins", "files"], ["/p.so", "/own.so"]),
        (["--plugin-dir", "/d"], ["plugins", "folders"], ["/d"]),
        (["--params", "/w"], ["models", 0, "params"], "/w"),
        (["--device", "ref, cpu"], ["models", 0, "devices"], ["ref", "cpu"]),
        (["--device", "ref"], ["models", 0, "device_options"], {}),
        (["--device-option", "a.y=2"], ["models", 0, "device_options", "a"], {"x": 1, "y": "2"}),
        (["--calibration", "/c"], ["models", 0, "calibration"], "/c"),
        (["--calibration", "/c"], ["models", 0, "precision"], "int8"),
        (["--isolate"], ["models", 0, "isolate"], True),
        (["--isolate", "--isolate-timeout", 2], ["models", 0, "isolate_timeout"], 2),
        (["--no-fallback"], ["models", 0, "fallback"], False),
        (["--no-optimize"], ["models", 0, "optimize"], False),
        (["--resize", 9], ["models", 0, "before", "resize", "mode"], "short_side"),
        (["--resize", "4x6"], ["models", 0, "before", "resize", "size"], [4, 6]),
        (["--crop", 5], ["models", 0, "before", "crop"], [5]),
        (["--white", 2], ["models", 0, "before", "white"], 2),
        (["--mean", "1,2,3"], ["models", 0, "before", "mean"], [1, 2, 3]),
        (["--std", 4], ["models", 0, "before", "std"], [4]),
        (["--bgr"], ["models", 0, "before", "channels"], "bgr"),
        (["--top", 2], ["models", 0, "after", "classes", "top"], 2),
        (["--labels", "/l"], ["models", 0, "after", "classes", "labels"], "/l"),
    ],
    ids=lambda part: part[0] if isinstance(part, list) and str(part[0])[0] == "-" else "",
)
def test_an_option_overrides_its_key_of_the_file(hexrun, tmp_path, option, path, value):
    model = {"path": "m", "precision": "fp16", "device_options": {"a": {"x": 1}}}
    config = save_config(tmp_path, model, threads=1, plugins={"files": ["/own.so"]})
    found = printed_deployment(hexrun, "--config", config, *option)
    for key in path:
        found = found[key]
    assert found == value
