"""What the tests of ONNX Runtime's operators share: their domain, packed integers, and heads."""

import numpy as np
from onnx import TensorProto

from support import arithmetic
from support.onnx_graph import Graph

NARROW_TYPES = {"uint4": 21, "int4": 22, "uint2": 25, "int2": 26}


class MicrosoftGraph(Graph):
    def __init__(self, opset=21):
        super().__init__(opset)

    def microsoft(self, kind, *operands, **attributes):
        return self.op(kind, *operands, domain="com.microsoft", **attributes)

    def narrow(self, kind, values, raw=True):
        """Adds an initializer of one of the `NARROW_TYPES`, and returns its name."""
        values = np.asarray(values)
        tensor = TensorProto(name=f"c{len(self.initializers)}", dims=values.shape)
        tensor.data_type = NARROW_TYPES[kind]
        stored = packed(values.ravel(), int(kind[-1]))
        if raw:
            tensor.raw_data = stored.tobytes()
        else:
            tensor.int32_data.extend(stored.tolist())
        self.initializers.append(tensor)
        return tensor.name


def codes(low, high, *shape, seed=0):
    """Random integers from `low` to `high`, which is included."""
    return np.random.RandomState([seed, *shape]).randint(low, high + 1, shape)


def packed(values, bits):
    """Packs the last axis into bytes, from their lowest bits up."""
    each = 8 // bits
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % each)]
    groups = np.pad(values % 2**bits, padding).reshape(*values.shape[:-1], -1, each)
    return (groups << bits * np.arange(each)).sum(-1).astype(np.uint8)


def per_element(blocks, block, extent, axis=-1):
    return np.repeat(blocks, block, axis).take(np.arange(extent), axis).astype(np.float64)


def split_heads(x, heads):
    return x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)


def merge_heads(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def scores(q, k, scale=None):
    products = q.astype(np.float64) @ k.repeat(q.shape[1] // k.shape[1], 1).swapaxes(2, 3)
    return products * (scale or q.shape[3] ** -0.5)


def attend(logits, v, seen=True):
    weights = arithmetic.softmax(np.where(seen, logits, -np.inf), -1)
    return merge_heads(weights @ v.repeat(logits.shape[1] // v.shape[1], 1))


def rotated(x, angles, interleaved=False):
    """Turns the first channels of x[batch, heads, tokens, size] by angles[batch, tokens, pairs]."""
    pairs = np.arange(angles.shape[-1])
    first, second = (2 * pairs, 2 * pairs + 1) if interleaved else (pairs, pairs + len(pairs))
    turned = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles[:, None].astype(np.float64))
    y = x.astype(np.float64)
    y[..., first], y[..., second] = turned.real, turned.imag
    return y


def rms_norm(x, epsilon):
    return x / np.sqrt((x.astype(np.float64) ** 2).mean(-1, keepdims=True) + epsilon)
