"""`hexrun init` on Paddle's settings. What Paddle's operators would feed is worked out in NumPy."""

import json
import math

import numpy as np
import pytest
from PIL import Image

from support.command import normal, validate
from support.deployments import ANY_PICTURE, answer_of, save_model
from support.onnx_graph import Graph
from support.pictures import noise, opencv_linear

RGB = noise(50, 71)
BGR = RGB[..., ::-1]
PADDLEX = "Global: {model_name: any}\n"
NORMALIZE = "{mean: [0.1, 0.2, 0.3], std: [1, 2, 4], %s}"


def steps(*entries):
    return "PreProcess:\n  transform_ops:\n" + "".join(f"  - {entry}\n" for entry in entries)


def detector(*entries):
    return "arch: YOLO\nPreprocess:\n" + "".join(f"- {{type: {entry}}}\n" for entry in entries)


def arguments(hexrun, settings, like=None, output=None):
    """The model gives its input, or else `output` whatever it sees."""
    g = Graph()
    x = g.input(ANY_PICTURE if like is None else like, fixed=like is not None)
    (hexrun.folder / "m").mkdir()
    save_model(
        hexrun.folder / "m", "model.onnx", g, x if output is None else g.op("Identity", output)
    )
    name = "infer_cfg.yml" if settings.startswith("arch") else "inference.yml"
    (hexrun.folder / "m" / name).write_text(settings)
    return ["--model", "m", "--config", "d.json"]


def initialised(hexrun, settings, *options, **model):
    hexrun.json("init", *arguments(hexrun, settings, **model), *options)
    return validate(json.loads((hexrun.folder / "d.json").read_bytes()), "deployment")


def result_of(hexrun, pixels=RGB):
    Image.fromarray(pixels).save(hexrun.folder / "p.png")
    (result,) = answer_of(hexrun, "p.png")["results"].values()
    return result


def fed(hexrun, settings, pixels=RGB, like=None):
    """As [height, width, channels]."""
    config = initialised(hexrun, settings, like=like)
    config["models"][0].pop("after", None)
    (hexrun.folder / "d.json").write_text(json.dumps(config))
    tensor = result_of(hexrun, pixels)["x0"]
    return np.reshape(tensor["data"], tensor["shape"])[0].transpose(1, 2, 0)


def grown(pixels, height, width, fill=0):
    canvas = np.ones((height, width, 3)) * fill
    canvas[: pixels.shape[0], : pixels.shape[1]] = pixels
    return canvas


def normalized(pixels):
    return (pixels / 255 - [0.1, 0.2, 0.3]) / [1, 2, 4]


