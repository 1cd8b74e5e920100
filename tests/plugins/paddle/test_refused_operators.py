"""Operators whose attributes or operands cannot work are refused, with the cause."""

import numpy as np
import pytest

from support.command import normal
from support.paddle_program import Program

M, IMAGE, ONE = normal(2, 3), normal(1, 2, 4, 4), np.float32([1])
STATISTICS = {"Mean": ONE, "Variance": ONE, "data_layout": "NHWC"}
PRIORS = {"Input": IMAGE, "Image": IMAGE, "variances": [1.0] * 4}


def words_only(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("kind", "output", "arguments", "words"),
    [
        ("batch_norm", "Y", {"X": np.ones((), np.float32), **STATISTICS}, "needs channels"),
        ("tile", "Out", {"X": M, "repeat_times": [1] * 13}, "more than 12 axes"),
        ("squeeze2", "Out", {"X": M, "axes": [0] * 13}, "at most 12 entries"),
        ("sequence_unpad", "Out", {"X": M, "Length": normal(2) * np.nan}, "must hold integers"),
        (
            "prior_box",
            "Boxes",
            {**PRIORS, "min_sizes": [1.0] * 257},
            "at most 256 values, but has 257",
        ),
        (
            "roi_perspective_transform",
            "Out",
            {"X": IMAGE, "ROIs": normal(1, 8), "transformed_height": 0},
            "must be positive",
        ),
    ],
    ids=words_only,
)
def test_what_cannot_work(hexrun, kind, output, arguments, words):
    p = Program()
    fed = {k: p.input(v) if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
    assert words in hexrun.fails(3, *p.save(hexrun, p.op(kind, output, **fed)))


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        ("sequence_pad", {"PadValue": ONE, "padded_length": 2**31 - 1}, "more than 4 GiB"),
        ("sequence_conv", {"Filter": M.T.copy(), "contextLength": 0}, "must be positive"),
    ],
    ids=words_only,
)
def test_what_cannot_work_on_sequences(hexrun, kind, arguments, words):
    p = Program()
    y = p.op(kind, X=p.input(M, lod=[[0, 1, 2]]), **arguments)
    assert words in hexrun.fails(3, *p.save(hexrun, y))


@pytest.mark.parametrize(
    ("kind", "output", "arguments"),
    [
        ("relu", "Out", {"X": M}),
        ("reshape2", "Out", {"X": M, "shape": [3, 2]}),
        ("prior_box", "Boxes", {**PRIORS, "min_sizes": [1.0]}),
    ],
    ids=words_only,
)
def test_an_input_that_nothing_reads_is_refused_by_name(hexrun, kind, output, arguments):
    p = Program()
    fed = {k: p.input(v) if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
    model = p.save(hexrun, p.op(kind, output, NewTensor=ONE, **fed))
    assert "input 'NewTensor' is not implemented" in hexrun.fails(4, *model)
