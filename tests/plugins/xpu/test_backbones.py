"""Recognising ResNet-50's two backbones, and nothing that only looks like them."""

import numpy as np
import pytest

from support.onnx_graph import Graph

XPU = ["--device", "xpu:emu", "--no-fallback"]
POOL = np.random.RandomState(0).standard_normal(2**22).astype(np.float32)


class ResNet(Graph):
    def __init__(self, variant="", change=None):
        super().__init__()
        self.variant, self.change = variant, change
        x = self.input(POOL[: 3 * 35 * 40].reshape(1, 3, 35, 40), fixed=change == "fixed")
        stem = [(32, 3, 3, 2), (32, 32, 3, 1), (64, 32, 3, 1)] if variant else [(64, 3, 7, 2)]
        for layer in stem:
            x = self.op("Relu", self.conv(x, *layer))
        pads = [0, 0, 1, 1] if change == "pool" else [1] * 4
        x = self.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=pads)
        channels, self.stages = 64, []
        for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
            for index in range(blocks):
                x = self.block(x, channels, width, index == 0)
                channels = 4 * width
            self.stages.append(x)
        self.features = self.op("GlobalAveragePool", x)

    def conv(self, x, filters, channels, size, stride, group=1):
        shape = (filters, channels // group, size, size)
        start = len(self.nodes)
        w = POOL[start : start + np.prod(shape)].reshape(shape) / np.float32(size * channels**0.5)
        attributes = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": group}
        return self.op("Conv", x, w, POOL[start : start + filters] / 9, **attributes)

    def shortcut(self, x, channels, width, stride):
        if self.variant and stride > 1:
            x = self.op("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
            stride = 1
        return self.conv(x, 4 * width, channels, 1, stride)

    def block(self, x, channels, width, projects):
        stride = 2 if projects and width > 64 else 1
        strides = (stride, 1) if self.change == "stride" else (1, stride)
        is_early = self.change == "shortcut first"
        other = self.shortcut(x, channels, width, stride) if projects and is_early else x
        y = self.op("Relu", self.conv(x, width, channels, 1, strides[0]))
        y = self.conv(y, width, width, 3, strides[1], 32 if self.change == "groups" else 1)
        y = self.op("LeakyRelu" if self.change == "activation" and width == 256 else "Relu", y)
        y = self.conv(y, 4 * width, width, 1, 1)
        other = self.shortcut(x, channels, width, stride) if projects and not is_early else other
        return self.op("Relu", self.op("Add", other, y))


def units(hexrun, options):
    (partition,) = hexrun.json("explain", *options)["partitions"]
    return [unit["name"] for unit in partition["units"]]


@pytest.mark.parametrize("order", [None, "shortcut first"])
@pytest.mark.parametrize("variant", ["", "_d"])
def test_a_backbone_is_one_unit(hexrun, variant, order):
    g = ResNet(variant, order)
    model = g.save(hexrun, g.features)
    name = f"__xpu__resnet50{variant}"
    assert units(hexrun, [*model, *XPU]) == [name]
    (got,) = hexrun.outputs(*model, *XPU, "--profile")
    (unit,) = [row for row in hexrun.report["profile"] if row["nodes"]]
    assert (unit["kernel"], unit["outputs"][0]["shape"]) == (name, [1, 2048, 1, 1])
    (wanted,) = hexrun.outputs(*model)
    assert np.linalg.norm(got - wanted) < 0.003 * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [("ReduceMean", [[-1, -2]], {"keepdims": 0}), ("AveragePool", [], {"kernel_shape": [2, 2]})],
)
def test_other_spellings_of_the_global_average(hexrun, op, operands, attributes):
    g = ResNet(change="fixed")
    options = [*g.save(hexrun, g.op(op, g.stages[3], *operands, **attributes)), *XPU]
    assert units(hexrun, options) == ["__xpu__resnet50"]
    hexrun("verify", *options)


@pytest.mark.parametrize("change", ["groups", "stride", "pool", "activation", "output", "reader"])
def test_a_look_alike_goes_layer_by_layer(hexrun, change):
    g = ResNet(change=change)
    more = {"output": [g.stages[1]], "reader": [g.op("Sigmoid", g.stages[2])]}.get(change, [])
    options = [*g.save(hexrun, g.features, *more), *XPU]
    assert units(hexrun, options) == []
    hexrun("verify", *options)