@pytest.mark.parametrize(
    ("settings", "wanted"),
    [
        (detector("Permute"), RGB),
        (detector("NormalizeImage, norm_type: none, mean: [9, 9, 9], is_scale: true"), RGB / 255),
        (
            detector("NormalizeImage, is_scale: false, mean: [1, 2, 3], std: 2"),
            (RGB - [1, 2, 3]) / 2,
        ),
        (
            steps("NormalizeImage: null"),
            (RGB / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
        ),
        (
            steps(
                "DecodeImage: {img_mode: BGR}", "NormalizeImage: " + NORMALIZE % "scale: 1./255."
            ),
            normalized(BGR),
        ),
        (
            steps("NormalizeImage: " + NORMALIZE % "order: ''", "Permute: {to_bgr: true}"),
            normalized(RGB)[..., ::-1],
        ),
        (steps("DecodeImage: {to_rgb: false}", "CropImage: {size: [30, 20]}"), BGR[15:35, 20:50]),
        (detector("Pad, size: [60, 80]"), grown(RGB, 60, 80, 114)),
        (PADDLEX + detector("Pad, size: 80"), grown(RGB, 80, 80, 127.5)),
        (
            detector(
                "Pad, size: [60, 80], fill_value: [10, 20, 30]",
                "NormalizeImage, mean: [0.1, 0.2, 0.3], std: [1, 2, 4]",
                "PadStride, stride: 32",
            ),
            grown(normalized(grown(RGB, 60, 80, [10, 20, 30])), 64, 96),
        ),
        (
            detector("NormalizeImage, norm_type: none", "Pad, size: 80, fill_value: [7, 7, 7]"),
            grown(RGB / 255, 80, 80, 7),
        ),
        (
            steps("ResizeImage: {resize_short: 25, backend: pil, interpolation: bicubic}"),
            np.asarray(Image.fromarray(RGB).resize((36, 25), Image.BICUBIC)),
        ),
    ],
)
def test_what_is_fed(hexrun, settings, wanted):
    np.testing.assert_allclose(fed(hexrun, settings), wanted, atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "size", "scale"),
    [
        (steps("ResizeImage: {size: [40, 20]}"), (20, 40), None),
        (steps("ResizeImage: {resize_short: 30, interpolation: LINEAR}"), (30, 43), None),
        (detector("Resize, target_size: [20, 40], keep_ratio: false"), (20, 40), None),
        (detector("Resize, target_size: [30, 99]"), (30, 43), 30 / 50),
        (detector("Resize, target_size: [45, 45], keep_ratio: true"), (32, 45), 45 / 71),
        (detector("Resize, target_size: 30, max_size: 0"), (30, 30), None),
        (
            PADDLEX + detector("Resize, target_size: 45, keep_ratio: true, interp: 1"),
            (32, 45),
            None,
        ),
        (steps("DetResizeForTest: {limit_side_len: 20, limit_type: min}"), (64, 64), None),
        (steps("DetResizeForTest: {limit_side_len: 100}"), (96, 128), None),
        (steps("DetResizeForTest: {limit_side_len: 999, max_side_limit: 99}"), (64, 96), None),
        (steps("DetResizeForTest: {limit_side_len: 200, limit_type: max}"), (64, 64), None),
        (steps("DetResizeForTest: {limit_side_len: 40, limit_type: max}"), (32, 32), None),
        (steps("DetResizeForTest: {limit_side_len: 96, limit_type: resize_long}"), (64, 96), None),
        (steps("DetResizeForTest: {resize_long: 140}"), (128, 256), None),
        (PADDLEX + steps("DetResizeForTest: {resize_long: 140}"), (64, 64), None),
        (steps("DetResizeForTest: {image_shape: [20, 40]}"), (20, 40), None),
        (steps("DetResizeForTest: {image_shape: [32, 9], keep_ratio: true}"), (32, 64), None),
    ],
)
def test_sizes_and_samples(hexrun, settings, size, scale):
    np.testing.assert_allclose(fed(hexrun, settings), opencv_linear(RGB, *size, scale), atol=1)


def test_a_tiny_page_is_padded_before_it_is_resized(hexrun):
    tiny = RGB[:12, :40]
    got = fed(hexrun, steps("DetResizeForTest: {limit_side_len: 64}"), tiny)
    np.testing.assert_allclose(got, opencv_linear(grown(tiny, 32, 40), 64, 64), atol=1)


