"""A pin holds for whatever a node becomes."""

import numpy as np
import pytest

from support.command import assert_close, normal
from support.onnx_graph import Graph
from support.package import session_of

X = normal(1, 8, 6, 6)


def devices_of(session):
    return {(row["op"], row["device"] == "ref") for row in session.explain()["nodes"]}


@pytest.mark.parametrize(
    ("pins", "placed"),
    [
        ({"operators": {"Conv": "ref"}}, {("conv", True)}),
        ({"nodes": {"conv0": "ref"}}, {("conv", True)}),
        ({"operators": {"Mul": "ref"}}, {("conv", False), ("mul", True)}),
        ({"operators": {"Conv": "ref", "Mul": "cpu"}}, {("conv", True), ("mul", False)}),
    ],
)
def test_a_convolution_that_absorbs_its_scale(tmp_path, pins, placed):
    g, weights = Graph(), normal(8, 8, 1, 1)
    y = g.op("Mul", g.op("Conv", g.input(X), weights), np.float32(3))
    session = session_of(tmp_path, g, y, pins=pins)
    assert devices_of(session) == placed
    assert_close(session.run(g.feeds)[0], 3 * np.einsum("oi,nihw->nohw", weights[..., 0, 0], X))


def test_a_node_inside_a_recognised_pattern(tmp_path):
    g = Graph()
    x = g.input(X)
    y = g.op("Mul", x, g.op("Sigmoid", x))
    session = session_of(tmp_path, g, y, pins={"operators": {"Sigmoid": "ref"}})
    assert {is_ref for _, is_ref in devices_of(session)} == {True}


def test_a_node_that_repeats_another(tmp_path):
    g = Graph()
    x = g.input(X)
    session = session_of(
        tmp_path, g, g.op("Exp", x), g.op("Exp", x), pins={"nodes": {"exp1": "ref"}}
    )
    assert devices_of(session) == {("exp", False), ("exp", True)}


def test_a_branch_passes_its_pin_to_its_body(tmp_path):
    g, inner = Graph(), Graph(prefix="inner_")
    body = inner.body([], inner.op("Exp", g.input(X)))
    y = g.op("If", np.array(True), then_branch=body, else_branch=body)
    assert devices_of(session_of(tmp_path, g, y, pins={"nodes": {y: "ref"}})) == {("exp", True)}
