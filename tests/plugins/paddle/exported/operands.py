"""The tensors that a call may name. They become the inputs of its model."""

import numpy as np
from recorded.case import f32, i32, i64, uniform, unit, whole

NAN, INF = np.nan, np.inf

OPERANDS = {
    # Floats between -2 and 2, and with `p` between 0 and 1.
    "s": np.array(1.25, np.float32),
    "v": uniform(4),
    "v2": uniform(4, seed=1),
    "m": uniform(3, 4),
    "m2": uniform(3, 4, seed=1),
    "sq": uniform(2, 3, 3),
    "x": uniform(2, 3, 4),
    "y": uniform(2, 3, 4, seed=1),
    "p": unit(3, 4),
    "p2": unit(3, 4, seed=1),
    "line": uniform(1, 2, 7),
    "image": uniform(1, 4, 4, 6),
    "odd": uniform(1, 2, 5, 7),
    "volume": uniform(1, 2, 3, 4, 4),
    "grid": uniform(1, 2, 3, 2, low=-1.2, high=1.2),
    "heads": uniform(1, 3, 2, 4),
    "double": uniform(3, 4).astype(np.float64),
    "special": f32(NAN, INF, -INF, 0, -0.0, 1.5, -2.5, 0.5),
    "holes": f32([1, NAN, 3, 2], [NAN, NAN, 5, -1], [4, 0, 2, 7]),
    "ties": f32([1, 3, 3, 1], [2, 2, 2, 0], [5, 4, 4, 5]),
    "boxes": f32([0, 0, 3, 3], [0.5, 0, 3, 3], [2, 1, 5, 3]),
    # Integers.
    "n": np.array(2, np.int64),
    "k": whole(3, 4),
    "k2": i64([3, -2, 5, 1], [-4, 7, 2, -3], [6, 2, -5, 4]),
    "k32": whole(3, 4, seed=1).astype(np.int32),
    "octets": whole(3, 4, low=0, high=256).astype(np.uint8),
    "i": i64(1, 0, 1),
    "j": i64(2, 0, 1),
    "j32": i32(2, 0, 1),
    "back": i64(-1, 0, -2),
    "ids": whole(3, 4, low=0, high=3),
    "size": i32(3, 5),
    # Booleans.
    "b": uniform(3, 4, seed=2) > 0,
    "b2": uniform(3, 4, seed=3) > 0,
    "rows": np.array([True, False, True]),
}
