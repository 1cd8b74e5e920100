"""Checks of the templates that both the tree's and an installation's tests make."""

import subprocess
import sys

import numpy as np

from support.command import assert_close, normal


def check_custom_operators(hexrun, plugin, templates):
    script = templates / "custom-op" / "make_model.py"
    subprocess.run([sys.executable, script], cwd=hexrun.folder, check=True)
    x = normal(50)
    (y,) = hexrun.outputs("--model", "example.onnx", "--plugin", plugin, *hexrun.feed({"x": x}))
    assert_close(y, np.maximum.accumulate(x + np.sin(2 * x) ** 2 / 2))
