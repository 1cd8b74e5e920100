"""Exports one call as its user would, and runs what was exported."""

import contextlib
import runpy

import numpy as np
import paddle

SOURCE = """\
import paddle
import paddle.nn.functional as F
from paddle import linalg, nn, vision

class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.f = {layer}

    def forward(self, {names}):
        f = self.f
        {body}
        return {result}
"""


def model_of(call, folder):
    """Paddle reads a function's source to convert it, so that must be a file."""
    *steps, result = call.statements
    layer = steps.pop(0).removeprefix("f = ") if steps and steps[0].startswith("f = ") else None
    names, body = ", ".join(call.operands), "\n        ".join(steps)
    source = folder / "model.py"
    source.write_text(SOURCE.format(layer=layer, names=names, body=body, result=result))
    model = runpy.run_path(str(source))["Model"]()
    model.eval()
    for seed, (name, weight) in enumerate(model.state_dict().items()):
        steps = np.random.RandomState(seed).randint(-16, 17, weight.shape)
        steps = abs(steps) + 1 if "variance" in name or "scales" in name else steps
        steps = steps * 0 if "zero_point" in name else steps
        weight.set_value(np.asarray(steps / 16, weight.numpy().dtype))
    return model


def export_form(call, path, open_axes):
    """Writes the program, its weights if it has any, and its answers."""
    specs = [
        paddle.static.InputSpec(
            [None if axis < open_axes else extent for axis, extent in enumerate(x.shape)],
            x.dtype,
            name,
        )
        for name, x in call.operands.items()
    ]
    paddle.jit.save(model_of(call, path.parent), str(path), specs)
    with paddle.no_grad():
        results = paddle.jit.load(str(path))(*map(paddle.to_tensor, call.operands.values()))
    np.savez(path, *[result.numpy() for result in paddle.utils.flatten(results)])


def export(call, folder):
    """Paddle writes other operators where extents are open, and for some calls needs them known."""
    export_form(call, folder / "static", 0)
    for open_axes in [] if call.line.startswith("static: ") else [9, 1]:
        with contextlib.suppress(Exception):
            export_form(call, folder / "open", open_axes)
            return