@pytest.mark.parametrize(
    ("step", "like", "resized", "whole"),
    [
        ("ClsResizeImg: {image_shape: [3, 16, 20]}", None, 20, 20),
        ("ClsResizeImg: {image_shape: [3, 16, 40]}", None, math.ceil(16 * 71 / 50), 40),
        ("RecResizeImg: {image_shape: [3, 16, 40]}", None, math.ceil(16 * 71 / 50), 40),
        ("RecResizeImg: {image_shape: [3, 16, 20]}", None, 16 * 71 // 50, 22),
        ("RecResizeImg: {image_shape: [3, 16, 20]}", normal(1, 3, 16, 20), 20, 20),
        ("RecResizeImg: {image_shape: [3, 16, 40], padding: false}", None, 40, 40),
    ],
)
def test_a_line_of_text(hexrun, step, like, resized, whole):
    got = fed(hexrun, steps("DecodeImage: {img_mode: BGR}", step), like=like)
    wanted = grown(opencv_linear(BGR, 16, resized) / 127.5 - 1, 16, whole)
    np.testing.assert_allclose(got, wanted, atol=1 / 127.5)


def test_a_detectors_boxes(hexrun):
    settings = detector("Permute") + "draw_threshold: 0.4\nlabel_list: [face, 'no']\n"
    rows = np.float32([[1, 0.45, 1, 2, 3, 4]] * 400 + [[0, 0.3, 1, 2, 3, 4]])
    (model,) = initialised(hexrun, settings, output=rows)["models"]
    assert (model["path"], "precision" in model) == ("m", False)
    assert (
        result_of(hexrun) == [{"box": [1, 2, 3, 4], "class": 1, "label": "no", "score": 0.45}] * 400
    )
    assert "is not replaced" in hexrun.fails(2, "init", "--model", "m", "--config", "d.json")


def test_several_labels_may_hold_at_once(hexrun):
    after = "PostProcess:\n  MultiLabelThreshOutput: {threshold: 0.7, label_list: [a, b, c]}"
    initialised(hexrun, steps("ToCHWImage: null") + after, output=np.float32([[0.7, 0.2, 0.93]]))
    got = [(row["label"], row["probability"]) for row in result_of(hexrun)]
    assert got == [("c", 0.93), ("a", 0.7)]


def test_a_lines_direction(hexrun):
    after = "PostProcess: {name: ClsPostProcess, label_list: ['0', '180']}"
    initialised(hexrun, steps("ToCHWImage: null") + after, output=np.float32([[0.1, 0.9]]))
    assert [row["label"] for row in result_of(hexrun)] == ["180"]


@pytest.mark.parametrize(
    ("keys", "scores"),
    [
        ("", [1, 1, 0.75]),
        ("use_dilation: true", [200 / 242, 300 / 441]),
        ("score_mode: slow", [1, 1, 1]),
        ("max_candidates: 1", [0.75]),
    ],
)
def test_regions_of_text(hexrun, keys, scores):
    """Two squares with a column between them, above a square that lacks a quarter."""
    likely = np.zeros((1, 1, 50, 71), np.float32)
    likely[..., 5:15, 5:15] = likely[..., 5:15, 16:26] = likely[..., 25:45, 5:25] = 1
    likely[..., 25:35, 15:25] = 0
    after = f"PostProcess: {{name: DBPostProcess, box_thresh: 0.5, {keys}}}"
    initialised(hexrun, steps("ToCHWImage: null") + after, output=likely)
    assert [region["score"] for region in result_of(hexrun)] == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (detector("WarpAffine"), "no step 'WarpAffine'"),
        (detector("Resize, target_size: 9, novelty: 3"), "'novelty: 3' in Resize"),
        (detector("Resize, target_size: 9, interp: 7"), "'interp: 7'"),
        (detector("Resize, target_size: [1, 2, 3]"), "'target_size: [1, 2, 3]'"),
        (detector("Resize"), "Resize has no 'target_size'"),
        (detector("NormalizeImage", "Resize, target_size: 9"), "cannot do Resize so late"),
        (detector("PadStride, stride: 8", "NormalizeImage"), "cannot do NormalizeImage so late"),
        (detector("Permute") + "mask: true", "'mask: true'"),
        (detector("Permute") + "tracker: {conf_thres: 0.4}", "'tracker: "),
        (detector("Permute").replace("YOLO", "HRNet"), "'arch: HRNet'"),
        (steps("CropImage: {size: 9}", "ResizeImage: {size: 9}"), "cannot do ResizeImage so late"),
        (steps("ResizeImage: {size: 9, interpolation: random}"), "'interpolation: random'"),
        (steps("NormalizeImage: {channel_num: 4}"), "'channel_num: 4'"),
        (steps("NormalizeImage: {scale: 1/x}"), "the scale of NormalizeImage"),
        (steps("DecodeImage: {ignore_orientation: true}"), "'ignore_orientation: true'"),
        (steps("DetResizeForTest: {limit_type: mid}"), "'limit_type: mid'"),
        ("PostProcess: {name: DBPostProcess, box_type: poly}", "'box_type: poly'"),
        ("PostProcess: {name: SARLabelDecode}", "no step 'SARLabelDecode'"),
        (
            "PostProcess: {MultiLabelThreshOutput: {threshold: [0.1, 0.2]}}",
            "'threshold: [0.1, 0.2]'",
        ),
        ("PostProcess: {Topk: {topk: 1, topk: 2}}", "'topk' twice"),
        ("", "the file holds no settings"),
    ],
)
def test_what_cannot_be_followed_is_refused_by_name(hexrun, settings, words):
    assert words in hexrun.fails(3, "init", *arguments(hexrun, settings))
    assert not (hexrun.folder / "d.json").exists()


def test_a_task_takes_the_place_of_a_step_that_hexrun_lacks(hexrun):
    settings = steps("CropImage: {size: 9}") + "PostProcess: {ThreshOutput: {threshold: 0.5}}"
    assert (
        "ThreshOutput" in hexrun("init", *arguments(hexrun, settings), "--task", "classes").stderr
    )
    (model,) = json.loads((hexrun.folder / "d.json").read_bytes())["models"]
    assert (model["before"]["crop"], [*model["after"]]) == ([9, 9], ["classes"])
