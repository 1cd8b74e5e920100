"""Functions that a model defines for itself."""

import numpy as np
import pytest
from onnx import AttributeProto, helper

from support import arithmetic
from support.command import assert_close, normal
from support.onnx_graph import Graph

X = normal(2, 3, 4)
LOCAL = helper.make_opsetid("local", 1)


def function(name, inputs, nodes, opset=18, **defaults):
    """Its output is `y`."""
    versions = [helper.make_opsetid("", opset), LOCAL]
    made = helper.make_function("local", name, inputs, ["y"], nodes, versions)
    for key, value in defaults.items():
        # As field 11, attribute_proto, which is newer than Debian's ONNX.
        field = helper.make_attribute(key, value).SerializeToString()
        made.MergeFromString(bytes([11 << 3 | 2, len(field)]) + field)
    return made


def node(kind, inputs, output="y", domain="", **references):
    made = helper.make_node(kind, inputs, [output], domain=domain)
    for name, outer in references.items():
        made.attribute.add(name=name, ref_attr_name=outer, type=AttributeProto.FLOAT)
    return made


def save(hexrun, g, functions, *outputs):
    model = g.proto(*outputs)
    model.opset_import.append(LOCAL)
    model.functions.extend(functions)
    (hexrun.folder / "model.onnx").write_bytes(model.SerializeToString())
    return ["--model", "model.onnx", *hexrun.feed(g.feeds), "--device", "cpu,ref"]


def check_calls(hexrun, g, functions, expected):
    results = hexrun.outputs(*save(hexrun, g, functions, *expected))
    for got, wanted in zip(results, expected.values(), strict=True):
        assert_close(got, wanted)


def leaky(slope):
    return np.where(X < 0, slope * X, X)


def test_an_attribute_is_the_callers_or_the_functions_or_the_operators(hexrun):
    body = [node("LeakyRelu", ["x"], alpha="slope")]
    nested = [node("Leak", ["x"], "t", "local", slope="outer"), node("Neg", ["t"])]
    functions = [
        function("Nest", ["x"], nested),
        function("Leak", ["x"], body, slope=0.25),
        function("Bare", ["x"], body),
    ]
    g = Graph()
    x = g.input(X)
    expected = {
        g.op("Leak", x, domain="local", slope=0.5): leaky(0.5),
        g.op("Leak", x, domain="local"): leaky(0.25),
        g.op("Bare", x, domain="local"): leaky(0.01),
        g.op("Nest", x, domain="local", outer=3.0): -leaky(3),
        g.op("Nest", x, domain="local"): -leaky(0.25),
    }
    check_calls(hexrun, g, functions, expected)


def test_a_function_has_its_own_names_and_opset_and_may_lack_an_input(hexrun):
    functions = [
        function(
            "Cap", ["y0", "top"], [node("Neg", ["y0"], "x0"), node("Clip", ["x0", "", "top"])]
        ),
        function("Old", ["x"], [node("Softmax", ["x"])], opset=11),
    ]
    g = Graph()
    x = g.input(X, "x0")
    expected = {
        g.op("Cap", x, np.float32(0.5), domain="local"): np.minimum(-X, 0.5),
        g.op("Cap", g.op("Cap", x, domain="local"), "", domain="local"): X,
        g.op("Old", x, domain="local"): arithmetic.softmax(X.reshape(2, -1), 1).reshape(X.shape),
    }
    check_calls(hexrun, g, functions, expected)


def test_a_reference_and_a_call_inside_a_branch(hexrun):
    then, other = Graph(), Graph()
    then.nodes.append(node("LeakyRelu", ["x"], "t", alpha="slope"))
    other.nodes.append(node("Flip", ["x"], "e", "local"))
    branches = {"then_branch": then.body([], "t"), "else_branch": other.body([], "e")}
    functions = [
        function("Pick", ["c", "x"], [helper.make_node("If", ["c"], ["y"], **branches)]),
        function("Flip", ["x"], [node("Neg", ["x"])]),
    ]
    g = Graph()
    expected = {
        g.op("Pick", g.input(np.array(taken)), g.input(X), domain="local", slope=2.0): wanted
        for taken, wanted in [(True, leaky(2)), (False, -X)]
    }
    check_calls(hexrun, g, functions, expected)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (node("First", ["x"], domain="local"), "nested more than"),
        (node("Second", ["x"], domain="local"), "nested more than"),
        (node("First", ["x", "x"], domain="local"), "but the call has 2 and 1"),
        (node("Neg", ["x0"]), "nothing defines the tensor 'x0'"),
        (node("Neg", ["x"], "z"), "nothing defines the tensor 'y'"),
    ],
    ids=["itself", "each other", "too many inputs", "the caller's tensor", "no output"],
)
def test_a_function_that_cannot_work(hexrun, body, words):
    functions = [
        function("First", ["x"], [body]),
        function("Second", ["x"], [node("First", ["x"], domain="local")]),
    ]
    g = Graph()
    y = g.op("First", g.input(X, "x0"), domain="local")
    assert words in hexrun.fails(3, *save(hexrun, g, functions, y))
