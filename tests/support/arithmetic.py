"""Operators written out with NumPy, as the tests' expected values."""

import math

import numpy as np


def windows(x, kernel, strides, pads, dilations, fill):
    """Yields each tap, and the cells that it reads at every position."""
    rank = len(kernel)
    widths = [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)]
    padded = np.pad(x.astype(np.float64), widths, constant_values=fill)
    for tap in np.ndindex(*kernel):
        cells = [
            slice(t * d, extent - (k - 1 - t) * d, s)
            for t, k, s, d, extent in zip(
                tap, kernel, strides, dilations, padded.shape[2:], strict=True
            )
        ]
        yield tap, padded[(..., *cells)]


def defaults(rank, strides, pads, dilations):
    return strides or [1] * rank, pads or [0] * 2 * rank, dilations or [1] * rank


def per_channel(values, like):
    return values.reshape(-1, *[1] * (like.ndim - 2))


def conv(x, w, bias=None, strides=None, pads=None, dilations=None, group=1):
    total = 0
    for tap, cells in windows(x, w.shape[2:], *defaults(x.ndim - 2, strides, pads, dilations), 0):
        grouped = cells.reshape(len(x), group, w.shape[1], *cells.shape[2:])
        weights = w[(..., *tap)].reshape(group, -1, w.shape[1])
        total = total + np.einsum("ngi...,goi->ngo...", grouped, weights)
    total = total.reshape(len(x), len(w), *total.shape[3:])
    return total if bias is None else total + per_channel(bias, x)


def conv_transpose(
    x, w, bias=None, strides=None, pads=None, dilations=None, group=1, output_padding=None
):
    """Each input adds its weights into the full result, which is then cropped."""
    rank = x.ndim - 2
    strides, pads, dilations = defaults(rank, strides, pads, dilations)
    reach = (np.array(x.shape[2:]) - 1) * strides + 1
    extents = reach + (np.array(w.shape[2:]) - 1) * dilations + (output_padding or 0)
    full = np.zeros((len(x), group * w.shape[1], *extents))
    grouped = x.astype(np.float64).reshape(len(x), group, -1, *x.shape[2:])
    for tap in np.ndindex(*w.shape[2:]):
        weights = w[(..., *tap)].reshape(group, -1, w.shape[1])
        terms = np.einsum("ngi...,gio->ngo...", grouped, weights)
        cells = [
            slice(t * d, t * d + r, s)
            for t, d, r, s in zip(tap, dilations, reach, strides, strict=True)
        ]
        full[(..., *cells)] += terms.reshape(len(x), -1, *x.shape[2:])
    kept = full[(..., *(slice(pads[i], extents[i] - pads[rank + i]) for i in range(rank)))]
    return kept if bias is None else kept + per_channel(bias, x)


def pool(combine, x, kernel_shape, strides=None, pads=None, dilations=None, fill=np.nan):
    """`combine` is such as np.nanmax. Padding is NaN, unless it is to count."""
    geometry = defaults(x.ndim - 2, strides, pads, dilations)
    return combine([cells for _, cells in windows(x, kernel_shape, *geometry, fill)], axis=0)


def sigmoid(x):
    return 1 / (1 + np.exp(-np.asarray(x, np.float64)))


def softmax(x, axis):
    powers = np.exp(x.astype(np.float64) - x.max(axis, keepdims=True, initial=-np.inf))
    return powers / powers.sum(axis, keepdims=True)


erf = np.vectorize(math.erf, otypes=[np.float64])


def gelu(x):
    return x * (1 + erf(x / np.sqrt(2))) / 2


def gelu_tanh(x):
    return x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2


def layer_norm(x, axes):
    centred = x - x.mean(axes, np.float64, keepdims=True)
    return centred / np.sqrt((centred**2).mean(axes, keepdims=True) + 1e-5)
