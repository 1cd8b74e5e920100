"""A deployment's steps before and after its models."""

import numpy as np
import pytest
from PIL import Image

from support.command import assert_close, normal
from support.deployments import ANY_PICTURE, LINES, answer_of, bar_reader, save_config, save_model
from support.onnx_graph import Graph

RGB = np.random.RandomState(0).randint(0, 256, (50, 100, 3), np.uint8)
LETTERBOX = {"resize": {"mode": "letterbox", "size": 200}}  # Twice the size, and 50 rows down.


def result_of(hexrun, graph, *outputs, **processing):
    Image.fromarray(RGB).save(hexrun.folder / "p.png")
    path = save_model(hexrun.folder, "m.onnx", graph, *outputs)
    save_config(hexrun.folder, {"path": path, **processing})
    return answer_of(hexrun, "p.png")["results"]["model"]


def prepared(hexrun, before):
    g = Graph()
    tensor = result_of(hexrun, g, g.input(ANY_PICTURE), before=before)["x0"]
    return np.float32(tensor["data"]).reshape(tensor["shape"])


def read(hexrun, output, after, before=LETTERBOX):
    """Of a model that gives `output` whatever it sees."""
    g = Graph()
    g.input(ANY_PICTURE)
    return result_of(hexrun, g, g.op("Identity", output), before=before, after=after)


@pytest.mark.parametrize(
    ("resize", "size"),
    [
        ({"mode": "stretch", "size": [7, 9]}, (7, 9)),
        ({"mode": "short_side", "size": 20}, (20, 40)),
        ({"mode": "short_side", "size": 20, "limit": 30}, (15, 30)),
        ({"mode": "long_side", "size": 20}, (10, 20)),
        ({"mode": "long_side", "size": 960, "enlarge": False, "multiple_of": 32}, (64, 96)),
        ({"mode": "long_side", "size": 101, "enlarge": False}, (50, 100)),
        ({"mode": "short_side", "size": 20, "shrink": False}, (50, 100)),
        ({"mode": "height", "size": 10, "limit": 15}, (10, 15)),
        ({"mode": "width", "size": 10}, (5, 10)),
    ],
)
def test_sizes(hexrun, resize, size):
    assert prepared(hexrun, {"resize": resize}).shape == (1, 3, *size)


def test_a_letterbox_is_centred_on_grey_and_padding_is_zero(hexrun):
    resize = {"mode": "letterbox", "size": [60, 100]}
    got = prepared(hexrun, {"resize": resize, "white": 255, "mean": 1, "pad_to_multiple": 32})
    boxed = np.pad(RGB, [(5, 5), (0, 0), (0, 0)], constant_values=114) - 1.0
    assert_close(got[0].transpose(1, 2, 0), np.pad(boxed, [(0, 4), (0, 28), (0, 0)]))


def test_paddles_other_inputs_describe_the_resize(hexrun):
    g = Graph()
    extras = [g.input(normal(1, 2), name) for name in ["im_shape", "scale_factor"]]
    g.input(ANY_PICTURE, "image")
    got = result_of(hexrun, g, *extras, before={"resize": {"mode": "stretch", "size": [25, 300]}})
    assert (got["im_shape"]["data"], got["scale_factor"]["data"]) == ([25, 300], [0.5, 3])


def test_classes(hexrun):
    scores = np.log(np.float32([[1, 5, 4]]))
    got = read(hexrun, scores, {"classes": {"top": 2, "labels": ["a", "猫", "c"]}})
    assert [(row["class"], row["label"]) for row in got] == [(1, "猫"), (2, "c")]
    assert [row["probability"] for row in got] == pytest.approx([0.5, 0.4])


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)


@pytest.mark.parametrize("kind", ["classes", "text"])
@pytest.mark.parametrize(
    ("last", "activation", "formula"),
    [
        ("Identity", {}, softmax),  # Though these scores sum to 1.
        ("Softmax", {}, softmax),
        ("Sigmoid", {}, sigmoid),
        ("Identity", {"activation": "sigmoid"}, sigmoid),
        ("Identity", {"activation": "none"}, lambda scores: scores),
        ("Sigmoid", {"activation": "softmax"}, lambda scores: softmax(sigmoid(scores))),
    ],
)
def test_the_graph_or_a_key_decides_on_probabilities(hexrun, kind, last, activation, formula):
    scores = np.float32([[0.02, 0.93, 0.05]])
    g = Graph()
    zero = g.op("Mul", g.op("ReduceMax", g.input(ANY_PICTURE), keepdims=0), np.float32(0))
    output = g.op(last, g.op("Add", zero, scores if kind == "classes" else scores[None]))
    settings = activation if kind == "classes" else {"dictionary": ["a"], **activation}
    got = result_of(hexrun, g, output, after={kind: settings})
    best = got[0]["probability"] if kind == "classes" else got["score"]
    assert best == pytest.approx(formula(scores)[0, 1], abs=1e-6)


# The second overlaps the first in one class, the third in another, and the last is unlikely.
CENTRED = np.float32(
    [
        [40, 80, 40, 20, 0.9, 0],
        [42, 80, 40, 20, 0.8, 0],
        [42, 80, 40, 20, 0, 0.7],
        [9, 9, 9, 9, 0.1, 0],
    ]
)
CORNERS = np.float32([[22, 70, 62, 90, 0.7, 1], [20, 70, 60, 90, 0.9, 0], [0, 0, 9, 9, 0.1, 0]])


