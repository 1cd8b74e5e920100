"""Gives the command the modelled cards of `tests/plugins/doubles/cards.cpp`, and no GPU."""

import re

import numpy as np

from support.command import TEST_PLUGINS, normal
from support.fake_gpus import NO_DRIVERS

PLUGIN = TEST_PLUGINS / "cards.so"


def cards(hexrun, devices, *own, **options):
    """`own` are whole options, such as "card:1.fails=1". Returns the command's options."""
    hexrun.environment |= NO_DRIVERS | {"XDG_CACHE_HOME": str(hexrun.folder / "cache")}
    given = [*own, *(f"card.{key}={value}" for key, value in options.items())]
    words = [word for option in given for word in ("--device-option", option)]
    return ["--plugin", PLUGIN, "--device", devices, *words]


def runs_in(notices):
    """The card and the input's shape of each run that `verbose` has told of."""
    return re.findall(r"(card:\d) runs (\[[\d,]*\])", notices)


def layers(g, x, values, activations, width):
    """Dense layers. Returns the last tensor, and the values that NumPy gives for it."""
    functions = {"Relu": lambda v: np.maximum(v, 0), "Tanh": np.tanh}
    for activation in activations:
        weights = normal(width, width, seed=len(g.nodes)) / np.float32(width**0.5)
        x = g.op(activation, g.op("MatMul", x, weights))
        values = functions[activation](values @ weights)
    return x, values
