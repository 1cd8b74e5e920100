"""Describes one use of an operator, in terms that both Paddle and Hexrun can be given."""

import dataclasses
import zlib

import numpy as np


@dataclasses.dataclass
class Input:
    array: np.ndarray
    lod: tuple = ()


def ragged(array, *lod):
    return Input(array, lod)


class Case:
    """An argument that holds arrays is an input slot, and any other is an attribute."""

    def __init__(self, kind, outputs="Out", /, **arguments):
        self.kind, self.outputs = kind, outputs.split()
        self.inputs, self.attributes = {}, {}
        for key, value in arguments.items():
            items = value if isinstance(value, list) else [value]
            if items and isinstance(items[0], np.ndarray | Input):
                self.inputs[key] = [x if isinstance(x, Input) else Input(x) for x in items]
            else:
                self.attributes[key] = value

    @property
    def name(self):
        """Changes with the case, so that a stale answer is never used."""
        inputs = {
            slot: [(x.array.dtype.name, x.array.tolist(), x.lod) for x in items]
            for slot, items in self.inputs.items()
        }
        digest = zlib.crc32(repr((self.outputs, inputs, self.attributes)).encode())
        return f"{self.kind}-{digest:08x}"


def uniform(*shape, low=-2, high=2, seed=0):
    """On a grid that every machine computes alike, and fine enough to leave few ties."""
    steps = np.random.RandomState([seed, *shape]).randint(1, 4096, shape)
    return np.asarray(low + (high - low) * steps / 4096, np.float32)


def unit(*shape, seed=0):
    return uniform(*shape, low=0, high=1, seed=seed)


def whole(*shape, low=-9, high=9, seed=0):
    return np.random.RandomState([seed, *shape]).randint(low, high, shape).astype(np.int64)


def i32(*values):
    return np.int32(values)


def i64(*values):
    return np.int64(values)


def f32(*values):
    return np.float32(values)
