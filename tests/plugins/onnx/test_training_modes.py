"""Nodes that were exported in training mode."""

import numpy as np
import pytest

from support.command import normal
from support.devices import check
from support.onnx_graph import Graph


@pytest.mark.parametrize(
    ("opset", "count", "attributes"), [(15, 3, {"training_mode": 1}), (9, 5, {}), (6, 1, {})]
)
def test_batch_norm_by_its_own_statistics(hexrun, opset, count, attributes):
    x, (scale, shift, mean, variance) = normal(4, 3, 5), normal(4, 3, 1)
    own_mean, own_variance = x.mean((0, 2))[:, None], x.var((0, 2))[:, None]
    inverse = 1 / np.sqrt(own_variance + 1e-5)
    g = Graph(opset)
    stored = (one.ravel() for one in (scale, shift, mean, variance))
    outputs = g.op(
        "BatchNormalization", g.input(x), *stored, momentum=0.75, outputs=count, **attributes
    )
    lists = [mean * 0.75 + own_mean / 4, variance * 0.75 + own_variance / 4, own_mean, inverse]
    wanted = [(x - own_mean) * inverse * scale + shift, *map(np.ravel, lists)]
    check(hexrun, g, dict(zip(np.atleast_1d(outputs), wanted, strict=False)), tuned=False)


def test_outputs_that_are_left_out_do_not_make_batch_norm_train(hexrun):
    x = normal(4, 1)
    g = Graph(9)
    y = g.op("BatchNormalization", g.input(x), *np.float32([[1], [0], [1], [4]]), epsilon=0.0)
    g.nodes[-1].output.extend([""] * 4)
    check(hexrun, g, {y: (x - 1) / 2})


def test_dropout_keeps_its_share_and_scales_it(hexrun):
    x = normal(100, 100)
    x[0] = np.inf
    g = Graph()
    settings = g.input(np.array(0.25, np.float32)), g.input(np.array(True))
    options = g.save(hexrun, *g.op("Dropout", g.input(x), *settings, seed=3, outputs=2))
    y, kept = hexrun.outputs(*options)
    assert abs(kept.mean() - 0.75) < 0.02
    np.testing.assert_allclose(y, np.where(kept, x / 0.75, 0), rtol=1e-6)
    np.testing.assert_array_equal(hexrun.outputs(*options)[1], kept)
