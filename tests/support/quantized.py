"""Affine quantisation in NumPy."""

import numpy as np


def integers(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.RandomState([seed, *shape]).randint(limits.min, limits.max + 1, shape, dtype)


def quantize(real, scale, zero):
    limits = np.iinfo(zero.dtype)
    return np.clip(np.rint(real / scale) + zero, limits.min, limits.max).astype(zero.dtype)


def real(stored, scale, zero):
    return (stored.astype(np.float64) - zero) * scale