@pytest.mark.parametrize(
    ("output", "settings"),
    [
        (CENTRED.T[None], {"layout": "yolov8"}),
        (np.insert(CENTRED, 4, 1, axis=1)[None], {"layout": "yolov5"}),
        (CORNERS[None], {"layout": "corners"}),
        (
            CORNERS / np.float32([200] * 4 + [1, 1]),
            {"layout": "corners", "coordinates": "relative"},
        ),
        (CORNERS[:, [5, 4, 0, 1, 2, 3]], {"layout": "paddle"}),
        (
            np.float32([[0, 0.9, 10, 10, 30, 20], [1, 0.7, 11, 10, 31, 20]]),
            {"layout": "paddle", "coordinates": "original"},
        ),
    ],
)
def test_boxes_are_in_the_original_pictures_pixels(hexrun, output, settings):
    assert read(hexrun, output, {"boxes": {**settings, "labels": ["a", "b"]}}) == [
        {"box": [10, 10, 30, 20], "class": 0, "label": "a", "score": 0.9},
        {"box": [11, 10, 31, 20], "class": 1, "label": "b", "score": 0.7},
    ]


CELLS = np.int64([[9, 9], [0, 1], [2, 2], [9, 9]]) % 3  # The letterbox's bars take a row each.


@pytest.mark.parametrize(
    ("output", "cells"),
    [
        (CELLS[None], CELLS),
        (np.float32(np.eye(3)[CELLS].transpose(2, 0, 1)[None]), CELLS),
        (np.float32(CELLS[None, None] * 0.4), CELLS // 2),
    ],
)
def test_a_mask_covers_the_original_picture(hexrun, output, cells):
    runs = read(hexrun, output, {"mask": {}})["runs"]
    mask = np.repeat(runs[::2], runs[1::2]).reshape(50, 100)
    assert np.array_equal(mask, np.kron(cells[1:3], np.ones((25, 50))))


def test_a_region_grows_by_its_area_over_its_perimeter(hexrun):
    likely = np.zeros((1, 1, 200, 200), np.float32)
    likely[..., 90:111, 40:101] = 0.8
    likely[..., 130:140, 40:100] = 0.4
    (region,) = read(hexrun, likely, {"regions": {"unclip": 2}})
    # 60 by 20 between its pixels' centres, so each side moves out by 2 * 1200 / 160 = 15.
    assert region["corners"] == [[12.5, 12.5], [57.5, 12.5], [57.5, 37.5], [12.5, 37.5]]


@pytest.mark.parametrize(("candidates", "tops"), [(1, [70]), (2, [40, 70]), (9, [10, 40, 70])])
def test_candidates_are_taken_from_the_bottom_up(hexrun, candidates, tops):
    likely = np.zeros((1, 1, 100, 200), np.float32)
    for top in [10, 70, 40]:
        likely[..., top : top + 11, :101] = 0.8
    after = {"regions": {"unclip": 0, "candidates": candidates}}
    found = read(hexrun, likely, after, before={"resize": {"mode": "stretch", "size": [100, 200]}})
    assert [region["corners"][0] for region in found] == [[0, top / 2] for top in tops]


def one_plane(hexrun, pixels, after, **limits):
    """Of a model that gives the picture's red."""
    Image.fromarray(np.uint8(pixels)).save(hexrun.folder / "p.png")
    g = Graph()
    red = g.op("Slice", g.input(ANY_PICTURE), [0], [1], [1])
    model = {"path": save_model(hexrun.folder, "m.onnx", g, red), "before": {}, **after}
    return ["--config", save_config(hexrun.folder, model, **limits), "--input", "p.png"]


@pytest.mark.parametrize("after", [{"after": {"mask": {}}}, {}])
def test_the_memory_limit_counts_the_answer(hexrun, after):
    """The tensors take 16 MB, and a million numbers in JSON 32 MB."""
    stripes = np.tile([0, 255], (1000, 500))
    assert "the answer has" in hexrun.fails(
        5, *one_plane(hexrun, stripes, after, memory_limit_mb=28)
    )


def test_a_million_dots_are_no_regions(hexrun):
    dots = np.tile([[255, 0], [0, 0]], (1000, 1000))
    one_plane(hexrun, dots, {"after": {"regions": {}}})
    assert answer_of(hexrun, "p.png")["results"]["model"] == []


def test_ctc_drops_repeats_and_then_blanks(hexrun):
    steps = np.float32(np.eye(4)[[1, 1, 0, 1, 3, 2, 2, 0]] * 0.6 + 0.1)
    got = read(hexrun, steps[None], {"text": {"dictionary": ["a", "字"], "activation": "none"}})
    assert got == {"text": "aa 字", "score": pytest.approx(0.7)}


def test_one_model_reads_what_another_finds_in_reading_order(hexrun, tmp_path):
    options = ["--config", bar_reader(tmp_path), "--input", "page.png"]
    assert hexrun(*options).stdout.splitlines() == LINES
    assert answer_of(hexrun, "page.png", "--threads", 1)["lines"] == LINES


def test_a_blank_page_has_no_lines(hexrun, tmp_path):
    bar_reader(tmp_path)
    Image.new("L", (40, 30), 255).save(tmp_path / "blank.png")
    answer = answer_of(hexrun, "blank.png")
    assert (answer["results"], answer["lines"]) == ({"find": []}, [])


def test_a_drawing_marks_the_box_and_keeps_the_rest(hexrun, tmp_path):
    read(hexrun, np.float32([[0, 0.9, 10, 20, 40, 45]]), {"boxes": {"layout": "paddle"}}, {})
    answer_of(hexrun, "p.png", "--draw", "seen.png")
    changed = (np.asarray(Image.open(tmp_path / "seen.png")) != RGB).any(axis=2)
    assert changed[25:45, 10].all()
    assert changed[45, 10:40].all()
    assert not changed[30:, 50:].any()
